"""One file and the reader that it needs. Its first bytes say more about that than its name does."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from fitproof.data import limits
from fitproof.data.reading import Reading
from fitproof.data.sources import delimited, frames, records, text, workbook
from fitproof.data.sources.part import Part, printable, unreadable

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "CSV"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".jsonl", ".ndjson"), "JSON Lines"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
}


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@dataclass
class File:
    path: Path
    name: str
    constants: dict[str, str] = field(default_factory=dict)  # from folders such as day=2026-01-31

    @cached_property
    def format(self) -> str | None:
        """None for an empty file."""
        with unreadable(self.name), self.path.open("rb") as file:
            start = file.read(8)
        if not start:
            return None
        if start.startswith(b"PAR1") or FORMATS.get(self.path.suffix.lower()) == "Parquet":
            return "Parquet"
        if start.startswith(b"PK\x03\x04"):
            return "xlsx"
        is_json = suffix(self.path) in (".jsonl", ".ndjson", ".json") or start.startswith(b'{"')
        return "JSON Lines" if is_json else "CSV"

    @cached_property
    def size(self) -> limits.Size:
        """Exact for Parquet, judged from the first lines of text, and nothing for the rest."""
        with unreadable(self.name):
            if self.format == "Parquet":
                return limits.Size(self._parquet.height, len(self._parquet.columns))
            start, length = text.head(self.path, self.name)
        whole = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"[")  # these cannot be cut at lines
        if self.format in (None, "xlsx") or start.startswith(whole) or b"\n" not in start:
            return limits.Size(0, 1)
        lines = start.count(b"\n")
        columns = 1 + max(map(start.count, b",;\t|")) // lines
        return limits.Size(int(length / len(start) * lines), columns, int(length))

    def parts(
        self, reading: Reading, rows: int | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[Part]:
        """The whole file, or about `rows` at a time, with at least these `columns`."""
        with unreadable(self.name):
            for part in self._read(reading, rows if rows and self.size.rows else None, columns):
                part.file = self.path
                part.constants = {k: v for k, v in self.constants.items() if k not in part.columns}
                yield part

    def _read(
        self, reading: Reading, rows: int | None, columns: Sequence[str] | None
    ) -> Iterator[Part]:
        if self.format is None:
            yield Part.of(pl.DataFrame(), name=self.name)
        elif self.format == "xlsx":
            yield workbook.open_workbook(self.path, self.name, reading)
        elif self.format == "Parquet" and rows:
            yield from frames.streamed(frames.only(self._scan, columns), self.name, rows)
        elif self.format == "Parquet":
            yield self._parquet
        else:
            blocks = text.blocks(
                self.path, self.name, rows and rows * self.size.text // self.size.rows
            )
            if self.format == "CSV":
                yield from delimited.open_delimited(blocks, reading)
            else:
                yield from map(records.open_records, blocks)

    @cached_property
    def _scan(self) -> pl.LazyFrame:
        path = self.path.resolve()  # Polars cannot open one that is not Unicode
        source = path if printable(str(path)) == str(path) else path.read_bytes()
        return pl.scan_parquet(source, glob=False, hive_partitioning=False)

    @cached_property
    def _parquet(self) -> Part:
        scan, name = self._scan, self.name
        schema = scan.collect_schema()
        columns = schema.names()
        position = {column: at for at, column in enumerate(columns)}  # a name may pass for a regex

        def read(wanted: list[str]) -> list[pl.Series]:
            with unreadable(name):
                return scan.select(pl.nth([position[c] for c in wanted])).collect().get_columns()

        height = scan.select(pl.len()).collect().item()
        numeric = {column for column, dtype in schema.items() if dtype.is_numeric()}
        return Part(name=name, columns=columns, height=height, read=read, numeric=numeric)
