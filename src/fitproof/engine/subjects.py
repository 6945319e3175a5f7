"""Measuring each model and each built-in baseline on the rows of some groups."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.baselines import RANDOM_GUESSER, collapsed, constants
from fitproof.engine.methods import Sampling
from fitproof.engine.replicates import Replicates, View, by_delong, collect, from_tallies, replicate
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import Function
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Classes, Confusion, Ranking

_TIED = Ranking(bins=3, lossless=True)  # a constant gives all of a group's rows the same score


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
    return Subject(model.name, _by_name(found, rows, sampling), counts)


def built_in(dataset: Dataset, sampling: Sampling, metrics: Sequence[Metric]) -> list[Subject]:
    task, outcomes = dataset.task, outcomes_of(dataset)
    views: list[View] = [(outcomes, partition.cells) for partition in sampling.partitions]
    if not task.classes:
        return list(_constant_subjects(views, None, sampling, metrics))
    few = [collapsed(task, Classes().collect(*view), view[1].groups.labels) for view in views]
    counted = (replace(outcomes, weight=dataset.count), views[0][1])
    counts = Confusion().collect(*(counted if sampling.weighted else few[0]))
    needs_rows = any(isinstance(metric.tally, Function) for metric in metrics)
    return class_baselines(views if needs_rows else few, counts, sampling, metrics)


def outcomes_of(dataset: Dataset) -> Rows:
    return Rows(dataset.task, dataset.target, dataset.target, None, dataset.mass)


def class_baselines(
    outcomes: Sequence[View], counts: Array, sampling: Sampling, metrics: Sequence[Metric]
) -> list[Subject]:
    """The baselines of a classifier, which need no more than each class's weight in each cell."""
    tallies = [Confusion().collect(*view) for view in outcomes]
    guessed = {
        metric.name: from_tallies(_at_random(metric), tallies, sampling.partitions)
        for metric in metrics
        if isinstance(metric.tally, Confusion)
    }
    guesser = Subject(RANDOM_GUESSER, guessed, counts, built_in=True)
    return [guesser, *_constant_subjects(outcomes, counts, sampling, metrics)]


def _constant_subjects(
    outcomes: Sequence[View], counts: Array | None, sampling: Sampling, metrics: Sequence[Metric]
) -> Iterator[Subject]:
    for constant in constants(outcomes[0][0], outcomes[0][1].groups, metrics):
        own = [(constant.rows(rows, cells.groups), cells) for rows, cells in outcomes]
        cheap = [replace(m, tally=_TIED) if m.tally == Ranking() else m for m in constant.metrics]
        found = replicate(own, collect(own, cheap), cheap, sampling.partitions)
        yield Subject(constant.name, _by_name(found, None, sampling), counts, built_in=True)


def _at_random(metric: Metric) -> Metric:
    """The metric as a random guesser would score on it, given the outcomes' tally."""

    def formula(counts: Array) -> Array:
        expected = Confusion.guessed(counts)
        pooled = metric.tally == Confusion(pooled=True)
        return metric.formula(expected.sum(-2, keepdims=True) if pooled else expected)

    return replace(metric, formula=formula)


def _by_name(
    found: Iterable[Replicates], rows: Rows | None, sampling: Sampling
) -> dict[str, Replicates]:
    named = {replicates.metric.name: replicates for replicates in found}
    if sampling.small and sampling.simple and "roc_auc" in named:
        named["roc_auc"] = by_delong(named["roc_auc"], rows, sampling.partitions[0].cells)
    return named
