"""A result that uses every block and chart, with any text in the places that users control."""

from functools import partial

import numpy as np
import polars as pl

from fitproof.report import charts
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import (
    Bullets,
    Card,
    Cell,
    Chart,
    Chooser,
    Command,
    Detail,
    Link,
    Section,
    Slider,
    Table,
    Text,
    View,
)
from fitproof.report.report import Report
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import Check, Finding
from fitproof.results.result import Verdict


def report(name="boosted"):
    defined = {"metric": "roc_auc", "value": 0.6521, "low": 0.596, "high": 0.708, "rows": 900}
    undefined = {"metric": "precision", "note": f"{name} predicts no positives"}
    return Report(
        command="specimen",
        rows={"read": 1000, "used": 900, "empty score": 100},
        verdict=Verdict("unsure", f"{name} may be no better", [f"Look at {name} again."]),
        estimates=estimate_table(
            {"model": model} | row for model in (name, "other") for row in (defined, undefined)
        ),
        findings=[
            Finding("drift", "info", "A small matter.", "Carry on."),
            Finding("leakage", "error", f"{name} gives the target away.", f"Drop {name}."),
        ],
        checks=[Check("leakage", "flagged"), Check("overlap", "skipped", f"no {name} given")],
        notes=[f"The target is {name}."],
        about={"data": name},
    )


def sections(name="boosted"):
    bars = Cell("", bars=[1, 4, 9, 3, 0, 1])
    table = Table([name, "Shape", name], [[name, bars, Cell("1", name, "bad", name)]], name)
    folded = Detail(name, [Text(name, quiet=True), Bullets([name]), Table(["Folded"], [["x"]])])
    return [
        Section(name, [Card(name, Cell("0.65", name), name), table, folded], True, name),
        Section("Charts", [Chart(name, spec, name) for spec in specs(name)]),
    ]


def controls(name="boosted", columns=30):
    """A slider that moves a rule, and a heat map that opens a chooser within a chooser."""

    def counts(step):
        yield Card("Flagged", Cell(f"{step * 7} rows"))
        yield Table([name, "Rows"], [["caught", f"{step * 3} caught"]])

    def column(label):
        frame = pl.DataFrame({"x": range(12), "y": np.random.default_rng(len(label)).random(12)})
        yield Chart(f"{label} over time", charts.lines(frame, "x", "y"))
        weeks = [View(w, partial(list, [Text(f"{label} in {w}")])) for w in ("w1", "w2")]
        yield Chooser("Week", weeks)

    marks = {50: "in use", 19: "best"}
    stops = [
        View(f"{step / 100:.2f}", partial(counts, step), marks.get(step), {name: step / 100})
        for step in range(101)
    ]
    curve = pl.DataFrame({"x": [0.0, 0.5, 1.0] * 2, "y": [1.0, 0.9, 0.8, 0.3, 0.2, 0.1]})
    curve = curve.with_columns(metric=pl.Series(["accuracy"] * 3 + ["recall"] * 3))
    rule = Rule(x=0.5, follows=name)
    lines = charts.lines(curve, Axis("x", "At"), Axis("y", "Value"), series="metric", rules=[rule])
    labels = [f"{name} {number}" for number in range(columns)]
    cells = pl.DataFrame({"column": labels[:2] * 2, "week": ["w1", "w1", "w2", "w2"]})
    cells = cells.with_columns(size=pl.Series([0.1, 0.5, 2.0, 40.0]))
    grid = charts.heatmap(cells, "week", "column", Axis("size", "Size"), opens=["column", "week"])
    chooser = Chooser("Column", [View(label, partial(column, label)) for label in labels])
    return [
        Section("Threshold", [Slider("Threshold", stops, 50), Chart("Metrics", lines)], True),
        Section("Columns", [Chart("Map", grid), chooser]),
        Section("Next", [Command(f"fitproof evaluate {name}"), Link(name, f"{name}.html")], True),
    ]


def specs(name):
    rng = np.random.default_rng(0)
    column = f"column {name}"
    frame = pl.DataFrame(
        {
            "series": [name] * 6 + ["other"] * 6,
            "label": [name, *(f"2026-0{month}" for month in range(2, 7))] * 2,
            "start": [*range(6)] * 2,
            column: rng.uniform(0.3, 0.7, 12),
            "tone": ["good", "bad", "neutral"] * 4,
            "alert": [False, False, True] * 4,
        }
    )
    values = pl.Series(frame.get_column(column))
    frame = frame.with_columns(end=pl.col("start") + 1, low=values - 0.1, high=values + 0.1)
    value, start, span = Axis(column, name, percent=True), Axis("start", name), ("low", "high")
    level, upright, few = [Rule(y=0.5, label=name)], [Rule(x=0.5, label=name)], frame.head(6)
    return [
        charts.lines(
            frame, start, value, series="series", muted=[name], rules=level, tips=[column]
        ),
        charts.lines(
            frame, "label", value, series="series", band=span, dotted=["other"], marked="alert"
        ),
        charts.lines(few, "label", value, points=True, rules=[Rule(x=name, label=name)]),
        charts.scatter(frame, value, "high", diagonal=True),
        charts.histogram(frame, start, "end", value, series="series", rules=upright),
        charts.density(frame, start, "end", "low", "high", value),
        charts.forest(few, "label", value, tone="tone", zone=(0.45, 0.55), rules=upright),
        charts.forest(frame, "label", value, series="series", muted=["other"]),
        charts.bars(few, "label", value, interval=span),
        charts.bars(frame, "label", value, series="series"),
        charts.heatmap(frame, Axis("label", name), "series", value, text="start"),
        charts.heatmap(
            frame, "label", "series", None, tone="tone", rules=[Rule(x=name, label=name)]
        ),
    ]
