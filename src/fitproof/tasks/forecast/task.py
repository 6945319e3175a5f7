"""The forecast task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset, Model
from fitproof.data.roles import Roles
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.task import Cases, Constant, Input, Loss, Settings, Task
from fitproof.errors import InputError
from fitproof.io.table import Table
from fitproof.options import mention
from fitproof.results.notes import Note
from fitproof.results.phrases import counted
from fitproof.stats.arrays import scramble
from fitproof.stats.metrics.declaration import Declaration, Metric
from fitproof.stats.rows import Array, Groups, Rows
from fitproof.tasks.forecast import nixtla
from fitproof.tasks.forecast.encoding import (
    HORIZON,
    Observed,
    Timetable,
    horizon_segments,
    in_hindsight,
    read_cutoffs,
    read_history,
)
from fitproof.tasks.forecast.metrics import MASE, RMSSE, SMAPE, Scaled
from fitproof.tasks.regression.task import Regression

# Both `settle` and `encode` need an input's timetable, and reading the history is most of the work.
_TIMETABLES: WeakKeyDictionary[Input, tuple[Timetable, Array]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Forecast(Regression):
    """Numbers in series. Where it is known when each was forecast, `season` is at least 1."""

    kind: str = "forecast"
    season: int = 0
    history: bool = False  # there are outcomes from before the first cutoff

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
        if "cutoff" in table.columns:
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
        # Series of different sizes look skewed together, though no one of them is.
        task = replace(task, skewed=task.skewed and not data.cells.numbers(roles["target"]).all())
        task = replace(task, season=_option(options, "season") or 0)
        history = _option(options, "train") is not None
        if "time" not in roles:
            if "cutoff" in roles or task.season:
                raise InputError("Forecasts need the time that each is for. Add --time.")
            return task
        if not (history or "cutoff" in roles or _option(options, "horizon")):
            return task
        timetable, known = _timetable(data)
        season = task.season or inferred_season(timetable, known, data.cells.notes)
        return replace(task, season=season, history=history)

    @property
    def reads_history(self) -> bool:
        return self.history

    def require(self, data: Input) -> None:
        super().require(data)
        if column := data.layout.roles.get("cutoff"):
            data.cells.require(column, np.isnan(data.cells.times(column, _zone(data), None)))

    def require_outputs(self, cells: Cells, outputs: Outputs) -> None:
        super().require_outputs(cells, outputs)
        nixtla.require_ranges(cells, outputs.name)

    def encode(self, data: Input) -> Cases:
        cases, cells, roles = super().encode(data), data.cells, data.layout.roles
        models, rivals = (
            tuple(nixtla.with_ranges(model, cells, cases.target) for model in each)
            for each in (cases.models, cases.baselines)
        )
        cases = replace(cases, models=models, baselines=rivals)
        rolling = _option(data.options, "horizon") is not None and "time" in roles
        if self.history and getattr(data.options, "train", True) is None:
            raise InputError("These forecasts are scaled by their history. Add --train.")
        if "time" in roles and (self.history or "cutoff" in roles or rolling):
            timetable, known = _timetable(data)
            cases = timetable.cases(cases, known, self.season or 1)
            cells.notes += timetable.notes()
            if data.like is not None and "cutoff" in roles:
                cases.extra["window"] = _lasting_windows(timetable.rows.series, data)
            if "cutoff" in roles or not rolling:
                return replace(cases, segments=horizon_segments(cases.extra[HORIZON]))
            if self.history:
                return cases
        return _with_constants(cases, data)

    def metrics(self, settings: Settings) -> list[Declaration]:
        scaled = [replace(metric, default=self.history) for metric in (MASE, RMSSE)]
        return [*scaled, *super().metrics(settings), SMAPE]

    @property
    def primary(self) -> tuple[str, ...]:
        return ("mase",) if self.history else super().primary

    @property
    def why_primary(self) -> str:
        return "" if self.history else super().why_primary

    def notes(self, dataset: Dataset, metrics: Sequence[Metric]) -> list[str]:
        notes = super().notes(dataset, metrics)
        scaled = any(isinstance(metric.tally, Scaled) for metric in metrics)
        if scaled and (unscaled := int(np.isnan(dataset.extra["scale"]).sum())):
            notes.append(
                f"MASE and RMSSE leave out {counted(unscaled, 'row')} whose series had no change "
                "over a season up to the cutoff: it was new, short or constant."
            )
        if self.history and self.skewed and metrics[0].name == "mase":
            notes.append(
                "Where many outcomes are 0, MASE rewards forecasts that are too low. RMSSE does "
                f"not ({mention('metric', 'rmsse')})."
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


def inferred_season(timetable: Timetable, known: Array, notes: list[str]) -> int:
    season = timetable.calendar.season
    if known.max() < season > 1:
        notes.append(f"No cutoff follows a whole season of {season} steps, so none is assumed.")
        return 1
    notes.append(f"Inferred {mention('season', season)} from the spacing of times.")
    return season


def _option(options: Roles, name: str) -> Any:
    """An option that not every command has."""
    return getattr(options, name, None)


def _zone(data: Input) -> str:
    if data.like is not None:
        return data.like.zone
    roles = data.layout.roles
    return data.cells.table.zone(roles.get("time") or roles["cutoff"])


def _timetable(data: Input) -> tuple[Timetable, Array]:
    """The input's timetable, and the last step that each of its forecasts could know."""
    if data in _TIMETABLES:
        return _TIMETABLES[data]
    cells, roles, zone = data.cells, data.layout.roles, _zone(data)
    train, horizon = _option(data.options, "train"), _option(data.options, "horizon")
    rows = Observed.read(cells, roles, zone)
    timetable = Timetable(rows, None if train is None else read_history(data, train, zone), zone)
    if "cutoff" in roles:
        known = timetable.known_at(read_cutoffs(cells, roles, zone, rows.time))
        if horizon is not None:
            cells.notes.append(f"Horizons come from the cutoffs, not from {mention('horizon')}.")
    elif horizon is not None:
        known = timetable.known_before(horizon)
        if (known < 0).all():
            raise InputError(
                f"No row has a value from {horizon} earlier. Give a shorter --horizon."
            )
    else:
        known = timetable.known_at_start()
        cells.notes.append(
            "Each series is taken as forecast once, just before its first row. If forecasts were "
            f"renewed, add {mention('cutoff')} or {mention('horizon')}."
        )
    _TIMETABLES[data] = timetable, known
    return timetable, known


