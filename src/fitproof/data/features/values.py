"""A column's cells as floats, and a float as the user would write it."""

from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.stats.arrays import widened
from fitproof.stats.rows import Array

Kind: TypeAlias = Literal["number", "time", "boolean", "category"]
DAY = 86_400_000_000  # times are counted in microseconds


def kind_of(column: pl.Series) -> Kind:
    if column.dtype == pl.Boolean:
        return "boolean"
    if column.dtype in (pl.Date, pl.Datetime):
        return "time"
    return "number" if column.dtype.is_numeric() or column.dtype == pl.Duration else "category"


def is_opaque(column: pl.Series) -> bool:
    """Lists, records, objects and bytes, which can be neither binned nor shown."""
    return column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary)


def as_floats(column: pl.Series) -> Array:
    """Numbers, truths, times (microseconds) or durations (seconds), with NaN for missing."""
    if column.dtype.is_float() or column.dtype == pl.Int64:
        return widened(column.to_numpy())
    column = column.alias("")  # Polars could take the name for a pattern
    if kind_of(column) == "time":
        column = column.dt.epoch("us")
    elif column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 1e6
    return column.cast(pl.Float64).to_numpy()


def show(value: float, kind: Kind = "number") -> str:
    if kind == "time":
        unit: Literal["D", "s"] = "s" if value % DAY else "D"
        return str(np.datetime_as_string(np.datetime64(int(value), "us"), unit)).replace("T", " ")
    if kind == "boolean":
        return str(bool(value)).lower()
    digits = 15 if abs(value) >= 1e6 else 7
    return f"{value:z{',' if abs(value) >= 1e4 else ''}.{digits}g}"
