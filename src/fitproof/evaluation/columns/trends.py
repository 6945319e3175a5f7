"""Does the outcome move along a column the way that an expert says?"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import bin_column
from fitproof.engine.diagnostics import diagnostics_of
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.means import means
from fitproof.errors import InputError
from fitproof.evaluation.outcome import NO_OUTCOME, OutcomeColumn
from fitproof.results.phrases import quoted
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array, Groups

_SIGNIFICANCE = 0.01
_FEWEST_ROWS = 20  # in a range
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
    """One clear move the wrong way, between any two ranges of the column, breaks the rule."""
    dataset, sign = evaluation.dataset, 1 if direction == "increasing" else -1
    if (outcome := OutcomeColumn.of(dataset)) is None:
        raise InputError(
            f"--rule states a trend for {quoted(column)}, but {NO_OUTCOME}. Remove it."
        )
    target = quoted(outcome.name)
    stated = f"{target} should {'rise' if sign > 0 else 'fall'} with {quoted(column)}"
    feature = bin_column(_values(dataset, column))
    if feature is None or not feature.ordered:
        raise InputError(f"{stated}, but that column has no order. State a trend for numbers.")
    if not outcome.ordered:
        raise InputError(f"{stated}, but its classes have no order. Give one with --classes.")
    groups = feature.coarse()
    found = _clear_moves(evaluation, groups, len(groups) - (feature.missing is not None), sign)
    if (wrong := found.get(-1)) is not None:
        low, high = (f"{outcome.show_mean(mean)} at {groups.labels[at]}" for at, mean in wrong)
        return Trend(column, direction, True, f"{stated}, but it averages {low} and {high}.")
    if found:
        return Trend(column, direction, False, f"{stated}, and does.")
    return Trend(column, direction, None, f"{stated}; the data shows no clear move either way.")


def _clear_moves(
    evaluation: Evaluation, groups: Groups, named: int, sign: int
) -> dict[int, list[tuple[int, float]]]:
    """Two ranges and their means, under 1 if they bear the trend out and -1 if they go against it.

    The strongest pair each way is tested, and so is the slope over all the ranges. Each test is of
    a covariance, so what lifts both sides alike, such as a bad day, does not blur it.
    """
    dataset, codes, target = evaluation.dataset, groups.codes, evaluation.dataset.target
    mass = groups.sum(dataset.mass)
    level = groups.mean(target * 1.0, dataset.mass)
    ranges = np.flatnonzero(groups.sum(dataset.count)[:named] >= _FEWEST_ROWS)
    first, second = (ranges[side] for side in np.triu_indices(len(ranges), 1))
    move = sign * (level[second] - level[first])
    strength = move / np.sqrt(1 / mass[first] + 1 / mass[second])
    found = {}
    for way in (1, -1) if len(move) else ():
        pair = (way * strength).argmax()
        ends = [first[pair], second[pair]]
        if way * move[pair] <= _SMALLEST * target.std():
            continue
        series = {}
        for name, among in (("pair", ends), ("slope", ranges)):
            place, mean = (np.average(x, weights=mass[among]) for x in (among, level[among]))
            series[name] = np.isin(codes, among) * (codes - place) * (target - mean) * sign * way
        table = means(dataset, evaluation.design, series)
        value, error, dof = table.select("value", "error", "dof").to_numpy().T
        p = p_value(value, error, dof) * [len(move), 1] * len(dataset.trends)
        if ((value > 0) & (p < _SIGNIFICANCE)).any():
            found[way] = [(int(at), float(level[at])) for at in ends]
    return found


def _values(dataset: Dataset, column: str) -> pl.Series:
    if column in dataset.features:
        return dataset.features[column]
    roles: dict[str | None, Array | None] = {
        model.name: diagnostics_of(dataset).predicted_value(dataset.rows(model))
        for model in dataset.models + dataset.baselines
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
