"""The forecast task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset, Model
from fitproof.data.roles import Roles
from fitproof.data.roles.layout import Layout
from fitproof.data.task import Cases, Constant, Input, Loss, Settings, Task
from fitproof.errors import InputError
from fitproof.io.table import Table
from fitproof.results.phrases import counted, quoted
from fitproof.stats.metrics.declaration import Declaration, Metric
from fitproof.stats.rows import Array, Groups, Rows
from fitproof.tasks.forecast import nixtla
from fitproof.tasks.forecast.metrics import MASE, RMSSE, SMAPE, Scaled
from fitproof.tasks.regression.task import Regression

CUTOFF, HORIZON = "cutoff", "horizon"  # in `extra`; the look-back turns the one into the other
_OFTEN = 0.2  # a share of the outcomes


@dataclass(frozen=True)
class Forecast(Regression):
    """Numbers in series. Where it is known when each was forecast, `season` is at least 1."""

    kind: str = "forecast"
    season: int = 0
    history: bool = False  # there are outcomes from before the first cutoff
    intermittent: bool = field(default=False, compare=False)  # outcomes are often 0
    step: str = field(default="step", compare=False)  # what horizons count, such as "month"
    scale_error: float | None = field(default=None, compare=False)  # relative, of all scales

    headline = ("mase", "rmsse", "mae", "wape", "bias", "value", "coverage", "crps")
    roles = ("cutoff",)
    segments = (HORIZON,)
    in_series = True

    @classmethod
    def claims(cls, table: Table | None, options: Roles) -> bool:
        if super().claims(table, options) or _option(options, "season") is not None:
            return True
        if table is None or options.score is not None or options.class_scores is not None:
            return False
        if table.has("cutoff"):
            return options.series is not None or nixtla.has_columns(table)
        stored = _option(options, "train") is not None and _option(options, "model") is None
        return stored and nixtla.has_columns(table)

    @classmethod
    def infer_roles(cls, cells: Cells, layout: Layout) -> None:
        nixtla.infer_roles(cells, layout)

    @classmethod
    def recognises(cls, data: Input) -> bool:
        return data.options.series is not None and super().recognises(data)

    @classmethod
    def settle(cls, data: Input) -> Task:
        task: Any = super().settle(data)
        roles, options = data.layout.roles, data.options
        zeros = float(np.mean(data.cells.numbers(roles["target"]) == 0))
        # Series of different sizes look skewed together, though no one of them is.
        task = replace(task, skewed=task.skewed and zeros > 0, intermittent=zeros >= _OFTEN)
        task = replace(task, season=_option(options, "season") or 0)
        if "time" not in roles and (CUTOFF in roles or task.season):
            raise InputError("Forecasts need the time that each is for. Add --time.")
        return replace(task, history="time" in roles and _option(options, "train") is not None)

    @property
    def reads_history(self) -> bool:
        return self.history

    def require(self, data: Input) -> None:
        super().require(data)
        for outputs in data.layout.models + data.layout.baselines:
            for quantile in nixtla.range_columns(data, outputs.name).values():
                data.cells.require_numbers(quantile)
        if column := data.layout.roles.get("cutoff"):
            data.cells.require(column, np.isnan(data.cells.times(column, _zone(data), None)))

    def encode(self, data: Input) -> Cases:
        cases = super().encode(data)
        models, rivals = (
            tuple(nixtla.with_ranges(model, data, cases.target) for model in each)
            for each in (cases.models, cases.baselines)
        )
        cutoffs = (
            {CUTOFF: _read_cutoffs(data)} if {CUTOFF, "time"} <= data.layout.roles.keys() else {}
        )
        return replace(cases, models=models, baselines=rivals, extra=cases.extra | cutoffs)

    def metrics(self, settings: Settings) -> list[Declaration]:
        scaled = [
            replace(metric, default=self.history, scale_error=self.scale_error or 0)
            for metric in (MASE, RMSSE)
        ]
        return [*scaled, *super().metrics(settings), SMAPE]

    @property
    def primary(self) -> tuple[str, ...]:
        if not self.history:
            return super().primary
        return ("rmsse",) if self.intermittent else ("mase",)

    @property
    def why_primary(self) -> str:
        if self.history and self.intermittent:
            return "MASE rewards forecasts that are too low where outcomes are often 0"
        return "" if self.history else super().why_primary

    def notes(self, dataset: Dataset, metrics: Sequence[Metric]) -> list[str]:
        notes = super().notes(dataset, metrics)
        scaled = any(isinstance(metric.tally, Scaled) for metric in metrics)
        if scaled and (unscaled := int(np.isnan(dataset.extra["scale"]).sum())):
            rows = counted(unscaled, "sampled row" if dataset.whole else "row")
            notes.append(
                f"MASE and RMSSE leave out {rows} whose series had no change over a season "
                "up to the cutoff: it was new, short or constant."
            )
        return notes

    def constants(self, rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> list[Constant]:
        return []  # one number for all series is no rival

    def losses(self, rows: Rows, model: Model, metric: Metric) -> Iterator[Loss]:
        if isinstance(metric.tally, Scaled) and not np.isnan(rows.extra["scale"]).all():
            term = metric.tally.terms[0]
            usual = float(np.nanmean(term(rows)))  # a row without a scale marks no slice
            yield Loss.of(metric.loss_name, lambda some: np.nan_to_num(term(some), nan=usual), rows)
        yield from super().losses(rows, model, metric)


def _option(options: Roles, name: str) -> Any:
    """An option that not every command has."""
    return getattr(options, name, None)


def _zone(data: Input) -> str:
    if data.like is not None:
        return data.like.zone
    roles = data.layout.roles
    return data.cells.table.zone(roles.get("time") or roles["cutoff"])


def _read_cutoffs(data: Input) -> Array:
    cells, columns = data.cells, [data.layout.roles[role] for role in (CUTOFF, "time")]
    cutoffs, times = (cells.times(column, _zone(data), None) for column in columns)
    cutoff, time = map(quoted, columns)
    if cutoffs.dtype.kind != times.dtype.kind:
        raise InputError(f"Only one of {cutoff} and {time} holds dates.")
    if (late := cutoffs >= times).any():
        raise InputError(
            f"At {cells.where(late)}, {cutoff} is not before {time}, so that row is no forecast. "
            "A cutoff is the last time whose outcome was known."
        )
    return cutoffs
