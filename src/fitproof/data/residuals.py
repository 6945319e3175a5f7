"""The part of a model's errors that its predictions do not explain, in which units show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitproof.data.ability import Ability
from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Settings
from fitproof.stats.metrics.declaration import listed
from fitproof.stats.rows import Array
from fitproof.stats.separation import ranks
from fitproof.stats.tallies import Sums


@dataclass(frozen=True, eq=False)
class Signal:
    """Something that estimates are made of, and what the predictions say of it."""

    values: Array
    basis: Array  # (rows, terms)

    @cached_property
    def residuals(self) -> Array:
        fitted = np.linalg.lstsq(self.basis.T @ self.basis, self.values @ self.basis)[0]
        residuals = self.values - self.basis @ fitted
        return residuals * (residuals.std() > 1e-6 * self.values.std())  # or mere rounding

    def take(self, rows: Array) -> "Signal":
        return (
            self if len(rows) == len(self.values) else Signal(self.values[rows], self.basis[rows])
        )


class Residuals(Ability):
    """By default an outcome is one number. A task without one is judged by a metric's terms."""

    module = "residuals"
    purpose = "show its units"

    def outcome(self, dataset: Dataset) -> Array | None:
        """One number for each case's outcome."""
        return None if dataset.outcome is None else dataset.target * 1.0

    def signals(self, dataset: Dataset, model: Model) -> list[Signal]:
        """The size of a model's error, and then any outcomes, whose residuals are the error."""
        if (outcome := self.outcome(dataset)) is None:
            return self._terms(dataset, model)
        predicted = model.prediction if model.score is None else model.score
        basis = smooth_basis(predicted)
        error = outcome - (ranks(predicted) if model.ranking_only else predicted)
        return [Signal(np.sqrt(np.abs(error)), basis), Signal(outcome, basis)]

    def _terms(self, dataset: Dataset, model: Model) -> list[Signal]:
        for metric in listed(self.task.metrics(Settings())):
            if isinstance(metric.tally, Sums):
                values = metric.tally.terms[0](dataset.rows(model)) * 1.0
                if np.isfinite(values).all():
                    return [Signal(values, np.ones((len(values), 1)))]
        return []


def residuals_of(dataset: Dataset) -> Residuals:
    return Residuals.of(dataset.task) or Residuals(dataset.task)


def smooth_basis(values: Array) -> Array:
    """Terms whose sums give the smooth functions of some values."""
    centred = values - values.mean()
    return np.column_stack(
        [np.vander(2 * ranks(values) - 1, 6, True), centred / (centred.std() or 1)]
    )
