"""What `monitor` watches of a classifier: its scores and its decisions."""

import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.drift.columns import PREDICTED_CLASS, TOP_SCORE
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import every_class
from fitproof.stats.tallies import Cells
from fitproof.tasks.classification.task import Binary, Multiclass
from fitproof.tasks.watching import Watching

_COMPLETE = 0.75  # the share of periods that must hold every class for a macro average to lead


class ClassWatching(Watching, task=Binary):
    def outputs(self, model: Model) -> list[pl.Series]:
        if (score := model.score) is None:
            return super().outputs(model)
        name, score = (model.name, score) if score.ndim == 1 else (TOP_SCORE, score.max(1))
        labels = [] if model.ranking_only else [self.task.column(PREDICTED_CLASS, model.prediction)]
        return [pl.Series(name, score), *labels]


class MulticlassWatching(ClassWatching, task=Multiclass):
    def steadier_metric(self, reference: Dataset, primary: Metric) -> tuple[str, str] | None:
        if reference.periods is None or primary.events is not every_class:
            return None
        counts = Cells(reference.periods).histogram(reference.target, len(self.task.classes), None)
        present = counts[:, 0] > 0
        if (present == present.any(0)).all(1).mean() >= _COMPLETE:
            return None
        return "accuracy", f"Periods often lack a class, so their {primary.name} is not comparable"
