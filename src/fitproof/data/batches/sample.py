"""A sample that is the same on every run: the rows, or the whole units, with the lowest hashes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from fitproof.data.batches.batches import STREAM_BITS, Batch, Batches
from fitproof.data.batches.opening import Scaling
from fitproof.io.reading import Reading
from fitproof.io.sources.part import Part
from fitproof.io.table import Table
from fitproof.stats.arrays import distinct, scramble
from fitproof.stats.rows import Array

FEWEST_UNITS = 200  # with fewer whole units, some rows of many units say more


@dataclass(frozen=True)
class Sample:
    name: str
    parts: list[Part]
    position: Array  # each row's index in the source
    unit: str | None  # the column whose units are whole
    headers: list[Part]  # a row of each file, with the file's notes

    def table(self, reading: Reading, more: list[Part]) -> Table:
        table = Table(self.name, self.parts + more, reading)
        files = Table(self.name, self.headers, reading) if self.headers else None
        table.notes, table.files = (files.notes, files.files) if files else ([], [])
        return table


def draw(
    batches: Batches,
    options: Scaling,
    key: str | Sequence[str] | None,
    seed: int,
    fewest: int = FEWEST_UNITS,
) -> Sample:
    """A sample of the rows, in whole units if their `key` is given and `fewest` of them fit."""
    unit = key if key is None or isinstance(key, str) else ",".join(key)
    most, rows = options.rows_of_sample(batches.size), batches.size.rows
    reading = Reading(na_values=options.na_values)

    def lowest_of(margin: float) -> _Lowest:
        """Where the rows were counted, no stream need keep hashes too high for the sample."""
        return _Lowest(most, min(2**64 - 1, 2**64 * int(margin * most + 1000) // rows))

    # The rows of text are only estimated, and units differ in size.
    empty = _Drawn(lowest_of(2 if batches.size.text else 1.02), lowest_of(2))
    fold = partial(_fold, batches.name, reading, empty, partial(_by_place, unit, seed))
    drawn = batches.reduce(fold, "Sampling", None)
    lowest = drawn.units.trimmed()
    if len(distinct(lowest.hashes)) < fewest and (not unit or lowest.ceiling < 2**64 - 1):
        lowest, unit = drawn.rows.trimmed(), None
    return drawn.sample(batches.name, lowest, unit)


def draw_alike(
    batches: Batches, reading: Reading, key: list[str], columns: list[str], most: int
) -> Sample:
    """Up to `most` rows, drawn so that those which agree in the `key` are in or out together."""
    empty = _Drawn(_Lowest(most, 2**64 - 1), _Lowest(0, 0))
    fold = partial(_fold, batches.name, reading, empty, partial(_by_content, key))
    drawn = batches.reduce(fold, "Looking for repeated rows", columns)
    return drawn.sample(batches.name, drawn.rows.trimmed(), None)


@dataclass(frozen=True)
class _Lowest:
    """The rows whose hashes are under a ceiling, which falls until at most `most` are left."""

    most: int
    ceiling: int
    pieces: tuple[tuple[Part, Array, Array], ...] = ()  # rows, their hashes and their places

    @property
    def hashes(self) -> Array:
        return np.concatenate([np.empty(0, np.uint64), *(hashed for _, hashed, _ in self.pieces)])

    def __add__(self, other: "_Lowest") -> "_Lowest":
        both = _Lowest(self.most, min(self.ceiling, other.ceiling), self.pieces + other.pieces)
        held = sum(part.height for part, _, _ in both.pieces)
        return both.trimmed() if held > 1.3 * self.most else both

    def plus(self, batch: Batch, hashes: Array) -> "_Lowest":
        kept = batch.split(np.flatnonzero(hashes < np.uint64(self.ceiling)))
        pieces = tuple((part, hashes[index], batch.start + index) for part, index in kept)
        return self + replace(self, pieces=pieces)

    def trimmed(self) -> "_Lowest":
        ceiling, hashes = self.ceiling, self.hashes
        if len(hashes) > self.most:
            ceiling = min(ceiling, int(np.partition(hashes, self.most)[self.most]))
        pieces = tuple(
            (part.take(index) if len(index) < part.height else part, hashed[index], places[index])
            for part, hashed, places in self.pieces
            if len(index := np.flatnonzero(hashed < np.uint64(ceiling)))
        )
        return _Lowest(self.most, ceiling, pieces)


@dataclass
class _Drawn:
    rows: _Lowest
    units: _Lowest
    sizes: Counter[int] = field(default_factory=Counter)  # by stream
    headers: dict[str, Part] = field(default_factory=dict)

    def __add__(self, other: "_Drawn") -> "_Drawn":
        sums = (self.rows + other.rows, self.units + other.units, self.sizes + other.sizes)
        return _Drawn(*sums, self.headers | other.headers)

    def sample(self, name: str, lowest: _Lowest, unit: str | None) -> Sample:
        places = np.concatenate([np.empty(0, int), *(places for _, _, places in lowest.pieces)])
        sizes = [self.sizes[stream] for stream in range(max(self.sizes, default=0))]
        position = np.cumsum([0, *sizes])[places >> STREAM_BITS] + places % 2**STREAM_BITS
        parts = [part for part, _, _ in lowest.pieces]
        return Sample(name, parts, position, unit, list(self.headers.values()))


def _fold(
    name: str,
    reading: Reading,
    empty: _Drawn,
    lots: Callable[[Table, int], list[Array]],
    batches: Iterator[Batch],
) -> _Drawn:
    """`lots` gives the hashes of a batch's rows, and then those of any units."""
    drawn = _Drawn(empty.rows, empty.units)
    for batch in batches:
        of_rows, *of_units = lots(Table(name, batch.parts, reading), batch.start)
        drawn.rows = drawn.rows.plus(batch, of_rows)
        if of_units:
            drawn.units = drawn.units.plus(batch, *of_units)
        drawn.sizes[batch.start >> STREAM_BITS] += len(batch)
        for part in batch.parts:
            if part.file:
                header = drawn.headers.setdefault(part.name, part.take(np.arange(1)))
                header.notes += part.notes
    return drawn


def _by_place(unit: str | None, seed: int, table: Table, start: int) -> list[Array]:
    table.inspect(table.columns[0])
    keys = [start + np.arange(len(table))]
    if unit:
        keys.append(table.hashes(table.find(unit, "--unit")).fill_null(0).to_numpy())
    return [scramble(each, seed) for each in keys]


def _by_content(key: list[str], table: Table, start: int) -> list[Array]:
    hashes = np.zeros(len(table), np.uint64)
    for column in filter(table.has, key):
        values = table.raw(table.find(column, "--features")).alias("")
        common = pl.Float64 if values.dtype.is_numeric() else pl.String  # files may differ
        values = values if values.dtype.is_temporal() else values.cast(common)
        hashes = scramble(hashes ^ values.hash().to_numpy())
    return [hashes]
