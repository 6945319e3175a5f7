"""The influence of each block of rows on an estimate.

Each method here returns influences of shape (groups, values, blocks) whose squares add up to the
estimate's variance. Subtracting two models' influences pairs them.
"""

from collections.abc import Callable

import numpy as np

from fitproof.parallel import summed_in_slices
from fitproof.stats.arrays import divide, quantiles
from fitproof.stats.rows import Array, Groups, Rows, take, weighted
from fitproof.stats.tallies import Cells


def jackknife(formula: Callable[[Array], Array], tally: Array, filled: Array) -> Array:
    """Leave out one block at a time. `filled` marks the (groups, blocks) that hold rows."""
    without = formula(tally.sum(1, keepdims=True) - tally)
    without = without.reshape(*filled.shape, -1).transpose(0, 2, 1)
    filled = filled[:, None]
    blocks = filled.sum(-1, keepdims=True)
    centre = divide(np.where(filled, without, 0).sum(-1, keepdims=True), blocks)
    influence = np.where(filled, centre - without, 0) * np.sqrt(divide(blocks - 1, blocks))
    only_rounding = np.abs(influence) < 1e-14 * np.abs(centre)
    return np.where(only_rounding, 0, influence)


def half_samples(compute: Callable[[Rows], float], rows: Rows, cells: Cells) -> Array:
    """Recompute on balanced halves of the blocks, which is sound even for a rough function."""
    assert cells.blocks is not None
    signs = np.ones((1, 1))
    while len(signs) <= cells.width:  # a Hadamard matrix
        signs = np.block([[signs, signs], [signs, -signs]])
    signs = signs[:, 1 : cells.width + 1] * np.random.default_rng(0).choice([-1, 1], cells.width)
    influence = np.full((len(cells.groups), 1, cells.width), np.nan)
    for group, members in enumerate(cells.groups.members):
        of_group, blocks = rows.take(members), cells.blocks[members]
        halves = (of_group.take(np.flatnonzero(sign[blocks] > 0)) for sign in signs)
        values = np.array([compute(half) if len(half) else np.nan for half in halves])
        if (defined := np.isfinite(values)).mean() > 0.9:
            offsets = np.where(defined, values - values[defined].mean(), 0)
            influence[group, 0] = offsets @ signs / np.sqrt(len(signs) * defined.sum())
    return influence


def share_below(values: Array, limits: Array, weight: Array | None, cells: Cells) -> Array:
    """Influences on the share of each group's values that lie below its limit; ties count half."""

    def tally(rows: slice) -> Array:
        some, mass = cells.take(rows), take(weight, rows)
        side = (1 + np.sign(limits.take(some.groups.codes) - values[rows])) / 2
        return np.stack([some.sum(mass), some.sum(weighted(side, mass))], -1)

    sums = summed_in_slices(tally, len(values), len(cells.groups) * cells.width)
    return jackknife(lambda sums: divide(sums[..., 1], sums[..., 0]), sums, sums[..., 0] > 0)


def around_median(values: Array, weight: Array | None, groups: Groups, half_width: Array) -> Array:
    """Each group's quantiles at one half minus and plus its `half_width`."""
    shares = np.nan_to_num(0.5 + np.outer(half_width, [-1, 1]), nan=0.5).clip(0, 1)
    return np.array(
        [
            quantiles(values[members], pair, None if weight is None else weight[members])
            for members, pair in zip(groups.members, shares, strict=True)
        ]
    )


def delong(rows: Rows, groups: Groups) -> Array:
    """Each row's influence on a binary, unweighted AUC (DeLong et al., 1988)."""
    assert rows.score is not None
    influence = np.zeros((len(groups), 1, groups.sum().max()))
    for group, members in enumerate(groups.members):
        score, positive = rows.score[members], rows.target[members] == 1
        if min(positive.sum(), (~positive).sum()) < 2:
            influence[group] = np.nan
            continue
        for side, sign in ((positive, 1), (~positive, -1)):
            these, others = score[side], np.sort(score[~side])
            beaten = np.searchsorted(others, these, "left") + np.searchsorted(
                others, these, "right"
            )
            placed = (beaten - beaten.mean()) / (2 * len(others))
            influence[group, 0, np.flatnonzero(side)] = (
                sign * placed / np.sqrt(len(these) * (len(these) - 1))
            )
    return influence
