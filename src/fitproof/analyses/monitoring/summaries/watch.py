"""The columns that are watched, and the pass that reduces their rows to bins and histograms."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from fitproof.analyses.drift.columns import Column, Role, is_categorical
from fitproof.analyses.drift.histograms import Counting
from fitproof.analyses.features import Feature, Features, bin_column
from fitproof.analyses.monitoring.options import Monitoring
from fitproof.data.dataset import Dataset
from fitproof.errors import InputError, suggestion
from fitproof.results.phrases import quoted, some
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array, Groups, weighted

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Watched:
    """A data set's features, predictions and outcomes as named columns."""

    dataset: Dataset

    def __getitem__(self, column: Column) -> pl.Series | None:
        return self.frames[column.role].get_column(column.name, default=None)

    @cached_property
    def frames(self) -> dict[Role, pl.DataFrame]:
        dataset, model = self.dataset, self.dataset.models[0]
        predictions = {}
        if model.score is not None and model.score.ndim == 1:
            predictions[model.name] = pl.Series(model.score)
        elif model.score is not None:
            predictions["top score"] = pl.Series(model.score.max(1))
        if not model.ranking_only:
            name = model.name if model.score is None else "predicted class"
            predictions[name] = self._outcomes(model.prediction)
        return {
            "feature": dataset.features,
            "prediction": pl.DataFrame(predictions),
            "target": self._outcomes(dataset.target).to_frame(dataset.columns["target"]),
        }

    def each(self, columns: list[Column], work: Callable[[Column, Any], T]) -> list[T]:
        """Apply `work` to each column and its cells, several at a time."""
        cells = [self[column] for column in columns]
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            return list(pool.map(work, columns, cells))

    def counting(self, groups: Groups) -> Counting:
        mass, weight = self.dataset.mass, self.dataset.weight
        return Counting(groups, mass, None if mass is None else weighted(mass, weight))

    def _outcomes(self, values: Array) -> pl.Series:
        if not (classes := self.dataset.task.classes):
            return pl.Series(values, nan_to_null=True)
        return pl.Series([None, *classes], dtype=pl.Enum(classes)).gather(values.astype(int) + 1)


def choose_columns(
    watched: Watched, binned: Features, options: Monitoring
) -> tuple[list[Column], list[str]]:
    """The columns to watch, with the target last, and notes on how they are read."""
    features = watched.dataset.features
    for name in (*options.categorical, *options.continuous):
        if name not in features:
            hint = suggestion(name, features.columns)
            raise InputError(f"There is no feature {quoted(name)} to set the type of. {hint}")
    named = {*options.categorical, *options.continuous}
    unfit = [
        values.name
        for values in features
        if binned.left_out.get(values.name)
        in (("nested",) if values.name in named else ("nested", "id"))
        or values.dtype in (pl.Date, pl.Datetime, pl.Time)
    ]
    columns, codes = [], []
    for values in features.drop(unfit):
        feature = binned.usable.get(values.name)
        if values.name in options.continuous:
            feature = _bins(values.cast(pl.String).cast(pl.Float64, strict=False))
        categorical = values.name not in options.continuous and is_categorical(values, feature)
        codes += [values.name] * (categorical and values.dtype.is_numeric())
        categorical = categorical or values.name in options.categorical
        columns.append(Column.fit(values, feature, "feature", categorical))
    roles: tuple[Role, ...] = ("prediction", "target")
    for role in roles:
        columns += [Column.fit(v, _bins(v), role, v.dtype == pl.Enum) for v in watched.frames[role]]
    notes = [f"Not watched, being ids, free text, times or lists: {some(unfit)}."] * bool(unfit)
    notes += [f"Watched as categories: {some(codes)} (--continuous)."] * bool(codes)
    return columns, notes


def _bins(values: pl.Series) -> Feature | None:
    return bin_column(values.rename("values")[sample_rows(len(values), 50_000)])


def is_ordered(columns: list[Column]) -> Array:
    return np.array([column.edges is not None for column in columns])
