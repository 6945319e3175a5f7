"""How far a period lies from the reference: the customary measures, and how novel it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fitproof.drift.columns import LOW, MISSING, Column
from fitproof.drift.histograms import Histogram, coarsened, shares_of, stack, total
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

_STEP = 0.1  # of the rows, beyond what the reference's periods show
_BREAK, _BREAK_FACTOR = 0.5, 2


def distances(
    usual: Histogram, seen: list[Histogram], start: int = MISSING, ordered: bool = True
) -> dict[str, Array]:
    """Each measure for each period, over the bins from `start`.

    All but KS are taken over the customary ten bins, since their noise grows with every bin.
    """
    counts, rows_per_weight = stack([[usual] * len(seen), seen])
    gaps = np.subtract(*shares_of(counts))
    counts = coarsened(counts, usual, ordered)[..., start:] * rows_per_weight[..., None]
    pooled, sizes = counts.sum(0), counts.sum(-1, keepdims=True)
    plain, expected = divide(counts, sizes), sizes * divide(pooled, sizes.sum(0))
    eased = np.where(pooled > 0, counts + 0.5, 1e-12)
    before, after = eased / eased.sum(-1, keepdims=True)
    measures = {
        "ks": np.abs(gaps.cumsum(1)).max(1),
        "chi_square": np.nansum(divide((counts - expected) ** 2, expected), (0, 2)),
        "kl": special.rel_entr(after, before).sum(1),
        "jensen_shannon": np.abs(special.rel_entr(plain, plain.mean(0)).sum((0, 2)) / np.log(4))
        ** 0.5,
        "psi": ((after - before) * np.log(after / before)).sum(1),
    }
    return {name: np.where(sizes.all((0, 2)), values, np.nan) for name, values in measures.items()}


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
