"""A result as GitHub's Markdown, for a pull request: all but the main numbers are folded."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from urllib.parse import quote

from fitproof.report import outline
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
    Table,
    Text,
)
from fitproof.results.phrases import printable
from fitproof.results.result import Result

_SIGNS = {"good": "✅ ", "unsure": "⚠️ ", "bad": "❌ ", "neutral": ""}
_MOST_ROWS = _MOST_FINDINGS = 30
# Inline markup, what would start a list, and what would turn an address into a link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#]|^[-+](?![\d.])|(?<=\d)[.)](?= )|:(?=\S)|(?<=www)\.")


def to_markdown(result: Result) -> str:
    return "\n\n".join(_paragraphs(result)) + "\n"


def _paragraphs(result: Result) -> Iterator[str]:
    verdict = result.verdict
    yield f"## {_SIGNS[verdict.tone]}{_text(verdict.headline)}"
    if verdict.sentences:
        yield _text(" ".join(verdict.sentences))
    if result.findings:
        yield "### Findings"
        yield from _findings(result)
    document = outline.sections(result) + outline.closing(result)
    for section in outline.pruned(document, without=(Chart, Card, Chooser)):
        yield from _section(section)
    yield f"<sub>{_text(f'fitproof {result.command} {outline.subject(result)}')}</sub>"


def _findings(result: Result) -> Iterator[str]:
    shown, rest = outline.findings(result, _MOST_FINDINGS)
    yield "\n".join(
        f"- **{finding.severity.capitalize()}:** {_text(f'{finding.message} {finding.advice}')} "
        f"<sub>{_text(finding.code)}</sub>"
        for finding in shown
    )
    if rest:
        yield rest


def _section(section: Section) -> Iterator[str]:
    body = _blocks([Text(section.intro), *section.blocks] if section.intro else section.blocks)
    if section.main:
        yield f"### {_text(section.title)}"
        yield from body
    else:
        yield from _folded(section.title, body)


def _folded(title: str, body: Iterable[str]) -> list[str]:
    return [f"<details><summary>{escape(printable(title))}</summary>", *body, "</details>"]


def _blocks(blocks: Sequence[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Text():
                yield f"<sub>{_text(block.text)}</sub>" if block.quiet else _text(block.text)
            case Code():
                yield "\n".join(f"    {printable(line)}" for line in block.lines)
            case Command():
                yield from _blocks([Code([block.line])])
            case Link():
                yield f"[{_text(block.text)}]({quote(block.path)})"
            case Bullets():
                yield "\n".join(f"- {_text(item)}" for item in block.items)
            case Table():
                yield from _table(block)
            case Detail():
                yield from _folded(block.title, _blocks(block.blocks))


def _table(table: Table) -> Iterator[str]:
    rows, footnotes = outline.fitted(table, _MOST_ROWS)
    rule = [":--" if column < table.labels else "--:" for column in range(len(table.header))]
    lines = [map(_text, table.header), rule, *(map(_cell, row) for row in rows)]
    if table.title:
        yield f"**{_text(table.title)}**"
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    yield from _blocks([Text(line, quiet=True) for line in footnotes])


def _cell(cell: Cell) -> str:
    text = _text(cell.text + cell.mark)
    text = f"**{text}**" if text and cell.tone != "neutral" else text
    return f"{text} ({_text(cell.aside)})" if cell.aside else text


def _text(text: str) -> str:
    """Text that stays text. A zero-width space keeps "@name" from notifying anyone."""
    return _MARKUP.sub(r"\\\g<0>", printable(text).strip()).replace("@", "@&#8203;")
