"""Estimates from held-out predictions, which come from a different model in each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.subsets import rows_of
from fitproof.data.units import with_unit
from fitproof.engine.design import choose_design
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.scoring import Scoring, choose_metrics
from fitproof.engine.survey import groupings, survey
from fitproof.progress import announce
from fitproof.stats.intervals import corrected_error, critical
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups
from fitproof.stats.tallies import Ranking
from fitproof.validation.fitting import SMALL_FOLD, Fold, Predictions, joined
from fitproof.validation.setup import Setup

CORRECTED = "mean over folds, Nadeau-Bengio"
_KEYS = ["model", "against", "class", "metric"]
_UNRANKED = "no fold holds the classes to compare, and each fold has its own level of scores"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """In order, `stacked` has each row once for every fold that tests it, and `pooled` once."""

    stacked: Dataset
    fold: Groups
    pooled: Dataset
    first: Array | slice  # where each pooled row is among the stacked ones
    again: Array | slice  # and each stacked row among the pooled ones

    @classmethod
    def of(cls, setup: Setup, folds: Sequence[Fold], fits: Sequence[Predictions]) -> "HeldOut":
        """A fold's predictions may run on past its test rows."""
        announce("Collecting the predictions")
        dataset, count = setup.dataset, len(setup.models)
        index = np.concatenate([fold.test for fold in folds])
        index = index[order := index.argsort(kind="stable")]
        tests = [slice(len(fold.test)) for fold in folds]
        by_learner = (list(map(Model.take, parts, tests)) for parts in zip(*fits, strict=True))
        everyone = tuple(joined(parts).take(order) for parts in by_learner)
        labels = {label: at for at, label in enumerate(dict.fromkeys(f.label for f in folds))}
        codes = np.repeat([labels[f.label] for f in folds], [test.stop for test in tests])[order]
        is_first, same = np.append(True, index[1:] != index[:-1]), slice(None)
        once, untested = is_first.all(), len(dataset) - int(is_first.sum())
        first, again = (same, same) if once else (is_first.nonzero()[0], is_first.cumsum() - 1)
        stacked = replace(dataset, features=pl.DataFrame())
        stacked = stacked.take(same if once and not untested else index)
        baselines = stacked.baselines + everyone[count:]
        stacked = replace(stacked, models=everyone[:count], baselines=baselines)
        pooled = stacked.take(first).without_empty_groups()
        pooled = replace(
            pooled,
            features=rows_of(dataset.features, index) if untested else dataset.features,
            left_out=dataset.left_out | ({"never_tested": untested} if untested else {}),
        )
        pooled = with_unit(pooled, setup.table, setup.options)
        return cls(stacked, Groups(codes, tuple(labels)), pooled, first, again)

    @cached_property
    def unmixed(self) -> list[str]:
        """The folds that hold a single outcome."""
        return np.array(self.fold.labels)[~_mixed(self.stacked, self.fold)].tolist()

    @property
    def rankable(self) -> bool:
        return len(self.unmixed) < len(self.fold)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        names = [model.name for model in self.pooled.models]
        return [*combinations(names, 2), *product(names, (b.name for b in self.pooled.baselines))]


def evaluate_pooled(held: HeldOut, options: Scoring) -> Evaluation:
    """Evaluate the pooled rows, leaving the ranking metrics for `ranked_within_folds` to mend."""
    dataset = held.pooled
    metrics = choose_metrics(dataset, options, extend=True)
    if not held.rankable:
        metrics = [replace(m, undefined=_UNRANKED) if _ranks(m) else m for m in metrics]
        asked = len(options.metric)
        metrics[asked:] = sorted(metrics[asked:], key=lambda m: (_ranks(m), m.name[:2] != "f1"))
    design = choose_design(dataset, options.seed)
    table = survey(dataset, design, Request(metrics, pairs=held.pairs))
    return Evaluation(dataset, design, metrics, table, options)


