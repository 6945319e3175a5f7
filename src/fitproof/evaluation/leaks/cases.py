"""The rows that a leak is looked for in, and how much it takes to call one."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.evaluation.outcome import outcome_labels
from fitproof.stats import separation as fit
from fitproof.stats.arrays import sample_rows, scramble
from fitproof.stats.intervals import wilson
from fitproof.stats.rows import Array

Form: TypeAlias = Literal[
    "copy", "transform", "category", "threshold", "bands", "missing", "dominant"
]

FEWEST_ROWS, FEWEST_IN_CLASS = 30, 5
NEARLY, EXACTLY = 0.98, 0.998  # balanced accuracies
_SURELY = 0.95  # the low end of its interval
_CHANCE = 1e-7
_GLANCE = 600  # rows that are enough to clear nearly every feature
_NEIGHBOURS = 60_000


@dataclass(frozen=True)
class Leak:
    """`strength` is a balanced accuracy or, where no classes are told apart, a rank correlation.

    For a `dominant` column it is the share of the variation that it explains. One that is not
    `certain` looks just as an honest feature does on an easy task.
    """

    column: str
    form: Form
    strength: float
    rows: Array = field(repr=False)  # of the data set: those that it was judged on
    classes: Array | None = field(default=None, repr=False)  # what it tells apart in those rows
    cuts: tuple[float, ...] = ()  # on the feature for a threshold, and otherwise on the target
    only: int | None = None  # the one class that it marks
    certain: bool = True


@dataclass(frozen=True, eq=False)
class Cases:
    """Some labelled rows, as positions in the data set and `at` the binned features."""

    dataset: Dataset
    rows: Array
    at: Array

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, index: Array) -> "Cases":
        return Cases(self.dataset, self.rows[index], self.at[index])

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Those of the outcome, which has none if it is a number."""
        return outcome_labels(self.dataset)

    @cached_property
    def target(self) -> Array:
        return self.dataset.target[self.rows]

    @cached_property
    def units(self) -> Array:
        return self.rows if self.dataset.unit is None else self.dataset.unit[self.rows]

    @cached_property
    def half(self) -> Array:
        return (scramble(self.units) & np.uint64(1)).astype(np.intp)

    @cached_property
    def glance(self) -> "Cases":
        """A few rows in no order, with the rare classes among them."""
        kinds = self.target if self.labels else np.zeros(len(self), int)
        return self.where(fit.some_of_each(kinds, _GLANCE))

    @cached_property
    def persistence(self) -> float:
        """What the outcome before leaves unexplained. A lag that does about as well is honest."""
        data, known = self.dataset, self.dataset.labelled
        keys = [key[known] for key in (data.time, data.unit, data.series) if key is not None]
        series = data.target[known][np.lexsort(keys) if keys else slice(None)]
        few = sample_rows(len(series) - 1, _NEIGHBOURS)
        before, after = fit.ranks(np.append(series[:-1][few], series[1:][few])).reshape(2, -1)
        return float(np.mean((after - before) ** 2) / 2 / after.var()) if np.ptp(after) else 1.0

    def judge(
        self, name: str, form: Form, guess: Array, classes: Array, least: float = NEARLY
    ) -> Leak | None:
        """A leak, if the guess is right often enough, and on too many units for that to be luck."""
        right, sizes = fit.recalls(guess, classes, FEWEST_IN_CLASS)
        if len(right) < 2 or right.mean() < least:
            return None
        # Rows that a fitted threshold parts without a miss may, if they are few, be merely easy.
        enough = form != "threshold" or (len(self) >= 100 and min(sizes) >= 10)
        if not (right.min() == 1 and enough) and wilson(right, sizes)[0].mean() < _SURELY:
            return None
        units = np.bincount(classes).tolist()
        if self.dataset.unit is not None:
            units = [len(np.unique(self.units[classes == code])) for code in range(len(units))]
        luck = sum(math.lgamma(n + 1) for n in units) - math.lgamma(sum(units) + 1)
        if luck > math.log(_CHANCE) or sum(units) < FEWEST_IN_CLASS * len(right):
            return None
        return Leak(name, form, float(right.mean()), self.rows, classes)
