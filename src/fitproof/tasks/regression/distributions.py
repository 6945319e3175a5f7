"""Predicted numbers against actual ones, as small tables and as sections."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.report import charts
from fitproof.report.charts import Axis, Rule
from fitproof.report.details import apart, together
from fitproof.report.document import Block, Chart, Section
from fitproof.results.findings import DetailTable
from fitproof.results.result import Result
from fitproof.stats.arrays import bucket, quantiles
from fitproof.stats.binning import BULK, landmark_cuts, landmarks, round_edges
from fitproof.stats.metrics.regression import absolute_error, error, relative_error
from fitproof.stats.rows import Array, Groups, Rows, take
from fitproof.tasks.distributions import (
    DIVERGENCE,
    ROWS,
    SHARE,
    Columns,
    Named,
    binned_means,
    bins_of,
    divergence,
    divergence_blocks,
    histogram,
    histogram_table,
    over_time,
    totals,
)

_ROWS_PER_STEP = 5  # of time

_RESIDUAL_GROUPS = 20
_CROWDED = 0.5  # the share of the predictions in one of the outcome's bins


PREDICTED_ACTUAL = DetailTable(
    "predicted_actual",
    {"model": pl.String}
    | dict.fromkeys(
        ("actual_start", "actual_end", "predicted_start", "predicted_end", "rows"), pl.Float64
    ),
)
VALUE_HISTOGRAM = histogram_table("value_histogram", "side")
ERROR_HISTOGRAM = histogram_table("error_histogram", "error")
RESIDUALS = DetailTable(
    "residuals",
    {"model": pl.String} | dict.fromkeys(("predicted", "error", "low", "high", "rows"), pl.Float64),
)


def number_tables(dataset: Dataset, model: Model) -> Iterator[Named]:
    rows = dataset.rows(model)
    yield from over_time(dataset, model.prediction, _ROWS_PER_STEP)
    yield from _against_actual(rows)
    yield RESIDUALS, _residuals(rows)
    yield ERROR_HISTOGRAM, _errors(absolute_error(rows), rows.weight, "absolute", 0.99)
    relative = relative_error(rows)
    if len(defined := np.flatnonzero(np.isfinite(relative))):
        weight = take(rows.weight, defined)
        yield ERROR_HISTOGRAM, _errors(relative[defined], weight, "relative", 0.95)


def _against_actual(rows: Rows) -> Iterator[Named]:
    sides = (rows.target, rows.prediction)
    ends = np.array([landmarks(values, BULK, rows.weight) for values in sides])
    whole = bool((rows.target == np.rint(rows.target)).all())  # finer bins would be empty in turn
    edges = round_edges(ends.min(), ends.max() + whole, finest=float(whole))
    size = len(edges) - 1
    actual, predicted = (bins_of(values, edges) for values in sides)
    shared_counts, columns = totals(predicted, size, rows.weight), edges
    if shared_counts.max() > _CROWDED * shared_counts.sum() and ends[1, 1] > ends[1, 0]:
        columns = round_edges(*ends[1])  # the means of rare counts need a scale of their own
        predicted = bins_of(rows.prediction, columns)
    width = len(columns) - 1
    grid = totals(actual * width + predicted, size * width, rows.weight).reshape(size, width)
    down, across = np.nonzero(grid)
    cells = {
        "actual_start": edges[down],
        "actual_end": edges[down + 1],
        "predicted_start": columns[across],
        "predicted_end": columns[across + 1],
        "rows": grid[down, across],
    }
    yield PREDICTED_ACTUAL, cells
    yield VALUE_HISTOGRAM, histogram(edges, grid.sum(1), "side", "actual")
    yield VALUE_HISTOGRAM, histogram(columns, grid.sum(0), "side", "predicted")
    yield DIVERGENCE, divergence(grid.sum(1), shared_counts)


def _residuals(rows: Rows) -> Columns:
    """The mean error, and its 10th and 90th percentiles, in groups of similar predictions."""
    cuts = landmark_cuts(rows.prediction, _RESIDUAL_GROUPS, rows.weight)
    groups, errors = Groups(bucket(rows.prediction, cuts), ("",) * (len(cuts) + 1)), error(rows)
    members = (groups.members[group] for group in np.flatnonzero(groups.sum()))
    low, high = np.transpose(
        [quantiles(errors[index], [0.1, 0.9], take(rows.weight, index)) for index in members]
    )
    means = binned_means(groups.codes, rows.weight, predicted=rows.prediction, error=errors)
    return means | {"low": low, "high": high}


def _errors(errors: Array, weight: Array | None, kind: str, quantile: float) -> Columns:
    """A histogram whose last bin holds the errors beyond the `quantile` quantile."""
    edges = round_edges(0, float(landmarks(errors, quantile, weight)))
    counts = totals(bins_of(errors, edges), len(edges) - 1, weight)
    return histogram(edges, counts, "error", kind)


def number_sections(result: Result) -> Iterator[Section]:
    blocks = apart(result, (PREDICTED_ACTUAL, _density_chart), (VALUE_HISTOGRAM, _value_chart))
    blocks += together(result, (DIVERGENCE, divergence_blocks))
    yield Section("Predictions", blocks, intro="Predicted values beside the actual ones.")
    blocks = apart(result, (ERROR_HISTOGRAM, _error_charts))
    blocks += together(result, (RESIDUALS, _residual_chart))
    yield Section("Errors", blocks, intro="How large the errors are, and where they lean.")


def _density_chart(table: pl.DataFrame) -> Iterator[Block]:
    x, y = Axis("predicted_start", "Predicted"), Axis("actual_start", "Actual")
    cell = table.row(0, named=True)
    steps = (cell[f"{side}_end"] - cell[f"{side}_start"] for side in ("predicted", "actual"))
    alike = math.isclose(*steps, rel_tol=1e-3)
    spec = charts.density(table, x, "predicted_end", y, "actual_end", ROWS, diagonal=alike)
    reading = "Above the diagonal, predictions are too low." if alike else "The scales differ."
    yield Chart("Predicted against actual", spec, f"Stronger cells hold more rows. {reading}")


def _value_chart(table: pl.DataFrame) -> Iterator[Block]:
    value = Axis("start", "Value")
    actual, predicted = (table.filter(side=side) for side in ("actual", "predicted"))
    if not actual["start"].equals(predicted["start"]):
        for title, side in (("Actual", actual), ("Predicted", predicted)):
            spec = charts.histogram(side, value, "end", SHARE)
            yield Chart(f"{title} distribution", spec, "The outer bars include what lies beyond.")
        return
    spec = charts.histogram(table, value, "end", SHARE, series="side", muted=["actual"])
    caption = "Predictions usually spread less. The outer bars include what lies beyond."
    yield Chart("Predicted and actual distribution", spec, caption)


def _error_charts(table: pl.DataFrame) -> Iterator[Block]:
    size = Axis("start", "Size of the error")
    share = Axis("start", "Error as a share of the actual value", percent=True)
    zeros = " An actual value of 0 has no relative error."
    for kind, axis, remark in (("absolute", size, ""), ("relative", share, zeros)):
        spec = charts.histogram(table.filter(error=kind), axis, "end", SHARE, tips=[ROWS])
        caption = f"The last bar includes all larger errors.{remark}"
        yield Chart(f"{kind.capitalize()} error", spec, caption)


def _residual_chart(table: pl.DataFrame) -> Iterator[Block]:
    spec = charts.lines(
        table,
        Axis("predicted", "Predicted"),
        Axis("error", "Predicted minus actual"),
        series="model",
        band=("low", "high"),
        band_title="Middle 80%",
        points=True,
        rules=[Rule(y=0)],
        tips=[ROWS],
    )
    caption = "The mean error among similar predictions. The band holds the middle 80% of errors."
    yield Chart("Residuals by prediction", spec, caption, wide=True)
