"""Models of a row's outcome given its prediction and, for some methods, its features."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
from scipy import special

from fitproof.analyses.drift.columns import LOW, WIDTH, mid_ranks
from fitproof.analyses.unlabelled.boosting import Trees, boost
from fitproof.analyses.unlabelled.expectation import Expectation, Inputs
from fitproof.analyses.unlabelled.learning import Problem, ridge, waves
from fitproof.stats.arrays import quantiles
from fitproof.stats.rows import Array, Rows

MOST_OPTIONS = 10  # classes that a row is given a chance of; beyond that they are drawn
_KNOTS = np.array([0, 0.01, 0.04, *np.arange(1, 10) / 10, 0.96, 0.99, 1])
_STRATA = np.array([0, 0.2, 0.4, 0.6, 0.75, 0.87, 0.95, 0.985, 0.997, 1])
_SUREST = 1e-5
_MOST_COLUMNS, _MOST_LEVELS = 30, 16


@dataclass(frozen=True)
class Recipe:
    """The corrections that follow calibration, and the columns they may use."""

    ordered: Array
    usable: Array
    additive: bool
    boosted: bool
    seed: int


@dataclass(frozen=True, eq=False)
class Learner:
    """A calibration curve for each output, plus an effect for each bin, plus trees."""

    knots: list[Array]
    curves: list[Array]
    columns: Array  # those that the effects and trees read
    blind: Array  # (columns, bins): empty or unreadable cells, where the reference had none
    effects: Array | None = None  # (columns, outputs, bins)
    trees: Trees | None = None

    def predict(self, signals: Array, codes: Array) -> Array:
        guess = np.array(
            [np.interp(*own) for own in zip(signals, self.knots, self.curves, strict=True)]
        )
        if not len(self.columns):
            return guess
        codes, more = codes[self.columns], np.zeros(guess.shape, np.float32)
        if self.effects is not None:
            for effect, own in zip(self.effects, codes, strict=True):
                more += effect.take(own, axis=1)
        if self.trees is not None:
            more += self.trees.predict(codes)
        for blind, own in zip(self.blind, codes, strict=True):
            if own.min() < LOW:  # such a row has only its prediction to go by
                more[:, blind[own]] = 0
        return guess + more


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
    learner, held_out = _learn(problem, signals, None if probabilistic else usual, inputs, recipe)
    if probabilistic:  # beyond the reference's scores, carry on parallel to them
        ends = special.logit([_SUREST / 2, 1 - _SUREST / 2])
        for at, (knots, curve) in enumerate(zip(learner.knots, learner.curves, strict=True)):
            learner.knots[at] = np.insert(ends, 1, knots)
            learner.curves[at] = np.insert(ends + (curve - knots)[[0, -1]], 1, curve)
    return ClassModel(learner, probabilistic), special.expit(held_out)


def fit_losses(inputs: Inputs, folds: Array, recipe: Recipe) -> tuple[LossModel, Array]:
    rows, weight = inputs.rows, inputs.mass / inputs.mass.mean()
    error = rows.prediction - rows.target
    unit = float(np.average(np.abs(error), weights=weight))
    sizes = np.abs(error)[None] / (unit or 1)
    signals, zero = rows.prediction[None], np.zeros((1, 1))
    problem = Problem(sizes + 1e-3, weight, folds, sizes=True)
    size, expected = _learn(problem, signals, zero, inputs, recipe)
    expected = np.exp(expected)
    multiples = (sizes / expected)[0]
    stake = weight * multiples + 1e-9
    problem = Problem((error > 0)[None] * 1.0, stake / stake.mean(), folds)
    side, over = _learn(problem, signals, zero, inputs, replace(recipe, boosted=False))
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


def _learn(
    problem: Problem, signals: Array, start: Array | None, inputs: Inputs, recipe: Recipe
) -> tuple[Learner, Array]:
    """`start` is a constant for each output; without it, the signals are the first guess."""
    fitted = [
        _calibrate(problem.output(at), signal, None if start is None else start[at, 0])
        for at, signal in enumerate(signals)
    ]
    knots, curves = [own for own, _ in fitted], [own[-1] for _, own in fitted]
    # (folds + 1, outputs, rows): what the models without each fold, and that with all, now guess
    guesses = np.array(
        [
            [np.interp(signal, own, curve) for curve in by_fold]
            for signal, (own, by_fold) in zip(signals, fitted, strict=True)
        ],
        np.float32,
    ).swapaxes(0, 1)
    wanted = recipe.usable & (recipe.additive or recipe.boosted)
    columns = _telling_columns(inputs.codes, problem, guesses[-1], np.flatnonzero(wanted))
    codes, ordered = inputs.codes[columns], recipe.ordered[columns]
    counts = np.array([np.bincount(own, minlength=WIDTH) for own in codes]).reshape(-1, WIDTH)
    learner = Learner(knots, curves, columns, (counts == 0) & (np.arange(WIDTH) < LOW))
    if recipe.additive and len(columns):
        effects = _additive(codes, counts, ordered, problem, guesses[-1])
        for effect, own in zip(effects, codes, strict=True):
            guesses += effect.take(own, axis=-1)
        learner = replace(learner, effects=effects[:, -1])
    held_out = np.empty(guesses.shape[1:])
    for guess, rows in zip(guesses, problem.held_out, strict=False):
        held_out[:, rows] = guess[:, rows]
    if recipe.boosted and len(columns):
        trees, corrections = boost(codes, ordered, problem, guesses[:-1], recipe.seed)
        learner, held_out = replace(learner, trees=trees), held_out + corrections
    return learner, held_out


def _calibrate(problem: Problem, signal: Array, start: float | None) -> tuple[Array, Array]:
    """Knots, and the curve's height at each: without each fold, then with all."""
    knots = np.unique(quantiles(signal, _KNOTS))
    places = np.searchsorted(np.sort(signal), knots) / len(signal)
    first = knots if start is None else np.full(len(knots), start)
    slope = (knots - signal.mean()) / (signal.std() or 1) * (start is None)
    shapes = np.column_stack([np.ones(len(knots)), slope, waves(places, 8)])
    basis = np.column_stack([np.interp(signal, knots, shape) for shape in shapes.T])
    found = ridge(basis, problem, np.interp(signal, knots, first)[None], converge=True)
    return knots, first + found @ shapes.T


