"""Every model and baseline on every metric, in every group: the estimate table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.dependence import BLOCKS
from fitproof.engine.design import FEW_BLOCKS, Design
from fitproof.engine.methods import (
    DELONG_ROWS,
    Sampling,
    beside_constant,
    difference,
    interval,
    within_ends,
)
from fitproof.engine.subjects import Subject, built_in, measured
from fitproof.engine.table import Entry, tabulate
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups, Task, take

_MANY_GROUPS, _MANY_CLASS_GROUPS = 64, 256
_CELLS_AT_ONCE = 40_000  # groups x blocks x classes; each holds up to 200 numbers
_CELLS_IN_MEMORY = 10_000  # fewer, where another turn costs no pass over the data
_CLASS_ROWS = 2_000  # groups x classes, beyond which only the whole is broken down by class


@dataclass(frozen=True)
class Request:
    """What to estimate beside each model's metrics."""

    metrics: Sequence[Metric]
    baselines: bool = True  # the built-in ones
    against_baselines: bool = True  # each model's difference from them
    pairs: Sequence[tuple[str, str]] | None = None  # default: each model against the user's
    classwise: bool = False

    def of_models(self, task: Task, groups: int) -> list[Metric]:
        """The metrics, and those of each class where they are wanted and would not be too many."""
        if not self.classwise or task.kind != "multiclass":
            return list(self.metrics)
        if groups > 1 and groups * (len(task.classes) - 1) > _CLASS_ROWS:
            return list(self.metrics)
        each = {m.classwise.name: m.classwise for m in self.metrics if m.classwise}
        return [*self.metrics, *each.values()]


def room_for(task: Task, groups: int, cells: int | None = None) -> tuple[int, int]:
    """How many blocks each group gets, and how many groups can be tallied at once."""
    classes = max(1, len(task.classes) - 1)
    many = groups > _MANY_GROUPS or groups * classes > _MANY_CLASS_GROUPS
    width = FEW_BLOCKS if many else BLOCKS
    return width, max(1, (cells or _CELLS_AT_ONCE) // (width * classes))


def estimate(
    dataset: Dataset,
    design: Design,
    request: Request,
    groups: Groups | None = None,
    scope: str = "slice",
) -> pl.DataFrame:
    """Estimates for the whole, or for each of `groups`, whose labels go into the `scope` column.

    Beyond the public columns, `error` and `dof` give each estimate's standard error and its
    degrees of freedom.
    """
    grouping = groups or Groups.whole(len(dataset))
    dataset = replace(dataset, features=pl.DataFrame(), ids=None, segments={}, periods=None)
    width, at_once = room_for(dataset.task, len(grouping), _CELLS_IN_MEMORY)
    if dataset.count is not None and design.independent:
        dataset, design, source = spread_copies(dataset, design, width)
        grouping = grouping.take(source)
    metrics = request.of_models(dataset.task, len(grouping))
    frames = []
    for index, some in _chunks(grouping, at_once):
        part, own = (
            (dataset, design) if index is None else (dataset.take(index), design.take(index))
        )
        partitions = own.partitions(some, width)
        sizes = partitions[0].cells.sum(part.count)
        small = part.count is None and len(part) <= DELONG_ROWS and part.task.kind == "binary"
        sampling = Sampling(own, partitions, sizes, part.weight is not None, small)
        subjects = [measured(m, part, sampling, metrics) for m in part.models + part.baselines]
        subjects += built_in(part, sampling, request.metrics) if request.baselines else []
        entries = entries_of(subjects, part, sampling, request)
        labels = some.labels if groups else None
        frames.append(tabulate(list(entries), sizes.sum(1), dataset.task.classes, scope, labels))
    return pl.concat(frames)


def entries_of(
    subjects: Sequence[Subject], dataset: Dataset, sampling: Sampling, request: Request
) -> Iterator[Entry]:
    """Each subject's intervals, then those of the differences between them."""
    subjects, own = _named_apart(subjects), {}
    for subject in subjects:
        for name, found in subject.replicates.items():
            own[subject.name, name] = interval(found, sampling, subject.counts, subject.built_in)
            yield Entry(subject.name, None, name, own[subject.name, name])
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
            bounded = difference(gap, sampling, new.counts, old.counts)
            bounded = within_ends(bounded, own[new.name, name], own[old.name, name])
            if old.built_in:  # a constant's bias is fitted, and does not vary with the rows
                fixed = (own[old.name, name].error == 0) | (gap.metric.ideal is not None)
                bounded = beside_constant(bounded, own[new.name, name], fixed)
            yield Entry(new.name, old.name, name, bounded)


def _named_apart(subjects: Sequence[Subject]) -> list[Subject]:
    """A model that bears a baseline's name must not be taken for it."""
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


def spread_copies(dataset: Dataset, design: Design, width: int) -> tuple[Dataset, Design, Array]:
    """Deal the copies that a counted row stands for into blocks, and say which row each was."""
    count = take(dataset.count, slice(None)).astype(np.int64)
    random = np.random.default_rng(design.bucket[:8].tolist())
    few, many = np.flatnonzero(count <= width), np.flatnonzero(count > width)
    single = np.repeat(few, count[few])
    shares = random.multinomial(count[many], np.full(width, 1 / width))
    row, block = np.nonzero(shares)
    index = np.concatenate([single, many[row]])
    copies = np.concatenate([np.ones(len(single)), shares[row, block]])
    bucket = np.concatenate([random.permutation(len(single)) % width, block]).astype(np.int16)
    dealt = replace(design.take(index), bucket=bucket)
    return replace(dataset.take(index), count=copies), dealt, index
