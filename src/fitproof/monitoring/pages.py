"""A timeline: the estimate and its band, realised values, alerts, and columns by period."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from fitproof.engine.contrasts import RATIO
from fitproof.monitoring.judgement.data_changes import COLUMNS
from fitproof.monitoring.judgement.drops import CHANGE, DROP, IN_SEGMENT
from fitproof.monitoring.judgement.verdict import PERIODS
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Block, Card, Cell, Chart, Detail, Section, Table, Text
from fitproof.results.estimates import one, pick
from fitproof.results.findings import Finding
from fitproof.results.phrases import counted, number, percent, quoted
from fitproof.results.result import Result

_LATEST, _MAPPED_PERIODS, _MAPPED_COLUMNS, _CHARTED = 10, 60, 30, 6
_MEASURES = {"ks": "KS", "chi_square": "Chi-square", "kl": "KL"}
_MEASURES |= {"jensen_shannon": "Jensen-Shannon", "psi": "PSI"}


def monitor_page(result: Result) -> list[Section]:
    if PERIODS.get(result) is None:
        return [Section("Reference", [tables.estimates(result.estimates)], main=True)]
    intro = "The band is a 95% interval."
    if _has_estimates(result):
        intro = "The band should hold the value that labels would give, 95 times in 100."
    return [
        Section("Performance", list(_performance(result)), main=True, intro=intro),
        Section("By segment", list(_segments(result)), main=True),
        Section("Gaps between groups", list(_gaps(result)), main=True),
        Section("Where the change comes from", list(_sources(result))),
        Section("What changed in the data", list(_columns(result))),
        Section("Rows", list(_rows(result))),
    ]


def _production(result: Result) -> pl.DataFrame:
    return pick(result.estimates, dataset="production", period=...)


def _has_estimates(result: Result) -> bool:
    return "estimated" in result.estimates["basis"]


def _basis(result: Result, period: dict[str, Any]) -> str:
    """Whether a period's best figure is observed or estimated."""
    estimated = period["labelled"] < period["rows"] and _has_estimates(result)
    return "estimated" if estimated else "observed"


def _performance(result: Result) -> Iterator[Block]:
    metrics, rows, periods = result.about["metrics"], _production(result), PERIODS.read(result)
    if rows.is_empty():
        yield Text("Production has no labels yet, and there are no estimates without them.")
        return
    latest = periods.filter(pl.col("period").is_in(rows["period"].implode())).row(-1, named=True)
    basis = _basis(result, latest)
    which = "latest period" if latest["period"] == periods["period"][-1] else "latest labels"
    for metric in metrics[:4]:
        now = rows.filter(period=latest["period"], metric=metric, basis=basis).row(0, named=True)
        then = one(result.estimates, dataset="reference", metric=metric)
        remark = f"{basis.capitalize()}, {which}. Reference: {tables.cell(then).text}"
        yield Card(tables.metric(metric).text, tables.cell(now), remark)
    fallen = [name for drop in _drops(result) for name in drop.evidence.get("metrics", [])]
    leading = list(dict.fromkeys([metrics[0], *fallen[:1]]))
    yield from (_timeline(result, metric, wide=True) for metric in leading)
    yield _by_period(result, metrics[0], _LATEST)
    if periods.height > _LATEST:
        yield Detail("More periods", [_by_period(result, metrics[0], tables.MOST_ROWS)])
    newest = tables.in_order(rows, "period", periods["period"].reverse().to_list())
    watched = dict.fromkeys([*metrics, *result.about.get("guards", [])])
    shown = set(rows["metric"]) - set(leading)
    others = [_timeline(result, metric, wide=False) for metric in watched if metric in shown]
    if others:
        yield Detail(
            "Other metrics", [*others, tables.crosstab(newest, ["period", "basis"], "metric")]
        )


def _drops(result: Result) -> list[Finding]:
    return [finding for finding in result.findings if finding.code == DROP]


