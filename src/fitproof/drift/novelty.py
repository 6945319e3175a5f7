"""How unlike anything before it each period is. A fault arrives at once; a season does not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitproof.drift.columns import LOW, Column
from fitproof.drift.histograms import Histogram, coarsened, total
from fitproof.stats.rows import Array

_STEP = 0.1  # of the rows, beyond what the reference's periods show
_BREAK, _BREAK_FACTOR = 0.5, 2


@dataclass(frozen=True, eq=False)
class Novelty:
    """Marks for each period. A change stays marked until the column is as it was before it."""

    sudden: Array  # more rows have moved than ever do in the reference
    broken: Array  # half of them have, as with a change of unit


def novelty(column: Column, usual: Sequence[Histogram], seen: Sequence[Histogram]) -> Novelty:
    """By the total variation distance to the nearest reference period or the last sound one."""
    whole = total(usual)

    def shares(histograms: Sequence[Histogram]) -> Array:
        fine = np.array([each.shares for each in histograms])
        outside = fine[:, column.unseen]
        fine[:, column.unseen] = 0
        return np.hstack([coarsened(fine, whole, column.edges is not None), outside])

    before, after = (
        shares([each for each in usual if each.counts[LOW:].any()] or usual),
        shares(seen),
    )
    apart = _distances(before, before) + np.eye(len(before))
    ordinary = apart.min(1).max()
    nearest = np.where(after.any(1), _distances(after, before).min(1), 0)
    limits = ordinary + _STEP, max(_BREAK, _BREAK_FACTOR * ordinary)
    return Novelty(*(_beyond(after, nearest, limit) for limit in limits))


def _beyond(shares: Array, nearest: Array, limit: float) -> Array:
    marks, sound = nearest > limit, None
    for at in range(len(marks)):
        if marks[at] and sound is not None:
            marks[at] = np.abs(shares[at] - sound).sum() / 2 > limit
        sound = sound if marks[at] else shares[at]
    return marks


def _distances(first: Array, second: Array) -> Array:
    return np.array([np.abs(first - each).sum(1) / 2 for each in second]).T
