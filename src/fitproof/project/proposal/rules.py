"""Rules that a data set keeps, with room for the next one to differ."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from fitproof.analyses.features import as_floats, bin_features, kind_of
from fitproof.data.dataset import Dataset
from fitproof.data.rules import Rule
from fitproof.data.table import Table

_FEW_VALUES = 20
_ROWS_A_VALUE = 20  # with fewer, more values are likely to turn up
_TOLERANCE = 0.01


def propose_rules(dataset: Dataset, table: Table) -> Iterator[Rule]:
    """For the id, the target and each feature. Serial numbers would soon outgrow any range."""
    if (key := dataset.columns.get("id")) and table.keys(key).n_unique() == len(table):
        yield Rule(key, not_null=True, unique=True)
    target = dataset.columns["target"]
    left_out = bin_features(dataset).left_out
    inputs = [name for name in dataset.features.columns if left_out.get(name) != "id"]
    for name in dict.fromkeys([target, *inputs]):
        column = table.feature(name)
        if column.dtype.is_nested() or column.null_count() == len(column):
            continue
        exact = name == target and bool(dataset.task.classes)
        stated = _values(column, exact) if exact or kind_of(column) == "category" else {}
        stated = stated or _type_and_range(column, table)
        if stated or not column.has_nulls():
            yield Rule(name, not_null=not column.has_nulls(), **stated)


def _values(column: pl.Series, exact: bool) -> dict[str, Any]:
    counts = column.drop_nulls().rename("value").value_counts().sort("value")
    if len(counts) > min(_FEW_VALUES, math.inf if exact else len(column) / _ROWS_A_VALUE):
        return {}
    values = counts["value"] if column.dtype.is_numeric() else counts["value"].cast(pl.String)
    # A rare value suggests others that have not been seen yet.
    rare = not exact and (counts["count"] < _ROWS_A_VALUE).any()
    return {"values": tuple(values)} | ({"tolerate": _TOLERANCE} if rare else {})


def _type_and_range(column: pl.Series, table: Table) -> dict[str, Any]:
    """The range reaches well beyond the data, and never past a natural end."""
    if table.kind(column.name) == "text":
        return {}
    if kind_of(column) != "number":
        return {"type": "date" if kind_of(column) == "time" else "boolean"}
    values = as_floats(column)
    values = values[~np.isnan(values)]
    if not (column.dtype.is_numeric() and len(values) and np.isfinite(values).all()):
        return {}
    low, high = float(values.min()), float(values.max())
    stated: dict[str, Any] = {"type": "number"}
    if low == high:
        return stated
    long_tailed = np.abs(values - values.mean()).max() > 6 * values.std()
    span = (high - low) * (10 if long_tailed else 1)
    share = low >= 0 and 0.5 < high <= 1
    return stated | {
        "min": 0 if low >= 0 else -_rounded_up(span - low),
        "max": 1 if share else _rounded_up(high + span),
    }


def _rounded_up(value: float) -> float:
    """To two significant digits."""
    step = 10.0 ** (math.floor(math.log10(abs(value))) - 1) if value else 1.0
    return float(f"{math.ceil(value / step) * step:.3g}")
