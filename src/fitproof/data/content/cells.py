"""The cells of texts and embeddings, read and checked."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fitproof.data.features.values import is_opaque
from fitproof.errors import InputError
from fitproof.io.table import Table
from fitproof.results.phrases import counted, quoted
from fitproof.stats.rows import Array

_LARGEST = 1e15  # whose square single precision still holds


def read_content(table: Table, texts: Sequence[str], numbers: Sequence[str]) -> pl.DataFrame:
    """Those of the columns that the table has, under the names that they are asked for by."""
    columns = {name: table.find(name, "--text") for name in (*texts, *numbers) if table.has(name)}
    table.prefetch(columns.values())
    return pl.DataFrame(
        {
            name: _texts(table.raw(column)) if name in texts else _numbers(table.feature(column))
            for name, column in columns.items()
        }
    )


def vectors(cells: pl.DataFrame, width: int) -> Array:
    """Rows of `width` numbers. An empty cell, or one with any unusable number, is all NaN."""
    if cells.width > 1:
        matrix = cells.cast(pl.Float32).to_numpy()
    else:
        lists = cells.to_series().alias("")
        lists = lists.list.to_array(width) if lists.dtype == pl.List else lists
        matrix = lists.cast(pl.Array(pl.Float32, width)).to_numpy()
    if not -_LARGEST < matrix.min(initial=0) <= matrix.max(initial=0) < _LARGEST:
        matrix = np.where((np.abs(matrix) < _LARGEST).all(1, keepdims=True), matrix, np.nan)
    return matrix


def width_of(cells: pl.DataFrame, name: str, expected: int | None = None) -> int:
    """How many numbers an embedding has, which must be the same in every row and data set."""
    first = cells.to_series().alias("")
    if cells.width > 1 or not first.dtype.is_nested():
        widths = {cells.width}
    else:
        lengths = first.list.len() if first.dtype == pl.List else first.arr.len()
        widths = set(lengths.drop_nulls().unique())
    widths |= {expected} if expected else set()
    if len(widths) > 1:
        raise InputError(
            f"The embedding {quoted(name)} has {min(widths):,} numbers in some rows and "
            f"{max(widths):,} in others. Make every row, in every data set, with one encoder."
        )
    if (width := max(widths, default=0)) < 2:
        raise InputError(
            f"--embedding {quoted(name)} has {counted(width, 'number')} in a row. Give a column "
            "of lists of numbers, or a pattern such as 'emb_*'."
        )
    return int(width)


def _texts(cells: pl.Series) -> pl.Series:
    if cells.has_nulls() and not cells.count():
        return cells.cast(pl.String)
    if is_opaque(cells) or cells.dtype.is_numeric():
        raise InputError(f"--text {quoted(cells.name)} holds {cells.dtype}. Give a column of text.")
    return cells.cast(pl.String)


def _numbers(cells: pl.Series) -> pl.Series:
    """Numbers or lists of them. A text file writes a list as "[0.1, 0.2]" or "[0.1 0.2]"."""
    name, cells = cells.name, cells.alias("")
    try:
        if not cells.count():
            return cells if cells.dtype.is_numeric() else cells.cast(pl.List(pl.Float32))
        if cells.dtype == pl.String:
            cells = cells.str.extract_all(r"[^\s,;\[\](){}]+").cast(pl.List(pl.Float32))
    except pl.exceptions.PolarsError:
        pass
    if not getattr(cells.dtype, "inner", cells.dtype).is_numeric():
        raise InputError(
            f"--embedding {quoted(name)} holds something other than numbers. Give a column of "
            "lists of numbers, or a pattern such as 'emb_*'. For free text, use --text."
        )
    if cells.dtype == pl.List and not (filled := cells.list.len() > 0).all():
        return pl.select(pl.when(filled).then(cells)).to_series()
    return cells
