"""Putting explanations through the engine, so that their intervals respect units and time."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.design import Design
from fitproof.engine.estimate import Request, estimate
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Task


def gaps(dataset: Dataset, design: Design, metric: Metric, rivals: list[Model]) -> pl.DataFrame:
    """The first model's paired difference from each of `rivals`."""
    both = replace(dataset, models=dataset.models[:1], baselines=tuple(rivals))
    return estimate(both, design, Request([metric], baselines=False)).drop_nulls("against")


def as_losses(differences: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    """Differences turned so that more means that the rival does worse."""
    if metric.direction == "higher":
        return differences.select("value", "low", "high")
    return differences.select(value=-pl.col("value"), low=-pl.col("high"), high=-pl.col("low"))


def between(
    dataset: Dataset, design: Design, metric: Metric, actual: Array, said: Mapping[str, Array]
) -> pl.DataFrame:
    """A regression metric of any numbers that belong to the data set's rows."""
    models = tuple(Model(name, values.astype(float)) for name, values in said.items())
    target = np.asarray(actual, float)
    numbers = replace(dataset, task=Task("regression"), target=target, models=models, baselines=())
    return estimate(numbers, design, Request([metric], baselines=False))
