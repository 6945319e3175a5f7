"""TREC's run and qrels files, which have fields between spaces and no header."""

import re
from collections.abc import Iterable

import polars as pl

from fitproof.errors import InputError
from fitproof.io.sources.part import Part
from fitproof.io.sources.text import Text
from fitproof.results.notes import Note, notes_with

HEAD = 4096  # bytes
_START = r"^\s*(?P<query>\S+)\s+{}\s+(?P<item>\S+)\s+"
_LINES = {
    "run": _START + r"\d+\s+(?P<score>\S+)\s+\S+\s*$",
    "qrels": _START + r"(?P<relevance>-?\d+)\s*$",
}


def kind_of(head: bytes, name: str) -> str | None:
    """Which of the two the first lines belong to, if either. Their second field marks them."""
    lines = [line for line in head.decode("utf-8-sig", "replace").splitlines() if line.strip()]
    mark = r"[Q\d.]+" if "qrel" in name.lower() else "Q?0"  # some qrels number their rounds
    for kind, pattern in _LINES.items():
        if lines and all(re.match(pattern.format(mark), line) for line in lines[:2]):
            return kind
    return None


def open_trec(text: Text, kind: str) -> Part:
    lines = pl.Series([text.data.decode("utf-8-sig")]).str.split("\n").explode()
    filled = lines.str.contains(r"\S").arg_true()
    fields = lines[filled].str.extract_groups(_LINES[kind].format(r"\S+")).struct.unnest()
    rows = filled.to_numpy().astype(int) + text.lines_before + 1
    if (faulty := fields["query"].is_null()).any():
        form = "query Q0 item rank score tag" if kind == "run" else "query 0 item relevance"
        raise InputError(
            f"Line {rows[faulty.arg_true()[0]]:,} of {text.name} does not fit a TREC {kind} file. "
            f'Write it as "{form}".'
        )
    notes = [*text.notes, Note(f"{text.name} is a TREC {kind} file.", "trec")]
    return Part.of(fields, name=text.name, rows=rows, untyped=True, notes=notes)


def is_trec(notes: Iterable[str]) -> bool:
    """Whether the table with these notes was read from TREC files."""
    return any(notes_with(notes, "trec"))