def _lasting_windows(series: Array, data: Input) -> Array:
    """Windows that keep their numbers from one batch of production to the next."""
    cutoffs = data.cells.times(data.layout.roles["cutoff"], _zone(data), None)
    return (scramble(series + scramble(cutoffs.view(np.int64))) >> np.uint64(24)).astype(np.int64)


def _with_constants(cases: Cases, data: Input) -> Cases:
    """Without cutoffs or a history, constants are fitted to each series' evaluated rows."""
    cells, roles, rows = data.cells, data.layout.roles, len(cases.target)
    series, mass = np.zeros(rows, np.uint64), np.ones(rows)
    if "series" in roles:
        series = cells.of(cells.table.hashes(roles["series"]).fill_null(0).to_numpy())
    for role in roles.keys() & {"weight", "count"}:
        mass = mass * cells.numbers(roles[role])
    constants = in_hindsight(series, cases.target, mass, _option(data.options, "quantile") or 0.5)
    fitted = (
        "The constant baselines are fitted to each series' evaluated rows. For baselines from "
        f"what was known before, add {mention('cutoff')} or {mention('train')}."
    )
    cells.notes.append(Note(fitted, "hindsight"))
    unscaled = np.full(rows, np.nan)
    extra = {"scale": unscaled, "squared_scale": unscaled, "window": np.zeros(rows, np.intp)}
    others = tuple(model for model in cases.task_baselines if model.name != "mean")
    return replace(cases, task_baselines=constants + others, extra=extra | cases.extra)
