"""Production's periods in order, and how to speak of a stretch of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitproof.analyses.drift.variation import allowance
from fitproof.analyses.monitoring.options import Monitoring
from fitproof.analyses.monitoring.summaries.reference import Reference
from fitproof.analyses.monitoring.summaries.summary import Summary
from fitproof.results.findings import Finding, Severity
from fitproof.results.phrases import counted
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array

# How the chance of a false alarm is shared out.
SHARES = {"columns": 0.6, "pairs": 0.1, "volume": 0.05, "drop": 0.15, "decline": 0.1}
PASSED = "It lasted one period. Act only if it returns."
_QUIET = 3


@dataclass(frozen=True, eq=False)
class Timeline:
    """An alert that ended before the period at `news` is old news."""

    reference: Reference
    periods: list[Summary]
    metrics: list[Metric]  # the primary one first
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
        value: float | None = self.reference.observed[0]["value"]
        return value

    @property
    def margin(self) -> float:
        return self.options.margin_around(self.usual or 0)

    def alpha(self, part: str) -> Array:
        return SHARES[part] * allowance(len(self.periods))

    def within(self, segment: str) -> "Timeline":
        """The primary metric of one segment, in the periods where it has rows."""

        def own(periods: list[Summary]) -> list[Summary]:
            held = (period for period in periods if segment in period.segments)
            return [replace(each, **vars(each.segments[segment])) for each in held]

        whole, observed = self.reference, self.reference.followed[segment]
        return replace(
            self,
            reference=replace(whole, periods=own(whole.periods), observed=[observed]),
            periods=own(self.periods),
            metrics=self.metrics[:1],
            news=len(own(self.periods[: self.news])),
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
        **evidence: Any,
    ) -> Finding:
        """One finding for all the flagged periods. It tells of the latest stretch of them."""
        *earlier, latest = stretches(flags)
        before = (
            f" It also happened in {counted(len(earlier), 'earlier stretch', 'earlier stretches')}."
            * bool(earlier)
        )
        return Finding(
            code,
            severity if latest[-1] >= self.news and not minor else "info",
            f"{self.during(latest)}, {sentence}.{before}",
            advice,
            list(columns),
            self.labels[latest[0]],
            {
                "periods": self.flagged(flags),
                "ongoing": bool(flags[-1]),
                "minor": minor,
                **evidence,
            },
        )


def stretches(flags: Array) -> list[range]:
    """The stretches in which a flag is up. A lasting one may dip for two periods at a time."""
    at = np.flatnonzero(flags)
    pieces = np.split(at, np.flatnonzero(np.diff(at) > 3) + 1) if len(at) else []
    return [range(piece[0], piece[-1] + 1) for piece in pieces]
