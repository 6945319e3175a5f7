"""A column's histogram in one period, which adds up over rows, and how rows are counted into it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.features.values import kind_of
from fitproof.drift.columns import FIRST, HIGH, LOW, NEW, RARE, UNREADABLE, WIDTH, Column
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.rows import Array, Groups, take, weighted

MOST_EXAMPLES = 20
_COARSE = 10
_SAMPLED = 1_000  # rows of each group, in which a repeated value is sought


@dataclass(frozen=True, eq=False)
class Histogram:
    """`counts` are weighted. `strays` of them lie outside the rest of the reference."""

    counts: Array
    squared_weight: float = 0.0
    strays: float = 0.0
    moments: Array = field(default_factory=lambda: np.zeros(3))  # of numbers, from the first edge
    extremes: tuple[float, float] = (np.inf, -np.inf)  # of the values out of range
    examples: dict[str, int] = field(default_factory=dict)  # new or unreadable values
    absent: bool = False  # the column itself
    as_text: bool = False  # numbers that all read well, but were stored as text
    repeats: dict[str, float] | None = None  # of values without a bin of their own, the most first

    def __add__(self, other: "Histogram") -> "Histogram":
        return total([self, other])

    @cached_property
    def rows_per_weight(self) -> float:
        """How many independent rows a unit of weight is worth (Kish)."""
        return float(self.counts.sum() / self.squared_weight) if self.squared_weight else 1.0

    @property
    def rows(self) -> float:
        """The effective number of rows."""
        return float(self.counts.sum()) * self.rows_per_weight

    @cached_property
    def shares(self) -> Array:
        """Each bin's share of the cells that hold a value."""
        return shares_of(self.counts)

    @property
    def pile(self) -> float:
        """The weight of the most repeated value. NaN where that was not counted."""
        return np.nan if self.repeats is None else max(self.repeats.values(), default=0.0)

    def part(self, counts: Array, squared_weight: float) -> "Histogram":
        """That of some of the rows. A repeated value may fill them, as a day's weather does."""
        size = counts.sum()
        repeats = self.repeats and {value: min(n, size) for value, n in self.repeats.items()}
        strays = self.strays * size / self.counts.sum()
        return Histogram(counts, squared_weight, strays, repeats=repeats)


def mean_and_sd(column: Column, histogram: Histogram) -> tuple[float | None, float | None]:
    mass, first, second = histogram.moments
    if column.edges is None or not mass:
        return None, None
    variance = max(second / mass - (first / mass) ** 2, 0)
    return float(column.edges[0] + first / mass), float(variance**0.5)


def shares_of(counts: Array) -> Array:
    held = counts * (np.arange(WIDTH) >= LOW)
    return held / np.maximum(held.sum(-1, keepdims=True), 1e-300)


def coarse_bins(usual: Histogram, ordered: bool) -> Array:
    """Each bin's place among the reference's deciles, or its commonest categories and the rest."""
    places = np.minimum(np.arange(WIDTH), FIRST + _COARSE)
    if ordered:
        deciles = (usual.shares.cumsum() - usual.shares / 2) * _COARSE
        places[LOW:] = FIRST + deciles[LOW:].astype(int).clip(max=_COARSE - 1)
    return places


def coarsened(counts: Array, usual: Histogram, ordered: bool) -> Array:
    """Counts (last axis) in those `coarse_bins`."""
    return counts @ np.eye(FIRST + _COARSE + 1)[coarse_bins(usual, ordered)]


def stack(histograms: Sequence[Sequence[Histogram]]) -> tuple[Array, Array]:
    """The counts of a grid of histograms, and the `rows_per_weight` of each."""
    counts = np.array([[each.counts for each in row] for row in histograms])
    squares = np.array([[each.squared_weight for each in row] for row in histograms])
    return counts, np.nan_to_num(divide(counts.sum(-1), squares), nan=1)


