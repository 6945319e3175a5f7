"""The pages of `experiment` and `replay`."""

from dataclasses import replace

import polars as pl

from fitproof.experiments.lift import HISTORY
from fitproof.experiments.planning import PLAN
from fitproof.experiments.replay import SUPPORT
from fitproof.experiments.validity import PHASES
from fitproof.report import tables
from fitproof.report.charts import Axis, Rule, forest, lines
from fitproof.report.document import Block, Cell, Chart, Section, Table
from fitproof.report.tables import Row
from fitproof.results.estimates import pick
from fitproof.results.phrases import number, percent
from fitproof.results.result import About, Result


def experiment_page(result: Result) -> list[Section]:
    if (plan := PLAN.get(result)) is not None:
        header = {"design": "Design", "effect": "Lift", "units": "Units in all"}
        return [
            Section("Plan", [tables.from_frame(plan, header, {"units": tables.amount})], main=True)
        ]
    if "titles" not in result.about:  # an empty arm left nothing to compare
        return []
    outcome, *guardrails = result.about["titles"]
    once = result.about["fixed_horizon"]
    intro = "Beside each value is its 95% interval, which holds "
    intro += "for one planned look." if once else "however often you look."
    return [
        Section("Outcome", [_arms(result, outcome), *_history(result)], main=True, intro=intro),
        Section("Guardrails", [_arms(result, name) for name in guardrails], main=True),
        Section("Segments", _segments(result, outcome), main=True),
        Section(
            "Split", _phases(result), intro="Each arm's share of the traffic, as the log shows it."
        ),
    ]


def _arms(result: Result, metric: str) -> Table:
    about, rows = result.about, []
    lifts = pick(result.estimates, against=...).to_dicts()
    lift_of = {(row["model"], row["metric"]): row for row in lifts}
    for level in pick(result.estimates, metric=metric).to_dicts():
        arm = level["model"]
        lift, relative = lift_of.get((arm, metric)), lift_of.get((arm, f"{metric}_relative"))
        tone = tables.tone_of(lift, about["directions"][metric])
        cells = [
            tables.cell(level),
            tables.cell(lift, tone),
            replace(_percentage(relative), tone=tone),
        ]
        rows.append([arm, f"{about['units'][arm]:,}", *cells])
    return Table(["Arm", "Units", "Value", "Lift", "Relative lift"], rows, _title(about, metric))


def _segments(result: Result, metric: str) -> list[Block]:
    lifts = pick(result.estimates, metric=metric, slice=..., against=...)
    if lifts.is_empty():
        return []
    direction = result.about["directions"][metric]

    def draw(lift: Row) -> Cell:
        return tables.cell(lift, tables.tone_of(lift, direction))

    title = f"The lift in {result.about['titles'][metric]}"
    return [tables.crosstab(lifts, "slice", "model", title=title, sizes=True, draw=draw)]


def _title(about: About, metric: str) -> str:
    title, direction = about["titles"][metric], about["directions"][metric]
    if metric not in about["limits"]:
        return f"{title}, {direction} is better"
    limit, relative = about["limits"][metric]
    move = "fall" if direction == "higher" else "rise"
    return f"{title} may {move} by {percent(limit) if relative else number(limit)}"


def _percentage(estimate: Row | None) -> Cell:
    if estimate is None:
        return Cell("")
    value, low, high = (percent(estimate[part], signed=True) for part in ("value", "low", "high"))
    interval = None if estimate["low"] is None else f"{low} to {high}"
    return replace(tables.cell(estimate), text=value, aside=interval)


def _history(result: Result) -> list[Block]:
    looks = HISTORY.read(result)
    if looks["look"].n_unique() < 2:
        return []
    axes = Axis("look", "Log up to"), Axis("value", "Lift")
    drawing = lines(
        looks, *axes, series="arm", band=("low", "high"), rules=[Rule(y=0)], tips=["units"]
    )
    caption = "The band narrows as the log grows. Once it clears the dashed line, the lift is real."
    return [Chart("The lift over time", drawing, caption, wide=True)]


def _phases(result: Result) -> list[Block]:
    if (phases := PHASES.get(result)) is None:
        return []
    shares = phases.rename({"share": "value"})
    return [tables.crosstab(shares, "from", "arm", draw=lambda row: Cell(percent(row["value"])))]


def replay_page(result: Result) -> list[Section]:
    titles = result.about["titles"]
    estimates = result.estimates.with_columns(estimator=pl.col("metric").replace(titles))
    gaps = pick(estimates, against=...)

    def draw(estimate: Row) -> Cell:
        compared = estimate if estimate["against"] else None
        return tables.cell(estimate, tables.tone_of(compared, result.about["direction"]))

    def grid(rows: pl.DataFrame, title: str) -> Table:
        table = tables.crosstab(rows.rename({"model": "policy"}), "policy", "estimator", draw=draw)
        return replace(table, title=title)

    axis = Axis("value", "Difference from the logged policy")
    drawing = forest(gaps, "model", axis, series="estimator", rules=[Rule(x=0)])
    header = {"policy": "Policy", "effective_rows": "Effective rows"}
    header |= {"largest_weight": "Largest weight", "mean_weight": "Mean weight"}
    return [
        Section(
            "Policies",
            [
                grid(pick(estimates), "Mean outcome"),
                grid(gaps, "Difference from the logged policy"),
                Chart("Three estimates of each difference", drawing, wide=True),
            ],
            main=True,
            intro="Three ways to the same number, with 95% intervals. The verdict uses the first.",
        ),
        Section(
            "How much of the log speaks for each policy",
            [tables.from_frame(SUPPORT.read(result), header)],
            main=True,
            intro="A row counts for more where the policy likes an action that was rarely taken. "
            "The weights should average about 1.",
        ),
    ]
