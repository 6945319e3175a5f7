"""A task's ability to be estimated without labels, and the forecasts that its estimator makes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np

from fitproof.data.ability import Ability
from fitproof.data.dataset import Model
from fitproof.stats.arrays import sample_rows
from fitproof.stats.metrics import Metric
from fitproof.stats.points import point_value
from fitproof.stats.rows import Array, Rows
from fitproof.unlabelled.expectation import (
    MOST_OPTIONS,
    Expectation,
    Inputs,
    expected_values,
    realised_values,
)
from fitproof.unlabelled.learner import Recipe

_MOST_CELLS = 4_000_000  # rows x options x scores, for one period
_NEGLIGIBLE = 0.005  # a share of rows outside the reference


class Estimator(Protocol):
    """A way to estimate without labels, fitted on the reference."""

    def predict(self, inputs: Inputs) -> Array:
        """What it learns of each row, of shape (outputs, rows)."""

    def expect(self, inputs: Inputs, learnt: Array, allowed: Array | None = None) -> Expectation:
        """The outcomes that could come. It may use only the `allowed` rows of the reference."""


class Estimation(Ability, ABC):
    """A task without it is monitored only where labels have arrived."""

    module = "estimation"
    purpose = "be estimated without labels"
    stored_as: ClassVar[Any]  # the tagged `msgspec.Struct` that `fit` returns

    @abstractmethod
    def check_method(self, method: str, model: Model) -> None:
        """Raise an `InputError` if that --method does not suit this task and model."""

    @abstractmethod
    def fit(
        self, sample: Inputs, folds: Array, model: Model, recipe: Recipe
    ) -> tuple[Estimator, Array]:
        """A model of the outcome, and its cross-validated prediction for each row."""

    @abstractmethod
    def loss(self, rows: Rows) -> Array:
        """Each row's error, by which segments are found for reweighting."""


@dataclass(frozen=True, eq=False)
class Validation:
    """Each metric on a period's labelled rows, beside what was expected of those rows."""

    realised: Array
    expected: Array
    rows: float  # effective
    inside: tuple[float, float]  # those two for the primary metric, without the rows outside


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each metric's label-free value, and the variance that one row's label gives it."""

    expected: Array
    noise: Array
    rows: float  # effective
    check: Validation | None = None
    reference_rows: float | None = None  # for reweighting: see `Expectation`
    unmatched: float = 0.0


def forecast(
    estimator: Estimator,
    metrics: Sequence[Metric],
    inputs: Inputs,
    labelled: Array,
    outside: Array,
    learnt: Array | None = None,
    allowed: Array | None = None,
) -> Forecast:
    """One period. A backtest says what was `learnt` without it, and which rows are `allowed`."""
    classes = len(inputs.rows.classes)
    most = _MOST_CELLS // (min(classes, MOST_OPTIONS) * max(classes, 10) or 100)

    def bounded(chosen: Array) -> Array:
        return (rows := np.flatnonzero(chosen))[sample_rows(len(rows), most)]

    def expect(rows: Array) -> Expectation:
        chosen = inputs if len(rows) == len(inputs) else inputs.take(rows)
        predicted = estimator.predict(chosen) if learnt is None else learnt[:, rows]
        return estimator.expect(chosen, predicted, allowed)

    whole = expect(bounded(np.ones(len(inputs), bool)))
    (expected, noise), check = expected_values(metrics, whole), None
    if free := [at for at, metric in enumerate(metrics) if not metric.needs_labels]:
        called = replace(inputs.rows, target=inputs.rows.prediction)
        expected[free], noise[free] = realised_values([metrics[at] for at in free], called), 0
    if labelled.any():
        rows = bounded(labelled)
        part = whole if labelled.all() else expect(rows)
        on_labelled = expected if part is whole else expected_values(metrics, part)[0]
        realised = realised_values(metrics, inputs.rows.take(rows))
        inside = float(realised[0]), float(on_labelled[0])
        if outside[rows].all():
            inside = np.nan, np.nan
        elif outside[rows].mean() > _NEGLIGIBLE:
            rows = rows[~outside[rows]]
            foreseen = expected_values(metrics[:1], expect(rows))[0][0]
            inside = point_value(metrics[0], inputs.rows.take(rows)), float(foreseen)
        check = Validation(realised, on_labelled, part.effective_rows, inside)
    size = whole.effective_rows
    return Forecast(expected, noise, size, check, whole.reference_rows, whole.unmatched)
