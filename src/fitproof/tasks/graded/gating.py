"""The settings and the guard with which a graded system is released."""

from typing import Any

from fitproof.data.dataset import Dataset
from fitproof.stats.metrics import Metric
from fitproof.tasks.gating import Gating
from fitproof.tasks.graded.correction import guard_of_people
from fitproof.tasks.graded.task import HUMAN, Graded


class GradedGating(Gating, task=Graded):
    same_cases = True

    def pinned_settings(self) -> dict[str, Any]:
        grade = {"grade": self.task.long_grade} if self.task.long_grade else {}
        return grade | {"better": self.task.better}

    def further_guards(self, dataset: Dataset) -> list[Metric]:
        judged = self.task.metric("mean")
        return [guard_of_people(judged)] if HUMAN in dataset.models[0].extra else []

    def example_settings(self) -> dict[str, Any]:
        sign = ">=" if self.task.better == "higher" or self.task.pass_mark is not None else "<="
        return {
            "goal": "Answer more questions correctly.",
            "metric": ["mean"],
            "criteria": [f"mean {sign} 0.5"],
        }
