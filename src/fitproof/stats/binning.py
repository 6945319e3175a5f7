"""Where to put the edges of bins, which bin each value is in, and what to call the bins."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from fitproof.stats.arrays import quantiles, sample_rows
from fitproof.stats.rows import Array, take

BULK = (0.005, 0.995)  # bins span these quantiles, and the outer bins hold what lies beyond
_ENOUGH = 20_000  # rows from which to place edges. Counts always come from every row.


def quantile_cuts(values: Array, bins: int, weight: Array | None = None) -> Array:
    """The distinct inner edges of up to `bins` bins of about equal weight."""
    return np.unique(quantiles(values, np.arange(1, bins) / bins, weight))


def range_labels(cuts: Sequence[str]) -> list[str]:
    """The names of the bins that these inner edges, already written out, separate."""
    between = [f"{low} to under {high}" for low, high in pairwise(cuts)]
    return [f"under {cuts[0]}", *between, f"{cuts[-1]} or more"]


def landmarks(values: Array, shares: ArrayLike, weight: Array | None) -> Array:
    """Quantiles that are good enough to place edges at. Each is one of the values."""
    few = sample_rows(len(values), _ENOUGH)
    return quantiles(values[few], np.add(shares, 1e-9), take(weight, few))


def landmark_cuts(values: Array, bins: int, weight: Array | None) -> Array:
    """`quantile_cuts` from `landmarks`, which is quicker on many rows."""
    return np.unique(landmarks(values, np.arange(1, bins) / bins, weight))


def round_edges(low: float, high: float, most: int = 42, finest: float = 0.0) -> Array:
    """Even steps of 1, 2 or 5 times a power of ten that run from `low` to `high`."""
    span = high - low if high - low > 1e-11 * abs(high) + 1e-300 else abs(high) or 1.0
    least = max(span / most, finest)
    power = math.floor(math.log10(least))
    step = next(factor for factor in (1, 2, 5, 10) if factor * 10.0**power >= least)
    unit = step * 10.0**power
    first = math.floor(low / unit + 1e-9)
    multiples = step * np.arange(first, max(math.ceil(high / unit - 1e-9), first + 1) + 1.0)
    return multiples * 10.0**power if power >= 0 else multiples / 10.0**-power
