"""What `monitor` watches of a model's outputs. The defaults serve any task."""

import numpy as np
import polars as pl

from fitproof.data.ability import Ability
from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Task
from fitproof.stats.metrics import Metric


class Watching(Ability):
    module = "watching"
    purpose = "be monitored"

    def outputs(self, model: Model) -> list[pl.Series]:
        """One or more columns of numbers or Enums. The shares of an Enum count as decisions."""
        column = self.task.column(model.name, model.prediction)
        if column is None:  # a case has several outputs, so their mean is watched
            values = model.prediction if model.score is None else model.score
            means = np.nanmean(values.reshape(len(values), -1), axis=1)
            column = pl.Series(model.name, means, nan_to_null=True)
        return [column]

    def follows_outcome(self, name: str) -> bool:
        """Whether this one of a model's further arrays changes once the outcome is known."""
        return False

    def steadier_metric(self, reference: Dataset, primary: Metric) -> tuple[str, str] | None:
        """If periods cannot be compared by `primary`, the metric to use instead, and the reason."""
        return None


def watching(task: Task) -> Watching:
    return Watching.of(task) or Watching(task)
