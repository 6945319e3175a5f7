"""Every model and baseline on every metric, in every group: the estimate table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.baselines import RANDOM_GUESSER, collapse, constants
from fitproof.engine.dependence import BLOCKS
from fitproof.engine.design import FEW_BLOCKS, Design
from fitproof.engine.methods import DELONG_ROWS, Sampling, difference, interval
from fitproof.engine.replicates import Replicates, View, by_delong, collect, from_tallies, replicate
from fitproof.engine.table import Entry, tabulate
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import Function
from fitproof.stats.rows import Array, Groups, Rows, take
from fitproof.stats.tallies import Confusion

_MANY_GROUPS = 64
_CELLS_AT_ONCE = 40_000  # groups x blocks x classes; each holds up to 200 numbers
_CLASS_ROWS = 2_000  # groups x classes, beyond which only the whole is broken down by class


@dataclass(frozen=True)
class Request:
    """What to estimate beside each model's metrics."""

    metrics: Sequence[Metric]
    baselines: bool = True  # the built-in ones
    against_baselines: bool = True  # each model's difference from them
    pairs: Sequence[tuple[str, str]] | None = None  # default: each model against the user's
    classwise: bool = False


@dataclass(frozen=True)
class Subject:
    """A model or a baseline, measured. `counts` is its unweighted confusion tally."""

    name: str
    replicates: dict[str, Replicates]
    counts: Array | None
    constant: bool = False


def supports(model: Model, metric: Metric) -> bool:
    has = {
        "prediction": not model.ranking_only,
        "score": model.score is not None,
        "probability": model.probabilistic,
    }
    return has[metric.needs]


