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
from fitproof.stats.metrics.regression import expected_outcome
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

_CELLS = dict.fromkeys(("model", "actual", "predicted"), pl.String)
_COUNTS = {"rows": pl.Float64, "share_of_class": pl.Float64}
CONFUSION = DetailTable("confusion", _CELLS | _COUNTS)
CONFUSED_PAIRS = DetailTable("confused_pairs", _CELLS | _COUNTS | {"share_of_mistakes": pl.Float64})
_BARS = {"or_more": pl.Boolean, "rows": pl.Float64, "share": pl.Float64}
CLASS_STEPS = DetailTable("class_steps", {"model": pl.String, "steps": pl.Int64} | _BARS)
CLASS_RANKS = DetailTable("class_ranks", {"model": pl.String, "rank": pl.Int64} | _BARS)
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
    if dataset.task.has_positive and not model.ranking_only:
        predicted = expected_outcome(rows) if model.probabilistic else rows.prediction
        yield from over_time(dataset, predicted, _ROWS_PER_STEP)
    labels = dataset.whole.labels.get(model.name, rows) if dataset.whole else rows
    yield from _label_tables(labels, dataset.task.ordered)
    if rows.score is not None:
        yield from _score_tables(rows, rows.score, model)


def _label_tables(rows: Rows, ordered: bool) -> Iterator[Named]:
    matrix, names = confusion_matrix(rows), pl.Series(rows.classes)
    mistakes = np.argwhere(matrix - np.diag(matrix.diagonal()))
    mistakes = mistakes[np.argsort(-matrix[*mistakes.T], kind="stable")]
    counts = matrix[*mistakes.T]
    yield from _confusion(matrix, names, mistakes[: _MOST_CLASSES**2].ravel())
    yield DIVERGENCE, divergence(matrix.sum(1), matrix.sum(0))
    if len(names) == 2 or not len(mistakes):
        return
    (actual, predicted), worst = mistakes[:_MOST_PAIRS].T, counts[:_MOST_PAIRS]
    pairs: Columns = {"actual": names[actual], "predicted": names[predicted], "rows": worst}
    pairs["share_of_class"] = worst / matrix.sum(1)[actual]
    yield CONFUSED_PAIRS, pairs | {"share_of_mistakes": worst / counts.sum()}
    if ordered:
        yield CLASS_STEPS, _steps(mistakes[:, 1] - mistakes[:, 0], counts, len(names))


def _confusion(matrix: Array, names: pl.Series, confused: Array) -> Iterator[Named]:
    """Of many classes, those most often `confused` keep a place and the rest share the last."""
    kept = list(range(len(names)))
    if len(names) > _MOST_CLASSES:
        kept = sorted(list(dict.fromkeys([*confused, *kept]))[: _MOST_CLASSES - 1])
    shares = {"actual": matrix.sum(1)[kept], "predicted": matrix.sum(0)[kept]}
    yield CLASS_SHARES, {"class": names[kept]} | {k: x / matrix.sum() for k, x in shares.items()}
    shown = names[kept].to_list()
    if others := len(names) - len(kept):
        places = np.equal.outer(kept, np.arange(len(names)))
        places = np.vstack([places, ~places.any(0)])
        matrix, shown = places @ matrix @ places.T, [*shown, f"({others:,} others)"]
    cells = {"actual": [name for name in shown for _ in shown], "predicted": shown * len(shown)}
    of_class = divide(matrix, matrix.sum(1, keepdims=True))
    yield CONFUSION, cells | {"rows": matrix.ravel(), "share_of_class": of_class.ravel()}


def _steps(steps: Array, counts: Array, classes: int) -> Columns:
    """Mistakes by how many classes too high they were. The outer steps hold those beyond."""
    farthest = min(classes - 1, _MOST_STEPS)
    places = np.delete(np.arange(-farthest, farthest + 1), farthest)
    sums = np.equal.outer(places, steps.clip(-farthest, farthest)) @ counts
    beyond = (np.abs(places) == farthest) & (farthest < classes - 1)
    return {"steps": places, "or_more": beyond, "rows": sums, "share": sums / sums.sum()}


def confusion_matrix(rows: Rows) -> Array:
    """The weight of each actual class, down, and each predicted one, across."""
    classes = len(rows.classes)
    pairs = rows.target * np.intp(classes) + rows.prediction
    return totals(pairs, classes**2, rows.weight).reshape(classes, classes)


def _score_tables(rows: Rows, scores: Array, model: Model) -> Iterator[Named]:
    if scores.ndim == 1:
        score, event, sides = scores, rows.target == 1, rows.classes
        wrong = np.flatnonzero(rows.target != rows.prediction)
        if model.threshold is not None and len(wrong):
            distance, weight = np.abs(score[wrong] - model.threshold), take(rows.weight, wrong)
            edges = round_edges(0, landmarks(distance, BULK, weight)[1], most=25)
            counts = _by_side(distance, edges, event[wrong], weight)
            yield MISTAKE_DISTANCES, histogram(edges, counts, "mistake", "false alarm", "missed")
    else:
        likeliest = scores.argmax(1)
        score = scores[np.arange(len(rows)), likeliest]
        event, sides = likeliest == rows.target, ("wrong", "right")
        support = totals(rows.target, len(rows.classes), rows.weight)
        for code in sorted(np.argsort(-support, kind="stable")[:_MOST_CURVES]):
            column, member = np.ascontiguousarray(scores[:, code]), rows.target == code
            alone = Rows(member, member, column, rows.weight, classes=("", rows.classes[code]))
            yield CURVES, _curve(alone, _stops(alone))
        yield CLASS_RANKS, _ranks(rows, scores)

    pools: list[Array | slice] = [slice(None), np.flatnonzero(event)]  # events may be rare
    given = model.as_given(score)
    ends = [landmarks(given[pool], BULK, take(rows.weight, pool)) for pool in pools]
    edges = round_edges(np.nanmin(ends), np.nanmax(ends))
    counts = _by_side(given, edges, event, rows.weight)
    yield SCORE_HISTOGRAM, histogram(edges, counts, "side", *sides)
    if model.probabilistic:
        tenths = bucket(score, np.unique(landmarks(score, _RELIABILITY_SHARES, rows.weight)))
        yield RELIABILITY, binned_means(tenths, rows.weight, predicted=score, observed=event)


def _by_side(values: Array, edges: Array, event: Array, weight: Array | None) -> Array:
    """The weight in each bin of the rows without the event, and then of those with it."""
    size = len(edges) - 1
    return totals(bins_of(values, edges) + event * np.int32(size), 2 * size, weight)


def _ranks(rows: Rows, scores: Array) -> Columns:
    """The place of the right class among the scores. A tie counts as the lower place."""
    last = min(scores.shape[1], _MOST_RANKS + 1)
    rank = np.count_nonzero(scores >= chance_of_outcome(rows)[:, None], axis=1)
    sums, places = totals(rank.clip(max=last) - 1, last, rows.weight), np.arange(1, last + 1)
    beyond = (places == last) & (last < scores.shape[1])
    return {"rank": places, "or_more": beyond, "rows": sums, "share": sums / sums.sum()}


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
