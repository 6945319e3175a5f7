"""Standard errors, intervals and p-values, for one estimate and for two independent arms."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

LEVEL = 0.95
_PRIOR_UNITS = 100  # makes the sequence tightest at about 1,600 units in each of two arms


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


def critical_value(
    units: ArrayLike, dof: ArrayLike, level: float = LEVEL, *, always: bool
) -> Array:
    """The critical value of an interval that holds at one look, or `always`.

    The second is Robbins's normal mixture boundary. `units` is a unit's variance over the
    estimate's: n for one mean, and 1 / (1/n + 1/m) for a difference.
    """
    if not always:
        return critical(dof, level)
    grown = np.divide(units, _PRIOR_UNITS)
    normal = np.sqrt(divide(1 + grown, grown) * (np.log1p(grown) - 2 * np.log(1 - level)))
    return -special.stdtrit(np.minimum(dof, 1e15), special.ndtr(-normal))


def difference_interval(value: Array, below: Array, above: Array) -> Array:
    """The second arm minus the first, from how far each one's interval extends below and above.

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


def corrected_error(deviation: ArrayLike, folds: ArrayLike, test_to_train: float) -> Array:
    """Its standard error, from the folds' standard deviation (Nadeau and Bengio, 2003).

    It has `folds - 1` degrees of freedom, and repeats never take it to zero.
    """
    return np.multiply(deviation, np.sqrt(np.divide(1, folds) + test_to_train))


def holm(p_values: ArrayLike) -> Array:
    """Holm's adjusted p-values. A test that could not be made (NaN) does not count, and gets 1."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.ones(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def chance_of_none(drawn: Array | int, size: Array, marked: Array) -> Array:
    """The chance that draws without replacement from `size` items miss all the `marked` ones."""
    others = size - marked
    possible = np.minimum(drawn, others)
    ways = [special.gammaln(n + 1) - special.gammaln(n - possible + 1) for n in (others, size)]
    return np.where(drawn > others, 0, np.exp(ways[0] - ways[1]))
