"""Boosted trees on binned columns, on top of a starting guess.

Each tree asks the same question across a level, so it is a few comparisons and one look-up.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fitproof.drift.columns import WIDTH
from fitproof.parallel import in_parallel
from fitproof.stats.rows import Array
from fitproof.unlabelled.ridge import Problem

_DEPTH = 4
_RATE, _MOST_ROUNDS, _PATIENCE = 0.25, 100, 8
_PENALTY = 10.0
_WORTHWHILE = 8.0  # a smaller gain in log-likelihood is likely luck
_SEARCH_ROWS, _SEARCH_COLUMNS = 6_000, 12
_Draw: TypeAlias = tuple[Array, Array, int]  # the rows, columns and output that shape a tree


@dataclass(frozen=True, eq=False)
class Trees:
    """A question is a column, a first bin and how many more: does the row fall in those?"""

    questions: Array  # (trees, depth, 3)
    leaves: Array  # (trees, outputs, 2 ** depth)

    def predict(self, codes: Array) -> Array:
        total = np.zeros((self.leaves.shape[1], codes.shape[1]), np.float32)
        for questions, leaves in zip(self.questions.tolist(), self.leaves, strict=True):
            total += leaves.take(leaf_of(codes, questions), axis=1, mode="wrap")
        return total


def leaf_of(codes: Array, questions: list[list[int]]) -> Array:
    leaf = np.zeros(codes.shape[1], np.uint8)
    for column, first, more in questions:
        leaf += leaf
        leaf += (codes[column] - np.uint8(first) <= more).view(np.uint8)
    return leaf


def grow(codes: Array, ordered: Array, gradient: Array, curvature: Array) -> list[list[int]]:
    """The questions that gain most, level by level. Unordered columns are asked about one bin."""
    columns = len(codes)
    questions: list[list[int]] = []
    slots = codes + np.arange(columns)[:, None] * WIDTH
    tiled = [np.tile(values, columns) for values in (gradient, curvature)]
    for level in range(_DEPTH):
        leaf = leaf_of(codes, questions).astype(np.intp)
        index, size = (slots + leaf * (columns * WIDTH)).ravel(), columns * WIDTH << level
        sums = np.array([np.bincount(index, values, size) for values in tiled])
        sums = sums.reshape(2, -1, columns, WIDTH)
        below = sums.cumsum(-1)
        inside = np.where(ordered[:, None], below, sums)
        outside = below[..., -1:] - inside
        gain = np.sum([side[0] ** 2 / (side[1] + _PENALTY) for side in (inside, outside)], (0, 1))
        column, last = divmod(int(gain.argmax()), WIDTH)
        questions.append([column, 0, last] if ordered[column] else [column, last, 0])
    return questions


def boost(
    codes: Array, ordered: Array, problem: Problem, guesses: Array, seed: int
) -> tuple[Trees, Array]:
    """One model without each fold, from that fold's `guesses`, stopped where together they do best.

    Returns their average, and each row's correction by the model that never saw it.
    """
    random = np.random.default_rng(seed)
    folds, now = problem.held_out, guesses.copy()
    training = [np.setdiff1d(np.arange(codes.shape[1]), rows, True) for rows in folds]
    fitted, tested = ([problem.take(rows) for rows in side] for side in (training, folds))

    def held_out_loss() -> float:
        each = zip(tested, now, folds, strict=True)
        return sum(fold.loss(guess.take(rows, axis=1)) for fold, guess, rows in each)

    def step(drawn: tuple[int, _Draw]) -> tuple[list[list[int]], Array]:
        fold, draw = drawn
        return _step(codes, ordered, fitted[fold], now[fold], training[fold], draw)

    trees, best, kept = [], held_out_loss() - _WORTHWHILE, 0
    corrections = np.zeros(guesses.shape[1:])
    for done in range(1, _MOST_ROUNDS + 1):
        draws = [_draw(random, len(rows), len(codes), now.shape[1]) for rows in training]
        trees += in_parallel(step, enumerate(draws), now[0].size)
        if (loss := held_out_loss()) < best:
            best, kept = loss, done
            for guess, start, rows in zip(now, guesses, folds, strict=True):
                corrections[:, rows] = guess[:, rows] - start[:, rows]
        if done - kept >= _PATIENCE:
            break
    questions, leaves = (np.array(part)[: kept * len(folds)] for part in zip(*trees, strict=True))
    return Trees(questions, (leaves / len(folds)).astype(np.float32)), corrections


def _draw(random: np.random.Generator, rows: int, columns: int, outputs: int) -> _Draw:
    few = random.integers(0, rows, min(rows // 2 + 1, _SEARCH_ROWS))
    offered = random.permutation(columns)[: min(columns * 2 // 3 + 1, _SEARCH_COLUMNS)]
    return few, offered, int(random.integers(outputs))


def _step(
    codes: Array, ordered: Array, problem: Problem, guess: Array, rows: Array, draw: _Draw
) -> tuple[list[list[int]], Array]:
    """Add one tree to `guess`. What was drawn shapes it; all of `rows` set its leaves."""
    few, offered, output = draw
    gradient, curvature = problem.slopes(guess.take(rows, axis=1))
    shown = codes.take(rows[few], axis=1)[offered]
    grown = grow(shown, ordered[offered], gradient[output, few], curvature[output, few])
    questions = [[int(offered[column]), first, more] for column, first, more in grown]
    leaf = leaf_of(codes, questions).astype(np.intp)
    training_leaf = leaf[rows]
    gradient_sum, curvature_sum = (
        np.array([np.bincount(training_leaf, values, 1 << _DEPTH) for values in side])
        for side in (gradient, curvature)
    )
    leaves = _RATE * (gradient_sum / (curvature_sum + _PENALTY)).clip(-3, 3)
    guess += leaves.take(leaf, axis=1)
    return questions, leaves
