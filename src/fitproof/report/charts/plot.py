"""What all charts share. Users' text is only ever data or a title, never a field or expression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeAlias, cast

import polars as pl

from fitproof.report.document import Drawing

Settings = ParamSpec("Settings")
Spec: TypeAlias = dict[str, Any]
Span: TypeAlias = tuple[str, str]  # the columns of a lower and an upper end

ACCENT, MUTED = "var(--c0)", "var(--muted)"
DASHED = [4, 4]
TOLD = "told"  # the page writes such a mark's tooltip: Vega-Lite would put titles in an expression
_COLOURS = [f"var(--c{index})" for index in range(8)]
_TONES = {"neutral": ACCENT} | {tone: f"var(--{tone})" for tone in ("good", "unsure", "bad")}
MOST_MARKS = 2000
_LONGEST_TEXT = 120


@dataclass(frozen=True)
class Axis:
    """A column and how to show it. Text is placed in the order in which the frame has it."""

    column: str
    title: str | None = None
    percent: bool = False  # the column holds shares
    domain: tuple[float, float] | None = None
    log: bool = False


@dataclass(frozen=True)
class Rule:
    """A dashed reference line: upright at `x`, or level at `y`.

    One that `follows` a name moves to that entry of `View.at` whenever a view is chosen.
    """

    x: float | str | None = None
    y: float | None = None
    label: str | None = None
    follows: str | None = None


class Plot:
    """A chart under construction. A column joins its data, under a fixed name, once it is used."""

    def __init__(self, frame: pl.DataFrame, series: str | None = None) -> None:
        self.note: str | None = None
        self.frame = frame
        self._series = series
        if series:
            self.keep_first(series, len(_COLOURS), "series")
        self._fields: dict[str, str] = {}
        self._tooltip: list[tuple[str | None, list[str], bool]] = []
        self.opens: list[str] = []  # the fields that name the views which a click chooses
        self._legend: list[tuple[str, str]] = []

    def keep_first(self, column: str, most: int, noun: str) -> None:
        labels = self.frame[column].unique(maintain_order=True)
        if len(labels) > most:
            self.frame = self.frame.filter(pl.col(column).is_in(labels.head(most).implode()))
            self.note = f"Shows the first {most} of {len(labels):,} {noun}."

    def field(self, column: str) -> str:
        return self._fields.setdefault(column, chr(ord("a") + len(self._fields)))

    def labels(self, column: str) -> list[str]:
        return self.frame[column].cast(pl.String).drop_nulls().unique(maintain_order=True).to_list()

    def is_numeric(self, column: str) -> bool:
        return self.frame.schema[column].is_numeric() or self.frame.schema[column] == pl.Null

    def tell(self, shown: Axis | str, span: Span | None = None, title: str | None = None) -> None:
        """Add a line to the tooltip: a column's value, or else the ends of `span`."""
        shown = as_axis(shown)
        fields = [self.field(column) for column in span or [shown.column]]
        self._tooltip.append((title or shown.title, fields, shown.percent))

    def position(self, shown: Axis | str, *, zero: bool = False, **axis: Any) -> Spec:
        """The encoding of an x or a y."""
        shown = as_axis(shown)
        encoding = {"field": self.field(shown.column), "title": shown.title}
        if not self.is_numeric(shown.column):
            axis = {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 10} | axis
            return encoding | {"type": "ordinal", "sort": None, "axis": axis}
        scale: Spec = {"type": "log"} if shown.log else {"zero": zero}
        if shown.domain:
            scale |= {"domain": list(shown.domain), "nice": False}
        axis = {"tickCount": 5, "labelSeparation": 6} | axis
        if shown.percent:
            axis["format"] = "~%"
        elif self.frame.schema[shown.column].is_integer():
            axis["tickMinStep"] = 1
        return encoding | {"type": "quantitative", "scale": scale, "axis": axis}

    def colour(self, muted: Sequence[str] = (), tone: str | None = None) -> Spec:
        """The encoding of colour: by a column of tones, or else by series."""
        if self._series:
            self.tell(self._series)
        if tone:
            return self._coloured(tone, _TONES)
        if not self._series:
            return {"value": ACCENT}
        names = self.labels(self._series)
        bright = iter(_COLOURS)
        colours = {name: MUTED if name in muted else next(bright) for name in names}
        if len(names) > 1:
            self._legend = [(name[:_LONGEST_TEXT], colour) for name, colour in colours.items()]
        return self._coloured(self._series, colours)

    def finish(self, layers: list[Spec], height: int, tips: Sequence[Axis | str]) -> Spec:
        for tip in tips:
            self.tell(Axis(tip, tip.capitalize()) if isinstance(tip, str) else tip)
        values = self._values()
        about: Spec = {"tooltip": self._tooltip, "legend": self._legend, "note": self.note}
        about["opens"] = self.opens
        signals = [each for part in layers for each in part.pop("params", [])]
        drawing = {"data": {"values": values}, "height": height, "layer": layers, "params": signals}
        return drawing | {"usermeta": about}

    def _coloured(self, column: str, colours: dict[str, str]) -> Spec:
        scale = {"domain": list(colours), "range": list(colours.values())}
        return {"field": self.field(column), "type": "nominal", "scale": scale, "legend": None}

    def _values(self) -> list[Spec]:
        frame = self.frame
        if (rows := frame.height) > MOST_MARKS:
            step = -(-rows // MOST_MARKS)
            place = pl.int_range(pl.len())
            frame = frame.filter((place.over(self._series) if self._series else place) % step == 0)
            self.note = f"Shows one point in {step:,}; the JSON has all {rows:,}."
        columns = [self._plain(frame[column]) for column in self._fields]
        names = self._fields.values()
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _plain(self, column: pl.Series) -> list[Any]:
        if column.dtype.is_float():
            return _rounded(column.cast(pl.Float64)).to_list()
        as_text = column.name == self._series or not column.dtype.is_numeric()
        return (column.cast(pl.String) if as_text else column).to_list()


def _rounded(column: pl.Series) -> pl.Series:
    """Six digits keep the page small, unless the values differ only in later ones."""
    low, high = cast(tuple[float, float], (column.min() or 0, column.max() or 0))
    return column.round_sig_figs(6) if high - low > 1e-2 * max(-low, high) else column


def deferred(
    build: Callable[Concatenate[pl.DataFrame, Settings], Spec],
) -> Callable[Concatenate[pl.DataFrame, Settings], Drawing | None]:
    """Put off a builder's work, which formats without charts never need. No rows, no chart."""

    @wraps(build)
    def defer(
        frame: pl.DataFrame, /, *args: Settings.args, **kw: Settings.kwargs
    ) -> Drawing | None:
        return partial(build, frame, *args, **kw) if frame.height else None

    return defer


def as_axis(shown: Axis | str) -> Axis:
    return Axis(shown) if isinstance(shown, str) else shown


def layer(mark: str, encoding: Spec, **style: Any) -> Spec:
    return {"mark": {"type": mark, **style}, "encoding": encoding}


def hover(encoding: Spec) -> Spec:
    """Unseen points, large enough to point at, that carry the tooltip."""
    return layer("circle", encoding, size=260, opacity=0, tooltip=TOLD) | {"name": "hover"}


def once(mark: str, encoding: Spec, **style: Any) -> Spec:
    """A single mark, placed by constants."""
    return layer(mark, encoding, **style) | {"data": {"values": [{}]}}


def signal(name: str) -> str:
    """The name under which a chart knows a position that can move."""
    return f"at{name.encode().hex()}"


def rules(lines: Sequence[Rule]) -> list[Spec]:
    layers = []
    place: Spec
    for rule in lines:
        if rule.x is None:
            channel, value, place = "y", rule.y, {"x": "width", "align": "right", "dy": -7}
        else:
            channel, value, place = "x", rule.x, {"y": 0, "dy": -7}
        if rule.follows:
            at = {channel: {"datum": {"expr": signal(rule.follows)}, "type": "quantitative"}}
            moving = {"params": [{"name": signal(rule.follows), "value": value}]}
            layers.append(once("rule", at, color="var(--ink)", strokeWidth=1.5) | moving)
        else:
            at = {channel: {"datum": value}}
            layers.append(once("rule", at, color=MUTED, strokeDash=DASHED))
        if rule.label:
            label = {"text": {"value": rule.label}}
            layers.append(once("text", at | label, color="var(--faint)", fontSize=11, **place))
    return layers
