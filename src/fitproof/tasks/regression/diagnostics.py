"""What regression adds to `evaluate`, `measure`, `compare` and `check`."""

from collections.abc import Mapping, Sequence

import numpy as np

from fitproof.data.dataset import Model
from fitproof.data.task import Loss
from fitproof.engine.diagnostics import Analysis, Diagnostics, Difficulty
from fitproof.engine.evaluation import Evaluation
from fitproof.options import mention
from fitproof.report.charts import Axis
from fitproof.report.document import Section
from fitproof.results.findings import Evidence
from fitproof.results.result import Result
from fitproof.stats.rows import EXPOSURE, Array, Rows
from fitproof.tasks.consistency import consistency_section
from fitproof.tasks.deciles import deciles_section, describe_deciles, double_lift
from fitproof.tasks.distributions import describe_models, over_time_section, percentile_ranks
from fitproof.tasks.mix_ups import find_mix_ups
from fitproof.tasks.regression import checks
from fitproof.tasks.regression.distributions import number_sections, number_tables
from fitproof.tasks.regression.task import Regression

_RELATIVE_LOSSES = ("mean relative error", "miss rate")  # these may fall as the numbers grow


class NumberDiagnostics(Diagnostics, task=Regression):
    def caveats(self, evaluation: Evaluation) -> Evidence:
        return checks.heavy_tails(evaluation)

    def mix_ups(self, evaluation: Evaluation) -> Evidence:
        tests = {
            "constant-predictions": checks.constant,
            "inverted-predictions": checks.opposed,
            "predictions-equal-target": checks.equal,
            "predictions-out-of-range": checks.out_of_range,
        }
        if EXPOSURE in evaluation.dataset.extra:
            tests["predictions-are-rates"] = checks.rates
        return find_mix_ups(evaluation, tests)

    def checks(self) -> Mapping[str, Analysis]:
        return {
            "bias": checks.bias,
            "consistency": checks.consistency,
            "variance": checks.r2_and_variance,
        }

    def describe(self, evaluation: Evaluation) -> Evidence:
        described = describe_models(evaluation.dataset, number_tables)
        return described + describe_deciles(evaluation) if self._has_amounts else described

    def compare(self, evaluation: Evaluation, pairs: Sequence[tuple[str, str]]) -> Evidence:
        return double_lift(evaluation.dataset, pairs) if self._has_amounts else Evidence()

    @property
    def _has_amounts(self) -> bool:
        return bool(self.task.skewed or self.task.exposed)

    def remarks_on_lead(self, evaluation: Evaluation) -> list[str]:
        dataset, timed = evaluation.dataset, evaluation.design.dependence
        one_series = timed and timed.certain and timed.moments == len(dataset)
        if not one_series or dataset.baselines or evaluation.options.horizon is not None:
            return []
        return [
            "A constant is easy to beat over time. If these are forecasts, add "
            f"{mention('horizon')} to compare them with the last known value."
        ]

    @classmethod
    def sections(cls, result: Result) -> list[Section]:
        timeline = over_time_section(result, Axis("value", "Mean"))
        consistency = consistency_section(result, main=True)
        return [timeline, deciles_section(result), *number_sections(result), consistency]

    def predicted_value(self, rows: Rows) -> Array:
        return rows.prediction

    def difficulty(self, loss: Loss, model: Model) -> Difficulty:
        """Errors grow with the width of the stated range, or else with the prediction."""
        stated = model.predictive
        width = stated.width if stated and len(stated.levels) > 1 else None
        size = np.abs(loss.rows.prediction) if width is None else width
        size = size / (size.mean() or 1) + 0.01
        curves = [np.sqrt(size), size, size**2]
        if loss.name in _RELATIVE_LOSSES:
            curves.append(1 / np.sqrt(size))
        return Difficulty(curves, stated=width is not None)

    def movement(self, new: Model, old: Model) -> Array:
        before, after = (percentile_ranks(model.prediction, old.prediction) for model in (old, new))
        return np.abs(after - before)

    def worst_trait(self, rows: Rows, worst: Array) -> tuple[str, Array]:
        too_low = rows.prediction < rows.target
        if too_low[worst].mean() >= 0.5:
            return "the prediction is too low", too_low
        return "the prediction is too high", rows.prediction > rows.target
