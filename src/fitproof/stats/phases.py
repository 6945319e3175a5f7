"""When the split between arms changed."""

import numpy as np
from scipy import special

from fitproof.stats.rows import Array

_FALSE_CUTS = 0.001


def phases(counts: Array) -> Array:
    """Number the runs of steps that share one split, given counts by (step, arm).

    The cuts maximise the multinomial likelihood, less a price for each (optimal partitioning).
    """
    steps, arms = counts.shape
    price = special.chdtri(arms - 1, _FALSE_CUTS / steps) / 2
    before = np.vstack([np.zeros(arms), counts.cumsum(0)])
    best, start = np.zeros(steps + 1), np.zeros(steps + 1, int)
    for end in range(1, steps + 1):
        run = before[end] - before[:end]
        size = run.sum(1)
        fit = best[:end] + special.xlogy(run, run).sum(1) - special.xlogy(size, size)
        start[end] = fit.argmax()
        best[end] = fit[start[end]] - price
    begins, end = np.zeros(steps, int), steps
    while end := start[end]:
        begins[end] = 1
    return begins.cumsum()
