"""The whole estimate table of large data: from tallies where they will do, else from the sample."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.dependence import Timeline, judge
from fitproof.engine.design import BUCKETS, Design, deal, slots, spread_copies, unit_buckets
from fitproof.engine.estimate import Plan, Request, narrowed, room_for, select
from fitproof.engine.passes import Large
from fitproof.engine.survey import Subset, for_scope, scopes, subsets
from fitproof.results.phrases import counted
from fitproof.stats.arrays import scramble
from fitproof.stats.merging import Amounts, Bundle, Tallied
from fitproof.stats.rows import Array, Groups, Rows
from fitproof.stats.tallies import Cells, Ranking, Tally

_PLANS_AT_ONCE = 1.5  # of the largest size; more groups than that take another pass
_COPIES_AT_ONCE = 1_000_000


def survey_large(large: Large, request: Request, seed: int) -> tuple[Dataset, Design, pl.DataFrame]:
    """The sample, its design, and the estimates of the rows that have labels."""
    parts = list(subsets(large.known, request, complete=False))
    design, labels, exact = _tallied(large, [_narrowed(part, True) for part in parts], seed)
    sample, design = large.sample(), design.take(large.index)
    assert sample.whole is not None
    sample = replace(sample, whole=replace(sample.whole, labels=labels))
    labelled, tables = (_labelled(sample), design.take(np.flatnonzero(sample.labelled))), []
    for part in parts:
        others, both = _narrowed(part, False), exact[part.baselines]
        both = [part.joined(both)] if both else []
        if others.request.metrics and len(others.of(*labelled)[0]):
            sampled = from_sample(others.survey(*labelled), sample)
            both = [_in_order(pl.concat([*both, sampled]), request)]
        tables += both
    return sample, design, pl.concat(tables).filter(pl.col("rows") > 0)


def _narrowed(subset: Subset, tallied: bool) -> Subset:
    """With only the metrics that add up over batches, or only the others."""
    metrics = [
        metric
        for metric in subset.request.metrics
        if (isinstance(metric.tally, Tally) and metric.tally.additive) == tallied
    ]
    return replace(subset, request=replace(subset.request, metrics=metrics))


def from_sample(estimates: pl.DataFrame, sample: Dataset) -> pl.DataFrame:
    """The estimates with a note that they come from the sample."""
    notes = [pl.col("note")] if "note" in estimates.columns else []
    notes.append(pl.lit(f"from a sample of {counted(len(sample), 'row')}"))
    return estimates.with_columns(note=pl.concat_str(notes, separator="; ", ignore_nulls=True))


@dataclass(frozen=True)
class _Dealer:
    """Deals the rows of any batch into the same blocks."""

    seed: int
    unit: str | None
    buckets: Array | None
    timeline: Timeline | None

    def __call__(self, batch: Dataset) -> Design:
        if self.buckets is not None and batch.unit is not None:
            bucket = self.buckets[slots(batch.unit)]
        else:
            drawn = scramble(batch.places, self.seed + 1)
            bucket = (drawn.astype(np.uint32) % BUCKETS).astype(np.int16)
        return Design(bucket, self.unit, self.timeline.place(batch) if self.timeline else None)


@dataclass(frozen=True, eq=False)
class _Job:
    """A plan for the `chosen` groups of the scope at position `scope`, in a subset of the rows."""

    plan: Plan
    subset: Subset
    scope: int
    chosen: Array
    width: int
    spans: tuple[Array, Array] | None  # in time, of the groups' known rows

    def tally(self, batch: Dataset, design: Design) -> Bundle:
        """`batch` holds the subset's rows alone."""
        batch, design, groups = narrowed(batch, design, scopes(batch)[self.scope][1], self.chosen)
        if batch.count is None or design.unit:
            return self._tally(batch, design, groups) if len(batch) else Bundle()
        total, turns = Bundle(), batch.count.clip(max=self.width).cumsum() // _COPIES_AT_ONCE
        for turn in np.unique(turns):
            index = np.flatnonzero(turns == turn)
            part = batch.take(index), design.take(index), groups.take(index)
            total += self._tally(*spread_copies(*part, self.width))
        return total

    def _tally(self, batch: Dataset, design: Design, groups: Groups) -> Bundle:
        """Dealt blocks come second to time blocks, since only all rows show which are needed."""
        partitions = design.partitions(groups, self.width, self.spans)
        if design.dependence and not design.unit:
            partitions += Design(design.bucket).partitions(groups, self.width)
        return Bundle(enumerate(self.plan.tally(batch, partitions)))

    def table(self, total: Bundle, known: Dataset, design: Design) -> pl.DataFrame:
        """`design` has the dependence in time, or none, that the whole data was found to have."""
        known, design = self.subset.of(known, design)
        scope, groups = scopes(known)[self.scope]
        known, design, groups = narrowed(known, design, groups, self.chosen)
        first = int(self.spans is not None and design.dependence is None)
        partitions = design.partitions(groups, self.width)
        return self.plan.table(total.values(), known, design, partitions, scope, first)


def _labelled(dataset: Dataset) -> Dataset:
    labelled = dataset.labelled
    return dataset.bare if labelled.all() else dataset.bare.take(np.flatnonzero(labelled))


