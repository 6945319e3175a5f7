"""Whether the outcomes are quantities, and of what kind."""

from typing import Any

import numpy as np

from fitproof.data.cells import FEW_VALUES, Cells, are_codes
from fitproof.data.task import Input
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import is_whole, quantiles, sample_rows
from fitproof.stats.rows import Array, take

_ROWS = 50_000
_LEVELS = (np.arange(200) + 0.5) / 200
_FLOOR = 0.01  # of the mean outcome
_FEW_NEGATIVE, _MANY_ZEROS = 0.05, 0.1
_SMALL_COUNT, _DISPERSION = 25, 0.75  # a count's variance is about its mean, or more
_L_SKEWNESS, _L_CV = 0.17, 0.2  # both are those of a lognormal with a sigma of 0.35


def holds_quantities(data: Input, as_numbers: bool, as_classes: bool) -> bool:
    """Whether the target is a quantity, given what the user's metrics could score it as."""
    cells, target, models = data.cells, data.layout.roles["target"], data.layout.models
    if as_numbers and not as_classes and cells.table.kind(target) == "number":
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
        as_numbers and _are_quantities(cells, target, outcomes, predictions)
    )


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


def traits(outcomes: Array, weight: Array | None) -> dict[str, Any]:
    """The fields of the task that predicts these outcomes, of which unknown ones are NaN."""
    shown = sample_rows(len(outcomes), _ROWS)
    known = ~np.isnan(outcomes[shown])
    values, weight = outcomes[shown][known], take(take(weight, shown), known)
    if not len(values):
        return {}
    return {
        "skewed": bool(values.max() > 0 and _is_skewed(quantiles(values, _LEVELS, weight))),
        "signed": bool(np.nanmin(outcomes) < 0),
        "floor": float(f"{_FLOOR * np.average(np.abs(values), weights=weight):.1g}"),
    }


def _is_skewed(ladder: Array) -> bool:
    """Whether these evenly spaced quantiles are of counts, or of skewed or zero-heavy amounts.

    Quantiles and L-moments (Hosking, 1990) vary little between samples, whatever the tail.
    """
    if np.mean(ladder < 0) > _FEW_NEGATIVE:
        return False
    if np.mean(ladder == 0) >= _MANY_ZEROS:
        return True
    ladder = ladder.clip(min=0)  # a few large refunds do not undo the skew
    mean = ladder.mean()
    whole = is_whole(2 * ladder)  # a quantile may lie halfway between two counts
    if whole and mean <= _SMALL_COUNT and ladder.var() >= _DISPERSION * mean:
        return True
    scale = np.mean(ladder * (2 * _LEVELS - 1))
    third = np.mean((ladder - mean) * (6 * _LEVELS**2 - 6 * _LEVELS + 1))
    return bool(scale > _L_CV * mean and third > _L_SKEWNESS * scale)
