"""Intervals for two independent arms, which may be made to hold at every look."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fitproof.stats.arrays import divide
from fitproof.stats.intervals import LEVEL, critical
from fitproof.stats.rows import Array

_PRIOR_UNITS = 100  # makes the sequence tightest at about 1,600 units in each of two arms


def critical_value(
    units: ArrayLike, dof: ArrayLike, level: float = LEVEL, *, always: bool
) -> Array:
    """How many standard errors an interval reaches, at one look or `always`.

    The second is Robbins's normal mixture boundary. `units` is a unit's variance over the
    estimate's: n for one mean, and 1 / (1/n + 1/m) for a difference.
    """
    if not always:
        return critical(dof, level)
    grown = np.divide(units, _PRIOR_UNITS)
    normal = np.sqrt(divide(1 + grown, grown) * (np.log1p(grown) - 2 * np.log(1 - level)))
    return -special.stdtrit(np.minimum(dof, 1e15), special.ndtr(-normal))


def difference_interval(value: Array, below: Array, above: Array) -> Array:
    """The second arm minus the first, from how far each one's own interval reaches.

    With Wilson's intervals this is Newcombe's (1998) hybrid score interval.
    """
    gap = value[1] - value[0]
    return np.stack([gap - np.hypot(below[1], above[0]), gap + np.hypot(above[1], below[0])])


def ratio_interval(value: Array, below: Array, above: Array) -> Array:
    """The second arm over the first, if that is clearly positive (Fieller's construction).

    It excludes 1 exactly where `difference_interval` excludes 0.
    """

    def root(first: Array, second: Array, side: int) -> Array:
        room, product = value[0] ** 2 - first**2, value[0] * value[1]
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = np.sqrt(
                (value[0] * second) ** 2 + (value[1] * first) ** 2 - (first * second) ** 2
            )
            return (product + side * spread) / room

    ends = np.stack([root(above[0], below[1], -1), root(below[0], above[1], 1)])
    return np.where(value[0] > below[0], ends, np.nan)
