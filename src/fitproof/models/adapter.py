"""The `Predictor` that any model is wrapped in: its inputs arranged, batched and converted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.models.frames import FrameKind, convert
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.rows import Array

BATCH_CELLS = 8_000_000


@dataclass(eq=False, kw_only=True)
class Adapter:
    """A model, with what it says about its inputs and outputs. Call it on a Polars frame."""

    name: str
    run: Callable[[Any], Any]  # one value a row, or one a row and class
    decide: Callable[[Any], Any] | None = None  # a classifier's own labels, if `run` gives scores
    frames: tuple[FrameKind, ...]  # what it may take, likeliest first; the first to work is kept
    estimator: Any = None  # the scikit-learn-style object behind it

    inputs: tuple[str, ...] = ()  # its own names for its inputs, in order, if it has any
    width: int | None = None  # how many inputs it takes
    unused: frozenset[str] = frozenset()  # inputs that it drops unread
    text: frozenset[str] = frozenset()  # inputs that it learnt as text
    categorical: frozenset[str] = frozenset()  # inputs that it wants in pandas' category type
    columns: tuple[str, ...] = ()  # the data's names for `reads`; by default all that it is given

    classes: tuple[str, ...] = ()  # the class of each column of its scores
    overrules: bool = False  # its labels were seen not to follow from its scores in the usual way
    regressor: bool = False
    probabilistic: bool = True  # false where its scores are known to be margins

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(name for name in self.inputs if name not in self.unused)

    def __call__(self, frame: pl.DataFrame) -> Array:
        """What the model returns for each row, of shape (rows,) or (rows, classes)."""
        return self._in_batches(self.run, frame)

    def labels(self, frame: pl.DataFrame) -> Array:
        return self._in_batches(self.decide or self.run, frame)

    def arranged(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The model's inputs, under its names and in its order."""
        columns, present = self.columns or self.reads or frame.columns, tuple(frame.columns)
        if self.inputs == present == columns:
            return frame
        if absent := [column for column in columns if column not in present]:
            raise InputError(f"{quoted(self.name)} needs {some(absent)}, which the data lacks.")
        if self.inputs:
            found = dict(zip(self.reads, map(frame.get_column, columns), strict=True))
            empty = pl.repeat(None, len(frame), dtype=pl.Float64, eager=True)
            return pl.DataFrame({name: found.get(name, empty) for name in self.inputs})
        if not columns or self.width not in (None, len(columns)):
            raise InputError(
                f"{quoted(self.name)} takes {self.width or 'some'} unnamed inputs, but the data "
                f"has {counted(len(columns), 'feature')}{': ' * bool(columns)}{some(columns)}. "
                "List the inputs in the model's order with --features."
            )
        return frame[list(columns)]

    def _in_batches(self, method: Callable[[Any], Any], frame: pl.DataFrame) -> Array:
        frame = self.arranged(frame)
        batches = frame.iter_slices(max(BATCH_CELLS // frame.width, 1))
        return np.concatenate([self._shaped(self.answer(method, b), len(b)) for b in batches])

    def answer(self, method: Callable[[Any], Any], batch: pl.DataFrame) -> Any:
        """Whatever `method` returns for the rows, given in the first kind of frame that works."""
        failures: list[tuple[FrameKind, Exception]] = []
        for kind in sorted(self.frames, key=_is_absent):
            try:
                answer = method(convert(batch, kind, self.categorical))
            except Exception as error:
                failures.append((kind, error))
            else:
                self.frames = (kind,)
                return answer
        kind, first = next((f for f in failures if _is_absent(f[0])), failures[0])
        if isinstance(first, InputError):
            raise first
        raise InputError(
            f"{quoted(self.name)} raised {type(first).__name__}: {str(first)[:500].rstrip('. ')}. "
            f"It was given {counted(len(batch), 'row')} of {some(batch.columns)} in {kind} form. "
            "Check that these are the columns and types that it was trained on."
        ) from first

    def _shaped(self, answer: Any, rows: int) -> Array:
        """Scores that come under names are put in one order, whatever order each batch has."""
        names = list(answer if isinstance(answer, Mapping) else getattr(answer, "columns", ()))
        try:
            if len(names) > 1:
                by_class = {str(name): answer[name] for name in names}
                self.classes = self.classes or tuple(by_class)
                answer = np.column_stack([by_class[name] for name in self.classes])
            values = np.asarray(answer)
        except (KeyError, TypeError, ValueError):
            values = np.empty(())
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim not in (1, 2) or len(values) != rows:
            shape = f" of shape {values.shape}" * bool(values.ndim)
            raise InputError(
                f"{quoted(self.name)} returned {type(answer).__name__}{shape} for "
                f"{counted(rows, 'row')}. It must return one value for each row, or one for each "
                "row and class."
            )
        return values


def _is_absent(kind: str) -> bool:
    return kind == "pandas" and find_spec("pandas") is None
