"""What an unfitted estimator needs from `fit`: its inputs, outcomes, weights and groups."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.table import Table
from fitproof.models.boosters import LIBRARIES, library
from fitproof.models.estimators import steps
from fitproof.models.frames import Frame, FrameKind, frame_of, is_category, usual_library
from fitproof.models.inputs import read_column
from fitproof.models.learnt import Learnt
from fitproof.stats.rows import Array

_SHORT = 8  # letters: up to here, labels of a fixed width are small, and sort far faster


def parts(estimator: Any) -> Iterator[Any]:
    """An estimator, and all that its settings hold: steps, members, selectors and splitters."""
    yield estimator
    if isinstance(estimator, list | tuple):
        inner = list(estimator)
    elif hasattr(estimator, "steps") or library(estimator) == "sklearn":
        inner = (
            list(estimator.get_params(False).values()) if hasattr(estimator, "get_params") else []
        )
    else:
        inner = []
    for part in inner:
        yield from parts(part)


def training_inputs(
    estimator: Any, table: Table, columns: Sequence[str], frame: FrameKind | None
) -> Frame:
    """The user's own columns, or a file's as its reader would give them.

    Text becomes a category for an estimator that takes it in no other form.
    """
    everything, entries = list(parts(estimator)), list(_entries(estimator))
    selectors = [part for part in everything if type(part).__name__ == "make_column_selector"]
    boosted = any(library(part) in LIBRARIES for part in everything)
    kind: FrameKind = table.library or usual_library()
    if frame in ("pandas", "polars"):
        kind = frame
    elif selectors or boosted:
        kind = "pandas"
    # Only the user's code could want numbers as they are written, such as "1,200".
    coded = any(
        inspect.isfunction(p) or (hasattr(p, "fit") and library(p) not in ("sklearn", *LIBRARIES))
        for p in everything
    )
    bare = all(not hasattr(entry, "transformers") for entry in entries)
    table.prefetch(found := [table.find(column, "The model's inputs") for column in columns])
    given = []
    for name, column in zip(columns, found, strict=True):
        numeric = table.feature(column).dtype.is_numeric() or (
            bare and table.kind(column) == "boolean"
        )
        learnt = Learnt("number") if numeric and not coded else None
        values = read_column(table, column, kind, learnt)
        given.append(values if name == column else values.rename(name))
    rows = frame_of(given)
    wants = any(
        library(e) in ("lightgbm", "xgboost") or hasattr(e, "categorical_features") for e in entries
    )
    if kind == "polars":
        return rows.cast({pl.String: pl.Categorical}) if wants else rows
    text = [v.name for v in given if v.dtype.kind == "O" and not is_category(v)]
    if not (wants or (selectors and table.library != "pandas")):
        return rows
    categorised = rows.astype(dict.fromkeys(text, "category"))
    finds_more = any(not select(rows) and select(categorised) for select in selectors)
    return categorised if wants or finds_more else rows


def _entries(estimator: Any) -> Iterator[Any]:
    """The steps that the inputs reach first."""
    first = steps(estimator)[0]
    inner = [member for _, member in getattr(first, "estimators", None) or () if member != "drop"]
    inner += [getattr(first, name, None) for name in ("estimator", "regressor")]
    inner = [member for member in inner if member is not None]
    for member in inner:
        yield from _entries(member)
    if not inner:
        yield first


def named_columns(estimator: Any) -> tuple[list[str], bool]:
    """Those that the column transformers at the start name, and whether that is all they read."""
    names: list[str] = []
    closed = not hasattr(steps(estimator)[0], "cv")  # a search may try others
    for entry in _entries(estimator):
        branches = getattr(entry, "transformers", ())
        chosen = (columns for _, step, columns in branches if step != "drop")
        asked = [one for columns in chosen for one in np.atleast_1d(np.array(columns, object))]
        named = [column for column in asked if isinstance(column, str)]
        names += named
        closed = closed and 0 < len(named) == len(asked) and entry.remainder == "drop"
        closed = closed and all(step != "drop" for _, step, _ in branches)  # those must be there
    return list(dict.fromkeys(names)), closed


def fit_keywords(estimator: Any, parameter: str) -> list[str]:
    """The keywords under which `fit` takes "sample_weight" or "groups", as scikit-learn has it."""
    from sklearn import get_config
    from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

    if get_config()["enable_metadata_routing"]:
        try:
            routing = get_routing_for_object(estimator)
        except NotImplementedError:
            routing = None
        if isinstance(routing, MetadataRouter):
            return list(routing.consumes("fit", [parameter]))
    if named := getattr(estimator, "steps", None):
        takers = named[-1:] if parameter == "sample_weight" else named
        fitted = [(name, step) for name, step in takers if hasattr(step, "fit")]
        return [f"{name}__{k}" for name, step in fitted for k in fit_keywords(step, parameter)]
    kind = type(estimator).__name__
    if parameter == "groups" and hasattr(estimator, "cv"):
        splits = type(estimator.cv).__name__
        return [parameter] if "Group" in splits or _wants_groups(estimator.cv) else []
    if kind.endswith("SearchCV") or kind == "RFE":
        return fit_keywords(estimator.estimator, parameter)
    if kind == "TransformedTargetRegressor" and estimator.regressor is not None:
        return fit_keywords(estimator.regressor, parameter)
    if kind.startswith(("Voting", "Stacking")) and parameter == "sample_weight":
        inner = [member for _, member in estimator.estimators if member != "drop"]
        every = all(fit_keywords(member, parameter) == [parameter] for member in inner)
        return [parameter] if every else []
    return [parameter] if parameter in inspect.signature(estimator.fit).parameters else []


def _wants_groups(splitter: Any) -> bool:
    """A splitter of the user's own may need them. scikit-learn's others warn if given them."""
    return hasattr(splitter, "split") and library(splitter) != "sklearn"


def takes_codes(estimator: Any) -> bool:
    """XGBoost learns only classes that are numbered from 0."""
    return any(library(part) == "xgboost" for part in parts(estimator))


def class_labels(estimator: Any, classes: tuple[str, ...]) -> Array | None:
    """The classes as whole numbers or truths, if they all are, and else as text."""
    if not classes:
        return None
    text = pl.Series(classes)
    whole = text.cast(pl.Int64, strict=False)
    if not whole.has_nulls() and (whole.cast(pl.String) == text).all():
        labels = whole.to_numpy()
    elif set(text.str.to_lowercase()) == {"true", "false"}:
        labels = (text.str.to_lowercase() == "true").to_numpy()
    else:
        labels = np.array(classes, str if max(map(len, classes)) <= _SHORT else object)
    numbered = set(labels.tolist()) == set(range(len(classes)))
    return np.arange(len(classes)) if takes_codes(estimator) and not numbered else labels
