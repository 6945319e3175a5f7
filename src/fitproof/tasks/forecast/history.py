"""The rows of each series, and the outcomes that --train holds for them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset
from fitproof.data.series import series_of
from fitproof.errors import InputError
from fitproof.io.table import Table, read_table
from fitproof.parallel import in_parallel
from fitproof.stats.rows import Array
from fitproof.tasks.forecast.calendar import Calendar
from fitproof.tasks.forecast.past import Outcomes, key_of

_ROWS_AT_ONCE = 2**17  # whose working arrays stay in the processor's cache


def runs(values: Array) -> tuple[Array, Array]:
    """The value and the length of each run of equal neighbours."""
    starts = np.append(0, 1 + np.flatnonzero(values[1:] != values[:-1]))
    return values[starts], np.diff(starts, append=len(values))


def factorized(values: Array) -> tuple[Array, Array]:
    """The distinct values, and each value's place among them. A run is looked up only once."""
    heads, lengths = runs(values)
    unique, places = np.unique(heads, return_inverse=True)
    return unique, np.repeat(places, lengths)


@dataclass(frozen=True, eq=False)
class BySeries:
    """Where each series' rows lie in `order`, or among the rows if they come series by series."""

    names: Array  # hashes
    starts: Array
    sizes: Array
    order: Array | None = None

    @classmethod
    def of(cls, names: Array, sizes: Array) -> Self:
        """From the `runs` of the rows' series."""
        if pl.Series(names).n_unique() == len(names):
            return cls(names, sizes.cumsum() - sizes, sizes)
        rows = pl.Series("name", names.repeat(sizes)).to_frame().with_row_index()
        names_of, members = rows.group_by("name").agg("index").sort("name")
        sizes = members.list.len().cast(pl.Int64).to_numpy()
        return cls(names_of.to_numpy(), sizes.cumsum() - sizes, sizes, members.explode().to_numpy())

    def among(self, names: Array) -> Self:
        """The series with these names, in their order. One that is not here has no rows."""
        by_name = self.names.argsort()
        at = by_name.take(np.searchsorted(self.names[by_name], names), mode="clip")
        sizes = np.where(self.names[at] == names, self.sizes[at], 0)
        return replace(self, names=names, starts=self.starts[at], sizes=sizes)

    def rows(self, chosen: slice) -> tuple[Array | slice, Array]:
        """An index of some series' rows, and the number from 0 of each of those rows' series."""
        starts, sizes = self.starts[chosen], self.sizes[chosen]
        codes, shifts = np.repeat(np.arange(len(sizes)), sizes), starts - (sizes.cumsum() - sizes)
        index: Array | slice = slice(starts[0], starts[0] + len(codes))
        if np.ptp(shifts):
            index = np.arange(len(codes)) + shifts[codes]
        return index if self.order is None else self.order[index], codes

    def least(self, values: Array) -> Array:
        """For each row, the least value in its series."""
        (rows, codes), least = self.rows(slice(None)), np.empty_like(values)
        least[rows] = np.minimum.reduceat(values[rows], self.starts)[codes]
        return least


@dataclass(frozen=True, eq=False)
class History:
    """The rows of --train. An outcome is NaN where it is unknown."""

    series: BySeries
    time: Array
    outcome: Array
    notes: list[str]

    @classmethod
    def read(cls, source: Any, options: Any, like: Dataset) -> Self:
        """Its columns are named as the forecasts' are."""
        table = read_table(source, options)
        roles = {
            role: table.find(column, "--train holds the series' history")
            for role, column in like.layout.roles.items()
            if role in ("series", "time", "target")
        }
        table.prefetch(roles.values())
        cells = Cells(table, options.drop_missing)
        times = partial(cells.times, roles["time"], like.zone, None)
        readers: list[Callable[[], Any]] = [partial(_keys, table, roles.get("series")), times]
        readers.append(partial(cells.numbers, roles["target"]))
        (keys, lengths), *_ = in_parallel(lambda read: read(), readers, len(table))
        if keys.has_nulls():
            cells.require(roles["series"], keys.is_null().to_numpy().repeat(lengths))
        cells.require(roles["time"], np.isnan(times()))
        cells.require_numbers(roles["target"], gaps=True)
        hashes, time = keys.fill_null(0).to_numpy(), times()
        if cells.kept is not None:
            hashes, lengths = runs(cells.of(hashes.repeat(lengths)))
        series = BySeries.of(hashes, lengths)
        if time.dtype.kind != np.asarray(like.time).dtype.kind:
            raise InputError("The times of --train and of the data are dates in only one of them.")
        if not pl.Series(runs(series_of(like))[0]).is_in(pl.Series(series.names).implode()).any():
            raise InputError(f"No series of {like.name} is in --train. Name them alike in both.")
        notes = [f"In the history: {note}" for note in cells.notes]
        return cls(series, time, cells.numbers(roles["target"]), notes)

    def among(self, names: Array) -> Self:
        return replace(self, series=self.series.among(names))


@dataclass(frozen=True, eq=False)
class Panel:
    """Some series' forecasts, each at a `step`, beside those series' history."""

    series: BySeries
    step: Array
    forecasts: Dataset
    history: History | None
    calendar: Calendar

    def slices(self) -> Iterator[slice]:
        """Of the series, a few at a time."""
        sizes = self.series.sizes + (self.history.series.sizes if self.history else 0)
        starts = np.flatnonzero(np.diff(sizes.cumsum() // _ROWS_AT_ONCE, prepend=-1))
        return map(slice, starts, [*starts[1:], None])

    def read(self, chosen: slice) -> tuple[Array | slice, Array, Outcomes, Array]:
        """Some series' rows, the rows' keys, all their outcomes, and which rows the history
        contradicts."""
        stored = Outcomes(np.empty(0, np.int64), np.empty(0))
        if history := self.history:
            rows, codes = history.series.rows(chosen)
            keys = key_of(codes, self.calendar.step(history.time[rows]))
            stored = Outcomes.of(keys, history.outcome[rows], "--train")
        rows, codes = self.series.rows(chosen)
        keys = key_of(codes, self.step[rows])
        return rows, keys, *stored.joined(keys, self.forecasts.target[rows], self.forecasts.name)


def _keys(table: Table, column: str | None) -> tuple[pl.Series, Array]:
    """The hash and the length of each run of rows whose series is spelt alike."""
    if column is None:
        return pl.Series([0], dtype=pl.UInt64), np.array([len(table)])
    cells = table.raw(column).alias("")
    starts = np.append(0, 1 + cells[1:].ne_missing(cells[:-1]).arg_true().to_numpy())
    return table.some(starts, [column]).hashes(column), np.diff(starts, append=len(table))
