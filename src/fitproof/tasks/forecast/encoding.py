"""From forecasts and their history to horizons, baselines and scales."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Model
from fitproof.data.encoding.periods import earlier, parse_horizon
from fitproof.data.task import Cases, Input
from fitproof.engine.survey import LAST_VALUE
from fitproof.errors import InputError
from fitproof.io.table import read_table
from fitproof.options import mention
from fitproof.results.phrases import counted, quoted
from fitproof.stats.arrays import bucket, distinct
from fitproof.stats.rows import Array, Groups
from fitproof.tasks.forecast.calendar import Calendar, ticks
from fitproof.tasks.forecast.past import Outcomes, Past, factorized, key_of, numbered

HORIZON, SEASONAL_NAIVE = "horizon", "seasonal naive"
_MOST_HORIZONS = 60  # beyond this many, neighbours share a segment


@dataclass(frozen=True, eq=False)
class Observed:
    """Rows of some series. An outcome is NaN where it is unknown."""

    series: Array
    time: Array
    outcome: Array
    name: str

    @classmethod
    def read(cls, cells: Cells, roles: dict[str, str], zone: str) -> "Observed":
        table, series = cells.table, np.zeros(len(cells), np.uint64)
        if "series" in roles:
            series = cells.of(table.hashes(roles["series"]).fill_null(0).to_numpy())
        time = cells.times(roles["time"], zone, None)
        return cls(series, time, cells.numbers(roles["target"]), table.name)


def read_history(data: Input, source: object, zone: str) -> Observed:
    """The rows of --train, whose columns are named as the forecasts' are."""
    table = read_table(source, data.options)  # type: ignore[arg-type]
    roles = {
        role: table.find(column, "--train holds the series' history")
        for role, column in data.layout.roles.items()
        if role in ("series", "time", "target")
    }
    table.prefetch(roles.values())
    cells = Cells(table, data.options.drop_missing)
    if "series" in roles and table.raw(roles["series"]).has_nulls():
        cells.require(roles["series"], table.raw(roles["series"]).is_null().to_numpy())
    cells.require(roles["time"], np.isnan(cells.times(roles["time"], zone, None)))
    cells.require_numbers(roles["target"], gaps=True)
    data.cells.notes += [f"In the history: {note}" for note in cells.notes]
    return Observed.read(cells, roles, zone)


