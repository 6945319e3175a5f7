"""The uncertainty of a mean over folds whose training sets overlap."""

import numpy as np
from numpy.typing import ArrayLike

from fitproof.stats.rows import Array

_STRONGEST_LINK = 0.8


def corrected_error(deviation: ArrayLike, folds: ArrayLike, test_to_train: float) -> Array:
    """Its standard error, from the folds' standard deviation (Nadeau and Bengio, 2003).

    It has `folds - 1` degrees of freedom, and repeats never take it to zero.
    """
    return np.multiply(deviation, np.sqrt(np.divide(1, folds) + test_to_train))


def serial_error(values: Array) -> tuple[float, float]:
    """The standard error of a mean over periods, and its degrees of freedom.

    Where neighbours are alike, the periods count for fewer independent ones (AR(1)). A short series
    understates that likeness and cannot pin it down, so it is taken well above its estimate.
    """
    centred, count = values - values.mean(), len(values)
    spread = centred @ centred
    link = centred[1:] @ centred[:-1] / spread if spread else 0.0
    link = np.clip(link + (1 + 3 * link) / count + 1.25 / count**0.5, 0, _STRONGEST_LINK)
    lags = np.arange(1, count)
    independent = count / (1 + 2 * (1 - lags / count) @ link**lags)
    return float(np.sqrt(spread / count / (independent - 1))), count - 1
