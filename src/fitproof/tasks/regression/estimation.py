"""A regression's performance without labels, from a model of the size and side of its errors."""

from dataclasses import replace

import msgspec
import numpy as np
from scipy import special

from fitproof.data.dataset import Model
from fitproof.errors import InputError
from fitproof.stats.rows import Array, Rows
from fitproof.tasks.regression.task import Regression
from fitproof.unlabelled.estimation import Estimation
from fitproof.unlabelled.expectation import Expectation, Inputs
from fitproof.unlabelled.learner import Learner, Recipe, learn
from fitproof.unlabelled.ridge import Problem

_STRATA = np.array([0, 0.2, 0.4, 0.6, 0.75, 0.87, 0.95, 0.985, 0.997, 1])
_SHARES, _SIGNS = np.diff(_STRATA), np.array([[-1], [1]])  # outcomes below, then above
_RANGE_ROWS, _MOST_RANGES = 500, 12


class LossModel(msgspec.Struct, tag=True):
    """The size of the error, the side that it owes most to, and how errors scatter about that.

    Counts and amounts often fall a little short and seldom go far beyond. So the scatter is
    learnt for each side, in each range of predictions between the `cuts`.
    """

    size: Learner
    side: Learner
    unit: float
    multiples: Array  # (ranges, sides, strata): of the expected size
    means: Array = msgspec.field(default_factory=lambda: np.ones((1, 2)))  # over the strata
    cuts: list[float] = []
    lowest: float = -np.inf  # possible outcome
    typical: float | None = None  # the mean outcome, where errors grow with the prediction

    def predict(self, inputs: Inputs) -> Array:
        prediction = inputs.rows.prediction[None]
        size = self.size.predict(_size_signal(prediction, self.typical), inputs.codes)
        side = self.side.predict(prediction, inputs.codes)
        return np.vstack([self.unit * np.exp(size), special.expit(side)])

    def expect(self, inputs: Inputs, learnt: Array, allowed: Array | None = None) -> Expectation:
        (size, over), prediction = learnt, inputs.rows.prediction
        ranges = np.searchsorted(self.cuts, prediction)
        odds = np.column_stack([over, 1 - over]) / self.means[ranges]
        total = odds.sum(1)
        signed = self.multiples.reshape(len(self.means), -1, len(_SHARES)) * _SIGNS
        targets = signed.reshape(len(signed), -1).take(ranges, axis=0)
        targets *= (size * total)[:, None]
        targets += prediction[:, None]
        probability = np.outer(odds / total[:, None], _SHARES).reshape(targets.shape)
        return Expectation.of(inputs, np.maximum(targets, self.lowest, out=targets), probability)


class LossEstimation(Estimation, task=Regression):
    stored_as = LossModel

    def check_method(self, method: str, model: Model) -> None:
        if method == "cbpe":
            raise InputError("--method cbpe needs a classifier's scores. Use --method dle or auto.")

    def fit(
        self, sample: Inputs, folds: Array, model: Model, recipe: Recipe
    ) -> tuple[LossModel, Array]:
        rows, weight = sample.rows, sample.mass / sample.mass.mean()
        error = rows.prediction - rows.target
        unit = float(np.average(np.abs(error), weights=weight))
        sizes = np.abs(error)[None] / (unit or 1) + 1e-3
        prediction, zero = rows.prediction[None], np.zeros((1, 1))
        typical = (
            float(np.average(np.abs(rows.target), weights=weight)) if self.task.skewed else None
        )
        problem = Problem(sizes, weight, folds, sizes=True)
        signal, start = _size_signal(prediction, typical), None if typical else zero
        size, expected = learn(problem, signal, start, sample, recipe)
        expected = np.exp(expected[0])
        multiples = sizes[0] / expected
        stake = weight * multiples + 1e-9
        problem = Problem((error > 0)[None] * 1.0, stake / stake.mean(), folds)
        side, over = learn(problem, prediction, zero, sample, replace(recipe, boosted=False))
        count = min(len(rows) // _RANGE_ROWS, _MOST_RANGES)
        cuts = np.unique(np.quantile(prediction, np.arange(1, count) / count)).tolist()
        cells = 2 * np.searchsorted(cuts, rows.prediction) + (error <= 0)
        each = (cells == cell for cell in range(2 * len(cuts) + 2))
        strata = np.array([_stratum_means(multiples[at], (weight * expected)[at]) for at in each])
        strata = strata.reshape(-1, 2, len(_SHARES))
        least = float(rows.target.min())
        lowest = least / 2 if least >= 0 else -np.inf
        fitted = LossModel(size, side, unit, strata, strata @ _SHARES, cuts, lowest, typical)
        return fitted, np.vstack([unit * expected, special.expit(over)])

    def loss(self, rows: Rows) -> Array:
        return np.abs(rows.prediction - rows.target)


def _size_signal(prediction: Array, typical: float | None) -> Array:
    """For skewed outcomes, the log of the spread that Tweedie's power of 1.5 would give."""
    return 0.75 * np.log(0.1 + prediction.clip(min=0) / typical) if typical else prediction


def _stratum_means(values: Array, weight: Array) -> Array:
    if not weight.any():
        return np.ones(len(_SHARES))
    order = np.argsort(values)
    mass, sums = (np.append(0, part[order].cumsum()) for part in (weight, weight * values))
    return np.diff(np.interp(_STRATA * mass[-1], mass, sums)) / np.diff(_STRATA * mass[-1])
