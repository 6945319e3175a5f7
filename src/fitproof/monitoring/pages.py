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
    Drawing,
    Section,
    Table,
    Text,
    View,
)
from fitproof.results.estimates import one, pick
from fitproof.results.phrases import listing, percent, quoted
from fitproof.results.result import Result

_LATEST, _MAPPED_COLUMNS, _CHARTED = 10, 30, 6
_PERIOD, _ENDS = Axis("period", "Period"), ("low", "high")
_TONES = {"error": "bad", "warning": "unsure", "info": "neutral"}
_MEASURES = {"ks": "KS", "chi_square": "Chi-square", "kl": "KL"}
_MEASURES |= {"jensen_shannon": "Jensen-Shannon", "psi": "PSI"}


def monitor_page(result: Result) -> list[Section]:
    if PERIODS.get(result) is None:
        return [Section("Reference", [tables.estimates(result.estimates)], main=True)]
    intro = "The reference is earlier data on which the model worked. A band is a 95% interval."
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


def _evidence(result: Result, code: str) -> dict[str, Any]:
    return next((each.evidence for each in result.findings if each.code == code), {})


def _best(rows: pl.DataFrame) -> pl.DataFrame:
    """One figure for each period: the observed where all labels are in, and else the estimated."""
    keys = "slice", "period", "metric"
    complete = rows.filter(pl.col("rows") == pl.col("rows").max().over(keys))
    return complete.unique(keys, keep="last", maintain_order=True)


def _worst(result: Result, shown: pl.DataFrame) -> list[Rule]:
    """A mark on the worst period, if it is among several that are shown."""
    periods = set(shown["period"])
    worst = periods & set(PERIODS.read(result).filter("worst")["period"])
    return [Rule(x=label, label="worst") for label in worst if len(periods) > 1]


def _lines(result: Result, rows: pl.DataFrame, y: Axis, *rules: Rule, **how: Any) -> Drawing | None:
    rows = tables.in_order(rows, "period", PERIODS.read(result)["period"].to_list())
    return charts.lines(rows, _PERIOD, y, rules=[*rules, *_worst(result, rows)], **how)


def _map(result: Result, cells: pl.DataFrame, y: str, z: Axis | None, **how: Any) -> Drawing | None:
    return charts.heatmap(cells, _PERIOD, Axis(y, ""), z, rules=_worst(result, cells), **how)


