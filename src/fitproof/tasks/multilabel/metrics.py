"""Metrics of sets of labels, with scikit-learn's conventions, and their constant baselines."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl
from scipy.special import entr

from fitproof.data.task import Constant
from fitproof.stats.arrays import divide
from fitproof.stats.metrics import find
from fitproof.stats.metrics.declaration import (
    AVERAGES,
    POSITIVE,
    Declaration,
    Family,
    Metric,
    averaged,
    positive_class,
)
from fitproof.stats.metrics.labels import FN, FP, TN, TP, f_metric
from fitproof.stats.metrics.scores import CLIP
from fitproof.stats.rows import Array, Groups, Rows, take
from fitproof.stats.tallies import Confusion, Ranking, Sums

_OF_LABELS = ("precision", "recall", "specificity", "npv", "selection_rate")
_DEFAULTS = ("precision", "recall", "f1", "roc_auc", "average_precision")
_ZERO = "Averages over labels or rows count a precision with nothing predicted as 0."
_EMPTY = "Averages over rows count a row with no label and no prediction as 0."
_EXPECTED_LOSS = {"log_loss": lambda p: entr(p) + entr(1 - p), "brier": lambda p: p * (1 - p)}
_JACCARD = Metric(
    "jaccard",
    "Jaccard index",
    "of the labels that are there or predicted, the share that are both",
    Confusion(),
    lambda counts: divide(counts[..., TP], counts[..., [TP, FP, FN]].sum(-1)),
    undefined="no row is positive or predicted positive",
)


def wrong_labels(rows: Rows) -> Array:
    return (rows.target != rows.prediction).sum(1)


def squared_miss(rows: Rows) -> Array:
    return np.square(rows.score - rows.target).sum(1)


def _surprise(rows: Rows) -> Array:
    chance = np.abs((rows.target == 0) - rows.score)
    return -np.log(chance.clip(CLIP, 1 - CLIP, out=chance), out=chance).sum(1)


def _ranks(rows: Rows) -> tuple[Array, Array, Array]:
    """For each true label: its row, and how many labels and true labels score at least as high."""
    assert rows.score is not None
    row, label = np.nonzero(rows.target)
    ahead = rows.score[row] >= rows.score[row, label][:, None]
    return row, ahead.sum(1), (ahead & (rows.target[row] == 1)).sum(1)


def _row_precision(rows: Rows, empty: float) -> Array:
    """The average precision of each row's ranking of the labels."""
    row, rank, hits = _ranks(rows)
    precision = divide(np.bincount(row, hits / rank, len(rows)), rows.target.sum(1))
    return np.nan_to_num(precision, nan=empty)


def _misordered(rows: Rows) -> Array:
    row, rank, hits = _ranks(rows)
    pairs = rows.target.sum(1) * (rows.target == 0).sum(1)
    return np.nan_to_num(divide(np.bincount(row, rank - hits, len(rows)), pairs))


def _over_labels(binary: Metric, how: str) -> Metric:
    """A label that occurs and has no value, being never predicted, counts as 0."""
    each = binary.classwise
    assert each is not None

    def or_zero(counts: Array) -> Array:
        value = each.formula(counts)
        return np.where(Confusion.support(counts) > 0, np.nan_to_num(value), value)

    of_labels = each.needs == "prediction"
    if of_labels:
        binary = replace(binary, classwise=replace(each, formula=or_zero))
    metric = averaged(binary, how)
    if of_labels and how == "micro":
        metric = replace(metric, tally=Confusion(), formula=lambda c: each.formula(c.sum(-2)))
    return replace(
        metric,
        classwise=each,
        default=each.name in _DEFAULTS and how != "weighted",
        one_sided=each.one_sided,
        events=metric.events if how == "macro" else lambda c: Confusion.support(c).sum(-1),
        note=_ZERO if each.name == "precision" and how != "micro" else each.note,
    )


def _over_rows(binary: Metric) -> Metric:
    """The metric of each row's own set of labels, averaged."""
    each = binary.classwise
    assert each is not None

    def term(rows: Rows) -> Array:
        hits, called = (rows.target & rows.prediction).sum(1), rows.prediction.sum(1)
        missed, rest = rows.target.sum(1) - hits, rows.target.shape[1] - called
        counts = np.stack([hits, called - hits, missed, rest - missed], -1)
        return np.nan_to_num(each.formula(counts))

    return _of_rows(each, term, _EMPTY)


def _of_rows(each: Metric, term: Callable[[Rows], Array], note: str = "") -> Metric:
    return Metric(
        f"{each.name}_samples",
        f"{each.title} (samples)",
        f"{each.title} within each row's labels, averaged over the rows",
        Sums((term,)),
        direction=each.direction,
        needs=each.needs,
        default=False,
        one_sided=each.one_sided,
        note=note,
    )


def _average(binary: Metric, how: str) -> Metric:
    return _over_rows(binary) if how == "samples" else _over_labels(binary, how)


