"""Every model and baseline on every metric, in every group: the estimate table.

A `Plan` is fitted on known rows, tallies batches, and makes the table from the sum of their
tallies. Data in memory is its own known rows and its only batch.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model, baseline_name
from fitproof.data.task import Constant, Task
from fitproof.engine.dependence import BLOCKS
from fitproof.engine.design import FEW_BLOCKS, Design, Partition, SideBySide, spread_copies
from fitproof.engine.methods import Sampling
from fitproof.engine.replicates import Predictor, Replicates, Split
from fitproof.engine.subjects import Subject, entries, supports, tabulate
from fitproof.parallel import summed_in_slices
from fitproof.stats.influence import delong
from fitproof.stats.merging import Bundle, Tallied
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import UNBOUNDED
from fitproof.stats.rows import Array, Groups, Rows
from fitproof.stats.tallies import Cells, Classes, Confusion, Ranking, Sums, Tally

RANDOM_GUESSER = "random guesser"
_MANY_GROUPS, _MANY_CLASS_GROUPS = 64, 256
_CELLS_AT_ONCE = 40_000  # groups x blocks x classes; each holds up to 200 numbers
_CELLS_IN_MEMORY = 10_000  # fewer, where another turn costs no pass over the data
_CLASS_ROWS = 2_000  # groups x classes, beyond which only the whole is broken down by class
_DELONG_ROWS = 2_000
_SLICE_ROWS = 400  # for each cell, so that adding up the slices costs little beside tallying them
_TIED = Ranking(bins=3, lossless=True)  # a constant gives all of a group's rows the same score
_MEAN = Metric("mean", "", "", Sums((lambda rows: rows.prediction,)), range=UNBOUNDED)


@dataclass(frozen=True)
class Request:
    """What to estimate beside each model's metrics."""

    metrics: Sequence[Metric]
    baselines: bool = True  # the built-in ones
    against_baselines: bool = True  # each model's difference from them
    pairs: Sequence[tuple[str, str]] | None = None  # default: each model against the user's
    classwise: bool = False

    def for_groups(self, groups: int, task: Task) -> "Request":
        """The request without each class's metrics, where they add nothing or are too many."""
        classes = 0 if task.has_positive else len(task.classes)
        if classes < 2 or (groups > 1 and groups * (classes - 1) > _CLASS_ROWS):
            return replace(self, classwise=False)
        return self

    @property
    def of_models(self) -> list[Metric]:
        each = {m.classwise.name: m.classwise for m in self.metrics if m.classwise}
        return [*self.metrics, *each.values()] if self.classwise else list(self.metrics)


def estimate(
    dataset: Dataset,
    design: Design,
    request: Request,
    groups: Groups | None = None,
    scope: str | None = "slice",
) -> pl.DataFrame:
    """Estimates for the whole, or for each of `groups`, whose labels go into the `scope` column.

    Beyond the public columns, `error` and `dof` give each estimate's standard error and its
    degrees of freedom.
    """
    if groups is None:
        groups, scope = Groups.whole(len(dataset)), None
    dataset = replace(dataset.bare, segments={}, periods=None)
    classes = len(dataset.task.classes)
    request = request.for_groups(len(groups), dataset.task)
    width, at_once = room_for(len(groups), classes, _CELLS_IN_MEMORY)
    if dataset.count is not None and design.independent:
        dataset, design, groups = spread_copies(dataset, design, groups, width)

    def table(dataset: Dataset, design: Design, groups: Groups) -> pl.DataFrame:
        plan, partitions = Plan(dataset, groups, request), design.partitions(groups, width)
        return plan.table(plan.tally(dataset, partitions), dataset, design, partitions, scope)

    present = np.flatnonzero(groups.sum())
    turns = np.split(present, range(at_once, len(present), at_once))
    return pl.concat(table(*narrowed(dataset, design, groups, chosen)) for chosen in turns)


