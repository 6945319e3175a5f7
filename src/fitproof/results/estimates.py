"""The one table that holds the estimates of every command."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

SCHEMA = pl.Schema(
    {
        "model": pl.String,
        "against": pl.String,  # where set, the row is the difference `model - against`
        "slice": pl.String,
        "period": pl.String,
        "dataset": pl.String,
        "fold": pl.String,
        "class": pl.String,
        "metric": pl.String,
        "value": pl.Float64,
        "low": pl.Float64,
        "high": pl.Float64,
        "rows": pl.Int64,
        "basis": pl.String,
        "method": pl.String,
        "note": pl.String,
    }
)
SCOPES = ("against", "slice", "period", "dataset", "fold", "class")


def estimate_table(parts: Iterable[pl.DataFrame | Mapping[str, Any]] = ()) -> pl.DataFrame:
    """Stack frames and single rows in the public schema. Absent and undefined cells become null."""
    frames: list[pl.DataFrame] = []
    rows: list[Mapping[str, Any]] = []
    for part in parts:
        if isinstance(part, pl.DataFrame):
            frames.append(part)
        else:
            rows.append(part)
    frames.append(pl.DataFrame(rows, schema=SCHEMA))
    table = pl.concat(frames, how="diagonal_relaxed").select(SCHEMA.names()).cast(SCHEMA)
    numbers = pl.col("value", "low", "high")
    return table.with_columns(
        pl.when(numbers.is_finite()).then(numbers).name.keep(),
        pl.col("basis").fill_null("observed"),
    )


def pick(estimates: pl.DataFrame, **where: Any) -> pl.DataFrame:
    """The rows that match: `pick(table, metric="f1", slice=...)`.

    A scope that is not named must be null, so the default is the whole data and no difference.
    `...` asks for any value but null. Write `class_` for the class.
    """
    wanted = dict.fromkeys(SCOPES) | {name.rstrip("_"): value for name, value in where.items()}
    return estimates.filter(
        pl.col(name).is_not_null() if value is ... else pl.col(name).eq_missing(value)
        for name, value in wanted.items()
    )


def one(estimates: pl.DataFrame, **where: Any) -> dict[str, Any] | None:
    """The first row that `pick` finds, if there is one and its value is defined."""
    found = pick(estimates, **where).drop_nulls("value")
    return found.row(0, named=True) if found.height else None
