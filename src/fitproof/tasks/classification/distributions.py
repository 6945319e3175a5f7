"""A classifier's labels and scores against the outcomes, as small tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.diagnostics import CLASS_SHARES
from fitproof.engine.evaluation import Evaluation
from fitproof.results.findings import DetailTable
from fitproof.stats.arrays import bucket, divide
from fitproof.stats.binning import BULK, landmarks, round_edges
from fitproof.stats.metrics import Metric, find
from fitproof.stats.metrics.scores import chance_of_outcome
from fitproof.stats.rows import Array, Rows, take, weighted
from fitproof.tasks.classification.sweep import COUNTS, DIGITS, as_typed, rounded, sweep
from fitproof.tasks.distributions import (
    DIVERGENCE,
    Columns,
    Named,
    binned_means,
    bins_of,
    divergence,
    histogram,
    histogram_table,
    over_time,
    totals,
)

_ROWS_PER_STEP = 50  # of time, for a share

_MOST_CLASSES = 16
_MOST_PAIRS = 20
_MOST_STEPS = 6

_CURVE_METRICS = {"selection_rate": "flagged", "false_positive_rate": "false_alarms"}  # as columns
_CURVE_METRICS |= {name: name for name in ("recall", "precision", "f1", "accuracy")}
_CURVE_SHARES = np.concatenate([np.linspace(0, 0.975, 40), [0.99, 0.997, 0.999]])
_RELIABILITY_SHARES = [*np.arange(1, 10) / 10, 0.98]  # tenths of the rows, and the top 2% apart
_MOST_CURVES = 8
_MOST_RANKS = 5
_MOST_GROUPS, _FEWEST_IN_GROUP = 6, 100
IN_USE, RECOMMENDED = "in use", "recommended"

CONFUSION = DetailTable(
    "confusion",
    dict.fromkeys(("model", "actual", "predicted"), pl.String)
    | {"rows": pl.Float64, "share_of_class": pl.Float64},
)
CONFUSED_PAIRS = DetailTable(
    "confused_pairs",
    dict.fromkeys(("model", "actual", "predicted"), pl.String)
    | dict.fromkeys(("rows", "share_of_class", "share_of_mistakes"), pl.Float64),
)
CLASS_STEPS = DetailTable(
    "class_steps",
    {
        "model": pl.String,
        "steps": pl.Int64,
        "or_more": pl.Boolean,
        "rows": pl.Float64,
        "share": pl.Float64,
    },
)
CLASS_RANKS = DetailTable(
    "class_ranks",
    {
        "model": pl.String,
        "rank": pl.Int64,
        "or_more": pl.Boolean,
        "rows": pl.Float64,
        "share": pl.Float64,
    },
)
CURVES = DetailTable(
    "curves",
    {"model": pl.String, "class": pl.String, "mark": pl.String, "sampled": pl.Boolean}
    | dict.fromkeys(("threshold", *COUNTS, *_CURVE_METRICS.values(), "lift", "value"), pl.Float64),
)
GAPS_BY_THRESHOLD = DetailTable(
    "gaps_by_threshold",
    dict.fromkeys(("model", "slice", "against", "metric"), pl.String)
    | dict.fromkeys(("threshold", "gap"), pl.Float64),
)
SCORE_HISTOGRAM = histogram_table("score_histogram", "side")
MISTAKE_DISTANCES = histogram_table("mistake_distances", "mistake")
RELIABILITY = DetailTable(
    "reliability",
    {"model": pl.String} | dict.fromkeys(("predicted", "observed", "rows"), pl.Float64),
)


def class_tables(dataset: Dataset, model: Model) -> Iterator[Named]:
    rows = dataset.rows(model)
    if len(rows.classes) == 2 and not model.ranking_only:
        predicted = model.score if model.probabilistic else model.prediction
        if predicted is not None and predicted.ndim == 1:
            yield from over_time(dataset, predicted, _ROWS_PER_STEP)
    labels = dataset.whole.labels.get(model.name, rows) if dataset.whole else rows
    yield from _label_tables(labels, dataset.task.ordered)
    if rows.score is not None:
        yield from _score_tables(rows, model)


def _label_tables(rows: Rows, ordered: bool) -> Iterator[Named]:
    classes = len(rows.classes)
    actual, predicted = np.nonzero(full := confusion_matrix(rows))
    counts, support = full[actual, predicted], full.sum(1)
    wrong = actual != predicted
    mistakes = actual[wrong], predicted[wrong], counts[wrong]

    names, places = _shown(rows, *mistakes)
    size = len(names)
    matrix = totals(places[actual] * size + places[predicted], size**2, counts).reshape(size, size)
    yield CONFUSION, _confusion(names, matrix)
    apart = slice(None if size == classes else -1)
    shares = {"actual": matrix.sum(1) / matrix.sum(), "predicted": matrix.sum(0) / matrix.sum()}
    yield (
        CLASS_SHARES,
        {name: column[apart] for name, column in {"class": names, **shares}.items()},
    )
    yield DIVERGENCE, divergence(support, full.sum(0))
    if classes > 2:
        yield CONFUSED_PAIRS, _pairs(rows, support, *mistakes)
    if classes > 2 and ordered and wrong.any():
        yield CLASS_STEPS, _steps(mistakes[1] - mistakes[0], mistakes[2], classes)


def confusion_matrix(rows: Rows) -> Array:
    """The weight of each actual class, down, and each predicted one, across."""
    classes = len(rows.classes)
    pairs = rows.target * np.intp(classes) + rows.prediction
    return totals(pairs, classes**2, rows.weight).reshape(classes, classes)


def _shown(rows: Rows, actual: Array, predicted: Array, counts: Array) -> tuple[list[str], Array]:
    """Labels for a matrix that can be read, and each class's place in it.

    Of many classes, those in the commonest mistakes keep a place and the rest share the last.
    """
    names = rows.classes
    if len(names) <= _MOST_CLASSES:
        return list(names), np.arange(len(names))
    worst = np.argsort(-counts, kind="stable")[: _MOST_CLASSES**2]
    ranked = [*np.column_stack([actual[worst], predicted[worst]]).ravel(), *range(_MOST_CLASSES)]
    kept = sorted(list(dict.fromkeys(ranked))[: _MOST_CLASSES - 1])
    places = np.full(len(names), len(kept))
    places[kept] = np.arange(len(kept))
    return [names[code] for code in kept] + [f"({len(names) - len(kept):,} others)"], places


def _confusion(names: list[str], matrix: Array) -> Columns:
    return {
        "actual": [name for name in names for _ in names],
        "predicted": names * len(names),
        "rows": matrix.ravel(),
        "share_of_class": divide(matrix, matrix.sum(1, keepdims=True)).ravel(),
    }


def _pairs(rows: Rows, support: Array, actual: Array, predicted: Array, counts: Array) -> Columns:
    worst = np.argsort(-counts, kind="stable")[:_MOST_PAIRS]
    return {
        "actual": [rows.classes[code] for code in actual[worst]],
        "predicted": [rows.classes[code] for code in predicted[worst]],
        "rows": counts[worst],
        "share_of_class": counts[worst] / support[actual[worst]],
        "share_of_mistakes": divide(counts[worst], counts.sum()),
    }


def _steps(steps: Array, counts: Array, classes: int) -> Columns:
    """Mistakes by how many classes too high they were. The outer steps hold those beyond."""
    farthest = min(classes - 1, _MOST_STEPS)
    sums = np.delete(
        totals(steps.clip(-farthest, farthest) + farthest, 2 * farthest + 1, counts), farthest
    )
    places = np.delete(np.arange(-farthest, farthest + 1), farthest)
    beyond = (np.abs(places) == farthest) & (farthest < classes - 1)
    return {"steps": places, "or_more": beyond, "rows": sums, "share": sums / sums.sum()}


def _score_tables(rows: Rows, model: Model) -> Iterator[Named]:
    assert rows.score is not None
    names = rows.classes
    if rows.score.ndim == 1:
        score, event, sides = rows.score, rows.target == 1, names
        if model.threshold is not None:
            yield from _mistake_distances(rows, score, model.threshold)
    else:
        likeliest = rows.score.argmax(1)
        score = rows.score[np.arange(len(rows)), likeliest]
        event, sides = likeliest == rows.target, ("wrong", "right")
        support = totals(rows.target, len(names), rows.weight)
        for code in sorted(np.argsort(-support, kind="stable")[:_MOST_CURVES]):
            column, member = np.ascontiguousarray(rows.score[:, code]), rows.target == code
            alone = Rows(member, member, column, rows.weight, classes=("", names[code]))
            yield CURVES, _curve(alone, _stops(alone))
        yield CLASS_RANKS, _ranks(rows)

    pools: list[Array | slice] = [slice(None), np.flatnonzero(event)]  # events may be rare
    given = model.as_given(score)
    ends = [landmarks(given[pool], BULK, take(rows.weight, pool)) for pool in pools]
    edges = round_edges(np.nanmin(ends), np.nanmax(ends))
    counts = _by_side(bins_of(given, edges), len(edges) - 1, event, rows.weight)
    for side, count in zip(sides, counts, strict=True):
        yield SCORE_HISTOGRAM, histogram(edges, count, side=side)
    if model.probabilistic:
        tenths = bucket(score, np.unique(landmarks(score, _RELIABILITY_SHARES, rows.weight)))
        yield RELIABILITY, binned_means(tenths, rows.weight, predicted=score, observed=event)


def _by_side(bins: Array, size: int, event: Array, weight: Array | None) -> Array:
    """The weight in each bin of the rows without the event, and of those with it."""
    return totals(bins + event * np.int32(size), 2 * size, weight).reshape(2, size)


def threshold_tables(
    evaluation: Evaluation, recommended: Mapping[Model, float], dataset: Dataset, model: Model
) -> Iterator[Named]:
    """What a binary model would do at each of many thresholds, overall and in protected groups."""
    if model.score is None:
        return
    rows, marks = as_all_rows(dataset, model), {}
    if model in recommended:
        marks[model.as_given(recommended[model])] = RECOMMENDED
    if model.threshold is not None:
        marks[model.threshold] = IN_USE
    typed = [model.as_given(as_typed(model.as_given(cut))) for cut in _stops(rows)]
    cuts = np.union1d(typed, list(marks))
    curve = _curve(rows, cuts, evaluation.metric("value"))
    sampled = bool(dataset.whole and dataset.whole.rows > len(dataset))
    named = pl.Series(map(marks.get, curve["threshold"]), dtype=pl.String)
    given = model.as_given(curve["threshold"])
    yield CURVES, curve | {"threshold": given, "mark": named, "sampled": sampled}
    rates = list(filter(None, map(dataset.task.metric, dataset.task.parity[:3])))
    for column in dataset.layout.protected:
        groups, reference = dataset.segments[column], dataset.protected[column].label
        if reference not in groups.labels:  # a sample of large data may lack it
            continue
        values, sizes = sweep(rows, cuts, rates, groups), groups.sum(dataset.count)
        base, largest = groups.labels.index(reference), np.argsort(-sizes, kind="stable")
        others = [g for g in largest[:_MOST_GROUPS] if g != base and sizes[g] >= _FEWEST_IN_GROUP]
        for group, metric in product(others, rates):
            rate = values[metric.name].reshape(len(groups), -1)
            names = {"slice": f"{column} = {groups.labels[group]}", "metric": metric.name}
            line = {"threshold": model.as_given(cuts), "gap": rate[group] - rate[base]}
            yield GAPS_BY_THRESHOLD, names | {"against": f"{column} = {reference}"} | line


def as_all_rows(dataset: Dataset, model: Model) -> Rows:
    """A model's rows. A sample of large data is weighted to have the confusion matrix of all."""
    rows = dataset.rows(model)
    if not (whole := dataset.whole and dataset.whole.labels.get(model.name)):
        return rows
    factor = divide(confusion_matrix(whole), confusion_matrix(rows))
    return replace(rows, weight=weighted(factor[rows.target, rows.prediction], rows.weight))


