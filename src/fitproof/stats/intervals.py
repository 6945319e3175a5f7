"""From a value and its uncertainty to an interval."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

LEVEL = 0.95


@dataclass(frozen=True)
class Uncertainty:
    """A standard error, its degrees of freedom, and the skewness of the estimate."""

    error: Array
    dof: Array
    skew: Array


def critical(dof: ArrayLike = math.inf, level: float = LEVEL) -> Array:
    """The two-sided critical value of Student's t."""
    return special.stdtrit(np.minimum(dof, 1e15), (1 + level) / 2)


def p_value(value: ArrayLike, error: ArrayLike, dof: ArrayLike = math.inf) -> Array:
    """The two-sided p-value of a true value of 0."""
    ratio = np.abs(value) / np.maximum(error, 1e-300 + 1e-15 * np.abs(value))
    return 2 * special.stdtr(np.minimum(dof, 1e15), -ratio)


def welch(errors: ArrayLike, dofs: ArrayLike) -> tuple[Array, Array]:
    """The standard error of a sum of independent parts, and its degrees of freedom.

    The parts lie along the first axis (Welch, 1947; Satterthwaite, 1946).
    """
    variances = np.square(errors)
    variance = variances.sum(0)
    return np.sqrt(variance), satterthwaite(divide(variances, variance), dofs)


def satterthwaite(shares: Array, dofs: ArrayLike) -> Array:
    """The degrees of freedom of a variance, from each part's share of it and its own."""
    with np.errstate(divide="ignore"):
        return 1 / divide(np.square(np.nan_to_num(shares)), dofs).sum(0)


def wilson(share: ArrayLike, trials: ArrayLike, quantile: ArrayLike | None = None) -> Array:
    """Wilson's score interval for a proportion, as (low, high)."""
    p = np.clip(share, 0, 1)
    shrinkage = divide(np.square(critical() if quantile is None else quantile), trials)
    centre, half = p + shrinkage / 2, np.sqrt(shrinkage * p * (1 - p) + shrinkage**2 / 4)
    low, high = (centre - half) / (1 + shrinkage), (centre + half) / (1 + shrinkage)
    return np.stack([np.minimum(low, p).clip(min=0), np.maximum(high, p).clip(max=1)])


def within_range(value: Array, half: Array, bounds: tuple[float, float]) -> Array:
    """An interval of this half-width, on a log or logit scale wherever the range has an end."""
    least, most = bounds
    sides = np.array([-1, 1]).reshape(2, *[1] * np.ndim(value))
    above, below = value - least, most - value

    def stretch(rate: Array) -> Array:
        return np.exp((sides * np.where(half == 0, 0, rate)).clip(-50, 50))

    if math.isfinite(least) and math.isfinite(most):
        grown = above * stretch(divide(half * (most - least), above * below))
        return least + (most - least) * grown / (grown + below)
    if math.isfinite(least):
        return least + above * stretch(divide(half, above))
    if math.isfinite(most):
        return most - below / stretch(divide(half, below))
    return value + sides * half


def skew_aware(value: Array, uncertainty: Uncertainty, bounds: tuple[float, float]) -> Array:
    """A t interval within the range, extended on the side of the long tail.

    A sample that missed the rare large values has both a low mean and a small standard error. The
    extension is the first term of the Cornish-Fisher expansion of the studentised mean.
    """
    t = critical(uncertainty.dof)
    low, high = within_range(value, t * uncertainty.error, bounds)
    further = uncertainty.skew * (2 * critical() ** 2 + 1) / 6
    half = uncertainty.error * (t + np.abs(further))
    end = (value + np.sign(further) * half).clip(*bounds)
    if bounds == (0, math.inf):  # a loss nears 0 by factors, and does not reach it
        end = np.where(further < 0, within_range(value, half, bounds)[0], end)
    return np.stack([np.minimum(low, end), np.maximum(high, end)])


def folded_bias(parts: Array, errors: Array) -> Array:
    """How far noise inflates a sum of absolute values, given each part's standard error."""
    ratio = np.nan_to_num(divide(np.sqrt((parts**2 - errors**2).clip(min=0)), errors))
    density = np.exp(-(ratio**2) / 2) / math.sqrt(2 * math.pi)
    return (2 * errors * (density - ratio * special.ndtr(-ratio))).sum(-1)
