"""Where to put the edges of bins, which bin each value is in, and what to call the bins."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fitproof.stats.arrays import bucket, quantiles
from fitproof.stats.rows import Array


def quantile_cuts(values: Array, bins: int, weight: Array | None = None) -> Array:
    """The distinct inner edges of up to `bins` bins of about equal weight."""
    return np.unique(quantiles(values, np.arange(1, bins) / bins, weight))


def quantile_bins(values: Array, bins: int, weight: Array | None = None) -> Array:
    """Each finite value's bin among those of `quantile_cuts`. A bin includes its lower edge."""
    return bucket(values, quantile_cuts(values, bins, weight))


def range_labels(cuts: Sequence[str]) -> list[str]:
    """The names of the bins that these inner edges, already written out, separate."""
    between = [f"{low} to under {high}" for low, high in pairwise(cuts)]
    return [f"under {cuts[0]}", *between, f"{cuts[-1]} or more"]
