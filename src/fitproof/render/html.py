"""A result as one HTML file that needs no network."""

import gzip
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from fitproof.render import outline
from fitproof.render.document import (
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
from fitproof.render.tables import MOST_ROWS
from fitproof.results.findings import Finding
from fitproof.results.phrases import printable
from fitproof.results.result import Result

_ASSETS = Path(__file__).with_name("assets")
_ROOM = 950_000  # bytes for the evidence: with the chart runtime, the page stays under 2 MB
_MOST_FINDINGS = 50
_OPEN_FINDINGS, _OPEN_IN_COMPACT = 6, 2
_OPEN_SENTENCES = 4
_UNBROKEN = re.compile(
    r"(`[^`]+`|(?<![\w-])-[-\w.]{0,24}\w)"
)  # code, an option or a negative number
_SIGNS = {  # paths on a 24 by 24 grid, so that tone does not rest on colour alone
    "good": "M6.5 12.5l3.8 3.8 7.2-8",
    "unsure": "M12 6.5v7M12 17.5v.01",
    "bad": "M8 8l8 8M16 8l-8 8",
    "neutral": "M12 11v6.5M12 6.8v.01",
}


class _Markup(str):
    """Finished HTML. Any other string is escaped on its way into a tag."""


def _tag(name: str, /, *content: str | None, **attributes: Any) -> _Markup:
    """An element. Write `class_` for class and `data_x` for data-x; None leaves a part out."""
    opening = name + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_text(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return _Markup(f"<{opening}>{''.join(_text(part) for part in content if part)}</{name}>")


def _text(text: str) -> str:
    return text if isinstance(text, _Markup) else escape(printable(text))


def _prose(name: str, text: str, *more: str, **attributes: Any) -> _Markup:
    """An element of running text, in which backticks mark code."""
    parts = _UNBROKEN.split(text)
    parts[1::2] = [
        _tag("code", part[1:-1]) if part[0] == "`" else _tag("span", part, class_="unbroken")
        for part in parts[1::2]
    ]
    return _tag(name, *parts, *more, **attributes)


def to_html(result: Result, *, compact: bool = False) -> str:
    """A `compact` page opens its first two main sections alone, and has no table of contents."""
    closing = outline.pruned(outline.closing(result))
    document = outline.pruned(outline.sections(result))
    cards = [b for section in document[:1] for b in section.blocks if isinstance(b, Card)]
    document[:1] = outline.pruned(document[:1], without=(Card,))
    folded = [s for s in document if not s.main] + [s for s in document if s.main][2:] + closing
    writer = _Writer(folded * compact)
    ending = [_Writer(folded * compact).section(section) for section in closing]
    findings = _findings(result, _OPEN_IN_COMPACT if compact else _OPEN_FINDINGS)
    bodies = [*findings, *map(writer.section, document), *ending]
    titles = ["Findings"] * bool(result.findings) + [s.title for s in document + closing]
    links = [_tag("a", title, href=f"#s{number}") for number, title in enumerate(titles)]
    parts = [_tag("section", body, id=f"s{number}") for number, body in enumerate(bodies)]
    scripts = [_asset(name) for name in ["vega.js"] * writer.has_charts + ["report.js"]]
    allowed = " ".join(
        f"'sha256-{b64encode(sha256(s.encode()).digest()).decode()}'" for s in scripts
    )
    written = [_tag("script", _Markup(script)) for script in scripts]
    if compact and writer.has_charts:  # a notebook stores the runtime with every output
        written[0] = _tag("script", _packed_runtime(), type="application/gzip", id="runtime")
    return _asset("report.html").format(
        allowed=allowed,
        layout="compact" if compact else "full",
        title=_text(f"{result.verdict.headline} · fitproof {result.command}"),
        style=_asset("report.css"),
        command=_text(result.command),
        subject=_text(outline.subject(result)),
        contents="".join(links),
        verdict=_verdict(result),
        cards=_tag("div", *map(_card, cards), class_="cards") if cards else "",
        sections="\n".join(parts),
        scripts="".join(written),
    )


def to_frame(result: Result) -> str:
    """The page inside a frame, out of reach of a notebook's styles. It sets its own height."""
    style = "width:100%;height:640px;border:0;border-radius:8px"
    page = escape(to_html(result, compact=True))
    return f'<iframe title="Report" style="{style}" srcdoc="{page}"></iframe>'


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


@cache
def _packed_runtime() -> str:
    return b64encode(gzip.compress(_asset("vega.js").encode(), mtime=0)).decode()


def _verdict(result: Result) -> _Markup:
    verdict = result.verdict
    sentences = [_prose("p", sentence) for sentence in verdict.sentences]
    if len(sentences) > _OPEN_SENTENCES + 1:
        more = _tag("summary", f"{len(sentences) - _OPEN_SENTENCES} more remarks")
        sentences[_OPEN_SENTENCES:] = [_tag("details", more, *sentences[_OPEN_SENTENCES:])]
    words = _tag("div", _prose("h1", verdict.headline), *sentences)
    return _tag("div", _sign(verdict.tone), words, class_=f"verdict {verdict.tone}", id="verdict")


def _sign(tone: str) -> _Markup:
    path = _tag("path", d=_SIGNS[tone])
    return _tag("svg", path, viewBox="0 0 24 24", class_="sign", role="img", aria_label=tone)


def _findings(result: Result, unfolded: int) -> Iterator[_Markup]:
    shown, rest = outline.findings(result, _MOST_FINDINGS)
    items = [_finding(found) for found in shown]
    if len(items) > unfolded + 1:
        summary = _tag("summary", f"{len(result.findings) - unfolded:,} more findings")
        folded = _tag("details", summary, *items[unfolded:], rest and _tag("p", rest))
        items[unfolded:] = [folded]
    if items:
        yield _Markup(_tag("h2", "Findings") + _tag("div", *items, class_="findings"))


def _finding(found: Finding) -> _Markup:
    advice = _prose("p", f"{found.advice} ", _tag("small", found.code), class_="advice")
    return _tag(
        "article",
        _tag("span", found.severity, class_="badge"),
        _tag("div", _prose("p", found.message), advice),
        class_=f"finding {outline.SEVERITY_TONES[found.severity]}",
    )


class _Writer:
    """Writes sections. No block takes over a third of the room left, so large ones go first."""

    def __init__(self, folded: Sequence[Section]) -> None:
        self.folded = folded
        self.room = _ROOM
        self.has_charts = False

    def section(self, section: Section) -> _Markup:
        intro = _tag("p", section.intro, class_="intro") if section.intro else ""
        body = _Markup(intro + "".join(self._blocks(section.blocks)))
        if any(section is each for each in self.folded):
            return _tag("details", _tag("summary", section.title), body, class_="folded")
        return _Markup(_tag("h2", section.title) + body)

    def _blocks(self, blocks: Iterable[Block]) -> Iterator[_Markup]:
        """Neighbouring charts, and neighbouring cards, share a grid."""
        for kind, run in groupby(blocks, type):
            written = map(self._block, run)
            if kind in (Chart, Card):
                yield _tag("div", *written, class_=f"{kind.__name__.lower()}s")
            else:
                yield from written

    def _block(self, block: Block) -> _Markup:
        match block:
            case Detail():
                return _tag("details", _tag("summary", block.title), *self._blocks(block.blocks))
            case Text():
                return _prose("p", block.text, class_="quiet" if block.quiet else None)
            case Code():
                return _tag("pre", _Markup("\n".join(map(_text, block.lines))))
            case Bullets():
                return _tag("ul", *(_prose("li", item) for item in block.items))
            case Card():
                return _card(block)
        self.has_charts |= isinstance(block, Chart)
        written = _chart(block) if isinstance(block, Chart) else _table(block)
        if (size := len(written.encode())) > self.room / 3:
            name = block.title or "A table"
            return self._block(Text(f"{name}: too large for this page; the JSON has all.", True))
        self.room -= size
        return written


def _card(card: Card) -> _Markup:
    figure = card.figure
    return _tag(
        "div",
        _tag("h3", card.title),
        _tag("strong", figure.text),
        figure.aside and _tag("small", figure.aside),
        card.remark and _tag("p", card.remark),
        class_=f"card {figure.tone}",
        data_hint=figure.hint or figure.note,
    )


def _chart(chart: Chart) -> _Markup:
    assert chart.drawing
    spec = chart.drawing()
    about = spec["usermeta"]
    keys = [
        _tag("span", _tag("i", style=f"background:{colour}"), label)
        for label, colour in about["legend"]
    ]
    data = _Markup(msgspec.json.encode(spec).decode().replace("<", "\\u003c"))
    caption = " ".join(part for part in (chart.caption, about["note"]) if part)
    return _tag(
        "figure",
        _tag("h3", chart.title),
        _tag("div", *keys, class_="legend") if keys else None,
        _tag("div", class_="plot", role="img", aria_label=chart.title),
        _tag("script", data, type="application/json"),
        caption and _tag("figcaption", caption),
        class_="wide" if chart.wide else None,
    )


def _table(table: Table) -> _Markup:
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
        header = _tag("th", title, class_=kind)
        columns.append([header, *(_cell(cell, kind, width) for cell in cells)])
    head, *body = (_tag("tr", *row) for row in zip(*columns, strict=True))
    layout = {"table": True, "stacked": asides > 3, "long": len(rows) > 24}
    return _tag(
        "div",
        table.title and _tag("h3", table.title),
        _tag("div", _tag("table", _tag("thead", head), _tag("tbody", *body))),
        *(_tag("p", line, class_="quiet") for line in footnotes),
        class_=" ".join(name for name, applies in layout.items() if applies),
    )


def _cell(cell: Cell, kind: str | None, width: int) -> _Markup:
    """Values that are paired with asides all take `width` characters, so that both line up."""
    text = cell.text if cell.tone == "neutral" else _tag("b", cell.text, class_=cell.tone)
    return _tag(
        "td",
        _bars(cell.bars) if len(cell.bars) else None,
        _tag("span", text, style=f"--w:{width}") if width else text,
        cell.mark and _tag("sup", cell.mark),
        cell.aside and _tag("small", cell.aside),
        class_=kind,
        data_hint=cell.hint or cell.note,
    )


def _bars(heights: Sequence[float]) -> _Markup:
    top = max(heights) or 1
    path = "".join(
        f"M{at}.5 20v-{max(20 * height / top, 1):.0f}"
        for at, height in enumerate(heights)
        if height > 0
    )
    box = f"0 0 {len(heights)} 20"
    return _tag("svg", _tag("path", d=path), viewBox=box, preserveAspectRatio="none", class_="bars")
