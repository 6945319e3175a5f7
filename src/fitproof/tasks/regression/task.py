"""The regression task."""

from dataclasses import dataclass, field

import polars as pl

from fitproof.data.task import Task
from fitproof.stats.rows import Array


@dataclass(frozen=True)
class Regression(Task):
    """Outcomes and predictions are float64, and NaN where unknown."""

    kind: str = field(default="regression", init=False)

    # What a sample showed. Another sample of the same task may differ in these.
    skewed: bool = field(default=False, compare=False)  # counts, or skewed or zero-heavy amounts
    signed: bool = field(default=False, compare=False)  # some outcome is below 0
    floor: float = field(default=0.0, compare=False)  # a deviance's stand-in for a prediction of 0

    def column(self, name: str, values: Array) -> pl.Series:
        return pl.Series(name, values, pl.Float64, nan_to_null=True)
