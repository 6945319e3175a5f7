"""Estimates of any per-case values, which need no task and no outcome."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Task
from fitproof.engine.design import Design
from fitproof.engine.estimate import Request, estimate
from fitproof.stats.metrics.declaration import UNBOUNDED, Metric
from fitproof.stats.rows import Array, Groups
from fitproof.stats.tallies import Sums

_MEAN = Metric("mean", "", "", Sums((lambda rows: rows.prediction,)), range=UNBOUNDED)


def means(
    dataset: Dataset, design: Design, series: Mapping[str, Array], groups: Groups | None = None
) -> pl.DataFrame:
    """The mean of each series, whose name is the `model` of an estimate table."""
    return estimate_series(dataset, design, _MEAN, series, groups=groups)


def estimate_series(
    dataset: Dataset,
    design: Design,
    metric: Metric,
    series: Mapping[str, Array],
    reference: Array | None = None,
    groups: Groups | None = None,
) -> pl.DataFrame:
    """A metric of each series, which its tally reads as `prediction`, with `reference` as `target`.

    The data set only lends its weights and counts.
    """
    numbers = Dataset(
        task=Task(),
        target=np.empty((len(dataset), 0)) if reference is None else np.asarray(reference, float),
        models=tuple(Model(name, np.asarray(values, float)) for name, values in series.items()),
        weight=dataset.weight,
        count=dataset.count,
    )
    return estimate(numbers, design, Request([metric], baselines=False), groups)
