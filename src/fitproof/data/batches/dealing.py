"""Rows dealt to temporary files by a key, so that those which share it can be read together."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import polars as pl

from fitproof.io.files import writing
from fitproof.io.reading import Reading
from fitproof.io.sources.frames import among
from fitproof.io.sources.part import Part
from fitproof.io.table import Table
from fitproof.stats.rows import Array

_BUCKETS = 1024


@dataclass(frozen=True)
class Dealt:
    """A source's parts on disk, each sorted by the bucket of its rows' keys."""

    name: str
    reading: Reading
    pieces: list[tuple[Part, Path, Array]]  # with the row at which each bucket starts

    @classmethod
    def of(
        cls,
        name: str,
        parts: Iterable[Part],
        reading: Reading,
        key: tuple[str, str],
        stack: ExitStack,
    ) -> Self:
        """`key` is a column and the option that names it. The files last as long as the `stack`."""
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="fitproof-")))
        pieces: list[tuple[Part, Path, Array]] = []
        for part in (part for part in parts if part.height):
            table = Table(name, [part], reading)
            hashes = table.hashes(table.find(*key)).fill_null(0).to_numpy()
            buckets = (hashes >> 54).astype(np.uint16)
            ordered = part.take(order := buckets.argsort(kind="stable"))
            cells = [*ordered.read(part.columns), pl.Series(ordered.rows)]
            frame = pl.DataFrame([values.alias(str(at)) for at, values in enumerate(cells)])
            with writing(path := folder / f"{len(pieces)}.parquet"):
                frame.write_parquet(path, compression="lz4", row_group_size=20_000)
            bare = replace(part, read=lambda columns: [], read_head=None, rows=None, pandas=None)
            pieces.append((bare, path, buckets[order].searchsorted(np.arange(_BUCKETS + 1))))
        return cls(name, reading, pieces)

    def parts(self, span: slice, columns: Iterable[str] | None = None) -> list[Part]:
        """The rows of a span of buckets, with these columns or all."""
        low, high, _ = span.indices(_BUCKETS)
        parts = []
        for part, path, starts in self.pieces:
            names = among(part.columns, columns)
            places = [*map(part.columns.index, names), len(part.columns)]
            stored = pl.scan_parquet(path, glob=False).select(map(str, places))
            frame = stored[starts[low] : starts[high]].collect()
            *cells, rows = frame
            named = pl.DataFrame(list(map(pl.Series.alias, cells, names)))
            read = Part.of(named, name="").read
            parts.append(
                replace(part, columns=names, height=len(rows), read=read, rows=rows.to_numpy())
            )
        return parts

    def table(self, span: slice) -> Table:
        return Table(self.name, self.parts(span), self.reading)


def spans(sources: list[Dealt], rows: int) -> list[slice]:
    """Runs of buckets with about so many rows in all, and some rows of every source."""
    before = np.array([sum(starts for _, _, starts in source.pieces) for source in sources])
    cuts = [0]
    for cut in range(1, _BUCKETS):
        held, left = before[:, cut] - before[:, cuts[-1]], before[:, -1] - before[:, cut]
        if held.all() and left.all() and held.sum() >= rows and 2 * left.sum() >= rows:
            cuts.append(cut)
    return list(map(slice, cuts, [*cuts[1:], _BUCKETS]))
