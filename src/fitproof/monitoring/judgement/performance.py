"""Each period's estimate and interval, from the label-free value and whatever labels there are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from fitproof.drift.columns import FIRST
from fitproof.drift.histograms import Histogram, shares_of, stack
from fitproof.drift.variation import excess_variance, half_width
from fitproof.engine.evaluation import Row
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.monitoring.judgement.tracking import Misses, corrections
from fitproof.monitoring.periods import Summary, forecasts, known_mean, stacked
from fitproof.monitoring.reference import Reference
from fitproof.results.phrases import counted
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import LEVEL
from fitproof.stats.rows import Array

# In a row's standard deviations: how far off rows outside the reference may be, and how far a
# bounded or an unbounded metric drifts unseen in as many periods as the reference has.
_BLIND_ERROR, _BOUNDED_DRIFT, _UNBOUNDED_DRIFT = 0.1, 0.1, 0.25
_FALSE_SWINGS = 0.1  # the prior chance that the label-free swings mean nothing
_SWING_ERROR = 0.3  # as a share of the swing
_LEAST_FACTOR = 0.01  # a loss of zero has no logarithm
_VAGUE = 1e6  # a loss that could be so many times its estimate has none
_FAR, _MOVED = 0.6, 0.1  # distances between predictions
_MOSTLY = 0.5
_KUIPER_NOISE = 1.25  # the mean distance between like samples, times the root of their size
_FEWEST_LABELS = 30
_SIGNIFICANCE, _FEWEST_EXPECTED = 0.01, 5
NOTABLY_OUTSIDE = 0.05


@dataclass(frozen=True, eq=False)
class Performance:
    """Arrays of shape (production periods, metrics), but for the last three."""

    value: Array  # NaN where it would be a guess, as are the ends
    low: Array
    high: Array
    label_free: Array
    corrected: Array  # (periods,): earlier production labels went into it
    own_labels: Array  # (periods,): its own did
    guesses: list[str | None]  # why a period has no estimate


def estimate_periods(timeline: Timeline) -> Performance | None:
    """None for a task that has no estimates without labels."""
    if not timeline.reference.estimator:
        return None
    reference, periods, metrics = timeline.reference, timeline.periods, timeline.metrics
    delay, first = timeline.options.label_delay, len(reference.periods)
    base = np.array([each.expected for each in forecasts(periods)])
    least, most = np.array([metric.range for metric in metrics], float).T
    misses = _misses(reference.periods + periods, first, (least == 0) & (most == np.inf))

    def moved(by: Array) -> Array:
        return base + np.where(misses.losses, base * np.expm1(by.clip(max=2 * np.log(_VAGUE))), by)

    ends = moved(_without_labels(timeline, misses))
    label_free = ends[1].clip(least, most)
    share = np.array([each.usable_labels / each.rows for each in periods])
    own_labels = (share > 0) & (share < 1) & (not delay)
    earlier = np.cumsum(np.append(np.zeros(delay or 1), share))[: len(share)] > 0
    if (own_labels | earlier).any():
        known = np.where(own_labels, share, 0)[:, None]
        left = misses.unlabelled_noise / np.vstack([np.ones((first, 1)), 1 - known])
        tracked = moved(corrections(replace(misses, unlabelled_noise=left), delay or 1, own_labels))
        seen = base + stacked(periods, "realised") - stacked(periods, "expected")
        tracked += known * np.nan_to_num(seen - tracked)  # those rows are no guess
        ends = np.where((own_labels | earlier)[:, None], tracked, ends)
    reasons = _guesses(reference, periods, delay or 1, own_labels)
    ends[:, [reason is not None for reason in reasons]] = np.nan
    ends[:, misses.losses & (ends[2] > _VAGUE * base)] = np.nan
    ends = np.where([metric.needs_labels for metric in metrics], ends, base)
    low, value, high = ends.clip(least, most)
    return Performance(value, low, high, label_free, earlier, own_labels, reasons)


def _misses(periods: list[Summary], first: int, losses: Array) -> Misses:
    """`losses` have no ceiling, so they miss by a factor, unless they can be zero."""
    base = np.array([each.expected for each in forecasts(periods)])
    per_row = np.array([each.noise for each in forecasts(periods)])
    realised, expected = stacked(periods, "realised"), stacked(periods, "expected")
    by_factor = losses & ~(base <= 0).any(0) & ~(realised[:first] <= 0).any(0)
    slope = np.where(by_factor, divide(1, base), 1)

    def scaled(values: Array) -> Array:
        return np.where(by_factor, np.log(np.fmax(values * slope, _LEAST_FACTOR)), values)

    return Misses(
        np.where(np.isfinite(realised - expected), scaled(realised) - scaled(expected), np.nan),
        per_row * slope**2 / stacked(periods, "rows")[:, None],
        scaled(base) - scaled(known_mean(base[:first], np.ones((first, 1)))),
        per_row * slope**2 / np.array([[each.rows] for each in forecasts(periods)]),
        first,
        by_factor,
    )


def _without_labels(timeline: Timeline, misses: Misses) -> Array:
    """The low end, middle and high end of each production period's miss, by the reference alone.

    Where the reference itself changes with time, part of a swing may be false, the more so the
    further the predictions have moved, and the relation to the outcome drifts as a random walk.
    """
    reference, periods, first = timeline.reference, timeline.periods, misses.reference_periods
    miss, noise, label_noise = misses.miss[:first], misses.noise[:first], misses.unlabelled_noise
    past_swing, swing = np.split(misses.swing, [first])
    rows = np.array([[each.rows] for each in forecasts(reference.periods + periods)])
    past_per_row, per_row = np.split(label_noise * rows, [first])
    thinness = [[_thinness(timeline, period)] for period in periods]
    variance = label_noise[first:] + per_row * np.array(thinness)
    if _is_stationary(reference):
        middle, wander = _clear_bias(miss, noise), excess_variance(miss, noise)
    else:
        false = _chance_of_false_swings(miss, noise, past_swing)
        miss = miss + false * past_swing
        wander, recency = excess_variance(miss, noise), np.arange(1, first + 1)[:, None]
        middle = np.nan_to_num(known_mean(miss, divide(recency, noise + wander))) - false * swing
        distance = np.array([[_distance(reference, period)] for period in periods])
        variance += (np.hypot(_SWING_ERROR, distance) * swing) ** 2
        bounded = [np.isfinite(metric.range).all() for metric in timeline.metrics]
        drift = np.where(bounded, _BOUNDED_DRIFT, _UNBOUNDED_DRIFT) ** 2
        elapsed = np.arange(1, len(periods) + 1)[:, None] / first
        variance += drift * elapsed * known_mean(past_per_row, rows[:first])
    half = half_width(variance, wander * (1 + 1 / first), first, 1 - LEVEL, 1 - LEVEL)
    return middle + np.array([-1, 0, 1])[:, None, None] * half


def _chance_of_false_swings(miss: Array, noise: Array, swing: Array) -> Array:
    """The posterior chance that the swings mean nothing, and a constant does better."""
    evidence = _log_likelihood(miss + swing, noise) - _log_likelihood(miss, noise)
    return special.expit(special.logit(_FALSE_SWINGS) + evidence)


def _log_likelihood(miss: Array, noise: Array) -> Array:
    """Of normal misses with a common mean, and a common variance beyond their noise."""
    variance = np.where(noise > 0, noise + excess_variance(miss, noise), np.nan)
    deviation = miss - known_mean(miss, 1 / variance)
    return -np.nansum(np.log(variance) + deviation**2 / variance, axis=0) / 2


def _clear_bias(miss: Array, noise: Array) -> Array:
    """The mean miss, shrunk to nothing where it is within two standard errors."""
    weight = np.nan_to_num(divide(np.isfinite(miss), noise + excess_variance(miss, noise)))
    mean = np.nan_to_num(known_mean(miss, weight))
    return mean * np.nan_to_num(1 - divide(4, weight.sum(0) * mean**2)).clip(min=0)


def _thinness(timeline: Timeline, period: Summary) -> float:
    """The variance, in rows' worth, from a finite reference that is thin where the period is."""
    (forecast,) = forecasts([period])
    blind = (_BLIND_ERROR * max(period.outside, forecast.unmatched)) ** 2
    if forecast.reference_rows:
        return blind + 1 / forecast.reference_rows
    spread = 1 if timeline.segment else 1 + np.log1p(_divergence(timeline.reference, period))
    return blind + spread / (timeline.share * timeline.reference.sample.effective_rows)