def _f_score(how: str, beta: str) -> Metric:
    return _average(f_metric(f"f{beta}", float(beta)), how)


@cache
def declarations(beta: float) -> list[Declaration]:
    averages = (*AVERAGES, "samples")
    of_labels = [*map(find, _OF_LABELS), positive_class(_JACCARD), f_metric("fbeta", beta)]
    of_scores = [find("roc_auc"), precision := find("average_precision")]
    ranked = partial(Metric, needs="score", default=False)
    return [
        *(
            Family(f"f1_{how}", rf"f(\d+(?:\.\d+)?)_{how}", partial(_f_score, how))
            for how in averages
        ),
        *(_average(metric, how) for metric in of_labels for how in averages),
        *(_over_labels(metric, how) for metric in of_scores for how in AVERAGES),
        _of_rows(precision, partial(_row_precision, empty=0)),
        Metric(
            "subset_accuracy",
            "Subset accuracy",
            "the share of rows whose labels are all right",
            Sums((lambda rows: wrong_labels(rows) == 0,)),
            proportion=True,
        ),
        Metric(
            "hamming_loss",
            "Hamming loss",
            "the share of wrong decisions, of which each row has one for each label",
            Sums((lambda rows: wrong_labels(rows) / rows.target.shape[1],)),
            direction="lower",
            guard="labels",
        ),
        replace(find("log_loss"), tally=Sums((_surprise,)), events=None),
        replace(find("brier"), tally=Sums((squared_miss,)), events=None, range=POSITIVE),
        ranked(
            "lrap",
            "Label ranking average precision",
            "of the labels that score at least as high as a true one, the share that are true",
            Sums((partial(_row_precision, empty=1),)),
        ),
        ranked(
            "ranking_loss",
            "Label ranking loss",
            "the share of a row's pairs of a true and a false label that are in the wrong order",
            Sums((_misordered,)),
            direction="lower",
        ),
    ]


def constants(rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> list[Constant]:
    """What can be had by giving every row the same labels, or the same scores."""
    rates = np.nan_to_num(_rates(Confusion().total(rows, groups)))
    majority = (rates > 0.5).astype(np.int8)
    of_labels = [metric for metric in metrics if metric.needs == "prediction"]
    of_scores = [_from_counts(metric) for metric in metrics if metric.needs != "prediction"]
    named = {metric.name: [metric] for metric in of_labels}
    baselines = [
        Constant("commonest labels", of_labels, _best_for_f1(rates)),
        Constant("full set of labels", of_labels, np.ones_like(majority)),
        Constant("majority labels", named.get("hamming_loss", []), majority),
        Constant("label rates", of_scores, majority, rates),
    ]
    if exact := named.get("subset_accuracy"):
        sets = [_commonest_set(rows.target[at], take(rows.weight, at)) for at in groups.members]
        baselines.append(Constant("commonest set", exact, np.array(sets)))
    return [baseline for baseline in baselines if baseline.metrics]


def _rates(counts: Array) -> Array:
    return divide(Confusion.support(counts), counts.sum(-1)).clip(0, 1)


def _best_for_f1(rates: Array) -> Array:
    """The best micro F1 takes each label with a rate over half of it (Lipton et al., 2014)."""
    hits = np.sort(rates)[:, ::-1].cumsum(1)
    half = hits / (np.arange(1, rates.shape[1] + 1) + hits[:, -1:])
    return (rates > half.max(1, keepdims=True)).astype(np.int8)


def _commonest_set(target: Array, weight: Array | None) -> Array:
    if not len(target):
        return np.zeros(target.shape[1], np.int8)
    packed = pl.from_numpy(np.packbits(target, axis=1), orient="row")
    mass = pl.len() if weight is None else pl.col("mass").sum()
    sets = packed.with_columns(mass=weight).group_by(packed.columns).agg(mass=mass)
    best = sets.sort(-pl.col("mass").cast(float), *packed.columns).drop("mass").row(0)
    return np.unpackbits(np.array(best, np.uint8), count=target.shape[1]).view(np.int8)


def _from_counts(metric: Metric) -> Metric:
    """The metric of the labels' rates from their counts, which is quick and exact in batches."""
    if loss := _EXPECTED_LOSS.get(metric.name):
        return replace(metric, tally=Confusion(), formula=lambda c: loss(_rates(c)).sum(-1))
    if not isinstance(ranking := metric.tally, Ranking):
        return metric

    def formula(counts: Array) -> Array:
        sides = np.stack([counts[..., FP] + counts[..., TN], Confusion.support(counts)], -2)
        if not ranking.pooled:
            return metric.formula(sides.swapaxes(-1, -2)[..., None])
        rising = np.take_along_axis(sides, sides[..., 1:, :].argsort(-1), -1)
        return metric.formula(rising[..., None, :, :])

    return replace(metric, tally=Confusion(), formula=formula)
