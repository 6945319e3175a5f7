"""Predicted numbers against actual ones."""

from collections.abc import Iterator

import numpy as np

from fitproof.evaluation.performance.distributions import binning
from fitproof.evaluation.performance.distributions.binning import Columns, Named, totals
from fitproof.stats.arrays import bucket, quantiles
from fitproof.stats.edges import BULK, landmarks, round_edges
from fitproof.stats.metrics.regression import absolute_error, error, relative_error
from fitproof.stats.rows import Array, Groups, Rows, take

_RESIDUAL_GROUPS = 20


def tables(rows: Rows) -> Iterator[Named]:
    yield from _against_actual(rows)
    yield "residuals", _residuals(rows)
    yield "error_histogram", _errors(absolute_error(rows), rows.weight, "absolute", 0.99)
    relative = relative_error(rows)
    if len(defined := np.flatnonzero(np.isfinite(relative))):
        weight = take(rows.weight, defined)
        yield "error_histogram", _errors(relative[defined], weight, "relative", 0.95)


def _against_actual(rows: Rows) -> Iterator[Named]:
    sides = (rows.target, rows.prediction)
    ends = np.array([landmarks(values, BULK, rows.weight) for values in sides])
    whole = bool((rows.target == np.rint(rows.target)).all())  # finer bins would be empty in turn
    edges = round_edges(ends.min(), ends.max() + whole, finest=float(whole))
    size = len(edges) - 1
    actual, predicted = (binning.bins_of(values, edges) for values in sides)
    grid = totals(actual * size + predicted, size**2, rows.weight).reshape(size, size)
    down, across = np.nonzero(grid)
    cells = {
        "actual_start": edges[down],
        "actual_end": edges[down + 1],
        "predicted_start": edges[across],
        "predicted_end": edges[across + 1],
        "rows": grid[down, across],
    }
    yield "predicted_actual", cells
    yield "value_histogram", binning.histogram(edges, grid.sum(1), side="actual")
    yield "value_histogram", binning.histogram(edges, grid.sum(0), side="predicted")
    yield "divergence", binning.divergence(grid.sum(1), grid.sum(0))


def _residuals(rows: Rows) -> Columns:
    """The mean error, and its 10th and 90th percentiles, in groups of similar predictions."""
    shares = np.arange(1, _RESIDUAL_GROUPS) / _RESIDUAL_GROUPS
    cuts = np.unique(landmarks(rows.prediction, shares, rows.weight))
    groups = Groups(bucket(rows.prediction, cuts), ("",) * (len(cuts) + 1))
    errors, mass = error(rows), groups.sum(rows.weight)
    filled = np.flatnonzero(mass)
    members = [groups.members[group] for group in filled]
    low, high = np.transpose(
        [quantiles(errors[index], [0.1, 0.9], take(rows.weight, index)) for index in members]
    )
    means = {
        name: groups.mean(values, rows.weight)[filled]
        for name, values in (("predicted", rows.prediction), ("error", errors))
    }
    return means | {"low": low, "high": high, "rows": mass[filled].astype(float)}


def _errors(errors: Array, weight: Array | None, kind: str, quantile: float) -> Columns:
    """A histogram whose last bin holds the errors beyond the `quantile` quantile."""
    edges = round_edges(0, float(landmarks(errors, quantile, weight)))
    counts = totals(binning.bins_of(errors, edges), len(edges) - 1, weight)
    return binning.histogram(edges, counts, error=kind)
