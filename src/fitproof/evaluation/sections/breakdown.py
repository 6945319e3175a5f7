"""The metrics by class, by segment and by period."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from fitproof.engine.diagnostics import CLASS_SHARES
from fitproof.evaluation.detail_tables import SLICES
from fitproof.evaluation.sections.metrics import Lineup
from fitproof.report import charts, tables
from fitproof.report.charts import Axis, Rule
from fitproof.report.document import Block, Chart, Detail, Section, Text
from fitproof.results.estimates import pick
from fitproof.results.phrases import percent, quoted
from fitproof.results.result import Result
from fitproof.tasks.distributions import ROWS

_MANY = 20  # classes or segments, beyond which the notable ones come first


def classes(result: Result) -> Section:
    if (rows := pick(result.estimates, class_=...)).is_empty():
        return Section("By class")
    lineup = Lineup(result)
    rows = rows.filter(pl.col("model").is_in(lineup.named))
    metric = "f1" if "f1" in rows["metric"] else rows["metric"][0]
    title = f"{tables.metric(metric).text} by class"
    if rows["class"].n_unique() > _MANY:
        weakest = rows.filter(metric=metric, model=rows["model"][0])
        ranked = weakest.sort("value", nulls_last=True, maintain_order=True)["class"].to_list()
        rows, title = tables.in_order(rows, "class", ranked), f"{title}, weakest first"
    spec = charts.forest(rows.filter(metric=metric), "class", _axis(metric), series="model")
    down = ["class", "model"] if len(lineup.named) > 1 else ["class"]
    rows = tables.in_order(rows, "class", rows["class"].unique(maintain_order=True).to_list())
    if (shares := CLASS_SHARES.get(result)) is not None:
        named = {name: f"{name} ({percent(x)})" for name, x in shares["class", "actual"].rows()}
        rows = rows.with_columns(pl.col("class").replace(named))
    blocks: list[Block] = [Chart(title, spec), tables.crosstab(rows, down, "metric")]
    return Section("By class", blocks, intro="Each class against all the others.")


def segments(result: Result) -> Section:
    discovered = pl.col("slice").is_in(SLICES.read(result).filter(segment=False)["slice"].to_list())
    if (sliced := pick(result.estimates, slice=...).filter(~discovered)).is_empty():
        return Section("By segment")
    lineup = Lineup(result)
    in_use = pl.col("model").is_in(lineup.named) | (pl.col("metric") == lineup.primary)
    blocks: list[Block] = []
    whole = lineup.get(lineup.models[0], lineup.primary)
    rules = [Rule(x=whole["value"], label="all rows")] if whole and whole["value"] else []
    for column, rows in by_column(sliced.filter(in_use)):
        shown = _charted(rows, lineup, lineup.primary)
        spec = charts.forest(
            shown,
            "slice",
            _axis(lineup.primary),
            series="model",
            muted=_built_in(shown, lineup),
            rules=rules if len(lineup.named) == 1 else [],
            tips=[ROWS],
        )
        blocks.append(Chart(f"{tables.metric(lineup.primary).text} by {column}", spec))
        blocks += [*_summary(rows, "slice", lineup), all_metrics(rows, "slice", lineup)]
    intro = "Where intervals overlap widely, a gap between segments may be chance."
    return Section("By segment", blocks, main=True, intro=intro)


def periods(result: Result) -> Section:
    if (rows := pick(result.estimates, period=...)).is_empty():
        return Section("By period")
    partial = {name: f"{name} (partial)" for name in result.about.get("partial_periods", ())}
    rows = rows.with_columns(pl.col("period").replace(partial)) if partial else rows
    lineup = Lineup(result)
    blocks: list[Block] = []
    for metric in lineup.headline[:3]:
        shown = _charted(rows, lineup, metric)
        named = pl.col("model").is_in(lineup.named)
        spec = charts.lines(
            shown.with_columns(pl.when(named).then(pl.col("low", "high")).name.keep()),
            "period",
            _axis(metric),
            series="model",
            muted=_built_in(shown, lineup),
            band=("low", "high"),
            points=rows["period"].n_unique() <= 60,
            tips=[ROWS],
        )
        title = f"{tables.metric(metric).text} by period"
        blocks.append(Chart(title, spec, wide=metric == lineup.primary))
    blocks += [*_summary(rows, "period", lineup), all_metrics(rows, "period", lineup)]
    return Section("By period", blocks, main=True, intro="Bands are 95% intervals.")


def by_column(rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """The estimates of segments such as "origin = JFK", under the column that they come from."""
    column = pl.col("slice").str.splitn(" = ", 2).struct[0].alias("column")
    for (name,), part in rows.group_by(column, maintain_order=True):
        if part["slice"].n_unique() > _MANY:
            yield f"{name}, largest first", part.sort("rows", descending=True, maintain_order=True)
        else:
            yield name, part


def _axis(metric: str) -> Axis:
    return Axis("value", tables.metric(metric).text)


def _with_baseline(rows: pl.DataFrame, lineup: Lineup, metric: str) -> pl.DataFrame:
    """One metric of the models, and of the baseline that is best on it over the whole data."""
    names = [*lineup.named, *filter(None, [lineup.best.get(metric)])]
    return rows.filter(pl.col("model").is_in(names), metric=metric)


def _charted(rows: pl.DataFrame, lineup: Lineup, metric: str) -> pl.DataFrame:
    """The same, without a baseline so far away that it would squash the models' differences."""
    named = pl.col("model").is_in(lineup.named)
    low = pl.coalesce("low", "value").filter(named).min()
    high = pl.coalesce("high", "value").filter(named).max()
    near = pl.col("value").is_between(2 * low - high, 2 * high - low).filter(~named).any()
    return _with_baseline(rows, lineup, metric).filter(named | near)


