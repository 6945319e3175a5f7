"""A model's inputs, as its user would have given them.

A frame's own columns are handed over untouched. A file's are rebuilt from what the model records,
and else read as the model's library would read them.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property, lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.io.parsing.labels import TRUTHS
from fitproof.io.sources.frames import from_objects
from fitproof.io.table import Table
from fitproof.models.frames import (
    Column,
    FrameKind,
    import_pandas,
    is_category,
    is_text,
    take_cells,
    to_matrix,
    to_pandas,
    usual_library,
)
from fitproof.results.phrases import quoted


@dataclass(frozen=True, eq=False)
class Learnt:
    """`kind` is what the model takes.

    - number, text: just that.
    - parsed: whatever fitproof's own reader makes of it.
    - values: the `levels`. With object, they are Python objects even if they are numbers.
    - category: the `levels`, in pandas' category type.
    """

    kind: Literal["number", "text", "parsed", "values", "object", "category"]
    levels: tuple[Any, ...] = ()  # empty where it does not record them
    gaps: tuple[Any, ...] = ()  # the forms of a missing value that it knows: None, NaN
    complete: bool = False  # it takes no missing value
    # Behind a step that may change the values, the record is only a hint of what to give the model.
    # This then runs the steps before, from the model's inputs to the column that is encoded.
    reaching: Callable[[Any], Any] | None = None

    @classmethod
    def of(cls, kind: Any, values: Iterable[Any]) -> "Learnt":
        values = list(values)
        return cls(kind, tuple(v for v in values if not is_gap(v)), tuple(filter(is_gap, values)))

    @classmethod
    def of_type(cls, dtype: np.dtype[Any]) -> "Learnt":
        return cls("number" if dtype.kind in "iuf" else "text" if dtype.kind == "U" else "parsed")

    @property
    def direct(self) -> bool:
        return self.reaching is None

    @cached_property
    def is_text(self) -> bool:
        if self.levels:
            return all(isinstance(level, str) for level in self.levels)
        return self.kind == "text"

    @cached_property
    def by_text(self) -> dict[str, Any]:
        return {str(level): level for level in self.levels}

    @cached_property
    def by_value(self) -> dict[Any, Any]:
        return {value_of(level): level for level in self.levels}


@dataclass(frozen=True)
class Seen:
    """An input as the data has it, for a model whose record is incomplete."""

    name: str
    distinct: list[Any]  # without missing values
    category: bool  # it has a category type
    untyped: bool  # it comes from a file that stores everything as text


Look: TypeAlias = Callable[[int], Seen | None]
"""The input at a position. None for one that an earlier step of the model makes."""


def is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def value_of(cell: Any) -> Any:
    """What a cell stands for, whatever type it was read in: "01", 1.0 and "True" are all 1."""
    if isinstance(cell, float) and cell % 1 and float(np.float32(cell)) == cell:
        cell = np.float32(cell)  # which is written with fewer digits
    text = str(cell).strip()
    try:
        number = Decimal(TRUTHS.get(text.lower(), text))
    except InvalidOperation:
        return text
    return number if number.is_finite() else text


def seen_in(table: Table, column: str) -> Seen:
    cells, original = table.raw(column).alias(""), table.pandas(column)
    distinct = cells.drop_nulls().unique(maintain_order=True).to_list()
    category = is_category(cells if original is None else original)
    return Seen(column, distinct, category, table.is_untyped(column))


def library_for(table: Table, learnt: Mapping[str, Learnt]) -> FrameKind:
    """The library of the user's frame, unless the model's record shows that it needs pandas."""
    if table.library != "polars":
        return usual_library()
    for column, record in learnt.items():
        cells = table.raw(column)
        knows_null = any(gap is None for gap in record.gaps)
        if cells.dtype.is_numeric():
            differs = record.kind == "object" and not record.is_text
        else:
            differs = cells.has_nulls() and bool(record.gaps) and not knows_null
        if differs or record.kind == "category":
            return usual_library()
    return "polars"


def read_column(
    table: Table, column: str, library: FrameKind, learnt: Learnt | None, earlier: Column = None
) -> Column:
    """One input. `earlier` is the same input from other rows, whose type a batch must share."""
    original = table.pandas(column) if library == "pandas" else None
    if original is not None:
        return original
    if table.library == library:
        return table.raw(column)
    if learnt is not None:
        typed = table.feature(column)
        if learnt.kind == "number" and typed.dtype == pl.Boolean and typed.has_nulls():
            return _in(library, typed.cast(pl.Float64))
        if learnt.kind == "parsed" or (learnt.kind == "number" and not is_text(typed)):
            return _in(library, typed)
        if learnt.levels and (learnt.direct or _holds_levels(table.raw(column), learnt)):
            return _as_levels(table, column, library, learnt)
        if learnt.kind == "text" and table.is_untyped(column):
            return _in(library, table.raw(column))
    return _as_read(table, column, library, earlier)


def as_category(values: Column, learnt: Learnt, name: str, table: Table, column: str) -> Column:
    """A column in the category type that a booster needs. A value new to it becomes missing."""
    if is_category(values):
        ordered = table.raw(column).dtype == pl.Enum or _stored_type(table, column) is not None
        if table.library == "pandas" or (ordered and not learnt.levels):
            return values
    if not learnt.direct and (table.library or values.isin(learnt.levels).mean() < 0.5):
        return values  # the step before the booster makes the category
    if not learnt.levels:
        if table.library and set(values.dropna()) == set(range(values.nunique())):
            return values  # the codes themselves
        raise InputError(
            f"{quoted(name)} learnt {quoted(values.name)} as a category, but does not record its "
            f"values, and {table.name} gives them no order. Give a frame or a Parquet file in "
            "which it has the categories that it had in training."
        )
    pandas = import_pandas()
    levels = pandas.Index(np.array(learnt.levels, object if learnt.is_text else None).tolist())
    levels = levels.astype(getattr(learnt.levels[0], "dtype", levels.dtype))
    codes = levels.astype(object).get_indexer(values.astype(object))
    category = pandas.Categorical.from_codes(codes, levels)
    return pandas.Series(category, values.index, name=values.name)


def as_declared(values: Column, dtype: np.dtype[Any], name: str) -> Column:
    """Numbers in the type of a model's signature, which must hold them but for rounding."""
    if dtype.kind not in "iuf" or is_category(values):
        return values
    with suppress(TypeError, ValueError), np.errstate(invalid="ignore"):
        numbers = to_matrix(values.to_frame())[:, 0].astype(float)
        if dtype.kind == "f" or (numbers.astype(dtype) == numbers).all():
            if isinstance(values, pl.Series):
                return values.cast(pl.Series(np.empty(0, dtype)).dtype)
            return values.astype(dtype)
    wanted = "numbers" if dtype.kind == "f" else "whole numbers, with none missing"
    raise InputError(
        f"The signature of {quoted(name)} takes {wanted} ({dtype}) in {quoted(values.name)}, but "
        "the data has other values. Correct them, or log the model with a type that holds them."
    )


