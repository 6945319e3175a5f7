"""The means of any per-row values, with intervals that suit the design."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.design import Design
from fitproof.engine.estimate import Request, estimate
from fitproof.stats.metrics.declaration import REGRESSION, UNBOUNDED, Metric
from fitproof.stats.rows import Array, Groups, Task
from fitproof.stats.tallies import Sums

_MEAN = Metric("mean", "", "", REGRESSION, Sums((lambda rows: rows.prediction,)), range=UNBOUNDED)


def means(
    dataset: Dataset, design: Design, series: Mapping[str, Array], groups: Groups | None = None
) -> pl.DataFrame:
    """An estimate table whose `model` is the name of a series, and whose `slice` is the group."""
    bare = Dataset(
        task=Task("regression"),
        target=np.zeros(len(dataset)),
        models=tuple(Model(name, np.asarray(values, float)) for name, values in series.items()),
        weight=dataset.weight,
        count=dataset.count,
    )
    return estimate(bare, design, Request([_MEAN], baselines=False), groups)
