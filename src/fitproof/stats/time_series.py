"""Statistics of series in time: their dependence, a break from a trend, and change points.

Dependence is seen as the power of a series of block sums at each frequency. The variance of a mean
is the power at frequency zero. Rows that move together raise the slow waves above the level that
independent rows would give, and only waves slow enough to share the power at zero may be used to
estimate it (Lazarus, Lewis, Stock and Watson, 2018).
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from fitproof.stats.intervals import critical
from fitproof.stats.rows import Array, Groups

FEWEST_WAVES = 4
_ENOUGH_POWER = 0.88
_SMALLEST_INFLATION = 1.2
_BANDS = (2, 4, 8, 16, 32, 64)
_MEMORIES = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.87, 0.93, 0.97)
_NOISE_SHARES = (0, 0.03, 0.1, 0.3, 0.6, 0.85)
_FEW_SWINGS, _MANY_SWINGS = (1, 3), (15, 30, 60, 120)  # correlation times within the series
_SLOW_WAVES, _WANDERING = 0.15, 0.3  # a p-value, and a posterior chance
FEWEST_STEPS, _MOST_STEPS = 8, 12  # long steps absorb day-to-day swings
_FALSE_CUTS = 0.001
_STRONGEST_LINK = 0.8


def power(series: Array) -> Array:
    """The squared projections of the last axis on orthonormal cosines, slowest first."""
    return np.square(series @ _cosines(series.shape[-1]))


def excess_power(powers: Array) -> float:
    """A p-value for powers that would each be about 1 if rows were independent."""
    bands = np.array([*(band for band in _BANDS if band < len(powers)), len(powers)])
    sums = powers.cumsum()[bands - 1]
    p_values = np.where(sums > _SMALLEST_INFLATION * bands, special.chdtrc(bands, sums), 1)
    return min(1.0, float(p_values.min()) * len(bands))


def power_kept(powers: Array) -> Array:
    """For each number of waves, their mean power as a share of the power at zero.

    The series is taken as autoregression plus noise, averaged over a grid of both by likelihood.
    """
    shapes, kept = _spectra(powers.shape[-1], _MEMORIES)
    return _posterior(powers, shapes) @ kept


def wanders(powers: Array) -> bool:
    """Whether slow waves stand out, and a swing may well last about as long as the series."""
    if excess_power(powers / powers.mean()) > _SLOW_WAVES:
        return False
    blocks = len(powers) + 1
    memories = (*np.exp(-np.array([*_FEW_SWINGS, *_MANY_SWINGS]) / blocks).tolist(), 0)
    belief = _posterior(powers, _spectra(blocks - 1, memories)[0])
    return bool(belief.reshape(-1, len(memories))[:, : len(_FEW_SWINGS)].sum() > _WANDERING)


def slow_power(powers: Array, beyond: Array | bool = False) -> tuple[Array, Array]:
    """The mean power of the waves that are slow enough, and how many they are.

    Where even the slowest are too fast, `beyond` adds what the fit expects of slower ones.
    """
    kept = power_kept(powers)
    waves = (kept >= _ENOUGH_POWER).sum(-1, keepdims=True)
    waves = waves.clip(min=FEWEST_WAVES).clip(max=powers.shape[-1])
    level = np.take_along_axis(powers.cumsum(-1), waves - 1, -1) / waves
    shortfall = (_ENOUGH_POWER / np.take_along_axis(kept, waves - 1, -1)).clip(min=1)
    return level[..., 0] * np.where(beyond, shortfall[..., 0], 1), waves[..., 0]


def _posterior(powers: Array, shapes: Array) -> Array:
    """The chance of each shape of spectrum, by Whittle's likelihood with its scale left free."""
    scale = (powers @ (1 / shapes.T)).clip(min=1e-300)
    misfit = np.log(shapes).sum(1) + powers.shape[-1] * np.log(scale)
    belief = np.exp((misfit.min(-1, keepdims=True) - misfit) / 2)
    return belief / belief.sum(-1, keepdims=True)


@cache
def _cosines(blocks: int) -> Array:
    angles = np.outer(np.arange(blocks) + 0.5, np.arange(1, blocks)) * np.pi / blocks
    return np.sqrt(2 / blocks) * np.cos(angles)


