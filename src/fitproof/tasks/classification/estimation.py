"""A classifier's performance without labels, from the probability of each class in each row."""

import msgspec
import numpy as np
from scipy import special

from fitproof.data.dataset import Model
from fitproof.errors import InputError
from fitproof.stats.rows import Array, Rows
from fitproof.tasks.classification.task import Binary, Classification
from fitproof.unlabelled.estimation import Estimation
from fitproof.unlabelled.expectation import MOST_OPTIONS, Expectation, Inputs
from fitproof.unlabelled.learner import Learner, Recipe, learn
from fitproof.unlabelled.ridge import Problem

_LEAST_PROBABILITY = 1e-5


class ClassModel(msgspec.Struct, tag=True):
    """The probability of each class, or of the positive one alone."""

    learner: Learner
    probabilistic: bool  # whether the monitored model's scores are probabilities

    def predict(self, inputs: Inputs) -> Array:
        signals = _signals(inputs.rows, len(self.learner.knots), self.probabilistic)
        return special.expit(self.learner.predict(signals, inputs.codes))

    def expect(self, inputs: Inputs, learnt: Array, allowed: Array | None = None) -> Expectation:
        by_class = np.vstack([1 - learnt, learnt]) if len(learnt) == 1 else learnt / learnt.sum(0)
        if len(by_class) <= MOST_OPTIONS:
            classes = np.tile(np.arange(len(by_class), dtype=np.int8), len(inputs))
            return Expectation.of(inputs, classes, by_class.T)
        # Of many classes, a systematic sample stands for all.
        start = np.random.default_rng(0).random(len(inputs))
        below = by_class.cumsum(0)[:-1]
        drawn = [(below < (start + at) / MOST_OPTIONS).sum(0) for at in range(MOST_OPTIONS)]
        even = np.full((len(inputs), MOST_OPTIONS), 1 / MOST_OPTIONS)
        return Expectation.of(inputs, np.column_stack(drawn), even)


class ClassEstimation(Estimation, task=Classification):
    stored_as = ClassModel

    def check_method(self, method: str, model: Model) -> None:
        if method == "cbpe" and model.score is None:
            raise InputError(
                "--method cbpe needs a classifier's scores. Add scores, or use --method auto."
            )
        if method == "dle":
            raise InputError("--method dle is for regression. Use --method cbpe or auto.")

    def fit(
        self, sample: Inputs, folds: Array, model: Model, recipe: Recipe
    ) -> tuple[ClassModel, Array]:
        rows, weight = sample.rows, sample.mass / sample.mass.mean()
        outputs = 1 if isinstance(self.task, Binary) else len(rows.classes)
        targets = _indicators(rows, rows.target, outputs).astype(np.float32)
        prior = special.logit((targets @ weight + 0.5) / (len(rows) + 1))[:, None]
        learner, held_out = learn(
            Problem(targets, weight, folds),
            _signals(rows, outputs, model.probabilistic),
            None if model.probabilistic else prior,
            sample,
            recipe,
        )
        return ClassModel(learner, model.probabilistic), special.expit(held_out)

    def loss(self, rows: Rows) -> Array:
        return rows.prediction != rows.target


def _indicators(rows: Rows, codes: Array, outputs: int) -> Array:
    """Which rows have each of the last so many classes, of shape (outputs, rows)."""
    return np.arange(len(rows.classes))[-outputs:, None] == codes


def _signals(rows: Rows, outputs: int, probabilistic: bool) -> Array:
    if rows.score is None:
        return _indicators(rows, rows.prediction, outputs).astype(float)
    scores = np.atleast_2d(rows.score.T)
    if not probabilistic:
        return scores
    return special.logit(scores.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
