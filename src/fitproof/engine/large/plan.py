"""What to tally for some groups, fitted on the sample, and their estimates from merged tallies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, cast

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.baselines import Constant, collapsed
from fitproof.engine.design import Design, Partition
from fitproof.engine.estimate import Request, entries_of, spread_copies
from fitproof.engine.methods import Sampling
from fitproof.engine.replicates import Replicates, from_tallies, kinds_of
from fitproof.engine.subjects import Subject, class_baselines, outcomes_of, supports
from fitproof.engine.table import tabulate
from fitproof.parallel import in_parallel
from fitproof.stats.grids import FineRanking
from fitproof.stats.merging import Bundle, Tallied
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups, Rows
from fitproof.stats.tallies import Cells, Classes, Confusion, Ranking, Sums, Tally

Job: TypeAlias = tuple[Tally, bool]
"""A kind of tally, and whether it heeds --weight."""

_SIZES = Sums(())
_COPIES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class _Predictor:
    name: str
    metrics: Sequence[Metric]
    jobs: dict[Job, Tally]  # each with its fitted tally


class Plan:
    """`chosen` are the codes of the plan's groups among those that each method is given."""

    def __init__(
        self,
        known: Dataset,
        design: Design,
        groups: Groups,
        chosen: range,
        width: int,
        request: Request,
        constants: Sequence[Constant],
    ) -> None:
        metrics = request.of_models(known.task, len(groups))
        self.chosen, self.width, self.request = chosen, width, request
        self.weighted = known.weight is not None
        self.constants = [replace(c, prediction=c.prediction[chosen]) for c in constants]
        known, design, groups = self._narrowed(known, design, groups)
        self.spans = design.spans(groups) if design.dependence else None
        models = known.models + known.baselines
        named = [(m.name, [metric for metric in metrics if supports(m, metric)]) for m in models]
        named += [(constant.name, list(constant.metrics)) for constant in constants]
        self.predictors = []
        for (name, own), rows in zip(named, self._rows(known, groups), strict=True):
            kinds = kinds_of(own)
            kinds += [FineRanking(kind.pooled) for kind in kinds if isinstance(kind, Ranking)]
            jobs = {(kind, self.weighted): kind.fitted(rows, groups) for kind in kinds}
            jobs |= {(Confusion(), False): Confusion()} if known.task.classes else {}
            self.predictors.append(_Predictor(name, own, jobs))

    def tally(self, batch: Dataset, design: Design, groups: Groups) -> Bundle:
        batch, design, groups = self._narrowed(batch, design, groups)
        if batch.count is None or design.unit:
            return self._tally(batch, design, groups) if len(batch) else Bundle()
        total, turn = Bundle(), batch.count.clip(max=self.width).cumsum() // _COPIES_AT_ONCE
        for rows in (np.flatnonzero(turn == each) for each in np.unique(turn)):
            copies, dealt, source = spread_copies(batch.take(rows), design.take(rows), self.width)
            total += self._tally(copies, dealt, groups.take(rows[source]))
        return total

    def table(
        self, total: Bundle, known: Dataset, design: Design, groups: Groups, scope: str | None
    ) -> pl.DataFrame:
        """`design` has the dependence in time, or none, that the whole data was found to have."""
        known, design, groups = self._narrowed(known, design, groups)
        skipped = int(self.spans is not None and design.dependence is None)
        cuts = dict(enumerate(design.partitions(groups, self.width), skipped))

        def tallies(*key: object) -> list[Array]:
            cells = total[key].cells
            return [cells[:, cut * self.width : (cut + 1) * self.width] for cut in cuts]

        sizes = [cells[..., 0] for cells in tallies("sizes")]
        partitions = [_filled(*pair) for pair in zip(cuts.values(), sizes, strict=True)]
        sampling = Sampling(design, partitions, sizes[0], self.weighted)
        subjects = []
        for at, predictor in enumerate(self.predictors):
            place = {job: (at, number) for number, job in enumerate(predictor.jobs)}
            found = {}
            for metric in predictor.metrics:
                kind = cast(Tally, metric.tally)
                own = from_tallies(metric, tallies(*place[kind, self.weighted]), partitions)
                if isinstance(kind, Ranking):
                    fine = FineRanking(kind.pooled), self.weighted
                    own = _refined(own, predictor.jobs[fine], total[place[fine]].cells[:, 0])
                found[metric.name] = own
            counts = tallies(*place[Confusion(), False])[0] if known.task.classes else None
            built_in = at >= len(self.predictors) - len(self.constants)
            subjects.append(Subject(predictor.name, found, counts, built_in))
        if known.task.classes and self.request.baselines:
            outcomes, (counted, *_) = (
                [collapsed(known.task, each, groups.labels) for each in tallies("classes", heeds)]
                for heeds in (self.weighted, False)
            )
            counts = Confusion().collect(*counted)
            subjects += class_baselines(outcomes, counts, sampling, self.request.metrics)
        entries = list(entries_of(subjects, known, sampling, self.request))
        labels = groups.labels if scope else None
        return tabulate(entries, sizes[0].sum(1), known.task.classes, scope or "slice", labels)

    def _narrowed(
        self, dataset: Dataset, design: Design, groups: Groups
    ) -> tuple[Dataset, Design, Groups]:
        start, stop = self.chosen.start, self.chosen.stop
        if len(self.chosen) == len(groups):
            return dataset, design, groups
        index = np.flatnonzero((groups.codes >= start) & (groups.codes < stop))
        own = Groups(groups.codes[index].astype(np.intp) - start, groups.labels[start:stop])
        return dataset.take(index), design.take(index), own

    def _rows(self, dataset: Dataset, groups: Groups) -> Iterator[Rows]:
        yield from map(dataset.rows, dataset.models + dataset.baselines)
        yield from (constant.rows(outcomes_of(dataset), groups) for constant in self.constants)

    def _tally(self, batch: Dataset, design: Design, groups: Groups) -> Bundle:
        """Time blocks come with dealt ones, since only all the rows can say which are needed."""
        partitions = design.partitions(groups, self.width, self.spans)
        if design.dependence and not design.unit:
            partitions += Design(design.bucket).partitions(groups, self.width)
        each, outcomes = tuple(partition.cells for partition in partitions), outcomes_of(batch)
        blocks = _SideBySide(groups, None, len(each) * self.width, each)
        work: dict[tuple[object, ...], tuple[Tally, Rows, bool]] = {}
        for at, rows in enumerate(self._rows(batch, groups)):
            for number, ((_, heeds), tally) in enumerate(self.predictors[at].jobs.items()):
                work[at, number] = tally, rows, heeds
        for heeds in {False, self.weighted} if batch.task.classes else ():
            work["classes", heeds] = Classes(), outcomes, heeds
        work["sizes",] = _SIZES, outcomes, False

        def tallied(job: tuple[Tally, Rows, bool]) -> Tallied:
            tally, rows, heeds_weight = job
            rows = rows if heeds_weight else replace(rows, weight=batch.count)
            return Tallied.of(tally, rows, Cells(groups) if type(tally) is FineRanking else blocks)

        return Bundle(zip(work, in_parallel(tallied, work.values(), len(batch)), strict=True))


