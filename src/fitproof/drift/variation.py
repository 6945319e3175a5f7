"""Is a gap more than sampling noise, and more than the reference's periods differ anyway?"""

import numpy as np
from numpy.typing import ArrayLike

from fitproof.stats.arrays import divide, scramble
from fitproof.stats.intervals import critical
from fitproof.stats.rows import Array, Groups

FEWEST_PERIODS = 3
PARTS = 10  # which stand in for periods where there are too few
_PATIENCE = 20
_LEAST_DOF = 6  # so that a short reference does not excuse every change


def allowance(periods: int) -> Array:
    """Each period's share of a false-alarm rate. The shares of an endless run add up to 1."""
    at = _PATIENCE + np.arange(periods)
    return _PATIENCE / (at * (at + 1.0))


def excess_variance(values: Array, noise: Array, slack: float = 0.0) -> Array:
    """The variance between periods (the first axis) beyond their `noise`, by weighted moments.

    Scatter within `slack` of its standard deviations is put down to the noise as well.
    """
    weight = np.nan_to_num(divide(np.isfinite(values), noise))
    values, total = np.where(weight > 0, values, 0), weight.sum(0)
    scatter = (weight * (values - divide((weight * values).sum(0), total)) ** 2).sum(0)
    dof = ((weight > 0).sum(0) - 1).clip(min=0)
    spare = scatter - dof - slack * np.sqrt(2 * dof)
    return np.nan_to_num(divide(spare, total - divide((weight**2).sum(0), total))).clip(min=0)


def clear_excess(values: Array, noise: Array) -> Array:
    """The excess that may excuse a change: a reference that is merely unlucky must not hide one."""
    return excess_variance(values, noise, slack=0.75)


def half_width(
    noise: ArrayLike, between: ArrayLike, periods: int, alpha: ArrayLike, beyond: ArrayLike
) -> Array:
    """The widest gap that is still usual, given a known variance and one estimated from `periods`.

    `alpha` and `beyond` are the two-sided chances with which each may be exceeded.
    """
    sure = critical(level=1 - np.asarray(alpha))
    unsure = critical(max(periods - 1, _LEAST_DOF), 1 - np.asarray(beyond))
    return np.sqrt(sure**2 * noise + unsure**2 * between)


def dealt(keys: Array, seed: int = 0) -> Groups:
    """Rows dealt into parts at random, equal keys together."""
    used, codes = np.unique(scramble(keys, seed) % np.uint64(PARTS), return_inverse=True)
    return Groups(codes, tuple(f"part {at + 1}" for at in range(len(used))))