def by_fold(evaluation: Evaluation, held: HeldOut) -> pl.DataFrame:
    """Each fold's estimates; none for folds of a single row."""
    if held.fold.sum().max() == 1:
        return evaluation.estimates.clear()
    announce("Measuring each fold")
    request = Request(evaluation.metrics, pairs=held.pairs, classwise=True)
    table = estimate(held.stacked, evaluation.design.take(held.again), request, held.fold, "fold")
    alike = _is_ranking(evaluation) & pl.col("fold").is_in(held.unmixed)
    return _undefined(table, alike, "the fold holds one class")


def averaged(evaluation: Evaluation, each: pl.DataFrame, folds: Sequence[Fold]) -> Evaluation:
    """The overall estimates as means over folds, wherever the folds are large enough for that.

    A model's own interval is never narrower than its pooled one: a few folds can agree by luck.
    Nor is its lead over a built-in baseline, or any difference where rows go wrong together in
    time, which random folds cannot see.
    """
    if each.is_empty():
        return evaluation
    value = pl.col("value")
    means = each.group_by(_KEYS).agg(mean=value.mean(), deviation=value.std(), folds=value.count())
    whole = pl.col("slice").is_null() & pl.col("period").is_null()
    complete = (pl.col("folds") == len(folds)) & (min(len(f.test) for f in folds) >= SMALL_FOLD)
    # Noise inflates calibration error, and the more so the fewer the rows.
    complete &= ~pl.col("metric").is_in([m.name for m in evaluation.metrics if m.parts])
    chosen = (whole & (pl.col("folds") > 1) & (complete | _is_ranking(evaluation))).fill_null(False)
    table = evaluation.estimates.with_row_index().join(means, _KEYS, "left", nulls_equal=True)
    named = [model.name for model in evaluation.dataset.models + evaluation.dataset.baselines]
    timed = evaluation.design.dependence is not None
    floor = ~pl.col("against").is_in(named).fill_null(False) | timed
    corrected = _corrected(table.filter(chosen), floor, folds, evaluation.metrics)
    table = pl.concat([table.filter(~chosen), corrected]).sort("index")
    return replace(evaluation, estimates=table.select(evaluation.estimates.columns))


def _corrected(
    table: pl.DataFrame, floor: pl.Expr, folds: Sequence[Fold], metrics: Sequence[Metric]
) -> pl.DataFrame:
    """Means over folds with Nadeau and Bengio's interval, or at least the pooled one as `floor`."""
    ratio = sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)
    count, mean = table["folds"].cast(pl.Float64), pl.col("mean")
    errors = corrected_error(table["deviation"].to_numpy(), count.to_numpy(), ratio)
    error = pl.lit(pl.Series(errors, nan_to_null=True))
    half = error * pl.Series(critical(count.to_numpy() - 1))
    low, high = _clipped(mean - half, metrics), _clipped(mean + half, metrics)
    agree = error <= 1e-12 * mean.abs()  # then the folds say nothing of the error
    some = pl.format(f"over the {{}} of {len(folds)} folds in which it is defined", "folds")
    pooled = pl.when(agree).then
    return _moved(table, mean, metrics).with_columns(
        low=pooled("low").when(floor).then(pl.min_horizontal(low, "low")).otherwise(low),
        high=pooled("high").when(floor).then(pl.max_horizontal(high, "high")).otherwise(high),
        error=pl.when(floor | agree).then(pl.max_horizontal(error, "error")).otherwise(error),
        dof=pooled("dof").otherwise(count - 1),
        method=pooled("method").otherwise(pl.lit(CORRECTED)),
        note=pl.when(pl.col("folds") < len(folds)).then(some).when(agree).then("note"),
    )


