"""Errors on each series' own scale (Hyndman and Koehler, 2006), and sMAPE."""

from dataclasses import dataclass, replace

import numpy as np

from fitproof.stats.arrays import divide
from fitproof.stats.metrics.declaration import POSITIVE, Metric
from fitproof.stats.metrics.regression import absolute_error, squared_error
from fitproof.stats.rows import Array, Rows, weighted
from fitproof.stats.tallies import Cells, Sums

_NO_SCALE = "no series changed over a season of its history"
_TINY = np.finfo(float).tiny  # stands in for 0, where nothing is divided by it but 0


def scaled_error(rows: Rows) -> Array:
    return absolute_error(rows) / rows.extra["scale"]


def scaled_squared_error(rows: Rows) -> Array:
    return squared_error(rows) / rows.extra["squared_scale"]


def symmetric_error(rows: Rows) -> Array:
    size = np.abs(rows.target) + np.abs(rows.prediction)
    return np.where(size == 0, 0, divide(absolute_error(rows), size))


@dataclass(frozen=True)
class Scaled(Sums):
    """The sum of one term, over the rows that have a scale."""

    def collect(self, rows: Rows, cells: Cells) -> Array:
        values, weight = self.values(rows, cells), rows.weight
        if (unscaled := np.isnan(rows.extra["scale"])).any():
            values, weight = np.where(unscaled, 0, values), weighted(1.0 - unscaled, weight)
        return np.stack([cells.sum(weight), cells.sum(weighted(values, weight))], axis=-1)

    def values(self, rows: Rows, cells: Cells) -> Array:
        return self.terms[0](rows)


@dataclass(frozen=True)
class Rooted(Scaled):
    """The root of the term's mean in each window, which is one series at one cutoff.

    Each row gets the root's tangent at its own term. Those add up to the root exactly, and vary
    as it does, so that a window may lie across several blocks.
    """

    def values(self, rows: Rows, cells: Cells) -> Array:
        squares, window, groups = self.terms[0](rows), rows.extra["window"], cells.groups
        if len(groups) > 1:
            window = window * len(groups) + groups.codes
        if window.max(initial=0) > 4 * len(window):
            window = np.unique(window, return_inverse=True)[1]
        totals: Array = np.bincount(window, weighted(squares, rows.weight))
        totals /= np.maximum(np.bincount(window, rows.weight), _TINY)
        root = np.sqrt(totals, out=totals).clip(min=_TINY, out=totals)[window]
        return (squares / root + root) / 2


MASE = Metric(
    "mase",
    "MASE",
    "the mean absolute error over each series' usual change in a season",
    Scaled((scaled_error,)),
    direction="lower",
    range=POSITIVE,
    undefined=_NO_SCALE,
    loss_name="mean scaled error",
)
RMSSE = replace(
    MASE,
    name="rmsse",
    title="RMSSE",
    about="the root mean squared scaled error of each series at each cutoff, averaged",
    tally=Rooted((scaled_squared_error,)),
    loss_name="mean squared scaled error",
    guard="loss",
)
SMAPE = Metric(
    "smape",
    "sMAPE",
    "the mean of absolute error over the sizes of outcome and forecast together, from 0 to 1",
    Sums((symmetric_error,)),
    direction="lower",
    loss_name="mean relative error",
)
