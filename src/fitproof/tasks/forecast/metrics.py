"""Errors on each series' own scale (Hyndman and Koehler, 2006), and sMAPE."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from fitproof.stats.arrays import divide
from fitproof.stats.metrics.declaration import POSITIVE, Metric
from fitproof.stats.metrics.regression import absolute_error, error
from fitproof.stats.rows import Array, Groups, Rows, weighted
from fitproof.stats.tallies import Cells, Sums

_NO_SCALE = "no series changed over a season of its history"
_TINY = np.finfo(float).tiny  # stands in for 0, where nothing is divided by it but 0
# Every model and baseline has the same windows, so they are numbered once for some groups.
_WINDOWS: WeakKeyDictionary[Groups, tuple[Array, Array, Array]] = WeakKeyDictionary()


def scaled_error(rows: Rows) -> Array:
    errors = error(rows)
    return np.divide(np.abs(errors, out=errors), rows.extra["scale"], out=errors)


def scaled_squared_error(rows: Rows) -> Array:
    errors = error(rows)
    return np.divide(np.square(errors, out=errors), rows.extra["squared_scale"], out=errors)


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
        squares, (window, sizes) = self.terms[0](rows), _windows(rows, cells.groups)
        if len(sizes) == len(rows):
            return np.sqrt(squares, out=squares)
        mass = sizes if rows.weight is None else np.bincount(window, rows.weight)
        root = np.sqrt(np.bincount(window, weighted(squares, rows.weight)) / mass)
        root = root.clip(min=_TINY).take(window)
        squares /= root
        squares += root
        return np.divide(squares, 2, out=squares)


def _windows(rows: Rows, groups: Groups) -> tuple[Array, Array]:
    """Each row's window within its group, numbered from 0, and the windows' sizes."""
    window = rows.extra["window"]
    if (known := _WINDOWS.get(groups)) is None or known[0] is not window:
        codes = _numbered(window)
        if len(groups) > 1:
            codes = _numbered(codes * len(groups) + groups.codes)
        known = _WINDOWS[groups] = window, codes, np.bincount(codes)
    return known[1:]


def _numbered(keys: Array) -> Array:
    if keys.max(initial=0) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    present = np.zeros(keys.max(initial=0) + 1, bool)
    present[keys] = True
    return keys if present.all() else (present.cumsum() - 1).take(keys)


MASE = Metric(
    "mase",
    "MASE",
    "the average miss as a multiple of each series' usual change in a season",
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
