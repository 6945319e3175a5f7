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
from fitproof.stats.rows import Array


@dataclass(frozen=True, eq=False)
class LateLabels:
    table: Table
    column: str  # of the ids
    outcomes: Array  # coded as a data set's target is

    @classmethod
    def read(cls, source: Source, reading: Reading, like: Dataset) -> "LateLabels":
        if "id" not in like.columns:
            raise InputError("--labels are joined on each row's key. Add --id with its column.")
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
