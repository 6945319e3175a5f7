"""Measuring each model and each built-in baseline on the rows of some groups."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.baselines import RANDOM_GUESSER, collapse, constants
from fitproof.engine.methods import DELONG_ROWS, Sampling
from fitproof.engine.replicates import Replicates, View, by_delong, collect, from_tallies, replicate
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import Function
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Confusion


@dataclass(frozen=True)
class Subject:
    """A model or a baseline, measured. `counts` is its unweighted confusion tally."""

    name: str
    replicates: dict[str, Replicates]
    counts: Array | None
    built_in: bool = False


def supports(model: Model, metric: Metric) -> bool:
    has = {
        "prediction": not model.ranking_only,
        "score": model.score is not None,
        "probability": model.probabilistic,
    }
    return has[metric.needs]


def measured(
    model: Model, dataset: Dataset, sampling: Sampling, metrics: Sequence[Metric]
) -> Subject:
    rows = dataset.rows(model)
    views = [(rows, partition.cells) for partition in sampling.partitions]
    usable = [metric for metric in metrics if supports(model, metric)]
    tallies = collect(views, usable)
    if not dataset.task.classes:
        counts = None
    elif Confusion() in tallies and not sampling.weighted:
        counts = tallies[Confusion()][0]
    else:
        counts = Confusion().collect(replace(rows, weight=dataset.count), views[0][1])
    found = replicate(views, tallies, usable, sampling.partitions)
    return Subject(model.name, _by_name(found, rows, dataset, sampling), counts)


def built_in(dataset: Dataset, sampling: Sampling, metrics: Sequence[Metric]) -> Iterator[Subject]:
    partitions = sampling.partitions
    outcomes = Rows(dataset.task, dataset.target, dataset.target, None, dataset.mass)
    views: list[View] = [(outcomes, partition.cells) for partition in partitions]
    counts = None
    if dataset.task.classes:
        few = [collapse(*view) for view in views]
        tallies = [Confusion().collect(*view) for view in few]
        counts = tallies[0]
        if sampling.weighted:
            counts = Confusion().collect(replace(outcomes, weight=dataset.count), views[0][1])
        guessed = {
            metric.name: from_tallies(_at_random(metric), tallies, partitions)
            for metric in metrics
            if isinstance(metric.tally, Confusion)
        }
        yield Subject(RANDOM_GUESSER, guessed, counts, built_in=True)
        if not any(isinstance(metric.tally, Function) for metric in metrics):
            views = few
    for constant in constants(views[0][0], views[0][1].groups, metrics):
        own = [(constant.rows(rows, cells.groups), cells) for rows, cells in views]
        found = replicate(own, collect(own, constant.metrics), constant.metrics, partitions)
        yield Subject(
            constant.name, _by_name(found, None, dataset, sampling), counts, built_in=True
        )


def _at_random(metric: Metric) -> Metric:
    """The metric as a random guesser would score on it, given the outcomes' tally."""

    def formula(counts: Array) -> Array:
        expected = Confusion.guessed(counts)
        pooled = metric.tally == Confusion(pooled=True)
        return metric.formula(expected.sum(-2, keepdims=True) if pooled else expected)

    return replace(metric, formula=formula)


def _by_name(
    found: Iterable[Replicates], rows: Rows | None, dataset: Dataset, sampling: Sampling
) -> dict[str, Replicates]:
    named = {replicates.metric.name: replicates for replicates in found}
    small = sampling.simple and dataset.count is None and len(dataset) <= DELONG_ROWS
    if small and dataset.task.kind == "binary" and "roc_auc" in named:
        named["roc_auc"] = by_delong(named["roc_auc"], rows, sampling.partitions[0].cells)
    return named