def _timeline(result: Result, metric: str, wide: bool) -> Chart:
    primary = result.about["metrics"][:1]
    drops = [drop for drop in _drops(result) if metric in drop.evidence.get("metrics", primary)]
    dropped = [period for finding in drops for period in finding.evidence["periods"]]
    shown = _production(result).filter(metric=metric)
    shown = shown.with_columns(
        drop=pl.col("period").is_in(dropped) & pl.col("period").is_last_distinct(),
        basis=pl.col("basis").str.to_titlecase(),
    )
    then = one(result.estimates, dataset="reference", metric=metric)
    title = tables.metric(metric).text
    single = shown["period"].n_unique() == 1
    drawing = charts.lines(
        shown,
        Axis("period", "Period"),
        Axis("value", title),
        series="basis",
        dotted=["Observed", "Estimated"] if single else ["Observed"],
        band=("low", "high"),
        marked="drop" if dropped else None,
        rules=[Rule(y=then["value"], label="reference")] if then else [],
        tips=[Axis("rows", "Rows")],
    )
    caption = "Rings mark the periods of a drop." if dropped else None
    return Chart(f"{title} by period", drawing, caption, wide=wide)


def _by_period(result: Result, metric: str, most: int) -> Table:
    rows = _production(result).filter(metric=metric)
    lookup = {(row["period"], row["basis"]): row for row in rows.iter_rows(named=True)}
    bases = rows["basis"].unique().sort().to_list()
    periods = PERIODS.read(result)
    lines: list[list[str | Cell]] = [
        [
            f"{label} (partial)" if label in result.about["partial_periods"] else label,
            f"{size:,}",
            *(tables.cell(lookup.get((label, basis))) for basis in bases),
            Cell(str(alerts), tone="unsure") if alerts else "",
        ]
        for label, size, alerts in periods.tail(most).select("period", "rows", "alerts").iter_rows()
    ]
    title = tables.metric(metric).text
    if periods.height > most:
        title += f", latest {most} periods"
    return Table(["Period", "Rows", *map(str.capitalize, bases), "Alerts"], lines, title)


def _gaps(result: Result) -> Iterator[Block]:
    scope = {"slice": ..., "against": ...}
    usual = pick(result.estimates, dataset="reference", **scope)
    gaps = pick(result.estimates, dataset="production", period=..., **scope)
    gaps = gaps.filter(~pl.col("metric").str.ends_with(RATIO)).drop_nulls("value")
    for (reference, metric), rows in gaps.group_by("against", "metric", maintain_order=True):
        title = f"{tables.metric(metric).text}: gaps from {quoted(reference)}"
        axis, rules = Axis("value", "Gap"), [Rule(y=0)]
        drawing = charts.lines(
            rows, "period", axis, series="slice", band=("low", "high"), points=True, rules=rules
        )
        then = usual.filter(against=reference, metric=metric).with_columns(
            period=pl.lit("Reference")
        )
        latest = rows.filter(
            pl.col("period").is_in(rows["period"].unique(maintain_order=True)[-2:].to_list())
        )
        table = tables.crosstab(pl.concat([then, latest]), "slice", "period", title=title)
        if metric == gaps["metric"][0]:
            yield from (Chart(title, drawing, wide=True), table)
        else:
            yield Detail(title, [Chart(title, drawing, wide=True), table])


def _segments(result: Result) -> Iterator[Block]:
    usual = pick(result.estimates, dataset="reference", slice=...)
    if usual.is_empty():
        return
    drops = [each.evidence["slices"] for each in result.findings if each.code == IN_SEGMENT]
    fallen, title = drops[0] if drops else {}, tables.metric(usual["metric"][0]).text
    rows = pick(result.estimates, dataset="production", slice=..., period=...)
    complete = rows.filter(pl.col("rows") == pl.col("rows").max().over("slice", "period"))
    best = complete.unique(["slice", "period"], keep="last", maintain_order=True)  # the observed
    periods = _latest_periods(result)
    shown = rows.filter(pl.col("period").is_in(list(periods)))
    lookup = {(r["slice"], r["period"], r["basis"]): r for r in shown.iter_rows(named=True)}
    lines: list[list[str | Cell]] = []
    for then in sorted(usual.iter_rows(named=True), key=lambda row: row["slice"] not in fallen):
        name, dropped = then["slice"], fallen.get(then["slice"], [])
        cells = [
            tables.cell(now, "bad" if period in dropped else "neutral")
            if (now := lookup.get((name, period, basis)))
            else "no rows"
            if _has_estimates(result)
            else "no labels"
            for period, basis in periods.items()
        ]
        drop = Cell(counted(len(dropped), "period"), tone="bad") if dropped else ""
        lines.append([name, tables.cell(then), *cells, *([drop] if fallen else [])])
    header = [
        f"{basis.capitalize()}, {'period ' if period.isdigit() else ''}{period}"
        for period, basis in periods.items()
    ]
    yield Table(["Segment", "Reference", *header, *(["Drop"] if fallen else [])], lines, title)
    if best["period"].n_unique() > 1:
        ranked = [*fallen, *usual.sort("rows", descending=True, maintain_order=True)["slice"]]
        best = best.filter(pl.col("slice").is_in(list(dict.fromkeys(ranked))[:_CHARTED]))
        best = tables.in_order(best, "period", PERIODS.read(result)["period"].to_list())
        axes = Axis("period", "Period"), Axis("value", title)
        tips = [Axis("basis", "Basis"), Axis("rows", "Rows")]
        caption = "Observed where all labels are in, and else estimated."
        drawing = charts.lines(best, *axes, series="slice", tips=tips)
        yield Chart(f"{title} by segment", drawing, caption, wide=True)