def total(histograms: Sequence[Histogram]) -> Histogram:
    repeats = [each.repeats for each in histograms if each.repeats is not None]
    least, most = zip(*(each.extremes for each in histograms), strict=True)
    return Histogram(
        np.sum([each.counts for each in histograms], axis=0),
        sum(each.squared_weight for each in histograms),
        sum(each.strays for each in histograms),
        np.sum([each.moments for each in histograms], axis=0),
        (min(least), max(most)),
        _commonest([each.examples for each in histograms]),
        any(each.absent for each in histograms),
        any(each.as_text for each in histograms),
        _commonest(repeats) if repeats else None,
    )


def _commonest(counts: list[dict[str, Any]]) -> dict[str, Any]:
    summed = sum((Counter(each) for each in counts if each), Counter[str]())
    return dict(summed.most_common(MOST_EXAMPLES))


def members_of(groups: Groups) -> list[Array]:
    """The rows of each group, by number even where one group holds them all."""
    return [np.arange(len(groups.codes))[m] if isinstance(m, slice) else m for m in groups.members]


@dataclass(frozen=True, eq=False)
class Counting:
    """The groups and weights under which rows are counted."""

    groups: Groups
    mass: Array | None = None
    squared_mass: Array | None = None

    @classmethod
    def of(cls, dataset: Dataset, groups: Groups | None = None) -> "Counting":
        squared = None if dataset.mass is None else weighted(dataset.mass, dataset.weight)
        return cls(groups or Groups.whole(len(dataset)), dataset.mass, squared)

    @cached_property
    def _members(self) -> list[Array]:
        return members_of(self.groups)

    @cached_property
    def _slots(self) -> Array:
        return self.groups.codes * np.intp(WIDTH)

    @cached_property
    def _squares(self) -> list[float]:
        return self.groups.sum(self.squared_mass).astype(float).tolist()

    def histograms(self, column: Column, values: pl.Series | None) -> tuple[Array, list[Histogram]]:
        """Each row's bin, and each group's histogram. `values` is None for an absent column."""
        if values is None:
            codes, histograms = self.histograms(column, pl.Series().clear(len(self.groups.codes)))
            # Its cells are not empty ones, from which an estimator may have learnt something.
            return codes + UNREADABLE, [replace(histogram, absent=True) for histogram in histograms]
        codes, numbers = column.read(values)
        counts = np.bincount(self._slots + codes, self.mass, len(self.groups) * WIDTH)
        counts = counts.astype(float).reshape(-1, WIDTH)
        moments = self._moments(column, numbers, counts)
        retyped = numbers is not None and not column.holds_text and kind_of(values) == "category"
        retyped = retyped and not counts[:, UNREADABLE].any()
        histograms, unseen = [], counts[:, column.unseen].sum(1).tolist()
        for group, (bins, strays) in enumerate(zip(counts, unseen, strict=True)):
            fields: dict[str, Any] = {"as_text": bool(retyped and bins[LOW:].any())}
            fields["repeats"] = self._repeats(group, values, codes, numbers)
            if strays or bins[UNREADABLE]:
                fields |= _oddities(column, self._members[group], values, codes, numbers)
            squares = self._squares[group]
            histograms.append(Histogram(bins, squares, strays, moments[group], **fields))
        return codes, histograms

    @cached_property
    def _samples(self) -> list[tuple[Array, Array]]:
        """Some rows of each group, with weights that add up to the group's."""
        samples, masses = [], self.groups.sum(self.mass)
        for rows, mass in zip(self._members, masses, strict=True):
            rows = rows[sample_rows(len(rows), _SAMPLED)]
            weight = np.ones(len(rows)) if self.mass is None else self.mass[rows]
            samples.append((rows, weight * mass / (weight.sum() or 1)))
        return samples

    def _repeats(
        self, group: int, values: pl.Series, codes: Array, numbers: Array | None
    ) -> dict[str, float]:
        """The number or rare category that a group repeats most, which no bin would show."""
        rows, weight = self._samples[group]
        unbinned = codes[rows] == RARE if numbers is None else codes[rows] >= LOW
        rows = rows[unbinned]
        keys = values.gather(rows).hash().to_numpy() if numbers is None else numbers[rows]
        ordered = np.sort(keys)
        if not (ordered[1:] == ordered[:-1]).any():
            return {}
        _, places, copies = np.unique(keys, return_inverse=True, return_counts=True)
        weights = np.bincount(places, weight[unbinned]) * (copies > 1)
        row = int(rows[(places == weights.argmax()).argmax()])
        value = values[row] if numbers is None else float(numbers[row])
        return {str(value)[:80]: float(weights.max())}

    def _moments(self, column: Column, numbers: Array | None, counts: Array) -> Array:
        if numbers is None or column.edges is None:
            return np.zeros((len(counts), 3))
        offsets, weight = numbers - column.edges[0], counts.sum(1)
        if counts[:, [*range(LOW), *column.unseen]].any() or np.ptp(column.edges) > 1e150:
            unusable = ~(np.abs(offsets) < 1e150)
            offsets[unusable] = 0
            weight -= self._sum(weighted(unusable, self.mass))
        first = weighted(offsets, self.mass)
        return np.column_stack([weight, self._sum(first), self._sum(first * offsets)])

    @cached_property
    def _starts(self) -> Array:
        return np.append(0, np.flatnonzero(np.diff(self.groups.codes)) + 1)

    def _sum(self, values: Array) -> Array:
        """Rows usually come in long runs of one period, which add up fastest as such."""
        if len(self._starts) > len(values) / 50:
            return self.groups.sum(values)
        sums = np.add.reduceat(values, self._starts, dtype=float)
        return np.bincount(self.groups.codes[self._starts], sums, len(self.groups))


