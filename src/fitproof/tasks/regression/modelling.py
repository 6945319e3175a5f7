"""Running and training a model of numbers."""

from collections.abc import Sequence

import numpy as np

from fitproof.data.dataset import Model
from fitproof.data.encoding.predictions import model_from
from fitproof.errors import InputError
from fitproof.models.abilities import Modelling
from fitproof.models.adapter import Adapter
from fitproof.models.frames import Frame
from fitproof.results.phrases import quoted
from fitproof.stats.metrics import Metric, find
from fitproof.stats.rows import Array
from fitproof.tasks.regression.task import Regression


class RegressionModelling(Modelling, task=Regression):
    def read(
        self,
        values: Array,
        predictor: Adapter,
        threshold: float | None = None,
        like: Model | None = None,
        inputs: Frame = None,
    ) -> tuple[Model, list[str]]:
        if values.ndim == 2 or predictor.classes:
            raise InputError(
                f"{quoted(predictor.name)} predicts classes or several numbers a row, but the task "
                "is regression. Check --target and --task."
            )
        return model_from(predictor.name, self.task, prediction=values)

    def fit_linear(self, inputs: Array, target: Array, weight: Array, penalty: Array) -> Array:
        scaled = inputs * np.sqrt(weight)
        gram = scaled @ scaled.T  # a product with itself takes half the time
        return np.linalg.solve(gram + np.diag(penalty), inputs @ (weight * target))[:, None]

    def read_linear(self, name: str, outputs: Array, threshold: float | None) -> Model:
        return Model(name, outputs[0])

    def noiseless_target(self, signal: Array) -> Array:
        return signal

    def skill_metric(self, fits: Sequence[Model]) -> tuple[Metric, float]:
        return find("r2"), 0.0
