"""How far periods lie from the labelled data, and when that makes an estimate a guess."""

import numpy as np
from scipy import special

from fitproof.drift.columns import FIRST
from fitproof.drift.histograms import Histogram, shares_of, stack, total
from fitproof.monitoring.summaries.reference import Reference
from fitproof.monitoring.summaries.summary import Summary
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

_FAR, _MOVED = 0.6, 0.1  # distances between predictions
_MOSTLY = 0.5
_KUIPER_NOISE = 1.25  # the mean distance between like samples, times the root of their size
_FEWEST_LABELS = 30
_SIGNIFICANCE, _FEWEST_EXPECTED = 0.01, 5


def prediction_distances(reference: Reference, periods: list[Summary]) -> Array:
    """How far each period's predictions lie from the reference's."""
    columns = _prediction_columns(reference)
    usual = [total([period.histograms[at] for period in reference.periods]) for at in columns]
    return np.array(
        [
            max(_kuiper(p.histograms[at], h) for at, h in zip(columns, usual, strict=True))
            for p in periods
        ]
    )


def divergence(reference: Reference, period: Summary) -> float:
    """The largest chi-square divergence of any column from the reference."""
    before = np.array([usual.shares[FIRST:] for usual in reference.totals[:-1]])
    (counts,), (rows_per_weight,) = stack([period.histograms[:-1]])
    after = shares_of(counts)[:, FIRST:]
    rows = (counts[:, FIRST:].sum(1) * rows_per_weight).clip(min=1)
    divergences = np.nansum(divide(after**2 - after / rows[:, None], before), axis=1) - 1
    return float(divergences.max(initial=0))


def is_stationary(reference: Reference) -> bool:
    """Whether no column differs between the reference's periods, or between its two halves."""
    if not reference.timed or len(reference.periods) < 2:
        return True
    counts, rows_per_weight = stack([period.histograms for period in reference.periods])
    counts = counts * rows_per_weight[..., None]
    halves = np.add.reduceat(counts, [0, len(counts) // 2])
    p = np.append(_homogeneity(counts), _homogeneity(halves))
    return bool(p.min() * len(p) > _SIGNIFICANCE)


def guesses(
    reference: Reference, periods: list[Summary], delay: int, own_labels: Array
) -> list[str | None]:
    """For each period, why it is too unlike both the reference and the latest labelled period."""
    columns, distances = _prediction_columns(reference), prediction_distances(reference, periods)
    reasons: list[str | None] = []
    latest = None
    for at, period in enumerate(periods):
        if at >= delay and _is_labelled(periods[at - delay]):
            latest = periods[at - delay]
        anchor = period if own_labels[at] and _is_labelled(period) else latest
        reason = _too_far(distances[at], period.outside)
        if reason and anchor:
            distance = max(_kuiper(period.histograms[c], anchor.histograms[c]) for c in columns)
            reason = reason if _too_far(distance, period.outside - anchor.outside) else None
        reasons.append(reason)
    return reasons


def _is_labelled(period: Summary) -> bool:
    return bool(period.forecast.check) and period.labelled >= min(_FEWEST_LABELS, period.rows)


def _too_far(distance: float, outside: float) -> str | None:
    """New values alone are no reason, since the model may not read their column."""
    if outside > _MOSTLY and distance > _MOVED:
        return "most rows have a value that the reference never had, and the predictions have moved"
    if distance > _FAR:
        return "most predictions lie where the reference has few"
    return None


def _prediction_columns(reference: Reference) -> list[int]:
    return [at for at, column in enumerate(reference.columns) if column.role == "prediction"]


def _kuiper(first: Histogram, second: Histogram) -> float:
    """The largest share that has moved into or out of one range of bins, less its usual noise."""
    inverse_rows = sum(
        1 / max(each.counts.sum() * each.rows_per_weight, 1) for each in (first, second)
    )
    gap = np.ptp((first.shares - second.shares).cumsum())
    return max(float(gap - _KUIPER_NOISE * inverse_rows**0.5), 0)


def _homogeneity(counts: Array) -> Array:
    """Each column's chi-square p-value, from counts of shape (groups, columns, bins)."""
    expected = divide(counts.sum(2, keepdims=True) * counts.sum(0), counts.sum((0, 2))[:, None])
    used = expected >= _FEWEST_EXPECTED
    statistic = np.where(used, divide((counts - expected) ** 2, expected), 0).sum((0, 2))
    dof = used.sum((0, 2)) * (1 - 1 / len(counts))
    return special.chdtrc(dof.clip(min=1), statistic)
