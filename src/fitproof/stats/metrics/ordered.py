"""Metrics of ordered classes, which give partial credit to a near miss."""

import numpy as np

from fitproof.stats.arrays import divide
from fitproof.stats.metrics.declaration import POSITIVE, Metric, minority
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums


def _steps(rows: Rows) -> Array:
    return np.abs(np.subtract(rows.prediction, rows.target, dtype=float))


def _quadratic_kappa(sums: Array) -> Array:
    """Cohen's (1968) weighted kappa, from the moments of the classes' positions."""
    squared_steps, actual, predicted, squares = np.moveaxis(
        divide(sums[..., 1:], sums[..., :1]), -1, 0
    )
    by_chance = squares - 2 * actual * predicted
    kappa = 1 - divide(squared_steps, np.where(by_chance > 1e-12 * squares, by_chance, 0))
    return np.where(np.abs(kappa) < 1e-12, 0, kappa)  # chance itself scores exactly 0


_MOMENTS = (
    lambda rows: _steps(rows) ** 2,
    lambda rows: rows.target,
    lambda rows: rows.prediction,
    lambda rows: rows.target**2.0 + rows.prediction**2.0,
)

METRICS = [
    Metric(
        "kappa_quadratic",
        "Quadratic kappa",
        "agreement beyond chance, where a miss counts by the square of how many classes off it is",
        Sums(_MOMENTS),
        _quadratic_kappa,
        range=(-1, 1),
        undefined="the outcomes and the predictions are all one class",
        default=False,
        events=minority,
    ),
    Metric(
        "class_mae",
        "Class MAE",
        "how many classes off a prediction is, on average",
        Sums((_steps,)),
        direction="lower",
        range=POSITIVE,
        default=False,
        best_constant=0.5,
    ),
]
