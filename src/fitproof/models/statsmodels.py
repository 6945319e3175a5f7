"""The fitted results of statsmodels, which take a design matrix or the columns of a formula."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fitproof.data.table import Table
from fitproof.errors import InputError
from fitproof.models.adapter import Adapter
from fitproof.models.frames import to_matrix
from fitproof.models.learnt import Learnt, Look
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array

_NAMES = re.compile(r"""Q\(\s*["'](.+?)["']\s*\)|`(.+?)`|(?<![\w.])([^\W\d]\w*)(?!\w|\s*\()""")
_BINARY = {"BinaryModel", "Binomial"}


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


@dataclass
class _Results:
    results: Any
    name: str
    offsets: dict[str, tuple[str, Callable[[Array], Array]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        model = self.model = self.results.model
        self.formula = getattr(model, "formula", None)
        self.frame = getattr(model.data, "frame", None) if self.formula else None
        design = model.data.orig_exog
        names = list(getattr(design, "columns", model.exog_names or ()))
        if design is None:  # the data was removed, and these names run on to its other parameters
            names = names[: len(names) - getattr(model, "k_extra", 0)]
        elif not hasattr(design, "columns"):
            names = names[: np.shape(design)[1] if np.ndim(design) > 1 else 1]
        self.constant = None if self.formula else model.data.const_idx
        self.regressors = [str(n) for at, n in enumerate(names) if at != self.constant]
        if self.formula:
            words = (
                "".join(match) for match in _NAMES.findall(str(self.formula).partition("~")[2])
            )
            self.named = tuple(
                word
                for word in dict.fromkeys(words)
                if self.frame is not None and word in self.frame
            )
        elif isinstance(design, np.ndarray) or type(model.data).__name__ != "PandasData":
            self.named = ()
        else:
            self.named = tuple(self.regressors)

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
        if not self.formula:
            return dict.fromkeys(range(len(names)), Learnt("number"))
        record = {}
        for at, name in enumerate(names if hasattr(self.frame, "columns") else ()):
            values = self.frame.get(name)
            if values is not None and values.dtype.kind in "bO":
                record[at] = Learnt("values", tuple(values.dropna().unique()))
            else:
                record[at] = Learnt(
                    "parsed" if values is None or values.dtype.kind in "mM" else "number"
                )
        return record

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

    def _matches(
        self, kind: str, kept: Array, table: Table
    ) -> Iterator[tuple[str, Callable[[Array], Array]]]:
        """A named column must have values like those kept, and any other the very same ones."""
        stated = getattr(self.model, f"_{kind}_name", None)
        named = [name for name in (stated, kind) if name in table.columns][:1]
        for column in named or table.columns:
            if self.frame is not None and column in self.frame:
                values = np.asarray(self.frame[column])
            elif table.kind(column) == "number":
                values = table.numbers(column)
            else:
                continue
            if values.dtype.kind not in "iuf":
                continue
            values = values[np.isfinite(values)]
            scales: list[Any] = [
                np.asarray,
                *([np.log] if kind == "offset" and (values > 0).all() else []),
            ]
            scale = min(scales, key=lambda scale: abs(scale(values).mean() - kept.mean()))
            ours, theirs = (np.unique(side.round(8)) for side in (scale(values), kept))
            shared = len(np.intersect1d(ours, theirs)) / min(len(ours), len(theirs))
            alike = abs(scale(values).mean() - kept.mean()) <= kept.std() / 4 + 1e-9
            if (named and (kind == "exposure" or alike)) or (alike and shared > 0.5):
                yield column, scale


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
