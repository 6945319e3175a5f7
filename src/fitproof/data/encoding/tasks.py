"""Is the outcome one of two classes, one of many, or a number?"""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from fitproof.data.cells import FEW_VALUES, Cells, are_codes
from fitproof.data.roles import Roles
from fitproof.data.roles.layout import Outputs
from fitproof.data.task import describe_metric, task_named
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.options import flag
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array, TaskKind


def is_regression(cells: Cells, target: str, models: Sequence[Outputs], roles: Roles) -> bool:
    """Decide from the options if they say, and else from the values."""
    classifying = [role for role in ("positive", "threshold") if getattr(roles, role) is not None]
    classifying += ["classes"] * bool(roles.classes)
    classifying += ["score" if m.score else "class_scores" for m in models if m.scores]
    if roles.task == "regression" and classifying:
        raise InputError(
            f"{flag(classifying[0])} does not apply to --task regression. Leave it out; "
            "predicted numbers go in --prediction."
        )
    if classifying and cells.has_fractions(target) and cells.has_more_values(target, FEW_VALUES):
        raise InputError(
            f"{flag(classifying[0])} is for classes, but {quoted(target)} holds measurements. "
            "Leave it out; predicted numbers go in --prediction."
        )
    if roles.task or classifying:
        return roles.task == "regression"
    scored_as = _tasks_of_metrics(roles)
    if scored_as == {"regression"} and cells.table.kind(target) == "number":
        return True
    predictions = [model.prediction for model in models if model.prediction]
    for column in (target, *predictions):
        if cells.table.kind(column) != "number":
            return cells.has_stray_words(column)
        if cells.has_fractions(target):
            return True
        cells.require_numbers(column, gaps=True)
    outcomes = _values(cells, target)
    fractional = [column for column in predictions if cells.has_fractions(column)]
    if fractional and len(outcomes) and set(outcomes) <= {0, 1}:
        raise InputError(
            f"{quoted(target)} is 0 or 1, but {quoted(fractional[0])} holds fractions. If they "
            "are scores, pass that column as --score; otherwise add --task regression."
        )
    return bool(fractional) or (
        "regression" in scored_as and _are_quantities(cells, target, outcomes, predictions)
    )


def _tasks_of_metrics(roles: Roles) -> set[TaskKind]:
    """The tasks to which all the metrics that the user named apply."""
    names = [str(name).strip().lower() for name in getattr(roles, "metric", ())]
    known = list(filter(describe_metric, names))  # the rest are users' own, or mistakes
    return {k for k in get_args(TaskKind) if all(map(task_named(k)().metric, known))}


def _are_quantities(cells: Cells, target: str, outcomes: Array, predictions: list[str]) -> bool:
    """Tell counts from the codes of classes, where outcomes and predictions are all whole."""
    values = np.unique(np.concatenate([outcomes, *(_values(cells, c) for c in predictions)]))
    if len(values) <= 2 or len(values) > limits.CLASSES:
        return len(values) > 2
    errors = cells.numbers(predictions[0]) - cells.numbers(target) if predictions else np.empty(0)
    repeated = len(values) == len(outcomes) and (predictions or len(values) <= len(cells) / 2)
    if len(values) <= FEW_VALUES and (are_codes(values) or repeated):
        shifted = len(values) > len(outcomes) and not (errors == 0).any()
        if not (shifted or _are_near_misses(errors, values)):
            return False
    elif not are_codes(values) and np.count_nonzero(errors == 0) <= 0.3 * len(errors):
        return True
    raise InputError(
        f"{quoted(target)} holds whole numbers from {values[0]:.0f} to {values[-1]:.0f}, which "
        "could be quantities or the codes of classes. Add --task regression or --task multiclass."
    )


def _are_near_misses(errors: Array, values: Array) -> bool:
    """Whether mistakes land much nearer the truth than they would among arbitrary codes."""
    if len(values) <= 5:  # ratings and grades, which are classes as much as numbers
        return False
    misses = np.abs(errors[np.abs(errors) > 0])
    apart = np.abs(values - values[:, None]).sum() / len(values) / (len(values) - 1)
    return len(misses) >= 20 and bool(misses.mean() < 0.6 * apart)


def _values(cells: Cells, column: str) -> Array:
    """A column's distinct whole numbers, in order."""
    values = cells.numbers(column)
    low, high = values.min(), values.max()
    if high - low <= 1:
        return np.unique([low, high])
    distinct = np.unique(values)
    return distinct[~np.isnan(distinct)]
