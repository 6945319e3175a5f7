"""A result in the terminal: the verdict, the main numbers, the findings and the notes."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text as Styled

from fitproof.io import files
from fitproof.options import mention
from fitproof.progress import listener
from fitproof.report import outline
from fitproof.report.document import (
    Block,
    Bullets,
    Card,
    Cell,
    Chart,
    Chooser,
    Command,
    Detail,
    Link,
    Table,
    Text,
)
from fitproof.results.phrases import listing, printable
from fitproof.results.result import Result

_STYLES = {"good": "green", "unsure": "yellow", "bad": "red", "neutral": ""}
_WIDEST, _WIDEST_LABEL, _GAP = 110, 32, 2
_MOST_FINDINGS = 20
_PAD = "\ue000"  # stands for a space that Rich must not trim; users' text cannot hold it


def show(result: Result, report: str | None = None) -> None:
    """Print a result, and where its report was written."""
    console = Console()
    console.width = min(console.width, _WIDEST)
    shown = _capture(result, console)
    if report:
        shown += f"\n\nReport: {printable(report)}"  # never wrapped, so it can be clicked
    files.show(shown.encode(console.encoding, "replace").decode(console.encoding) + "\n")


def to_text(result: Result) -> str:
    """The same without colour, in 80 columns."""
    return _capture(result, Console(width=80, color_system=None, force_jupyter=False))


@contextmanager
def progress() -> Iterator[None]:
    """While the block runs, show its announcements beside a spinner, if someone is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.live import Live
    from rich.spinner import Spinner

    spinner = Spinner("dots")
    live = Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False)

    def announce(step: str) -> None:
        spinner.update(text=_styled(step, "dim"))
        live.start()

    token = listener.set(announce)
    try:
        yield
    finally:
        listener.reset(token)
        live.stop()


def _capture(result: Result, console: Console) -> str:
    with console.capture() as capture:
        for part in _parts(result, console.width):
            console.print(part, soft_wrap=isinstance(part, Styled) and part.no_wrap)
    return "\n".join(line.rstrip() for line in capture.get().replace(_PAD, " ").splitlines())


def _parts(result: Result, width: int) -> Iterator[RenderableType]:
    verdict = result.verdict
    yield _styled(verdict.headline, f"bold {_STYLES[verdict.tone]}")
    yield from map(_styled, verdict.sentences)
    if goal := outline.goal(result):
        yield _styled(f"Goal: {goal}", "dim")
    main = [section for section in outline.sections(result) if section.main]
    for section in outline.pruned(main, without=(Chart, Card, Detail, Chooser)):
        yield from _heading(section.title)
        for position, block in enumerate(section.blocks):
            if position and isinstance(block, Table):
                yield ""
            yield from _block(block, width)
    if result.findings:
        yield from _heading("Findings")
        yield from _findings(result)
    if notes := outline.notes(result):
        yield from ("", _styled(" ".join(notes), "dim"))
    if result.checks:
        yield _styled(f"Checks: {outline.check_counts(result)}{_unchecked(result)}", "dim")


def _heading(title: str) -> list[RenderableType]:
    return ["", _styled(title, "bold underline")]


def _findings(result: Result) -> Iterator[RenderableType]:
    shown, rest = outline.findings(result, _MOST_FINDINGS)
    grid = _hanging()
    for finding in shown:
        style = _STYLES[outline.SEVERITY_TONES[finding.severity]]
        advice = _styled(f" {finding.advice}".rstrip() + f" [{finding.code}]", "dim")
        severity = Styled(finding.severity, f"bold {style}".strip())
        grid.add_row(severity, Styled.assemble(_styled(finding.message), advice))
    yield grid
    if rest:
        yield _styled(rest, "dim")


def _unchecked(result: Result) -> str:
    """The options that skipped checks lack, and why the others were skipped."""
    skipped = [check for check in result.checks if check.status == "skipped"]
    options = dict.fromkeys(mention(check.needs) for check in skipped if check.needs)
    reasons = list(dict.fromkeys(c.reason or c.code for c in skipped if not c.needs))
    text = f" More run with {listing(options)}." if options else ""
    if reasons:
        shown = [*reasons[:2], "and more"] if len(reasons) > 2 else reasons
        text += f" Some could not run: {'; '.join(shown)}."
    return text


