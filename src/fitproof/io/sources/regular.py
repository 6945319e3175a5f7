"""A large CSV file in which each line is one row of data, so that columns can be read alone.

Its bytes are checked first. Any doubt leaves the file to `delimited`, which reads every cell and
words every message.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.io.parsing.missing import PADDING
from fitproof.io.reading import Reading
from fitproof.io.sources import delimited, grid, lines
from fitproof.io.sources.arrow import regrouped
from fitproof.io.sources.columnar import Columnar
from fitproof.io.sources.part import Part, Types
from fitproof.io.sources.text import Text
from fitproof.parallel import in_parallel
from fitproof.stats.rows import Array

BLOCK = 3_500_000  # bytes; larger ones cost page faults, and a file of one gains nothing
_HEAD = 1 << 16


class Irregular(Exception):
    """The file has something besides a header and rows of data, one on each line."""


class Csv(Columnar):
    """Each block of the file starts with the line feed before its first row."""

    def __init__(self, path: Path, name: str, reading: Reading) -> None:
        self.path, self.name = path, name
        try:
            columns = self._open(reading)
            heights = in_parallel(self._count_rows, self.blocks, BLOCK, f"Checking {name}")
        except (InputError, OSError, UnicodeError, pl.exceptions.PolarsError):
            raise Irregular from None
        self.starts = np.cumsum([0, *heights])
        super().__init__(name, dict.fromkeys(columns, pl.String), sum(heights))
        self.positions = {column: str(at) for at, column in enumerate(columns)}
        if grid.may_sum_up(self._parse(self._bytes(self.blocks[-1])).tail(100).collect()):
            raise Irregular

    def read(self, columns: list[str]) -> pl.DataFrame:
        return self.read_as(dict.fromkeys(columns, pl.String))

    def read_as(self, types: Types) -> pl.DataFrame:
        return self._read(self.blocks, types, f"Reading {self.name}")

    def part(self) -> Part:
        return replace(super().part(), read_as=self.read_as)

    def head(self, columns: list[str], rows: int) -> pl.DataFrame:
        blocks = self.blocks[: self.starts.searchsorted(rows)]
        return self._read(blocks, dict.fromkeys(columns, pl.String), most=rows).head(rows)

    def batches(self, columns: list[str], rows: int) -> Iterator[pl.DataFrame]:
        step, types = 1 + rows * len(self.blocks) // self.height, dict.fromkeys(columns, pl.String)
        runs = (self.blocks[at : at + step] for at in range(0, len(self.blocks), step))
        return regrouped((self._read(run, types) for run in runs), rows)

    def _open(self, reading: Reading) -> list[str]:
        """Settle the dialect, the blocks and the notes from the file's start. Gives the names."""
        with self.path.open("rb") as file:
            first = Text(self.name, file.read(BLOCK) + file.readline(BLOCK), last=False)
            dialect = delimited.sniff(first, reading)
            if dialect is None or dialect.spaced or first.count_lines() is None:
                raise Irregular
            file.seek(0)
            header = b"".join(file.readline() for _ in range(dialect.header_lines))
            rows = file.readline() + file.readline() + file.read(_HEAD) + file.readline()
            end = file.seek(max(0, self.path.stat().st_size - _HEAD))
            end += len(file.read().rstrip(b"\r\n"))
            cuts = [len(header) - 1]
            while file.seek(cuts[-1] + BLOCK) + len(file.readline(BLOCK)) < end - _HEAD:
                cuts.append(file.tell() - 1)
        head, _ = delimited.read_block(Text(self.name, header + rows, last=False), dialect)
        first_row = dialect.header_row + 1
        if not head.height or head.row(0) != first_row or len(head.columns) < len(dialect.names):
            raise Irregular
        self.dialect, self.blocks = dialect, list(pairwise([*cuts, end]))
        self.about = {name: getattr(head, name) for name in ("untyped", "separator", "notes")}
        self.about |= {"first_row": first_row}
        return head.columns

    def _bytes(self, block: tuple[int, int]) -> bytes:
        with self.path.open("rb", buffering=0) as file:
            file.seek(block[0])
            return file.read(block[1] - block[0])

    def _parse(self, data: bytes, types: Types | None = None) -> pl.LazyFrame:
        """The columns are named by position, and are text unless they have one of the `types`."""
        return pl.scan_csv(
            data,
            has_header=False,
            separator=self.dialect.separator,
            quote_char='"' if b'"' in data else None,
            skip_lines=1,
            schema={**self.dialect.schema, **(types or {})},
        )

    def _read(
        self,
        blocks: list[tuple[int, int]],
        types: Types,
        step: str | None = None,
        most: int | None = None,
    ) -> pl.DataFrame:
        placed = {self.positions[column]: dtype for column, dtype in types.items()}
        # Polars codes text faster after parsing than during it.
        floats = {at: dtype for at, dtype in placed.items() if dtype.is_float()}

        def read(block: tuple[int, int]) -> pl.DataFrame:
            query = self._parse(self._bytes(block), floats).select(*placed).slice(0, most)
            return pl.DataFrame([c.cast(placed[c.name]) for c in query.collect(engine="in-memory")])

        frame = pl.concat(in_parallel(read, blocks, BLOCK, step))
        frame.columns = list(types)
        return frame

    def _count_rows(self, block: tuple[int, int]) -> int:
        """How many lines a block has, if each is a row of data as wide as the header."""
        data = self._bytes(block)
        if not data.isascii():
            data.decode()
        codes, names = np.frombuffer(data, np.uint8), self.dialect.names
        if (ends := lines.whole_rows(data, self.dialect.separator, len(names))) is None:
            raise Irregular
        firsts, lasts = ends
        doubtful = self._may_be_no_data(codes, firsts, 0)
        doubtful[doubtful] = self._may_be_no_data(codes, lasts[doubtful], -1)
        if doubtful.any():
            chosen = codes[doubtful.repeat(np.diff(firsts, append=len(codes) + 1))]
            rows = self._parse(chosen.tobytes() + b"\n").collect()
            if grid.tidy(self.name, names, rows, 1, 0, 1, last=False).height < doubtful.sum():
                raise Irregular
        return len(firsts)

    def _may_be_no_data(self, codes: Array, at: Array, side: int) -> Array:
        """Which lines start (`side` 0) or end (-1) as a blank row or a second header could."""
        name = self.dialect.names[side].strip(PADDING)
        marks = [*PADDING, '"', self.dialect.separator, name]
        possible = np.full(256, not name)
        possible[[mark.encode()[side] for mark in marks if mark]] = True
        inward = (codes.take(at, mode="clip") == lines.QUOTE) * (side or 1)
        return possible[codes.take(at + inward, mode="clip")]