@dataclass(frozen=True, eq=False)
class _SideBySide(Cells):
    """The blocks of several partitions in a row, so that a tally works out its terms only once."""

    each: tuple[Cells, ...] = ()

    def sum(self, values: Array | None) -> Array:
        return np.concatenate([cells.sum(values) for cells in self.each], axis=1)

    def histogram(self, bins: Array, size: int, values: Array | None) -> Array:
        return np.concatenate([cells.histogram(bins, size, values) for cells in self.each], axis=1)


def _filled(partition: Partition, sizes: Array) -> Partition:
    """The partition with a row in each cell that the whole data has rows in."""
    (group, block), labels = np.nonzero(sizes), partition.cells.groups.labels
    return replace(partition, cells=Cells(Groups(group, labels), block, sizes.shape[1]))


def _refined(replicates: Replicates, fine: Tally, ranked: Array) -> Replicates:
    """The value from fine bins, and the most by which those can miss the exact one."""
    metric, shape = replicates.metric, replicates.value.shape
    assert isinstance(fine, FineRanking) and metric.binning is not None
    error = np.nan_to_num(metric.binning(ranked, fine.mixed))
    error = error if error.shape == shape else error.max(-1, keepdims=True)
    return replace(replicates, value=metric.formula(ranked).reshape(shape), binning=error)
