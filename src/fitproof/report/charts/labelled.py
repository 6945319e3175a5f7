"""Charts with a labelled row for each thing, in the frame's order."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from fitproof.report.charts import plot as parts
from fitproof.report.charts.plot import Axis, Plot, Rule, Span, Spec, as_axis, deferred, layer

_MOST_LABELS = 40


@deferred
def forest(
    frame: pl.DataFrame,
    label: str,
    value: Axis | str,
    *,
    interval: Span | None = ("low", "high"),
    interval_title: str = "Interval",
    series: str | None = None,
    muted: Sequence[str] = (),
    tone: str | None = None,
    zone: tuple[float, float] | None = None,
    rules: Sequence[Rule] = (),
    tips: Sequence[Axis | str] = (),
) -> Spec:
    """A dot and its interval for each label. `tone` names a column of tones to colour them by.

    `zone` shades a stretch of the axis, such as the differences too small to matter.
    """
    plot = Plot(frame, series)
    place, height = _rows(plot, label, value, zero=False, aside=muted)
    place["color"] = plot.colour(muted, tone)
    layers = [layer("circle", place, size=70, opacity=1), *plot.rules(rules)]
    if zone:
        ends = {"x": {"datum": zone[0]}, "x2": {"datum": zone[1]}}
        layers.append(parts.once("rect", ends, color=parts.MUTED, opacity=0.16))
    if interval:
        whiskers = place | _ends(plot, value, interval, place, interval_title)
        layers.append(layer("rule", whiskers, strokeWidth=2.5, strokeCap="round", opacity=0.5))
    return plot.finish([*layers, parts.hover(place)], height, tips)


@deferred
def bars(
    frame: pl.DataFrame,
    label: str,
    value: Axis | str,
    *,
    interval: Span | None = None,
    series: str | None = None,
    muted: Sequence[str] = (),
    rules: Sequence[Rule] = (),
    tips: Sequence[Axis | str] = (),
) -> Spec:
    """A level bar from zero for each label."""
    plot = Plot(frame, series)
    place, height = _rows(plot, label, value, zero=True)
    filled = place | {"x": place["x"] | {"stack": None}, "color": plot.colour(muted)}
    thickness = {"band": 0.9 if "yOffset" in place else 0.68}
    layers = [
        layer("bar", filled, height=thickness, cornerRadiusEnd=2, opacity=0.85, tooltip=parts.TOLD)
    ]
    if interval:
        whiskers = place | _ends(plot, value, interval, place)
        layers.append(layer("rule", whiskers, color="var(--ink)", strokeWidth=1.2, opacity=0.7))
    return plot.finish([*layers, *plot.rules(rules)], height, tips)


@deferred
def heatmap(
    frame: pl.DataFrame,
    x: Axis | str,
    y: Axis | str,
    value: Axis | None,
    *,
    text: str | None = None,
    tone: str | None = None,
    rules: Sequence[Rule] = (),
    opens: Sequence[str] = (),
    tips: Sequence[Axis | str] = (),
) -> Spec:
    """A grid of labels whose cells are stronger where `value` is higher.

    The scale spans its domain and all its values. `log` suits sizes from 0 with a long tail.
    A null leaves its cell blank. Without a `value`, every cell is solid and there is no scale.
    `text` names a column to print in the cells, and `tone` a column of tones to colour them by.
    A click chooses the view that the first column of `opens` names, in the same section's control,
    and within it the view that the second names.
    """
    across, down = as_axis(x).column, as_axis(y).column
    plot = Plot(frame.with_columns(pl.col({across, down}).cast(pl.String)))
    plot.keep_first(down, _MOST_LABELS, "rows")
    plot.keep_first(across, parts.MOST_MARKS // max(len(plot.labels(down)), 1), "columns")
    plot.frame = plot.frame.with_columns(_strength=_strengths(plot, value, tone) if value else 1)
    columns, rows = plot.labels(across), plot.labels(down)
    slanted = len(columns) > 2 and sum(map(len, columns)) > 30
    angle = {"expr": f"width < {20 * len(columns)} ? -90 : -40"}  # upright where they would touch
    labels: Spec = {"labelAngle": angle, "labelLimit": 130, "labelSeparation": 0} if slanted else {}
    place = {
        "x": plot.position(x, **labels | {"labelOverlap": len(columns) > 24}),
        "y": plot.position(y, labelOverlap=False),
    }
    place["x"]["scale"], place["y"]["scale"] = {"domain": columns}, {"domain": rows}
    for shown in filter(None, (y, x, value)):
        plot.tell(shown)
    plot.opens = [plot.field(column) for column in opens]
    field = plot.field("_strength")
    scale = {"domain": [0, 1], "range": [0.05, 1]}
    shade = {"field": field, "type": "quantitative", "scale": scale, "legend": None}
    cells = place | {"color": plot.colour(tone=tone), "fillOpacity": shade}
    gap = 2 if len(columns) <= 40 else 0
    layers = [layer("rect", cells, stroke="var(--paper)", strokeWidth=gap, tooltip=parts.TOLD)]
    if text:
        strong = {"test": {"field": field, "gt": 0.65}, "value": "var(--paper)"}
        ink = {"condition": strong, "value": "var(--ink)"}
        words = place | {"text": {"field": plot.field(text), "type": "nominal"}, "color": ink}
        size = 13 if len(columns) < 6 else 10
        layers.append(layer("text", words, fontSize=size, tooltip=parts.TOLD))
    layers += plot.rules(rules)
    roomy = min((90 if value else 30) * len(rows), 220)
    return plot.finish(layers, max(roomy, 20 * len(rows)), tips)


def _strengths(plot: Plot, value: Axis, tone: str | None) -> pl.Series:
    """Each cell's shade from 0 to 1, whose scale joins the legend."""
    sizes = plot.frame[value.column].cast(pl.Float64)
    ends = [*sizes.filter(sizes.is_finite()), *(value.domain or ())]
    low, high = min(ends, default=0), max(ends, default=0)
    excess, span = sizes - low, pl.Series([high - low], dtype=pl.Float64)
    strength = excess.log1p() / span.log1p() if value.log else excess / span
    tones = plot.labels(tone) if tone else []
    plot.explain_shades(value, low, high, parts.TONES[tones[0] if len(tones) == 1 else "neutral"])
    return strength.fill_nan(0.5).clip(0, 1)


