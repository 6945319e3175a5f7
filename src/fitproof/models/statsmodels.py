"""The fitted results of statsmodels, which take a design matrix or the columns of a formula."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from fitproof.errors import InputError
from fitproof.io.table import Table
from fitproof.models.adapter import Adapter
from fitproof.models.frames import to_matrix
from fitproof.models.inputs import Learnt, Look
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array

_NAMES = re.compile(r"""Q\(\s*["'](.+?)["']\s*\)|`(.+?)`|(?<![\w.])([^\W\d]\w*)(?!\w|\s*\()""")
_BINARY = {"BinaryModel", "Binomial"}
_Scale: TypeAlias = Callable[[Array], Array]


def from_statsmodels(results: Any, name: str) -> Adapter:
    if not hasattr(results, "model"):
        raise InputError(f"{quoted(name)} has not been fitted. Give what its fit() returns.")
    wrapped = _Results(results, name)
    kinds = {
        kind.__name__
        for owner in (results.model, getattr(results.model, "family", None))
        for kind in type(owner).__mro__
    }
    classes = _classes(results.model)
    return Adapter(
        name=name,
        run=wrapped.predict,
        library="pandas",
        inputs=wrapped.named,
        width=None if wrapped.formula else len(wrapped.regressors),
        recall=wrapped.recall,
        more_inputs=wrapped.find_offsets,
        classes=classes,
        scores_one=not classes,
        regressor=not (classes or kinds & _BINARY),
    )


class _Results:
    def __init__(self, results: Any, name: str) -> None:
        self.results, self.name, self.model = results, name, results.model
        self.offsets: dict[str, tuple[str, _Scale]] = {}
        self.formula = getattr(self.model, "formula", None)
        self.frame: Any = getattr(self.model.data, "frame", {})  # that a formula was fitted on
        self.constant = None if self.formula else self.model.data.const_idx
        self.regressors = [n for at, n in enumerate(self._design()) if at != self.constant]
        self.named = self._named()

    def _design(self) -> list[str]:
        """The names of the design's columns. `exog_names` runs on to other parameters."""
        design, names = self.model.data.orig_exog, list(self.model.exog_names or ())
        if hasattr(design, "columns"):
            return list(map(str, design.columns))
        if design is None:  # the data was removed
            names = names or [""] * len(self.results._results.params)
            return names[: len(names) - getattr(self.model, "k_extra", 0)]
        return names[: np.shape(design)[1] if np.ndim(design) > 1 else 1]

    def _named(self) -> tuple[str, ...]:
        """The columns that it reads, unless it was fitted on an array."""
        if self.formula:
            words = map("".join, _NAMES.findall(str(self.formula).partition("~")[2]))
            return tuple(word for word in dict.fromkeys(words) if word in self.frame)
        data = self.model.data
        on_array = isinstance(data.orig_exog, np.ndarray) or type(data).__name__ != "PandasData"
        return () if on_array or not all(self.regressors) else tuple(self.regressors)

    def predict(self, frame: Any) -> Array:
        frame = frame.reset_index(drop=True)  # a formula aligns its rows by the index
        more = {
            kind: scale(frame[column].to_numpy(float))
            for kind, (column, scale) in self.offsets.items()
        }
        if self.formula:
            single = [name for name in self.named if self.frame[name].dtype == "float32"]
            frame = frame.astype(dict.fromkeys(single, "float32"))  # they may be categories
            return np.asarray(self.results.predict(frame, **more))
        design = to_matrix(frame.iloc[:, : len(self.regressors)]).astype(float)
        if self.constant is not None:
            level = 1.0 if self.model.exog is None else self.model.exog[0, self.constant]
            design = np.insert(design, self.constant, level, axis=1)
        return np.asarray(self.results.predict(design, **more))

    def recall(self, names: tuple[str, ...], look: Look) -> dict[int, Learnt]:
        return {
            at: _of_column(self.frame[name]) if name in self.frame else Learnt("number")
            for at, name in enumerate(names)
        }

    def find_offsets(self, table: Table) -> tuple[str, ...]:
        """The columns of its exposure and offset, whose values it keeps, though not their names."""
        for kind in ("exposure", "offset"):
            kept = getattr(self.model, kind, None)
            if kept is None or not np.any(kept):
                continue
            kept = np.exp(kept) if kind == "exposure" else np.asarray(kept)
            matches = list(self._matches(kind, kept, table))
            if len(matches) != 1 or not self.named:
                raise InputError(
                    f"{quoted(self.name)} was fitted with an {kind}, and no one column of "
                    f"{table.name} is known to hold it. Name that column {quoted(kind)}, or give a "
                    f"function that passes it: lambda rows: results.predict(..., {kind}=rows[...])."
                )
            self.offsets[kind] = matches[0]
        columns = dict.fromkeys(column for column, _ in self.offsets.values())
        return tuple(column for column in columns if column not in self.named)

    def _matches(self, kind: str, kept: Array, table: Table) -> Iterator[tuple[str, _Scale]]:
        """A named column must have values like those kept, and any other the very same ones."""
        stated = getattr(self.model, f"_{kind}_name", None)
        named = [name for name in (stated, kind) if name in table.columns][:1]
        for column in named or table.columns:
            if table.kind(column) != "number":
                continue
            values = np.asarray(self.frame.get(column, table.numbers(column)))
            values = values[np.isfinite(values)] if values.dtype.kind in "iuf" else np.zeros(1)
            scale: _Scale = np.asarray
            gap = abs(values.mean() - kept.mean())
            if kind == "offset" and values.min() > 0:  # a logarithm keeps its column's name
                logged = abs(np.log(values).mean() - kept.mean())
                scale, gap = (np.log, logged) if logged < gap else (scale, gap)
            ours, theirs = (np.unique(side.round(8)) for side in (scale(values), kept))
            shared = len(np.intersect1d(ours, theirs)) / min(len(ours), len(theirs))
            if gap <= kept.std() / 2 + 1e-9 and (named or shared > 0.5):
                yield column, scale


def _of_column(values: Any) -> Learnt:
    if values.dtype.kind in "bO":
        return Learnt("values", tuple(values.dropna().unique()))
    return Learnt("parsed" if values.dtype.kind in "mM" else "number")


def _classes(model: Any) -> tuple[str, ...]:
    """A formula spells a class as "outcome[class]". A binomial model scores the first of two."""
    labels = getattr(model, "labels", None)
    if labels is None:
        labels = getattr(model, "_ynames_map", {}).values()
    pair = not len(labels) and hasattr(model, "family") and isinstance(model.endog_names, list)
    if pair and all(name.endswith("]") for name in model.endog_names):
        labels = model.endog_names[::-1]
    spelt = getattr(model, "formula", None) and all(str(v).endswith("]") for v in labels)
    return tuple(str(v).partition("[")[2][:-1] if spelt else str(v) for v in labels)
