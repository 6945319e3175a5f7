"""A result that uses every block and chart, with any text in the places that users control."""

import numpy as np
import polars as pl

from fitproof.report import charts
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Bullets, Card, Cell, Chart, Detail, Section, Table, Text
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
        charts.scatter(frame, value, "high", series="series", diagonal=True),
        charts.histogram(frame, start, "end", value, series="series", rules=upright),
        charts.density(frame, start, "end", "low", "high", value),
        charts.forest(few, "label", value, tone="tone", zone=(0.45, 0.55), rules=upright),
        charts.forest(frame, "label", value, series="series", muted=["other"]),
        charts.bars(few, "label", value, interval=span),
        charts.bars(frame, "label", value, series="series"),
        charts.heatmap(frame, Axis("label", name), "series", value, text="start"),
    ]
