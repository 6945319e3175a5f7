"""Counts in bins, and how far apart two binned distributions are."""

from typing import Any, TypeAlias

import numpy as np

from fitproof.stats.arrays import bucket, divide
from fitproof.stats.rows import Array

Columns: TypeAlias = dict[str, Any]
Named: TypeAlias = tuple[str, Columns]  # a table under its name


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
