"""The settings and keys with which forecasts are released."""

from typing import Any

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.stats.arrays import scramble
from fitproof.stats.rows import Array
from fitproof.tasks.forecast.calendar import ticks
from fitproof.tasks.forecast.task import HORIZON, Forecast
from fitproof.tasks.regression.gating import RegressionGating


class ForecastGating(RegressionGating, task=Forecast):
    def pinned_settings(self) -> dict[str, Any]:
        return {"season": self.task.season} if self.task.season else {}

    def example_settings(self) -> dict[str, Any]:
        name = self.task.primary[0]
        scaled = {"metric": [name], "criteria": [f"{name} <= 1"]} if self.task.history else {}
        return super().example_settings() | {"train": "history.parquet"} | scaled

    def case_keys(self, dataset: Dataset) -> Array | None:
        if dataset.time is None or not (self.task.history or "cutoff" in dataset.columns):
            return None
        keys = scramble(scramble(ticks(dataset.time)) + dataset.extra[HORIZON].astype(np.uint64))
        keys = keys if dataset.series is None else scramble(keys + dataset.series)
        return keys if pl.Series(keys).n_unique() == len(keys) else None

    def case_groups(self, dataset: Dataset) -> dict[str, Array]:
        groups = {"series": dataset.series, "horizons": dataset.extra.get(HORIZON)}
        return {name: values for name, values in groups.items() if values is not None}
