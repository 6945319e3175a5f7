"""Rows that make one case together, as the items of a query do."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.roles.layout import Layout
from fitproof.data.task import Task
from fitproof.errors import InputError
from fitproof.io.table import Table
from fitproof.options import flag
from fitproof.results.notes import Note
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.rows import Array

_SHARED = ("weight", "count", "unit", "series", "period")  # by all the rows of a case


class Grouping:
    """A case takes all but its outcomes from its leading row: the earliest, or else the first.

    It checks the key when it is made, and groups once the rows in use are settled.
    """

    def __init__(self, cells: Cells, layout: Layout, kind: type[Task]) -> None:
        self.cells, self.layout, self.role = cells, layout, str(kind.case_role)
        if self.role not in layout.roles:
            raise InputError(f"A {kind.kind} task needs {flag(self.role)}. Add it with its column.")
        self.column = layout.roles[self.role]
        self.keys = cells.table.hashes(self.column)
        cells.require(self.column, cells.of(self.keys.is_null().to_numpy()))

    @cached_property
    def codes(self) -> Array:
        """The case of each row in use."""
        keys = self.cells.of(self.keys.fill_null(0).to_numpy())
        starts = _run_starts(keys)
        _, first, codes = np.unique(keys[starts], return_index=True, return_inverse=True)
        return np.repeat(first.argsort().argsort()[codes], np.diff(starts, append=len(keys)))

    @cached_property
    def _first(self) -> Array:
        """Each case's leading row."""
        rows, cells = _run_starts(self.codes), self.cells
        if column := self.layout.roles.get("time"):
            rows = cells.times(column, cells.table.zone(column), None).argsort(kind="stable")
        return rows[np.unique(self.codes[rows], return_index=True)[1]]

    @cached_property
    def _leading_keys(self) -> Table:
        table, rows = self.cells.table, self.cells.places(self._first)
        return table.some(rows, table.key_columns(self.column) or [self.column])

    @property
    def order(self) -> Array:
        """The cases in the order of their keys, so that no interval depends on that of the rows."""
        keys = self._leading_keys.keys(self.column).to_frame("key")
        return (
            keys.select(pl.arg_sort_by(pl.col("key").str.len_bytes(), "key")).to_series().to_numpy()
        )

    def leaders(self) -> Cells:
        """The cells of each case's leading row, which must speak for its other rows."""
        cells, roles = self.cells, self.layout.roles
        shared = [(role, roles[role]) for role in _SHARED if role in roles]
        for role, column in shared + [("by", column) for column in self.layout.by]:
            hashes = cells.of(cells.table.hashes(column).fill_null(0).to_numpy())
            if (differs := hashes != hashes[self._first][self.codes]).any():
                raise InputError(
                    f"{quoted(column)} varies within one {self.role}, at {cells.where(differs)}. "
                    f"{flag(role)} needs one value for each {self.role}."
                )
        leaders = Cells(cells.table, cells.drop_missing, cells.places(self._first))
        leaders.notes = cells.notes
        return leaders

    def fields(self, fields: dict[str, Any], is_first: bool) -> dict[str, Any]:
        """The cases' ids, and their features in place of the rows'.

        The first data set of a run loses the features that vary within a case.
        """
        made = (
            f"The {counted(len(self.cells), 'row')} make {counted(len(self._first), 'case')}, one "
            f"for each {quoted(self.column)}. Every count of rows is a count of those."
        )
        self.cells.notes.append(Note(made, "cases"))
        features = fields.get("features", pl.DataFrame())
        varying = [column.name for column in features if is_first and self._varies(column)]
        if varying:
            left = (
                f"Left {some(varying)} out of the features: not the same throughout a {self.role}."
            )
            self.cells.notes.append(Note(left, "varying"))
        if content := [name for name in varying if name in self.layout.content]:
            raise InputError(
                f"{quoted(content[0])} varies within one {self.role}. --text and --embedding need "
                f"one value for each {self.role}."
            )
        features = features.drop(varying)
        return {
            "ids": self._leading_keys.keys(self.column),
            "features": features[self._first] if features.width else pl.DataFrame(),
            "other_outputs": pl.DataFrame(),
        }

    def _varies(self, column: pl.Series) -> bool:
        return not column.equals(column.gather(self._first[self.codes]))


def _run_starts(values: Array) -> Array:
    """The rows whose value differs from the one before."""
    return np.append(0, np.flatnonzero(values[1:] != values[:-1]) + 1)
