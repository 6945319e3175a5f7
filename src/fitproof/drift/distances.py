"""The customary measures of how far a period lies from the reference. None raises an alert."""

import numpy as np
from scipy import special

from fitproof.drift.columns import MISSING
from fitproof.drift.histograms import Histogram, coarsened, shares_of, stack
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array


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
    return {name: np.where(sizes.all((0, 2)), own, np.nan) for name, own in measures.items()}
