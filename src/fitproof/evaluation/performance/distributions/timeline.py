"""Outcomes and predictions side by side through time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.features.values import DAY
from fitproof.evaluation.performance.distributions.binning import Named
from fitproof.stats.arrays import bucket
from fitproof.stats.edges import landmarks
from fitproof.stats.rows import Groups

_MOST_STEPS, _FEWEST_STEPS = 120, 5
_FEWEST_ROWS = 5  # in a usual step; ten times as many for a share


def tables(dataset: Dataset, model: Model) -> Iterator[Named]:
    """The means in steps of about equally many rows, which are whole days over weeks or more."""
    binary = dataset.task.kind == "binary"
    predicted = model.score if binary and model.probabilistic else model.prediction
    if dataset.time is None or dataset.task.kind == "multiclass" or model.ranking_only:
        return
    assert predicted is not None
    dated = dataset.time.dtype.kind == "M"
    clock = dataset.time.view(np.int64) if dated else dataset.time
    steps = min(_MOST_STEPS, len(dataset) // (_FEWEST_ROWS * (10 if binary else 1)))
    starts = np.append(clock.min(), landmarks(clock, np.arange(1, steps) / max(steps, 1), None))
    daily = dated and np.ptp(clock) >= 20 * DAY
    starts = np.unique(starts // DAY * DAY if daily else starts)
    if len(starts) < _FEWEST_STEPS:
        return
    groups = Groups(bucket(clock, starts[1:]), ("",) * len(starts))
    filled = groups.sum() > 0
    means = {
        name: groups.mean(values, dataset.mass)[filled]
        for name, values in (("actual", dataset.target), ("predicted", predicted))
    }
    start = pl.Series(starts[filled])
    if dated:
        start = start.cast(pl.Int64).cast(pl.Datetime).dt.strftime("%F" if daily else "%F %T")
    yield "over_time", {"start": start} | means
