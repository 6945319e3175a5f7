"""Recorded runs over time, or two of them side by side."""

from dataclasses import replace

import polars as pl

from fitproof.render import charts, tables
from fitproof.render.document import Block, Cell, Chart, Section, Table
from fitproof.render.pages.check import TONES
from fitproof.results.estimates import pick
from fitproof.results.result import Result

_MOST_COLUMNS = 3


def sections(result: Result) -> list[Section]:
    if "columns" in result.details:
        return _side_by_side(result)
    metrics = result.about["metrics"]
    drawings = [_chart(result, metric) for metric in metrics]
    segments = [_segments(result, metric) for metric in metrics]
    return [
        Section("Runs", [*drawings, _runs(result, metrics[:_MOST_COLUMNS])], main=True),
        Section("Segments", segments),
    ]


def _runs(result: Result, metrics: list[str]) -> Table:
    """The latest first."""
    values = {(row["model"], row["metric"]): row for row in pick(result.estimates).to_dicts()}
    runs = result.details["runs"]
    telling = {"commit": "Commit"} if runs["commit"].count() else {}
    telling |= {"name": "Model"} if runs["name"].n_unique() > 1 else {}
    rows = [
        [
            Cell(run["run"].removeprefix("run "), "benchmark" if run["benchmark"] else None),
            Cell(run["status"], tone=TONES[run["status"]]),
            *(run[column] or "" for column in telling),
            Cell(run["data"], hint="The data's fingerprint"),
            *(tables.cell(values.get((run["run"], metric))) for metric in metrics),
            run["recorded"],
        ]
        for run in runs.reverse().iter_rows(named=True)
    ]
    titles = [tables.metric(metric).text for metric in metrics]
    header = ["Run", "Gates", *telling.values(), "Data", *titles, "Recorded (UTC)"]
    return Table(header, rows, labels=3 + len(telling), optional=max(1, len(metrics)))


def _chart(result: Result, metric: str) -> Chart:
    moved = [found.period for found in result.findings if found.evidence["metric"] == metric]
    points = pick(result.estimates, metric=metric).join(
        result.details["runs"], left_on="model", right_on="run", maintain_order="left"
    )
    points = points.with_columns(
        moved=pl.col("model").is_in(pl.Series(moved, dtype=pl.String).implode())
    )
    title = tables.metric(metric).text
    drawing = charts.lines(
        points,
        "model",
        charts.Axis("value", title),
        band=("low", "high"),
        points=True,
        marked="moved",
        tips=["commit", "status", "recorded"],
    )
    return Chart(title, drawing, "The band is the 95% interval. A ring marks a move.")


def _segments(result: Result, metric: str) -> Chart:
    title, rows = tables.metric(metric).text, pick(result.estimates, metric=metric, slice=...)
    drawing = charts.lines(rows, "model", charts.Axis("value", title), series="slice", points=True)
    return Chart(title, drawing)


def _side_by_side(result: Result) -> list[Section]:
    first, second = result.details["runs"]["run"]
    estimates = tables.in_order(result.estimates, "metric", result.about["metrics"])
    whole = replace(tables.crosstab(pick(estimates), "metric", "model"), brief=30)
    segments = tables.crosstab(pick(estimates, slice=...), ["metric", "slice"], "model")

    def pair(name: str, key: str) -> list[Block]:
        header = {key: key.capitalize(), "first": first, "second": second}
        frame = result.details[name]
        return (
            [replace(tables.from_frame(frame, header, labels=3), brief=30)] if frame.height else []
        )

    return [
        Section("Runs", [_runs(result, []), whole], main=True),
        Section("Settings that differ", pair("settings", "setting"), main=True),
        Section("Data", pair("columns", "column"), main=True),
        Section("Segments", [segments]),
    ]
