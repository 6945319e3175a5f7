"""What all charts share. Users' text is only ever data or a title, never a field or expression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from itertools import cycle
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeAlias, cast

import polars as pl

from fitproof.report.document import Drawing
from fitproof.results.phrases import number, percent

Settings = ParamSpec("Settings")
Spec: TypeAlias = dict[str, Any]
Span: TypeAlias = tuple[str, str]  # the columns of a lower and an upper end

ACCENT, MUTED = "var(--c0)", "var(--muted)"
DASHED = [4, 4]
_STROKES = {"dashed": DASHED, "dotted": [1, 3], "solid": [1, 0]}  # of level rules, in turn
TOLD = "told"  # the page writes such a mark's tooltip: Vega-Lite would put titles in an expression
_COLOURS = [f"var(--c{index})" for index in range(8)]
TONES = {"neutral": ACCENT} | {tone: f"var(--{tone})" for tone in ("good", "unsure", "bad")}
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


class Key(NamedTuple):
    """An entry in the legend: a sample of a fill or of a stroke, between two texts."""

    label: str
    fill: str | None = None
    shape: str | None = None
    before: str | None = None


class Plot:
    """A chart under construction. A column joins its data, under a fixed name, once it is used."""

    def __init__(self, frame: pl.DataFrame, series: str | None = None) -> None:
        self.note: str | None = None
        self.frame = frame
        self.series = series
        if series:
            self.keep_first(series, len(_COLOURS), "series")
        self._fields: dict[str, str] = {}
        self._tooltip: list[Spec] = []
        self._signals: dict[str, Any] = {}
        self.opens: list[str] = []  # the fields that name the views which a click chooses
        self.joined: Spec | None = None  # which points the pointer finds along a line
        self._legend: list[Key] = []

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
        """Add to the tooltip and the table: a column's value, or else the ends of `span`."""
        shown = as_axis(shown)
        fields = [self.field(column) for column in span or [shown.column]]
        title = title or shown.title
        name = "series" if shown.column == "variable" else shown.column  # as `unpivot` calls it
        heading = title or name.replace("_", " ").capitalize()
        line = {"title": heading, "titled": bool(title), "fields": fields, "percent": shown.percent}
        self._tooltip.append(line)

    def explain_shades(self, shown: Axis, low: float, high: float, colour: str = ACCENT) -> None:
        """Add a scale to the legend, from the faintest shade to the strongest."""
        write = percent if shown.percent else number
        title = (shown.title or "Value") + (", on a log scale" if shown.log else "")
        ramp = f"linear-gradient(90deg, color-mix(in srgb, {colour} 6%, transparent), {colour})"
        self._legend.append(Key(title))
        self._legend.append(Key(write(high), ramp, "ramp", write(low)))

    def rules(self, lines: Sequence[Rule]) -> list[Spec]:
        """Upright rules are labelled above, and level ones in the legend, clear of all lines."""
        layers = []
        named = dict.fromkeys(rule.label for rule in lines if rule.label and rule.x is None)
        strokes = dict(zip(named, cycle(_STROKES)))
        self._legend += [Key(label, shape=stroke) for label, stroke in strokes.items()]
        upright = (rule.label for rule in lines if rule.x is not None and rule.label)
        above = list(dict.fromkeys(upright))  # each on a line of its own, as rules may be close
        for rule in lines:
            channel, value = ("y", rule.y) if rule.x is None else ("x", rule.x)
            at: Spec = {channel: {"datum": value}}
            stroke = _STROKES[strokes.get(rule.label or "", "dashed")]
            style: Spec = {"color": MUTED, "strokeDash": stroke}
            if rule.follows:
                self._signals[name := signal(rule.follows)] = value
                at = {channel: {"datum": {"expr": name}, "type": "quantitative"}}
                style = {"color": "var(--ink)", "strokeWidth": 1.5}
            layers.append(once("rule", at, **style))
            if rule.label and rule.x is not None:
                words, lift = at | {"text": {"value": rule.label}}, 7 + 12 * above.index(rule.label)
                layers.append(once("text", words, color="var(--faint)", fontSize=11, y=0, dy=-lift))
        return layers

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
        if self.series:
            self.tell(self.series)
        if tone:
            return self._coloured(tone, TONES)
        if not self.series:
            return {"value": ACCENT}
        names = self.labels(self.series)
        bright = iter(_COLOURS)
        colours = {name: MUTED if name in muted else next(bright) for name in names}
        if len(names) > 1:
            self._legend = [Key(name[:_LONGEST_TEXT], colour) for name, colour in colours.items()]
        return self._coloured(self.series, colours)

    def finish(self, layers: list[Spec], height: int, tips: Sequence[Axis | str]) -> Spec:
        for tip in tips:
            self.tell(Axis(tip, tip.capitalize()) if isinstance(tip, str) else tip)
        values = self._values()
        about: Spec = {"tooltip": self._tooltip, "legend": self._legend, "note": self.note}
        about |= {"opens": self.opens, "joined": self.joined}
        signals = [{"name": name, "value": value} for name, value in self._signals.items()]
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
            frame = frame.filter((place.over(self.series) if self.series else place) % step == 0)
            self.note = f"Shows one point in {step:,}; the JSON has all {rows:,}."
        columns = [self._plain(frame[column]) for column in self._fields]
        names = self._fields.values()
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _plain(self, column: pl.Series) -> list[Any]:
        if column.dtype.is_float():
            return _rounded(column.cast(pl.Float64)).to_list()
        as_text = column.name == self.series or not column.dtype.is_numeric()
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
    """Unseen points, of which the nearest to the pointer lights up and gives the tooltip."""
    return layer("circle", encoding, size=200, opacity=0) | {"name": "hover"}


def once(mark: str, encoding: Spec, **style: Any) -> Spec:
    """A single mark, placed by constants."""
    return layer(mark, encoding, **style) | {"data": {"values": [{}]}}


def signal(name: str) -> str:
    """The name under which a chart knows a position that can move."""
    return f"at{name.encode().hex()}"
