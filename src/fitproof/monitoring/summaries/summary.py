"""All that is kept of a period. It is small, whatever the number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fitproof.drift.histograms import Histogram
from fitproof.engine.evaluation import Row
from fitproof.monitoring.estimators.forecast import Forecast, Outturn
from fitproof.stats.rows import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Part:
    """How the model does on a period's rows, or on those of one segment."""

    rows: int
    labelled: int
    forecast: Forecast
    outside: float = 0.0  # the share of rows with a value that the reference never had
    observed: list[Row] = field(default_factory=list)

    @property
    def basis(self) -> str:
        """That of its best figure."""
        return "observed" if self.labelled == self.rows else "estimated"


@dataclass(frozen=True, eq=False, kw_only=True)
class Summary(Part):
    label: str
    start: float | None = None  # its earliest time
    end: float | None = None  # its latest
    partial: bool = False
    histograms: list[Histogram]  # one for each watched column
    pairs: Array
    lopsided: str | None = None  # how the labelled rows differ from the others, if they do
    segments: dict[str, Part] = field(default_factory=dict)  # with the primary metric alone
    # For each loss, the model's lead over the period's best constant, and its standard error.
    leads: dict[str, tuple[float, float]] = field(default_factory=dict)


def stacked(summaries: Sequence[Summary], name: str) -> Array:
    """A field of the periods' checks, with NaN for the periods that have none."""
    nothing = summaries[0].forecast.expected * np.nan
    blank = Outturn(nothing, nothing, np.nan, (np.nan, np.nan))
    return np.array([getattr(each.forecast.check or blank, name) for each in summaries])
