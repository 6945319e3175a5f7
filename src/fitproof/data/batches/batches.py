"""A source that can be read again and again, a batch of rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fitproof.data.batches.dealing import Dealt, spans
from fitproof.io.limits import Size
from fitproof.io.reading import Reading
from fitproof.io.sources.part import Part
from fitproof.progress import announce
from fitproof.stats.rows import Array

STREAM_BITS = 40  # a row's place is the number of its stream, then its index in that

Summary = TypeVar("Summary")  # anything that can be added up


@dataclass(frozen=True)
class Batch:
    parts: list[Part]
    start: int  # the place of its first row

    def __len__(self) -> int:
        return sum(part.height for part in self.parts)

    def split(self, index: Array) -> Iterator[tuple[Part, Array]]:
        """Each part's share of the rows at a sorted `index`, and their index in the batch."""
        first = 0
        for part in self.parts:
            low, high = np.searchsorted(index, [first, first + part.height])
            if low < high:
                yield part.take(index[low:high] - first), index[low:high]
            first += part.height


def gathered(parts: Iterable[Part], rows: int, stream: int = 0) -> Iterator[Batch]:
    """Parts, with the small ones joined into batches of about `rows`."""
    held, height, start = list[Part](), 0, stream << STREAM_BITS
    for part in parts:
        if part.height:
            held.append(part)
        height += part.height
        if 2 * height > rows:
            yield Batch(held, start)
            held, height, start = [], 0, start + height
    if held:
        yield Batch(held, start)


@dataclass(frozen=True)
class Batches(ABC):
    name: str
    size: Size  # of one row, where their number is not known
    batch_rows: int

    @abstractmethod
    def reduce(
        self, fold: Callable[[Iterator[Batch]], Summary], step: str, columns: Sequence[str] | None
    ) -> Summary:
        """Fold each stream of batches that have at least these columns, and add the results."""

    @abstractmethod
    def grouped(self, key: tuple[str, str], reading: Reading, stack: ExitStack) -> "Batches":
        """The same rows in batches that each hold all the rows of their keys.

        `key` is a column, or several, and the option that names it.
        """


@dataclass(frozen=True)
class Local(Batches):
    """One stream, read in this process."""

    read: Callable[[int, Sequence[str] | None], Iterable[Part]]

    def reduce(
        self, fold: Callable[[Iterator[Batch]], Summary], step: str, columns: Sequence[str] | None
    ) -> Summary:
        def announced() -> Iterator[Batch]:
            for batch in _ahead(self._batches(columns)):
                announce(f"{step} ({batch.start:,} rows so far)")
                yield batch

        return fold(announced())

    def grouped(self, key: tuple[str, str], reading: Reading, stack: ExitStack) -> Batches:
        announce(f"Grouping the rows by {key[1]}")
        dealt = Dealt.of(self.name, self.read(self.batch_rows, None), reading, key, stack)
        return _Grouped(self.name, self.size, self.batch_rows, self.read, dealt)

    def _batches(self, columns: Sequence[str] | None) -> Iterator[Batch]:
        return gathered(self.read(self.batch_rows, columns), self.batch_rows)


@dataclass(frozen=True)
class _Grouped(Local):
    dealt: Dealt

    def _batches(self, columns: Sequence[str] | None) -> Iterator[Batch]:
        start = 0
        for span in spans([self.dealt], self.batch_rows):
            parts = self.dealt.parts(span, columns)
            yield (batch := Batch([part for part in parts if part.height], start))
            start += len(batch)


def _ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Read each batch while the one before it is worked on."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