def estimate(
    dataset: Dataset,
    design: Design,
    request: Request,
    groups: Groups | None = None,
    scope: str = "slice",
) -> pl.DataFrame:
    """Estimates for the whole, or for each of `groups`, whose labels go into the `scope` column.

    Beyond the public columns, `error` and `freedom` give each estimate's standard error and its
    degrees of freedom.
    """
    grouping = groups or Groups.whole(len(dataset))
    dataset = replace(dataset, features=pl.DataFrame(), ids=None, segments={}, periods=None)
    width = BLOCKS if len(grouping) <= _MANY_GROUPS else FEW_BLOCKS
    if dataset.count is not None and design.independent:
        dataset, design, grouping = _spread_copies(dataset, design, grouping, width)
    classes = max(1, len(dataset.task.classes) - 1)
    if groups and len(groups) * classes > _CLASS_ROWS:
        request = replace(request, classwise=False)
    frames = []
    for index, some in _chunks(grouping, max(1, _CELLS_AT_ONCE // (width * classes))):
        part, own = (
            (dataset, design) if index is None else (dataset.take(index), design.take(index))
        )
        partitions = own.partitions(some, width)
        sizes = partitions[0].cells.sum(part.count)
        sampling = Sampling(own, partitions, sizes, weighted=part.weight is not None)
        entries = entries_of(list(_subjects(part, sampling, request)), part, sampling, request)
        labels = some.labels if groups else None
        frames.append(tabulate(list(entries), sizes.sum(1), dataset.task.classes, scope, labels))
    return pl.concat(frames)


def entries_of(
    subjects: Sequence[Subject], dataset: Dataset, sampling: Sampling, request: Request
) -> Iterator[Entry]:
    """Each subject's intervals, then those of the differences between them."""
    for subject in subjects:
        for name, found in subject.replicates.items():
            yield Entry(
                subject.name,
                None,
                name,
                interval(found, sampling, subject.counts, subject.constant),
            )
    pairs = request.pairs
    if pairs is None:
        pairs = [(new.name, old.name) for new in dataset.models for old in dataset.baselines]
    named = {subject.name: subject for subject in reversed(subjects)}
    rivals = [(named[new], named[old]) for new, old in pairs]
    if request.against_baselines:
        built_in = [subject for subject in subjects if subject.constant]
        rivals += [(named[model.name], rival) for model in dataset.models for rival in built_in]
    for new, old in rivals:
        for name, found in new.replicates.items():
            if name in old.replicates:
                gap = found.minus(old.replicates[name])
                yield Entry(
                    new.name, old.name, name, difference(gap, sampling, new.counts, old.counts)
                )


def _subjects(dataset: Dataset, sampling: Sampling, request: Request) -> Iterator[Subject]:
    metrics = list(request.metrics)
    if request.classwise and dataset.task.kind == "multiclass":
        metrics += {m.classwise.name: m.classwise for m in metrics if m.classwise}.values()
    for model in (*dataset.models, *dataset.baselines):
        rows = dataset.rows(model)
        views = [(rows, partition.cells) for partition in sampling.partitions]
        usable = [metric for metric in metrics if supports(model, metric)]
        tallies = collect(views, usable)
        counts = None
        if dataset.task.classes:
            ready = not sampling.weighted and Confusion() in tallies
            unweighted = replace(rows, weight=dataset.count)
            counts = (
                tallies[Confusion()][0] if ready else Confusion().collect(unweighted, views[0][1])
            )
        found = replicate(views, tallies, usable, sampling.partitions)
        yield Subject(model.name, _keyed(found, rows, dataset, sampling), counts)
    if request.baselines:
        yield from _built_in(dataset, sampling, request.metrics)


def _built_in(dataset: Dataset, sampling: Sampling, metrics: Sequence[Metric]) -> Iterator[Subject]:
    partitions = sampling.partitions
    outcomes = Rows(dataset.task, dataset.target, dataset.target, None, dataset.mass)
    views: list[View] = [(outcomes, partition.cells) for partition in partitions]
    counts = None
    if dataset.task.classes:
        few = [collapse(*view) for view in views]
        unweighted = (replace(outcomes, weight=dataset.count), partitions[0].cells)
        counts = Confusion().collect(*(unweighted if sampling.weighted else few[0]))
        guessed = [Confusion().collect(*view) for view in few]
        yield Subject(RANDOM_GUESSER, dict(_guessed(guessed, metrics, sampling)), counts, True)
        if not any(isinstance(metric.tally, Function) for metric in metrics):
            views = few
    for constant in constants(views[0][0], views[0][1].groups, metrics):
        own = [(constant.rows(rows, cells.groups), cells) for rows, cells in views]
        found = replicate(own, collect(own, constant.metrics), constant.metrics, partitions)
        yield Subject(constant.name, _keyed(found, None, dataset, sampling), counts, True)


def _guessed(
    tallies: list[Array], metrics: Sequence[Metric], sampling: Sampling
) -> Iterator[tuple[str, Replicates]]:
    for metric in metrics:
        if isinstance(kind := metric.tally, Confusion):

            def formula(counts: Array, metric: Metric = metric, kind: Confusion = kind) -> Array:
                expected = Confusion.guessed(counts)
                return metric.formula(expected.sum(-2, keepdims=True) if kind.pooled else expected)

            found = from_tallies(replace(metric, formula=formula), tallies, sampling.partitions)
            yield metric.name, found


def _keyed(
    found: Iterator[Replicates], rows: Rows | None, dataset: Dataset, sampling: Sampling
) -> dict[str, Replicates]:
    named = {replicates.metric.name: replicates for replicates in found}
    small = sampling.simple and dataset.count is None and len(dataset) <= DELONG_ROWS
    if small and dataset.task.kind == "binary" and "roc_auc" in named:
        named["roc_auc"] = by_delong(named["roc_auc"], rows, sampling.partitions[0].cells)
    return named


def _chunks(groups: Groups, most: int) -> Iterator[tuple[Array | None, Groups]]:
    """The groups that have rows, a few at a time, each time with the index of those rows."""
    sizes = groups.sum()
    if len(groups) <= most and sizes.all():
        yield None, groups
        return
    present = np.flatnonzero(sizes)
    for start in range(0, len(present), most):
        chosen = present[start : start + most]
        index = np.concatenate([groups.members[group] for group in chosen])
        codes = np.repeat(np.arange(len(chosen)), sizes[chosen])
        yield index, Groups(codes, tuple(groups.labels[group] for group in chosen))


def _spread_copies(
    dataset: Dataset, design: Design, groups: Groups, width: int
) -> tuple[Dataset, Design, Groups]:
    """Deal the copies that a counted row stands for into blocks, as if each were a row."""
    count = take(dataset.count, slice(None)).astype(np.int64)
    random = np.random.default_rng(design.ticket[:8].tolist())
    few, many = np.flatnonzero(count <= width), np.flatnonzero(count > width)
    single = np.repeat(few, count[few])
    shares = random.multinomial(count[many], np.full(width, 1 / width))
    row, block = np.nonzero(shares)
    index = np.concatenate([single, many[row]])
    copies = np.concatenate([np.ones(len(single)), shares[row, block]])
    ticket = np.concatenate([random.permutation(len(single)) % width, block]).astype(np.int16)
    return replace(dataset.take(index), count=copies), Design(ticket), groups.take(index)