def count_unknown(values: Column, learnt: Learnt) -> int:
    """The rows whose value the model never saw, or whose gap is None where it learnt NaN."""
    if not learnt.levels:
        return 0
    levels = set(learnt.levels)
    if isinstance(values, pl.Series):
        present = values.fill_nan(None) if values.dtype.is_float() else values
        counts = present.alias("value").drop_nulls().value_counts().iter_rows()
        spelt = str if learnt.kind == "text" else lambda value: value
        return sum(count for value, count in counts if spelt(value) not in levels)
    unknown = sum(count for value, count in values.value_counts().items() if value not in levels)
    if learnt.gaps and (values.dtype.kind == "O"):
        known = {gap is None for gap in learnt.gaps}
        unknown += sum((gap is None) not in known for gap in values[values.isna()].astype(object))
    return int(unknown)


def _in(library: FrameKind, values: pl.Series) -> Column:
    return to_pandas(values) if library == "pandas" else values


def _holds_levels(cells: pl.Series, learnt: Learnt) -> bool:
    written = [str(cell) in learnt.by_text for cell in cells.drop_nulls().unique()]
    return 2 * sum(written) > len(written)


def _as_levels(table: Table, column: str, library: FrameKind, learnt: Learnt) -> Column:
    """Each cell as the level that it stands for. One that stands for none is left as it is."""
    cells = table.raw(column).alias("")
    cells = cells.cast(pl.String) if is_text(cells) else cells
    firsts = cells.arg_unique().to_numpy()
    written = take_cells(cells, firsts).alias(column)
    read = written
    if table.is_untyped(column):
        read = _read_text(written, "pandas" if usual_library() == "pandas" else "polars")
    parsed = [None] * len(firsts) if learnt.is_text else take_cells(table.feature(column), firsts)
    gap = learnt.gaps[0] if learnt.gaps else np.nan

    def level(cell: Any, value: Any, typed: Any) -> Any:
        if is_gap(cell):
            return gap if learnt.gaps else learnt.by_text.get("", gap)
        if str(cell) in learnt.by_text:
            return learnt.by_text[str(cell)]
        if is_gap(value):
            return gap
        if isinstance(value, str) and learnt.is_text:
            return cell
        for spelling in (value, typed):
            if spelling is not None and value_of(spelling) in learnt.by_value:
                return learnt.by_value[value_of(spelling)]
        if learnt.is_text:
            return str(cell)
        return gap if typed is None else value if isinstance(typed, str) else typed

    levels = list(map(level, written, read, parsed))
    places = cells.replace_strict(written.alias(""), np.arange(len(firsts))).to_numpy()
    if library == "polars":
        return take_cells(from_objects(column, levels), places)
    boxed = learnt.kind == "object" and (gap is None or not learnt.is_text)
    values = import_pandas().Series(levels, None, object if boxed else None, column)
    return take_cells(values, places)


