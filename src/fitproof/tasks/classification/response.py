"""What is explained of a classifier: its scores or, without any, its labels."""

import numpy as np

from fitproof.data.dataset import Dataset, Model
from fitproof.data.labels import class_names, coder
from fitproof.models.abilities import Response
from fitproof.models.adapter import Adapter
from fitproof.stats.rows import Array, Rows
from fitproof.tasks.classification.task import Binary, Multiclass

# A classifier that says 99% where it could say 100% errs in a pattern too, but a harmless one.
_NEGLIGIBLE = 0.005  # of the variance of a class's indicator


class ClassifierResponse(Response):
    def title(self, model: Model, target: str) -> str:
        if model.score is None:
            return "Share"
        return "Probability" if model.probabilistic else "Score"

    def decides(self, model: Model) -> bool:
        return not model.ranking_only

    def negligible_variance(self, target: Array, output: int) -> float:
        return _NEGLIGIBLE * float(np.var(target == output))  # of two classes, either will do

    def coefficient_sign(self, predictor: Adapter) -> int:
        scores_first = predictor.classes and coder(self.task.classes)(predictor.classes[1]) == 0
        return -1 if scores_first else 1


class BinaryResponse(ClassifierResponse, task=Binary):
    """There is one output, that of the positive class."""

    def title(self, model: Model, target: str) -> str:
        return f"{super().title(model, target)} of {class_names(self.task.classes, target)[1]}"

    def residuals(self, rows: Rows, model: Model, output: int) -> Array | None:
        return None if rows.score is None else rows.target - rows.score

    def imitated_by_label(self, model: Model) -> bool:
        return model.score is None


class MulticlassResponse(ClassifierResponse, task=Multiclass):
    """There is an output for each class."""

    @property
    def outputs(self) -> tuple[str | None, ...]:
        return self.task.classes

    @property
    def ordered(self) -> bool:
        return self.task.ordered

    def values(self, model: Model) -> Array:
        if model.score is None:
            return (model.prediction[:, None] == np.arange(len(self.outputs))).astype(float)
        return super().values(model)

    def level(self, values: Array) -> Array:
        """The expected rank of the class."""
        return values @ np.arange(len(self.outputs))

    def main_outputs(self, dataset: Dataset, most: int) -> Array:
        """The commonest classes: as observed or, without outcomes, as predicted."""
        labels = dataset.target if dataset.labelled.all() else dataset.models[0].prediction
        return np.argsort(-np.bincount(labels, minlength=len(self.outputs)), kind="stable")[:most]

    def residuals(self, rows: Rows, model: Model, output: int) -> Array | None:
        if rows.score is None or not model.probabilistic:
            return None
        return (rows.target == output) - rows.score[:, output]

    def imitated_by_label(self, model: Model) -> bool:
        return True
