"""What an unfitted estimator needs from `fit`: its inputs, weights and groups."""

import inspect
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from fitproof.io.table import Table
from fitproof.models.boosters import LIBRARIES, library
from fitproof.models.estimators import steps
from fitproof.models.frames import Frame, FrameKind, frame_of, import_pandas, usual_library
from fitproof.models.inputs import Learnt, read_column


def parts(estimator: Any) -> Iterator[Any]:
    """An estimator, and all that its settings hold: steps, members, selectors and splitters."""
    yield estimator
    if isinstance(estimator, list | tuple):
        yield from chain.from_iterable(map(parts, estimator))
    elif hasattr(estimator, "get_params") and not inspect.isclass(estimator):
        yield from parts(list(estimator.get_params(deep=False).values()))


def training_inputs(
    estimator: Any, table: Table, columns: Sequence[str], frame: FrameKind | None
) -> Frame:
    """The user's own columns, or a file's as its reader would give them."""
    everything = list(parts(estimator))
    kind: FrameKind = table.library or usual_library()
    if frame in ("pandas", "polars"):
        kind = frame
    elif any(library(part) in LIBRARIES or _is_selector(part) for part in everything):
        kind = "pandas"
    # Only the user's own code could want a number as it is written, such as "1,200".
    parsed = None if any(map(_is_users_code, everything)) else Learnt("number")
    table.prefetch(sources := [table.find(column, "The model's inputs") for column in columns])
    given = []
    for name, column in zip(columns, sources, strict=True):
        learnt = parsed if table.kind(column) == "number" else None
        values = read_column(table, column, kind, learnt)
        given.append(values if name == column else values.rename(name))
    rows = _with_categories(estimator, frame_of(given), table)
    if kind == "pandas" and set(map(str, rows.dtypes)) in ({"float32"}, {"float64"}):
        # As one block, a fold's rows reach the estimator with one copy instead of two.
        return import_pandas().DataFrame(rows.to_numpy(), rows.index, rows.columns, copy=False)
    return rows


def _with_categories(estimator: Any, rows: Frame, table: Table) -> Frame:
    """Text becomes a category for an estimator that takes it in no other form."""
    needs = any(
        library(entry) in ("lightgbm", "xgboost") or hasattr(entry, "categorical_features")
        for entry in _entries(estimator)
    )
    if isinstance(rows, pl.DataFrame):
        return rows.cast({pl.String: pl.Categorical}) if needs else rows
    selectors = [] if table.library == "pandas" else list(filter(_is_selector, parts(estimator)))
    if not (needs or selectors):
        return rows
    types = {name: import_pandas().api.types.infer_dtype(rows[name]) for name in rows.columns}
    gapped = [name for name, kind in types.items() if kind == "boolean" and rows[name].hasnans]
    coded = rows.astype({name: "category" for name, kind in types.items() if kind == "string"})
    if needs:
        return coded.astype(dict.fromkeys(gapped, float))
    return coded if any(select(coded) and not select(rows) for select in selectors) else rows


def _is_selector(part: Any) -> bool:
    return type(part).__name__ == "make_column_selector"


def _is_users_code(part: Any) -> bool:
    foreign = hasattr(part, "fit") and library(part) not in ("sklearn", *LIBRARIES)
    return foreign or inspect.isfunction(part)


def shares_state(part: Any) -> bool:
    """Whether two fits at once could disturb each other. libsvm and liblinear have one seed."""
    uses_them = "sklearn.svm" in type(part).__module__ or getattr(part, "solver", "") == "liblinear"
    return uses_them or _is_users_code(part) or library(part) in LIBRARIES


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
    if (routed := _routed(estimator, parameter)) is not None:
        return [parameter] if routed else []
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


def _routed(estimator: Any, parameter: str) -> bool | None:
    """Whether to pass a parameter under metadata routing. None where that does not apply."""
    from sklearn import get_config
    from sklearn.exceptions import UnsetMetadataPassedError
    from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

    if not get_config()["enable_metadata_routing"]:
        return None
    try:
        routing = get_routing_for_object(estimator)
        if not isinstance(routing, MetadataRouter):
            return None
        routing.route_params(caller="fit", params={parameter: [1]})
    except NotImplementedError:
        return None
    except UnsetMetadataPassedError:  # `fit` will say which step must be told what to do with it
        return True
    return bool(routing.consumes("fit", [parameter]))


def _wants_groups(splitter: Any) -> bool:
    """A splitter of the user's own may need them. scikit-learn's others warn if given them."""
    return hasattr(splitter, "split") and library(splitter) != "sklearn"


def takes_codes(estimator: Any) -> bool:
    """XGBoost learns only classes that are numbered from 0."""
    return any(library(part) == "xgboost" for part in parts(estimator))
