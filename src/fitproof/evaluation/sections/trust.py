"""What the score rests on: the training data, the user's rules, and the columns."""

from typing import Any

import polars as pl

from fitproof.evaluation.detail_tables import COLUMN_BARS, COLUMNS, LINEAR_WEIGHTS, RULES
from fitproof.evaluation.sections.metrics import Lineup, task_diagnostics
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Cell, Chart, Section, Table, Text
from fitproof.results.estimates import pick
from fitproof.results.phrases import number, percent
from fitproof.results.result import Result, Tone

_TONES: dict[str, Tone] = {"broken": "bad", "kept": "good", "unclear": "unsure"}
_REMARKS = {
    "leakage": "leak",
    "placeholder-values": "placeholders",
    "inconsistent-categories": "spellings",
    "rule-broken": "breaks a rule",
}

_LINEAR = "linear baseline"


def training(result: Result) -> Section:
    seen = pick(result.estimates, dataset="train")
    here = pick(result.estimates).join(seen, ["model", "metric"], "semi", maintain_order="left")
    both = pl.concat(
        rows.with_columns(dataset=pl.lit(name))
        for name, rows in (("Training data", seen), ("Evaluated data", here))
    )
    down = ["model", "metric"] if seen["model"].n_unique() > 1 else "metric"
    intro = "A model fits the rows that it learnt from better than new ones. Quote the new ones."
    return Section("Against training", [tables.crosstab(both, down, "dataset")], intro=intro)


def rules(result: Result) -> Section:
    rows: list[list[str | Cell]] = [
        [Cell(outcome, tone=_TONES[outcome]), sentence]
        for _, outcome, sentence in RULES.read(result).iter_rows()
    ]
    return Section("Your rules", [Table(["Outcome", "Rule"], rows, labels=2)])


def columns(result: Result) -> Section:
    if (profile := COLUMNS.get(result)) is None:
        return Section("Columns")
    bars: dict[tuple[str, str], list[float]] = {}
    for column, shows, height in COLUMN_BARS.read(result).iter_rows():
        bars.setdefault((column, shows), []).append(height)
    remarks = {
        column: finding
        for finding in reversed(result.findings)
        if finding.code in _REMARKS
        for column in finding.columns
    }
    rows = []
    for line in profile.head(tables.MOST_ROWS).iter_rows(named=True):
        name, role = line["column"], line["role"]
        kind = Cell(line["kind"] or role if role == "feature" else role)
        if finding := remarks.get(name):
            remark = _REMARKS[finding.code]
            if finding.evidence.get("certain") is False:
                remark += "?"
            kind = Cell(f"{kind.text}, {remark}", tone="unsure", hint=finding.message)
        shape = Cell("", bars=bars.get((name, "rows"), ()))
        rows.append(
            [name, kind, *_figures(line), shape, *_relation(line, bars.get((name, "outcome")))]
        )
    header = ["Column", "Type", "Values", "Mean", "Missing", "Outliers", "Distribution"]
    header.append("Explains")
    if any(shows == "outcome" for _, shows in bars):
        header += ["Outcome along it", ""]
    rows = [row[: len(header)] for row in rows]
    table = Table(header, rows, labels=2, total=profile.height)
    key = (
        "Explains is the share of the outcome's variation that the column accounts for alone. "
        "Outliers lie more than three interquartile ranges beyond a quartile. Bars run from low "
        "values to high, or from the commonest level down."
    )
    return Section("Columns", [table, Text(key, quiet=True)], intro="The most telling come first.")


def _figures(line: dict[str, Any]) -> list[str]:
    mean = "" if line["mean"] is None else number(line["mean"])
    mean = mean.replace(",", "") if abs(line["mean"] or 0) < 1e4 else mean  # it may be a year
    shares = (percent(line[key]) if line[key] else "" for key in ("missing", "outliers"))
    return [line["values"] or "", mean, *shares]


def _relation(line: dict[str, Any], means: list[float] | None) -> list[str | Cell]:
    explains = "" if line["explains"] is None else f"{line['explains']:.1%}"
    if not means or len(means) < 2:
        return [explains, "", ""]
    low, high = min(means), max(means)
    floor = low - (high - low) / 10
    hint = f"The mean outcome runs from {number(low)} to {number(high)}."
    return [explains, Cell("", bars=[m - floor for m in means], hint=hint), line["direction"] or ""]


def linear_baseline(result: Result) -> Section:
    if (weights := LINEAR_WEIGHTS.get(result)) is None:
        return Section("Against a linear model")
    lineup = Lineup(result)
    rows = [
        [tables.metric(metric), tables.cell(lineup.get(_LINEAR, metric))]
        + [
            tables.cell(gap, tables.tone_of(gap, lineup.directions.get(metric)))
            for gap in (lineup.get(model, metric, _LINEAR) for model in lineup.models)
        ]
        for metric in lineup.headline
    ]
    header = ["Metric", "Linear model", *(f"{model} minus linear" for model in lineup.models)]
    if weights["class"].count():
        weights = weights.with_columns(term=pl.format("{}, for {}", "term", "class"))
    scale = task_diagnostics(result).linear_scale
    drawing = charts.bars(weights, "term", Axis("weight", f"Change in {scale}"), rules=[Rule(x=0)])
    caption = "For one standard deviation of a number, or for having a category."
    chart = Chart("Largest weights of the linear model", drawing, caption)
    intro = "A ridge or logistic regression, trained on the same rows."
    return Section("Against a linear model", [Table(header, rows), chart], intro=intro)
