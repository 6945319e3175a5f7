"""All that is kept of a period. It is small, whatever the number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fitproof.analyses.drift.histograms import Histogram
from fitproof.stats.rows import Array


@dataclass(frozen=True, eq=False)
class Check:
    """Each metric on a period's labelled rows, beside what was expected of those rows."""

    realised: Array
    expected: Array
    rows: float  # effective
    inside: tuple[
        float, float
    ]  # the same two for the primary metric, within the reference's support


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each metric's label-free value, and the variance that one row's label gives it."""

    expected: Array
    noise: Array
    rows: float  # effective
    check: Check | None = None
    reference_rows: float | None = None  # for reweighting: see `Expectation`
    unmatched: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Summary:
    label: str
    rows: int
    labelled: int
    start: float | None = None  # its earliest time
    partial: bool = False
    histograms: list[Histogram]  # one for each watched column
    pairs: Array
    forecast: Forecast
    outside: float = 0.0  # the share of rows with a value that the reference never had
    observed: list[dict[str, Any]] = field(default_factory=list)  # rows of the estimate table
    lopsided: str | None = None  # how the labelled rows differ from the others, if they do


def stacked(summaries: Sequence[Summary], name: str) -> Array:
    """A field of the periods' checks, with NaN for the periods that have none."""
    nothing = summaries[0].forecast.expected * np.nan
    blank = Check(nothing, nothing, np.nan, (np.nan, np.nan))
    return np.array([getattr(each.forecast.check or blank, name) for each in summaries])
