"""What a case takes from the other rows of its series, such as the last known value."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from fitproof.data.ability import Ability
from fitproof.data.dataset import Dataset, Model, baseline_name
from fitproof.data.encoding.periods import earlier, parse_horizon
from fitproof.data.encoding.predictive import with_ranged_baselines
from fitproof.errors import InputError
from fitproof.stats.arrays import distinct
from fitproof.stats.rows import Array

LAST_VALUE, ABOUT_LAST_VALUE = "last value", "repeating the last known value"
FEWEST_SERIES = 10  # fewer are no sample of series


class LookBack(ABC):
    """Adds baselines, or further arrays, to the rows that it was fitted on or to a batch of whole
    series like them."""

    needs_every_row: ClassVar[bool] = True  # some rows of each series would mislead it

    @abstractmethod
    def __call__(self, dataset: Dataset) -> Dataset: ...


@dataclass
class Unforeseen(Exception):
    """A batch has rows whose like a look-back was not fitted on."""

    rows: Array


class LookingBack(Ability):
    """By default, --horizon adds the last known value as a baseline."""

    module = "timetable"
    purpose = "look back along its series"

    def steps(self, dataset: Dataset, options: Any, is_first: bool) -> list[LookBack]:
        """What to add to this data set, which may follow a first one, in order."""
        if options.horizon is None or not is_first:
            return []
        if dataset.outcome is None:
            raise InputError(f"--horizon does not apply to a {self.task.kind} task. Leave it out.")
        return [LastValue.of(dataset, options.horizon)]


def look_backs(dataset: Dataset, options: Any, is_first: bool = True) -> list[LookBack]:
    """The task's steps. There are none where the options only say how rows are read."""
    if not hasattr(options, "horizon"):
        return []
    ability = LookingBack.of(dataset.task) or LookingBack(dataset.task)
    return ability.steps(dataset, options, is_first)


def looked_back(dataset: Dataset, steps: Iterable[LookBack]) -> Dataset:
    """The data set after these steps, with its baselines named apart from its models."""
    for step in steps:
        dataset = step(dataset)
    taken = {model.name for model in dataset.models + dataset.baselines}
    named = (replace(each, name=baseline_name(each.name, taken)) for each in dataset.task_baselines)
    return with_ranged_baselines(replace(dataset, task_baselines=tuple(named)))


def predicting(dataset: Dataset, baselines: Iterable[Model]) -> tuple[Model, ...]:
    """The baselines that predict any rows, marked where those are not all."""
    shares = ((each, dataset.task.known(each.prediction)) for each in baselines)
    return tuple(replace(each, partial=not known.all()) for each, known in shares if known.any())


def series_of(dataset: Dataset) -> Array:
    """Each row's series. Without --series, all rows are one."""
    return np.zeros(len(dataset), np.uint64) if dataset.series is None else dataset.series


def require_foreseen(values: Array, foreseen: Array) -> None:
    """Raise `Unforeseen` with a row for each value that is not among the sorted ones."""
    new = np.flatnonzero(foreseen.take(np.searchsorted(foreseen, values), mode="clip") != values)
    if len(new):
        raise Unforeseen(new[np.unique(values[new], return_index=True)[1]])


def not_one_series(source: str) -> InputError:
    return InputError(
        f"Several rows of {source} share a time but not an outcome, so they are not one series. "
        "Name the columns that tell the series apart with --series."
    )


def last_known(times: Array, horizon: str | int, zone: str) -> Array:
    """For each distinct time, the place of the last one a `horizon` earlier; below 0 if none is."""
    count, unit = parse_horizon(horizon, times)
    places = np.arange(len(times)) - count
    if unit:
        places = np.searchsorted(times, earlier(times, f"{count}{unit}", zone), "right") - 1
    if places.max() < 0:
        raise InputError(f"No row has a value from {horizon} earlier. Give a shorter --horizon.")
    return places


@dataclass(frozen=True, eq=False)
class LastValue(LookBack):
    """Each series' latest outcome at the time of a forecast, be that a number or a class."""

    times: Array
    known: Array  # as `last_known` gives it

    @classmethod
    def of(cls, dataset: Dataset, horizon: str | int) -> Self:
        times = distinct(_clock(dataset))
        return cls(times, last_known(times, horizon, dataset.zone))

    def __call__(self, dataset: Dataset) -> Dataset:
        require_foreseen(clock := _clock(dataset), self.times)
        step, target = np.searchsorted(self.times, clock), dataset.target
        rows = pl.DataFrame({"series": series_of(dataset), "step": step, "outcome": target})
        outcomes = rows.filter(dataset.labelled).unique().sort("step")
        if outcomes.select("series", "step").is_duplicated().any():
            raise not_one_series(dataset.name)
        made = rows.select("series", step=self.known[step]).with_row_index().sort("step")
        joined = made.join_asof(outcomes, on="step", by="series", check_sortedness=False)
        last = joined.sort("index")["outcome"].fill_null(-1 if dataset.task.categorical else np.nan)
        baselines = predicting(
            dataset, [Model(LAST_VALUE, last.to_numpy(), about=ABOUT_LAST_VALUE)]
        )
        return replace(dataset, task_baselines=dataset.task_baselines + baselines)


def _clock(dataset: Dataset) -> Array:
    if dataset.time is not None:
        return dataset.time
    if dataset.periods is None:
        raise InputError("--horizon needs to know the order of the rows. Add --time.")
    return dataset.periods.codes
