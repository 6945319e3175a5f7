"""Production's periods in order, and how to speak of a stretch of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitproof.data.encoding.periods import elapsed
from fitproof.drift.histograms import Histogram
from fitproof.drift.variation import allowance
from fitproof.engine.guards import Guards
from fitproof.engine.scoring import MARGIN
from fitproof.monitoring.options import Monitoring
from fitproof.monitoring.periods import Summary
from fitproof.monitoring.reference import Reference
from fitproof.results.findings import Finding, Severity
from fitproof.stats.false_alarms import MONITOR
from fitproof.stats.metrics import Metric
from fitproof.stats.points import point_value
from fitproof.stats.rows import Array

PASSED = "It lasted one period. Act only if it returns."
_QUIET = 3
_OF_LEAD, _OF_ERROR = 0.1, 0.2  # the least drop that matters, as shares of those


@dataclass(frozen=True, eq=False)
class Timeline:
    """Production beside the reference. An alert that ended before `news` is only a remark."""

    reference: Reference
    periods: list[Summary]
    metrics: list[Metric]  # the primary one first
    guards: Guards
    options: Monitoring
    timed: bool  # they are periods like the reference's, and not just batches
    news: int = 0
    segment: str | None = None  # the one that all of this is of, if not the whole
    share: float = 1.0  # its share of the reference

    @cached_property
    def labels(self) -> list[str]:
        return [period.label for period in self.periods]

    @property
    def usual(self) -> float | None:
        """The primary metric on the reference."""
        return self.usual_of(self.metrics[0])

    def usual_of(self, metric: Metric) -> float | None:
        rows = (row for row in self.reference.observed if row["metric"] == metric.name)
        return next((row["value"] for row in rows), None)

    @cached_property
    def margin(self) -> float:
        """The least drop in the primary metric that matters."""
        metric, usual = self.metrics[0], self.usual or 0
        if self.options.margin is not None or self.segment or not metric.directed:
            return self.options.margin_around(usual)
        error = abs(metric.range[metric.direction == "higher"] - usual)
        lead = self.reference.lead(metric)
        return max(MARGIN * abs(usual), min(_OF_LEAD * lead, _OF_ERROR * error))

    def guard_margin(self, metric: Metric) -> float:
        """A tenth of the lead, or as much of it as a generous --margin is of the primary's."""
        share = _OF_LEAD
        if self.options.margin and (lead := self.reference.lead(self.metrics[0])):
            share = max(share, self.options.margin / lead)
        return share * self.reference.lead(metric) or MARGIN * abs(self.usual_of(metric) or 0)

    @cached_property
    def _same_rows(self) -> dict[int, Array]:
        """For each partial period, the reference's sampled rows that lie as far into theirs."""
        places, every, same = self.reference.places, self.reference.every, {}
        for at, period in enumerate(self.periods):
            if period.partial and every and places is not None and period.end is not None:
                ends = np.array([period.start, period.end]).astype("M8[us]")
                first, last = elapsed(ends, every, self.reference.like.zone)
                same[at] = np.flatnonzero((first <= places[1]) & (places[1] <= last))
        return {at: rows for at, rows in same.items() if len(rows)}

    @cached_property
    def same_parts(self) -> dict[int, list[list[Histogram]]]:
        """For each partial period, the histograms of the same part of the reference's periods."""
        return {at: self.reference.histograms_of(rows) for at, rows in self._same_rows.items()}

    @cached_property
    def extents(self) -> Array:
        """The share of a whole period that each covers."""
        typical = np.median([period.rows for period in self.reference.periods])
        return np.array([min(p.rows / typical, 1) if p.partial else 1.0 for p in self.periods])

    def offsets(self, metric: Metric) -> Array:
        """How far each period's metric is bound to differ, because it is covered only in part."""
        offsets, sample = np.zeros(len(self.periods)), self.reference.sample.rows
        for at, rows in self._same_rows.items():
            offsets[at] = point_value(metric, sample.take(rows)) - point_value(metric, sample)
        return np.nan_to_num(offsets)

    def alpha(self, part: str) -> Array:
        """The false-alarm rate of one kind of alert in each period."""
        return MONITOR[part] * allowance(len(self.periods))

    def within(self, segment: str) -> "Timeline":
        """The primary metric of one segment, in the periods where it has rows."""

        def of_segment(periods: list[Summary]) -> list[Summary]:
            held = (period for period in periods if segment in period.segments)
            return [replace(each, **vars(each.segments[segment])) for each in held]

        whole, observed = self.reference, self.reference.followed[segment]
        return replace(
            self,
            reference=replace(whole, periods=of_segment(whole.periods), observed=[observed]),
            periods=of_segment(self.periods),
            metrics=self.metrics[:1],
            news=len(of_segment(self.periods[: self.news])),
            segment=segment,
            share=observed["rows"] / whole.observed[0]["rows"],
        )

    def name(self, at: int) -> str:
        label = self.labels[at]
        return f"period {label}" if label.isdigit() else label

    def during(self, stretch: range) -> str:
        if len(stretch) == 1:
            return f"In {self.name(stretch[0])}"
        if stretch[-1] == len(self.periods) - 1:
            return f"Since {self.name(stretch[0])}"
        return f"From {self.name(stretch[0])} to {self.labels[stretch[-1]]}"

    def flagged(self, flags: Array) -> list[str]:
        return [self.labels[at] for at in np.flatnonzero(flags)]

    def has_passed(self, flags: Array) -> bool:
        """Whether a change lasted one period, and has stayed away for a while."""
        return bool(flags.sum() == 1 and not flags[-_QUIET:].any())

    def alert(
        self,
        code: str,
        flags: Array,
        sentence: str,
        advice: str,
        *,
        columns: Sequence[str] = (),
        severity: Severity = "warning",
        minor: bool = False,
        sizes: Array | None = None,
        **evidence: Any,
    ) -> Finding:
        """One finding for all the flagged periods. It tells of the latest stretch of them.

        The one with the greatest of the `sizes` is the worst.
        """
        *earlier, latest = stretches(flags)
        message = f"{self.during(latest)}, {sentence}."
        if earlier:
            times = "once" if len(earlier) == 1 else f"{len(earlier)} times"
            message += f" It also happened {times} before."
        severity = severity if latest[-1] >= self.news and not minor else "info"
        facts = {"periods": self.flagged(flags), "ongoing": bool(flags[-1]), "minor": minor}
        if sizes is not None:
            facts["worst"] = self.flagged(flags)[np.nan_to_num(sizes[flags], nan=-np.inf).argmax()]
        start = self.labels[latest[0]]
        return Finding(code, severity, message, advice, list(columns), start, facts | evidence)


def stretches(flags: Array) -> list[range]:
    """The stretches in which a flag is up. A lasting one may dip for two periods at a time."""
    at = np.flatnonzero(flags)
    pieces = np.split(at, np.flatnonzero(np.diff(at) > 3) + 1) if len(at) else []
    return [range(piece[0], piece[-1] + 1) for piece in pieces]
