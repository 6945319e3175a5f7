"""The whole estimate table of large data: from tallies where they will do, else from the sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.baselines import Constant, constants
from fitproof.engine.dependence import Timeline, judge
from fitproof.engine.design import BUCKETS, Design, deal, slots, unit_buckets
from fitproof.engine.estimate import Request, room_for
from fitproof.engine.large.passes import Large, refusal
from fitproof.engine.large.plan import Plan
from fitproof.engine.subjects import outcomes_of
from fitproof.engine.survey import against_last_value, groupings, survey
from fitproof.results.phrases import counted
from fitproof.stats.arrays import scramble
from fitproof.stats.grids import Amounts
from fitproof.stats.merging import Bundle, Tallied
from fitproof.stats.rows import Array, Groups, Rows
from fitproof.stats.tallies import Cells, Ranking, Tally

_PLANS_AT_ONCE = 1.5  # of the largest size; more groups than that take another pass


def survey_large(
    large: Large, request: Request, horizon: str | int | None, seed: int
) -> tuple[Dataset, Design, pl.DataFrame]:
    """The sample, its design, and the estimates of the rows that have labels."""
    if horizon is not None and large.drawn.unit is None:
        raise refusal("Unless each of many short --series is sampled whole, --horizon")
    tallied = [metric for metric in request.metrics if isinstance(metric.tally, Tally)]
    design, labels, tables = _tallied(large, replace(request, metrics=tallied), seed)
    sample, design = large.sample(), design.take(large.index)
    assert sample.whole is not None
    sample = replace(sample, whole=replace(sample.whole, labels=labels))
    others = [metric for metric in request.metrics if metric not in tallied]
    labelled = _labelled(sample)
    own = design.take(np.flatnonzero(sample.labelled))
    sampled = [survey(labelled, own, replace(request, metrics=others))] if others else []
    sampled += against_last_value(labelled, own, request, horizon)
    table = pl.concat(tables + [from_sample(table, sample) for table in sampled])
    table = table.filter(pl.col("rows") > 0)
    return sample, design, _in_order(table, request) if others else table


def from_sample(estimates: pl.DataFrame, sample: Dataset) -> pl.DataFrame:
    said = pl.lit(f"from a sample of {counted(len(sample), 'row')}")
    own = [pl.col("note")] if "note" in estimates.columns else []
    return estimates.with_columns(note=pl.concat_str(*own, said, separator="; ", ignore_nulls=True))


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
            drawn = scramble(np.asarray(batch.position), self.seed + 1)
            bucket = (drawn.astype(np.uint32) % BUCKETS).astype(np.int16)
        return Design(bucket, self.unit, self.timeline.place(batch) if self.timeline else None)


def _labelled(dataset: Dataset) -> Dataset:
    bare = replace(dataset, features=pl.DataFrame(), ids=None)
    return bare if (labelled := bare.labelled).all() else bare.take(np.flatnonzero(labelled))


def _tallied(
    large: Large, request: Request, seed: int
) -> tuple[Design, dict[str, Rows], list[pl.DataFrame]]:
    """The design of the known rows, each model's confusion, and the estimates."""
    known = _labelled(large.known)
    timeline, dealt = Timeline.of(known), deal(large.known, seed)
    buckets = None if known.unit is None else unit_buckets(known.unit, seed)
    dealer, labels, tables = _Dealer(seed, dealt.unit, buckets, timeline), {}, []
    dealt = replace(dealt, dependence=timeline.place(large.known) if timeline else None)
    index = np.flatnonzero(large.known.labelled)
    design = dealt.take(index)
    cuts = _cuts(known)
    for turn, plans in enumerate(_turns(known, design, request, _constants(large, request))):
        total = large.reduce(partial(_summarise, dealer, plans, not turn), "Measuring")
        if not turn:
            found = dealt.dependence and judge(dealt.dependence, total["swings"])
            settled, labels = replace(dealt, dependence=found), _labels(known, total)
        tables += [
            plan.table(total[at], known, settled.take(index), cuts[cut][1], cuts[cut][0])
            for at, (cut, plan) in enumerate(plans)
            if total[at]
        ]
    return settled, labels, tables


def _cuts(dataset: Dataset) -> list[tuple[str | None, Groups]]:
    return [(None, Groups.whole(len(dataset))), *groupings(dataset)]


def _turns(
    known: Dataset, design: Design, request: Request, fitted: Sequence[Sequence[Constant]]
) -> Iterator[list[tuple[int, Plan]]]:
    """The plans of each pass, each with the position of its cut."""
    plans, load = list[tuple[int, Plan]](), 0.0
    ranked = any(isinstance(metric.tally, Ranking) for metric in request.metrics)
    copies = len(known.models + known.baselines) * (3 if design.dependence else 1) if ranked else 1
    for cut, (scope, groups) in enumerate(_cuts(known) if request.metrics else ()):
        own = replace(request, classwise=True, against_baselines=scope is None)
        width, at_once = room_for(known.task, len(groups))
        at_once = max(1, at_once // copies)
        for start in range(0, len(groups), at_once):
            chosen = range(start, min(start + at_once, len(groups)))
            if (load := load + len(chosen) / at_once) > _PLANS_AT_ONCE:
                yield plans
                plans, load = [], len(chosen) / at_once
            plans.append((cut, Plan(known, design, groups, chosen, width, own, fitted[cut])))
    yield plans


def _summarise(
    dealer: _Dealer, plans: list[tuple[int, Plan]], first: bool, batch: Dataset
) -> Bundle:
    if not len(batch := _labelled(batch)):
        return Bundle()
    design, cuts, classes = dealer(batch), _cuts(batch), len(batch.task.classes)
    total = Bundle(
        {at: plan.tally(batch, design, cuts[cut][1]) for at, (cut, plan) in enumerate(plans)}
    )
    if first and dealer.timeline and design.dependence:
        total["swings"] = dealer.timeline.swings(batch, design.dependence)
    for model in batch.models + batch.baselines if first and classes else ():
        pair = batch.target * np.intp(classes) + model.prediction
        total["labels", model.name] = np.bincount(pair, batch.mass, classes**2)
    return total


def _labels(known: Dataset, total: Bundle) -> dict[str, Rows]:
    """For each model, one weighted row for each pair of an actual and a predicted class."""
    found, classes = {}, len(known.task.classes)
    for model in known.models + known.baselines if classes else ():
        pairs = np.flatnonzero(weight := total["labels", model.name])
        found[model.name] = Rows(known.task, *np.divmod(pairs, classes), None, weight[pairs])
    return found


def _constants(large: Large, request: Request) -> list[list[Constant]]:
    """Each cut's baselines of numbers. Their errors cannot be tallied until they are known."""
    known = large.known
    cuts = [groups for _, groups in _cuts(known)]
    if known.task.classes or not (request.baselines and request.metrics):
        return [[] for _ in cuts]
    tallies = [Amounts().fitted(outcomes_of(known), groups) for groups in cuts]
    total = large.reduce(partial(_amounts, tallies), "Fitting baselines", run_models=False)
    found = []
    for cut, (tally, groups) in enumerate(zip(tallies, cuts, strict=True)):
        group, mean, weight = tally.means(total[cut].cells[:, 0])
        few = Rows(known.task, mean, mean, None, weight)
        found.append(constants(few, Groups(group, groups.labels), request.metrics))
    return found


def _amounts(tallies: list[Amounts], batch: Dataset) -> Bundle:
    pairs = zip(tallies, _cuts(batch), strict=True)
    return Bundle(enumerate(Tallied.of(t, outcomes_of(batch), Cells(g)) for t, (_, g) in pairs))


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
