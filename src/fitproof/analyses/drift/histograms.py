"""What is kept of a column in one period. It adds up over rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fitproof.analyses.drift.columns import LOW, WIDTH, Column
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

MOST_EXAMPLES = 20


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

    def __add__(self, other: "Histogram") -> "Histogram":
        return total([self, other])

    @cached_property
    def worth(self) -> float:
        """How many independent rows a unit of weight is worth (Kish)."""
        return float(self.counts.sum() / self.squared_weight) if self.squared_weight else 1.0

    @cached_property
    def shares(self) -> Array:
        """Each bin's share of the cells that hold a value."""
        return shares_of(self.counts)


def mean_and_sd(column: Column, histogram: Histogram) -> tuple[float | None, float | None]:
    mass, first, second = histogram.moments
    if column.edges is None or not mass:
        return None, None
    variance = max(second / mass - (first / mass) ** 2, 0)
    return float(column.edges[0] + first / mass), float(variance**0.5)


def shares_of(counts: Array) -> Array:
    held = counts * (np.arange(WIDTH) >= LOW)
    return held / held.sum(-1, keepdims=True).clip(min=1e-300)


def stack(histograms: Sequence[Sequence[Histogram]]) -> tuple[Array, Array]:
    """The counts of a grid of histograms, and the `worth` of each."""
    counts = np.array([[each.counts for each in own] for own in histograms])
    squares = np.array([[each.squared_weight for each in own] for own in histograms])
    return counts, np.nan_to_num(divide(counts.sum(-1), squares), nan=1)


def total(histograms: Sequence[Histogram]) -> Histogram:
    examples = sum((Counter(each.examples) for each in histograms if each.examples), Counter[str]())
    return Histogram(
        np.sum([each.counts for each in histograms], axis=0),
        sum(each.squared_weight for each in histograms),
        sum(each.strays for each in histograms),
        np.sum([each.moments for each in histograms], axis=0),
        (min(each.reach[0] for each in histograms), max(each.reach[1] for each in histograms)),
        dict(examples.most_common(MOST_EXAMPLES)),
        any(each.absent for each in histograms),
        any(each.as_text for each in histograms),
    )
