"""The pages of `crossval`, `backtest` and `split`."""

from dataclasses import replace

import polars as pl

from fitproof.evaluation.detail_tables import COMPARISONS
from fitproof.evaluation.pages import evaluate_page
from fitproof.evaluation.sections import breakdown, comparison
from fitproof.evaluation.sections.metrics import Lineup
from fitproof.models.linear import LINEAR
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Block, Chart, Detail, Section, Table
from fitproof.results.estimates import pick
from fitproof.results.phrases import number, percent
from fitproof.results.result import Result
from fitproof.validation.backtest import DECAY
from fitproof.validation.controls import CONTROLS
from fitproof.validation.crossval import FOLD_SPREAD
from fitproof.validation.parts import PART_CLASSES, PARTS
from fitproof.validation.windows import WINDOWS

_COLUMNS = ("file", "rows", "share", "units", "first", "last")

_SPREAD = {"mean": "Mean", "deviation": "Standard deviation", "least": "Lowest", "most": "Highest"}


def crossval_page(result: Result) -> list[Section]:
    main, *rest = evaluate_page(result)
    return [main, _head_to_head(result), _folds(result), _controls(result), *rest]


def backtest_page(result: Result) -> list[Section]:
    main, *rest = evaluate_page(result, periods=False)
    in_time = [breakdown.periods(result), _decay(result), _windows(result)]
    return [main, _head_to_head(result), *in_time, *rest]


def split_page(result: Result) -> list[Section]:
    parts = PARTS.read(result)
    header = {name: name.capitalize() for name in _COLUMNS if parts[name].count()}
    blocks: list[Block] = [tables.from_frame(parts, header, {"share": percent}, labels=1)]
    if (classes := PART_CLASSES.get(result)) is not None:
        header = {name: name.capitalize() for name in classes.columns}
        blocks.append(tables.from_frame(classes, header, dict.fromkeys(parts["part"], percent)))
    return [Section("Parts", blocks, main=True)]


def _head_to_head(result: Result) -> Section:
    if COMPARISONS.get(result) is None:
        return Section("Head to head")
    overall = result.estimates.filter(pl.col("fold").is_null())
    return comparison.head_to_head(replace(result, estimates=overall))


def _folds(result: Result) -> Section:
    if (spread := FOLD_SPREAD.get(result)) is None:
        return Section("By fold")
    lineup = Lineup(result)
    title = tables.metric(lineup.primary).text
    rows = pick(result.estimates, fold=..., metric=lineup.primary)
    rows = rows.filter(pl.col("model").is_in([*lineup.named, LINEAR]))
    drawing = charts.forest(rows, "fold", Axis("value", title), series="model", muted=[LINEAR])
    spread = tables.in_order(spread, "metric", lineup.metrics)
    header = {"metric": "Metric", "model": "Model", **_SPREAD}
    formats = {"metric": lambda name: tables.metric(name).text}
    blocks: list[Block] = [
        Chart(f"{title} by fold", drawing, wide=True),
        tables.crosstab(rows, "fold", "model", title=title, sizes=True),
        Detail("Spread of every metric", [tables.from_frame(spread, header, formats, labels=2)]),
    ]
    intro = "Each fold is predicted by a model that was trained without it."
    return Section("By fold", blocks, main=True, intro=intro)


def _controls(result: Result) -> Section:
    if (scores := CONTROLS.get(result)) is None:
        return Section("Controls")
    header = {name: name.capitalize() for name in ("control", "model", "metric", "value", "chance")}
    table = tables.from_frame(scores, header, {"metric": lambda m: tables.metric(m).text}, labels=3)
    intro = (
        "On shuffled outcomes a sound pipeline scores as chance; on cleaner data, well above it."
    )
    return Section("Controls", [table], main=True, intro=intro)


def _decay(result: Result) -> Section:
    if (losses := DECAY.get(result)) is None:
        return Section("Decay")
    title = tables.metric(Lineup(result).primary).text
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
    header = ["Model", "Age in periods", "Periods compared", "Fresh", "At that age", "Loss"]
    table = Table(header, rows, title)
    intro = (
        "Each older model is scored on the same periods as the fresh one, so seasons cancel out."
    )
    return Section("Decay", [Chart("Loss by age", drawing, wide=True), table], True, intro)


def _windows(result: Result) -> Section:
    header = {"period": "Period", "first": "Trained from", "last": "To"}
    header |= {"train_rows": "Training rows", "test_rows": "Rows predicted"}
    windows = WINDOWS.read(result)
    table = tables.from_frame(windows.tail(tables.MOST_ROWS), header, labels=3)
    table = replace(table, total=windows.height, latest=True)  # as the table of periods is cut
    return Section("Training windows", [table], intro="What each period's model learnt from.")