def _stops(rows: Rows) -> Array:
    """Thresholds that follow the positives' scores and all scores."""
    assert rows.score is not None
    pools: list[Array | slice] = [slice(None), np.flatnonzero(rows.target)]
    marks = [landmarks(rows.score[pool], _CURVE_SHARES, take(rows.weight, pool)) for pool in pools]
    return rounded(np.append(marks, rows.score.min()), DIGITS)


def _curve(rows: Rows, cuts: Array, money: Metric | None = None) -> Columns:
    """Exact counts and metrics at falling thresholds. At the first, nothing is flagged."""
    metrics = [*map(find, _CURVE_METRICS), *filter(None, [money])]
    values = sweep(rows, np.append(cuts, np.inf), metrics)
    columns = {_CURVE_METRICS.get(name, name): each[::-1] for name, each in values.items()}
    columns["lift"] = divide(columns["precision"], columns["precision"][-1])
    return {"threshold": np.append(np.nan, cuts[::-1]), "class": rows.classes[1]} | columns


def _mistake_distances(rows: Rows, score: Array, threshold: float) -> Iterator[Named]:
    wrong = np.flatnonzero(rows.target != rows.prediction)
    if not len(wrong):
        return
    distance, weight = np.abs(score[wrong] - threshold), take(rows.weight, wrong)
    edges = round_edges(0, landmarks(distance, BULK, weight)[1], most=25)
    missed = rows.target[wrong] == 1
    counts = _by_side(bins_of(distance, edges), len(edges) - 1, missed, weight)
    for kind, count in zip(("false alarm", "missed"), counts, strict=True):
        yield MISTAKE_DISTANCES, histogram(edges, count, mistake=kind)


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
