"""The outcome as a typed column, for analyses that hold for every kind of task."""

import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import Feature, bin_column
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.results.phrases import number, percent

NO_OUTCOME = "a case of this task has no single outcome"


def has_mean(dataset: Dataset) -> bool:
    """Whether the outcome is a number, or has two labels and so a share."""
    return dataset.outcome is not None and len(outcome_labels(dataset)) <= 2


def has_order(dataset: Dataset) -> bool:
    return has_mean(dataset) or dataset.task.ordered


def show_mean(dataset: Dataset, mean: float) -> str:
    return percent(mean) if len(outcome_labels(dataset)) == 2 else number(mean)


def outcome_labels(dataset: Dataset) -> tuple[str, ...]:
    """The labels of a categorical outcome, whose positions the target holds. Others have none."""
    kind = None if dataset.outcome is None else dataset.outcome.dtype
    return tuple(kind.categories) if isinstance(kind, pl.Enum) else ()


def binned_outcome(evaluation: Evaluation) -> Feature | None:
    """A numeric outcome in the rows of the binned features. Call it through `evaluation.once`."""
    dataset, rows = evaluation.dataset, evaluation.once(binned_features).rows
    if dataset.outcome is None or outcome_labels(dataset):
        return None
    return bin_column(pl.Series(dataset.outcome.name, dataset.target[rows]))