def _distance(reference: Reference, period: Summary, other: Summary | None = None) -> float:
    """How far a period's predictions lie from another's, or else from the reference's."""
    others = other.histograms if other else reference.totals
    columns = zip(reference.columns, period.histograms, others, strict=True)
    return max(_kuiper(*pair) for column, *pair in columns if column.role == "prediction")


def _divergence(reference: Reference, period: Summary) -> float:
    """The largest chi-square divergence of any column from the reference."""
    before = np.array([usual.shares for usual in reference.totals[reference.without_target]])
    (counts,), (rows_per_weight,) = stack([period.histograms[reference.without_target]])
    after = shares_of(counts)[:, FIRST:]
    rows = (counts[:, FIRST:].sum(1) * rows_per_weight).clip(min=1)
    divergences = np.nansum(divide(after**2 - after / rows[:, None], before[:, FIRST:]), axis=1) - 1
    return float(divergences.max(initial=0))


def _is_stationary(reference: Reference) -> bool:
    """Whether no column differs between the reference's periods, or between its two halves."""
    if not reference.timed or len(reference.periods) < 2:
        return True
    counts, rows_per_weight = stack([period.histograms for period in reference.periods])
    counts = counts * rows_per_weight[..., None]
    halves = np.add.reduceat(counts, [0, len(counts) // 2])
    p = np.append(_homogeneity(counts), _homogeneity(halves))
    return bool(p.min() * len(p) > _SIGNIFICANCE)


def _guesses(
    reference: Reference, periods: list[Summary], delay: int, own_labels: Array
) -> list[str | None]:
    """For each period, why it is too unlike both the reference and the latest labelled period."""
    reasons: list[str | None] = []
    latest = None
    for at, period in enumerate(periods):
        if at >= delay and _is_labelled(periods[at - delay]):
            latest = periods[at - delay]
        anchor = period if own_labels[at] and _is_labelled(period) else latest
        reason = _too_far(_distance(reference, period), period.outside)
        if reason and anchor:
            distance = _distance(reference, period, anchor)
            reason = reason if _too_far(distance, period.outside - anchor.outside) else None
        reasons.append(reason)
    return reasons


def _is_labelled(period: Summary) -> bool:
    return period.usable_labels >= min(_FEWEST_LABELS, period.rows)


def _too_far(distance: float, outside: float) -> str | None:
    """New values alone are no reason, since the model may not read their column."""
    if outside > _MOSTLY and distance > _MOVED:
        return "most rows have a value that the reference never had, and the predictions have moved"
    if distance > _FAR:
        return "most predictions lie where the reference has few"
    return None


def _kuiper(first: Histogram, second: Histogram) -> float:
    """The largest share that has moved into or out of one range of bins, less its usual noise."""
    inverse_rows = 1 / max(first.rows, 1) + 1 / max(second.rows, 1)
    gap = np.ptp((first.shares - second.shares).cumsum())
    return max(float(gap - _KUIPER_NOISE * inverse_rows**0.5), 0)


def _homogeneity(counts: Array) -> Array:
    """Each column's chi-square p-value, from counts of shape (groups, columns, bins)."""
    expected = divide(counts.sum(2, keepdims=True) * counts.sum(0), counts.sum((0, 2))[:, None])
    used = expected >= _FEWEST_EXPECTED
    statistic = np.where(used, divide((counts - expected) ** 2, expected), 0).sum((0, 2))
    dof = used.sum((0, 2)) * (1 - 1 / len(counts))
    return special.chdtrc(dof.clip(min=1), statistic)


def estimate_rows(timeline: Timeline, estimates: Performance | None) -> list[Row]:
    """The reference's observed values, then each period's estimated and observed ones."""
    reference = timeline.reference
    by_period = reference.periods if reference.timed and not timeline.segment else []
    earlier = [row for each in by_period for row in each.observed]
    rows = [row | {"dataset": "reference"} for row in reference.observed + earlier]
    for at, period in enumerate(timeline.periods):
        scope: Row = {"dataset": "production", "period": period.label, "slice": timeline.segment}
        if estimates:
            rows += [scope | row for row in _estimated_rows(timeline, estimates, at)]
        rows += [row | scope | {"note": row["note"] or _part(period)} for row in period.observed]
    return rows


def _estimated_rows(timeline: Timeline, estimates: Performance, at: int) -> Iterator[Row]:
    period, caveat = timeline.periods[at], None
    method: str = timeline.options.method or "auto"
    if estimates.corrected[at]:
        method += ", corrected by earlier labels"
    if estimates.own_labels[at]:
        method += ", with its own labelled rows"
    if period.outside >= NOTABLY_OUTSIDE:
        caveat = f"{NOTABLY_OUTSIDE:.0%} or more of rows lie outside the reference"
    for place, metric in enumerate(timeline.metrics):
        value, lacking = float(estimates.value[at, place]), metric.undefined
        if np.isfinite(estimates.label_free[at, place]):
            lacking = "a few very large values make it too uncertain"
        yield {
            "model": timeline.reference.like.models[0].name,
            "metric": metric.name,
            "value": value,
            "low": float(estimates.low[at, place]),
            "high": float(estimates.high[at, place]),
            "rows": period.rows,
            "basis": "estimated",
            "method": method,
            "note": caveat if np.isfinite(value) else estimates.guesses[at] or lacking,
        }


def _part(period: Summary) -> str | None:
    if period.fully_labelled:
        return None
    unlike = ", which are not like the others" if period.lopsided else ""
    return f"on the {counted(period.labelled, 'labelled row')}{unlike}"
