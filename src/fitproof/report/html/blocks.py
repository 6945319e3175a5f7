"""The sections of a document, and their tables, charts and cards, as HTML."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from urllib.parse import quote

import msgspec

from fitproof.report import outline
from fitproof.report.charts.plot import Key, signal
from fitproof.report.document import (
    Block,
    Bullets,
    Card,
    Cell,
    Chart,
    Chooser,
    Code,
    Command,
    Detail,
    Link,
    Section,
    Slider,
    Table,
    Text,
    View,
)
from fitproof.report.html.markup import Markup, escaped, packed, prose, tag
from fitproof.report.tables import MOST_ROWS

_ROOM = 950_000  # bytes for the evidence: with the chart runtime, the page stays under 2 MB
_AXES = 54  # pixels
_PACK = 20  # views are compressed this many together, and unpacked when one of them is chosen


class Writer:
    """Writes sections. No block takes over a third of the room left, so large ones go first."""

    def __init__(self, folded: Sequence[Section]) -> None:
        self.folded = folded
        self.room = _ROOM
        self.has_charts = False

    def section(self, section: Section) -> Markup:
        intro = tag("p", section.intro, class_="intro") if section.intro else ""
        body = Markup(intro + "".join(self._blocks(section.blocks)))
        if any(section is each for each in self.folded):
            return tag("details", tag("summary", section.title), body, class_="folded")
        return Markup(tag("h2", section.title) + body)

    def _blocks(self, blocks: Iterable[Block]) -> Iterator[Markup]:
        """Neighbouring charts, and neighbouring cards, share a grid."""
        for kind, run in groupby(blocks, type):
            written = map(self._block, run)
            if kind in (Chart, Card):
                yield tag("div", *written, class_=f"{kind.__name__.lower()}s")
            else:
                yield from written

    def _block(self, block: Block) -> Markup:
        match block:
            case Detail():
                return tag("details", tag("summary", block.title), *self._blocks(block.blocks))
            case Text():
                return prose("p", block.text, class_="quiet" if block.quiet else None)
            case Code():
                return tag("pre", Markup("\n".join(map(escaped, block.lines))))
            case Command():
                copy = tag("button", "Copy", type="button", class_="scripted")
                return tag("div", tag("pre", block.line), copy, class_="command")
            case Link():
                return tag("p", tag("a", block.text, href=quote(block.path)))
            case Chooser():
                return self._control(block)
            case Bullets():
                return tag("ul", *(prose("li", item) for item in block.items))
            case Card():
                return card_of(block)
        self.has_charts |= isinstance(block, Chart)
        written = _chart(block) if isinstance(block, Chart) else _table(block)
        if (size := len(written.encode())) > self.room / 3:
            name = block.title or "A table"
            return self._block(Text(f"{name}: too large for this page; the JSON has all.", True))
        self.room -= size
        return written

    def _control(self, control: Chooser) -> Markup:
        """The first view as it is, and all views in packs, while a third of the room is left."""
        first = self._view(control.views[control.start])
        floor, packs = self.room / 3, []
        for start in range(0, len(control.views), _PACK):
            views = control.views[start : start + _PACK]
            pack = packed(msgspec.json.encode([self._state(view) for view in views]))
            cost = len(pack) + sum(len(_option(view).encode()) for view in views)
            if self.room - cost < floor:
                break
            self.room -= cost
            packs.append(tag("script", pack, type="application/gzip"))
        views = control.views[: len(packs) * _PACK]
        if len(views) <= control.start:
            label = control.views[control.start].label
            return Markup(tag("h3", f"{control.title}: {label}") + first)
        cut = f"Offers the first {len(views):,} of {len(control.views):,}; the JSON has all."
        return tag(
            "div",
            _handles(control, views),
            tag("p", cut, class_="quiet") if len(views) < len(control.views) else None,
            tag("div", first, class_="view"),
            *packs,
            class_="control",
            data_pack=_PACK,
        )

    def _state(self, view: View) -> tuple[str, dict[str, float]]:
        """What the page needs to show a view: its HTML, and where the charts' rules go."""
        apart = Writer([])
        written = str(apart._view(view))
        self.has_charts |= apart.has_charts
        return written, {signal(name): float(at) for name, at in view.at.items()}

    def _view(self, view: View) -> Markup:
        return Markup("".join(self._blocks(outline.pruned_blocks(view.blocks()))))


