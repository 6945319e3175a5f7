"""The arrays that every statistic reads."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
TaskKind: TypeAlias = Literal["binary", "multiclass", "regression"]


@dataclass(frozen=True)
class Task:
    """What is predicted. Classes are coded by position; a binary task's positive class is 1."""

    kind: TaskKind
    classes: tuple[str, ...] = ()
    ordered: bool = False
    categorical = False

    # What a sample showed of numbers. Another sample of the same task may differ in these.
    skewed: bool = field(default=False, compare=False)  # counts, or skewed or zero-heavy amounts
    signed: bool = field(default=False, compare=False)  # some outcome is below 0
    floor: float = field(default=0.0, compare=False)  # a deviance's stand-in for a prediction of 0

    def rows(self, *arrays: Any) -> "Rows":
        return Rows(self, *arrays)


@dataclass(frozen=True, eq=False)
class Rows:
    """Outcomes beside one model's predictions.

    `target` and `prediction` hold class codes, or float64 for regression. `score` has shape (rows,)
    for a binary task and (rows, classes) otherwise.
    """

    task: Task
    target: Array
    prediction: Array
    score: Array | None = None
    weight: Array | None = None
    built_in: bool = False  # the predictions are those of a built-in baseline
    extra: dict[str, Array] = field(default_factory=dict)  # a task's further per-case arrays

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that the target's codes stand for; none where it is not one code a case."""
        return self.task.classes

    def __len__(self) -> int:
        return len(self.target)

    def take(self, index: Array | slice) -> "Rows":
        arrays = (self.target, self.prediction, self.score, self.weight)
        target, prediction, score, weight = (take(array, index) for array in arrays)
        extra = take_each(self.extra, index)
        return Rows(self.task, target, prediction, score, weight, self.built_in, extra)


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
