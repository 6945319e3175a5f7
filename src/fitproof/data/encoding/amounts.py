"""What kind of numbers the outcomes are, which decides how their predictions are judged."""

import numpy as np

from fitproof.data.task import Task, task_named
from fitproof.stats.arrays import is_whole, quantiles, sample_rows
from fitproof.stats.rows import Array, take

_ROWS = 50_000
_LEVELS = (np.arange(200) + 0.5) / 200
_FLOOR = 0.01  # of the mean outcome
_FEW_NEGATIVE, _MANY_ZEROS = 0.05, 0.1
_SMALL_COUNT, _DISPERSION = 25, 0.75  # a count's variance is about its mean, or more
_L_SKEWNESS, _L_CV = 0.17, 0.2  # both are those of a lognormal with a sigma of 0.35


def regression_task(outcomes: Array, weight: Array | None) -> Task:
    """The task of predicting these outcomes, of which unknown ones are NaN."""
    shown = sample_rows(len(outcomes), _ROWS)
    known = ~np.isnan(outcomes[shown])
    values, weight = outcomes[shown][known], take(take(weight, shown), known)
    if not len(values):
        return task_named("regression")()
    return task_named("regression")(
        skewed=bool(values.max() > 0 and _is_skewed(quantiles(values, _LEVELS, weight))),
        signed=bool(np.nanmin(outcomes) < 0),
        floor=float(f"{_FLOOR * np.average(np.abs(values), weights=weight):.1g}"),
    )


def _is_skewed(ladder: Array) -> bool:
    """Whether these evenly spaced quantiles are of counts, or of skewed or zero-heavy amounts.

    Quantiles and L-moments (Hosking, 1990) vary little between samples, whatever the tail.
    """
    if np.mean(ladder < 0) > _FEW_NEGATIVE:
        return False
    if np.mean(ladder == 0) >= _MANY_ZEROS:
        return True
    ladder = ladder.clip(min=0)  # a few large refunds do not undo the skew
    mean = ladder.mean()
    whole = is_whole(2 * ladder)  # a quantile may lie halfway between two counts
    if whole and mean <= _SMALL_COUNT and ladder.var() >= _DISPERSION * mean:
        return True
    scale = np.mean(ladder * (2 * _LEVELS - 1))
    third = np.mean((ladder - mean) * (6 * _LEVELS**2 - 6 * _LEVELS + 1))
    return bool(scale > _L_CV * mean and third > _L_SKEWNESS * scale)
