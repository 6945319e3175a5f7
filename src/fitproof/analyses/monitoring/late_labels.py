"""Outcomes that arrive in a file of their own, joined on the id."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset
from fitproof.data.joins import match
from fitproof.data.labels import encode
from fitproof.data.reading import Reading
from fitproof.data.table import Table, read_table
from fitproof.errors import InputError
from fitproof.options import Source
from fitproof.results.phrases import counted, quoted
from fitproof.stats.rows import Array


@dataclass(frozen=True, eq=False)
class LateLabels:
    table: Table
    column: str  # of the ids
    outcomes: Array  # coded as a data set's target is

    @classmethod
    def read(cls, source: Source, reading: Reading, like: Dataset) -> "LateLabels":
        if "id" not in like.columns:
            time = like.columns.get("time")
            hint = f" If no two rows share a time, --id {quoted(time)} will do." if time else ""
            raise InputError(f"--labels are joined on a key. Add --id with its column.{hint}")
        table = read_table(source, reading)
        column, target = (table.find(like.columns[role], "--labels") for role in ("id", "target"))
        cells = Cells(table)
        if like.task.classes:
            return cls(table, column, encode(cells, target, like.task))
        cells.require_numbers(target, gaps=True)
        return cls(table, column, cells.numbers(target))

    @property
    def ids(self) -> pl.Series:
        return self.table.keys(self.column)

    def note(self, matched: int) -> str:
        return f"Of {counted(len(self.table), 'row')} in --labels, {matched:,} matched an id."

    def added_to(self, dataset: Dataset) -> tuple[Dataset, int]:
        """The data set with these outcomes in place of its own, and how many ids matched."""
        if dataset.ids is None:
            raise InputError(
                f'--labels needs the column "{self.column}" in {dataset.name}. Add it.'
            )
        rows = match(dataset.ids, dataset.name, self.table, self.column).rows
        late = replace(dataset, target=self.outcomes[rows])
        target = np.where((rows >= 0) & late.labelled, late.target, dataset.target)
        return replace(dataset, target=target), int((rows >= 0).sum())
