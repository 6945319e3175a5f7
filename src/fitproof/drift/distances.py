"""How far a period lies from the reference: the customary measures, and how novel it is."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from fitproof.drift.columns import LOW, MISSING, Column
from fitproof.drift.histograms import Histogram, coarsened, shares_of, stack
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

_STEP = 0.1  # of the rows, beyond what the reference's periods show
_BREAK, _BREAK_FACTOR = 0.5, 2


def distances(column: Column, usual: Histogram, seen: list[Histogram]) -> dict[str, Array]:
    """Each measure for each period. An empty outcome is a late label, and does not count.

    All but KS are taken over the customary ten bins, since their noise grows with every bin.
    """
    counts, rows_per_weight = stack([[usual] * len(seen), seen])
    gaps = np.subtract(*shares_of(counts))
    start, ordered = LOW if column.role == "target" else MISSING, column.edges is not None
    counts = coarsened(counts, usual, ordered)[..., start:] * rows_per_weight[..., None]
    pooled, sizes = counts.sum(0), counts.sum(-1, keepdims=True)
    plain, expected = divide(counts, sizes), sizes * divide(pooled, sizes.sum(0))
    eased = np.where(pooled > 0, counts + 0.5, 1e-12)
    before, after = eased / eased.sum(-1, keepdims=True)
    from_mean = special.rel_entr(plain, plain.mean(0)).sum((0, 2))
    measures = {
        "ks": np.abs(gaps.cumsum(1)).max(1),
        "chi_square": np.nansum(divide((counts - expected) ** 2, expected), (0, 2)),
        "kl": special.rel_entr(after, before).sum(1),
        "jensen_shannon": np.sqrt(np.abs(from_mean) / np.log(4)),
        "psi": ((after - before) * np.log(after / before)).sum(1),
    }
    return {name: np.where(sizes.all((0, 2)), values, np.nan) for name, values in measures.items()}


def novelty(column: Column, usual: Sequence[Histogram], seen: Sequence[Histogram]) -> Array:
    """The periods that are sudden, and those that are broken, of shape (2, periods).

    In a sudden one, more rows have moved than ever do in the reference. In a broken one, half of
    them have, as with a change of unit. That is measured by the total variation distance to the
    nearest reference period or to the last sound one, so it lasts until the column is as it was.
    """
    whole = Histogram(np.sum([each.counts for each in usual], axis=0))

    def shares(histograms: Sequence[Histogram]) -> Array:
        fine = shares_of(np.array([each.counts for each in histograms]))
        outside = fine[:, column.unseen]
        fine[:, column.unseen] = 0
        return np.hstack([coarsened(fine, whole, column.edges is not None), outside])

    before = shares([each for each in usual if each.counts[LOW:].any()] or usual)
    after = shares(seen)
    apart = _distances(before, before) + np.eye(len(before))
    ordinary = apart.min(1).max()
    nearest = np.where(after.any(1), _distances(after, before).min(1), 0)
    limits = ordinary + _STEP, max(_BREAK, _BREAK_FACTOR * ordinary)
    return np.array([_beyond(after, nearest, limit) for limit in limits])


def _beyond(shares: Array, nearest: Array, limit: float) -> Array:
    marks, sound = nearest > limit, None
    for at in range(len(marks)):
        if marks[at] and sound is not None:
            marks[at] = np.abs(shares[at] - sound).sum() / 2 > limit
        sound = sound if marks[at] else shares[at]
    return marks


def _distances(first: Array, second: Array) -> Array:
    return np.array([np.abs(first - each).sum(1) / 2 for each in second]).T
