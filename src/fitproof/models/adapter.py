"""What any model is wrapped in, which arranges, batches and converts its inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import Table, read_table
from fitproof.models import inputs
from fitproof.models.frames import (
    Column,
    Form,
    Frame,
    FrameKind,
    frame_of,
    is_text,
    take_rows,
    texts_of,
    to_matrix,
    to_pandas,
)
from fitproof.models.inputs import Learnt, Look, Seen
from fitproof.progress import track
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.rows import Array

BATCH_CELLS = 8_000_000


@runtime_checkable
class Predictor(Protocol):
    """Any object with these three members can be a `model`. It need not inherit from this."""

    @property
    def inputs(self) -> Sequence[str]:
        """The columns that it reads, in order. If empty, it gets all the features."""

    @property
    def classes(self) -> Sequence[object]:
        """The class of each column of its scores. If empty, it predicts a number."""

    def __call__(self, frame: pl.DataFrame, /) -> ArrayLike:
        """One number or label for each row, or one score for each row and class."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """A table's rows, for one model."""

    frame: Frame  # as the model takes them
    features: dict[str, pl.Series]  # by column, as fitproof analyses them
    unknown: dict[str, int]  # by column, the rows whose value, as it is given, the model never saw


@dataclass(eq=False, kw_only=True)
class Adapter:
    """A model, with what it says about its inputs and outputs.

    `read` takes its inputs from the user's data. Calling it runs it on features that were varied.
    """

    name: str
    run: Callable[[Any], Any]  # one value a row, or one a row and class
    decide: Callable[[Any], Any] | None = None  # a classifier's own labels, if `run` gives scores
    library: FrameKind | None = None  # the kind of table that it takes; by default the data's
    estimator: Any = None  # the scikit-learn-style object behind it

    inputs: tuple[str, ...] = ()  # its own names for its inputs, in order, if it has any
    width: int | None = None  # how many inputs it takes
    unused: frozenset[str] = frozenset()  # inputs that it drops unread
    declared: dict[str, np.dtype[Any]] = field(default_factory=dict)  # the types of some inputs
    recall: Callable[[tuple[str, ...], Look], dict[int, Learnt]] | None = None  # by position
    more_inputs: Callable[[Table], tuple[str, ...]] | None = None  # those that it does not name

    columns: tuple[str, ...] = ()  # the data's names for `reads`
    learnt: dict[str, Learnt] = field(default_factory=dict)  # by column
    forms: dict[str, Form] = field(default_factory=dict)  # by column

    classes: tuple[str, ...] = ()  # the class of each column of its scores
    order: tuple[str, ...] = ()  # the classes that its numbers stand for, if it numbers them
    scores_one: bool = False  # it lists no classes, and a single score is that of the class 1
    overrules: bool = False  # its labels were seen not to follow from its scores in the usual way
    regressor: bool = False
    takes_texts: bool = False  # one list of them, and no table
    probabilistic: bool = True  # false where its scores are known to be margins

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(name for name in self.inputs if name not in self.unused)

    def bind(self, table: Table, features: Sequence[str]) -> None:
        """Find its inputs in a table. If it names none, they are the `features`."""
        if self.more_inputs:
            self.inputs, self.more_inputs = self.inputs + self.more_inputs(table), None
        self.columns = tuple(self._find(table, name) for name in self.reads or features)
        self.forms = {}
        if not self.inputs and (not features or self.width not in (None, len(features))):
            listed = f": {some(features)}" if features else ""
            raise InputError(
                f"{quoted(self.name)} takes {self.width or 'some'} unnamed inputs, but the data "
                f"has {counted(len(features), 'feature')}{listed}. List the inputs in the model's "
                "order with --features."
            )
        names = self.inputs or self.columns
        column_of = dict(zip(self.reads or names, self.columns, strict=True))

        @cache
        def look(at: int) -> Seen | None:
            return inputs.seen_in(table, column_of[names[at]]) if names[at] in column_of else None

        types = {at: self.declared[name] for at, name in enumerate(names) if name in self.declared}
        record = {at: Learnt.of_type(dtype) for at, dtype in types.items()}
        record |= self.recall(names, look) if self.recall else {}
        self.learnt = {
            column_of[name]: record[at]
            for at, name in enumerate(names)
            if at in record and name in column_of
        }

    def read(self, table: Table) -> Inputs:
        """Its inputs from every row of a table. Later tables are read as the first one was."""
        sources = {column: self._find(table, column) for column in self.columns}
        table.prefetch(sources.values())
        library = self.library
        if library in (None, "numpy"):
            library = inputs.library_for(table, {sources[c]: v for c, v in self.learnt.items()})
        given, features, unknown = [], {}, {}
        for column, name in zip(self.columns, self.reads or self.columns, strict=True):
            learnt, form = self.learnt.get(column), self.forms.get(column)
            same = form and isinstance(form.given, pl.Series) == (library == "polars")
            earlier = form.given if form and same else None
            values = inputs.read_column(table, sources[column], library, learnt, earlier)
            if name in self.declared:
                values = inputs.as_declared(values, self.declared[name], self.name)
            if learnt:
                unknown[column] = inputs.count_unknown(values, learnt)
                self._check_complete(values, learnt, table)
            if learnt and learnt.kind == "category":
                values = inputs.as_category(values, learnt, self.name, table, sources[column])
            given.append(values.rename(name) if self.inputs else values)
            features[column] = _feature(table, sources[column], learnt).alias(column)
        if not self.forms:
            self.forms = dict(zip(features, map(Form.of, features.values(), given), strict=True))
        return Inputs(self.arranged(given), features, unknown)

    def meet(self, table: Table, features: Sequence[str]) -> Inputs:
        self.bind(table, features)
        return self.read(table)

    def restore(self, features: pl.DataFrame) -> Frame:
        """Features in the form in which the model was given them."""
        if not self.forms:
            self.meet(read_table(features, Reading()), features.columns)
        if absent := [c for c in self.columns if c not in features.columns and self.inputs]:
            raise InputError(f"{quoted(self.name)} needs {some(absent)}, which the data lacks.")
        present = [column for column in self.columns if column in features.columns]
        return self.arranged([self.forms[c].apply(features.get_column(c)) for c in present])

    def __call__(self, frame: pl.DataFrame) -> Array:
        return self.scores(self.restore(frame))

    def scores(self, frame: Frame) -> Array:
        """What the model returns for each row, of shape (rows,) or (rows, classes)."""
        return self._in_batches(self.run, frame)

    def labels(self, frame: Frame) -> Array:
        return self._in_batches(self.decide or self.run, frame)

    def converted(self, frame: Frame) -> Any:
        """The rows as a matrix or a list of texts, if it takes those."""
        if self.takes_texts:
            return texts_of(frame)
        return to_matrix(frame) if self.library == "numpy" else frame

    def answer(self, method: Callable[[Any], Any], frame: Frame) -> Any:
        """Whatever `method` returns for the rows."""
        given = self.converted(frame)
        try:
            return method(given)
        except InputError:
            raise
        except Exception as error:
            kind = type(given).__module__.partition(".")[0]
            dates = [column for column, form in self.forms.items() if form.is_unparsed_date]
            hint = f" {some(dates)} came as text; --date-format parses dates." if dates else ""
            raise InputError(
                f"{quoted(self.name)} raised {type(error).__name__}: "
                f"{str(error)[:500].rstrip('. ')}. It was given {counted(len(frame), 'row')} of "
                f"{some(list(map(str, frame.columns)))} in {kind} form. Check that these are the "
                "columns and types that it was trained on. If it takes another kind of table, "
                f"annotate its first parameter or say which with --frame.{hint}"
            ) from error

    def _find(self, table: Table, name: str) -> str:
        """Exporters write a name such as "fare ($)" with underscores for its other signs."""
        renamed = [] if table.has(name) else [c for c in table.columns if _bare(c) == _bare(name)]
        if len(renamed) == 1:
            return renamed[0]
        return table.find(name, f"{quoted(self.name)} needs its inputs from {table.name}")

    def _check_complete(self, values: Column, learnt: Learnt, table: Table) -> None:
        if learnt.complete and learnt.direct and not learnt.gaps and values.isna().any():
            raise InputError(
                f"{quoted(self.name)} takes no empty cell in {quoted(values.name)}, and does not "
                f"record what stood for one in training. Fill them in {table.name} as you did then."
            )

    def arranged(self, columns: list[Column]) -> Frame:
        """The inputs in the model's order, with an empty column for each that it drops."""
        if not self.unused:
            return frame_of(columns)
        by_name = {values.name: values for values in columns}
        empty: Column = pl.repeat(None, len(columns[0]), dtype=pl.Float64, eager=True)
        if not isinstance(columns[0], pl.Series):
            empty = to_pandas(empty).set_axis(columns[0].index)
        return frame_of(
            [by_name[name] if name in by_name else empty.rename(name) for name in self.inputs]
        )

    def _in_batches(self, method: Callable[[Any], Any], frame: Frame) -> Array:
        size = max(BATCH_CELLS // len(frame.columns), 1)
        if len(frame) <= size:
            # The model may change what it gets. A matrix is a copy already.
            copy = frame if self.library == "numpy" else take_rows(frame, slice(None))
            return self._shaped(self.answer(method, copy), len(frame))
        starts = track(range(0, len(frame), size), f"Running {self.name}")
        batches = (take_rows(frame, slice(at, at + size)) for at in starts)
        return np.concatenate([self._shaped(self.answer(method, b), len(b)) for b in batches])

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
            shape = f" of shape {values.shape}" if values.ndim else ""
            raise InputError(
                f"{quoted(self.name)} returned {type(answer).__name__}{shape} for "
                f"{counted(rows, 'row')}. It must return one value for each row, or one for each "
                "row and class."
            )
        return values


def _bare(name: str) -> str:
    return "".join(letter for letter in name if letter.isalnum()) or name


def _feature(table: Table, column: str, learnt: Learnt | None) -> pl.Series:
    """What the model learnt as text stays text, though it looks like a number or a gap."""
    typed = table.feature(column)
    if learnt is None or not learnt.is_text:
        return typed
    cells = table.raw(column).alias("")
    if not is_text(cells):
        return table.keys(column)
    if cells.dtype != pl.String:
        return typed
    hidden = typed.is_null() & cells.is_in(list(learnt.by_text))
    return typed if is_text(typed) and not hidden.any() else cells
