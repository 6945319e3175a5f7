"""One measure period by period, and the stretches in which it falls short of the reference.

Each day's test spends its share of one false-alarm rate, so it may be repeated for ever.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from fitproof.drift.variation import clear_excess, half_width
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

FEWEST_ROWS = 30  # with fewer, no normal bound holds
_WINDOWS = np.array([1, 2, 3, 8, 24])
_SURE, _CLEAR = 2, 3  # standard errors of sampling noise


@dataclass(frozen=True, eq=False)
class Series:
    """A value for each period, turned so that more is better. NaN is unknown."""

    value: Array
    noise: Array  # a variance that averages out over periods
    rows: Array
    extent: Array | float = 1.0  # the share of a whole period that each covers
    doubt: Array | float = 0.0  # a variance that does not average out; only estimates have it

    @cached_property
    def known(self) -> Array:
        return np.isfinite(self.value + self.noise + self.doubt) & (self.rows > 0)

    @cached_property
    def _terms(self) -> Array:
        rows = self.rows.astype(float)
        terms = [rows, rows * self.value, rows**2 * self.noise, rows * self.doubt, self.extent]
        return np.where(self.known, np.broadcast_arrays(*terms), 0)

    def means(self, starts: Array, stops: Array) -> Array:
        """For windows of periods: the mean, its variance, the whole periods and the rows."""
        sums = np.pad(self._terms.cumsum(1), ((0, 0), (1, 0)))
        return _pooled(sums[:, stops] - sums[:, starts])

    def mean(self, periods: range | Array) -> Array:
        """The same for any one set of periods."""
        return _pooled(self._terms[:, periods].sum(1))


def _pooled(sums: Array) -> Array:
    rows, value, noise, doubt, periods = sums
    variance = divide(noise, rows**2) + divide(doubt, rows)
    return np.array([divide(value, rows), variance.clip(min=0), periods, rows])


@dataclass(frozen=True, eq=False)
class Record:
    """Production's series beside the reference's."""

    series: Series
    usual: Series
    margin: float  # the least shortfall that matters
    ceiling: float = np.inf  # no shortfall is measured from above this

    @cached_property
    def _reference(self) -> Array:
        """The mean of the reference's periods, and its variance."""
        return self.usual.mean(range(len(self.usual.value)))

    @property
    def level(self) -> float:
        return float(np.minimum(self._reference[0], self.ceiling))

    @cached_property
    def between(self) -> float:
        """The variance of the reference's periods, beyond their noise."""
        return float(clear_excess(self.usual.value, self.usual.noise))

    @property
    def defined(self) -> bool:
        return bool(np.isfinite(self.level) and self.series.known.any())

    def shortfall(self, periods: range | Array) -> tuple[float, float]:
        """How far those periods lie below the level, and the standard error of that."""
        mean, variance, _, _ = self.series.mean(periods)
        return float(self.level - mean), float(np.sqrt(variance + self._reference[1]))

    def within(self, periods: range | Array, margins: float = 1) -> bool:
        """Whether those periods surely fall short by less than so many margins."""
        gap, error = self.shortfall(periods)
        return gap + _SURE * error < margins * self.margin

    def beyond(self, periods: range | Array, margins: float = 1) -> bool:
        """Whether they fall short by more than that, and not by the luck of their rows."""
        gap, error = self.shortfall(periods)
        return gap > max(margins * self.margin, _CLEAR * error)

    def excuses(self, other: "Record", periods: range | Array) -> bool:
        """Whether this view holds, where a fault would have cost it as much as the `other`."""
        (gap, error), (other_gap, other_error) = self.shortfall(periods), other.shortfall(periods)
        return gap < min(self.margin, other_gap - _SURE * float(np.hypot(error, other_error)))

    def drops(
        self,
        alphas: Array,
        tests: int = 1,
        fewest_rows: float = FEWEST_ROWS,
        second: "Record | None" = None,
    ) -> Array:
        """The periods that are worse than the reference.

        `alphas` are shared among so many `tests`. A `second` view may excuse a window.
        """
        count, periods = len(alphas), max(int(self.usual.known.sum()), 1)
        stops, runs = np.arange(1, count + 1)[:, None], self._runs()
        starts = (stops - np.column_stack([np.tile(_WINDOWS, (count, 1)), runs])).clip(min=0)
        mean, noise, extent, rows = self.series.means(starts, stops)
        gap, noise = self.level - mean, noise + self._reference[1]
        alpha = alphas[:, None] / tests / starts.shape[1]
        # All tests and windows share one estimate of the reference's variation, and its error.
        wander = self.between * (divide(1, extent) + 1 / periods)
        unusual = gap > half_width(noise, wander, periods, 2 * alpha, alphas[:, None])
        rare_run = 1 / special.comb(periods + runs, periods) < alphas
        unusual[:, -1] |= rare_run & (gap > _CLEAR * np.sqrt(noise))[:, -1]
        unusual &= (gap > self.margin) & (rows >= fewest_rows)
        flags = np.zeros(count, bool)
        for end in np.flatnonzero(unusual.any(1)):
            window = range(starts[end, unusual[end]].max(), end + 1)
            if not (second and second.excuses(self, window)):
                flags[self._worst_part(window)] = True
        return flags

    def _runs(self) -> Array:
        """For each period, how many in a row are worse than every period of the reference."""
        below = self.series.value < self.usual.value[self.usual.known].min(initial=np.inf)
        places = np.arange(1, len(below) + 1)
        return places - np.maximum.accumulate(np.where(below, 0, places))

    def _worst_part(self, window: range) -> slice:
        """The stretch that, on balance, falls short by a good part of what the window does."""
        mean, noise, periods, _ = self.series.mean(window)
        scatter = 2 * np.sqrt(noise * periods + self.between)
        enough = min((self.level - mean) / 2, max(self.margin, scatter))
        excess = np.nan_to_num(self.level - self.series.value[window]) - enough
        sums = np.append(0, excess.cumsum())
        last = int((sums - np.minimum.accumulate(sums)).argmax())
        return slice(window.start + int(sums[: last + 1].argmin()), window.start + last)

    def decline(self, alpha: float) -> range | None:
        """The latest periods, if they are worse than production's earlier ones."""
        series, count, between = self.series, len(self.series.value), self.between
        steps = np.diff(series.value)
        if len(steps := steps[np.isfinite(steps)]):  # production may be noisier than the reference
            between = max(between, np.median(steps**2) / 0.91 - np.nanmedian(series.noise))
        alpha *= 2 / len(_WINDOWS)
        for size in reversed([length for length in _WINDOWS if 1 < length <= count - 2]):
            window = range(count - size, count)
            then, doubt, earlier, _ = series.mean(range(window.start))
            now, noise, later, rows = series.mean(window)
            wander = between * (divide(1, earlier) + divide(1, later))
            usual = half_width(noise + doubt, wander, min(count, 10), alpha, alpha)
            if then - now > usual.clip(min=self.margin) and rows >= FEWEST_ROWS:
                return window
        return None
