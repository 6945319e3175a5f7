"""Each period's estimate and interval, from the label-free value and whatever labels there are."""

from dataclasses import dataclass

import numpy as np

from fitproof.analyses.drift.columns import FIRST
from fitproof.analyses.drift.histograms import shares_of, stack
from fitproof.analyses.drift.variation import excess_variance, reach
from fitproof.analyses.monitoring.judgement.timeline import Timeline
from fitproof.analyses.monitoring.judgement.tracking import Misses, corrections
from fitproof.analyses.monitoring.summaries.reference import Reference
from fitproof.analyses.monitoring.summaries.summary import Summary, stacked
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import LEVEL
from fitproof.stats.rows import Array

_BLIND_ERROR = 0.1  # how far off rows outside the support may be, in a row's standard deviations
_LEAST_FACTOR = 0.01  # a loss of zero has no logarithm


@dataclass(frozen=True, eq=False)
class Performance:
    """Arrays of shape (production periods, metrics), but for the last two."""

    value: Array
    low: Array
    high: Array
    label_free: Array
    corrected: Array  # (periods,): earlier production labels went into it
    own_labels: Array  # (periods,): its own did


def estimate_periods(timeline: Timeline) -> Performance:
    reference, periods, metrics = timeline.reference, timeline.periods, timeline.metrics
    delay = timeline.options.label_delay
    first, everyone = len(reference.periods), reference.periods + periods
    base = np.array([each.forecast.expected for each in everyone])
    per_row = np.array([each.forecast.noise for each in everyone])
    luck = per_row / np.array([[each.forecast.rows] for each in everyone])
    realised, expected = stacked(everyone, "realised"), stacked(everyone, "expected")
    least, most = np.array([metric.range for metric in metrics], float).T
    miss, noise = realised - expected, per_row / stacked(everyone, "rows")[:, None]

    bias, wander = _backtest(miss[:first], noise[:first])
    doubt = per_row[first:] * np.array([[_doubt(timeline, each)] for each in periods])
    half = reach(luck[first:] + doubt, wander, first, 1 - LEVEL, 1 - LEVEL)
    label_free = (base[first:] + bias).clip(least, most)
    ends = label_free + np.array([-1, 0, 1])[:, None, None] * half

    share = np.array([each.labelled / each.rows * bool(each.forecast.check) for each in periods])
    own = (share > 0) & (share < 1) & (not delay)
    earlier = np.cumsum(np.append(np.zeros(delay or 1), share))[: len(share)] > 0
    if (own | earlier).any():
        known = np.where(own, share, 0)[:, None]
        left = luck / np.vstack([np.ones((first, 1)), 1 - known])
        tracked = _tracked(everyone, first, (least == 0) & (most == np.inf), left, delay or 1, own)
        tracked += known * np.nan_to_num(miss[first:] - tracked)  # those rows are no guess
        ends = np.where((own | earlier)[:, None], base[first:] + tracked, ends)
    low, value, high = ends.clip(least, most)
    return Performance(value, low, high, label_free, earlier, own)


def _tracked(
    everyone: list[Summary], first: int, losses: Array, left: Array, delay: int, own: Array
) -> Array:
    """The ends and middle of each miss. `losses` have no ceiling, so they miss by a factor."""
    base = np.array([each.forecast.expected for each in everyone])
    per_row = np.array([each.forecast.noise for each in everyone])
    realised, expected = stacked(everyone, "realised"), stacked(everyone, "expected")
    by_factor = losses & ~(base <= 0).any(0)
    slope = np.where(by_factor, divide(1, base), 1)

    def scaled(values: Array) -> Array:
        return np.where(by_factor, np.log(np.fmax(values * slope, _LEAST_FACTOR)), values)

    level = divide(np.nansum(base[:first], 0), np.isfinite(base[:first]).sum(0))
    misses = Misses(
        np.where(np.isfinite(realised - expected), scaled(realised) - scaled(expected), np.nan),
        per_row / stacked(everyone, "rows")[:, None] * slope**2,
        scaled(base) - scaled(level),
        left * slope**2,
        first,
        by_factor,
    )
    moves = corrections(misses, delay, own)
    return np.where(by_factor, base[first:] * np.expm1(moves * by_factor), moves)


def _backtest(miss: Array, noise: Array) -> tuple[Array, Array]:
    """A clear bias on the reference's own periods, and the variance of the misses beyond luck."""
    between = excess_variance(miss, noise)
    weight = np.nan_to_num(divide(np.isfinite(miss), noise + between))
    total = weight.sum(0)
    mean = np.nan_to_num(divide((weight * np.nan_to_num(miss)).sum(0), total))
    trust = np.nan_to_num(1 - divide(4, total * mean**2)).clip(min=0)
    return trust * mean, between * (1 + 1 / len(miss))


def _doubt(timeline: Timeline, period: Summary) -> float:
    """The variance, in rows' worth, from a finite reference that is thin where the period is."""
    blind = (_BLIND_ERROR * max(period.outside, period.forecast.unmatched)) ** 2
    if period.forecast.reference_rows:
        return blind + 1 / period.forecast.reference_rows
    thinness = 1 if timeline.segment else 1 + np.log1p(_divergence(timeline.reference, period))
    return blind + thinness / (timeline.share * timeline.reference.sample.effective_rows)


def _divergence(reference: Reference, period: Summary) -> float:
    """The largest chi-square divergence of any column from the reference."""
    before = np.array([usual.shares[FIRST:] for usual in reference.totals[:-1]])
    (counts,), (worth,) = stack([period.histograms[:-1]])
    after = shares_of(counts)[:, FIRST:]
    rows = (counts[:, FIRST:].sum(1) * worth).clip(min=1)
    divergences = np.nansum(divide(after**2 - after / rows[:, None], before), axis=1) - 1
    return float(divergences.max(initial=0))
