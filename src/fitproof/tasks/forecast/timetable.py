"""From forecasts and their history to horizons, baselines and scales."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.encoding.predictive import SPREAD, states_ranges
from fitproof.data.series import (
    ABOUT_LAST_VALUE,
    LAST_VALUE,
    LookBack,
    LookingBack,
    last_known,
    predicting,
    require_foreseen,
    series_of,
)
from fitproof.errors import InputError
from fitproof.options import mention
from fitproof.parallel import in_parallel
from fitproof.results.notes import Note
from fitproof.results.phrases import counted
from fitproof.stats.arrays import bucket, distinct, scramble
from fitproof.stats.rows import Array, Groups
from fitproof.tasks.forecast.calendar import Calendar, ticks
from fitproof.tasks.forecast.history import BySeries, History, Panel, factorized, runs
from fitproof.tasks.forecast.past import Outcomes, Past
from fitproof.tasks.forecast.task import CUTOFF, HORIZON, Forecast

MEAN, SEASONAL_NAIVE = "mean", "seasonal naive"
_ABOUT = {
    LAST_VALUE: ABOUT_LAST_VALUE,
    MEAN: "each series' average so far",
    SEASONAL_NAIVE: "a repeat of last season",
}
_MOST_HORIZONS = 60  # beyond this many, neighbours share a segment
_SERIES_FOR_ERROR = 300  # which show the swings that all series share


class ForecastLookingBack(LookingBack, task=Forecast):
    def steps(self, dataset: Dataset, options: Any, is_first: bool) -> list[LookBack]:
        history, dated = self.task.history, CUTOFF in dataset.columns
        if history and getattr(options, "train", True) is None:
            raise InputError("These forecasts are scaled by their history. Add --train.")
        constants = Hindsight(options.quantile)
        if dataset.time is None or not (history or dated or options.horizon):
            return [*super().steps(dataset, options, is_first), constants]
        timetable = replace(Timetable.of(dataset, options), lasting=dated and not is_first)
        return [timetable] if history or dated else [timetable, constants]


@dataclass(frozen=True, eq=False)
class Timetable(LookBack):
    """Gives each forecast its horizon, baselines and scales, from outcomes up to its cutoff."""

    calendar: Calendar
    history: History | None = None
    horizon: str | int | None = None
    ranged: bool = False  # the models state ranges, so the baselines need a spread
    lasting: bool = False  # windows keep their numbers from one batch of production to the next
    horizons: Array | None = None  # all that batches may have

    @classmethod
    def of(cls, dataset: Dataset, options: Any = None) -> Self:
        assert dataset.time is not None
        history, times = None, [dataset.time]
        if getattr(options, "train", None) is not None:
            history = History.read(options.train, options, dataset)
            times.append(history.time)
        return cls(
            Calendar.of(times, dataset.zone),
            history,
            getattr(options, "horizon", None),
            states_ranges(dataset, options),
            horizons=distinct(dataset.extra[HORIZON]) if HORIZON in dataset.extra else None,
        )

    def __call__(self, dataset: Dataset) -> Dataset:
        assert dataset.time is not None
        if self.horizons is not None:
            require_foreseen(dataset.time, self.calendar.times)
        series, step = BySeries.of(*runs(series_of(dataset))), self.calendar.step(dataset.time)
        notes, extra = list(self.history.notes if self.history else ()), dict(dataset.extra)
        cutoffs = extra.pop(CUTOFF, None)
        known = self._known(series, step, cutoffs, notes)
        task: Any = dataset.task
        season = task.season or self._season(known, notes)
        task = replace(task, season=season, step=self.calendar.step_name)
        if task.scale_error is None:
            few = self._panel(
                series.among(np.sort(series.names)[:_SERIES_FOR_ERROR]), step, dataset
            )
            outcomes = few.read(slice(None))[2]
            task = replace(task, scale_error=outcomes.scale_error(season, int(known.mean())))
        extra[HORIZON], segments = step - known, dataset.segments
        if cutoffs is not None or self.horizon is None:
            segments = segments | self._segments(extra[HORIZON])
        past = self._past(self._panel(series, step, dataset), extra[HORIZON], season)
        if revised := int(past["revised"].sum()):
            notes.append(
                f"For {counted(revised, 'row')}, {mention('train')} has another outcome at the "
                "same time. Baselines and scales use that one."
            )
        extra |= {name: past[name] for name in ("scale", "squared_scale", "window")}
        if self.lasting and cutoffs is not None:
            hashes = scramble(series_of(dataset) + scramble(cutoffs.view(np.int64)))
            extra["window"] = (hashes >> np.uint64(24)).astype(np.int64)
        return replace(
            dataset,
            task=task,
            task_baselines=predicting(dataset, _baselines(past)),
            extra=extra,
            segments=segments,
            notes=(*dataset.notes, *notes),
        )

    def _known(self, series: BySeries, step: Array, cutoffs: Any, notes: list[str]) -> Array:
        """The last step that each forecast could know."""
        calendar, horizon = self.calendar, self.horizon
        if cutoffs is not None:
            if horizon is not None:
                notes.append(f"Horizons come from the cutoffs, not from {mention('horizon')}.")
            times, places = factorized(ticks(cutoffs))
            return np.minimum(calendar.last_known(times.view(cutoffs.dtype))[places], step - 1)
        if horizon is None:
            notes.append(
                "Each series is taken as forecast once, just before its first row. If forecasts "
                f"were renewed, add {mention('cutoff')} or {mention('horizon')}."
            )
            return series.least(step) - 1
        places = last_known(calendar.times, horizon, calendar.zone)
        known = np.where(places < 0, places, calendar.steps[places.clip(min=0)])
        return known[np.searchsorted(calendar.steps, step)]

    def _season(self, known: Array, notes: list[str]) -> int:
        season = self.calendar.season
        if known.max() < season > 1:
            notes.append(f"No cutoff follows a whole season of {season} steps, so none is assumed.")
            return 1
        notes.append(f"Inferred {mention('season', season)} from the spacing of times.")
        return season

    def _segments(self, ahead: Array) -> dict[str, Groups]:
        """A segment for each horizon or, where they are many, for each run of them."""
        if (horizons := self.horizons) is None:
            horizons = distinct(pl.Series(ahead).unique().to_numpy())
        else:
            require_foreseen(ahead, horizons)
        if len(horizons) < 2:
            return {}
        stride = -(-len(horizons) // _MOST_HORIZONS)
        runs = np.split(horizons, range(stride, len(horizons), stride))
        labels = tuple(f"{run[0]}" if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
        return {HORIZON: Groups(bucket(ahead, horizons[stride::stride]), labels)}

    def _panel(self, series: BySeries, step: Array, dataset: Dataset) -> Panel:
        history = self.history and self.history.among(series.names)
        return Panel(series, step, dataset, history, self.calendar)

    def _past(self, panel: Panel, ahead: Array, season: int) -> dict[Any, Array]:
        """What was known for each row, worked out for a few series at a time."""
        sizes, columns = panel.series.sizes, dict[Any, Array]()
        first_rows = sizes.cumsum() - sizes

        def fill(chosen: slice) -> None:
            rows, keys, outcomes, revised = panel.read(chosen)
            known = _looked_up(outcomes, keys, ahead[rows], season, self.ranged)
            known["window"] += first_rows[chosen.start]  # apart from other series'
            for name, values in (known | {"revised": revised}).items():
                if chosen.start == 0:
                    columns[name] = np.empty(len(ahead), values.dtype)
                columns[name][rows] = values

        first, *others = panel.slices()
        fill(first)
        in_parallel(fill, others, len(ahead))
        return columns


def _looked_up(
    outcomes: Outcomes, keys: Array, ahead: Array, season: int, ranged: bool
) -> dict[Any, Array]:
    """Each forecast's window, scales and baselines, whose spreads are those of a random walk, a
    seasonal one and noise (Hyndman and Athanasopoulos, 2021, section 5.5)."""
    cutoffs, window = factorized(keys - ahead)
    past, seasons = Past(outcomes, cutoffs), -(-ahead // season)
    absolute, squared = past.scales(season)
    known: dict[Any, Array] = {"scale": absolute, "squared_scale": squared}
    known |= {LAST_VALUE: past.last_value(), MEAN: past.mean()}
    known = {name: values[window] for name, values in known.items()} | {"window": window}
    if season > 1:
        known[SEASONAL_NAIVE] = outcomes.at(keys - seasons * season)
    if ranged:
        known[LAST_VALUE, SPREAD] = np.sqrt(past.scales(1)[1][window] * ahead)
        known[SEASONAL_NAIVE, SPREAD] = np.sqrt(squared[window] * seasons)
        known[MEAN, SPREAD] = past.deviation()[window]
    return known


def _baselines(past: dict[Any, Array]) -> Iterator[Model]:
    for name, about in _ABOUT.items():
        if name in past:
            spread = {SPREAD: past[name, SPREAD]} if (name, SPREAD) in past else {}
            yield Model(name, past[name], extra=spread, about=about)


@dataclass(frozen=True)
class Hindsight(LookBack):
    """Without cutoffs or a history, constants are fitted to each series' evaluated rows."""

    level: float  # of the quantile that pinball scores
    needs_every_row = False

    def __call__(self, dataset: Dataset) -> Dataset:
        rows = len(dataset)
        mass = np.ones(rows) if dataset.mass is None else dataset.mass
        columns = {"series": series_of(dataset), "y": dataset.target, "mass": mass}
        y, known = pl.col("y"), pl.col("mass").filter(pl.col("y").is_not_null())
        constants = {MEAN: (y * pl.col("mass")).sum() / known.sum(), "median": y.median()}
        if self.level != 0.5:
            constants[f"{self.level:.3g} quantile"] = y.quantile(self.level)
        fitted = pl.DataFrame(columns, nan_to_null=True).select(  # one row would fit perfectly
            pl.when(y.count() > 1).then(each).over("series").alias(name)
            for name, each in (constants | {SPREAD: y.std()}).items()
        )
        baselines = [
            Model(name, fitted[name].to_numpy(), about=f"each series' own {name}")
            for name in constants
        ]
        baselines[0].extra[SPREAD] = fitted[SPREAD].to_numpy()
        others = tuple(model for model in dataset.task_baselines if model.name != MEAN)
        unscaled = np.full(rows, np.nan)
        extra = {"scale": unscaled, "squared_scale": unscaled, "window": np.zeros(rows, np.intp)}
        note = Note(
            "The constant baselines are fitted to each series' evaluated rows. For baselines from "
            f"what was known before, add {mention('cutoff')} or {mention('train')}.",
            "hindsight",
        )
        return replace(
            dataset,
            task_baselines=predicting(dataset, baselines) + others,
            extra=extra | dataset.extra,
            notes=(*dataset.notes, note),
        )
