"""How far periods lie from the labelled data, and when that makes an estimate a guess."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from fitproof.analyses.drift.columns import FIRST
from fitproof.analyses.drift.histograms import Histogram, shares_of, stack
from fitproof.analyses.monitoring.summaries.reference import Reference
from fitproof.analyses.monitoring.summaries.summary import Summary
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

_FAR, _MOVED = 0.6, 0.1  # distances between predictions
_MOSTLY = 0.5
_KUIPER_NOISE = 1.25  # the mean distance between like samples, times the root of their size
_FEWEST_LABELS = 30
_SIGNIFICANCE, _FEWEST_EXPECTED = 0.01, 5


def prediction_distance(reference: Reference, period: Summary, other: Sequence[Histogram]) -> float:
    """Kuiper's distance between a period's predictions and the `other` ones, less its noise.

    It is the largest share of the rows that has moved into, or out of, one range of predictions.
    """
    distance = 0.0
    for column, ours, theirs in zip(reference.columns, period.histograms, other, strict=True):
        if column.role == "prediction":
            inverse_rows = sum(1 / max(h.counts.sum() * h.worth, 1) for h in (ours, theirs))
            gap = np.ptp((ours.shares - theirs.shares).cumsum())
            distance = max(distance, gap - _KUIPER_NOISE * inverse_rows**0.5)
    return distance


def divergence(reference: Reference, period: Summary) -> float:
    """The largest chi-square divergence of any column from the reference."""
    before = np.array([usual.shares[FIRST:] for usual in reference.totals[:-1]])
    (counts,), (worth,) = stack([period.histograms[:-1]])
    after = shares_of(counts)[:, FIRST:]
    rows = (counts[:, FIRST:].sum(1) * worth).clip(min=1)
    divergences = np.nansum(divide(after**2 - after / rows[:, None], before), axis=1) - 1
    return float(divergences.max(initial=0))


def is_stationary(reference: Reference) -> bool:
    """Whether no column differs between the reference's periods, or between its two halves."""
    if not reference.timed or len(reference.periods) < 2:
        return True
    counts, worth = stack([period.histograms for period in reference.periods])
    counts = counts * worth[..., None]
    halves = np.add.reduceat(counts, [0, len(counts) // 2])
    p = np.append(_homogeneity(counts), _homogeneity(halves))
    return bool(p.min() * len(p) > _SIGNIFICANCE)


def guesses(
    reference: Reference, periods: list[Summary], delay: int, own_labels: Array
) -> list[str | None]:
    """For each period, why it is too unlike both the reference and the latest labelled period."""
    reasons: list[str | None] = []
    latest = None
    for at, period in enumerate(periods):
        if at >= delay and _is_labelled(periods[at - delay]):
            latest = periods[at - delay]
        anchor = period if own_labels[at] and _is_labelled(period) else latest
        reason = _unlike(reference, period, reference.totals, 0)
        if reason and anchor and not _unlike(reference, period, anchor.histograms, anchor.outside):
            reason = None
        reasons.append(reason)
    return reasons


def _is_labelled(period: Summary) -> bool:
    return bool(period.forecast.check) and period.labelled >= min(_FEWEST_LABELS, period.rows)


def _unlike(
    reference: Reference, period: Summary, other: Sequence[Histogram], outside: float
) -> str | None:
    """New values alone are no reason, since the model may not read their column."""
    distance = prediction_distance(reference, period, other)
    if period.outside - outside > _MOSTLY and distance > _MOVED:
        return "most rows have a value that the reference never had, and the predictions have moved"
    if distance > _FAR:
        return "most predictions lie where the reference has few"
    return None


def _homogeneity(counts: Array) -> Array:
    """Each column's chi-square p-value, from counts of shape (groups, columns, bins)."""
    expected = divide(counts.sum(2, keepdims=True) * counts.sum(0), counts.sum((0, 2))[:, None])
    used = expected >= _FEWEST_EXPECTED
    statistic = np.where(used, divide((counts - expected) ** 2, expected), 0).sum((0, 2))
    freedom = used.sum((0, 2)) * (1 - 1 / len(counts))
    return special.chdtrc(freedom.clip(min=1), statistic)
