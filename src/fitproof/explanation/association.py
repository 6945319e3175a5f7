"""Which features move together, so that neither can be judged alone."""

import numpy as np

from fitproof.data.features.bins import Feature
from fitproof.engine.features import Features
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.rows import Array

STRONG = 0.7
_ROWS, _FEWEST_ROWS = 4_000, 30
_AT_ONCE = 32  # features, which bounds the memory that many categories take


def correlated_groups(features: Features, columns: list[str]) -> list[list[str]]:
    """The sets of two or more features that strong associations link."""
    known = [features.usable[name] for name in columns if name in features.usable]
    if len(known) < 2 or len(known[0].codes) < _FEWEST_ROWS:
        return []
    group = np.arange(len(known))
    for first, second in np.argwhere(association(known) >= STRONG):
        group[group == group[second]] = group[first]
    groups = [[known[at].name for at in np.flatnonzero(group == g)] for g in np.unique(group)]
    return [names for names in groups if len(names) > 1]


def association(features: list[Feature]) -> Array:
    """From 0 to 1: the root of the share of one feature's variance that another accounts for.

    That is the rank correlation of two numbers, the correlation ratio of a number within
    categories, and the root of Goodman and Kruskal's tau for two categories.
    """
    rows = sample_rows(len(features[0].codes), _ROWS)
    blocks = [_centred(feature, feature.codes[rows]) for feature in features]
    matrix = np.hstack(blocks)
    starts = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])
    totals = np.add.reduceat(np.square(matrix).sum(0), starts)
    shares = []
    for first in range(0, len(blocks), _AT_ONCE):
        bases = [_basis(block) for block in blocks[first : first + _AT_ONCE]]
        widths = np.array([basis.shape[1] for basis in bases])
        along = np.add.reduceat(np.square(np.hstack(bases).T @ matrix), starts, axis=1)
        explained = [part.sum(0) for part in np.split(along, widths.cumsum()[:-1])]
        room = divide(len(matrix) - 1, len(matrix) - 1 - widths)  # as in adjusted R2
        shares.append(1 - (1 - divide(explained, totals)) * room[:, None])
    both = np.vstack(shares)
    return np.sqrt(np.nan_to_num(np.fmax(both, both.T)).clip(0, 1))


def _basis(block: Array) -> Array:
    basis, sizes, _ = np.linalg.svd(block, full_matrices=False)
    return basis[:, sizes > 1e-3]


def _centred(feature: Feature, codes: Array) -> Array:
    """A number as its rank, with missing at the middle; a category as its indicators."""
    if not feature.ordered:
        indicators = (codes[:, None] == np.arange(len(feature))).astype(float)
        return indicators - indicators.mean(0)
    sizes = np.bincount(codes, minlength=len(feature)) * (
        np.arange(len(feature)) != feature.missing
    )
    ranks = np.where(sizes > 0, sizes.cumsum() - sizes / 2 - sizes.sum() / 2, 0)
    return ranks[codes, None]
