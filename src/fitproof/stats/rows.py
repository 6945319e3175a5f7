"""The arrays that every statistic reads."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

EXPOSURE = "exposure"  # in `extra`: the time or volume over which each row's numbers are totals


@dataclass(frozen=True, eq=False)
class Rows:
    """Outcomes beside one model's predictions.

    With `classes`, `target` and `prediction` hold their codes, and `score` has shape (rows,) for
    the positive class or else (rows, classes). Without, they hold whatever a metric's terms read.
    """

    target: Array
    prediction: Array
    score: Array | None = None
    weight: Array | None = None
    built_in: bool = False  # the predictions are those of a built-in baseline
    extra: dict[str, Array] = field(default_factory=dict)  # further arrays that a metric reads
    classes: tuple[str, ...] = ()
    has_positive: bool = False  # there are two classes, and the second is the one to detect

    def __len__(self) -> int:
        return len(self.target)

    def take(self, index: Array | slice) -> "Rows":
        return replace(
            self,
            target=self.target[index],
            prediction=self.prediction[index],
            score=take(self.score, index),
            weight=take(self.weight, index),
            extra=take_each(self.extra, index),
        )

    def per_exposure(self) -> "Rows":
        """The rows as rates, each weighted by its exposure. Without one they stay as they are."""
        extra = dict(self.extra)
        if (exposure := extra.pop(EXPOSURE, None)) is None:
            return self
        return replace(
            self,
            target=self.target / exposure,
            prediction=self.prediction / exposure,
            weight=weighted(exposure, self.weight),
            extra=extra,
        )


@dataclass(frozen=True, eq=False)
class Groups:
    """A partition of the rows: `codes[i]` is the position of row i's group in `labels`."""

    codes: Array
    labels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def whole(cls, rows: int) -> "Groups":
        return cls(np.zeros(rows, np.int8), ("",))

    def take(self, index: Array | slice) -> "Groups":
        return Groups(self.codes[index], self.labels)

    def sum(self, values: Array | None = None) -> Array:
        """The sum of `values` in each group, or its size."""
        if len(self) == 1:
            return np.array([len(self.codes) if values is None else values.sum()])
        return np.bincount(self.codes, values, len(self))

    def mean(self, values: Array, weight: Array | None = None) -> Array:
        """The weighted mean in each group; NaN where it is empty."""
        mass = self.sum(weight)
        return self.sum(weighted(values, weight)) / np.where(mass > 0, mass, np.nan)

    @cached_property
    def members(self) -> list[Array | slice]:
        """The rows of each group."""
        if len(self) == 1:
            return [slice(None)]
        narrow = self.codes.astype(np.min_scalar_type(len(self)))  # sorts by radix
        return list(np.split(np.argsort(narrow, kind="stable"), self.sum().cumsum()[:-1]))


def take(array: Array | None, index: Array | slice) -> Any:
    """Index an array that may be absent."""
    return None if array is None else array[index]


def take_each(arrays: dict[str, Array], index: Array | slice) -> dict[str, Array]:
    return {name: array[index] for name, array in arrays.items()}


def weighted(values: Array, weight: Array | None) -> Array:
    return values if weight is None else values * weight
