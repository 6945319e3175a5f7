"""The whole job, period by period: the primary metric, the losses, the level and money."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitproof.monitoring.judgement.performance import Performance
from fitproof.monitoring.judgement.record import FEWEST_ROWS, Record, Series
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.monitoring.periods import Summary, forecasts, observed
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import critical
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array

_LEVEL_FACTOR = 1.25  # the least change in actual to expected that matters
HARM = 2.5  # margins: by default, a quarter of the model's lead over a constant


@dataclass(frozen=True, eq=False)
class Guard:
    """One metric in one direction. `sign` turns it so that more is better."""

    timeline: Timeline
    metric: Metric
    sign: float
    record: Record
    lead: Record | None = None  # over each period's best constant

    @property
    def views(self) -> list[Record]:
        return [self.record, self.lead] if self.lead else [self.record]

    @property
    def usual(self) -> float | None:
        return self.timeline.usual_of(self.metric)

    def value(self, stretch: range) -> float:
        return float(self.sign * self.record.series.mean(stretch)[0])

    def is_worse(self, periods: Array, margins: float) -> bool:
        """Whether those periods fall short by so many margins, beyond the luck of their rows."""
        views = zip(self.views, reversed(self.views), strict=True)
        return any(a.beyond(periods, margins) and not b.excuses(a, periods) for a, b in views)

    def drops(self, alphas: Array, tests: int = 1, fewest_rows: float = FEWEST_ROWS) -> Array:
        """A loss also moves with the outcomes' own spread, so it is worse only if its lead is too.

        Either may show it, and either may show that all is well.
        """
        record, lead, tests = self.record, self.lead, tests * len(self.views)
        flags = record.drops(alphas, tests, fewest_rows, lead)
        if lead:
            flags |= lead.drops(alphas, tests, fewest_rows, record)
        well = record.level - record.series.value <= record.margin
        for at, period in enumerate(self.timeline.periods[1:], 1):
            # A period that cannot show a recovery ends a drop only by looking well.
            weak = period.partial or not period.fully_labelled or period.rows < FEWEST_ROWS
            flags[at] |= flags[at - 1] and (weak or not record.series.known[at]) and not well[at]
        return flags


def primary_guard(timeline: Timeline, estimates: Performance | None) -> Guard | None:
    """The primary metric, estimated where labels lack. None if it cannot be judged."""
    metric = timeline.metrics[0]
    if timeline.usual is None or not metric.directed:
        return None
    sign, periods = metric.advantage(1), timeline.periods
    usual, seen = _observed(timeline, metric, sign)
    if estimates:
        estimated = np.array([period.basis == "estimated" for period in periods])
        value, noise = estimates.value[:, 0] - timeline.offsets(metric), _label_noise(periods)
        variance = ((estimates.high[:, 0] - estimates.low[:, 0]) / 2 / critical()) ** 2
        seen = replace(
            seen,
            value=np.where(estimated, sign * value, seen.value),
            noise=np.where(estimated, noise, np.fmax(seen.noise, noise)),
            doubt=np.where(estimated, (variance - noise).clip(min=0), 0),
            rows=np.array([period.rows for period in periods]),
        )
        usual = replace(usual, noise=np.fmax(usual.noise, _label_noise(timeline.reference.periods)))
    # Pooling may itself move a metric, so the worse of the whole and its periods is the level.
    record = Record(seen, usual, timeline.margin, sign * timeline.usual)
    return Guard(timeline, metric, sign, record)


def loss_guards(timeline: Timeline) -> Iterator[Guard]:
    """The proper losses and money, on the labelled rows."""
    for metric in filter(None, (timeline.guards.money, *timeline.guards.losses)):
        if (usual := timeline.usual_of(metric)) is not None:
            sign, margin = metric.advantage(1), timeline.guard_margin(metric)
            before, after = _observed(timeline, metric, sign)
            record = Record(after, before, margin, sign * usual)
            usual_leads, leads = _leads(timeline, metric, before, after)
            lead = Record(leads, usual_leads, margin)
            yield Guard(timeline, metric, sign, record, lead if lead.defined else None)


def level_guards(timeline: Timeline) -> Iterator[Guard]:
    """Actual to expected, upward and downward. A move toward 1 is no fault."""
    metric = timeline.guards.level
    if metric and (usual := timeline.usual_of(metric)):
        for sign, level in ((-1, max(usual, 1)), (1, min(usual, 1))):
            before, after = _observed(timeline, metric, sign)
            margin = abs(level * _LEVEL_FACTOR**-sign - level)
            yield Guard(timeline, metric, sign, Record(after, before, margin, sign * level))


def _observed(timeline: Timeline, metric: Metric, sign: float) -> tuple[Series, Series]:
    """The metric on the labelled rows of the reference's periods, and of production's."""

    def series(periods: Sequence[Summary], offsets: Array | float, extent: Array | float) -> Series:
        value, error = observed(periods, metric.name)
        sizes = np.array([period.usable_labels for period in periods])
        return Series(sign * (value - offsets), error**2, sizes, extent)

    after = series(timeline.periods, timeline.offsets(metric), timeline.extents)
    before, whole = series(timeline.reference.periods, 0, 1), timeline.reference.observed
    if metric.guard and before.known.mean() < 0.5:  # its periods are too small, so it is one
        row = next(row for row in whole if row["metric"] == metric.name)
        value, error = np.array([[row["value"]], [row["error"]]], float)
        before = Series(sign * value, error**2, before.rows.sum(keepdims=True))
    return _steadied(before, after)


def _leads(
    timeline: Timeline, metric: Metric, before: Series, after: Series
) -> tuple[Series, Series]:
    """The leads on the same rows as those losses. Part of a period has no lead to compare."""

    def series(periods: Sequence[Summary], loss: Series) -> Series:
        unknown = (np.nan, np.nan)
        leads = [unknown if p.partial else p.leads.get(metric.name, unknown) for p in periods]
        value, error = np.array(leads, float).T
        return replace(loss, value=value, noise=error**2)

    return _steadied(series(timeline.reference.periods, before), series(timeline.periods, after))


def _steadied(usual: Series, seen: Series) -> tuple[Series, Series]:
    """A period's error may be lacking or small by luck, so none is below the reference's median."""
    defined, typical = np.isfinite(usual.value), np.nan
    if usual.known.any():
        typical = np.median((usual.noise * usual.rows)[usual.known])
    elif defined.sum() > 1:
        typical = usual.value[defined].var(ddof=1) * np.median(usual.rows)
    before, after = (
        replace(each, noise=np.fmax(each.noise, divide(typical, each.rows)))
        for each in (usual, seen)
    )
    return before, after


def _label_noise(periods: Sequence[Summary]) -> Array:
    """The variance that the randomness of the labels gives to the primary metric."""
    return np.array([each.noise[0] / each.rows for each in forecasts(periods)])