def _block(block: Block, width: int) -> Iterator[RenderableType]:
    match block:
        case Text():
            yield _styled(block.text, "dim" if block.quiet else "")
        case Command():
            yield Styled(printable(block.line), "cyan", no_wrap=True)
        case Link():
            yield Styled(printable(f"{block.text}: {block.path}"), no_wrap=True)
        case Bullets():
            grid = _hanging()
            for item in block.items:
                grid.add_row("-", _styled(item))
            yield grid
        case Table():
            yield from _table(block, width)


def _hanging() -> Grid:
    grid = Grid.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    return grid


def _table(table: Table, width: int) -> Iterator[RenderableType]:
    """Where it is too wide, optional columns go, then asides move down, then the table splits."""
    rows, footnotes = outline.fitted(table, table.brief)
    for stacked in (False, True):
        columns = [
            _column(title, cells, words=position < table.labels, stacked=stacked)
            for position, (title, *cells) in enumerate(zip(table.header, *rows, strict=True))
        ]
        if _fit(columns, width):
            break
        if table.optional:
            fewer = replace(table, header=table.header[:-1], rows=[row[:-1] for row in table.rows])
            yield from _table(replace(fewer, optional=table.optional - 1), width)
            return
    labels, numbers = columns[: table.labels], columns[table.labels :]
    room = width - min(sum(min(_width(c), _WIDEST_LABEL) for c in labels), width // 2)
    pages: list[list[list[Styled]]] = [[]]
    for column in numbers:
        if pages[-1] and not _fit([*pages[-1], column], room):
            pages.append([])
        pages[-1].append(column)
    if table.title:
        yield _styled(table.title, "bold")
    for position, page in enumerate(pages):
        if position:
            yield ""
        yield _grid(labels, page)
    yield from (_styled(line, "dim") for line in footnotes)


def _column(title: str | Cell, cells: Sequence[Cell], words: bool, stacked: bool) -> list[Styled]:
    """A column's title and cells. Asides are padded alike, so that the values line up."""
    asides = [printable(cell.aside or "") for cell in cells]
    asides = [aside if stacked or not aside else f"({aside})" for aside in asides]
    widest = 0 if words or stacked else max(map(cell_len, asides))
    column = []
    for cell, aside in zip(cells, asides, strict=True):
        shown = _styled(cell.text + cell.mark, _STYLES[cell.tone])
        if aside or widest:
            padded = aside + _PAD * (widest - cell_len(aside))
            shown = Styled.assemble(shown, "\n" if stacked else " ", (padded, "dim"))
        column.append(shown)
    heading = _styled(str(title), "bold")
    if widest:  # it starts above the values
        heading.append(_PAD * (_width(column) - _GAP - heading.cell_len))
    return [heading, *column]


def _fit(columns: list[list[Styled]], width: int) -> bool:
    return sum(map(_width, columns)) - _GAP <= width


def _width(column: list[Styled]) -> int:
    return _GAP + max(cell_len(line) for cell in column for line in cell.plain.split("\n"))


def _grid(labels: list[list[Styled]], numbers: list[list[Styled]]) -> Grid:
    grid = Grid(box=None, padding=(0, _GAP, 0, 0), pad_edge=False, header_style="")
    for column in labels:
        grid.add_column(column[0], overflow="fold", no_wrap=_width(column) <= 16)
    for column in numbers:
        fits = _width(column) <= _WIDEST_LABEL
        grid.add_column(column[0], justify="right", overflow="fold", no_wrap=fits)
    for row in list(zip(*labels, *numbers, strict=True))[1:]:
        grid.add_row(*row)
    return grid


def _styled(text: str, style: str = "") -> Styled:
    """Users' text reaches Rich only through here, so it is never markup or control codes."""
    return Styled(printable(text), style.strip())