def _performance(result: Result) -> Iterator[Block]:
    metrics, rows = result.about["metrics"], _production(result)
    periods = PERIODS.read(result)["period"]
    if rows.is_empty():
        yield Text("Production has no labels yet, and there are no estimates without them.")
        return
    for metric in metrics[:4]:
        now = _best(rows.filter(metric=metric)).row(-1, named=True)
        then = one(result.estimates, dataset="reference", metric=metric)
        which = "latest period" if now["period"] == periods[-1] else "latest labels"
        remark = f"{now['basis'].capitalize()}, {which}. Reference: {tables.cell(then).text}"
        yield Card(tables.metric(metric).text, tables.cell(now), remark)
    drop = _evidence(result, DROP)
    fallen = dict.fromkeys(drop.get("metrics", metrics[:1]), drop.get("periods"))
    leading = list(dict.fromkeys([metrics[0], next(iter(fallen))]))
    yield from (_timeline(result, metric, fallen.get(metric), True) for metric in leading)
    yield _by_period(result, metrics[0], _LATEST)
    if len(periods) > _LATEST:
        yield Detail("More periods", [_by_period(result, metrics[0], tables.MOST_ROWS)])
    watched = dict.fromkeys([*metrics, *result.about.get("guards", [])])
    shown = set(rows["metric"]) - set(leading)
    if others := [_timeline(result, m, fallen.get(m), False) for m in watched if m in shown]:
        recent = rows.filter(pl.col("period").is_in(periods.tail(tables.MOST_ROWS // 2).implode()))
        table = tables.crosstab(recent, ["period", "basis"], "metric")
        yield Detail("Other metrics", [*others, table])


def _timeline(result: Result, metric: str, dropped: list[str] | None, wide: bool) -> Chart:
    shown = _production(result).filter(metric=metric)
    shown = shown.with_columns(
        drop=pl.col("period").is_in(dropped or []) & pl.col("period").is_last_distinct(),
        basis=pl.col("basis").str.to_titlecase(),
    )
    then = one(result.estimates, dataset="reference", metric=metric)
    title = tables.metric(metric).text
    drawing = _lines(
        result,
        shown,
        Axis("value", title),
        *([Rule(y=then["value"], label="reference")] if then else []),
        series="basis",
        dotted=["Observed", "Estimated"] if shown["period"].n_unique() == 1 else ["Observed"],
        band=_ENDS,
        marked="drop" if dropped else None,
        tips=[Axis("rows", "Rows")],
    )
    caption = "Rings mark the periods of a drop." if dropped else None
    return Chart(f"{title} by period", drawing, caption, wide=wide)


def _by_period(result: Result, metric: str, most: int) -> Table:
    rows, periods = _production(result).filter(metric=metric), PERIODS.read(result)
    lookup = {(row["period"], row["basis"]): row for row in rows.iter_rows(named=True)}
    bases = rows["basis"].unique().sort().to_list()
    lines: list[list[str | Cell]] = []
    for period in periods.tail(most).iter_rows(named=True):
        label, alerts = period["period"], period["alerts"]
        name = f"{label} (partial)" if label in result.about["partial_periods"] else label
        cells = (tables.cell(lookup.get((label, basis))) for basis in bases)
        count = Cell(str(alerts or ""), "worst" if period["worst"] else None, "unsure")
        lines.append([name, f"{period['rows']:,}", *cells, count])
    title = tables.metric(metric).text
    if periods.height > most:
        title += f", latest {most} periods"
    return Table(["Period", "Rows", *map(str.capitalize, bases), "Alerts"], lines, title)


def _alerts(result: Result) -> Iterator[Block]:
    periods, cells = PERIODS.read(result)["period"].to_list(), []
    stretches: list[list[str | Cell]] = []
    for finding in result.findings:
        flagged, tone = set(finding.evidence.get("periods", ())), _TONES[finding.severity]
        name = finding.code.replace("-", " ").capitalize()
        name += f": {listing(finding.columns, most=2)}" if finding.columns else ""
        for period in periods[-MAPPED_PERIODS:] if flagged else ():
            state = (finding.severity, tone) if period in flagged else (None, None)
            cells.append((name, period, *state))
        for run in (list(run) for raised, run in groupby(periods, flagged.__contains__) if raised):
            stretches.append([name, run[0], "goes on" if run[-1] == periods[-1] else run[-1]])
    if cells and len(periods) > 1:
        names = ["alert", "period", "severity", "tone"]
        frame = pl.DataFrame(cells, dict.fromkeys(names, pl.String), orient="row")
        drawing = _map(result, frame, "alert", None, tone="tone", tips=["severity"])
        caption = "Red is an error, amber a warning, and blue a remark."
        yield Chart("Alerts by period", drawing, caption, wide=True)
        yield Detail("Their dates", [Table(["Alert", "Began", "Ended"], stretches, labels=3)])


def _columns(result: Result) -> Iterator[Block]:
    cells = COLUMNS.read(result).drop_nulls("psi")
    cells = cells.sort("alert", "size", descending=True, maintain_order=True)
    periods, kept = PERIODS.read(result)["period"], DISTRIBUTIONS.read(result)
    # The map has the columns whose every cell can be opened. An older result has no such ones.
    mapped = kept.filter(pl.len().over("column") > min(len(periods), 2)) if kept.height else cells
    names = mapped.select("column").unique(maintain_order=True).head(_MAPPED_COLUMNS)
    grid = names.join(periods.tail(MAPPED_PERIODS).to_frame(), how="cross", maintain_order="left")
    grid = grid.join(cells, ["column", "period"], "left", maintain_order="left")
    grid = grid.with_columns(tone=pl.when("alert").then(pl.lit("bad")).otherwise(pl.lit("neutral")))
    size, opens = Axis("size", "Size of the change", log=True), ["column", "period"]
    drawing = _map(result, grid, "column", size, tone="tone", opens=opens, tips=["alert"])
    caption = (
        "Red cells differ from the reference by more than chance and its own ups and downs. "
        "Sizes are in standard deviations, and a blank has no labels. Choose a cell to see it."
    )
    yield Chart("Columns by period", drawing, caption, wide=True)
    largest = dict(cells.reverse()["column", "period"].rows())
    each = kept.partition_by("column", as_dict=True).items()
    views = [View(name, partial(_column, result, rows, largest[name])) for (name,), rows in each]
    yield Chooser("Column", views)
    header = {"column": "Column", "alert": "Alert", **_MEASURES}
    table = tables.from_frame(cells.filter(period=periods[-1]), header)
    note = Text("All are taken over the reference's bins. The JSON has every period.", quiet=True)
    yield Detail("Distances in the latest period", [table, note])


def _column(result: Result, rows: pl.DataFrame, largest: str) -> Iterator[Block]:
    """Its distribution in a chosen period beside the reference's, and then over time."""
    name, periods = rows["column"][0], rows["period"].drop_nulls().to_list()
    named = pl.col("ranges").forward_fill(), pl.col("period").fill_null("Reference")
    shares = rows.with_columns(named).explode("ranges", "shares")
    share = Axis("shares", "Share of rows", percent=True)

    def beside(period: str) -> Iterator[Block]:
        both = shares.filter(pl.col("period").is_in(["Reference", period]))
        drawing = charts.bars(both, "ranges", share, series="period", muted=["Reference"])
        yield Chart(f"{name}: the reference and {period}", drawing, wide=True)

    views = [View(period, partial(beside, period)) for period in periods]
    yield Chooser("Period", views, periods.index(largest) if largest in periods else 0)
    if len(periods) > 1:
        yield Chart(f"{name} over time", _map(result, shares, "ranges", share), wide=True)


def _segments(result: Result) -> Iterator[Block]:
    usual = pick(result.estimates, dataset="reference", slice=...)
    if usual.is_empty():
        return
    fallen = _evidence(result, IN_SEGMENT).get("slices", {})
    rows = _best(pick(result.estimates, dataset="production", slice=..., period=...))
    title = tables.metric(usual["metric"][0]).text

    def cell(row: tables.Row) -> Cell:
        dropped = row["period"] in fallen.get(row["slice"], ())
        return tables.cell(row, "bad" if dropped else "neutral")

    usual = usual.sort(~pl.col("slice").is_in(list(fallen)), maintain_order=True)
    both = _then_and_now(result, usual, rows)
    yield tables.crosstab(both, "slice", "when", title=title, draw=cell)
    if rows["period"].n_unique() > 1:
        ranked = [*fallen, *usual.sort("rows", descending=True, maintain_order=True)["slice"]]
        rows = rows.filter(pl.col("slice").is_in(list(dict.fromkeys(ranked))[:_CHARTED]))
        drawing = _lines(result, rows, Axis("value", title), series="slice", tips=["basis", "rows"])
        caption = "Observed where all labels are in, and else estimated."
        yield Chart(f"{title} by segment", drawing, caption, wide=True)


def _gaps(result: Result) -> Iterator[Block]:
    scope = {"slice": ..., "against": ...}
    usual = pick(result.estimates, dataset="reference", **scope)
    gaps = pick(result.estimates, dataset="production", period=..., **scope)
    gaps = gaps.filter(~pl.col("metric").str.ends_with(RATIO)).drop_nulls("value")
    for (reference, metric), rows in gaps.group_by("against", "metric", maintain_order=True):
        title = f"{tables.metric(metric).text}: gaps from {quoted(reference)}"
        axis = Axis("value", "Gap")
        drawing = _lines(result, rows, axis, Rule(y=0), series="slice", band=_ENDS, points=True)
        both = _then_and_now(result, usual.filter(against=reference, metric=metric), rows)
        table = tables.crosstab(both, "slice", "when", title=title)
        blocks = Chart(title, drawing, wide=True), table
        yield from blocks if metric == gaps["metric"][0] else [Detail(title, blocks)]


def _then_and_now(result: Result, usual: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The reference's rows, and those of the last whole period that is observed, or estimated."""
    whole = rows.filter(~pl.col("period").is_in(result.about["partial_periods"]))
    periods = PERIODS.read(result)["period"].to_list()
    rows = tables.in_order(whole if whole.height else rows, "period", periods)
    latest = rows.filter(pl.col("period") == pl.col("period").last().over("basis"))
    name = pl.col("period").str.replace(r"^\d+$", "period $0")
    latest = latest.with_columns(when=pl.col("basis").str.to_titlecase() + ", " + name)
    return pl.concat([usual.with_columns(when=pl.lit("Reference")), latest], how="diagonal")


def _sources(result: Result) -> Iterator[Block]:
    change = CHANGE.read(result)
    if change.height > 1:
        metric = tables.metric(result.about["metrics"][0]).text
        title = f"{change['periods'][0]}: {metric} minus the reference's"
        yield Chart(title, charts.bars(change, "source", Axis("change", "Change")), wide=True)


def _rows(result: Result) -> Iterator[Block]:
    periods = PERIODS.read(result)
    if periods.height > 1:
        counts = periods.unpivot(["rows", "labelled"], index="period", variable_name="kind")
        yield Chart("Rows and labels", _lines(result, counts, Axis("value", "Rows"), series="kind"))
    if periods["outside"].n_unique() > 1:
        drawing = _lines(result, periods, Axis("outside", "Share of rows", percent=True))
        caption = "Rows with a value that the reference never had. Estimates for them are guesses."
        yield Chart("Outside the reference", drawing, caption)
    header = {"period": "Period", "rows": "Rows", "labelled": "Labelled", "outside": "Outside"}
    if periods["effective_rows"].is_not_null().any():
        header |= {"unmatched": "Unseen segments", "effective_rows": "Effective reference rows"}
    latest, shares = periods.tail(tables.MOST_ROWS), {"outside": percent, "unmatched": percent}
    yield Detail("Rows by period", [tables.from_frame(latest, header, shares)])
