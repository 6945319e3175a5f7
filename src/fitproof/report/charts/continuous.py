"""Charts along a number line or a run of periods."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from fitproof.report.charts import plot as parts
from fitproof.report.charts.plot import Axis, Plot, Rule, Span, Spec, as_axis, deferred, layer

_HEIGHT = 220


@deferred
def lines(
    frame: pl.DataFrame,
    x: Axis | str,
    y: Axis | str,
    *,
    series: str | None = None,
    muted: Sequence[str] = (),
    dotted: Sequence[str] = (),
    band: Span | None = None,
    band_title: str = "Interval",
    points: bool = False,
    marked: str | None = None,
    diagonal: bool = False,
    rules: Sequence[Rule] = (),
    tips: Sequence[Axis | str] = (),
) -> Spec:
    """Lines through the rows in their order, over numbers or over periods given as text.

    `muted` series, such as baselines, are grey and dashed, and `dotted` ones are points alone.
    `marked` names a boolean column of points to ring, such as alerts. `diagonal` draws y = x.
    """
    plot = Plot(frame.with_row_index("_order"), series)
    place = {"color": plot.colour(muted)} | _place(plot, x, y)
    layers = []
    joined = _unless(plot, series, dotted)
    if band:
        plot.tell(y, band, band_title)
        ends = {"y": place["y"] | {"field": plot.field(band[0])}}
        ends["y2"] = {"field": plot.field(band[1])}
        layers.append(layer("area", place | ends, opacity=0.15, clip=True) | joined)
        if dotted:
            layers.append(layer("rule", place | ends, opacity=0.5) | _only(plot, series, dotted))
    path = place | {"order": {"field": plot.field("_order"), "type": "quantitative"}}
    crowded = not plot.is_numeric(as_axis(x).column) and frame.height > 200
    solid = layer("line", path, strokeWidth=1.1 if crowded else 2, strokeJoin="round")
    if muted:
        dashed = layer("line", path, strokeWidth=1.5, strokeDash=parts.DASHED)
        layers.append(dashed | _only(plot, series, muted))
    layers.append(solid | _unless(plot, series, [*muted, *dotted]))
    dots = layer("circle", place, size=34, opacity=1)
    if points:
        layers.append(dots | _unless(plot, series, muted))
    elif dotted:
        layers.append(dots | _only(plot, series, dotted))
    if not points and _mark_lone(plot, as_axis(y).column, series):
        layers.append(dots | _only(plot, "_lone", ["true"]))
        if band:
            layers.append(layer("rule", place | ends, opacity=0.5) | _only(plot, "_lone", ["true"]))
    if marked:
        ring = layer("point", place | {"color": {"value": "var(--bad)"}}, size=130, opacity=1)
        layers.append(ring | _only(plot, marked, ["true"]))
    layers += plot.rules(rules)
    if diagonal:
        layers.append(_diagonal(plot, x, y))
    plot.joined = {"series": series and plot.field(series), "except": list(dotted)}
    return plot.finish([*layers, parts.hover(place)], _HEIGHT, tips)


@deferred
def scatter(
    frame: pl.DataFrame,
    x: Axis | str,
    y: Axis | str,
    *,
    diagonal: bool = False,
    tips: Sequence[Axis | str] = (),
) -> Spec:
    """A point for each row."""
    plot = Plot(frame)
    place = {"color": plot.colour()} | _place(plot, x, y)
    size, opacity = (60, 0.85) if frame.height <= 200 else (20, 0.4)
    dots = layer("circle", place, size=size, opacity=opacity) | {"name": "hover"}
    return plot.finish([dots, _diagonal(plot, x, y)] if diagonal else [dots], _HEIGHT, tips)


@deferred
def histogram(
    frame: pl.DataFrame,
    x: Axis | str,
    end: str,
    y: Axis | str,
    *,
    series: str | None = None,
    muted: Sequence[str] = (),
    rules: Sequence[Rule] = (),
    tips: Sequence[Axis | str] = (),
) -> Spec:
    """Bars that each reach from `x` to `end`. Series overlay each other."""
    plot = Plot(frame, series)
    place = {"color": plot.colour(muted)} | _span(plot, "x", x, end)
    plot.tell(y)
    place["y"] = plot.position(y, zero=True)
    filled = place | {"y2": {"datum": 0}}
    if series and len(plot.labels(series)) > 1:
        layers = [layer("rect", filled, opacity=0.28, tooltip=parts.TOLD)]
        layers.append(layer("rule", place, strokeWidth=2, tooltip=parts.TOLD))
    else:
        layers = [layer("rect", filled, opacity=0.85, stroke="var(--paper)", tooltip=parts.TOLD)]
    return plot.finish([*layers, *plot.rules(rules)], _HEIGHT, tips)


@deferred
def density(
    frame: pl.DataFrame,
    x: Axis | str,
    x_end: str,
    y: Axis | str,
    y_end: str,
    value: Axis | str,
    *,
    diagonal: bool = False,
) -> Spec:
    """A histogram in two dimensions: cells are stronger where the positive `value` is larger."""
    plot = Plot(frame)
    place = _span(plot, "x", x, x_end) | _span(plot, "y", y, y_end)
    plot.tell(value)
    plot.explain_shades(replace(as_axis(value), log=True), *_extent(plot, as_axis(value)))
    scale = {"type": "log", "range": [0.08, 1]}
    strength = {"field": plot.field(as_axis(value).column), "type": "quantitative"}
    place["opacity"] = strength | {"scale": scale, "legend": None}
    cells = layer("rect", place, color=parts.ACCENT, tooltip=parts.TOLD)
    return plot.finish([cells, _diagonal(plot, x, y)] if diagonal else [cells], _HEIGHT, ())


def _mark_lone(plot: Plot, column: str, series: str | None) -> bool:
    """Flag the values that have a gap on both sides, which no line would show."""
    known = pl.col("_value").is_not_null()
    lone = known & ~known.shift(1, fill_value=False) & ~known.shift(-1, fill_value=False)
    group = plot.frame[series] if series else 0
    frame = pl.DataFrame({"_value": plot.frame[column], "_series": group})
    flags = frame.select(_lone=lone.over("_series")).to_series()
    plot.frame = plot.frame.with_columns(flags)
    return flags.any()


def _place(plot: Plot, x: Axis | str, y: Axis | str) -> Spec:
    plot.tell(x)
    plot.tell(y)
    across = plot.position(x, grid=False)
    if not plot.is_numeric(column := as_axis(x).column):
        across["scale"] = {"type": "point", "padding": 0.3}
        across["axis"]["labelFlush"] = 12  # a label this near an end may not reach beyond it
        if plot.frame.height <= parts.MOST_MARKS:
            across["scale"]["domain"] = plot.labels(column)
    return {"x": across, "y": plot.position(y)}


def _span(plot: Plot, channel: str, start: Axis | str, end: str) -> Spec:
    plot.tell(start, (as_axis(start).column, end))
    position = plot.position(start, grid=channel == "y")
    position["scale"]["nice"] = False
    return {channel: position, f"{channel}2": {"field": plot.field(end)}}


def _diagonal(plot: Plot, x: Axis | str, y: Axis | str) -> Spec:
    ends = [end for shown in (x, y) for end in _extent(plot, as_axis(shown))]
    low, high = {"datum": min(ends)}, {"datum": max(ends)}
    at = {"x": low, "y": low, "x2": high, "y2": high}
    return parts.once("rule", at, color=parts.MUTED, strokeDash=parts.DASHED)


def _extent(plot: Plot, shown: Axis) -> tuple[Any, Any]:
    values = plot.frame[shown.column]
    return shown.domain or (values.min() or 0, values.max() or 0)


def _only(plot: Plot, column: str | None, values: Sequence[str], keep: bool = True) -> Spec:
    """Limits a layer to some rows, which are flagged in the data and named in no expression."""
    if not column:
        return {}
    flag = f"_flag{plot.frame.width}"
    among = pl.col(column).cast(pl.String).is_in(list(values)).fill_null(False)
    plot.frame = plot.frame.with_columns((among == keep).cast(pl.Int8).alias(flag))
    return {"transform": [{"filter": {"field": plot.field(flag), "equal": 1}}]}


def _unless(plot: Plot, column: str | None, values: Sequence[str]) -> Spec:
    return _only(plot, column, values, keep=False) if values else {}
