"""Paired differences between models, overall and in each segment and period."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import polars as pl

from fitproof.evaluation.detail_tables import COMPARISONS, RANKS
from fitproof.evaluation.sections.breakdown import all_metrics, by_column
from fitproof.evaluation.sections.metrics import Lineup, every_baseline
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.details import together
from fitproof.report.document import Block, Card, Cell, Chart, Section, Table, Text
from fitproof.results.estimates import pick
from fitproof.results.result import Result, Tone

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad"}
_MOST_PAIRS = 6
_FEW = 12  # periods, beyond which a table leads with those that differ


def head_to_head(result: Result) -> Section:
    lineup, overall = Lineup(result), _comparisons(result, None)
    metric = overall["metric"][0]
    blocks: list[Block] = []
    if overall.height == 1:
        gap = overall.row(0, named=True)
        for name in (gap["model"], gap["against"]):
            title = f"{tables.metric(metric).text} of {name}"
            blocks.append(Card(title, tables.cell(lineup.get(name, metric))))
        outcome = gap["outcome"].capitalize()
        blocks.append(Card("Difference", tables.cell(gap, gap["tone"]), outcome))
    blocks += together(result, (RANKS, _ranking))
    blocks.append(_forest(result, overall, "pair", "overall"))
    if overall.height > 1:
        blocks.append(_outcomes(overall, "pair", "comparison"))
    intro = "The models are scored on the same rows, so chance that moves both cancels out."
    return Section("Head to head", blocks, main=True, intro=intro)


def _ranking(ranks: pl.DataFrame) -> Iterator[Block]:
    if ranks.is_empty():
        return
    title, rows = tables.metric(ranks["metric"][0]).text, []
    for row in ranks.iter_rows(named=True):
        places = dict.fromkeys((row["best_rank"], row["worst_rank"]))
        rows.append([row["model"], " to ".join(map(str, places)), tables.cell(row)])
    yield Table(["Model", "Rank", title], rows, labels=2)
    caption = "Ranks come from the paired differences, which are surer than these intervals."
    yield Chart("Ranking", charts.forest(ranks, "model", Axis("value", title)), caption)


def every_metric(result: Result) -> Section:
    lineup, overall = Lineup(result), _comparisons(result, None)
    judged = overall.to_dicts()
    single = judged[0] if len(judged) == 1 else None
    rows = []
    for metric in lineup.metrics:
        cells = (tables.cell(lineup.get(model, metric)) for model in lineup.named)
        row = [tables.metric(metric, lineup.kind), *cells]
        if single:
            tone: Tone = single["tone"] if metric == single["metric"] else "neutral"
            row.append(tables.cell(lineup.get(single["model"], metric, single["against"]), tone))
        rows.append(row)
    header = ["Metric", *lineup.named, *(["Difference"] if single else [])]
    blocks: list[Block] = [Table(header, rows, brief=len(lineup.headline)), every_baseline(lineup)]
    intro = (
        f"The verdict rests on {tables.metric(judged[0]['metric']).text}. A clear loss on "
        "another metric qualifies it; among many, some will differ a little by chance."
    )
    return Section("Main numbers", blocks, main=True, intro=intro)


def differences_by(result: Result, scope: Literal["slice", "period"]) -> Section:
    """Each pair's difference in each segment, column by column, or in each period."""
    rows, noun = _comparisons(result, scope), "segment" if scope == "slice" else "period"
    blocks: list[Block] = []
    for name, part in by_column(rows) if scope == "slice" else [(noun, rows)]:
        pairs = (_telling_first(part) if scope == "slice" else part).partition_by("pair")
        for gaps in pairs[:_MOST_PAIRS]:
            pair, metric = gaps["pair"][0], tables.metric(gaps["metric"][0]).text
            table = _outcomes(gaps if gaps.height <= _FEW else _telling_first(gaps), scope, noun)
            blocks.append(_forest(result, gaps, scope, f"by {name}: {pair}"))
            blocks.append(replace(table, title=f"{metric}: {pair}"))
        if len(pairs) > _MOST_PAIRS:
            blocks.append(Text(f"Showing {_MOST_PAIRS} of {len(pairs):,} pairs.", quiet=True))
    if blocks:
        widened = "Intervals are widened to hold for all segments and periods at once."
        estimates = pick(result.estimates, **{scope: ...})
        blocks += [Text(widened, quiet=True), all_metrics(estimates, scope, Lineup(result))]
    return Section(f"By {noun}", blocks, main=True)


def _comparisons(result: Result, scope: str | None) -> pl.DataFrame:
    """Those by slice or by period, or else the overall ones."""
    table = COMPARISONS.read(result)
    keys = ["model", "against", "metric", "slice", "period"]
    notes = result.estimates.filter(pl.col("class").is_null()).select(*keys, "note", "method")
    table = table.join(notes, keys, "left", nulls_equal=True, maintain_order="left")
    whole = pl.col("slice").is_null() & pl.col("period").is_null()
    return table.filter(pl.col(scope).is_not_null() if scope else whole).with_columns(
        pair=pl.col("model") + " minus " + pl.col("against"),
        tone=pl.col("outcome").replace_strict(_TONES, default="neutral"),
    )


def _telling_first(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort(pl.col("tone") != "bad", pl.col("tone") != "good", maintain_order=True)


def _forest(result: Result, rows: pl.DataFrame, label: str, where: str) -> Chart:
    metric = rows["metric"][0]
    title = f"Difference in {tables.metric(metric).text}"
    margin = rows["margin"][0] if rows["margin"].n_unique() == 1 else None
    drawing = charts.forest(
        rows,
        label,
        Axis("value", title),
        tone="tone",
        zone=(-margin, margin) if margin else None,
        rules=[Rule(x=0)],
        tips=["outcome", "rows"],
    )
    side = "right" if result.about["directions"][metric] == "higher" else "left"
    shaded = " Differences in the shaded zone are too small to matter." if margin else ""
    caption = f"To the {side} of the dashed line, the model named first is better.{shaded}"
    return Chart(f"{title} {where}", drawing, caption, wide=True)


def _outcomes(rows: pl.DataFrame, label: str, noun: str) -> Table:
    lines = [
        [gap[label], Cell(gap["outcome"], tone=gap["tone"]), f"{gap['rows']:,}", tables.cell(gap)]
        for gap in rows.head(tables.MOST_ROWS).iter_rows(named=True)
    ]
    header = [noun.capitalize(), "Outcome", "Rows", "Difference"]
    return Table(header, lines, labels=2, total=rows.height)
