"""What was known of each series at each cutoff: its baselines and its scales.

A series and a step make one integer key, so that every look-up is a search of one sorted array.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fitproof.data.series import FEWEST_SERIES, not_one_series
from fitproof.engine.dependence import BLOCKS
from fitproof.stats.arrays import distinct, divide
from fitproof.stats.rows import Array
from fitproof.stats.time_series import power, slow_power

_STEP_BITS = 32  # the rest of a key is its series


def key_of(series: Array, step: Array) -> Array:
    """Steps may be negative, where a cutoff precedes every time."""
    keys = series << _STEP_BITS
    keys += step
    keys += 1 << _STEP_BITS - 1
    return keys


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
        order = np.argsort(keys)
        keys, values = keys[order], values[order]
        again = np.append(False, keys[1:] == keys[:-1])
        if (again[1:] & (values[1:] != values[:-1])).any():
            raise not_one_series(source)
        return cls(keys[~again], values[~again])

    def at(self, keys: Array) -> Array:
        """NaN where there is none. Only a key that follows a gap in its series needs a search."""
        if not len(self.keys):
            return np.full(len(keys), np.nan)
        place = self._origins.take(keys >> _STEP_BITS, mode="clip") + keys
        values = self.values.take(place, mode="clip")
        missed = np.flatnonzero(self.keys.take(place, mode="clip") != keys)
        place = np.searchsorted(self.keys, keys[missed]).clip(max=len(self.keys) - 1)
        values[missed] = np.where(self.keys[place] == keys[missed], self.values[place], np.nan)
        return values

    @cached_property
    def _origins(self) -> Array:
        """For each series, the place of its first outcome less its key."""
        series = np.arange(1 + (self.keys[-1] >> _STEP_BITS))
        first = np.searchsorted(self.keys, series << _STEP_BITS)
        return first - self.keys[first]

    def joined(self, keys: Array, values: Array, source: str) -> tuple["Outcomes", Array]:
        """With the outcomes of some rows, for keys that these lack; and which rows disagree."""
        stated = self.at(keys)
        revised, new = np.abs(stated - values) > 1e-6 * np.abs(stated), np.isnan(stated)
        if not new.any():
            return self, revised
        later = Outcomes.of(keys[new], values[new], source)
        places = np.searchsorted(self.keys, later.keys)
        both = (
            np.insert(self.keys, places, later.keys),
            np.insert(self.values, places, later.values),
        )
        return Outcomes(*both), revised

    def changes(self, lag: int) -> tuple[Array, Array]:
        """Each outcome less that of `lag` steps earlier, or 0; and an index of where none was."""
        change = np.empty(len(self.keys))
        broken = np.ones(len(change), bool)  # by a gap or a new series
        gap = np.subtract(self.keys[lag:], self.keys[:-lag], out=change[lag:].view(np.int64))
        np.not_equal(gap, lag, out=broken[lag:])
        np.subtract(self.values[lag:], self.values[:-lag], out=change[lag:])
        index = np.flatnonzero(broken)
        mended = self.values[index] - self.at(self.keys[index] - lag)
        change[index] = np.where(unpaired := np.isnan(mended), 0, mended)
        return change, index[unpaired]

    def scale_error(self, season: int, last_step: int) -> float:
        """The relative standard error that the series' scales share, as of a step.

        A calm or a wild stretch of history moves them all. With many series, what is each one's
        own is left out, since intervals over series already hold it.
        """
        change, unpaired = self.changes(season)
        series, step = self.keys >> _STEP_BITS, self.keys & (1 << _STEP_BITS) - 1
        used = step <= key_of(np.zeros(1, np.int64), np.array(last_step))
        used[unpaired] = False
        used &= np.bincount(series, np.abs(change) * used)[series] > 0
        series, step, size = series[used], step[used], np.abs(change[used])
        if not len(step) or (span := np.ptp(step) + 1) < 2:
            return 0.0
        totals, pairs = np.bincount(series, size), np.bincount(series)
        influence = (size / totals[series] - 1 / pairs[series]) / np.count_nonzero(pairs)
        blocks = min(span, BLOCKS)
        by_time = np.bincount((step - step.min()) * blocks // span, influence)
        variance = blocks * slow_power(power(by_time), beyond=True)[0]
        if np.count_nonzero(pairs) >= FEWEST_SERIES:
            variance -= influence @ influence
        return float(np.sqrt(max(variance, 0)))


class Past:
    """The outcomes up to each of some `cutoffs`, which are sorted keys."""

    def __init__(self, outcomes: Outcomes, cutoffs: Array) -> None:
        self.outcomes = outcomes
        self.start = np.searchsorted(outcomes.keys, cutoffs >> _STEP_BITS << _STEP_BITS)
        self.end = np.searchsorted(outcomes.keys, cutoffs, "right")
        self.count = self.end - self.start
        edges = distinct(np.concatenate([[0], self.start, self.end]))
        self.edges = edges[edges < len(outcomes.keys)]  # of the pieces that totals are made of

    def last_value(self) -> Array:
        last = np.full(len(self.end), np.nan)
        last[self.count > 0] = self.outcomes.values[self.end[self.count > 0] - 1]
        return last

    def mean(self) -> Array:
        return divide(self._total(self.outcomes.values), self.count)

    def deviation(self) -> Array:
        squares = divide(self._total(np.square(self.outcomes.values)), self.count)
        return np.sqrt((squares - self.mean() ** 2).clip(min=0))

    def scales(self, season: int) -> tuple[Array, Array]:
        """The mean absolute and squared change over a season; NaN where there was no change."""
        change, unpaired = self.outcomes.changes(season)
        pairs = self.count - np.subtract(*np.searchsorted(unpaired, [self.end, self.start]))
        absolute = divide(self._total(np.abs(change, out=change)), pairs)
        squared = divide(self._total(np.square(change, out=change)), pairs)
        return np.where(absolute > 0, absolute, np.nan), np.where(squared > 0, squared, np.nan)

    def _total(self, values: Array) -> Array:
        """Sums run within a series, or a large one would take the digits of a small one."""
        if not len(self.edges):
            return np.zeros(len(self.end))
        sums, back = np.add.reduceat(values, self.edges), 1
        series = self.outcomes.keys[self.edges] >> _STEP_BITS
        while (same := series[back:] == series[:-back]).any():  # a running sum, by doubling
            sums[back:] += np.where(same, sums[:-back], 0)
            back *= 2
        return np.where(self.count > 0, sums[np.searchsorted(self.edges, self.end) - 1], 0)