def _telling_columns(codes: Array, problem: Problem, guess: Array, usable: Array) -> Array:
    """Of many columns, those along which the guess misses most."""
    if len(usable) <= _MOST_COLUMNS:
        return usable
    gradient, curvature = (part[-1] for part in problem.slopes(guess))
    telling = []
    for own in codes[usable]:
        pull, firmness = (np.bincount(own, values) for values in (gradient, curvature))
        bins = np.count_nonzero(firmness)
        telling.append(((pull**2 / (firmness + 1)).sum() - bins) / np.sqrt(bins))
    return np.sort(usable[np.argsort(telling)[-_MOST_COLUMNS:]])


def _additive(codes: Array, counts: Array, ordered: Array, problem: Problem, guess: Array) -> Array:
    """Effects of shape (columns, folds + 1, outputs, bins): smooth for numbers, else by level."""
    shapes = []
    for own, is_ordered in zip(counts, ordered, strict=True):
        apart = own[:LOW] if is_ordered else own
        levels = np.argsort(-apart, kind="stable")[: min(np.count_nonzero(apart), _MOST_LEVELS)]
        shape = np.eye(WIDTH)[:, levels] * 2
        if is_ordered:
            shape = np.hstack([waves(mid_ranks(own), 6), shape])
        shapes.append((shape - own @ shape / own.sum()).astype(np.float32))
    basis = np.hstack([shape[own] for shape, own in zip(shapes, codes, strict=True)])
    found = np.stack(
        [
            ridge(basis, problem.output(at), own[None], converge=False)
            for at, own in enumerate(guess)
        ],
        axis=1,
    )
    parts = np.split(found, np.cumsum([shape.shape[1] for shape in shapes])[:-1], axis=-1)
    return np.array([part @ s.T for part, s in zip(parts, shapes, strict=True)], np.float32)
