"""What one row's mistake costs: one definition for slices, error analysis and error models."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.evaluation import Evaluation
from fitproof.stats.arrays import bucket
from fitproof.stats.edges import landmarks
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.regression import absolute_error, squared_error
from fitproof.stats.metrics.scores import squared_miss
from fitproof.stats.rows import Array, Rows, weighted
from fitproof.stats.tallies import Spread, Sums, Term

_SCORE_BINS = 20
_NAMES = {
    "mae": "mean absolute error",
    "wape": "mean absolute error",
    "mape": "mean relative error",
    "mse": "mean squared error",
    "rmse": "mean squared error",
    "brier": "Brier score",
    "log_loss": "log loss",
    "pinball": "pinball loss",
}


@dataclass(frozen=True, eq=False)
class Loss:
    """`values` is `term(rows)`: finite, and never negative. `name` is what its mean is called."""

    name: str
    term: Term
    rows: Rows
    values: Array


def model_losses(evaluation: Evaluation) -> dict[str, Loss]:
    """Each model's loss on every row. Call it through `evaluation.once`."""
    dataset = evaluation.dataset
    return {model.name: row_loss(dataset, model, evaluation.primary) for model in dataset.models}


def row_loss(dataset: Dataset, model: Model, metric: Metric) -> Loss:
    """The per-row term of the metric, where it is a mean of such terms, or else the usual one."""
    rows = dataset.rows(model)
    if dataset.task.kind == "binary" and model.score is not None and not model.probabilistic:
        rows = replace(rows, score=_observed_rates(rows))
    losses = (
        Loss(name, term, rows, term(rows) * 1.0) for name, term in _terms(rows, model, metric)
    )
    return next(loss for loss in losses if loss.values.min() >= 0 and loss.values.max() < np.inf)


def _terms(rows: Rows, model: Model, metric: Metric) -> Iterator[tuple[str, Term]]:
    """The best first. A term may turn out undefined, as relative error is at an outcome of 0."""
    if isinstance(metric.tally, Spread):
        yield "mean squared error", squared_error
    if isinstance(metric.tally, Sums):
        own = metric.tally.terms[0]
        if metric.direction == "lower":
            yield _NAMES.get(metric.name, metric.title), own
        elif metric.proportion:
            yield "miss rate", lambda rows: 1 - own(rows)
        elif metric.direction == "higher" and metric.needs == "prediction":
            yield "lost value", lambda rows: own(replace(rows, prediction=rows.target)) - own(rows)
    if rows.task.kind == "regression":
        yield "mean absolute error", absolute_error
    scored = model.probabilistic or (rows.task.kind == "binary" and rows.score is not None)
    if scored and (metric.needs != "prediction" or model.ranking_only):
        yield "Brier score", squared_miss
    yield "error rate", wrong_label


def wrong_label(rows: Rows) -> Array:
    return rows.prediction != rows.target


def class_chances(score: Array) -> Array:
    """Probabilities of shape (classes, rows), for a binary task too."""
    return np.stack([1 - score, score]) if score.ndim == 1 else score.T


def _observed_rates(rows: Rows) -> Array:
    """Scores that only rank become the share of positives among the rows that score alike."""
    assert rows.score is not None
    edges = np.unique(landmarks(rows.score, np.arange(1, _SCORE_BINS) / _SCORE_BINS, rows.weight))
    bins = bucket(rows.score, edges)
    positives = np.bincount(bins, weighted(rows.target, rows.weight))
    return positives[bins] / np.bincount(bins, rows.weight)[bins]
