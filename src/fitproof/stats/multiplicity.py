"""Allowing for having looked at many things."""

import numpy as np
from numpy.typing import ArrayLike

from fitproof.stats.rows import Array


def holm(p_values: ArrayLike) -> Array:
    """Holm's adjusted p-values. A test that could not be made (NaN) does not count, and gets 1."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.ones(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