@cache
def _spectra(waves: int, memories: tuple[float, ...]) -> tuple[Array, Array]:
    """Each candidate's power by wave, and its running mean over its power at zero."""
    memory, noise = (grid.reshape(-1, 1) for grid in np.meshgrid(memories, _NOISE_SHARES))
    wave = np.arange(waves + 1)
    lagged = (1 - memory**2) / (1 + memory**2 - 2 * memory * np.cos(np.pi * wave / len(wave)))
    spectra = noise + (1 - noise) * lagged
    return spectra[:, 1:], spectra[:, 1:].cumsum(1) / wave[1:] / spectra[:, :1]


class Departure(NamedTuple):
    """The means before and after, the earlier trend's forecast, and the gap's 95% half-width."""

    before: float
    after: float
    expected: float
    half_width: float


def departure(time: Array, values: Array, weight: Array | None, start: float) -> Departure | None:
    """Extend a straight line through the time before `start`. None where that is too short."""
    early = time < start
    if early.all() or not early.any():
        return None
    ordered = np.sort(time[early])
    edges = np.unique(ordered[np.arange(_MOST_STEPS) * len(ordered) // _MOST_STEPS])
    if (steps := len(edges)) < FEWEST_STEPS:
        return None
    groups = Groups(np.searchsorted([*edges[1:], start], time, "right"), ("",) * (steps + 1))
    sizes = groups.sum(weight)
    when, rate = (groups.mean(x, weight) for x in (time - start, values))
    offset = when - when[:-1].mean()
    spread = offset[:-1] @ offset[:-1]
    line = rate[:-1].mean() + offset * (offset[:-1] @ rate[:-1]) / spread
    misses = (rate - line)[:-1]
    squares = float(misses @ misses)
    # Steps that stray together tell less. A fitted line hides some of that, which is added back.
    echo = np.clip(misses[1:] @ misses[:-1] / (squares or 1) + 2 / steps, 0, 0.8)
    length = steps * (time.max() - start) / (start - ordered[0])
    later = min(sizes[-1] / sizes[:-1].mean(), max(length, 1))  # what follows, counted in steps
    variance = squares / (steps - 2) * (1 / later + 1 / steps + offset[-1] ** 2 / spread)
    half_width = critical(steps - 2) * np.sqrt(variance * (1 + echo) / (1 - echo))
    return Departure(
        float(np.average(rate[:-1], weights=sizes[:-1])), rate[-1], line[-1], half_width
    )


def phases(counts: Array) -> Array:
    """Number the runs of steps that share one split, given counts by (step, arm).

    The cuts maximise the multinomial likelihood, less a price for each (optimal partitioning).
    """
    steps, arms = counts.shape
    price = special.chdtri(arms - 1, _FALSE_CUTS / steps) / 2
    before = np.vstack([np.zeros(arms), counts.cumsum(0)])
    best, start = np.zeros(steps + 1), np.zeros(steps + 1, int)
    for end in range(1, steps + 1):
        run = before[end] - before[:end]
        size = run.sum(1)
        fit = best[:end] + special.xlogy(run, run).sum(1) - special.xlogy(size, size)
        start[end] = fit.argmax()
        best[end] = fit[start[end]] - price
    begins, end = np.zeros(steps, int), steps
    while end := start[end]:
        begins[end] = 1
    return begins.cumsum()


def serial_error(values: Array) -> tuple[float, float]:
    """The standard error of a mean over periods, and its degrees of freedom.

    Where neighbours are alike, the periods count for fewer independent ones (AR(1)). A short series
    understates that likeness and cannot pin it down, so it is taken well above its estimate.
    """
    centred, count = values - values.mean(), len(values)
    spread = centred @ centred
    link = centred[1:] @ centred[:-1] / spread if spread else 0.0
    link = np.clip(link + (1 + 3 * link) / count + 1.25 / count**0.5, 0, _STRONGEST_LINK)
    lags = np.arange(1, count)
    independent = count / (1 + 2 * (1 - lags / count) @ link**lags)
    return float(np.sqrt(spread / count / (independent - 1))), count - 1
