"""What was known of each series at each cutoff: its baselines and its scales.

A series and a step make one integer key, so that every look-up is a search of one sorted array.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.stats.arrays import distinct, divide
from fitproof.stats.rows import Array

_STEPS = 2**32  # the keys of one series lie within this many of each other


def key_of(series: Array, step: Array) -> Array:
    """Steps may be negative, where a cutoff precedes every time."""
    keys = series * _STEPS
    keys += step
    keys += _STEPS // 2
    return keys


def factorized(values: Array) -> tuple[Array, Array]:
    """The distinct values, and each value's place among them. A run is looked up only once."""
    heads, lengths = _runs(values)
    unique, places = np.unique(heads, return_inverse=True)
    return unique, np.repeat(places, lengths)


def numbered(parts: list[Array]) -> list[Array]:
    """Each part's values numbered as they first appear, so that grouped rows need no sorting."""
    heads, lengths = zip(*map(_runs, parts), strict=True)
    _, first, places = np.unique(np.concatenate(heads), return_index=True, return_inverse=True)
    codes = np.split(first.argsort().argsort()[places], np.cumsum([*map(len, heads)])[:-1])
    return list(map(np.repeat, codes, lengths))


def _runs(values: Array) -> tuple[Array, Array]:
    starts = np.append(0, 1 + np.flatnonzero(values[1:] != values[:-1]))
    return values[starts], np.diff(starts, append=len(values))


@dataclass(frozen=True, eq=False)
class Outcomes:
    """At most one outcome for each series and step, in the order of their keys."""

    keys: Array
    values: Array

    @classmethod
    def of(cls, keys: Array, values: Array, source: str) -> Self:
        if np.isnan(values).any():
            keys, values = keys[~np.isnan(values)], values[~np.isnan(values)]
        if (keys[1:] > keys[:-1]).all():
            return cls(keys, values)
        order = np.argsort(keys, kind="stable")
        keys, values = keys[order], values[order]
        again = np.append(False, keys[1:] == keys[:-1])
        if (again[1:] & (values[1:] != values[:-1])).any():
            raise InputError(
                f"Several rows of {source} share a time but not an outcome, so they are not one "
                "series. Name the columns that tell the series apart with --series."
            )
        return cls(keys[~again], values[~again])

    def at(self, keys: Array) -> Array:
        """NaN where there is none."""
        if not len(self.keys):
            return np.full(len(keys), np.nan)
        place = np.searchsorted(self.keys, keys)
        values = self.values.take(place, mode="clip")
        values[self.keys.take(place, mode="clip") != keys] = np.nan
        return values

    def joined(self, other: "Outcomes") -> "Outcomes":
        """With another's outcomes, for keys that these lack."""
        if not len(other.keys):
            return self
        places = np.searchsorted(self.keys, other.keys)
        return Outcomes(
            np.insert(self.keys, places, other.keys), np.insert(self.values, places, other.values)
        )

    def changes(self, lag: int) -> Array:
        """Each outcome less that of `lag` steps earlier; NaN where there was none."""
        change = np.empty(len(self.keys))
        broken = np.ones(len(change), bool)  # by a gap or a new series
        gap = np.subtract(self.keys[lag:], self.keys[:-lag], out=change[lag:].view(np.int64))
        np.not_equal(gap, lag, out=broken[lag:])
        np.subtract(self.values[lag:], self.values[:-lag], out=change[lag:])
        index = np.flatnonzero(broken)
        change[index] = self.values[index] - self.at(self.keys[index] - lag)
        return change


@dataclass(frozen=True, eq=False)
class Past:
    """The outcomes up to each of some `cutoffs`, which are sorted keys."""

    outcomes: Outcomes
    cutoffs: Array

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        keys = self.outcomes.keys
        first = np.searchsorted(keys, self.cutoffs // _STEPS * _STEPS)
        return first, np.searchsorted(keys, self.cutoffs, "right")

    def last_value(self) -> Array:
        start, end = self._bounds
        last = np.full(len(end), np.nan)
        last[end > start] = self.outcomes.values[end[end > start] - 1]
        return last

    def mean(self) -> Array:
        start, end = self._bounds
        return divide(self._total(self.outcomes.values), end - start)

    def scales(self, season: int) -> tuple[Array, Array]:
        """The mean absolute and squared change over a season; NaN where there was no change."""
        change = self.outcomes.changes(season)
        unpaired = np.flatnonzero(np.isnan(change))
        change[unpaired] = 0
        start, end = self._bounds
        pairs = end - start - (np.searchsorted(unpaired, end) - np.searchsorted(unpaired, start))
        absolute = divide(self._total(np.abs(change, out=change)), pairs)
        squared = divide(self._total(np.square(change, out=change)), pairs)
        return np.where(absolute > 0, absolute, np.nan), np.where(squared > 0, squared, np.nan)

    def _total(self, values: Array) -> Array:
        """Sums run within a series, or a large one would take the digits of a small one."""
        start, end = self._bounds
        edges = distinct(np.concatenate([[0], start, end]))
        edges = edges[edges < len(values)]
        if not len(edges):
            return np.zeros(len(end))
        pieces = pl.DataFrame(
            {
                "series": self.outcomes.keys[edges] // _STEPS,
                "sum": np.add.reduceat(values, edges),
            }
        )
        running = pieces.select(pl.col("sum").cum_sum().over("series")).to_series().to_numpy()
        return np.where(end > start, running[np.searchsorted(edges, end) - 1], 0)
