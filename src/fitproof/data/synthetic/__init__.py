"""Rows that were made up to pad a small evaluation set. They never count among the real ones."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.cells import Cells, occurring
from fitproof.data.dataset import Dataset
from fitproof.data.roles.features import ORIGIN, SYNTHETIC
from fitproof.errors import InputError
from fitproof.io.table import Table
from fitproof.results.phrases import counted, quoted
from fitproof.stats.rows import Array, Groups

REAL = "real"


def set_aside(dataset: Dataset, table: Table | None) -> Dataset:
    """The real rows. If there are others, `padded` has them all, with their kind as its segment."""
    if table is None or not table.has(SYNTHETIC):
        return dataset
    cells = Cells(table)
    cells.kept = dataset.position
    column = table.find(SYNTHETIC, "Synthetic rows")
    marks = pl.Series(cells.of(table.keys(column).fill_null(REAL).to_numpy()), dtype=pl.String)
    real = np.flatnonzero(marks == REAL)
    if len(real) == len(dataset):
        return dataset
    if not len(real):
        raise InputError(
            f"Every row of {table.name} is marked as synthetic in {quoted(column)}. Give the real "
            "rows with them."
        )
    labels = marks.unique().sort()
    kinds = Groups(marks.cast(pl.Enum(labels)).to_physical().to_numpy(), tuple(labels))
    origin = cells.of(table.hashes(table.find(ORIGIN, "Synthetic rows")).fill_null(0).to_numpy())
    padded = replace(
        dataset,
        unit=_units(dataset.unit, origin, real),
        columns={"unit": "original rows"} | dataset.columns,
        segments={SYNTHETIC: kinds},
    )
    kept, others = dataset.take(real), len(dataset) - len(real)
    return replace(
        kept,
        segments={name: occurring(groups) for name, groups in kept.segments.items()},
        periods=kept.periods and occurring(kept.periods),
        left_out=dataset.left_out | {"synthetic": others},
        notes=(
            *dataset.notes,
            f"Kept {counted(others, 'synthetic row')} apart from the real ones.",
        ),
        padded=padded,
    )


def _units(unit: Array | None, origin: Array, real: Array) -> Array:
    """A copy has the unit of its original, whatever its own cell says."""
    if unit is None:
        return origin
    order = real[np.argsort(origin[real], kind="stable")]
    found = order[np.searchsorted(origin[order], origin).clip(max=len(real) - 1)]
    units = np.where(origin[found] == origin, unit[found], unit)
    units[real] = unit[real]
    return units
