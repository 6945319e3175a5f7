"""Bins with round edges, and how far apart two binned distributions are."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fitproof.stats.arrays import bucket, divide, quantiles, sample_rows
from fitproof.stats.rows import Array, take

Columns: TypeAlias = dict[str, Any]
Named: TypeAlias = tuple[str, Columns]  # a table under its name

BULK = (0.005, 0.995)  # bins span these quantiles, and the outer bins hold what lies beyond
_ENOUGH = 20_000  # rows from which to place edges. Counts always come from every row.


def landmarks(values: Array, shares: ArrayLike, weight: Array | None) -> Array:
    """Quantiles that are good enough to place edges at. Each is one of the values."""
    few = sample_rows(len(values), _ENOUGH)
    return quantiles(values[few], np.add(shares, 1e-9), take(weight, few))


def round_edges(low: float, high: float, most: int = 42, finest: float = 0.0) -> Array:
    """Even steps of 1, 2 or 5 times a power of ten that reach from `low` to `high`."""
    span = high - low if high - low > 1e-11 * abs(high) + 1e-300 else abs(high) or 1.0
    least = max(span / most, finest)
    power = math.floor(math.log10(least))
    step = next(factor for factor in (1, 2, 5, 10) if factor * 10.0**power >= least)
    unit = step * 10.0**power
    first = math.floor(low / unit + 1e-9)
    multiples = step * np.arange(first, max(math.ceil(high / unit - 1e-9), first + 1) + 1.0)
    return multiples * 10.0**power if power >= 0 else multiples / 10.0**-power


def bins_of(values: Array, edges: Array) -> Array:
    return bucket(values, edges[1:-1])


def totals(bins: Array, size: int, weight: Array | None) -> Array:
    return np.bincount(bins, weight, size).astype(float)


def histogram(edges: Array, counts: Array, **labels: str) -> Columns:
    repeated = {name: [label] * len(counts) for name, label in labels.items()}
    bars = {"rows": counts, "share": divide(counts, counts.sum())}
    return repeated | {"start": edges[:-1], "end": edges[1:]} | bars


def divergence(actual: Array, predicted: Array) -> Columns:
    """Entropies and Kullback-Leibler divergences in bits, from counts. Infinity becomes NaN."""
    p, q = actual / actual.sum(), predicted / predicted.sum()
    return {
        "actual_entropy": np.array([_cross_entropy(p, p)]),
        "predicted_entropy": np.array([_cross_entropy(q, q)]),
        "kl_actual_predicted": np.array([_cross_entropy(p, q) - _cross_entropy(p, p)]),
        "kl_predicted_actual": np.array([_cross_entropy(q, p) - _cross_entropy(q, q)]),
    }


def _cross_entropy(p: Array, q: Array) -> float:
    return float(p[p > 0] @ np.log2(divide(1, q[p > 0])))
