"""Scores against outcomes: curves, calibration, and how near the mistakes came."""

from collections.abc import Iterator

import numpy as np

from fitproof.data.dataset import Model
from fitproof.evaluation.performance.distributions import binning
from fitproof.evaluation.performance.distributions.binning import Columns, Named, totals
from fitproof.stats.arrays import bucket, divide
from fitproof.stats.edges import BULK, landmarks, round_edges
from fitproof.stats.metrics import find
from fitproof.stats.metrics.scores import chance_of_outcome
from fitproof.stats.rows import Array, Rows, take, weighted

_CURVE_METRICS = ("recall", "precision", "specificity", "f1", "accuracy")
_CURVE_SHARES = np.concatenate([np.linspace(0, 0.975, 40), [0.99, 0.997, 0.999]])
_MOST_CURVES = 8
_MOST_RANKS = 5


def tables(rows: Rows, model: Model) -> Iterator[Named]:
    assert rows.score is not None
    names = rows.task.classes
    if rows.score.ndim == 1:
        score, event, sides = rows.score, rows.target == 1, names
        yield "curves", _curve(score, event, rows.weight, names[1])
        if model.threshold is not None:
            yield "operating_point", {"threshold": [float(model.threshold)]}
            yield from _mistake_distances(rows, score, model.threshold)
    else:
        likeliest = rows.score.argmax(1)
        score = rows.score[np.arange(len(rows)), likeliest]
        event, sides = likeliest == rows.target, ("wrong", "right")
        support = totals(rows.target, len(names), rows.weight)
        for code in sorted(np.argsort(-support, kind="stable")[:_MOST_CURVES]):
            own = np.ascontiguousarray(rows.score[:, code])
            yield "curves", _curve(own, rows.target == code, rows.weight, names[code])
        yield "class_ranks", _ranks(rows)

    pools: list[Array | slice] = [slice(None), np.flatnonzero(event)]  # events may be rare
    ends = [landmarks(score[pool], BULK, take(rows.weight, pool)) for pool in pools]
    edges = round_edges(np.nanmin(ends), np.nanmax(ends))
    counts = _by_side(binning.bins_of(score, edges), len(edges) - 1, event, rows.weight)
    for side, count in zip(sides, counts, strict=True):
        yield "score_histogram", binning.histogram(edges, count, side=side)
    if model.probabilistic:
        yield "reliability", _reliability(score, event, rows.weight)


def _by_side(bins: Array, size: int, event: Array, weight: Array | None) -> Array:
    """The weight in each bin of the rows without the event, and of those with it."""
    return totals(bins + event * np.int32(size), 2 * size, weight).reshape(2, size)


def _curve(score: Array, event: Array, weight: Array | None, name: str) -> Columns:
    """Exact metrics at falling thresholds, which follow the positives' scores and all scores."""
    positives = np.flatnonzero(event)
    marks = (
        landmarks(score[positives], _CURVE_SHARES, take(weight, positives)),
        landmarks(score, _CURVE_SHARES, weight),
        [score.min()],
    )
    cuts = np.unique(np.concatenate(marks))
    cuts = cuts[~np.isnan(cuts)]
    between = _by_side(bucket(score, cuts), len(cuts) + 1, event, weight)[:, :0:-1]
    filled = between.sum(0) > 0
    fp, tp = np.pad(between[:, filled].cumsum(1), ((0, 0), (1, 0)))  # first, nothing is flagged
    fn, tn = tp[-1] - tp, fp[-1] - fp
    counts = np.array([[tn, fn, fp, tp], [tp, fp, fn, tn]]).transpose(2, 0, 1)
    values = {metric: find(metric).formula(counts) for metric in _CURVE_METRICS}
    return {
        "class": [name] * len(tp),
        "threshold": np.append(np.nan, cuts[::-1][filled]),
        "flagged": (tp + fp) / (tp[-1] + fp[-1]),
        "false_alarms": 1 - values.pop("specificity"),
        "lift": divide(values["precision"], values["precision"][-1]),
    } | values


def _reliability(score: Array, event: Array, weight: Array | None) -> Columns:
    """The mean probability and the observed rate in tenths of the rows, and in the top 2%."""
    cuts = np.unique(landmarks(score, [*np.arange(1, 10) / 10, 0.98], weight))
    bins, size = bucket(score, cuts), len(cuts) + 1
    counts = _by_side(bins, size, event, weight)
    mass = counts.sum(0)
    sums = {"predicted": totals(bins, size, weighted(score, weight)), "observed": counts[1]}
    means = {name: divide(total, mass)[mass > 0] for name, total in sums.items()}
    return means | {"rows": mass[mass > 0]}


def _mistake_distances(rows: Rows, score: Array, threshold: float) -> Iterator[Named]:
    wrong = np.flatnonzero(rows.target != rows.prediction)
    if not len(wrong):
        return
    distance, weight = np.abs(score[wrong] - threshold), take(rows.weight, wrong)
    edges = round_edges(0, landmarks(distance, BULK, weight)[1], most=25)
    missed = rows.target[wrong] == 1
    counts = _by_side(binning.bins_of(distance, edges), len(edges) - 1, missed, weight)
    for kind, count in zip(("false alarm", "missed"), counts, strict=True):
        yield "mistake_distances", binning.histogram(edges, count, mistake=kind)


def _ranks(rows: Rows) -> Columns:
    """The place of the right class among the scores. A tie counts as the lower place."""
    assert rows.score is not None
    classes = rows.score.shape[1]
    last = min(classes, _MOST_RANKS + 1)
    rank = np.count_nonzero(rows.score >= chance_of_outcome(rows)[:, None], axis=1)
    sums = totals(rank.clip(max=last) - 1, last, rows.weight)
    places = np.arange(1, last + 1)
    beyond = (places == last) & (last < classes)
    return {"rank": places, "or_more": beyond, "rows": sums, "share": sums / sums.sum()}
