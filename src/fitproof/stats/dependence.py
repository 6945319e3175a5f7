"""Dependence in time, seen as the power of a series of block sums at each frequency.

The variance of a mean is the power at frequency zero. Rows that move together raise the slow waves
above the level that independent rows would give, and only waves slow enough to share the power at
zero may be used to estimate it (Lazarus, Lewis, Stock and Watson, 2018).
"""

import numpy as np
from scipy import special

from fitproof.stats.rows import Array

_MEMORIES = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.87, 0.93, 0.97])
_NOISE_SHARES = np.array([0, 0.3, 0.6, 0.85])
_BANDS = (2, 4, 8, 16, 32, 64)
SMALLEST_INFLATION = 1.2


def cosines(blocks: int, waves: int) -> Array:
    """The slowest `waves` orthonormal cosines over `blocks` points, as columns."""
    angles = np.outer(np.arange(blocks) + 0.5, np.arange(1, waves + 1)) * np.pi / blocks
    return np.sqrt(2 / blocks) * np.cos(angles)


def power(series: Array) -> Array:
    return (series @ cosines(len(series), len(series) - 1)) ** 2


def excess_power(powers: Array) -> float:
    """A p-value for powers that would each be about 1 if rows were independent."""
    bands = np.array([*(band for band in _BANDS if band < len(powers)), len(powers)])
    sums = powers.cumsum()[bands - 1]
    p_values = np.where(sums > SMALLEST_INFLATION * bands, special.chdtrc(bands, sums), 1)
    return min(1.0, float(p_values.min()) * len(bands))


def power_kept(powers: Array) -> Array:
    """For each number of waves, their mean power as a share of the power at zero.

    The series is taken as autoregression plus noise, averaged over a grid of both by likelihood.
    """
    memory, noise = (grid.reshape(-1, 1) for grid in np.meshgrid(_MEMORIES, _NOISE_SHARES))
    waves = np.arange(len(powers) + 1)
    lagged = (1 - memory**2) / (1 + memory**2 - 2 * memory * np.cos(np.pi * waves / len(waves)))
    spectra = noise + (1 - noise) * lagged
    at_zero, shapes = spectra[:, :1], spectra[:, 1:]
    fit = -(np.log(shapes).sum(1) + len(powers) * np.log((powers / shapes).mean(1))) / 2
    belief = np.exp(fit - fit.max())
    return belief @ (shapes.cumsum(1) / waves[1:] / at_zero) / belief.sum()
