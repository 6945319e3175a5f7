"""Labels given as lists, as delimited text or as 0/1 columns, read into one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.labels import amounts
from fitproof.data.roles.binding import frame_columns, is_values
from fitproof.data.roles.naming import classes_named, shared_name
from fitproof.errors import CellError, InputError
from fitproof.io import limits
from fitproof.io.reading import Reading
from fitproof.io.table import Table, label_key
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array

_ITEM = r"""'[^']*'|"[^"]*"|[^\[\],\s][^\[\],]*"""  # of a list that was written out as text
_READ: WeakKeyDictionary[Table, dict[tuple[str, str], "Marks"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Marks:
    """Which labels each row of a table has."""

    matrix: Array  # (names, rows), true where the row has the label
    unknown: Array  # the rows with an empty cell
    names: Sequence[str] | None  # None where only their position tells the labels apart
    are_columns: bool = False  # the names may have a prefix or suffix, as "y_joy" has

    def labels(self, classes: Sequence[str]) -> Sequence[str]:
        """The label of each row of the matrix, given the `classes` that are known."""
        if self.names is None:
            positions = [*map(str, range(len(self.matrix)))]
            return classes if len(classes) == len(positions) else positions
        return column_labels(self.names, classes) if self.are_columns else self.names


def column_labels(columns: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    """The label that each column is named for. Without `known` ones, what tells them apart."""
    shared = shared_name(columns)
    rest = [name.replace(shared, "", 1).strip(" _.:()[]") for name in columns]
    return classes_named(columns, known or (rest if shared else columns))


def as_one_column(value: Any, table: Table | None) -> Any:
    """The labels of all rows as one column's name or values, whatever shape they were given in."""
    if isinstance(value, str):
        return value if table is None else ",".join(table.matching(value))
    if hasattr(value, "toarray"):
        value = value.toarray()
    if (frame := frame_columns(value)) is not None and len(frame) > 1:
        columns = Table.from_columns({str(key): frame[key] for key in frame}, Reading())
        return pl.DataFrame(map(columns.raw, columns.columns)).to_struct("")
    if frame is None and getattr(value, "ndim", 1) == 2:
        return pl.Series(np.asarray(value))
    if holds_lists(value):
        texts = (list(map(_spelt, cell)) if is_values(cell) else None for cell in value)
        return pl.Series(getattr(value, "name", None) or "", texts, pl.List(pl.String))
    return value


def holds_lists(value: Any) -> bool:
    """Whether the first of some Python values is a collection of labels."""
    is_column = is_values(value) and frame_columns(value) is None
    if not is_column or isinstance(value, pl.Series) or hasattr(value, "toarray"):
        return False
    first = next((cell for cell in value if cell is not None), None)
    return isinstance(first, list | tuple | set | frozenset | np.ndarray)


def _spelt(label: Any) -> str:
    if isinstance(label, float | np.floating) and label % 1:
        raise InputError(
            f"A list of labels holds {label:g}. Give each label's score with --class-scores, and "
            "numeric outcomes or predictions as one flat list."
        )
    return label if isinstance(label, str) else label_key(label)


def read_marks(table: Table, column: str, separator: str) -> Marks:
    """The labels in a column, or in the several that a name such as "a,b" stands for."""
    known = _READ.setdefault(table, {})
    if (column, separator) not in known:
        known[column, separator] = _read(table, column, separator)
    return known[column, separator]


def text_of(table: Table, column: str) -> pl.Series | None:
    """The column's cells, if each holds its labels as one text."""
    if table.key_columns(column) or table.raw(column).dtype.is_nested():
        return None
    values = table.raw(column)
    return (values.fill_nan(None) if values.dtype.is_float() else values).cast(pl.String)


def _read(table: Table, column: str, separator: str) -> Marks:
    if parts := table.key_columns(column):
        table.prefetch(parts)
        cells = Cells(table)
        return _indicators(table, column, np.stack([amounts(cells, part) for part in parts]), parts)
    if (text := text_of(table, column)) is not None:
        cell = pl.first().str.strip_chars()
        listed = cell.str.starts_with("[") & cell.str.ends_with("]")
        items, pieces = cell.str.extract_all(_ITEM), cell.str.split(separator)
        split = pl.when(listed).then(items).otherwise(pieces)
        return _listed(column, text.to_frame().select(split).to_series())
    values = table.raw(column)
    if isinstance(values.dtype, pl.Struct):
        fields = values.struct.unnest()
        cells = Cells(Table.from_columns(fields.to_dict(), table.reading))
        numbers = np.stack([amounts(cells, name) for name in fields.columns])
        return _indicators(table, column, numbers, fields.columns)
    if isinstance(values.dtype, pl.Array) and values.dtype.inner != pl.String:
        return _indicators(table, column, values.to_numpy().T, None)
    return _listed(column, values.cast(pl.List(pl.String)))


def _listed(column: str, lists: pl.Series) -> Marks:
    """Lists of labels, or of one 0 or 1 for each label."""
    unknown, sizes = lists.is_null().to_numpy(), lists.list.len().fill_null(0).to_numpy()
    items = lists.filter(sizes > 0).explode().str.strip_chars(" \"'").fill_null("")
    spellings = [name for name in items.unique(maintain_order=True) if name]
    codes = items.cast(pl.Enum(spellings), strict=False).to_physical().cast(pl.Int64)
    labels = codes.fill_null(-1).to_numpy()
    keys, widths = [*map(label_key, spellings)], np.unique(sizes[~unknown])
    if set(keys) <= {"0", "1"} and len(widths) == 1 and widths[0] > 1:
        matrix = np.zeros((len(lists), widths[0]), bool)
        matrix[~unknown] = (np.array([*keys, ""]) == "1")[labels].reshape(-1, widths[0])
        return Marks(matrix.T, unknown, None)
    if len(spellings) > limits.CLASSES:
        raise InputError(
            f"Column {quoted(column)} holds {len(spellings):,} labels, and the limit is "
            f"{limits.CLASSES:,}. Keep the commonest, or check that labels are separated by |."
        )
    matrix = np.zeros((len(spellings) + 1, len(lists)), bool)
    matrix[labels, np.repeat(np.arange(len(lists)), sizes)] = True
    return Marks(matrix[:-1], unknown, spellings)


def _indicators(table: Table, column: str, numbers: Array, names: Sequence[str] | None) -> Marks:
    ones, others = numbers == 1, numbers != 0
    others ^= ones
    unknown = others.any(0)
    if unknown.any() and (wrong := others & ~np.isnan(numbers)).any():
        row, label = np.argwhere(wrong.T)[0]
        raise CellError(
            f"Column {quoted(names[label] if names else column)} holds {numbers[label, row]:g} at "
            f"{table.where(row)}, but each of several columns of labels holds 0 or 1. Scores go "
            "in --class-scores, and several numeric outcomes take a run each."
        )
    return Marks(ones, unknown, names, are_columns=True)
