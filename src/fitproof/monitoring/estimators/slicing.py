"""The user's slicing functions, as columns of truths."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.models.imports import import_named
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array


def is_code(given: Any) -> bool:
    """Whether a slice or a metric is Python, as an object or as file.py:name."""
    if not isinstance(given, str):
        return True
    place, _, name = given.rpartition(":")
    dotted = all(part.isidentifier() for part in place.split("."))
    return name.isidentifier() and (place.endswith(".py") or dotted)


def apply_slices(slices: Sequence[Any], frame: pl.DataFrame) -> Array:
    """Which rows each slice holds, of shape (slices, rows). An empty answer counts as no."""
    return np.array([_apply(given, frame) for given in slices], np.int16)


def _apply(given: Any, frame: pl.DataFrame) -> Array:
    name = quoted(getattr(given, "__name__", given))
    if isinstance(given, str) and given in frame:
        given = pl.selectors.by_name(given)
    elif isinstance(given, str) and is_code(given):
        given = import_named(given, "--slice")
    try:
        found = pl.sql_expr(given) if isinstance(given, str) else given
        found = found(frame) if callable(found) else found
        values = frame.select(found).to_series() if isinstance(found, pl.Expr) else pl.Series(found)
    except Exception as error:
        raise InputError(
            f"--slice {name} failed: {str(error).partition(chr(10))[0]}. Give a column of truths, "
            'a condition such as "age > 60" or "text ~ \'refund\'", or a function of the frame. '
            "In a condition, put double quotes around an odd column name."
        ) from error
    numbers = values.cast(pl.Float64, strict=False).fill_null(0).to_numpy()
    if (
        len(values) != frame.height
        or values.dtype == pl.String
        or not np.isin(numbers, (0, 1)).all()
    ):
        raise InputError(
            f"--slice {name} must give true or false for each row. Make it a condition."
        )
    return numbers