def ranked_within_folds(evaluation: Evaluation, held: HeldOut, each: pl.DataFrame) -> Evaluation:
    """Replace each pooled ranking metric by its mean over the folds in `each`, weighted by rows.

    Each fold's scores have their own level, so pooled, a model without skill can have an AUC of 0.
    The pooled interval moves with the value.
    """
    if not any(map(_ranks, evaluation.metrics)):
        return evaluation
    parts = [each.with_columns(period=pl.lit(None, pl.String))]
    for scope, groups in groupings(held.pooled) if held.rankable else ():
        known = each[scope].count()
        parts.append(each if known else _within(evaluation, held, groups, scope))
    ranking, keys = _is_ranking(evaluation), ["class", "metric", "slice", "period"]
    by_model = pl.concat(parts).filter(ranking, pl.col("against").is_null()).drop_nulls("value")
    mean = (pl.col("value") * pl.col("rows")).sum() / pl.col("rows").sum()
    means, table = by_model.group_by("model", *keys).agg(mean=mean), evaluation.estimates
    for side in ("model", "against"):
        theirs = means.rename({"model": side, "mean": f"{side}_mean"})
        table = table.join(theirs, [side, *keys], "left", nulls_equal=True, maintain_order="left")
    rival = pl.when(pl.col("against").is_null()).then(0).otherwise("against_mean")
    mean = pl.col("model_mean") - rival
    table = _undefined(table, ranking & mean.is_null(), _UNRANKED)
    table = _moved(table, pl.coalesce(mean, "value"), evaluation.metrics)
    return replace(evaluation, estimates=table.select(evaluation.estimates.columns))


def _within(evaluation: Evaluation, held: HeldOut, groups: Groups, scope: str) -> pl.DataFrame:
    """The ranking metrics of each fold's rows in each group, where those hold two classes."""
    dataset, folds = held.pooled, np.int64(len(held.fold))
    pairs, codes = np.unique(
        groups.codes * folds + held.fold.codes[held.first], return_inverse=True
    )
    cells = Groups(codes, tuple(map(str, range(len(pairs)))))
    if not len(rows := np.flatnonzero(_mixed(dataset, cells)[codes])):
        return evaluation.estimates.clear()
    metrics = list(filter(_ranks, evaluation.metrics))
    request = Request(metrics, against_baselines=False, pairs=(), classwise=True)
    dataset = replace(dataset, features=pl.DataFrame()).take(rows)
    table = estimate(dataset, evaluation.design.take(rows), request, cells.take(rows), "fold")
    group = pairs[table["fold"].cast(pl.Int64).to_numpy()] // folds
    return table.with_columns(pl.Series(scope, groups.labels).gather(group))


def _moved(table: pl.DataFrame, to: pl.Expr, metrics: Sequence[Metric]) -> pl.DataFrame:
    """New values, which take their intervals along."""
    ends = pl.col("low", "high") + (to - pl.col("value"))
    return table.with_columns(_clipped(ends, metrics), value=to)


def _clipped(values: pl.Expr, metrics: Sequence[Metric]) -> pl.Expr:
    """Values within their metric's range. A difference has no range."""
    metric, ranges = pl.when(pl.col("against").is_null()).then("metric"), _ranges(metrics)
    least, most = np.array(list(ranges.values()), float).T
    return values.clip(
        metric.replace_strict(list(ranges), least, default=-np.inf),
        metric.replace_strict(list(ranges), most, default=np.inf),
    )


def _undefined(table: pl.DataFrame, where: pl.Expr, why: str) -> pl.DataFrame:
    where = where & pl.col("value").is_not_null()
    return table.with_columns(
        pl.when(~where).then(pl.col("value", "low", "high", "error", "method")).name.keep(),
        note=pl.when(where).then(pl.lit(why)).otherwise("note"),
    )


def _mixed(dataset: Dataset, groups: Groups) -> Array:
    """Which groups hold more than one outcome."""
    sample = np.zeros(len(groups), dataset.target.dtype)
    sample[groups.codes] = dataset.target
    return groups.sum(dataset.target != sample[groups.codes]) > 0


def _ranks(metric: Metric) -> bool:
    return isinstance(metric.tally, Ranking)


def _ranges(metrics: Sequence[Metric]) -> dict[str, tuple[float, float]]:
    return {m.name: m.range for metric in metrics for m in (metric, metric.classwise) if m}


def _is_ranking(evaluation: Evaluation) -> pl.Expr:
    return pl.col("metric").is_in(list(_ranges(list(filter(_ranks, evaluation.metrics)))))
