"""The sections of a document, and their tables, charts and cards, as HTML."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import msgspec

from fitproof.report import outline
from fitproof.report.document import (
    Block,
    Bullets,
    Card,
    Cell,
    Chart,
    Code,
    Detail,
    Section,
    Table,
    Text,
)
from fitproof.report.html.markup import Markup, escaped, prose, tag
from fitproof.report.tables import MOST_ROWS

_ROOM = 950_000  # bytes for the evidence: with the chart runtime, the page stays under 2 MB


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
    keys = [
        tag("span", tag("i", style=f"background:{colour}"), label)
        for label, colour in about["legend"]
    ]
    data = Markup(msgspec.json.encode(spec).decode().replace("<", "\\u003c"))
    caption = " ".join(part for part in (chart.caption, about["note"]) if part)
    return tag(
        "figure",
        tag("h3", chart.title),
        tag("div", *keys, class_="legend") if keys else None,
        tag("div", class_="plot", role="img", aria_label=chart.title),
        tag("script", data, type="application/json"),
        caption and tag("figcaption", caption),
        class_="wide" if chart.wide else None,
    )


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
    text = cell.text if cell.tone == "neutral" else tag("b", cell.text, class_=cell.tone)
    return tag(
        "td",
        _bars(cell.bars) if len(cell.bars) else None,
        tag("span", text, style=f"--w:{width}") if width else text,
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