def _tallied(
    large: Large, parts: list[Subset], seed: int
) -> tuple[Design, dict[str, Rows], dict[tuple[str, ...], list[pl.DataFrame]]]:
    """The design of the known rows, each model's confusion, and each subset's estimates."""
    known, index = _labelled(large.known), np.flatnonzero(large.known.labelled)
    timeline, design = Timeline.of(known), deal(large.known, seed)
    design = replace(design, dependence=timeline.place(large.known) if timeline else None)
    buckets = None if known.unit is None else unit_buckets(known.unit, seed)
    dealer, tables = _Dealer(seed, design.unit, buckets, timeline), defaultdict(list)
    outcomes = _numeric_outcomes(large, parts[0].request)
    jobs_of_parts = (_jobs(part, *part.of(known, design.take(index)), outcomes) for part in parts)
    for number, jobs in enumerate(_passes(chain.from_iterable(jobs_of_parts))):
        total = large.reduce(partial(_summarise, dealer, jobs, number == 0), "Measuring")
        if number == 0:
            dependence = design.dependence and judge(design.dependence, total["swings"], known.task)
            design, labels = replace(design, dependence=dependence), _confusions(known, total)
        for position, job in enumerate(jobs):
            if summed := total.get(position):
                tables[job.subset.baselines].append(job.table(summed, known, design.take(index)))
    return design, labels, tables


def _passes(jobs: Iterator[tuple[_Job, float]]) -> Iterator[list[_Job]]:
    """The jobs of each pass over the data: as many as fit in memory together."""
    together, load = list[_Job](), 0.0
    for job, size in jobs:
        if (load := load + size) > _PLANS_AT_ONCE:
            yield together
            together, load = [], size
        together.append(job)
    yield together


def _jobs(
    subset: Subset, known: Dataset, design: Design, outcomes: dict[int, tuple[Rows, Groups]]
) -> Iterator[tuple[_Job, float]]:
    """The jobs that cover a subset, each with its size as a share of the largest."""
    request, classes = subset.request, len(known.task.classes)
    ranked = any(isinstance(metric.tally, Ranking) for metric in request.metrics)
    copies = len(known.models + known.baselines) * (3 if design.dependence else 1) if ranked else 1
    for position, (scope, groups) in enumerate(scopes(known) if request.metrics else ()):
        wanted = for_scope(request, scope).for_groups(len(groups), known.task)
        width, at_once = room_for(len(groups), classes)
        at_once = max(1, at_once // copies)
        for chosen in np.split(np.arange(len(groups)), range(at_once, len(groups), at_once)):
            rows, dealt, some = narrowed(known, design, groups, chosen)
            binned = None
            if position in outcomes:
                index, of_bins = select(outcomes[position][1], chosen)
                binned = outcomes[position][0].take(index), of_bins
            plan = Plan(rows, some, wanted, sampled=True, outcomes=binned)
            spans = dealt.spans(some) if dealt.dependence else None
            yield _Job(plan, subset, position, chosen, width, spans), len(chosen) / at_once


def _summarise(dealer: _Dealer, jobs: list[_Job], first_pass: bool, batch: Dataset) -> Bundle:
    if not len(batch := _labelled(batch)):
        return Bundle()
    design = dealer(batch)
    rows = {subset: subset.of(batch, design) for subset in {job.subset for job in jobs}}
    total = Bundle(enumerate(job.tally(*rows[job.subset]) for job in jobs))
    if first_pass and dealer.timeline and design.dependence:
        total["swings"] = dealer.timeline.swings(batch, design.dependence)
    if first_pass and batch.task.categorical:
        classes = len(batch.task.classes)
        for model in batch.models + batch.baselines:
            pair = batch.target * np.intp(classes) + model.prediction
            total["labels", model.name] = np.bincount(pair, batch.mass, classes**2)
    return total


def _confusions(known: Dataset, total: Bundle) -> dict[str, Rows]:
    """For each model, one weighted row for each pair of an actual and a predicted class."""
    confusions = {}
    for model in known.models + known.baselines if known.task.categorical else ():
        pairs = np.flatnonzero(weight := total["labels", model.name])
        actual, predicted = np.divmod(pairs, len(known.task.classes))
        confusions[model.name] = known.task.rows(actual, predicted, None, weight[pairs])
    return confusions


def _numeric_outcomes(large: Large, request: Request) -> dict[int, tuple[Rows, Groups]]:
    """For each scope, all the numeric outcomes in fine bins, to fit constant baselines on."""
    known, outcome = large.known, large.known.outcome
    if outcome is None or not (outcome.dtype.is_float() and request.baselines and request.metrics):
        return {}
    # A series has constants of its own, and bins of outcomes would lose the rows' amounts.
    if known.task.in_series or known.layout.amounts:
        return {}
    cuts = [groups for _, groups in scopes(known)]
    tallies = [Amounts().fitted(known.truth.per_exposure(), groups) for groups in cuts]
    total = large.reduce(partial(_amounts, tallies), "Fitting baselines", run_models=False)
    outcomes = {}
    for position, (tally, groups) in enumerate(zip(tallies, cuts, strict=True)):
        group, mean, weight = tally.means(total[position].cells[:, 0])
        outcomes[position] = known.task.rows(mean, mean, None, weight), Groups(group, groups.labels)
    return outcomes


def _amounts(tallies: list[Amounts], batch: Dataset) -> Bundle:
    pairs, rates = zip(tallies, scopes(batch), strict=True), batch.truth.per_exposure()
    return Bundle(enumerate(Tallied.of(t, rates, Cells(groups)) for t, (_, groups) in pairs))


def _in_order(table: pl.DataFrame, request: Request) -> pl.DataFrame:
    """As if all metrics had been measured together: by group, then model, then metric."""
    places = {metric.name: at for at, metric in enumerate(request.metrics)}
    ordered = table.with_row_index().sort(
        pl.col("index").min().over("slice", "period"),
        pl.col("index").min().over("slice", "period", "model", "against"),
        pl.col("metric").replace_strict(places, default=len(places)),
        "index",
    )
    return ordered.drop("index")
