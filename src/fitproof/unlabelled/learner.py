"""A learner in stages: calibrate a signal, add each column's effect, boost, calibrate again."""

from dataclasses import dataclass

import numpy as np

from fitproof.drift.columns import LOW, WIDTH, bin_counts, mid_ranks
from fitproof.parallel import in_parallel
from fitproof.stats.arrays import quantiles
from fitproof.stats.rows import Array
from fitproof.unlabelled.boosting import Trees, boost
from fitproof.unlabelled.expectation import Inputs
from fitproof.unlabelled.ridge import Problem, ridge, waves

_KNOTS = np.array([0, 0.01, 0.04, *np.arange(1, 10) / 10, 0.96, 0.99, 1])
_MOST_COLUMNS, _MOST_LEVELS = 30, 16
_STRENGTHS = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0]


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
    bends: list[Array]  # what the curves gain once the columns are allowed for
    parallel: bool  # beyond the knots, a curve runs parallel to the signal instead of level
    columns: Array  # those that the effects and trees read
    blind: Array  # (columns, bins): empty or unreadable cells, where the reference had none
    effects: Array | None = None  # (columns, outputs, bins)
    trees: Trees | None = None
    strength: float = 1.0  # of all that the columns add

    def predict(self, signals: Array, codes: Array) -> Array:
        both = zip(signals, self.knots, self.curves, self.bends, strict=True)
        guess, more = np.stack([_along(s, knots, np.array(pair)) for s, knots, *pair in both], 1)
        if self.parallel:
            least, most = np.array([knots[[0, -1]] for knots in self.knots]).T[..., None]
            guess += signals - signals.clip(least, most)
        if not (len(self.columns) and self.strength):
            return guess
        codes, more = codes[self.columns], more.astype(np.float32)
        if self.effects is not None:
            for effect, bins in zip(self.effects, codes, strict=True):
                more += effect.take(bins, axis=1)
        if self.trees is not None:
            more += self.trees.predict(codes)
        for blind, bins in zip(self.blind, codes, strict=True):
            if bins.min() < LOW:  # such a row has only its prediction to go by
                more[:, blind[bins]] = 0
        return guess + self.strength * more


def learn(
    problem: Problem, signals: Array, start: Array | None, inputs: Inputs, recipe: Recipe
) -> tuple[Learner, Array]:
    """`start` is a constant for each output; without it, the signals are the first guess."""
    knots = [np.unique(quantiles(signal, _KNOTS)) for signal in signals]
    curves = [cuts if start is None else 0 * cuts + start[at] for at, cuts in enumerate(knots)]
    first = signals if start is None else 0 * signals + start
    # (folds + 1, outputs, rows): what the models without each fold, and that with all, now guess
    guesses = np.repeat(first[None], len(problem.held_out) + 1, axis=0).astype(np.float32)

    def calibrate(guess: Array) -> None:
        def one(at: int) -> None:
            signal, points = signals[at], knots[at]
            steps = _calibration(problem.output(at), signal, points, guess[at], start is None)
            guesses[:, at] += _along(signal, points, steps)
            curves[at] = curves[at] + steps[-1]

        in_parallel(one, range(len(signals)), signals.shape[1])

    def held_out() -> Array:
        places = np.searchsorted(np.unique(problem.folds), problem.folds)
        return np.take_along_axis(guesses, places[None, None], axis=0)[0]

    calibrate(first)
    wanted = recipe.usable & (recipe.additive or recipe.boosted)
    columns = _screened_columns(inputs.codes, problem, guesses[-1], np.flatnonzero(wanted))
    codes, ordered = inputs.codes[columns], recipe.ordered[columns]
    counts = bin_counts(codes)
    plain, calibrated, effects, trees = list(curves), held_out(), None, None
    if recipe.additive and len(columns):
        by_fold = _additive(codes, counts, ordered, problem, guesses[-1])
        for effect, bins in zip(by_fold, codes, strict=True):
            guesses += effect.take(bins, axis=-1)
        effects = by_fold[:, -1]
    if recipe.boosted and len(columns):
        trees, corrections = boost(codes, ordered, problem, guesses[:-1], recipe.seed)
        guesses += corrections
    if len(columns):  # features that go with the signal have bent the curve
        calibrate(held_out())
    blind = (counts == 0) & (np.arange(WIDTH) < LOW)
    bends = [after - before for after, before in zip(curves, plain, strict=True)]
    from_columns = held_out() - calibrated
    strength = _lasting_strength(problem, calibrated, from_columns) if len(columns) else 0.0
    learner = Learner(knots, plain, bends, start is None, columns, blind, effects, trees, strength)
    return learner, calibrated + strength * from_columns


