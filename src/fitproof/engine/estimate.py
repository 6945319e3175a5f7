"""Every model and baseline on every metric, in every group: the estimate table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.dependence import BLOCKS
from fitproof.engine.design import FEW_BLOCKS, Design
from fitproof.engine.methods import Sampling, difference, interval
from fitproof.engine.subjects import Subject, built_in, measured
from fitproof.engine.subjects import supports as supports
from fitproof.engine.table import Entry, tabulate
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups, take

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
        entries = entries_of(_subjects(part, sampling, request), part, sampling, request)
        labels = some.labels if groups else None
        frames.append(tabulate(list(entries), sizes.sum(1), dataset.task.classes, scope, labels))
    return pl.concat(frames)


def entries_of(
    subjects: Sequence[Subject], dataset: Dataset, sampling: Sampling, request: Request
) -> Iterator[Entry]:
    """Each subject's intervals, then those of the differences between them."""
    for subject in subjects:
        for name, found in subject.replicates.items():
            bounded = interval(found, sampling, subject.counts, subject.built_in)
            yield Entry(subject.name, None, name, bounded)
    pairs = request.pairs
    if pairs is None:
        pairs = [(new.name, old.name) for new in dataset.models for old in dataset.baselines]
    named = {subject.name: subject for subject in subjects if not subject.built_in}
    rivals = [(named[new], named[old]) for new, old in pairs]
    if request.against_baselines:
        rivals += [
            (named[new.name], old) for new in dataset.models for old in subjects if old.built_in
        ]
    for new, old in rivals:
        for name in filter(old.replicates.__contains__, new.replicates):
            gap = new.replicates[name].minus(old.replicates[name])
            yield Entry(new.name, old.name, name, difference(gap, sampling, new.counts, old.counts))


def _subjects(dataset: Dataset, sampling: Sampling, request: Request) -> list[Subject]:
    metrics = list(request.metrics)
    if request.classwise and dataset.task.kind == "multiclass":
        metrics += {m.classwise.name: m.classwise for m in metrics if m.classwise}.values()
    subjects = [measured(m, dataset, sampling, metrics) for m in dataset.models + dataset.baselines]
    if request.baselines:
        subjects += built_in(dataset, sampling, request.metrics)
    # A model that bears a baseline's name must not be taken for it.
    taken = {subject.name for subject in subjects if not subject.built_in}
    return [
        replace(s, name=f"{s.name} (built in)") if s.built_in and s.name in taken else s
        for s in subjects
    ]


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
