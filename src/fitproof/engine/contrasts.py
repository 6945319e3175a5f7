"""Gaps and ratios between groups, from the groups' own estimates.

Groups share no rows, so a contrast's interval follows from the ends of their two intervals: the
method of variance estimates recovery (Zou and Donner, 2008), which for shares is Newcombe's (1998).
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.results.estimates import SCHEMA
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import difference_interval, ratio_interval, welch
from fitproof.stats.metrics import Metric

RATIO = "_ratio"
_KEYS = ("model", "against", "period", "dataset", "class", "metric")
_NUMBERS = ("value", "low", "high", "error", "dof")


def slice_names(dataset: Dataset, column: str) -> list[str]:
    return [f"{column} = {label}" for label in dataset.segments[column].labels]


def reference_slice(dataset: Dataset, column: str) -> str:
    return f"{column} = {dataset.protected[column].label}"


def has_ratio(metric: Metric) -> bool:
    return metric.range[0] >= 0


def between_groups(estimates: pl.DataFrame, reference: str, *, ratio: bool = False) -> pl.DataFrame:
    """Each slice's estimates less, or over, those of the `reference` slice, which is `against`.

    Where the estimates are differences between models, `rival` names the second model.
    """
    others, base = (estimates.filter((pl.col("slice") == reference) == s) for s in (False, True))
    table = contrast(others, base, _KEYS, ratio=ratio)
    return table.with_columns(rival="against", against=pl.lit(reference))


def contrast(
    estimates: pl.DataFrame, base: pl.DataFrame, keys: Sequence[str], *, ratio: bool = False
) -> pl.DataFrame:
    """The estimates less, or over, those of independent rows that match them on `keys`.

    Beside the engine's columns, `level` and `base_level` give the two values that are compared.
    """
    pairs = estimates.select(*SCHEMA, "error", "dof").join(
        base.select(*keys, *_NUMBERS, "note"),
        keys,
        how="left",
        suffix="_base",
        nulls_equal=True,
        maintain_order="left",
    )
    value, low, high, error, dof = (
        pairs.select(f"{name}_base", name).cast(pl.Float64).to_numpy().T for name in _NUMBERS
    )
    error, dof = welch(error, dof)
    if ratio:
        point = divide(value[1], value[0])
        ends = ratio_interval(value, value - low, high - value).clip(min=0)
    else:
        point, ends = value[1] - value[0], difference_interval(value, value - low, high - value)
    ends = np.where(np.isfinite(ends + point).all(0), ends, np.nan)
    numbers = {"level": value[1], "base_level": value[0]}
    numbers |= zip(_NUMBERS, (point, *ends, error, dof), strict=True)
    table = pairs.with_columns(pl.Series(name, x, nan_to_null=True) for name, x in numbers.items())
    return table.with_columns(
        metric=pl.col("metric") + (RATIO if ratio else ""),
        method=pl.when(pl.col("low").is_not_null()).then(pl.lit("MOVER, from ") + pl.col("method")),
        note=_note(),
    ).select(*SCHEMA, "error", "dof", "level", "base_level")


def _note() -> pl.Expr:
    """Why a value or an interval is lacking, where one is."""
    level, base = pl.col("level"), pl.col("base_level")
    return (
        pl.when(level.is_not_null() & base.is_null())
        .then(pl.lit("undefined: the reference group has no value"))
        .when(level.is_not_null() & pl.col("value").is_null())
        .then(pl.lit("undefined: the reference group's value is 0"))
        .when(pl.col("low").is_null() & pl.col("note").is_null())
        .then(pl.lit("no interval: the reference group has too few rows or events"))
        .otherwise("note")
    )
