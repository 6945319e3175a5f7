"""Models of a row's outcome given its prediction and, for some methods, its features."""

from dataclasses import replace

import msgspec
import numpy as np
from scipy import special

from fitproof.analyses.monitoring.estimators.expectation import Expectation, Inputs
from fitproof.analyses.monitoring.estimators.learner import Learner, Recipe, learn
from fitproof.analyses.monitoring.estimators.ridge import Problem
from fitproof.stats.rows import Array, Rows

MOST_OPTIONS = 10  # classes that a row is given a chance of; beyond that they are drawn
_STRATA = np.array([0, 0.2, 0.4, 0.6, 0.75, 0.87, 0.95, 0.985, 0.997, 1])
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
    """The size of the error, the side on which it falls, and how errors scatter about that."""

    size: Learner
    side: Learner
    unit: float
    multiples: Array  # of the expected size, one for each of the strata

    def predict(self, inputs: Inputs) -> Array:
        size, side = (
            learner.predict(inputs.rows.prediction[None], inputs.codes)
            for learner in (self.size, self.side)
        )
        return np.vstack([self.unit * np.exp(size), special.expit(side)])

    def expect(self, inputs: Inputs, learnt: Array) -> Expectation:
        size, over = learnt[:, :, None]
        errors, shares = size * self.multiples, np.diff(_STRATA)
        prediction = inputs.rows.prediction[:, None]
        targets = np.hstack([prediction - errors, prediction + errors])
        return Expectation.of(inputs, targets, np.hstack([over * shares, (1 - over) * shares]))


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
    sizes = np.abs(error)[None] / (unit or 1)
    signals, zero = rows.prediction[None], np.zeros((1, 1))
    problem = Problem(sizes + 1e-3, weight, folds, sizes=True)
    size, expected = learn(problem, signals, zero, inputs, recipe)
    expected = np.exp(expected)
    multiples = (sizes / expected)[0]
    stake = weight * multiples + 1e-9
    problem = Problem((error > 0)[None] * 1.0, stake / stake.mean(), folds)
    side, over = learn(problem, signals, zero, inputs, replace(recipe, boosted=False))
    strata = _stratum_means(multiples, weight * expected[0])
    return LossModel(size, side, unit, strata), np.vstack([unit * expected, special.expit(over)])


def _stratum_means(values: Array, weight: Array) -> Array:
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