def _as_read(table: Table, column: str, library: FrameKind, earlier: Column) -> Column:
    """A column as the library's own reader would give it."""
    cells, reading = table.raw(column), table.reading
    if not (table.is_untyped(column) and cells.dtype == pl.String):
        return _as_stored(table, to_pandas(cells)) if library == "pandas" else cells
    read = _read_text(cells, library, earlier is not None and _is_string(earlier))
    if not _is_string(read):
        widened = library == "pandas" and earlier is not None and earlier.dtype == "float64"
        return read.astype("float64") if widened and read.dtype.kind in "iu" else read
    # Where the reader needs to be told how the file is written, its user told it.
    typed, delimited = table.feature(column), any(table.separators)
    local = table.separators != {","} or reading.decimal or reading.na_values
    dated = reading.date_format or not delimited
    if (typed.dtype.is_numeric() and local) or (typed.dtype.is_temporal() and dated):
        return _in(library, typed)
    return _in(library, typed) if reading.na_values and is_text(typed) else read


def _is_string(values: Column) -> bool:
    if isinstance(values, pl.Series):
        return values.dtype == pl.String
    return bool(import_pandas().api.types.infer_dtype(values) == "string")


def _read_text(cells: pl.Series, library: FrameKind, as_text: bool = False) -> Column:
    text = BytesIO()
    pl.DataFrame({"cell": cells, "end": 0}).write_csv(text)
    text.seek(0)
    if library == "polars":
        read = pl.read_csv(text, infer_schema_length=0 if as_text else None)
        return read["cell"].alias(cells.name)
    read = import_pandas().read_csv(text, dtype=str if as_text else None, low_memory=False)
    return read["cell"].rename(cells.name)


def _as_stored(table: Table, values: Column) -> Column:
    """A column of Parquet in the type that pandas noted in the file, such as a category's order."""
    if (dtype := _stored_type(table, values.name)) is None:
        return values
    if dtype.name != "category":
        return values.astype(dtype) if values.dtype.kind in "biufO" else values
    if not is_category(values):
        return values
    levels = dtype.categories.union(values.cat.categories, sort=False)
    return values.cat.set_categories(levels, ordered=dtype.ordered)


def _stored_type(table: Table, column: str) -> Any:
    """None unless pandas wrote the file as Parquet, and the type is one of pandas' own."""
    if not table.files or table.separators:
        return None
    path = table.files[0]
    return _pandas_types(path, path.stat().st_mtime_ns).get(column)


@lru_cache(1)
def _pandas_types(path: Path, modified: int) -> dict[str, Any]:
    from pyarrow.parquet import ParquetFile

    with suppress(OSError, ValueError, KeyError, StopIteration), ParquetFile(path) as file:
        if file.schema_arrow.pandas_metadata:
            types = file.schema_arrow.empty_table().to_pandas().dtypes.items()
            columns = [str(name) for name, dtype in types if not isinstance(dtype, np.dtype)]
            return dict(next(file.iter_batches(1, columns=columns)).to_pandas().dtypes)
    return {}
