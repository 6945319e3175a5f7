"""The settings and guards with which a model of several labels is released."""

from typing import Any

from fitproof.data.dataset import Dataset
from fitproof.engine.guards import of_class
from fitproof.stats.metrics import Metric
from fitproof.tasks.gating import Gating
from fitproof.tasks.multilabel.task import Multilabel


class LabelGating(Gating, task=Multilabel):
    first_fail_on = ("unused-label",)
    instead_of_classes = "Use recall, precision, f1 or roc_auc."

    def pinned_settings(self) -> dict[str, Any]:
        return {"task": self.task.kind, "classes": list(self.task.classes)}

    def class_average(self, metric: str) -> str:
        average = f"{metric}_macro"
        return average if self.task.metric(average) else super().class_average(metric)

    def further_guards(self, dataset: Dataset) -> list[Metric]:
        """Each label's F1 and ROC AUC where they are defined, and whether it is still given."""
        varies = (dataset.target == 1).any(0) & (dataset.target == 0).any(0)
        return [
            of_class(name, self.task.classes, at, "class")
            for name in ("f1", "roc_auc", "selection_rate")
            for at in range(len(varies))
            if varies[at] or name == "selection_rate"
        ]
