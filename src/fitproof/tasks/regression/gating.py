"""The examples and metrics with which a model of numbers is released."""

from typing import Any

from fitproof.data.dataset import Model
from fitproof.tasks.gating import Gating
from fitproof.tasks.regression.task import Regression


class RegressionGating(Gating, task=Regression):
    def example_settings(self) -> dict[str, Any]:
        return {
            "metric": ["poisson_deviance" if self.task.skewed else "mae"],
            "criteria": ["wape <= 0.2"],
            "cost": {"over": 1, "under": 3},
        }

    def agreement_metric(self, model: Model) -> str:
        return "mae"
