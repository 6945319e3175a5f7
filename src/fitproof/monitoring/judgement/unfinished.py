"""A period that is covered only in part is compared with the same part of the reference's."""

from dataclasses import dataclass, replace

import numpy as np

from fitproof.data.encoding.periods import elapsed
from fitproof.drift.columns import WIDTH
from fitproof.drift.histograms import Histogram
from fitproof.monitoring.options import Monitoring
from fitproof.monitoring.summaries.reference import Reference
from fitproof.monitoring.summaries.summary import Summary
from fitproof.stats.metrics import Metric
from fitproof.stats.points import point_value
from fitproof.stats.rows import Array


@dataclass(frozen=True, eq=False)
class SamePart:
    """The `rows` of the reference's sample that lie as far into their periods as the period's."""

    reference: Reference
    rows: Array
    periods: Array  # of those rows

    @classmethod
    def of(cls, reference: Reference, period: Summary, options: Monitoring) -> "SamePart | None":
        """None where the reference has no such rows, or does not know their times."""
        if reference.places is None or period.end is None or not options.every:
            return None
        ends = np.array([period.start, period.end]).astype("M8[us]")
        first, last = elapsed(ends, options.every, reference.like.zone)
        periods, seconds = reference.places
        rows = np.flatnonzero((first <= seconds) & (seconds <= last))
        return cls(reference, rows, periods[rows]) if len(rows) else None

    def offset(self, metric: Metric) -> float:
        """How the metric in this part differs from that in whole periods."""
        rows = self.reference.sample.rows
        gap = point_value(metric, rows.take(self.rows)) - point_value(metric, rows)
        return float(np.nan_to_num(gap))

    def histograms(self) -> list[list[Histogram]]:
        """For each of the reference's periods that has such a part, column by column."""
        parts = []
        for at in np.unique(self.periods):
            part = self.reference.sample.take(self.rows[self.periods == at])
            squared = float((part.mass**2 / part.copies).sum())
            whole = self.reference.periods[at].histograms
            counts = (np.bincount(codes, part.mass, WIDTH) for codes in part.codes)
            parts.append([_cut(*both, squared) for both in zip(whole, counts, strict=True)])
        return parts


def _cut(whole: Histogram, counts: Array, squared_weight: float) -> Histogram:
    """A value that the whole repeats may fill the part, as a day's weather does."""
    size = counts.sum()
    repeats = whole.repeats and {value: min(own, size) for value, own in whole.repeats.items()}
    strays = whole.strays * size / whole.counts.sum()
    return replace(
        whole, counts=counts, squared_weight=squared_weight, strays=strays, repeats=repeats
    )
