"""What can be had by giving every row the same labels, or the same scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import entr

from fitproof.data.task import Constant
from fitproof.stats.arrays import divide
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.labels import FP, TN
from fitproof.stats.rows import Array, Groups, Rows, take
from fitproof.stats.tallies import Confusion, Ranking

_EXPECTED_LOSS = {"log_loss": lambda p: entr(p) + entr(1 - p), "brier": lambda p: p * (1 - p)}


def constants(rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> list[Constant]:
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
    found = np.sort(rates)[:, ::-1].cumsum(1)
    half = found / (np.arange(1, rates.shape[1] + 1) + found[:, -1:])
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
