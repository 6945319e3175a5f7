"""What a kind of task must say before a model of it can be run, trained or explained."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any, Protocol

import numpy as np
import polars as pl

from fitproof.data.ability import Ability
from fitproof.data.dataset import Dataset, Model
from fitproof.data.features.bins import Feature
from fitproof.io.table import Table
from fitproof.models.adapter import Adapter
from fitproof.models.frames import Frame
from fitproof.results.findings import Evidence
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Rows


class Learner(Protocol):
    """Fits a fresh model on some rows, and predicts others."""

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> tuple[str, ...]: ...

    def reading(self, table: Table, dataset: Dataset) -> "Learner":
        """The same learner, for data sets whose `position` is in this table."""

    def __call__(self, train: Dataset, test: Dataset) -> Model: ...


class Modelling(Ability, ABC):
    """Running a model (--model), and training one (`crossval`, `backtest`, the linear baseline)."""

    module = "modelling"
    purpose = "run or train a model. Give the model's stored predictions instead"

    @abstractmethod
    def read(
        self,
        values: Array,
        predictor: Adapter,
        threshold: float | None = None,
        like: Model | None = None,
        inputs: Frame = None,
    ) -> tuple[Model, list[str]]:
        """Validate and encode what a model returned, with a note of each default that was applied.

        The values are read as the model's earlier ones were, `like`. If the `inputs` that gave
        them are passed, the model may be asked more about those rows.
        """

    def predict(
        self,
        inputs: Frame,
        predictor: Adapter,
        threshold: float | None = None,
        like: Model | None = None,
    ) -> tuple[Model, list[str]]:
        """Run a model on its inputs, and `read` what it returns."""
        started = perf_counter()
        values = predictor.scores(inputs)
        speed = len(values) / (perf_counter() - started)
        model, notes = self.read(values, predictor, threshold, like, inputs)
        columns = predictor.columns if predictor.inputs else None
        return replace(model, speed=speed, inputs=columns), notes

    def predict_like(
        self, frames: Iterable[Frame], predictor: Adapter, like: Model, labels: bool = True
    ) -> Model:
        """Predict more inputs, given in parts, on the terms of earlier predictions.

        Without `labels`, a model that has scores need not be asked for its own labels.
        """
        values = np.concatenate(list(map(predictor.scores, frames)))
        return self.read(values, predictor, like=like)[0]

    def caveats(self, dataset: Dataset, predictor: Adapter) -> Evidence:
        """What has to be said of running this model on this data."""
        return Evidence()

    def as_of(self, dataset: Dataset, cutoffs: Array) -> Dataset:
        """The data set of a backtest, given the last time that each row's model was trained on."""
        return dataset

    def training_target(self, target: Array, estimator: Any) -> Array:
        """The outcomes in the form that an estimator's `fit` gets."""
        return target.copy()

    def fit_metadata(self, train: Dataset, estimator: Any) -> dict[str, Array | None]:
        """Further arguments, by keyword, for an estimator whose `fit` takes them."""
        return {}

    def strata(self, target: Array) -> Array | None:
        """The class of each row, if folds should hold the classes in equal shares."""
        return None

    def check_features(self, features: Sequence[Feature], target: Array) -> Evidence:
        """What has to be said of features that a model gets though nobody named them."""
        return Evidence()

    def prediction_columns(self, model: Model) -> list[pl.Series]:
        """A model's predictions, under names by which `evaluate` knows them."""
        return [self.task.column(f"prediction_{model.name}", model.prediction)]

    @abstractmethod
    def fit_linear(self, inputs: Array, target: Array, weight: Array, penalty: Array) -> Array:
        """The coefficients of a linear model, each with its L2 `penalty`.

        `inputs` has shape (terms, rows), and the result (terms, outputs).
        """

    @abstractmethod
    def read_linear(self, name: str, outputs: Array, threshold: float | None) -> Model:
        """The predictions of a linear model from its scores (outputs, rows), which may change."""

    @abstractmethod
    def noiseless_target(self, signal: Array) -> Array:
        """Outcomes that follow from one number for each row."""

    @abstractmethod
    def skill_metric(self, fits: Sequence[Model]) -> tuple[Metric, float]:
        """A metric of these predictions whose best value is 1, and its value without skill."""


class CaseTraining(Ability, ABC):
    """Where a case is several rows, a model scores those, and learns them as a task of its own."""

    module = "training"
    purpose = "run or train a model on the rows of its cases"

    @abstractmethod
    def scores(self, values: Array, predictor: Adapter) -> Array:
        """One number for each row, from what a model returned."""

    @abstractmethod
    def rows(self, cases: Dataset, table: Table) -> Dataset:
        """The rows of these cases, with their features and the outcomes to learn."""

    @abstractmethod
    def learner(self, of_rows: Learner, rows: Dataset, table: Table) -> Learner:
        """A learner of cases, from one of their `rows`."""


def strata_of(dataset: Dataset) -> Array | None:
    """The class of each case, if folds should hold the classes in equal shares."""
    modelling = Modelling.of(dataset.task)
    return modelling.strata(dataset.target) if modelling else None


class Response(Ability, ABC):
    """A model's predictions as the numbers that `explain` explains."""

    module = "response"
    purpose = "be explained. Use `evaluate` to see where the model fails"

    @property
    def outputs(self) -> tuple[str | None, ...]:
        """The name of each column of `values`. A single column has none."""
        return (None,)

    @property
    def ordered(self) -> bool:
        """Whether a prediction can be said to rise or fall."""
        return True

    def values(self, model: Model) -> Array:
        """The response, of shape (rows, outputs)."""
        values = model.prediction if model.score is None else model.score
        return values.reshape(len(values), -1).astype(float, copy=False)

    def level(self, values: Array) -> Array:
        """An `ordered` response as one number: the last axis, that of the outputs, is dropped."""
        return values[..., 0]

    def main_outputs(self, dataset: Dataset, most: int) -> Array:
        """The positions of the outputs that matter most, in that order."""
        return np.array([0])

    @abstractmethod
    def title(self, model: Model, target: str) -> str:
        """What `values` holds, as the title of an axis."""

    @abstractmethod
    def residuals(self, rows: Rows, model: Model, output: int) -> Array | None:
        """Outcome minus expectation in one output, or None if the model states no expectation."""

    def negligible_variance(self, target: Array, output: int) -> float:
        """The variance below which a predictable part of an output's residuals does no harm."""
        return 0.0

    def decides(self, model: Model) -> bool:
        """Whether the model's predictions are decisions, which noise can flip."""
        return False

    def imitated_by_label(self, model: Model) -> bool:
        """Whether a surrogate should imitate the model's labels instead of its one output."""
        return False

    def coefficient_sign(self, predictor: Adapter) -> int:
        """-1 if the response falls as a linear model's single score rises, and else 1."""
        return 1
