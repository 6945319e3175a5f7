"""Models of a row's outcome given its prediction and, for some methods, its features."""

from dataclasses import replace

import msgspec
import numpy as np
from scipy import special

from fitproof.stats.rows import Array, Rows
from fitproof.unlabelled.expectation import Expectation, Inputs
from fitproof.unlabelled.learner import Learner, Recipe, learn
from fitproof.unlabelled.ridge import Problem

MOST_OPTIONS = 10  # classes that a row is given a chance of; beyond that they are drawn
_STRATA = np.array([0, 0.2, 0.4, 0.6, 0.75, 0.87, 0.95, 0.985, 0.997, 1])
_SHARES, _SIGNS = np.diff(_STRATA), np.array([[-1], [1]])  # outcomes below, then above
_RANGE_ROWS, _MOST_RANGES = 500, 12
_SUREST = 1e-5


class ClassModel(msgspec.Struct, tag=True):
    """The chance of each class."""

    learner: Learner
    probabilistic: bool

    def predict(self, inputs: Inputs) -> Array:
        signals = _class_signals(inputs.rows, self.probabilistic)
        return special.expit(self.learner.predict(signals, inputs.codes))

    def expect(self, inputs: Inputs, learnt: Array) -> Expectation:
        chance = np.vstack([1 - learnt, learnt]) if len(learnt) == 1 else learnt / learnt.sum(0)
        if len(chance) <= MOST_OPTIONS:
            classes = np.tile(np.arange(len(chance), dtype=np.int8), len(inputs))
            return Expectation.of(inputs, classes, chance.T)
        start = np.random.default_rng(0).random(len(inputs))
        below = chance.cumsum(0)[:-1]
        drawn = [(below < (start + at) / MOST_OPTIONS).sum(0) for at in range(MOST_OPTIONS)]
        even = np.full((len(inputs), MOST_OPTIONS), 1 / MOST_OPTIONS)
        return Expectation.of(inputs, np.column_stack(drawn), even)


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

    def expect(self, inputs: Inputs, learnt: Array) -> Expectation:
        (size, over), prediction = learnt, inputs.rows.prediction
        ranges = np.searchsorted(self.cuts, prediction)
        odds = np.column_stack([over, 1 - over]) / self.means[ranges]
        total = odds.sum(1)
        signed = self.multiples.reshape(len(self.means), -1, len(_SHARES)) * _SIGNS
        targets = signed.reshape(len(signed), -1).take(ranges, axis=0)
        targets *= (size * total)[:, None]
        targets += prediction[:, None]
        chance = np.outer(odds / total[:, None], _SHARES).reshape(targets.shape)
        return Expectation.of(inputs, np.maximum(targets, self.lowest, out=targets), chance)


def fit_classes(
    inputs: Inputs, folds: Array, probabilistic: bool, recipe: Recipe
) -> tuple[ClassModel, Array]:
    """The model, and what it says of each reference row without having seen that row's fold."""
    rows, weight = inputs.rows, inputs.mass / inputs.mass.mean()
    targets = (_modelled(rows)[:, None] == rows.target).astype(np.float32)
    signals = _class_signals(rows, probabilistic)
    usual = special.logit((targets @ weight + 0.5) / (len(rows) + 1))[:, None]
    problem = Problem(targets, weight, folds)
    learner, held_out = learn(problem, signals, None if probabilistic else usual, inputs, recipe)
    return ClassModel(learner, probabilistic), special.expit(held_out)


def fit_losses(inputs: Inputs, folds: Array, recipe: Recipe) -> tuple[LossModel, Array]:
    rows, weight = inputs.rows, inputs.mass / inputs.mass.mean()
    error = rows.prediction - rows.target
    unit = float(np.average(np.abs(error), weights=weight))
    sizes = np.abs(error)[None] / (unit or 1) + 1e-3
    prediction, zero = rows.prediction[None], np.zeros((1, 1))
    typical = float(np.average(np.abs(rows.target), weights=weight)) if rows.task.skewed else None
    problem = Problem(sizes, weight, folds, sizes=True)
    signal, start = _size_signal(prediction, typical), None if typical else zero
    size, expected = learn(problem, signal, start, inputs, recipe)
    expected = np.exp(expected[0])
    multiples = sizes[0] / expected
    stake = weight * multiples + 1e-9
    problem = Problem((error > 0)[None] * 1.0, stake / stake.mean(), folds)
    side, over = learn(problem, prediction, zero, inputs, replace(recipe, boosted=False))
    count = min(len(rows) // _RANGE_ROWS, _MOST_RANGES)
    cuts = np.unique(np.quantile(prediction, np.arange(1, count) / count)).tolist()
    cells = 2 * np.searchsorted(cuts, rows.prediction) + (error <= 0)
    each = (cells == cell for cell in range(2 * len(cuts) + 2))
    strata = np.array([_stratum_means(multiples[at], (weight * expected)[at]) for at in each])
    strata = strata.reshape(-1, 2, len(_SHARES))
    least = float(rows.target.min())
    lowest = least / 2 if least >= 0 else -np.inf
    model = LossModel(size, side, unit, strata, strata @ _SHARES, cuts, lowest, typical)
    return model, np.vstack([unit * expected, special.expit(over)])


def _size_signal(prediction: Array, typical: float | None) -> Array:
    """For skewed outcomes, the log of the spread that Tweedie's power of 1.5 would give."""
    return 0.75 * np.log(0.1 + prediction.clip(min=0) / typical) if typical else prediction


def _stratum_means(values: Array, weight: Array) -> Array:
    if not weight.any():
        return np.ones(len(_SHARES))
    order = np.argsort(values)
    mass, sums = (np.append(0, part[order].cumsum()) for part in (weight, weight * values))
    return np.diff(np.interp(_STRATA * mass[-1], mass, sums)) / np.diff(_STRATA * mass[-1])


def _modelled(rows: Rows) -> Array:
    return np.arange(rows.task.kind == "binary", len(rows.task.classes))


def _class_signals(rows: Rows, probabilistic: bool) -> Array:
    if rows.score is None:
        return (_modelled(rows)[:, None] == rows.prediction) * 1.0
    scores = np.atleast_2d(rows.score.T)
    return special.logit(scores.clip(_SUREST, 1 - _SUREST)) if probabilistic else scores
