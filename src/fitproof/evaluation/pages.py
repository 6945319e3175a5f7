"""The pages of `evaluate`, `measure`, `compare` and `inspect`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from fitproof.engine.diagnostics import Diagnostics
from fitproof.evaluation.detail_tables import (
    COLUMN_BARS,
    COLUMNS,
    LINEAR_WEIGHTS,
    OUTCOME_IN_TIME,
    PROPOSED_RULES,
    RULES,
    SMALLEST_GAINS,
)
from fitproof.evaluation.fairness.section import fairness
from fitproof.evaluation.sections import breakdown, comparison, failures, metrics
from fitproof.evaluation.sections.metrics import Lineup, task_diagnostics
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Block, Cell, Chart, Section, Table, Text
from fitproof.report.outline import pruned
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


def evaluate_page(result: Result, periods: bool = True) -> list[Section]:
    """The main numbers come first. A page that places the `periods` itself leaves them out."""
    task, leading, result = _for_task(result)
    return [
        metrics.main_numbers(result),
        metrics.money(result),
        *leading,
        fairness(result),
        failures.slices(result),
        breakdown.segments(result),
        *([breakdown.periods(result)] if periods else []),
        breakdown.classes(result),
        *task.sections(result),
        failures.along_features(result),
        failures.worst_rows(result),
        _linear_baseline(result),
        _training(result),
        _rules(result),
        _columns(result),
    ]


def measure_page(result: Result) -> list[Section]:
    _, leading, result = _for_task(result)
    document = [
        metrics.main_numbers(result, brief=False),
        fairness(result),
        *leading,
        breakdown.segments(result),
        breakdown.periods(result),
        replace(breakdown.classes(result), main=True),
    ]
    return pruned(document, without=(Chart,))


def compare_page(result: Result) -> list[Section]:
    task, leading, result = _for_task(result)
    return [
        comparison.head_to_head(result),
        comparison.every_metric(result),
        fairness(result),
        *leading,
        metrics.money(result),
        comparison.differences_by(result, "slice"),
        comparison.differences_by(result, "period"),
        breakdown.synthetic(result),
        breakdown.classes(result),
        *task.sections(result),
    ]


def _for_task(result: Result) -> tuple[type[Diagnostics], list[Section], Result]:
    """The task's diagnostics, its leading sections, and what all other sections show."""
    task = task_diagnostics(result)
    return task, task.leading_sections(result), task.shown(result)


def inspect_page(result: Result) -> list[Section]:
    header = {"column": "Column", "expected": "Should be", "tolerate": "Exceptions"}
    shares = {"tolerate": lambda share: percent(share) if share else ""}
    proposed = tables.from_frame(PROPOSED_RULES.read(result), header, shares, labels=2)
    intro = "What fitproof init would write, with room for the next sample to differ."
    timeline = charts.bars(OUTCOME_IN_TIME.read(result), "time", Axis("mean", "Mean outcome"))
    return [
        Section("What a model has to beat", list(_to_beat(result)), main=True),
        _columns(result),
        Section("Over time", [Chart("The outcome over time", timeline, wide=True)]),
        _rules(result),
        Section("Proposed rules", [proposed], intro=intro),
    ]


def _to_beat(result: Result) -> Iterator[Block]:
    if (gains := SMALLEST_GAINS.get(result)) is None:
        return
    lineup = Lineup(result)
    rows: list[list[str | Cell]] = [
        [
            tables.metric(metric),
            metrics.best_baseline(lineup, metric),
            tables.cell(lineup.get(lineup.models[0], metric)),
            number(gain, digits=2) if gain else "",
        ]
        for metric, gain in gains.iter_rows()
    ]
    yield Table(["Metric", "Best baseline", "Linear model", "Smallest gain"], rows, brief=4)
    yield Text(
        "These rows would show the smallest gain four times in five, if it is as noisy as the "
        "linear model's lead. Two models that err alike can be told apart more finely.",
        quiet=True,
    )


def _training(result: Result) -> Section:
    seen = pick(result.estimates, dataset="train")
    here = pick(result.estimates).join(seen, ["model", "metric"], "semi", maintain_order="left")
    both = pl.concat(
        rows.with_columns(dataset=pl.lit(name))
        for name, rows in (("Training data", seen), ("Evaluated data", here))
    )
    down = ["model", "metric"] if seen["model"].n_unique() > 1 else "metric"
    intro = "A model fits the rows that it learnt from better than new ones. Quote the new ones."
    return Section("Against training", [tables.crosstab(both, down, "dataset")], intro=intro)


def _rules(result: Result) -> Section:
    rows: list[list[str | Cell]] = [
        [Cell(outcome, tone=_TONES[outcome]), sentence]
        for _, outcome, sentence in RULES.read(result).iter_rows()
    ]
    return Section("Your rules", [Table(["Outcome", "Rule"], rows, labels=2)])


def _columns(result: Result) -> Section:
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
    rows, has_means = [], any(shows == "outcome" for _, shows in bars)
    for line in profile.head(tables.MOST_ROWS).iter_rows(named=True):
        name, role = line["column"], line["role"]
        kind = Cell(line["kind"] or role if role == "feature" else role)
        if finding := remarks.get(name):
            remark = _REMARKS[finding.code]
            if finding.evidence.get("certain") is False:
                remark += "?"
            kind = Cell(f"{kind.text}, {remark}", tone="unsure", hint=finding.message)
        shape = Cell("", bars=bars.get((name, "rows"), ()))
        along = _along(bars.get((name, "outcome"), []), line["direction"]) if has_means else []
        explains = "" if line["explains"] is None else f"{line['explains']:.1%}"
        rows.append([name, kind, *_figures(line), shape, explains, *along])
    header = ["Column", "Type", "Values", "Mean", "Missing", "Outliers", "Distribution", "Explains"]
    header += ["Outcome along it", ""] if has_means else []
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


def _along(means: list[float], direction: str | None) -> list[str | Cell]:
    if len(means) < 2:
        return ["", ""]
    low, high = min(means), max(means)
    floor = low - (high - low) / 10
    hint = f"The mean outcome runs from {number(low)} to {number(high)}."
    return [Cell("", bars=[mean - floor for mean in means], hint=hint), direction or ""]


def _linear_baseline(result: Result) -> Section:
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