def _built_in(rows: pl.DataFrame, lineup: Lineup) -> list[str]:
    return [name for name in rows["model"].unique().sort() if name not in lineup.named]


def _summary(rows: pl.DataFrame, scope: str, lineup: Lineup) -> Iterator[Block]:
    """The primary metric of each model; of a single model, two more headline metrics as well."""
    primary = _with_baseline(rows, lineup, lineup.primary)
    title = tables.metric(lineup.primary).text
    if len(lineup.named) > 1:
        yield tables.crosstab(primary, scope, "model", title=title, sizes=True)
        return
    first = pl.col("model") == lineup.models[0]
    gaps = rows.filter(first, pl.col("value").is_null())["metric"]
    others = [metric for metric in lineup.headline if metric != lineup.primary]
    others = sorted(others, key=lambda metric: metric in gaps)[:2]
    more = tables.in_order(rows.filter(first), "metric", others).select(rows.columns)
    column = pl.when(first).then("metric").otherwise(pl.lit("Baseline"))
    shown = pl.concat([primary, more]).with_columns(metric=column)
    optional = 0 if lineup.headline == lineup.metrics else more["metric"].n_unique()
    yield replace(tables.crosstab(shown, scope, "metric", sizes=True), optional=optional)
    if rival := _built_in(primary, lineup):
        yield Text(f"Baseline: the {title} of {quoted(rival[0])} on the same rows.", quiet=True)


def all_metrics(rows: pl.DataFrame, scope: str, lineup: Lineup) -> Detail:
    blocks = []
    for model in lineup.named:
        estimates = rows.filter(model=model)
        few = estimates[scope].n_unique() <= 6
        down, across = ("metric", scope) if few else (scope, "metric")
        title = model if len(lineup.named) > 1 else None
        blocks.append(tables.crosstab(estimates, down, across, title=title, most=30))
    return Detail("All metrics", blocks)


def synthetic(result: Result) -> Section:
    """For a page whose segments are not drawn from the estimates."""
    kept = pl.col("slice").str.starts_with("synthetic = ").fill_null(True)
    section = segments(replace(result, estimates=result.estimates.filter(kept)))
    return replace(section, title="Synthetic rows", intro="The main numbers leave these out.")
