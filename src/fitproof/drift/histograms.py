"""What is kept of a column in one period. It adds up over rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fitproof.drift.columns import FIRST, LOW, WIDTH, Column
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

MOST_EXAMPLES = 20
_COARSE = 10


@dataclass(frozen=True, eq=False)
class Histogram:
    """`counts` are weighted. `strays` of them lie outside the rest of the reference."""

    counts: Array
    squared_weight: float = 0.0
    strays: float = 0.0
    moments: Array = field(default_factory=lambda: np.zeros(3))  # of numbers, from the first edge
    reach: tuple[float, float] = (np.inf, -np.inf)  # the extremes of the values out of range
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

    @cached_property
    def shares(self) -> Array:
        """Each bin's share of the cells that hold a value."""
        return shares_of(self.counts)

    @property
    def pile(self) -> float:
        """The weight of the most repeated value. NaN where that was not counted."""
        return np.nan if self.repeats is None else max(self.repeats.values(), default=0.0)


def mean_and_sd(column: Column, histogram: Histogram) -> tuple[float | None, float | None]:
    mass, first, second = histogram.moments
    if column.edges is None or not mass:
        return None, None
    variance = max(second / mass - (first / mass) ** 2, 0)
    return float(column.edges[0] + first / mass), float(variance**0.5)


def shares_of(counts: Array) -> Array:
    held = counts * (np.arange(WIDTH) >= LOW)
    return held / held.sum(-1, keepdims=True).clip(min=1e-300)


def coarsened(counts: Array, usual: Histogram, ordered: bool) -> Array:
    """Counts (last axis) in the reference's deciles, or its commonest categories and the rest."""
    places = np.minimum(np.arange(WIDTH), FIRST + _COARSE)
    if ordered:
        deciles = (usual.shares.cumsum() - usual.shares / 2) * _COARSE
        places[LOW:] = FIRST + deciles[LOW:].astype(int).clip(max=_COARSE - 1)
    return counts @ np.eye(FIRST + _COARSE + 1)[places]


def stack(histograms: Sequence[Sequence[Histogram]]) -> tuple[Array, Array]:
    """The counts of a grid of histograms, and the `rows_per_weight` of each."""
    counts = np.array([[each.counts for each in own] for own in histograms])
    squares = np.array([[each.squared_weight for each in own] for own in histograms])
    return counts, np.nan_to_num(divide(counts.sum(-1), squares), nan=1)


def total(histograms: Sequence[Histogram]) -> Histogram:
    repeats = [each.repeats for each in histograms if each.repeats is not None]
    return Histogram(
        np.sum([each.counts for each in histograms], axis=0),
        sum(each.squared_weight for each in histograms),
        sum(each.strays for each in histograms),
        np.sum([each.moments for each in histograms], axis=0),
        (min(each.reach[0] for each in histograms), max(each.reach[1] for each in histograms)),
        _commonest([each.examples for each in histograms]),
        any(each.absent for each in histograms),
        any(each.as_text for each in histograms),
        _commonest(repeats) if repeats else None,
    )


def _commonest(counts: list[dict[str, Any]]) -> dict[str, Any]:
    summed = sum((Counter(each) for each in counts if each), Counter[str]())
    return dict(summed.most_common(MOST_EXAMPLES))
