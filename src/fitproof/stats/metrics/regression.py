"""Metrics of predicted numbers."""

import math
from typing import Any

import numpy as np

from fitproof.stats.arrays import divide
from fitproof.stats.metrics.declaration import (
    POSITIVE,
    UNBOUNDED,
    Declaration,
    Family,
    Median,
    Metric,
    mean,
    minority,
)
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Spread, Sums, Tally

_ABSOLUTE, _SQUARED = "mean absolute error", "mean squared error"


def error(rows: Rows) -> Array:
    return rows.prediction - rows.target


def absolute_error(rows: Rows) -> Array:
    errors = error(rows)
    return np.abs(errors, out=errors)


def squared_error(rows: Rows) -> Array:
    return np.square(error(rows))


def relative_error(rows: Rows) -> Array:
    shares = error(rows)
    np.divide(shares, rows.target, out=shares, where=(defined := rows.target != 0))
    shares[~defined] = np.nan
    return np.abs(shares, out=shares)


def squared_log_error(rows: Rows) -> Array:
    ratio = divide(1 + rows.prediction, 1 + rows.target)
    return np.square(np.log(np.where(ratio > 0, ratio, np.nan)))


def expected_outcome(rows: Rows) -> Array:
    return rows.prediction if rows.score is None else rows.score


def target_variance(spread: Array) -> Array:
    weight, _, offset, square = np.moveaxis(spread, -1, 0)
    return divide(square, weight) - divide(offset, weight) ** 2


def _root_mean(sums: Array) -> Array:
    return np.sqrt(mean(sums).clip(min=0))


def _loss(name: str, title: str, about: str, tally: Tally | Median, **more: Any) -> Metric:
    traits: dict[str, Any] = {"direction": "lower", "range": POSITIVE} | more
    return Metric(name, title, about, tally, **traits)


def _within(percent: str) -> Metric:
    allowed = float(percent) / 100 * (1 + 1e-12)  # 1.1 is within 10% of 1, whatever floats say
    return Metric(
        f"within_{percent}pct",
        f"Within {percent}%",
        f"the share of predictions within {percent}% of the outcome",
        Sums((lambda rows: absolute_error(rows) <= allowed * np.abs(rows.target),)),
        proportion=True,
    )


def tilted_error(rows: Rows, over: Array | float, under: Array | float) -> Array:
    """Absolute error at one rate for predicting too much, and another for too little."""
    miss = error(rows)
    return np.where(miss > 0, over, -under) * miss


def pinball(level: float, note: str = "") -> Metric:
    return _loss(
        "pinball",
        "Pinball loss",
        f"the loss of a forecast of the {level:g} quantile",
        Sums((lambda rows: tilted_error(rows, 1 - level, level),)),
        default=False,
        best_constant=level,
        guard="quantile",
        loss_name="pinball loss",
        note=note,
    )


METRICS: list[Declaration] = [
    _loss("mae", "MAE", "the mean absolute error", Sums((absolute_error,)), loss_name=_ABSOLUTE),
    _loss(
        "rmse",
        "RMSE",
        "the root of the mean squared error",
        Sums((squared_error,)),
        formula=_root_mean,
        loss_name=_SQUARED,
    ),
    _loss(
        "mse",
        "MSE",
        "the mean squared error",
        Sums((squared_error,)),
        loss_name=_SQUARED,
        guard="squared loss",
    ),
    _loss(
        "rmsle",
        "RMSLE",
        "the root of the mean squared error of log(1 + value)",
        Sums((squared_log_error,)),
        formula=_root_mean,
        undefined="an outcome or a prediction is -1 or below",
        default=False,
        loss_name="mean squared log error",
    ),
    _loss("median_ae", "Median AE", "the median absolute error", Median(absolute_error)),
    _loss(
        "median_se", "Median SE", "the median squared error", Median(squared_error), default=False
    ),
    _loss(
        "mape",
        "MAPE",
        "the mean of absolute error over the size of the outcome, as a fraction",
        Sums((relative_error,)),
        undefined="an outcome is 0; use wape instead",
        loss_name="mean relative error",
    ),
    _loss(
        "wape",
        "WAPE",
        "total absolute error over the total size of the outcomes, as a fraction",
        Sums((absolute_error, lambda rows: np.abs(rows.target))),
        formula=lambda sums: divide(sums[..., 1], sums[..., 2]),
        undefined="every outcome is 0",
        loss_name=_ABSOLUTE,
    ),
    _loss(
        "bias",
        "Bias",
        "the mean of prediction minus outcome",
        Sums((error,)),
        direction="zero",
        range=UNBOUNDED,
        note="Bias is prediction minus outcome.",
        one_sided=True,
    ),
    Metric(
        "r2",
        "R²",
        "the share of the outcome's variance that the predictions account for",
        Spread(),
        lambda spread: 1 - divide(mean(spread), target_variance(spread)),
        range=(-math.inf, 1),
        undefined="the outcome is constant",
    ),
    Family("within_10pct", r"within_(\d+(?:\.\d+)?)pct", _within),
]


ACTUAL_TO_EXPECTED = Metric(
    "actual_to_expected",
    "Actual to expected",
    "the total outcome over the total of the predicted numbers or probabilities",
    Sums((lambda rows: rows.target, expected_outcome)),
    lambda sums: np.where(sums[..., 1] < 0, np.nan, divide(sums[..., 1], sums[..., 2])),
    direction="one",
    range=POSITIVE,
    undefined="the outcomes add up to less than 0, or the predictions to 0 or less",
    guard="level",
    events=minority,
    one_sided=True,
)