def _latest_periods(result: Result) -> dict[str, str]:
    """The last whole period with all its labels, and any last one after it, each with its basis."""
    periods = PERIODS.read(result)
    whole = periods.filter(~pl.col("period").is_in(result.about["partial_periods"]))
    whole = whole if whole.height else periods
    labelled = whole.filter(pl.col("labelled") == pl.col("rows"))["period"].tail(1)
    last = whole.row(-1, named=True)
    return dict.fromkeys(labelled, "observed") | {last["period"]: _basis(result, last)}


def _sources(result: Result) -> Iterator[Block]:
    change = CHANGE.read(result)
    if change.height > 1:
        metric = tables.metric(result.about["metrics"][0]).text
        title = f"{change['periods'][0]}: {metric} minus the reference's"
        yield Chart(title, charts.bars(change, "source", Axis("change", "Change")), wide=True)
        header = {"source": "Source", "change": "Change"}
        signed = {"change": lambda value: number(value, signed=True, digits=2)}
        yield Detail("As a table", [tables.from_frame(change, header, signed, title=title)])


def _columns(result: Result) -> Iterator[Block]:
    cells, periods = COLUMNS.read(result), PERIODS.read(result)["period"]
    ranked = [name for finding in result.findings for name in finding.columns]
    ranked += cells.sort("size", descending=True, maintain_order=True)["column"].to_list()
    cells = tables.in_order(cells, "column", list(dict.fromkeys(ranked)))
    shown = cells.filter(
        pl.col("period").is_in(periods.tail(_MAPPED_PERIODS).implode()),
        pl.col("column").rle_id() < _MAPPED_COLUMNS,
    ).with_columns(tone=pl.when("alert").then(pl.lit("bad")).otherwise(pl.lit("neutral")))
    drawing = charts.heatmap(
        shown,
        Axis("period", "Period"),
        Axis("column", ""),
        Axis("size", "Size of the change", domain=(0, 1)),
        tone="tone",
        tips=[Axis("psi", "PSI")],
    )
    caption = (
        "Stronger cells differ more from the reference. Blue ones are within chance "
        "or the reference's own variation, and red ones are beyond both."
    )
    yield Chart("Columns by period", drawing, caption, wide=True)
    latest = tables.from_frame(
        cells.filter(period=periods[-1]), {"column": "Column", "alert": "Alert", **_MEASURES}
    )
    note = Text("All are taken over the reference's bins. The JSON has every period.", quiet=True)
    yield Detail("Distances in the latest period", [latest, note])


def _rows(result: Result) -> Iterator[Block]:
    periods, across = PERIODS.read(result), Axis("period", "Period")
    if periods.height > 1:
        counts = periods.unpivot(["rows", "labelled"], index="period")
        drawing = charts.lines(counts, across, Axis("value", "Rows"), series="variable")
        yield Chart("Rows and labels", drawing)
    if periods.height > 1 and periods["outside"].n_unique() > 1:
        drawing = charts.lines(periods, across, Axis("outside", "Share of rows", percent=True))
        caption = "Rows with a value that the reference never had. Estimates for them are guesses."
        yield Chart("Outside the reference", drawing, caption)
    header = {"period": "Period", "rows": "Rows", "labelled": "Labelled", "outside": "Outside"}
    if periods["effective_rows"].is_not_null().any():
        header |= {"unmatched": "Unseen segments", "effective_rows": "Effective reference rows"}
    table = tables.from_frame(periods.reverse(), header, {"outside": percent, "unmatched": percent})
    yield Detail("Rows by period", [table])