def _rows(
    plot: Plot, label: str, value: Axis | str, zero: bool, aside: Sequence[str] = ()
) -> tuple[Spec, int]:
    """The encoding that places labels down the side, and the height that they need.

    Series share a label's row side by side, unless all but one of them are set `aside`.
    """
    plot.frame, series = plot.frame.with_columns(pl.col(label).cast(pl.String)), plot.series
    bright = len(set(plot.labels(series)) - set(aside)) if series else 1
    shared = series and bright > 1 and plot.frame[label].is_duplicated().any()
    abreast = len(plot.labels(series)) if series and shared else 1
    plot.keep_first(label, max(_MOST_LABELS // abreast, 16), "rows")
    plot.tell(label)
    plot.tell(replace(as_axis(value), title=as_axis(value).title or "Value"))
    labels = plot.labels(label)
    down = plot.position(label, labelOverlap=False, labelColor="var(--soft)", labelFontSize=12)
    place = {"x": plot.position(value, zero=zero), "y": down}
    down["scale"] = {"type": "band", "domain": labels, "paddingInner": 0, "paddingOuter": 0}
    if series and abreast > 1:
        place["yOffset"] = {"field": plot.field(series), "type": "nominal", "sort": None}
        down["scale"] |= {"paddingInner": 0.3, "paddingOuter": 0.15}
    gap = 24 if len(labels) <= 4 else 16 if len(labels) <= 12 else 9
    return place, len(labels) * (gap + 11 * abreast)


def _ends(
    plot: Plot, value: Axis | str, interval: Span, place: Spec, title: str = "Interval"
) -> Spec:
    plot.tell(value, interval, title)
    low, high = map(plot.field, interval)
    return {"x": place["x"] | {"field": low}, "x2": {"field": high}}
