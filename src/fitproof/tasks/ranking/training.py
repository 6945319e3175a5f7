"""Running and training a ranker, which scores items and is judged on queries."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset, Model
from fitproof.data.labels import amounts
from fitproof.data.roles.features import feature_columns, read_features
from fitproof.errors import InputError
from fitproof.io.table import Table, label_key
from fitproof.models.abilities import CaseTraining, Learner
from fitproof.models.adapter import Adapter
from fitproof.models.boosters import library
from fitproof.models.estimators import steps
from fitproof.models.frames import Frame
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array, take
from fitproof.tasks.ranking.encoding import Queries, custom_metrics
from fitproof.tasks.ranking.lists import changes
from fitproof.tasks.ranking.task import Ranking
from fitproof.tasks.regression.modelling import RegressionModelling
from fitproof.tasks.regression.task import Regression


@dataclass(frozen=True)
class Relevance(Regression):
    """What a ranker learns: each item's grade. `extra["query"]` is the leading row of its query."""


def _scores(values: Array, predictor: Adapter) -> Array:
    """A classifier ranks by the grade that it expects."""
    grades = [*map(label_key, predictor.classes)] or range(values.shape[-1])
    try:
        return values @ np.array(grades, float) if values.ndim == 2 else values.astype(float)
    except ValueError:
        name = quoted(predictor.name)
        raise InputError(f"{name} predicts words. Give a model that scores each item.") from None


class RelevanceModelling(RegressionModelling, task=Relevance):
    def read(
        self,
        values: Array,
        predictor: Adapter,
        threshold: float | None = None,
        like: Model | None = None,
        inputs: Frame = None,
    ) -> tuple[Model, list[str]]:
        return Model(predictor.name, _scores(values, predictor)), []

    def fit_metadata(self, train: Dataset, estimator: Any) -> dict[str, Array | None]:
        starts = np.flatnonzero(changes(train.extra["query"]))
        sizes = np.diff(starts, append=len(train))
        last = steps(estimator)[-1]
        if library(last) == "catboost":
            return {"group_id": train.extra["query"]}
        if library(last) == "xgboost" and "Ranker" in type(last).__name__:  # it weighs queries
            return {"group": sizes, "sample_weight": take(train.mass, starts)}
        return {"group": sizes}


class RankerTraining(CaseTraining, task=Ranking):
    scores = staticmethod(_scores)

    def rows(self, cases: Dataset, table: Table) -> Dataset:
        """The items of the queries in use, query by query. An unjudged one has the grade 0."""
        cells, leaders = Cells(table), np.asarray(cases.position)
        keys = table.hashes(cases.columns["query"])
        case = keys.replace_strict(keys[leaders], np.arange(len(cases)), default=-1).to_numpy()
        if item := cases.columns.get("item"):
            case = np.where(table.keys(item).is_null(), -1, case)
        cells.kept = case.argsort(kind="stable")[(case < 0).sum() :]
        case = case[cells.kept]
        return Dataset(
            task=Relevance(),
            target=np.fmax(amounts(cells, cases.columns["target"]), 0),
            extra={"query": leaders[case]},
            weight=take(cases.mass, case),
            unit=take(cases.unit, case),
            features=read_features(cells, feature_columns(cells, cases.layout, False)[0]),
            position=cells.kept,
            name=cases.name,
            columns=cases.columns,
            layout=cases.layout,
            notes=cases.notes,
        )

    def learner(self, of_rows: Learner, rows: Dataset, table: Table) -> "Ranker":
        return Ranker(of_rows.name, of_rows, replace(rows, features=pl.DataFrame()), table)


@dataclass(frozen=True, eq=False)
class Ranker:
    """Trains on the items of some queries, and scores the lists of others."""

    name: str
    of_rows: Learner
    rows: Dataset
    table: Table
    columns: tuple[str, ...] = ()  # of the queries' own features, it needs none

    def reading(self, table: Table, dataset: Dataset) -> "Ranker":
        return self

    def __call__(self, train: Dataset, test: Dataset) -> Model:
        known, new = self._items_of(train), self._items_of(test)
        scores = self.of_rows(known, replace(new, target=0 * new.target)).prediction
        cells, leaders = Cells(self.table), np.asarray(test.position)
        cells.kept, order = new.position, leaders.argsort()
        query = order[leaders.searchsorted(new.extra["query"], sorter=order)]
        assert isinstance(test.task, Ranking)
        custom = custom_metrics(self.table.reading)
        return Queries(test.task, cells, self.rows.columns, query, custom).model(self.name, scores)

    def _items_of(self, queries: Dataset) -> Dataset:
        chosen = np.isin(self.rows.extra["query"], np.asarray(queries.position))
        return self.rows.take(np.flatnonzero(chosen))
