"""Joint shifts: two columns that each look as before, but no longer go together as they did."""

import numpy as np

from fitproof.drift.columns import Column, mid_ranks
from fitproof.drift.histograms import Histogram
from fitproof.drift.variation import clear_excess, half_width
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array, weighted

_MOST_COLUMNS = 40
MOST_ROWS = 10_000  # of a period; they settle a correlation to within 0.02
SMALLEST = 0.15


def paired(columns: list[Column], usual: list[Histogram]) -> dict[int, Array]:
    """The rank of each bin of the first features and of the prediction, by their positions."""
    roles = [column.role for column in columns]
    features = [at for at, role in enumerate(roles) if role == "feature"][:_MOST_COLUMNS]
    return {at: mid_ranks(usual[at].counts) for at in (*features, roles.index("prediction"))}


def products(places: Array, weight: Array | None) -> Array:
    """Additive sums, of shape (2, 1 + columns, 1 + columns), from ranks of shape (columns, rows).

    The first holds products of a constant and the ranks, and the second their squares.
    """
    terms = np.vstack([np.ones(places.shape[1]), (places - 0.5) * 12**0.5])
    squares = terms**2
    sums = np.stack([weighted(terms, weight) @ terms.T, weighted(squares, weight) @ squares.T])
    return sums if weight is None else sums * weight.sum() / (weight @ weight)


def compare_pairs(usual: Array, seen: Array, alpha: Array) -> tuple[Array, Array, Array]:
    """The usual rank correlations, those of each period seen, and which of those have moved.

    `usual` and `seen` stack the periods' `products`.
    """
    pooled, periods = usual.sum(0), len(usual)
    size, rows = pooled[0, 0, 0], seen[:, 0, :1, :1]
    # Within periods, as in production: pooling would add what the seasons do to both columns.
    before = np.average(_covariance(usual), axis=0, weights=usual[:, 0, 0, 0])
    after = _covariance(seen)
    variance = np.maximum(pooled[1, 1:, 1:] / size - before**2, 0.3)
    between = clear_excess(_covariance(usual), divide(variance, usual[:, 0, :1, :1]))
    above = np.triu(np.ones(before.shape, bool), 1)
    level = alpha[:, None, None] / max(above.sum(), 1)
    noise = variance * (divide(1, rows) + 1 / size)
    usual_gap = half_width(noise, between * (1 + 1 / periods), periods, level, level)
    flagged = above & (np.abs(after - before) > np.maximum(usual_gap, SMALLEST))
    return _correlation(before), _correlation(after), flagged


def adherence(usual: Array, seen: Array) -> list[Array]:
    """How closely the last column follows the others in each period of each side.

    That is its correlation with their linear combination that fits it best in the reference.
    """
    pooled = np.average(_covariance(usual), axis=0, weights=usual[:, 0, 0, 0])
    slopes = np.linalg.lstsq(pooled[:-1, :-1], pooled[:-1, -1], rcond=1e-6)[0]
    both = np.zeros((2, len(pooled)))
    both[0, :-1], both[1, -1] = slopes, 1
    return [_correlation(both @ _covariance(side) @ both.T)[:, 0, 1] for side in (usual, seen)]


def _covariance(sums: Array) -> Array:
    means = divide(sums[..., 0, :, :], sums[..., 0, :1, :1])
    return means[..., 1:, 1:] - means[..., 1:, :1] * means[..., :1, 1:]


def _correlation(covariance: Array) -> Array:
    spread = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1).clip(min=0))
    return np.nan_to_num(divide(covariance, spread[..., None] * spread[..., None, :]))