def means(
    dataset: Dataset, design: Design, series: Mapping[str, Array], groups: Groups | None = None
) -> pl.DataFrame:
    """The mean of each series, whose name is the `model` of an estimate table."""
    return estimate_series(dataset, design, _MEAN, series, groups=groups)


def estimate_series(
    dataset: Dataset,
    design: Design,
    metric: Metric,
    series: Mapping[str, Array],
    reference: Array | None = None,
    groups: Groups | None = None,
) -> pl.DataFrame:
    """A metric of each series, which its tally reads as `prediction`, with `reference` as `target`.

    The data set only lends its weights and counts.
    """
    numbers = Dataset(
        task=Task(),
        target=np.empty((len(dataset), 0)) if reference is None else np.asarray(reference, float),
        models=tuple(Model(name, np.asarray(values, float)) for name, values in series.items()),
        weight=dataset.weight,
        count=dataset.count,
    )
    return estimate(numbers, design, Request([metric], baselines=False), groups)


def room_for(groups: int, classes: int, cells: int | None = None) -> tuple[int, int]:
    """How many blocks each group gets, and how many groups can be tallied at once."""
    rankings = max(1, classes - 1)
    many = groups > _MANY_GROUPS or groups * rankings > _MANY_CLASS_GROUPS
    width = FEW_BLOCKS if many else BLOCKS
    return width, max(1, (cells or _CELLS_AT_ONCE) // (width * rankings))


def narrowed(
    dataset: Dataset, design: Design, groups: Groups, chosen: Array
) -> tuple[Dataset, Design, Groups]:
    """The rows of the chosen groups."""
    if len(chosen) == len(groups):
        return dataset, design, groups
    index, groups = select(groups, chosen)
    return dataset.take(index), design.take(index), groups


def select(groups: Groups, chosen: Array) -> tuple[Array | slice, Groups]:
    """An index of the chosen groups' rows, and the groups of those rows."""
    if len(chosen) == len(groups):
        return slice(None), groups
    index = np.concatenate([groups.members[group] for group in chosen])
    codes = np.searchsorted(chosen, groups.codes[index])
    return index, Groups(codes, tuple(groups.labels[group] for group in chosen))


class Plan:
    """What to tally for some groups, and how their estimates follow from the tallies.

    `known` is all the rows unless it is `sampled`. Constant baselines are fitted on its outcomes,
    or on `outcomes` that stand in for those of all the rows.
    """

    def __init__(
        self,
        known: Dataset,
        groups: Groups,
        request: Request,
        sampled: bool = False,
        outcomes: tuple[Rows, Groups] | None = None,
    ) -> None:
        self.request, self.sampled = request, sampled
        # The weight of each class in each cell is all that a constant's tallies depend on.
        tallied = all(isinstance(metric.tally, Tally) for metric in request.metrics)
        self.collapses = known.task.categorical and tallied and not known.layout.amounts
        self.constants: list[Constant] = []
        if request.baselines and not self.collapses:
            outcomes = outcomes or (known.truth, groups)
            self.constants = known.task.constants(*outcomes, request.metrics)
        measured = [
            (model.name, [metric for metric in request.of_models if supports(model, metric)])
            for model in self._models(known)
        ]
        measured += [(constant.name, _as_tied(constant.metrics)) for constant in self.constants]
        self.predictors = [
            Predictor.fitted(name, metrics, rows, groups, sampled)
            for (name, metrics), rows in zip(measured, self._rows(known, groups), strict=True)
        ]

    def tally(self, batch: Dataset, partitions: Sequence[Partition]) -> Iterator[Bundle]:
        """The tallies of a batch's outcomes, and then of each predictor in turn."""
        first = partitions[0].cells
        least = _SLICE_ROWS * len(first.groups) * first.width * max(1, len(batch.task.classes) - 1)
        additive = all(tally.additive for each in self.predictors for tally in each.tallies)
        if len(batch) < least or not additive or batch.task.in_series:
            return self._tally(batch, partitions)  # which holds one predictor's at a time

        def of(rows: slice) -> Bundle:
            some = [replace(each, cells=each.cells.take(rows)) for each in partitions]
            return Bundle(enumerate(self._tally(batch.take(rows), some)))

        return iter(summed_in_slices(of, len(batch), least).values())

    def _tally(self, batch: Dataset, partitions: Sequence[Partition]) -> Iterator[Bundle]:
        cells, truth = SideBySide.of(partitions), batch.truth

        def counted(tally: Tally, rows: Rows) -> Tallied:
            return Tallied.of(tally, replace(rows, weight=batch.count), cells)

        total = Bundle(sizes=counted(Sums(()), truth))
        if batch.task.categorical and self.request.baselines:
            total["counts"] = total["classes"] = counted(Classes(), truth)
            if batch.weight is not None:
                total["classes"] = Tallied.of(Classes(), truth, cells)
        yield total
        for predictor, rows in zip(self.predictors, self._rows(batch, cells.groups), strict=True):
            total, kinds = predictor.collect(rows, cells), list(predictor.tallies)
            if batch.weight is None and Confusion() in kinds:
                total["counts"] = total[kinds.index(Confusion())]
            elif rows.classes:
                total["counts"] = counted(Confusion(), rows)
            yield total

    def table(
        self,
        totals: Iterable[Bundle],
        known: Dataset,
        design: Design,
        partitions: Sequence[Partition],
        scope: str | None,
        first: int = 0,
    ) -> pl.DataFrame:
        """The estimates from the sums of `tally`, of whose partitions these start at `first`."""
        groups, totals = partitions[0].cells.groups, iter(totals)
        split, outcomes = partial(_split, partitions, first), next(totals)
        sizes = [tally[..., 0] for tally in split(outcomes["sizes"])]
        partitions = [replace(p, counted=size) for p, size in zip(partitions, sizes, strict=True)]
        recurring = known.task.in_series and scope == "slice"
        sampling = Sampling(design, partitions, sizes[0], known.weight is not None, recurring)
        models, built_in = self._subjects(totals, split, known, sampling)
        if "classes" in outcomes:
            weights, counts = (split(outcomes[name]) for name in ("classes", "counts"))
            guesser, *others = self._from_classes(weights, counts[0], known, sampling)
            built_in = [guesser, *others, *(replace(s, counts=guesser.counts) for s in built_in)]
        taken = {model.name for model in models}
        built_in = [replace(each, name=baseline_name(each.name, taken)) for each in built_in]
        rows = list(entries(models + built_in, self._pairs(known, models, built_in), sampling))
        return tabulate(rows, sizes[0].sum(1), known.task.classes, scope, groups.labels)

    def _models(self, dataset: Dataset) -> tuple[Model, ...]:
        of_task = dataset.task_baselines if self.request.baselines else ()
        return dataset.models + dataset.baselines + tuple(m for m in of_task if not m.partial)

    def _rows(self, dataset: Dataset, groups: Groups) -> Iterator[Rows]:
        yield from map(dataset.rows, self._models(dataset))
        yield from (constant.rows(dataset.truth, groups) for constant in self.constants)

    def _subjects(
        self, totals: Iterator[Bundle], split: Split, known: Dataset, sampling: Sampling
    ) -> tuple[list[Subject], list[Subject]]:
        """The models with the user's baselines, and the constants that were tallied like them."""
        subjects, every_rows = [], self._rows(known, sampling.groups)
        for predictor, total, rows in zip(self.predictors, totals, every_rows, strict=True):
            at_hand = None if self.sampled else (rows, sampling.groups)
            replicates = predictor.replicate(total, split, sampling.partitions, at_hand)
            replicates = self._with_delong(replicates, rows, known, sampling)
            counts = split(total["counts"])[0] if "counts" in total else None
            subjects.append(Subject(predictor.name, replicates, counts, rows.built_in))
        return [s for s in subjects if not s.built_in], [s for s in subjects if s.built_in]

    def _from_classes(
        self, weights: list[Array], counts: Array, known: Dataset, sampling: Sampling
    ) -> Iterator[Subject]:
        """The random guesser, and then the constants, from each class's weight in each cell."""
        labels, metrics = sampling.groups.labels, self.request.metrics
        confusion = Confusion().collect(*_collapsed(known, counts, labels))
        truth, cells = _collapsed(known, np.concatenate(weights, axis=1), labels)
        once = np.flatnonzero(np.asarray(cells.blocks) < weights[0].shape[1])  # the first partition
        groups, split = cells.groups.take(once), partial(_split, sampling.partitions, 0)
        guessed = [_at_random(m) for m in metrics if isinstance(m.tally, Confusion)]
        baselines = [(RANDOM_GUESSER, guessed, truth)]
        if self.collapses:
            baselines += [
                (constant.name, _as_tied(constant.metrics), constant.rows(truth, cells.groups))
                for constant in known.task.constants(truth.take(once), groups, metrics)
            ]
        for name, suited, rows in baselines:
            at_hand = rows.take(once), groups
            predictor = Predictor.fitted(name, suited, *at_hand)
            total = predictor.collect(rows, cells)
            replicates = predictor.replicate(total, split, sampling.partitions, at_hand)
            replicates = self._with_delong(replicates, rows, known, sampling)
            yield Subject(name, replicates, confusion, built_in=True)

    def _with_delong(
        self, replicates: list[Replicates], rows: Rows, known: Dataset, sampling: Sampling
    ) -> list[Replicates]:
        """With few, independent rows of two classes, the ROC AUC gets DeLong's interval."""
        few = not self.sampled and known.count is None and len(known) <= _DELONG_ROWS
        if not (few and sampling.simple and rows.has_positive):
            return replicates

        def by_row(auc: Replicates) -> Replicates:
            groups = sampling.groups
            influence = np.zeros((len(groups), 1, 1)) if rows.built_in else delong(rows, groups)
            return replace(auc, influences=[influence], method="DeLong")

        return [by_row(each) if each.metric.name == "roc_auc" else each for each in replicates]

    def _pairs(
        self, known: Dataset, models: list[Subject], built_in: list[Subject]
    ) -> list[tuple[Subject, Subject]]:
        named, wanted = {model.name: model for model in models}, self.request.pairs
        if wanted is None:
            wanted = [(new.name, old.name) for new in known.models for old in known.baselines]
        pairs = [(named[new], named[old]) for new, old in wanted]
        if self.request.against_baselines:
            of_task = [named[old.name] for old in known.task_baselines if old.name in named]
            pairs += [(named[new.name], old) for new in known.models for old in built_in + of_task]
        return pairs


def _split(partitions: Sequence[Partition], first: int, tallied: Tallied) -> list[Array]:
    width = partitions[0].cells.width
    starts = width * np.arange(first, first + len(partitions))
    return [tallied.cells[:, start : start + width] for start in starts]


def _collapsed(known: Dataset, weights: Array, labels: tuple[str, ...]) -> tuple[Rows, Cells]:
    """One weighted row for each class in each cell."""
    group, block, target = np.nonzero(weights)
    rows = known.task.rows(target, target, None, weights[group, block, target])
    return rows, Cells(Groups(group, labels), block, weights.shape[1])


def _as_tied(metrics: Sequence[Metric]) -> list[Metric]:
    return [replace(m, tally=_TIED) if m.tally == Ranking() else m for m in metrics]


def _at_random(metric: Metric) -> Metric:
    """The metric as a random guesser would score on it, given the tally of a perfect model."""

    def formula(counts: Array) -> Array:
        expected = Confusion.guessed(counts)
        pooled = metric.tally == Confusion(pooled=True)
        return metric.formula(expected.sum(-2, keepdims=True) if pooled else expected)

    return replace(metric, tally=Confusion(), formula=formula)
