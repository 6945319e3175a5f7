"""The primary metric period by period, and the stretches in which it falls short.

Each day's test spends its share of one false-alarm rate, so it may be repeated for ever.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitproof.analyses.drift.variation import clear_excess, reach
from fitproof.analyses.monitoring.judgement.performance import Performance
from fitproof.analyses.monitoring.judgement.timeline import Timeline
from fitproof.analyses.monitoring.summaries.summary import Summary
from fitproof.stats.intervals import critical
from fitproof.stats.rows import Array

_WINDOWS = (1, 2, 4, 8, 16, 32)


@dataclass(frozen=True, eq=False)
class Series:
    """The best figure for each period's primary metric, turned so that more is better."""

    value: Array
    noise: Array  # a variance that averages out over periods
    doubt: Array  # one that does not
    observed: Array

    def mean(self, window: range) -> tuple[float, float, int]:
        """The window's mean, its variance, and how many periods have a value."""
        at = [t for t in window if np.isfinite(self.value[t] + self.noise[t] + self.doubt[t])]
        if not at:
            return np.nan, np.nan, 1
        weight = 1 / self.noise[at].clip(min=np.median(self.noise[at]) + 1e-300)
        weight /= weight.sum()
        variance = weight**2 @ self.noise[at] + weight @ self.doubt[at]
        return float(weight @ self.value[at]), float(variance), len(at)


@dataclass(frozen=True, eq=False)
class Record:
    """Production's series, beside the reference's level in the same direction."""

    timeline: Timeline
    series: Series
    level: float
    doubt: float  # the variance of that level
    between: float  # that of the reference's periods, beyond their noise
    periods: int  # of the reference

    @classmethod
    def of(cls, timeline: Timeline, found: Performance) -> "Record | None":
        """None where the metric has no better side, or no value on the reference."""
        metric = timeline.metrics[0]
        if timeline.usual is None or not metric.directed:
            return None
        usual = _series(timeline.reference.periods, metric.advantage(1))
        level, doubt, periods = usual.mean(range(len(usual.value)))
        level = min(level, metric.advantage(timeline.usual))  # pooling may itself move a metric
        series = _series(timeline.periods, metric.advantage(1), found)
        between = float(clear_excess(usual.value, usual.noise))
        return cls(timeline, series, level, doubt, between, periods)

    @property
    def defined(self) -> bool:
        series = self.series
        return bool(np.isfinite(self.level) and np.isfinite(series.value + series.noise).any())

    @property
    def undefined(self) -> list[str]:
        """The periods without a value, if they are most of them or include the last whole one."""
        periods, gaps = self.timeline.periods, ~np.isfinite(self.series.value)
        last = -2 if periods[-1].partial and len(periods) > 1 else -1
        grave = gaps[last] or gaps.mean() > 0.5
        return [self.timeline.name(int(at)) for at in np.flatnonzero(gaps)] if grave else []

    def value(self, stretch: range) -> float:
        """The metric in a stretch, with each period counting by its rows."""
        sizes = np.array([self.timeline.periods[at].rows for at in stretch])
        return self.timeline.metrics[0].advantage(known_mean(self.series.value[stretch], sizes))

    def drops(self, alphas: Array, fewest_rows: float = 0) -> Array:
        """The periods that are worse than the reference, in windows of at least so many rows."""
        series, margin = self.series, self.timeline.margin
        flags = np.zeros(len(series.value), bool)
        rows = np.array([period.rows for period in self.timeline.periods])
        rows *= np.isfinite(series.value)
        for end, alpha in enumerate(alphas * 2 / len(_WINDOWS)):
            for window in (own for own in _windows(end) if rows[own].sum() >= fewest_rows):
                mean, noise, size = series.mean(window)
                gap, wander = self.level - mean, self.between * (1 / size + 1 / self.periods)
                if gap > margin and gap > reach(
                    noise + self.doubt, wander, self.periods, alpha, alpha
                ):
                    # The drop is the stretch that, on balance, falls short by a good part of that.
                    enough = min(gap / 2, max(margin, 2 * np.sqrt(noise * size + self.between)))
                    shortfall = np.nan_to_num(self.level - series.value[window])
                    sums = np.append(0, (shortfall - enough).cumsum())
                    last = int((sums - np.minimum.accumulate(sums)).argmax())
                    flags[window[int(sums[: last + 1].argmin())] : window.start + last] = True
                    break
        for at, period in enumerate(self.timeline.periods[1:], 1):
            # A period that cannot show a recovery ends a drop only by looking well.
            weak = period.partial or period.basis == "estimated" or not rows[at]
            flags[at] |= flags[at - 1] and weak and not self.level - series.value[at] <= margin
        return flags

    def decline(self, alpha: float) -> range | None:
        """The latest periods, if they are worse than production's earlier ones."""
        series, count, between = self.series, len(self.series.value), self.between
        steps = np.diff(series.value)
        if len(steps := steps[np.isfinite(steps)]):  # production may be noisier than the reference
            between = max(between, np.median(steps**2) / 0.91 - np.nanmedian(series.noise))
        alpha *= 2 / len(_WINDOWS)
        for window in reversed(list(_windows(count - 1, 2))[1:]):
            then, doubt, earlier = series.mean(range(window.start))
            now, noise, later = series.mean(window)
            wander = between * (1 / earlier + 1 / later)
            usual = reach(noise + doubt, wander, min(count, 10), alpha, alpha)
            if then - now > usual.clip(min=self.timeline.margin):
                return window
        return None


def known_mean(values: Array, weight: Array) -> float:
    """Of the values that are defined, or else 0."""
    weight = weight * np.isfinite(values)
    return float(np.nan_to_num(values) @ weight / weight.sum()) if weight.any() else 0.0


def _series(periods: list[Summary], sign: float, found: Performance | None = None) -> Series:
    rows = []
    for at, period in enumerate(periods):
        luck = period.forecast.noise[0] / period.forecast.rows
        if found is None or period.basis == "observed":
            value, error = (np.array(period.observed[0][key], float) for key in ("value", "error"))
            rows.append((sign * value, np.fmax(error**2, luck), 0, True))
        else:
            variance = ((found.high[at, 0] - found.low[at, 0]) / 2 / critical()) ** 2
            rows.append((sign * found.value[at, 0], luck, max(variance - luck, 0), False))
    value, noise, doubt, observed = map(np.array, zip(*rows, strict=True))
    sizes = np.array([period.forecast.rows for period in periods])
    known = observed & np.isfinite(noise)
    if known.any():  # one period's own error may be small by luck
        noise = np.where(known, np.fmax(noise, np.median((noise * sizes)[known]) / sizes), noise)
    return Series(value, noise, doubt, observed)


def _windows(end: int, earliest: int = 0) -> Iterator[range]:
    return (range(end + 1 - size, end + 1) for size in _WINDOWS if end + 1 - size >= earliest)