class Timetable:
    """When each forecast was made and what it is for, in steps, beside the known outcomes."""

    def __init__(self, rows: Observed, history: Observed | None, zone: str) -> None:
        parts = [rows] if history is None else [rows, history]
        if len({part.time.dtype.kind for part in parts}) > 1:
            raise InputError("The times of --train and of the data are dates in only one of them.")
        self.calendar = Calendar.of([part.time for part in parts], zone)
        self.rows, self.step = rows, self.calendar.step(rows.time)
        *earlier_series, self.series = numbered([part.series for part in reversed(parts)])
        self.keys = key_of(self.series, self.step)
        self.outcomes = Outcomes(self.keys[:0], rows.outcome[:0])
        if history is not None:
            if self.series.min() > earlier_series[0].max():
                raise InputError(
                    f"No series of {rows.name} is in --train. Name them alike in both."
                )
            keys = key_of(earlier_series[0], self.calendar.step(history.time))
            self.outcomes = Outcomes.of(keys, history.outcome, "--train")
        stated = self.outcomes.at(self.keys)
        new = np.isnan(stated)
        self.revised = int((np.abs(stated - rows.outcome) > 1e-6 * np.abs(stated)).sum())
        later = Outcomes.of(self.keys[new], rows.outcome[new], rows.name)
        self.outcomes = self.outcomes.joined(later)

    def known_at(self, cutoffs: Array) -> Array:
        """The last step that each forecast could know."""
        times, places = factorized(ticks(cutoffs))
        return self.calendar.last_known(times.view(cutoffs.dtype))[places]

    def known_before(self, horizon: str | int) -> Array:
        """The same, for forecasts that all look so many distinct times or so long ahead."""
        calendar, (count, unit) = self.calendar, parse_horizon(horizon, self.rows.time)
        place = np.searchsorted(calendar.steps, self.step)
        if unit:
            cutoffs = earlier(calendar.times, f"{count}{unit}", calendar.zone)
            return calendar.last_known(cutoffs)[place]
        place -= count
        return np.where(place < 0, place, calendar.steps[place.clip(min=0)])

    def known_at_start(self) -> Array:
        """The same, for forecasts that were made just before their series' first."""
        first = np.full(self.series.max() + 1, self.step.max())
        np.minimum.at(first, self.series, self.step)
        return first[self.series] - 1

    def cases(self, cases: Cases, known: Array, season: int) -> Cases:
        """The cases with their baselines and scales, from outcomes up to the `known` steps."""
        ahead = self.step - known
        cutoffs, window = factorized(self.keys - ahead)
        past = Past(self.outcomes, cutoffs)
        rivals = {LAST_VALUE: past.last_value()[window], "mean": past.mean()[window]}
        if season > 1:
            rivals[SEASONAL_NAIVE] = self.outcomes.at(self.keys + -ahead // season * season)
        absolute, squared = past.scales(season)
        extra = {"scale": absolute[window], "squared_scale": squared[window], HORIZON: ahead}
        extra = cases.extra | extra | {"window": window}
        return replace(cases, task_baselines=baselines(rivals), extra=extra)

    def notes(self) -> list[str]:
        if not self.revised:
            return []
        return [
            f"For {counted(self.revised, 'row')}, {mention('train')} has another outcome at the "
            "same time. Baselines and scales use that one."
        ]


def read_cutoffs(cells: Cells, roles: dict[str, str], zone: str, time: Array) -> Array:
    cutoffs, column = cells.times(roles["cutoff"], zone, None), quoted(roles["cutoff"])
    if cutoffs.dtype.kind != time.dtype.kind:
        raise InputError(f"Only one of {column} and {quoted(roles['time'])} holds dates.")
    if (late := cutoffs >= time).any():
        raise InputError(
            f"At {cells.where(late)}, {column} is not before {quoted(roles['time'])}, so that row "
            "is no forecast. A cutoff is the last time whose outcome was known."
        )
    return cutoffs


def baselines(predictions: dict[str, Array]) -> tuple[Model, ...]:
    gaps = {name: np.isnan(values) for name, values in predictions.items()}
    return tuple(
        Model(name, values, partial=bool(gaps[name].any()))
        for name, values in predictions.items()
        if not gaps[name].all()
    )


def in_hindsight(series: Array, outcome: Array, mass: Array, level: float) -> tuple[Model, ...]:
    """Each series' own mean and quantiles. They would be perfect on a series of one row."""
    frame = pl.DataFrame({"series": series, "y": outcome, "mass": mass}, nan_to_null=True)
    y, known = pl.col("y"), pl.col("mass").filter(pl.col("y").is_not_null())
    constants = {"mean": (y * pl.col("mass")).sum() / known.sum(), "median": y.median()}
    if level != 0.5:
        constants[f"{level:.3g} quantile"] = y.quantile(level)
    fitted = frame.select(
        pl.when(y.count() > 1).then(each).over("series").alias(name)
        for name, each in constants.items()
    )
    return baselines({column.name: column.to_numpy() for column in fitted})


def horizon_segments(ahead: Array) -> dict[str, Groups]:
    """A segment for each horizon or, where they are many, for each run of them."""
    horizons = distinct(ahead)
    if len(horizons) < 2:
        return {}
    stride = -(-len(horizons) // _MOST_HORIZONS)
    runs = np.split(horizons, range(stride, len(horizons), stride))
    labels = tuple(f"{run[0]}" if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
    return {HORIZON: Groups(bucket(ahead, horizons[stride::stride]), labels)}