def _handles(control: Chooser, views: Sequence[View]) -> Markup:
    """The list of views, which a slider hides behind its track, and a button for each mark."""
    sliding = isinstance(control, Slider)
    options = (_option(view, at == control.start) for at, view in enumerate(views))
    handle = {"aria_label": control.title, "autocomplete": "off", "class_": "scripted"}
    track = tag("input", type="range", max=len(views) - 1, value=control.start, **handle)
    marks = [
        tag("button", f"{view.mark}: {view.label}", type="button", value=at, class_="scripted")
        for at, view in enumerate(views)
        if view.mark
    ]
    return tag(
        "div",
        tag("h3", f"{control.title}: ", tag("output", outline.named(views[control.start]))),
        tag("select", *options, hidden="" if sliding else None, **handle),
        *marks,
        track if sliding else None,
        class_="handles slider" if sliding else "handles",
    )


def _option(view: View, selected: bool = False) -> Markup:
    return tag("option", outline.named(view), value=view.label, selected="" if selected else None)


def card_of(card: Card) -> Markup:
    figure = card.figure
    return tag(
        "div",
        tag("h3", card.title),
        tag("strong", figure.text),
        figure.aside and tag("small", figure.aside),
        card.remark and tag("p", card.remark),
        class_=f"card {figure.tone}",
        data_hint=figure.hint or figure.note,
    )


def _chart(chart: Chart) -> Markup:
    assert chart.drawing
    spec = chart.drawing()
    about = spec["usermeta"]
    keys = list(map(_key, about.pop("legend")))
    height = f"--height:{spec['height'] + _AXES}px"  # kept free until the chart is drawn
    data = Markup(msgspec.json.encode(spec).decode().replace("<", "\\u003c"))
    caption = " ".join(part for part in (chart.caption, about["note"]) if part)
    return tag(
        "figure",
        tag("h3", chart.title),
        tag("div", *keys, class_="legend") if keys else None,
        tag("div", class_="plot", role="img", aria_label=chart.title, style=height),
        tag("script", data, type="application/json"),
        caption and tag("figcaption", caption),
        class_="wide" if chart.wide else None,
    )


def _key(key: Key) -> Markup:
    sample = tag("i", class_=key.shape, style=key.fill and f"background:{key.fill}")
    return tag("span", key.before, sample if key.fill or key.shape else None, key.label)


def _table(table: Table) -> Markup:
    rows, footnotes = outline.fitted(table, MOST_ROWS)
    columns = []
    asides = 0
    for position, (title, *cells) in enumerate(zip(table.header, *rows, strict=True)):
        paired = any(cell.aside for cell in cells)
        kind = "words" if position < table.labels else "paired" if paired else None
        width = max(len(cell.text) for cell in cells) if kind == "paired" else 0
        asides += width > 0
        if kind == "words" and max(len(cell.text) for cell in cells) <= 12:
            kind = "words short"
        header = tag("th", title, class_=kind)
        columns.append([header, *(_cell(cell, kind, width) for cell in cells)])
    head, *body = (tag("tr", *row) for row in zip(*columns, strict=True))
    layout = {"table": True, "stacked": asides > 3, "long": len(rows) > 24}
    return tag(
        "div",
        table.title and tag("h3", table.title),
        tag("div", tag("table", tag("thead", head), tag("tbody", *body))),
        *(tag("p", line, class_="quiet") for line in footnotes),
        class_=" ".join(name for name, applies in layout.items() if applies),
    )


def _cell(cell: Cell, kind: str | None, width: int) -> Markup:
    """Values that are paired with asides all take `width` characters, so that both line up."""
    toned = cell.text and cell.tone != "neutral"
    text = tag("b", cell.text, class_=cell.tone) if toned else cell.text
    return tag(
        "td",
        _bars(cell.bars) if len(cell.bars) else None,
        tag("span", text, style=f"--w:{width}") if width and cell.text else text,
        cell.mark and tag("sup", cell.mark),
        cell.aside and tag("small", cell.aside),
        class_=kind,
        data_hint=cell.hint or cell.note,
    )


def _bars(heights: Sequence[float]) -> Markup:
    top = max(heights) or 1
    path = "".join(
        f"M{at}.5 20v-{max(20 * height / top, 1):.0f}"
        for at, height in enumerate(heights)
        if height > 0
    )
    box = f"0 0 {len(heights)} 20"
    return tag("svg", tag("path", d=path), viewBox=box, preserveAspectRatio="none", class_="bars")
