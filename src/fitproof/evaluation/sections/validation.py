"""Folds, windows, controls, decay, synthetic rows and the linear baseline."""

from dataclasses import replace

import polars as pl

from fitproof.evaluation.sections import breakdown, comparison
from fitproof.evaluation.sections.metrics import Lineup, task_diagnostics
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Block, Chart, Detail, Section, Table
from fitproof.results.estimates import pick
from fitproof.results.phrases import number
from fitproof.results.result import Result

_LINEAR = "linear baseline"
_SPREAD = {"mean": "Mean", "deviation": "Standard deviation", "least": "Lowest", "most": "Highest"}


def head_to_head(result: Result) -> Section:
    if "comparisons" not in result.details:
        return Section("Head to head")
    overall = result.estimates.filter(pl.col("fold").is_null())
    return comparison.head_to_head(replace(result, estimates=overall))


def folds(result: Result) -> Section:
    if "fold_spread" not in result.details:
        return Section("By fold")
    lineup = Lineup(result)
    title = tables.metric(lineup.primary).text
    rows = pick(result.estimates, fold=..., metric=lineup.primary)
    rows = rows.filter(pl.col("model").is_in([*lineup.named, _LINEAR]))
    drawing = charts.forest(rows, "fold", Axis("value", title), series="model", muted=[_LINEAR])
    spread = tables.in_order(result.details["fold_spread"], "metric", lineup.metrics)
    header = {"metric": "Metric", "model": "Model", **_SPREAD}
    formats = {"metric": lambda name: tables.metric(name).text}
    blocks: list[Block] = [
        Chart(f"{title} by fold", drawing, wide=True),
        tables.crosstab(rows, "fold", "model", title=title, sizes=True),
        Detail("Spread of every metric", [tables.from_frame(spread, header, formats, labels=2)]),
    ]
    intro = "Each fold is predicted by a model that was trained without it."
    return Section("By fold", blocks, main=True, intro=intro)


def controls(result: Result) -> Section:
    if (scores := result.details.get("controls")) is None:
        return Section("Controls")
    header = {name: name.capitalize() for name in ("control", "model", "metric", "value", "chance")}
    table = tables.from_frame(scores, header, {"metric": lambda m: tables.metric(m).text}, labels=3)
    intro = (
        "On shuffled outcomes a sound pipeline scores as chance; on cleaner data, well above it."
    )
    return Section("Controls", [table], main=True, intro=intro)


def linear_baseline(result: Result) -> Section:
    if (weights := result.details.get("linear_weights")) is None:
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
    if "class" in weights:
        weights = weights.with_columns(term=pl.format("{}, for {}", "term", "class"))
    scale = task_diagnostics(result).linear_scale
    drawing = charts.bars(weights, "term", Axis("weight", f"Change in {scale}"), rules=[Rule(x=0)])
    caption = "For one standard deviation of a number, or for having a category."
    chart = Chart("Largest weights of the linear model", drawing, caption)
    intro = "A ridge or logistic regression, trained on the same rows."
    return Section("Against a linear model", [Table(header, rows), chart], intro=intro)


def decay(result: Result) -> Section:
    if (losses := result.details.get("decay")) is None:
        return Section("Decay")
    title = tables.metric(Lineup(result).primary).text
    losses = losses.cast({"low": pl.Float64, "high": pl.Float64})
    drawing = charts.lines(
        losses.cast({"age": pl.String}),
        Axis("age", "Periods without retraining"),
        Axis("value", f"Loss in {title}"),
        series="model",
        band=("low", "high"),
        points=True,
        rules=[Rule(y=0)],
    )
    rows = [
        [
            *(row["model"], str(row["age"]), str(row["periods"])),
            *(number(row["fresh"]), number(row["aged"]), tables.cell(row)),
        ]
        for row in losses.to_dicts()
    ]
    table = Table(["Model", "Age", "Periods", "Fresh", "Aged", "Loss"], rows, title)
    intro = (
        "Each older model is scored on the same periods as the fresh one, so seasons cancel out."
    )
    return Section("Decay", [Chart("Loss by age", drawing, wide=True), table], True, intro)


def synthetic(result: Result) -> Section:
    """For a page whose segments are not drawn from the estimates."""
    own = pl.col("slice").str.starts_with("synthetic = ").fill_null(True)
    section = breakdown.segments(replace(result, estimates=result.estimates.filter(own)))
    return replace(section, title="Synthetic rows", intro="The main numbers leave these out.")


def windows(result: Result) -> Section:
    header = {"period": "Period", "first": "Trained from", "last": "To"}
    header |= {"train_rows": "Training rows", "test_rows": "Rows predicted"}
    table = tables.from_frame(result.details["windows"], header, labels=3)
    return Section("Training windows", [table], intro="What each period's model learnt from.")
