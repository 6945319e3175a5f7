"""One file and the reader that it needs. Its first bytes say more about that than its name does."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from fitproof.io import limits
from fitproof.io.reading import Reading
from fitproof.io.sources import (
    compression,
    delimited,
    frames,
    records,
    regular,
    text,
    trec,
    workbook,
)
from fitproof.io.sources.columnar import Columnar, Delta, Feather, Parquet
from fitproof.io.sources.part import Part, unreadable

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "CSV"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), "Feather"),
    **dict.fromkeys((".jsonl", ".ndjson"), "JSON Lines"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
}
_SIGNATURES = {
    b"PAR1": "Parquet",
    b"ARROW1": "Feather",
    b"\xff\xff\xff\xff": "Feather",
    compression.ZIP: "xlsx",
    b'{"': "JSON Lines",
    b'[{"': "JSON Lines",
}
_HEAD = 1 << 20

Narrowing = Callable[[dict[str, Any]], dict[str, Any]]  # from a schema to a part of it


def suffix(path: Path) -> str:
    """The ending, less that of any compression."""
    path = Path(path.name.lower())
    return Path(path.stem).suffix if path.suffix in compression.ENDINGS else path.suffix


@dataclass
class File:
    """A file, or the folder of a Delta Lake table."""

    path: Path
    name: str
    constants: dict[str, str] = field(default_factory=dict)  # from folders such as day=2026-01-31
    reading: Reading = field(default_factory=Reading)

    @cached_property
    def format(self) -> str | None:
        """None for an empty file."""
        if self.path.is_dir():
            return "Delta Lake"
        with compression.opened(self.path, self.name) as (file, _):
            start, ending = file.read(8), suffix(Path(str(getattr(file, "name", ""))))
        ending = ending or suffix(self.path)
        for signature, name in _SIGNATURES.items():
            if start.startswith(signature):
                return name
        if FORMATS.get(ending) == "Parquet":  # a damaged one
            return "Parquet" if start else None
        is_json = ending in (".jsonl", ".ndjson", ".json", ".eval")
        return ("JSON Lines" if is_json else "CSV") if start else None

    def narrow(self, kept: Narrowing) -> None:
        """Leave out of a typed table's schema what is not `kept`."""
        if self._typed:
            self._typed.schema = kept(self._typed.schema)

    @cached_property
    def size(self) -> limits.Size:
        """Counted in typed tables, judged from the first lines of text, and else nothing."""
        with unreadable(self.name, ValueError, NotImplementedError):
            if self._typed:
                return self._typed.size
        start, length = compression.head(self.path, self.name, _HEAD)
        whole = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"[")  # these cannot be cut at lines
        if self.format in (None, "xlsx") or start.startswith(whole) or b"\n" not in start:
            return limits.Size(0, 1)
        lines = start.count(b"\n")
        columns = 1 + max(map(start.count, b",;\t|")) // lines
        return limits.Size(int(length / len(start) * lines), columns, int(length))

    def parts(
        self, rows: int | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[Part]:
        """The whole file, or about `rows` at a time, with at least these `columns`."""
        with unreadable(self.name):
            for part in self._read(rows if rows and self.size.rows else None, columns):
                part.file = self.path
                part.constants = {k: v for k, v in self.constants.items() if k not in part.columns}
                yield part

    @cached_property
    def columnar(self) -> Columnar | None:
        """The file as a table whose columns can be read alone, if they can."""
        if self.format != "CSV":
            return self._typed
        if not (self._is_packed or self._trec_kind) and self.path.stat().st_size > regular.BLOCK:
            with suppress(regular.Irregular):
                return regular.Csv(self.path, self.name, self.reading)
        return None

    def _read(self, rows: int | None, columns: Sequence[str] | None) -> Iterator[Part]:
        name, reading = self.name, self.reading
        if self.format is None:
            yield Part.of(pl.DataFrame(), name=name)
        elif self.format == "xlsx":
            yield workbook.open_workbook(compression.read(self.path, name), name, reading)
        elif table := self.columnar:
            with unreadable(name, ValueError, NotImplementedError):
                wanted = frames.among(table.schema, columns)
                yield from table.parts(wanted, rows) if rows else [table.part()]
        else:
            blocks = text.blocks(self.path, name, rows and rows * self.size.text // self.size.rows)
            if kind := self._trec_kind:
                yield from (trec.open_trec(block, kind) for block in blocks)
            elif self.format == "CSV":
                yield from delimited.open_delimited(blocks, reading)
            else:
                yield from map(records.open_records, blocks)

    @cached_property
    def _trec_kind(self) -> str | None:
        with compression.opened(self.path, self.name) as (file, _):
            return trec.kind_of(file.read(trec.HEAD), self.name)

    @property
    def _is_packed(self) -> bool:
        with compression.opened(self.path, self.name) as (file, stored):
            return file is not stored

    @cached_property
    def _typed(self) -> Columnar | None:
        if self.format == "Delta Lake":
            return Delta(self.path, self.name)
        if self.format not in ("Parquet", "Feather"):
            return None
        source = compression.read(self.path, self.name) if self._is_packed else self.path
        with unreadable(self.name, ValueError, NotImplementedError):
            return (Parquet if self.format == "Parquet" else Feather)(source, self.name)