def as_reference(
    counting: Counting, column: Column, values: pl.Series
) -> tuple[Array, list[Histogram]]:
    """Histograms whose strays are the rows that the other periods would not have foreseen."""
    codes, histograms = counting.histograms(column, values)
    groups, rows = counting.groups, np.flatnonzero(_far_out(column, codes, histograms))
    lone = rows[_lone(column, values.gather(rows), groups.codes[rows])] if len(rows) else rows
    strays = np.bincount(groups.codes[lone], take(counting.mass, lone), len(groups))
    return codes, [
        replace(each, strays=max(float(weight), each.strays))  # infinities are strays already
        for each, weight in zip(histograms, strays, strict=True)
    ]


def _lone(column: Column, values: pl.Series, group: Array) -> Array:
    """The values that only their own group has, or that lie beyond the range of all the others."""
    if column.edges is None:
        frame, groups = pl.DataFrame({"value": values, "group": group}), pl.col("group")
        return frame.select((groups.min() == groups.max()).over("value")).to_series().to_numpy()
    numbers = values.cast(pl.Float64, strict=False).to_numpy()
    lone = np.zeros(len(numbers), bool)
    for side in (numbers, -numbers):
        others = side[group != group[side.argmax()]]
        lone |= side > others.max(initial=-np.inf)
    return lone


def _far_out(column: Column, codes: Array, histograms: list[Histogram]) -> Array:
    """The rows that could be strays, which are few: most bins are filled by every period."""
    periods = np.sum([histogram.counts > 0 for histogram in histograms], axis=0)
    periods[:LOW] = 0
    if column.edges is None:
        doubtful = periods == 1
        doubtful[-1] = True
    else:
        shared = np.flatnonzero(periods > 1)
        doubtful = periods > 0
        if len(shared):
            doubtful[shared[0] + 1 : shared[-1]] = False
    return doubtful.take(codes)


def _oddities(
    column: Column, rows: Array, values: pl.Series, codes: Array, numbers: Array | None
) -> dict[str, Any]:
    """The `examples` and `extremes` of some rows' histogram."""
    bins, odd = codes[rows], NEW if column.edges is None else UNREADABLE
    cells = values.gather(rows[(bins == odd) | (bins == UNREADABLE)][:2000])
    fields: dict[str, Any] = {"examples": _commonest([Counter(str(cell)[:80] for cell in cells)])}
    if numbers is not None and len(outside := numbers[rows[(bins == LOW) | (bins == HIGH)]]):
        fields["extremes"] = float(outside.min()), float(outside.max())
    return fields
