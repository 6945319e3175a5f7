"""Where does the data disagree with what the user knows of its values and trends?"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import bin_column
from fitproof.data.rules import Violations
from fitproof.engine.diagnostics import diagnostics_of, reads_all_rows
from fitproof.engine.estimate import means
from fitproof.engine.evaluation import Evaluation
from fitproof.errors import InputError
from fitproof.evaluation.checks import check
from fitproof.evaluation.detail_tables import RULES
from fitproof.evaluation.outcome import NO_OUTCOME, has_order, show_mean
from fitproof.options import mention
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import quoted
from fitproof.stats.false_alarms import EVALUATE
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array, Groups

CODE = "rule-broken"
_OUTCOMES = {True: "broken", False: "kept", None: "unclear"}
_FEWEST_ROWS = 20  # in a range
_SMALLEST = 0.05  # of the outcome's standard deviation


@dataclass(frozen=True)
class Trend:
    """`broken` is None where the data can neither contradict nor confirm it."""

    column: str
    expected: str
    broken: bool | None
    sentence: str


@check
@reads_all_rows
def stated_rules(evaluation: Evaluation) -> Evidence:
    results: list[Violations | Trend] = [*evaluation.dataset.violations, *check_trends(evaluation)]
    if not results:
        return Evidence.skipped(CODE, f"no rules were stated ({mention('rule')})", needs="rule")
    lines = [(each.column, _OUTCOMES[each.broken], each.sentence) for each in results]
    evidence = RULES.of(pl.DataFrame(lines, RULES.schema, orient="row"))
    if all(each.broken is None for each in results):
        return evidence + Evidence.skipped(CODE, "the data shows no clear trend either way")
    return evidence + Evidence.checked(CODE, (_finding(each) for each in results if each.broken))


def _finding(result: Violations | Trend) -> Finding:
    evidence: dict[str, object] = {"expected": result.expected}
    advice = "Look for a coding error, or for a third factor that differs between those ranges."
    if isinstance(result, Violations):
        evidence |= {"rows": result.count, "first": result.first, "example": result.example}
        advice = (
            'Correct those rows at their source, or allow a few with "tolerate 1%" in the rule.'
        )
    return Finding(CODE, "warning", result.sentence, advice, [result.column], evidence=evidence)


def check_trends(evaluation: Evaluation) -> list[Trend]:
    return [_trend(evaluation, *stated) for stated in evaluation.dataset.trends.items()]


def _trend(evaluation: Evaluation, column: str, direction: str) -> Trend:
    """One clear move the wrong way, between any two ranges of the column, breaks the rule."""
    dataset, sign = evaluation.dataset, 1 if direction == "increasing" else -1
    if dataset.outcome is None:
        raise InputError(f"--rule has a trend for {quoted(column)}, but {NO_OUTCOME}. Remove it.")
    target = quoted(dataset.outcome.name)
    stated = f"{target} should {'rise' if sign > 0 else 'fall'} with {quoted(column)}"
    feature = bin_column(_values(dataset, column))
    if feature is None or not feature.ordered:
        raise InputError(f"{stated}, but that column has no order. State a trend for numbers.")
    if not has_order(dataset):
        raise InputError(f"{stated}, but its classes have no order. Give one with --classes.")
    groups = feature.coarse()
    moves = _clear_moves(evaluation, groups, len(groups) - (feature.missing is not None), sign)
    if (wrong := moves.get(-1)) is not None:
        low, high = (f"{show_mean(dataset, mean)} at {groups.labels[at]}" for at, mean in wrong)
        return Trend(column, direction, True, f"{stated}, but it averages {low} and {high}.")
    if moves:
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
    moves = {}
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
        if ((value > 0) & (p < EVALUATE["trends"])).any():
            moves[way] = [(int(at), float(level[at])) for at in ends]
    return moves


def _values(dataset: Dataset, column: str) -> pl.Series:
    if column in dataset.features:
        return dataset.features[column]
    roles: dict[str | None, Array | None] = {
        model.name: diagnostics_of(dataset).predicted_value(dataset.rows(model))
        for model in dataset.models + dataset.baselines
    }
    for role in ("time", "weight", "count"):
        roles[dataset.columns.get(role)] = getattr(dataset, role)
    if roles.get(column) is None:
        raise InputError(
            f"--rule states a trend for {quoted(column)}, which is not a feature. "
            "Add it to --features, or take it out of --ignore."
        )
    return pl.Series(column, roles[column])
