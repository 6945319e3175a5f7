"""What a report holds, in any format. It follows from the result alone."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module

from fitproof.commands import COMMANDS
from fitproof.data.task import kind_names, task_named
from fitproof.report import tables
from fitproof.report.document import (
    Block,
    Bullets,
    Cell,
    Chart,
    Chooser,
    Command,
    Detail,
    Section,
    Table,
    Text,
    View,
)
from fitproof.results.findings import SEVERITIES, Finding
from fitproof.results.phrases import counted, listing, quoted
from fitproof.results.result import Result, Tone

SEVERITY_TONES: dict[str, Tone] = {"error": "bad", "warning": "unsure", "info": "neutral"}
_STATUS_TONES: dict[str, Tone] = {"flagged": "unsure", "skipped": "neutral", "passed": "good"}
_MARKS = [sign * times for times in (1, 2) for sign in "*†‡§"]
_OTHER_MARK = "¶"  # shared by the notes beyond those
_LONGEST_COMMAND = 10_000
_NOUNS = {"Metric": "metrics", "Segment": "segments", "Period": "periods", "Class": "classes"}


def subject(result: Result) -> str:
    """What was looked at: "flights.parquet, 27,564 rows"."""
    used, kind = result.rows.get("used"), result.about.get("task")
    cases = task_named(kind).cases if kind and kind in kind_names() else "rows"
    parts = [result.about.get("data"), used and counted(used, "row", cases)]
    return ", ".join(str(part) for part in parts if part)


def findings(result: Result, most: int) -> tuple[list[Finding], str | None]:
    """The most severe findings, and a sentence on the rest."""
    ranked = sorted(result.findings, key=lambda finding: SEVERITIES.index(finding.severity))
    return ranked[:most], _part(most, len(ranked), "findings") if len(ranked) > most else None


def sections(result: Result) -> list[Section]:
    """The evidence, as the command's page lays it out, or else the bare estimates."""
    if command := COMMANDS.get(result.command):
        pages = import_module(f"fitproof.{command.package}.pages")
        return list(getattr(pages, f"{result.command}_page")(result))
    return [Section("Estimates", [tables.estimates(result.estimates)], main=True)]


def closing(result: Result) -> list[Section]:
    """What was checked, which rows were used, what was assumed, and how to do it again."""
    alike: dict[tuple[str, str], list[str]] = {}
    for status in _STATUS_TONES:
        for check in (check for check in result.checks if check.status == status):
            alike.setdefault((status, check.reason or ""), []).append(check.code)
    checks: list[list[str | Cell]] = []
    for (status, reason), codes in alike.items():
        why = f": {reason}" if reason else ""
        checks.append([Cell(status, tone=_STATUS_TONES[status]), ", ".join(codes) + why])
    table = Table(["Outcome", "Checks"], checks, labels=2)
    return [
        Section("Checks", [table], intro=check_counts(result)),
        Section("Data and settings", [Bullets(notes(result))]),
        Section("How this was made", list(_origin(result))),
    ]


def goal(result: Result) -> str | None:
    return result.about["origin"]["goal"] if "origin" in result.about else None


def _origin(result: Result) -> Iterator[Block]:
    if not (origin := result.about.get("origin")):  # results of 0.1.0 have none
        return
    stated = origin["goal"] or 'none was given to this run ("goal" in fitproof.toml).'
    yield Bullets([f"Goal: {stated}", f"Made by fitproof {origin['version']}."])
    inputs = [[each["name"], each["fingerprint"], each["basis"]] for each in origin["inputs"]]
    yield Table(["Input", "Fingerprint", "Taken over"], inputs, labels=3)
    if len(origin["command"]) > _LONGEST_COMMAND:
        yield Text("The command that makes it again is too long for this page; the JSON has it.")
    else:
        yield from (Text("To make it again, from the same folder:"), Command(origin["command"]))


def check_counts(result: Result) -> str:
    statuses = [check.status for check in result.checks]
    counts = [f"{statuses.count(name)} {name}" for name in _STATUS_TONES if name in statuses]
    return f"{listing(counts)}."


def notes(result: Result) -> list[str]:
    """The count of rows, then every inference and default."""
    counts = [
        f"{count:,} {name}"
        if name in ("read", "used")
        else f"{count:,} left out ({name.replace('_', ' ')})"
        for name, count in result.rows.items()
    ]
    speeds = [
        f"{quoted(model)} predicted about {float(f'{speed:.1g}'):,.0f} rows a second here."
        for model, speed in result.about.get("rows_per_second", {}).items()
    ]
    rows = [f"Rows: {', '.join(counts)}."] if counts else []
    return [*rows, *result.notes, *speeds]


def pruned(document: Iterable[Section], without: tuple[type, ...] = ()) -> list[Section]:
    """The sections that still hold something once empty blocks, and some kinds, are gone.

    Without `Chooser`, each control gives way to the view that it starts at.
    """
    kept = (replace(section, blocks=pruned_blocks(section.blocks, without)) for section in document)
    return [section for section in kept if section.blocks]


def fitted(table: Table, most: int) -> tuple[list[list[Cell]], list[str]]:
    """At most `most` rows as cells, and the lines that go under them."""
    kept = table.rows[-most:] if table.latest else table.rows[:most]
    rows = [[Cell(c) if isinstance(c, str) else c for c in row] for row in kept]
    places: dict[str, dict[str, None]] = {}
    for row in rows:
        for cell in row:
            if cell.note:
                places.setdefault(cell.note, {})[row[0].text] = None
    marks = dict(zip(places, _MARKS, strict=False))
    lines = [f"{mark} {note} ({listing(places[note], most=2)})" for note, mark in marks.items()]
    if len(places) > len(marks):
        others = counted(len(places) - len(marks), "other note")
        lines.append(f"{_OTHER_MARK} {others}, in the JSON")
    for row in rows:
        row[:] = [replace(c, mark=marks.get(c.note, _OTHER_MARK)) if c.note else c for c in row]
    if (total := max(table.total, len(table.rows))) > len(rows):
        noun = _NOUNS.get(table.header[0], "rows")
        lines.append(_part(len(rows), total, noun, "the last " if table.latest else ""))
    return rows, lines


def _part(shown: int, total: int, noun: str, which: str = "") -> str:
    return f"Showing {which}{shown:,} of {total:,} {noun}."


def pruned_blocks(blocks: Iterable[Block], without: tuple[type, ...] = ()) -> list[Block]:
    kept: list[Block] = []
    for block in blocks:
        if isinstance(block, Detail):
            block = replace(block, blocks=pruned_blocks(block.blocks, without))
        if not _holds_something(block):
            continue
        if not isinstance(block, without):
            kept.append(block)
        elif isinstance(block, Chooser):
            kept += _at_rest(block, without)
    return kept


def named(view: View) -> str:
    return f"{view.label} ({view.mark})" if view.mark else view.label


def _at_rest(control: Chooser, without: tuple[type, ...]) -> Iterator[Block]:
    """A control's first view, and then its marked views, folded."""
    first = control.views[control.start]
    if blocks := pruned_blocks(first.blocks(), without):
        yield from (Text(f"{control.title}: {named(first)}"), *blocks)
    marked = (view for view in control.views if view.mark and view is not first)
    folded = (Detail(f"{control.title}: {named(view)}", list(view.blocks())) for view in marked)
    yield from pruned_blocks(folded, without)


def _holds_something(block: Block) -> bool:
    match block:
        case Table(rows=held) | Bullets(items=held) | Detail(blocks=held) | Chooser(views=held):
            return bool(held)
        case Chart():
            return block.drawing is not None
    return True
