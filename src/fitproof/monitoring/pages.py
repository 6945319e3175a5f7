"""A timeline: the estimate and its band, realised values, alerts, and columns by period."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

import polars as pl

from fitproof.engine.contrasts import RATIO
from fitproof.monitoring.judgement.data_changes import COLUMNS, DISTRIBUTIONS, MAPPED_PERIODS
from fitproof.monitoring.judgement.drops import CHANGE, DROP, IN_SEGMENT
from fitproof.monitoring.judgement.verdict import PERIODS
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import (
    Block,
    Card,
    Cell,
    Chart,
    Chooser,
    Detail,
    Section,
    Table,
    Text,
    View,
)
from fitproof.results.estimates import one, pick
from fitproof.results.findings import Finding
from fitproof.results.phrases import counted, listing, percent, quoted
from fitproof.results.result import Result

_LATEST, _MAPPED_COLUMNS, _CHARTED = 10, 30, 6
_PERIOD = Axis("period", "Period")
_MEASURES = {"ks": "KS", "chi_square": "Chi-square", "kl": "KL"}
_MEASURES |= {"jensen_shannon": "Jensen-Shannon", "psi": "PSI"}


def monitor_page(result: Result) -> list[Section]:
    if PERIODS.get(result) is None:
        return [Section("Reference", [tables.estimates(result.estimates)], main=True)]
    intro = "The reference is earlier data on which the model worked. A band is a 95% interval"
    intro += (
        ", which should hold the value that labels would give." if _has_estimates(result) else "."
    )
    return [
        Section("Performance", list(_performance(result)), main=True, intro=intro),
        Section("When alerts began and ended", list(_alerts(result))),
        Section("What changed in the data", list(_columns(result))),
        Section("By segment", list(_segments(result)), main=True),
        Section("Gaps between groups", list(_gaps(result)), main=True),
        Section("Where the change comes from", list(_sources(result))),
        Section("Rows", list(_rows(result))),
    ]


def _production(result: Result) -> pl.DataFrame:
    return pick(result.estimates, dataset="production", period=...)


def _has_estimates(result: Result) -> bool:
    return "estimated" in result.estimates["basis"]


def _worst(result: Result, shown: pl.DataFrame) -> list[Rule]:
    """A mark on the worst period, if it is among several that are shown."""
    periods, worst = set(shown["period"]), PERIODS.read(result).filter("worst")["period"]
    return [
        Rule(x=label, label="worst") for label in worst if label in periods and len(periods) > 1
    ]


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
    recent = tables.in_order(
        rows, "period", periods["period"].tail(tables.MOST_ROWS // 2).to_list()
    )
    watched = dict.fromkeys([*metrics, *result.about.get("guards", [])])
    shown = set(rows["metric"]) - set(leading)
    others = [_timeline(result, metric, wide=False) for metric in watched if metric in shown]
    if others:
        yield Detail(
            "Other metrics", [*others, tables.crosstab(recent, ["period", "basis"], "metric")]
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
    usual = [Rule(y=then["value"], label="reference")] if then else []
    single = shown["period"].n_unique() == 1
    drawing = charts.lines(
        shown,
        _PERIOD,
        Axis("value", title),
        series="basis",
        dotted=["Observed", "Estimated"] if single else ["Observed"],
        band=("low", "high"),
        marked="drop" if dropped else None,
        rules=usual + _worst(result, shown),
        tips=[Axis("rows", "Rows")],
    )
    caption = "Rings mark the periods of a drop." if dropped else None
    return Chart(f"{title} by period", drawing, caption, wide=wide)


def _by_period(result: Result, metric: str, most: int) -> Table:
    rows = _production(result).filter(metric=metric)
    lookup = {(row["period"], row["basis"]): row for row in rows.iter_rows(named=True)}
    bases = rows["basis"].unique().sort().to_list()
    periods = PERIODS.read(result)
    marks = dict.fromkeys(result.about["partial_periods"], " (partial)")
    marks |= {
        label: marks.get(label, "") + " (worst)" for label in periods.filter("worst")["period"]
    }
    lines: list[list[str | Cell]] = [
        [
            label + marks.get(label, ""),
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
        axis, rules = Axis("value", "Gap"), [Rule(y=0), *_worst(result, rows)]
        drawing = charts.lines(
            rows, _PERIOD, axis, series="slice", band=("low", "high"), points=True, rules=rules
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
        axes, rules = (_PERIOD, Axis("value", title)), _worst(result, best)
        tips = [Axis("basis", "Basis"), Axis("rows", "Rows")]
        caption = "Observed where all labels are in, and else estimated."
        drawing = charts.lines(best, *axes, series="slice", rules=rules, tips=tips)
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


def _alerts(result: Result) -> Iterator[Block]:
    periods, cells = PERIODS.read(result)["period"].to_list(), []
    stretches: list[list[str | Cell]] = []
    for finding in (each for each in result.findings if each.evidence.get("periods")):
        name, flagged = (
            finding.code.replace("-", " ").capitalize(),
            set(finding.evidence["periods"]),
        )
        name += f": {listing(finding.columns, most=2)}" if finding.columns else ""
        tone = {"error": "bad", "warning": "unsure", "info": "neutral"}[finding.severity]
        cells += [(name, p, tone if p in flagged else None) for p in periods[-MAPPED_PERIODS:]]
        for run in (list(run) for raised, run in groupby(periods, flagged.__contains__) if raised):
            stretches.append([name, run[0], "goes on" if run[-1] == periods[-1] else run[-1]])
    if len(periods) > 1:
        frame = pl.DataFrame(
            cells, dict.fromkeys(["alert", "period", "tone"], pl.String), orient="row"
        )
        rules, alert = _worst(result, frame), Axis("alert", "")
        drawing = charts.heatmap(frame, _PERIOD, alert, None, tone="tone", rules=rules)
        caption = "Red is an error, amber a warning, and blue a remark."
        yield Chart("Alerts by period", drawing, caption, wide=True)
        yield Detail(
            "First and last periods", [Table(["Alert", "First", "Last"], stretches, labels=3)]
        )


def _columns(result: Result) -> Iterator[Block]:
    cells, periods = COLUMNS.read(result).drop_nulls("psi"), PERIODS.read(result)["period"]
    kept = DISTRIBUTIONS.read(result).partition_by("column", as_dict=True)
    ranked = [name for (name,) in kept] or cells.sort("size", descending=True)["column"].to_list()
    ranked = list(dict.fromkeys(ranked))
    mapped = [
        name for (name,), rows in kept.items() if rows.height > min(len(periods), 2)
    ] or ranked
    grid = pl.DataFrame({"column": mapped[:_MAPPED_COLUMNS]}).join(
        periods.tail(MAPPED_PERIODS).to_frame(), how="cross"
    )
    shown = grid.join(cells, ["column", "period"], "left", maintain_order="left")
    shown = shown.with_columns(
        tone=pl.when("alert").then(pl.lit("bad")).otherwise(pl.lit("neutral"))
    )
    axes = _PERIOD, Axis("column", ""), Axis("size", "Size of the change", log=True)
    drawing = charts.heatmap(
        shown, *axes, tone="tone", rules=_worst(result, shown), opens=["column", "period"]
    )
    caption = (
        "Red cells differ from the reference by more than chance and its own ups and downs. "
        "Sizes are in standard deviations, and a blank has no labels. Choose a cell to see it."
    )
    yield Chart("Columns by period", drawing, caption, wide=True)
    by_size = cells.sort("alert", "size", maintain_order=True)
    largest = dict(by_size["column", "period"].rows())
    views = [
        View(name, partial(_column, result, rows, largest[name])) for (name,), rows in kept.items()
    ]
    yield Chooser("Column", views)
    latest = cells.filter(period=periods[-1]).sort("size", descending=True, maintain_order=True)
    table = tables.from_frame(latest, {"column": "Column", "alert": "Alert", **_MEASURES})
    note = Text("All are taken over the reference's bins. The JSON has every period.", quiet=True)
    yield Detail("Distances in the latest period", [table, note])


def _column(result: Result, rows: pl.DataFrame, largest: str) -> Iterator[Block]:
    """Its distribution in a chosen period beside the reference's, and then over time."""
    name, periods = rows["column"][0], rows["period"].drop_nulls().to_list()
    shares = rows.with_columns(
        pl.col("ranges").forward_fill(), pl.col("period").fill_null("Reference")
    )
    shares, share = (
        shares.explode("ranges", "shares"),
        Axis("shares", "Share of rows", percent=True),
    )

    def beside(period: str) -> Iterator[Block]:
        both = shares.filter(pl.col("period").is_in(["Reference", period]))
        drawing = charts.bars(both, "ranges", share, series="period", muted=["Reference"])
        yield Chart(f"{name}: the reference and {period}", drawing, wide=True)

    views = [View(period, partial(beside, period)) for period in periods]
    yield Chooser("Period", views, periods.index(largest) if largest in periods else 0)
    if len(periods) > 1:
        drawing = charts.heatmap(
            shares, _PERIOD, Axis("ranges", ""), share, rules=_worst(result, shares)
        )
        yield Chart(f"{name} over time", drawing, wide=True)


def _rows(result: Result) -> Iterator[Block]:
    periods = PERIODS.read(result)
    if periods.height > 1:
        counts, rules = (
            periods.unpivot(["rows", "labelled"], index="period"),
            _worst(result, periods),
        )
        drawing = charts.lines(
            counts, _PERIOD, Axis("value", "Rows"), series="variable", rules=rules
        )
        yield Chart("Rows and labels", drawing)
        if periods["outside"].n_unique() > 1:
            share = Axis("outside", "Share of rows", percent=True)
            caption = "Rows with a value that the reference never had. Their estimates are guesses."
            yield Chart(
                "Outside the reference", charts.lines(periods, _PERIOD, share, rules=rules), caption
            )
    header = {"period": "Period", "rows": "Rows", "labelled": "Labelled", "outside": "Outside"}
    if periods["effective_rows"].is_not_null().any():
        header |= {"unmatched": "Unseen segments", "effective_rows": "Effective reference rows"}
    shares = {"outside": percent, "unmatched": percent}
    yield Detail(
        "Rows by period", [tables.from_frame(periods.tail(tables.MOST_ROWS), header, shares)]
    )
