"""The section of a report on protected groups."""

from collections.abc import Iterator

import polars as pl

from fitproof.data.protected import CROSS
from fitproof.engine.contrasts import RATIO
from fitproof.evaluation.fairness.audit import CHANGES, GAPS
from fitproof.evaluation.fairness.proxies import PROXIES
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Block, Cell, Chart, Detail, Section, Table
from fitproof.results.estimates import pick
from fitproof.results.phrases import number, quoted
from fitproof.results.result import Result, Tone

_TONES: dict[str, Tone] = {"disparity": "bad"}


def fairness(result: Result) -> Section:
    blocks: list[Block] = []
    for (column, model), gaps in GAPS.read(result).group_by("column", "model", maintain_order=True):
        whose = f", {model}" if len(result.about["models"]) > 1 else ""
        part = [*_rates(result, gaps.filter(against=gaps["against"][0]), f"{column}{whose}")]
        part += _changes(CHANGES.read(result).filter(column=column, model=model))
        blocks += [Detail(f"By {column}{whose}", part)] if CROSS in column else part
    if not blocks:
        return Section("Fairness")
    blocks.append(_proxies(PROXIES.read(result)))
    intro = (
        "These numbers can show a disparity, but not that a model is fair. Criteria of fairness "
        "conflict where outcomes differ between groups, so choose the one that matters here."
    )
    return Section("Fairness", blocks, main=True, intro=intro)


def _rates(result: Result, gaps: pl.DataFrame, name: str) -> Iterator[Block]:
    reference, metrics = gaps["against"][0], gaps["metric"].unique(maintain_order=True).to_list()
    estimates = result.estimates.filter(model=gaps["model"][0])
    groups = [reference, *gaps["slice"].unique(maintain_order=True)]
    rates = tables.in_order(pick(estimates, slice=...), "metric", metrics)
    rates = tables.in_order(rates, "slice", groups)
    yield _grid(rates, f"By {name}", sizes=True)
    against = pick(estimates, slice=..., against=reference)
    gaps = gaps.join(
        against.select("slice", "metric", "note"), ["slice", "metric"], maintain_order="left"
    )
    yield _grid(gaps, f"Gaps from {quoted(reference)}")
    ratios = tables.in_order(against, "metric", [metric + RATIO for metric in metrics])
    ratios = ratios.with_columns(pl.col("metric").str.strip_suffix(RATIO), against=None)
    yield Detail(f"Ratios to {quoted(reference)}", [_grid(ratios, None)])
    toned = gaps.with_columns(tone=pl.col("status").replace_strict(_TONES, default="neutral"))
    for metric in metrics[:3]:
        title = tables.metric(metric).text
        axis, rules = Axis("value", f"Gap from {reference}"), [Rule(x=0)]
        drawing = charts.forest(
            toned.filter(metric=metric), "slice", axis, tone="tone", rules=rules
        )
        yield Chart(f"{title}: gaps by {name}", drawing)


def _grid(estimates: pl.DataFrame, title: str | None, sizes: bool = False) -> Table:
    def draw(row: tables.Row) -> Cell:
        return tables.cell(row, _TONES.get(row.get("status", ""), "neutral"))

    return tables.crosstab(estimates, "slice", "metric", title=title, sizes=sizes, draw=draw)


def _changes(changes: pl.DataFrame) -> Iterator[Block]:
    marked = changes.with_columns(status=pl.when("grew").then(pl.lit("disparity")))
    for (rival, model), rows in marked.group_by("rival", "model", maintain_order=True):
        yield _grid(rows, f"Gaps of {quoted(model)} minus those of {quoted(rival)}")


def _proxies(proxies: pl.DataFrame) -> Table:
    rows = [[column, feature, number(v, digits=2)] for column, feature, v in proxies.rows()]
    title = "Features that go with the group (0 is not at all, and 1 gives it away)"
    return Table(["Protected", "Feature", "Cramér's V"], rows, title, labels=2, brief=4)
