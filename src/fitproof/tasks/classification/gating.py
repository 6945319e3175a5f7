"""The settings, examples and metrics with which a classifier is released."""

from typing import Any

from fitproof.data.dataset import Model
from fitproof.stats.metrics import find
from fitproof.tasks.classification.task import Binary, Multiclass
from fitproof.tasks.gating import Gating


class BinaryGating(Gating, task=Binary):
    instead_of_classes = "Use recall and precision for the positive class, or specificity and npv."

    def pinned_settings(self) -> dict[str, Any]:
        return {"positive": self.task.classes[1]}

    def example_settings(self) -> dict[str, Any]:
        return {"metric": ["roc_auc"], "criteria": ["roc_auc >= 0.75"], "cost": {"fp": 1, "fn": 5}}

    def agreement_metric(self, model: Model) -> str:
        return "kappa" if model.score is None else "roc_auc"


class MulticlassGating(Gating, task=Multiclass):
    instead_of_classes = "Use recall, precision, f1 or roc_auc."

    def example_settings(self) -> dict[str, Any]:
        return {"metric": ["f1_macro"], "criteria": ["f1_macro >= 0.7"], "cost": {"wrong": 1}}

    def agreement_metric(self, model: Model) -> str:
        return "kappa"

    def class_average(self, metric: str) -> str:
        name = "recall" if metric == "accuracy" else metric
        classwise = (self.task.metric(name) or find(name)).classwise
        return f"{classwise.name}_macro" if classwise else super().class_average(metric)
