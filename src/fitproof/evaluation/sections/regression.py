"""What predicted numbers and their errors look like."""

from collections.abc import Iterator

import polars as pl

from fitproof.evaluation.sections.models import apart, divergence, together
from fitproof.report import charts
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Block, Chart, Section
from fitproof.results.result import Result

_ROWS = Axis("rows", "Rows")
_SHARE = Axis("share", "Share of rows", percent=True)


def predictions(result: Result) -> Section:
    blocks = apart(result, predicted_actual=_against_actual, value_histogram=_values)
    if blocks:
        blocks += together(result, divergence=divergence)
    return Section("Predictions", blocks, intro="Predicted values beside the actual ones.")


def errors(result: Result) -> Section:
    blocks = apart(result, error_histogram=_errors) + together(result, residuals=_residuals)
    return Section("Errors", blocks, intro="How large the errors are, and where they lean.")


BUILDERS = [predictions, errors]


def _against_actual(table: pl.DataFrame) -> Iterator[Block]:
    predicted, actual = Axis("predicted_start", "Predicted"), Axis("actual_start", "Actual")
    spec = charts.density(
        table, predicted, "predicted_end", actual, "actual_end", _ROWS, diagonal=True
    )
    caption = "Stronger cells hold more rows. Above the diagonal, predictions are too low."
    yield Chart("Predicted against actual", spec, caption)


def _values(table: pl.DataFrame) -> Iterator[Block]:
    value = Axis("start", "Value")
    spec = charts.histogram(table, value, "end", _SHARE, series="side", muted=["actual"])
    caption = "Predictions usually spread less. The outer bars include what lies beyond."
    yield Chart("Predicted and actual distribution", spec, caption)


def _errors(table: pl.DataFrame) -> Iterator[Block]:
    beyond = "The last bar includes all larger errors."
    for kind, axis, caption in (
        ("absolute", Axis("start", "Size of the error"), beyond),
        (
            "relative",
            Axis("start", "Error as a share of the actual value", percent=True),
            f"{beyond} An actual value of 0 has no relative error.",
        ),
    ):
        spec = charts.histogram(table.filter(error=kind), axis, "end", _SHARE, tips=[_ROWS])
        yield Chart(f"{kind.capitalize()} error", spec, caption)


def _residuals(table: pl.DataFrame) -> Iterator[Block]:
    spec = charts.lines(
        table,
        Axis("predicted", "Predicted"),
        Axis("error", "Predicted minus actual"),
        series="model",
        band=("low", "high"),
        points=True,
        rules=[Rule(y=0)],
        tips=[_ROWS],
    )
    caption = "The mean error among similar predictions. The band holds the middle 80% of errors."
    yield Chart("Residuals by prediction", spec, caption, wide=True)
