"""What a row is besides its outcome and predictions: its weight, unit, time and groups."""

from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset
from fitproof.data.encoding import periods
from fitproof.data.encoding.segments import range_edges, segments
from fitproof.data.protected import crossed
from fitproof.data.roles import Roles
from fitproof.data.roles.layout import Layout
from fitproof.errors import InputError
from fitproof.results.phrases import quoted, some
from fitproof.stats.arrays import scramble
from fitproof.stats.rows import Array, Groups, weighted

_MOST_COUNT = 2**53  # beyond this, a float no longer holds every whole number


def unit_hashes(hashes: pl.Series) -> Array:
    """A row without a key, which an inferred unit may have, is a unit of its own."""
    if hashes.has_nulls():
        hashes = hashes.fill_null(pl.Series(scramble(np.arange(len(hashes)))))
    return hashes.to_numpy()


class Context:
    """Checks these roles when it is made, and encodes them once the rows in use are settled."""

    def __init__(
        self, cells: Cells, layout: Layout, roles: Roles, like: Dataset | None = None
    ) -> None:
        self.like = like
        self.cells, self.layout, self.roles = cells, layout, roles
        if roles.every and roles.period is not None:
            raise InputError("--every and --period both make periods. Give one of them.")
        if roles.named_unit is not None and "unit" in layout.roles:
            layout.roles.setdefault("series", layout.roles["unit"])
        self.columns = columns = layout.roles
        for role in ("weight", "count"):
            if role in columns:
                self._check_mass(role, columns[role])
        keyed = dict.fromkeys(columns[role] for role in ("unit", "series") if role in columns)
        self.ids = cells.table.keys(columns["id"]) if "id" in columns else None
        self.hashes = {column: cells.table.hashes(column) for column in keyed}
        required = dict(self.hashes)
        if roles.named_unit is None and columns.get("unit") != columns.get("series"):
            required.pop(columns.get("unit", ""), None)  # it was inferred
        for column, keys in [(columns.get("id", ""), self.ids), *required.items()]:
            if keys is not None and keys.has_nulls():
                cells.require(column, cells.of(keys.is_null().to_numpy()))
        if "period" in columns:
            cells.require(columns["period"], cells.labels(columns["period"]).codes < 0)
        self.zone = like.zone if like is not None else roles.timezone or "UTC"
        if like is None and "time" in columns:
            self.zone = roles.timezone or cells.table.zone(columns["time"])
        if (time := self._time()) is not None:
            cells.require(columns["time"], np.isnan(time))

    def fields(self, leaders: Cells | None = None) -> dict[str, Any]:
        """The parts of the `Dataset`, for every row or for the `leaders` of cases."""
        self.cells = cells = self.cells if leaders is None else leaders
        columns = self.columns
        weight, count = (
            cells.numbers(columns[role]) if role in columns else None
            for role in ("weight", "count")
        )
        hashes = {c: cells.of(unit_hashes(keys)) for c, keys in self.hashes.items()}
        time = self._time()
        return {
            "weight": weight,
            "count": None if count is None else count.astype(np.int64),
            **{role: hashes[columns[role]] for role in ("unit", "series") if role in columns},
            "ids": self.ids if self.ids is None or cells.kept is None else self.ids[cells.kept],
            "time": time,
            "zone": self.zone,
            **self._periods(time),
            **self._segments(weight if count is None else weighted(count, weight)),
        }

    def _check_mass(self, role: str, column: str) -> None:
        cells = self.cells
        cells.require_numbers(column)
        values = cells.numbers(column)
        if role == "count":
            wrong = (np.floor(values) < values) | (values > _MOST_COUNT)
            cells.refuse(column, wrong, "A count is a whole number; other weights go in --weight.")
        if values.min() <= 0:
            cells.refuse(column, values < 0, f"A {role} cannot be negative.")
            cells.leave_out(values == 0, f"zero_{role}", f"where {quoted(column)} is 0", note=False)

    def _time(self) -> Array | None:
        column = self.columns.get("time")
        return None if column is None else self.cells.times(column, self.zone, self.roles.every)

    def _periods(self, time: Array | None) -> dict[str, Any]:
        every, zone = self.roles.every, self.zone
        if "period" in self.columns:
            return {"periods": self._ready_made(self.columns["period"], time)}
        if every and time is None and self.like is None:
            raise InputError(f"--every {every} needs timestamps. Add --time with their column.")
        if not every or time is None:
            return {}
        groups, partial = periods.cut(time, every, zone)
        self.cells.notes.append(f"Periods are calendar {every}s in {zone}.")
        if partial:
            self.cells.notes.append(f"The data covers only part of {' and '.join(partial)}.")
        return {"periods": groups, "partial_periods": partial}

    def _ready_made(self, column: str, time: Array | None) -> Groups:
        cells = self.cells
        groups, kind = cells.labels(column), cells.table.kind(column)
        periods.check_count(len(groups), f"--period {quoted(column)}", "Use --time with --every.")
        if kind == "time":
            time = cells.of(cells.table.times(column).to_numpy())
        return groups if kind == "number" else periods.in_order(groups, time)

    def _segments(self, mass: Array | None) -> dict[str, Any]:
        cells, by, like = self.cells, self.layout.by, self.like
        if like is None:
            names = dict(zip(by, by, strict=True))
            cuts = ((column, range_edges(cells, column, mass)) for column in by)
            ranges = {column: edges for column, edges in cuts if edges is not None}
            if ranges:
                cells.notes.append(f"Cut {some(ranges)} into ranges with similar numbers of rows.")
        else:
            names = dict(zip(filter(cells.table.has, like.layout.by), by, strict=True))
            ranges = like.ranges
        groups = {name: segments(cells, column, ranges.get(name)) for name, column in names.items()}
        groups |= crossed(groups, (self.layout if like is None else like.layout).protected)
        return {"segments": groups, "ranges": ranges}
