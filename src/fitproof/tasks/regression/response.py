"""What is explained of a model of numbers: its prediction."""

from fitproof.data.dataset import Model
from fitproof.models.abilities import Response
from fitproof.stats.rows import Array, Rows
from fitproof.tasks.regression.task import Regression


class RegressionResponse(Response, task=Regression):
    def title(self, model: Model, target: str) -> str:
        return f"Predicted {target}"

    def residuals(self, rows: Rows, model: Model, output: int) -> Array:
        return rows.target - rows.prediction
