"""The learner of the error model: a smooth effect for each feature, and a table for a few pairs.

It is neither linear nor made of trees, so it does not share the blind spots of the usual models.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import special

from fitproof.data.features.bins import Feature
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.rows import Array

Guesser: TypeAlias = Callable[[Array], Array]

_SIZE, _STEP = 30, 300  # penalties in rows: on an effect, and on a step between neighbouring bins
_COARSE, _MOST_PAIRS, _SEARCH_ROWS, _CHANCE = 5, 3, 8_000, 0.2


def fit_additive(
    features: list[Feature], codes: Array, values: Array, weight: Array | None
) -> Guesser:
    """`codes` has a column for each feature's bins, and so has what the result is called with."""
    values = values - np.average(values, weights=weight)
    penalties = [_penalty(feature) for feature in features]
    alone = _ridge(codes, penalties, values, weight)
    rows = sample_rows(len(codes), _SEARCH_ROWS)
    first, second = _pairs(_coarse(features, codes[rows]), values[rows] - alone(codes[rows]))
    if not len(first):
        return alone

    def with_pairs(codes: Array) -> Array:
        coarse = _coarse(features, codes)
        return np.hstack([codes, coarse[:, first] * _COARSE + coarse[:, second]])

    penalties += [_SIZE * np.eye(_COARSE**2)] * len(first)
    together = _ridge(with_pairs(codes), penalties, values, weight)
    return lambda new: together(with_pairs(new))


def _ridge(codes: Array, penalties: list[Array], values: Array, weight: Array | None) -> Guesser:
    from scipy import linalg, sparse

    starts = np.cumsum([0, *map(len, penalties)])
    cells = (codes + starts[:-1]).ravel()
    rows = np.arange(0, len(cells) + 1, len(penalties))
    bins = sparse.csr_array((np.ones(len(cells)), cells, rows), (len(codes), starts[-1]))
    weighed = bins.T if weight is None else bins.T * weight
    curvature = (weighed @ bins).toarray() + linalg.block_diag(*penalties)
    effects = linalg.solve(curvature, weighed @ values, assume_a="pos")
    return lambda new: effects[new + starts[:-1]].sum(1)


def _penalty(feature: Feature) -> Array:
    ordered = feature.ordered * (len(feature) - (feature.missing is not None))
    steps = np.diff(np.eye(len(feature))[:ordered], axis=0) * (ordered > 4)
    return _SIZE * np.eye(len(feature)) + _STEP * steps.T @ steps


def _coarse(features: list[Feature], codes: Array) -> Array:
    """Ranges of a number; the commonest levels of a category, and the rest."""
    spans = np.array([len(feature) if feature.ordered else _COARSE for feature in features])
    return np.minimum(codes.astype(np.int16) * _COARSE // spans, _COARSE - 1)


def _pairs(coarse: Array, left: Array) -> tuple[Array, Array]:
    """The pairs of features in whose cells what is `left` is furthest from zero, by chi-square."""
    count = coarse.shape[1]
    member = (coarse[:, :, None] == np.arange(_COARSE)).reshape(len(coarse), -1)
    signed = (member * (left / (np.abs(left).max() or 1))[:, None]).astype(np.float32)
    evidence = divide(np.square(signed.T @ member), signed.T @ signed)
    first, second = np.triu_indices(count, 1)
    cells = evidence.reshape(count, _COARSE, count, _COARSE)[first, :, second]
    found, dof = np.nansum(cells, (1, 2)), np.isfinite(cells).sum((1, 2))
    best = np.argsort(dof - found, kind="stable")[:_MOST_PAIRS]
    best = best[special.chdtrc(dof[best], found[best]) * len(first) < _CHANCE]
    return first[best], second[best]
