"""The metrics of numbers that depend on the task: deviances, actual to expected, and money."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import xlogy

from fitproof.data.task import Settings
from fitproof.stats.arrays import divide, quantiles
from fitproof.stats.metrics.declaration import POSITIVE, Metric
from fitproof.stats.metrics.regression import tilted_error
from fitproof.stats.rows import EXPOSURE, Array, Groups, Rows, weighted
from fitproof.stats.tallies import Sums
from fitproof.tasks.money import earnings, payoff_of, value_metric

_DEVIANCES = {
    "poisson": "the error of predicted means, where larger counts or amounts vary more",
    "gamma": "the relative error of the predicted means of positive amounts",
    "tweedie": "the error of predicted means, between Poisson deviance at power 1 and gamma at 2",
}


_RANGE_SCORES = {
    "coverage": "the share of outcomes inside the widest central interval that the model states",
    "interval_score": "that interval's width, plus a penalty for how far outcomes fall outside it",
    "crps": "the error of the predicted distribution; for quantiles, twice their mean pinball loss",
}


def _of_ranges(name: str, title: str) -> Metric:
    about, tally = _RANGE_SCORES[name], Sums((lambda rows: rows.extra[name],))
    return Metric(name, title, about, tally, needs="range", direction="lower", range=POSITIVE)


OF_RANGES = [
    replace(_of_ranges("coverage", "Coverage"), direction="neither", range=(0, 1), proportion=True),
    replace(_of_ranges("interval_score", "Interval score"), guard="loss"),
    replace(_of_ranges("crps", "CRPS"), guard="loss"),
]


def unit_deviance(actual: Array, mean: Array, power: float) -> Array:
    """Tweedie's deviance of each row (Jørgensen, 1987); NaN where the outcome is out of range."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if power == 1:
            half = xlogy(actual, actual / mean) - actual + mean
        elif power == 2:
            half = np.log(mean / actual) + actual / mean - 1
        else:
            one, two = 1 - power, 2 - power
            half = actual**two / (one * two) - actual * mean**one / one + mean**two / two
    possible = actual >= 0 if power < 2 else actual > 0
    return np.where(possible, 2 * np.where(actual == mean, 0, half).clip(min=0), np.nan)


def deviance(rows: Rows, power: float, floor: float, signed: bool) -> Array:
    """Each row's deviance, extended to the predictions of 0 or below that it does not define.

    Those are scored as the `floor`, and pay for their distance below 0 as well. So does an
    outcome below 0 in later data, where the task was settled on data that had none.
    """
    actual, mean = rows.target, rows.prediction
    if power == 0:
        return np.square(mean - actual)
    if (mean > 0).all() and (actual >= 0).all():
        return unit_deviance(actual, mean, power)
    below = (-mean).clip(min=0)
    if not signed:
        actual, below = actual.clip(min=0), below + (-actual).clip(min=0)
    floored = np.where(mean > 0, mean, np.minimum(actual, floor))
    scale = np.where(below > 0, np.abs(actual) + below, 1)
    return unit_deviance(actual, floored, power) + 2 * below * scale ** (1 - power)


def deviance_metric(name: str, power: float, floor: float, signed: bool, exposed: bool) -> Metric:
    metric = Metric(
        f"{name}_deviance",
        f"{name.capitalize()} deviance",
        _DEVIANCES[name],
        Sums((lambda rows: deviance(rows, power, floor, signed),)),
        direction="lower",
        range=POSITIVE,
        undefined="an outcome is below 0" if power < 2 else "an outcome is 0 or below",
        default=False,
    )
    if not exposed:
        return metric

    def of_rates(rows: Rows) -> Array:
        return rows.extra[EXPOSURE] * deviance(rows.per_exposure(), power, floor, signed)

    return replace(
        metric,
        tally=Sums((of_rates, lambda rows: rows.extra[EXPOSURE])),
        formula=lambda sums: divide(sums[..., 1], sums[..., 2]),
        loss_name=f"{metric.title} per row",
    )


def value_of_errors(settings: Settings) -> Metric:
    """Money, from what each unit of predicting too much or too little earns or costs."""
    payoff = payoff_of(settings, "regression", {"over": 0, "under": 1})
    each = partial(earnings, payoff)
    metric = value_metric(payoff, lambda rows: tilted_error(rows, each(0, rows), each(1, rows)))
    over, under = sum(payoff.values(), np.zeros(2))
    if max(over, under) <= 0 and min(over, under) < 0:
        return replace(metric, best_constant=float(under / (over + under)))
    return metric


def cheapest_constant(rows: Rows, groups: Groups, value: Metric) -> Array:
    """In each group, the best quantile of the outcomes, weighted by what erring on each costs."""
    assert isinstance(value.tally, Sums)
    earned = value.tally.terms[0]
    over, under = (
        weighted(np.abs(earned(replace(rows, prediction=rows.target + miss))), rows.weight)
        for miss in (1, -1)
    )
    levels = np.nan_to_num(divide(groups.sum(under), groups.sum(over + under)))
    stakes, by_group = over + under, zip(groups.members, levels, strict=True)
    return np.array([quantiles(rows.target[g], level, stakes[g]) for g, level in by_group])
