"""A slice is a rule: one or two conditions, each a run of one feature's bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fitproof.data.features.bins import Feature
from fitproof.data.features.values import as_floats
from fitproof.data.personal import public_label
from fitproof.stats.rows import Array

_MOST_LEVELS = 250


@dataclass(frozen=True, eq=False)
class Scale:
    """A feature as rules see it: `named` bins, then the missing one, then one that no rule uses."""

    feature: Feature

    @cached_property
    def named(self) -> int:
        if (levels := self.feature.levels) is not None:
            return min(len(levels), _MOST_LEVELS)
        return self.feature.named

    @cached_property
    def codes(self) -> Array:
        if self.feature.levels is None:
            return self.feature.codes
        level = self.feature.values
        bins = np.where(level < self.named, level, self.named + 1)
        return np.where(level < 0, self.named, bins).astype(np.uint8)

    def explains(self, signals: Sequence[Array], rows: Array | slice = slice(None)) -> float:
        """How much standardised signals differ between the bins, as a z score."""
        codes = self.feature.codes[rows].astype(np.intp)
        sizes = np.bincount(codes)
        between = sum((np.bincount(codes, s) ** 2 / sizes.clip(min=1)).sum() for s in signals)
        dof = len(signals) * np.count_nonzero(sizes)
        return float((between - dof) / np.sqrt(2 * dof))


@dataclass(frozen=True)
class Condition:
    """The bins from `start` up to, but not including, `stop`."""

    scale: Scale
    start: int
    stop: int

    def holds(self, codes: Array) -> Array:
        return (codes >= self.start) & (codes < self.stop)

    def holds_in(self, frame: pl.DataFrame) -> Array:
        """The same for any rows, whether they were binned or not."""
        feature = self.scale.feature
        column = frame[feature.name]
        if self.start == self.scale.named:
            return column.is_null().to_numpy()
        if feature.levels is not None:
            return column.cast(pl.String).eq_missing(feature.levels[self.start]).to_numpy()
        values, (low, high) = as_floats(column), self._ends
        below = values < high if feature.points is None and high < np.inf else values <= high
        return (values >= low) & below

    def __str__(self) -> str:
        feature = self.scale.feature
        if self.start == self.scale.named:
            return f"{feature.name} is missing"
        if feature.levels is not None:
            level = public_label(feature.levels[self.start], feature.personal, self.start)
            return f"{feature.name} = {level}"
        (low, high), show = self._ends, feature.show
        if low == high:
            return f"{feature.name} = {feature.labels[self.start]}"
        if high == np.inf:
            return f"{feature.name} >= {show(low)}"
        upper = f"{feature.name} {'<' if feature.points is None else '<='} {show(high)}"
        return upper if low == -np.inf else f"{show(low)} <= {upper}"

    @property
    def _ends(self) -> tuple[float, float]:
        """The lower end is included, and so is the upper one where the bins are single values."""
        edges, points = self.scale.feature.edges, self.scale.feature.points
        assert edges is not None
        if points is not None and self.stop - self.start == 1:
            return points[self.start], points[self.start]
        uppers = edges if points is None else points
        low = edges[self.start - 1] if self.start else -np.inf
        return low, uppers[self.stop - 1] if self.stop < self.scale.named else np.inf


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]

    @cached_property
    def sampled(self) -> Array:
        """Which of the binned rows it holds for."""
        return np.logical_and.reduce([each.holds(each.scale.codes) for each in self.conditions])

    def holds_in(self, frame: pl.DataFrame) -> Array:
        return np.logical_and.reduce([each.holds_in(frame) for each in self.conditions])

    def joined(self, other: "Rule") -> "Rule | None":
        """Both as one, if they are ranges of the same feature that meet."""
        low, high, *more = sorted(self.conditions + other.conditions, key=lambda each: each.start)
        meet = low.scale is high.scale and high.start <= low.stop and high.start < low.scale.named
        if more or not (meet and low.scale.feature.ordered):
            return None
        return Rule((Condition(low.scale, low.start, max(low.stop, high.stop)),))

    @property
    def columns(self) -> list[str]:
        return [each.scale.feature.name for each in self.conditions]

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))
