"""What a change in one column would do to the primary metric."""

from dataclasses import dataclass, replace

import numpy as np

from fitproof.drift.columns import FIRST, HIGH, LOW
from fitproof.drift.histograms import Histogram
from fitproof.errors import InputError
from fitproof.monitoring.estimators.expectation import realised_values
from fitproof.monitoring.judgement.timeline import Timeline
from fitproof.stats.arrays import divide
from fitproof.stats.points import point_values
from fitproof.stats.rows import Groups

_MOST_ROWS, _PARTS, _STRETCHES = 10_000, 8, 40
_CLEAR, _NOTABLE = 3, 0.005  # standard errors, and a share of the reference's value
_MOST_OUTSIDE = 0.1  # beyond this share of rows, the reference cannot stand in for production


@dataclass(frozen=True)
class Effect:
    size: float | None = None
    clear: bool = False  # it shows throughout the reference, and is large enough to mention


def effect_of(timeline: Timeline, at: int, seen: Histogram) -> Effect:
    """How the primary metric moves when the reference is reweighted to this column's new shape."""
    reference, column = timeline.reference, timeline.reference.columns[at]
    # Reweighting by a prediction or an outcome would take for granted that the model still works.
    if column.role != "feature" or not reference.matters(column):
        return Effect()
    if seen.shares[column.unseen].sum() > _MOST_OUTSIDE:
        return Effect()
    sample = reference.sample.take(slice(None, None, 1 + len(reference.sample) // _MOST_ROWS))
    counts, have = seen.counts.copy(), np.bincount(sample.codes[at], sample.mass, len(seen.counts))
    if column.edges is not None and have[FIRST:].any():  # the nearest range stands in
        np.add.at(counts, FIRST + np.flatnonzero(have[FIRST:])[[0, -1]], counts[[LOW, HIGH]])
    ratio = np.nan_to_num(divide(counts, have))[sample.codes[at]]
    if not ratio.any():
        return Effect()
    sides = sample.rows, replace(sample.rows, weight=sample.mass * ratio / ratio.mean())
    parts = Groups(np.arange(len(sample)) * _STRETCHES // len(sample) % _PARTS, ("",) * _PARTS)
    metrics = timeline.metrics[:1]
    try:
        before, after = (
            np.append(realised_values(metrics, rows), point_values(metrics, rows, parts))
            for rows in sides
        )
    except InputError:  # the user's own metric takes no weights
        return Effect()
    whole, *by_part = after - before
    if not np.isfinite(whole):
        return Effect()
    defined = [own for own in by_part if np.isfinite(own)]
    error = np.std(defined, ddof=1) / np.sqrt(len(defined)) if len(defined) > 2 else np.nan
    steady = bool(abs(sum(defined)) > _CLEAR * error * len(defined))
    return Effect(float(whole), steady and bool(abs(whole) >= _NOTABLE * abs(before[0])))
