"""The outcome as a typed column, for analyses that hold for every kind of task."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import Feature, bin_column
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.results.phrases import number, percent
from fitproof.stats.rows import Array

NO_OUTCOME = "a case of this task has no single outcome"


@dataclass(frozen=True, eq=False)
class OutcomeColumn:
    """`values` are numbers or, where there are `labels`, positions among those."""

    name: str
    values: Array
    labels: tuple[str, ...]
    ordered: bool

    @classmethod
    def of(cls, dataset: Dataset) -> Self | None:
        """The outcome of a data set, or None if its cases have no single one."""
        if (column := dataset.outcome) is None:
            return None
        labels = tuple(column.dtype.categories) if isinstance(column.dtype, pl.Enum) else ()
        return cls(column.name, dataset.target, labels, len(labels) <= 2 or dataset.task.ordered)

    @property
    def has_mean(self) -> bool:
        """Whether it is a number, or has two labels and so a share."""
        return len(self.labels) <= 2

    def show_mean(self, mean: float) -> str:
        return percent(mean) if len(self.labels) == 2 else number(mean)


def outcome_labels(dataset: Dataset) -> tuple[str, ...]:
    """The labels of a categorical outcome. Any other has none."""
    outcome = OutcomeColumn.of(dataset)
    return outcome.labels if outcome else ()


def binned_outcome(evaluation: Evaluation) -> Feature | None:
    """A numeric outcome in the rows of the binned features. Call it through `evaluation.once`."""
    outcome = OutcomeColumn.of(evaluation.dataset)
    if outcome is None or outcome.labels:
        return None
    rows = evaluation.once(binned_features).rows
    return bin_column(pl.Series(outcome.name, outcome.values[rows]))
