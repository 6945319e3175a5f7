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

    def class_guards(self, dataset: Dataset) -> list[Metric]:
        """The F1 and ROC AUC of each label that some rows have and some lack."""
        varying = (dataset.target.max(0) > dataset.target.min(0)).nonzero()[0]
        classes = self.task.classes
        return [
            of_class(name, classes, at, "class") for name in ("f1", "roc_auc") for at in varying
        ]
