"""Where an order puts the relevant items of each query. No metric depends on the others."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fitproof.parallel import in_parallel
from fitproof.stats.rows import Array

_BLOCK = 100_000  # rows whose working arrays fit in the processor's cache


@dataclass(frozen=True, eq=False)
class Hits:
    """The ties that hold a relevant item, from the top of each list. An untied item is a tie of 1.

    A query's ties are next to each other.
    """

    query: Array
    above: Array  # how many items rank higher
    size: Array
    relevant: Array  # how many of its items are
    gain: Array  # their total

    @classmethod
    def of(cls, query: Array, above: Array, size: Array, gain: Array) -> "Hits":
        """From an entry for each relevant item, in the same order."""
        starts = np.flatnonzero(changes(query) | changes(above))
        if len(starts) == len(query):
            return cls(query, above, size, np.ones(len(query), int), gain)
        relevant, gain = np.diff(starts, append=len(query)), np.add.reduceat(gain, starts)
        return cls(query[starts], above[starts], size[starts], relevant, gain)

    def take(self, index: Array) -> "Hits":
        fields = (self.query, self.above, self.size, self.relevant, self.gain)
        return Hits(*(values[index] for values in fields))

    @cached_property
    def first(self) -> "Hits":
        """The highest of each query."""
        return self.take(np.flatnonzero(changes(self.query)))

    @cached_property
    def earlier(self) -> Array:
        """How many relevant items rank higher."""
        before = self.relevant.cumsum() - self.relevant
        return before - np.maximum.accumulate(before * changes(self.query))


@dataclass(frozen=True, eq=False)
class Lists:
    """Rows of items, each with the code of its query and a gain, which is 0 if not relevant."""

    query: Array
    gain: Array
    count: int  # of queries
    best: dict[int, Array] = field(default_factory=dict)  # the ideal order's DCG, by depth

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.query, minlength=self.count)

    @cached_property
    def relevant_rows(self) -> Array:
        return np.flatnonzero(self.gain > 0)

    @cached_property
    def relevant(self) -> "Lists":
        rows = self.relevant_rows
        return Lists(self.query[rows], self.gain[rows], self.count)

    @cached_property
    def ideal(self) -> Hits:
        return self.relevant.ranked(self.relevant.gain)

    def lengths(self, scores: Array) -> Array:
        """How many items each query has with a score."""
        return self.sizes - np.bincount(self.query[np.isnan(scores)], minlength=self.count)

    def highest(self, scores: Array) -> Array:
        """Each query's highest score, or NaN if it has none."""
        highest = np.full(self.count, np.nan)
        np.fmax.at(highest, self.query, scores)
        return highest

    def ranked(self, scores: Array) -> Hits:
        """In the order of falling scores. An item whose score is NaN is not on the list."""

        def place(block: tuple[Array, Array | slice]) -> tuple[Array, ...]:
            queries, rows = block
            keys = -scores[rows].reshape(len(queries), -1)
            width = keys.shape[1]
            order = (keys.argsort() + np.arange(0, keys.size, width)[:, None]).ravel()
            keys, gain = keys.ravel()[order], self.gain[rows][order]
            at = np.flatnonzero((gain > 0) & ~np.isnan(keys))
            begins = changes(keys)
            begins[::width] = True
            start, end = at, at + 1
            if not begins.all():
                starts = np.append(np.flatnonzero(begins), len(keys))
                tie = begins.cumsum(dtype=np.int32)[at]
                start, end = starts[tie - 1], starts[tie]
            row = at // width
            return queries[row], start - row * width, end - start, gain[at]

        nothing = (np.empty(0, int),) * 4
        placed = in_parallel(place, self._blocks, len(scores))
        return Hits.of(*map(np.concatenate, zip(nothing, *placed, strict=True)))

    def shuffled(self, listed: Array, lengths: Array) -> Hits:
        """With all the `listed` rows of a query tied, which stands for a random order."""
        query, gain = self.relevant.query, self.relevant.gain
        is_listed = listed[self.relevant_rows]
        relevant, gain = (np.bincount(query, w, self.count) for w in (is_listed, gain * is_listed))
        every = Hits(np.arange(self.count), 0 * lengths, lengths, relevant.astype(int), gain)
        return every.take(np.flatnonzero(relevant))

    @cached_property
    def _blocks(self) -> list[tuple[Array, Array | slice]]:
        """Queries with equally many rows, and those rows, so that they sort as one matrix."""
        in_order = (self.query[1:] >= self.query[:-1]).all()
        by_query = None if in_order else self.query.argsort()
        starts, by_size = self.sizes.cumsum() - self.sizes, self.sizes.argsort(kind="stable")
        blocks: list[tuple[Array, Array | slice]] = []
        for alike in np.split(by_size, np.flatnonzero(changes(self.sizes[by_size]))[1:]):
            if not (size := self.sizes[alike[0]]):
                continue
            for queries in np.array_split(alike, min(len(alike), len(alike) * size // _BLOCK + 1)):
                first, end = starts[queries[0]], starts[queries[-1]] + size
                rows: Array | slice = slice(first, end)
                if end - first > len(queries) * size:
                    rows = (starts[queries, None] + np.arange(size)).ravel()
                blocks.append((queries, rows if by_query is None else by_query[rows]))
        return blocks


def changes(values: Array) -> Array:
    """Which values differ from the one before. The first does."""
    changes = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes
