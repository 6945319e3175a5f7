"""What one row's mistake costs: one definition for slices, error analysis and error models."""

from collections.abc import Iterator

import numpy as np

from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Loss, Settings
from fitproof.engine.evaluation import Evaluation
from fitproof.errors import InputError
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import listed
from fitproof.stats.rows import Rows
from fitproof.stats.tallies import Sums, Term


def model_losses(evaluation: Evaluation) -> dict[str, Loss]:
    """Each model's loss on every row. Call it through `evaluation.once`."""
    dataset = evaluation.dataset
    return {model.name: row_loss(dataset, model, evaluation.primary) for model in dataset.models}


def row_loss(dataset: Dataset, model: Model, metric: Metric) -> Loss:
    """The per-row term of the metric, where it is a mean of such terms, or else the usual one."""
    for loss in _candidates(dataset, model, metric):
        if loss.values.min() >= 0 and loss.values.max() < np.inf:
            return loss
    raise InputError(f'"{metric.name}" gives no loss for each case. Choose another --metric.')


def _candidates(dataset: Dataset, model: Model, metric: Metric) -> Iterator[Loss]:
    """The best first. One may turn out undefined, as relative error is at an outcome of 0."""
    task, rows = dataset.task, dataset.rows(model)
    for each in (metric, *listed(task.metrics(Settings()))):
        yield from task.losses(rows, model, each)
        if isinstance(each.tally, Sums) and each.directed:
            yield _shortfall(each, each.tally.terms[0], rows)


def _shortfall(metric: Metric, term: Term, rows: Rows) -> Loss:
    """How far each case falls short of the best that is possible, or else of the best seen."""
    sign = metric.advantage(1)
    best = max(sign * end for end in metric.range)
    if np.isinf(best):
        best = (sign * term(rows)).max()
    return Loss.of(f"shortfall in {metric.title}", lambda rows: best - sign * term(rows), rows)
