"""Correct label-free estimates by how they have been missing.

A miss is a lasting bias, plus a part that fades, plus the period's own, plus a share of the swing
that the label-free estimate claimed, plus label noise. Kalman filters run for a grid of such
hypotheses, from "no drift" up, and are averaged by how well each has predicted the misses.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from fitproof.stats.arrays import divide
from fitproof.stats.intervals import LEVEL
from fitproof.stats.rows import Array

_SCALES = np.array([0, 0.5, 1, 1.6, 2.5, 4, 6.5, 10, 16, 32, 64, 128])  # in a period's label noise
# How much of the lasting part is left a period later, and that part's share of the drift.
_SHAPES = [(0.0, 0.0), (0.5, 1.0), (0.8, 0.4), (1.0, 0.03), (1.0, 0.3), (1.0, 1.0)]
_SWINGS = [(0.0, 0.2), (-1.0, 0.2)]  # the swing is about right, or it means nothing: mean, spread
_CHANGE = 0.01  # the chance of a new hypothesis in each period
_FRESH_START = 0.4  # and after the reference
_MEMORY = 0.95
_CREDIT = 0.7  # misses have heavier tails than any hypothesis, so past ones count for less
_MOST_LOG_DRIFT = 2.0


@dataclass(frozen=True, eq=False)
class Misses:
    """Arrays of shape (periods, metrics), the reference's periods first."""

    miss: Array  # realised minus label-free on the labelled rows; NaN without any
    noise: Array  # its variance from the randomness of the labels
    swing: Array  # label-free minus the reference's value
    unlabelled_noise: Array  # the variance that chance gives to the rows being estimated
    reference_periods: int
    losses: Array  # (metrics,): those without a ceiling, whose arrays are on a log scale


@dataclass(eq=False)
class _Filters:
    """States (bias, fading, own, share of the swing) of shape (hypotheses, metrics, 4)."""

    mean: Array
    spread: Array
    posterior: Array

    def after(self, steps: int, memory: Array, shocks: Array, prior: Array) -> "_Filters":
        kept = memory**steps
        repeats = np.nan_to_num(divide(1 - kept**2, 1 - memory**2), nan=steps)
        spread = self.spread * kept[..., None] * kept[..., None, :]
        spread = spread + (shocks * repeats)[..., None] * np.eye(4)
        return _Filters(self.mean * kept, spread, _fading(self.posterior, prior))

    def predict(self, loadings: Array) -> tuple[Array, Array, Array]:
        covariance = np.einsum("smij,mj->smi", self.spread, loadings)
        return (self.mean * loadings).sum(-1), (covariance * loadings).sum(-1), covariance

    def updated(self, miss: Array, noise: Array, loadings: Array, credit: float) -> "_Filters":
        known = np.isfinite(miss) & (noise > 0)
        centre, variance, covariance = self.predict(loadings)
        variance = variance + np.where(known, noise, 1)
        surprise = np.where(known, miss - centre, 0)
        gain = covariance * (known / variance)[..., None]
        fit = -known.astype(float) * (np.log(variance) + surprise**2 / variance) / 2
        return _Filters(
            self.mean + gain * surprise[..., None],
            self.spread - gain[..., None] * covariance[..., None, :],
            special.softmax(np.log(self.posterior + 1e-300) + credit * fit, axis=0),
        )


def corrections(misses: Misses, delay: int, own_labels: Array) -> Array:
    """The low end, middle and high end of each production period's miss: (3, periods, metrics).

    A period sees the labels of those at least `delay` before it, and its own where `own_labels`.
    """
    first = misses.reference_periods
    unit = _typical(misses.unlabelled_noise)
    hypotheses = [
        (scale, *shape, *swing) for scale, shape, swing in product(_SCALES, _SHAPES, _SWINGS)
    ]
    scale, fading, lasting, share, unsure = np.array(hypotheses).T[:, :, None]
    drift = np.minimum(scale**2 * unit, np.where(misses.losses, _MOST_LOG_DRIFT, np.inf))
    none = np.zeros(drift.shape)
    memory = np.stack([none + 1, none + fading, none, none + 1], -1)
    shocks = np.stack([none, drift * lasting, drift * (1 - lasting), none], -1)
    prior = (1 + 3 * (scale == 0)) / np.sqrt(1 + scale) / (1 + 6 * (share != 0)) + none
    prior /= prior.sum(0)
    start = np.stack([drift + unit, drift * lasting, none, none + unsure**2], -1)
    state = _Filters((none + share)[..., None] * np.eye(4)[3], start[..., None] * np.eye(4), prior)
    loadings = np.stack([*np.ones((3, *misses.swing.shape)), np.nan_to_num(misses.swing)], -1)
    past: list[_Filters] = []
    quantiles = []
    for period in range(len(loadings)):
        if period == first:
            state.posterior = _fresh_start(state.posterior, prior)
            state.spread[..., 0, 0] += unit * first**-1.0
        seen = (misses.miss[period], misses.noise[period], loadings[period])
        ahead = state.after(1, memory, shocks, prior)
        past = [*past, state][-max(delay, 1) :]
        if period >= first:
            steps = min(len(past), period - first + 1)
            used = past[-steps].after(steps, memory, shocks, prior)
            used = ahead.updated(*seen, credit=1) if own_labels[period - first] else used
            centre, variance, _ = used.predict(loadings[period])
            spread = np.sqrt(variance.clip(min=0) + misses.unlabelled_noise[period] + 1e-300)
            quantiles.append(_quantiles(centre, spread, used.posterior))
        state = ahead.updated(*seen, credit=_CREDIT)
    return np.stack(quantiles, axis=1)


def _fading(posterior: Array, prior: Array) -> Array:
    """Old evidence counts for less, and no hypothesis is ever ruled out."""
    faded = prior * (posterior / prior) ** _MEMORY
    return (1 - _CHANGE) * faded / faded.sum(0) + _CHANGE * prior


def _fresh_start(posterior: Array, prior: Array) -> Array:
    """The reference shows how large misses are, but not how they last: fitting has centred them."""
    by_scale = (len(_SCALES), -1, posterior.shape[1])
    sizes, shapes = posterior.reshape(by_scale).sum(1, keepdims=True), prior.reshape(by_scale)
    kept = (sizes * shapes / shapes.sum(1, keepdims=True)).reshape(posterior.shape)
    return kept + _FRESH_START * (prior - kept)


def _typical(noise: Array) -> Array:
    usable = [column[column > 0] for column in noise.T]
    return np.array([np.median(column) if len(column) else 1e-12 for column in usable])


def _quantiles(centre: Array, spread: Array, posterior: Array) -> Array:
    """Those of a mixture of normal distributions, by bisection."""
    shares = np.array([[(1 - LEVEL) / 2], [0.5], [(1 + LEVEL) / 2]])
    ends = centre + special.ndtri(shares)[:, None] * spread
    low, high = ends.min(1), ends.max(1)
    for _ in range(16):
        middle = (low + high) / 2
        under = (posterior * special.ndtr((middle[:, None] - centre) / spread)).sum(1) < shares
        low, high = np.where(under, middle, low), np.where(under, high, middle)
    return (low + high) / 2
