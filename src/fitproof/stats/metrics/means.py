"""Metrics of predicted means: the deviances of counts and amounts, and actual to expected."""

import numpy as np
from scipy.special import xlogy

from fitproof.stats.arrays import divide
from fitproof.stats.metrics.declaration import (
    BINARY,
    POSITIVE,
    REGRESSION,
    Metric,
    Settings,
    family,
    minority,
)
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums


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


def deviance(rows: Rows, power: float) -> Array:
    """Each row's deviance, extended to the predictions of 0 or below that it does not define.

    Those are scored as the task's floor, and pay for their distance below 0 as well. So does an
    outcome below 0 in later data, where the task was settled on data that had none.
    """
    actual, mean = rows.target, rows.prediction
    if power == 0:
        return np.square(mean - actual)
    if (mean > 0).all() and (actual >= 0).all():
        return unit_deviance(actual, mean, power)
    below = (-mean).clip(min=0)
    if not rows.task.signed:
        actual, below = actual.clip(min=0), below + (-actual).clip(min=0)
    floored = np.where(mean > 0, mean, np.minimum(actual, rows.task.floor))
    scale = np.where(below > 0, np.abs(actual) + below, 1)
    return unit_deviance(actual, floored, power) + 2 * below * scale ** (1 - power)


def _deviance(name: str, about: str, power: float, default: bool = False) -> Metric:
    return Metric(
        f"{name}_deviance",
        f"{name.capitalize()} deviance",
        about,
        REGRESSION,
        Sums((lambda rows: deviance(rows, power),)),
        direction="lower",
        range=POSITIVE,
        undefined="an outcome is below 0" if power < 2 else "an outcome is 0 or below",
        default=default,
    )


@family("poisson_deviance")
def _poisson(settings: Settings) -> Metric:
    about = "the error of predicted means, where larger counts or amounts vary more"
    return _deviance("poisson", about, 1, settings.task.skewed and not settings.task.signed)


@family("gamma_deviance")
def _gamma(settings: Settings) -> Metric:
    return _deviance("gamma", "the relative error of the predicted means of positive amounts", 2)


@family("tweedie_deviance")
def _tweedie(settings: Settings) -> Metric:
    about = "the error of predicted means, between Poisson deviance at power 1 and gamma at 2"
    return _deviance("tweedie", about, settings.tweedie_power)


def outcome(rows: Rows) -> Array:
    return rows.target


def expected_outcome(rows: Rows) -> Array:
    return rows.prediction if rows.score is None else rows.score


@family("actual_to_expected")
def _actual_to_expected(settings: Settings) -> Metric:
    of_classes = bool(settings.task.classes)
    return Metric(
        "actual_to_expected",
        "Actual to expected",
        "the total outcome over the total of the predicted numbers or probabilities",
        BINARY + REGRESSION,
        Sums((outcome, expected_outcome)),
        lambda sums: np.where(sums[..., 1] < 0, np.nan, divide(sums[..., 1], sums[..., 2])),
        direction="one",
        range=POSITIVE,
        needs="probability" if of_classes else "prediction",
        undefined="the outcomes add up to less than 0, or the predictions to 0 or less",
        default=of_classes or settings.task.skewed,
        events=minority,
        one_sided=True,
    )
