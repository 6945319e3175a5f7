"""Does the outcome move along a column the way that an expert says?"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import Feature, bin_column
from fitproof.analyses.profile import steps
from fitproof.data.dataset import Dataset
from fitproof.engine.means import means
from fitproof.errors import InputError
from fitproof.results.phrases import number, percent, quoted
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array, Groups

_SIGNIFICANCE = 0.002
_SMALLEST = 0.05  # of the outcome's standard deviation


@dataclass(frozen=True)
class Trend:
    """`broken` is None where the data can neither contradict nor confirm it."""

    column: str
    expected: str
    broken: bool | None
    sentence: str


def check_trends(evaluation: Evaluation) -> list[Trend]:
    return [_trend(evaluation, *stated) for stated in evaluation.dataset.trends.items()]


def _trend(evaluation: Evaluation, column: str, direction: str) -> Trend:
    """Compare every two ranges of the column. One clear move the wrong way breaks the rule."""
    dataset, sign = evaluation.dataset, 1 if direction == "increasing" else -1
    target = quoted(dataset.columns.get("target", "target"))
    stated = f"{target} should {'rise' if sign > 0 else 'fall'} with {quoted(column)}"
    feature = bin_column(_values(dataset, column))
    if feature is None or not feature.ordered:
        raise InputError(f"{stated}, but that column has no order. State a trend for numbers.")
    if dataset.task.kind == "multiclass" and not dataset.task.ordered:
        raise InputError(f"{stated}, but its classes have no order. Give one with --classes.")
    groups = _ranges(feature)
    table = means(dataset, evaluation.design, {"": dataset.target}, groups)
    table = table.filter(pl.col("slice") != "", pl.col("low").is_not_null(), pl.col("rows") >= 20)
    value, error, freedom, rows = table.select("value", "error", "freedom", "rows").to_numpy().T
    spread = dataset.target.std()
    if dataset.task.classes:  # a range without a single event is not known exactly
        error = np.maximum(error, spread / np.sqrt(rows))
    first, second = np.triu_indices(len(value), 1)
    move = sign * (value[second] - value[first])
    errors, freedoms = (
        np.hypot(error[first], error[second]),
        np.minimum(freedom[first], freedom[second]),
    )
    clear = p_value(move, errors, freedoms) / 2 * len(move) * len(dataset.trends) < _SIGNIFICANCE
    wrong = np.flatnonzero(clear & (move < -_SMALLEST * spread))
    if len(wrong):
        worst = wrong[move[wrong].argmin()]
        write = percent if dataset.task.kind == "binary" else number
        low, high = (
            f"{write(value[at])} at {table['slice'][int(at)]}"
            for at in (first[worst], second[worst])
        )
        return Trend(column, direction, True, f"{stated}, but it averages {low} and {high}.")
    if (clear & (move > 0)).any():
        return Trend(column, direction, False, f"{stated}, and does.")
    return Trend(column, direction, None, f"{stated}; the data shows no clear move either way.")


def _values(dataset: Dataset, column: str) -> pl.Series:
    if column in dataset.features:
        return dataset.features[column]
    roles: dict[str | None, Array | None] = {
        model.name: model.prediction if model.score is None else model.score
        for model in dataset.models + dataset.baselines
        if model.score is None or model.score.ndim == 1
    }
    roles |= {
        dataset.columns.get(role): getattr(dataset, role) for role in ("time", "weight", "count")
    }
    if roles.get(column) is None:
        raise InputError(
            f"--rule states a trend for {quoted(column)}, which is not a feature. "
            "Add it to --features, or take it out of --ignore."
        )
    return pl.Series(column, roles[column])


def _ranges(feature: Feature) -> Groups:
    """About ten ranges, and then the empty cells under no name."""
    step, labels = steps(feature), []
    for run in range(step.max() + 1):
        bins = np.flatnonzero(step == run)
        start, stop = bins[0], bins[-1]
        assert feature.edges is not None
        if start == stop:
            labels.append(feature.labels[start])
        elif feature.points is not None:
            labels.append(f"{feature.labels[start]} to {feature.labels[stop]}")
        elif stop == len(step) - 1:
            labels.append(f"{feature.show(feature.edges[start - 1])} or more")
        else:
            since = f"{feature.show(feature.edges[start - 1])} to " * bool(start)
            labels.append(f"{since}under {feature.show(feature.edges[stop])}")
    return Groups(np.append(step, len(labels))[feature.codes], (*labels, ""))