def _lasting_strength(problem: Problem, guess: Array, correction: Array) -> float:
    """The share of a correction whose mean gain over the folds, less its standard error, is best.

    Rows of one period err together, so a gain in many rows may still be the luck of one stretch.
    """
    if problem.sizes:  # their gains are too skewed for a standard error
        return 1.0
    losses = []
    for rows in problem.held_out:
        fold, start, step = problem.take(rows), guess[:, rows], correction[:, rows]
        losses.append([fold.loss(start + strength * step) for strength in _STRENGTHS])
    gains = np.array(losses)[:, :1] - losses
    return _STRENGTHS[(gains.mean(0) - gains.std(0, ddof=1) / np.sqrt(len(gains))).argmax()]


def _along(signal: Array, knots: Array, curves: Array) -> Array:
    """`np.interp` for several curves through the same knots, with one search among those."""
    place = np.interp(signal, knots, np.arange(len(knots)))
    left = place.astype(np.intp)
    rises = np.diff(curves, append=curves[:, -1:]).take(left, axis=1)
    rises *= place - left
    return np.add(rises, curves.take(left, axis=1), out=rises)


def _calibration(
    problem: Problem, signal: Array, knots: Array, guess: Array, linear: bool
) -> Array:
    """What to add to the guess at each knot: without each fold, then with all."""
    places = np.searchsorted(np.sort(signal), knots) / len(signal)
    slope = (knots - signal.mean()) / (signal.std() or 1) * linear
    shapes = np.column_stack([np.ones(len(knots)), slope, waves(places, 8)])
    basis = _along(signal, knots, shapes.T).T
    return ridge(basis, problem, guess[None], converge=True) @ shapes.T


def _screened_columns(codes: Array, problem: Problem, guess: Array, usable: Array) -> Array:
    """Of many columns, those along which the guess misses most."""
    if len(usable) <= _MOST_COLUMNS:
        return usable
    gradient, curvature = (part[-1] for part in problem.slopes(guess))
    scores = []
    for column in codes[usable]:
        gradient_sum, curvature_sum = np.bincount(column, gradient), np.bincount(column, curvature)
        bins = np.count_nonzero(curvature_sum)
        scores.append(((gradient_sum**2 / (curvature_sum + 1)).sum() - bins) / np.sqrt(bins))
    return np.sort(usable[np.argsort(scores)[-_MOST_COLUMNS:]])


def _additive(codes: Array, counts: Array, ordered: Array, problem: Problem, guess: Array) -> Array:
    """Effects of shape (columns, folds + 1, outputs, bins): smooth for numbers, else by level."""
    shapes = []
    for bins, is_ordered in zip(counts, ordered, strict=True):
        apart = bins[:LOW] if is_ordered else bins
        levels = np.argsort(-apart, kind="stable")[: min(np.count_nonzero(apart), _MOST_LEVELS)]
        shape = np.eye(WIDTH)[:, levels] * 2
        if is_ordered:
            shape = np.hstack([waves(mid_ranks(bins), 6), shape])
        shapes.append((shape - bins @ shape / bins.sum()).astype(np.float32))
    basis = np.hstack([shape[bins] for shape, bins in zip(shapes, codes, strict=True)])

    def fit(at: int) -> Array:
        return ridge(basis, problem.output(at), guess[at : at + 1], converge=False)

    coefficients = np.stack(in_parallel(fit, range(len(guess)), basis.size), axis=1)
    parts = np.split(coefficients, np.cumsum([shape.shape[1] for shape in shapes])[:-1], axis=-1)
    return np.array([part @ s.T for part, s in zip(parts, shapes, strict=True)], np.float32)
