"""Predictions that need no model. Each is fitted within the group that it is shown beside."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fitproof.stats.arrays import divide, quantiles
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups, Rows, Task, take
from fitproof.stats.tallies import Cells, Classes

RANDOM_GUESSER = "random guesser"


@dataclass(frozen=True, eq=False)
class Constant:
    """One prediction for each group, and the metrics on which it is a fair rival."""

    name: str
    metrics: Sequence[Metric]
    prediction: Array
    score: Array | None = None

    def rows(self, outcomes: Rows, groups: Groups) -> Rows:
        prediction, score = self.prediction[groups.codes], take(self.score, groups.codes)
        return Rows(
            outcomes.task, outcomes.target, prediction, score, outcomes.weight, built_in=True
        )


def collapsed(task: Task, totals: Array, labels: tuple[str, ...]) -> tuple[Rows, Cells]:
    """One weighted row for each class in each cell: to a constant, the rest are all alike."""
    group, block, target = np.nonzero(totals)
    few = Rows(task, target, target, None, totals[group, block, target])
    return few, Cells(Groups(group, labels), block, totals.shape[1])


def constants(rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> list[Constant]:
    fit = _numbers if rows.task.kind == "regression" else _classes
    return [constant for constant in fit(rows, groups, metrics) if constant.metrics]


def _numbers(rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> Iterator[Constant]:
    yield Constant("mean", metrics, groups.mean(rows.target, rows.weight))
    levels = sorted({0.5, *(m.best_constant for m in metrics if m.best_constant is not None)})
    found = [quantiles(rows.target[own], levels, take(rows.weight, own)) for own in groups.members]
    for level, values in zip(levels, np.transpose(found), strict=True):
        if level == 0.5:
            yield Constant("median", metrics, values)
        else:
            suited = [metric for metric in metrics if metric.best_constant == level]
            yield Constant(f"{level:.3g} quantile", suited, values)


def _classes(rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> Iterator[Constant]:
    totals = Classes().total(rows, groups)
    shares = divide(totals, totals.sum(1, keepdims=True))
    majority = totals.argmax(1)
    of_labels = [metric for metric in metrics if metric.needs == "prediction"]
    of_scores = [metric for metric in metrics if metric.needs != "prediction"]
    yield Constant("majority class", of_labels, majority)
    binary = rows.task.kind == "binary"
    yield Constant("constant probability", of_scores, majority, shares[:, 1] if binary else shares)
    if binary:
        yield Constant("always positive", of_labels, np.ones_like(majority))
    for metric in metrics:
        if metric.payoff is not None:
            yield Constant("best single class", [metric], (totals @ metric.payoff).argmax(1))
