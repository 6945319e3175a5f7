"""The regression task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Cases, Constant, Input, Loss, Settings, Task, describe_metric
from fitproof.options import mention
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import quantiles
from fitproof.stats.metrics import concentration, regression
from fitproof.stats.metrics.declaration import Declaration, Metric
from fitproof.stats.rows import EXPOSURE, Array, Groups, Rows, take, weighted
from fitproof.stats.tallies import Spread
from fitproof.tasks.classification.task import Binary, Multiclass
from fitproof.tasks.money import lost_value, read_amounts, require_amounts
from fitproof.tasks.regression.metrics import (
    OF_RANGES,
    cheapest_constant,
    deviance_metric,
    value_of_errors,
)
from fitproof.tasks.regression.recognition import holds_quantities, traits

_LEAST_AT_MEDIAN = ("mae", "wape", "mape", "median_ae", "within_10pct")


class PerExposure(Constant):
    """A constant rate, where the rows have an exposure."""

    def rows(self, outcomes: Rows, groups: Groups) -> Rows:
        rows = super().rows(outcomes, groups)
        return replace(rows, prediction=weighted(rows.prediction, rows.extra.get(EXPOSURE)))


@dataclass(frozen=True)
class Regression(Task):
    """Outcomes and predictions are float64, and NaN where unknown."""

    kind: str = "regression"

    # What a sample showed. Another sample of the same task may differ in these.
    skewed: bool = field(default=False, compare=False)  # counts, or skewed or zero-heavy amounts
    signed: bool = field(default=False, compare=False)  # some outcome is below 0
    floor: float = field(default=0.0, compare=False)  # a deviance's stand-in for a prediction of 0

    parity = ("mae", "bias")
    exposed: bool = False  # outcomes and predictions are totals over an exposure

    roles = (EXPOSURE,)
    takes_ranges = True

    @classmethod
    def recognises(cls, data: Input) -> bool:
        if data.classifying:
            return False
        given = (str(name).strip().lower() for name in getattr(data.options, "metric", ()))
        names = list(filter(describe_metric, given))  # the rest are users' own, or mistakes
        as_numbers, *as_classes = (
            all(map(task.metric, names)) for task in (cls(), Binary(), Multiclass())
        )
        return holds_quantities(data, as_numbers, any(as_classes))

    @classmethod
    def settle(cls, data: Input) -> Task:
        super().settle(data)
        cells, columns = data.cells, data.layout.roles
        masses = [cells.numbers(columns[role]) for role in ("weight", "count") if role in columns]
        mass = np.prod(masses, axis=0) if masses else None
        outcomes, exposed = cells.numbers(columns["target"]), EXPOSURE in columns
        task = cls(**traits(outcomes, mass), exposed=exposed)
        if not exposed:
            return task
        exposure = cells.numbers(columns[EXPOSURE])
        of_rates = traits(outcomes / exposure, weighted(exposure, mass))
        return replace(task, floor=of_rates.get("floor", 0.0))

    def require(self, data: Input) -> None:
        super().require(data)
        require_amounts(data)
        if column := data.layout.roles.get(EXPOSURE):
            data.cells.require_numbers(column)
            advice = "An exposure must be above 0. Correct such rows, or remove them."
            data.cells.refuse(column, data.cells.numbers(column) <= 0, advice)

    def encode(self, data: Input) -> Cases:
        extra = read_amounts(data)
        if column := data.layout.roles.get(EXPOSURE):
            extra[EXPOSURE] = data.cells.numbers(column)
        return replace(super().encode(data), extra=extra)

    def column(self, name: str, values: Array) -> pl.Series:
        return pl.Series(name, values, pl.Float64, nan_to_null=True)

    def metrics(self, settings: Settings) -> list[Declaration]:
        power, level = settings.tweedie_power, settings.quantile
        poisson, gamma, tweedie = (
            deviance_metric(name, each, self.floor, self.signed, self.exposed)
            for name, each in (("poisson", 1), ("gamma", 2), ("tweedie", power))
        )
        return [
            replace(poisson, default=self.skewed and not self.signed),
            gamma,
            replace(tweedie, note=f"tweedie_deviance uses {mention('tweedie_power', power)}."),
            replace(regression.ACTUAL_TO_EXPECTED, default=self.skewed or self.exposed),
            *regression.METRICS,
            *(replace(metric, default=self.exposed) for metric in concentration.OF_AMOUNTS),
            regression.pinball(level, f"pinball uses {mention('quantile', level)}."),
            value_of_errors(settings),
            *OF_RANGES,
        ]

    @property
    def headline(self) -> tuple[str, ...]:
        if self.exposed:
            return "poisson_deviance", "gini", "actual_to_expected", "rmse", "value"
        errors = ("mae", "rmse", "wape", "bias", "r2")
        return *errors, "value", "poisson_deviance", "coverage", "crps"

    @property
    def primary(self) -> tuple[str, ...]:
        return ("poisson_deviance", "rmse") if self.skewed else ("mae",)  # least at the true mean

    @property
    def why_primary(self) -> str:
        return "the outcomes are counts or skewed" if self.skewed else ""

    @property
    def won_by_constants(self) -> tuple[str, ...]:
        return _LEAST_AT_MEDIAN if self.skewed else ()

    def notes(self, dataset: Dataset, metrics: Sequence[Metric]) -> list[str]:
        if not any(metric.name.endswith("_deviance") for metric in metrics):
            return []
        return [
            f"{quoted(model.name)} predicts 0 or less on some rows. A deviance scores those "
            f"as {self.floor:g}, and adds their distance below 0."
            for model in dataset.models + dataset.baselines
            if (model.prediction <= 0).any()
        ]

    def constants(self, rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> list[Constant]:
        if not (metrics := [metric for metric in metrics if metric.needs != "range"]):
            return []
        rows = rows.per_exposure()
        constants = [("mean", metrics, groups.mean(rows.target, rows.weight))]
        by_row = [metric for metric in metrics if metric.payoff is not None and rows.extra]
        for each in by_row:
            constants.append(("cheapest constant", [each], cheapest_constant(rows, groups, each)))
        aimed = [metric for metric in metrics if metric not in by_row]
        levels = sorted({0.5, *(m.best_constant for m in aimed if m.best_constant is not None)})
        by_group = [quantiles(rows.target[g], levels, take(rows.weight, g)) for g in groups.members]
        for level, values in zip(levels, np.transpose(by_group), strict=True):
            if level == 0.5:
                constants.append(("median", metrics, values))
            else:
                suited = [metric for metric in aimed if metric.best_constant == level]
                constants.append((f"{level:.3g} quantile", suited, values))
        if suited := [metric for metric in metrics if metric.name == "rmsle"]:
            logs = groups.mean(np.log1p(rows.target.clip(min=0)), rows.weight)
            constants.append(("geometric mean", suited, np.expm1(logs)))
        return [PerExposure(*constant) for constant in constants]

    def losses(self, rows: Rows, model: Model, metric: Metric) -> Iterator[Loss]:
        if isinstance(metric.tally, Spread):
            yield Loss.of("mean squared error", regression.squared_error, rows)
        yield from super().losses(rows, model, metric)
        yield from lost_value(rows, metric)
        yield Loss.of("mean absolute error", regression.absolute_error, rows)

    def errors(self, target: Array, model: Model) -> tuple[Array, Array]:
        error = model.prediction - target
        return error, np.abs(error)
