"""Arrays of intervals become rows of the estimate table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.engine.methods import Interval
from fitproof.results.estimates import SCHEMA
from fitproof.stats.rows import Array


@dataclass(frozen=True)
class Entry:
    model: str
    against: str | None
    metric: str
    interval: Interval


def tabulate(
    entries: Sequence[Entry],
    sizes: Array,
    classes: Sequence[str],
    scope: str,
    labels: Sequence[str] | None,
) -> pl.DataFrame:
    """One row for each entry, group and class, ordered by group. `labels` is None for the whole."""
    widths = np.array([entry.interval.value.shape[1] for entry in entries])
    entry = np.tile(np.repeat(np.arange(len(entries)), widths), len(sizes))
    group = np.repeat(np.arange(len(sizes)), widths.sum())
    class_names = [name for width in widths for name in (classes if width > 1 else [None])]

    def text(values: Sequence[str | None], index: Array) -> pl.Series:
        return pl.Series(values, dtype=pl.String).gather(index)

    def joined(field: str) -> Array:
        return np.concatenate([getattr(each.interval, field) for each in entries], axis=1).ravel()

    numbers = {name: joined(name) for name in ("value", "low", "high", "error", "dof")}
    numbers["value"] = np.where(np.isfinite(numbers["value"]), numbers["value"], np.nan)
    columns = {name: pl.Series(values + 0.0, nan_to_null=True) for name, values in numbers.items()}
    for name in ("model", "against", "metric"):
        columns[name] = text([getattr(each, name) for each in entries], entry)
    for name in ("method", "note"):
        columns[name] = pl.Series(
            [words or None for words in joined(name).tolist()], dtype=pl.String
        )
    columns["class"] = text(class_names, np.tile(np.arange(widths.sum()), len(sizes)))
    columns["rows"] = pl.Series(sizes.round().astype(np.int64)[group])
    columns["basis"] = text(["observed"], 0 * group)
    if labels is not None:
        columns[scope] = text(labels, group)
    absent = text([None], 0 * group)
    return pl.DataFrame({name: columns.get(name, absent) for name in (*SCHEMA, "error", "dof")})
