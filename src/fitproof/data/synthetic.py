"""Rows that are made up to pad a small evaluation set. They never count among the real ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import FEW_VALUES, Cells, are_scattered_codes
from fitproof.data.dataset import Dataset
from fitproof.data.labels import coder
from fitproof.data.personal import is_personal
from fitproof.data.roles.features import ORIGIN, SYNTHETIC, looks_like_output
from fitproof.data.roles.naming import names_a_unit, words
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.sources.part import stacked
from fitproof.io.table import Table, read_table
from fitproof.options import Source
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.arrays import is_whole, quantiles, sample_rows
from fitproof.stats.rows import Array, Groups

REAL = "real"
_MOST_COPIES = 1000
_QUARTILES = 1.349  # standard deviations between those of a normal distribution


def add_negatives(
    data: Source,
    pool: Source,
    *,
    target: str,
    negative: Any = 0,
    rows: int | None = None,
    id: str | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """The data, and then `rows` random rows (by default all) of an unlabelled pool as negatives.

    This suits a class so rare that almost any row is a negative. Rows of the pool that the data
    already has, going by `id` or else by every column that they share, are not drawn.
    """
    table, other = read_table(data, Reading()), read_table(pool, Reading())
    target, frame = table.find(target, "target"), _marked(table)
    inputs = [column for column in frame.columns if column not in (target, SYNTHETIC, ORIGIN)]
    shared = [column for column in inputs if other.has(column)]
    if not shared:
        raise InputError(f"The pool has none of {some(inputs)}. Give rows with the data's columns.")
    drawn = pl.DataFrame({c: other.feature(other.find(c, "pool")) for c in shared})
    keys = shared if id is None else [table.find(id, "id")]
    if id is not None:
        other.find(id, "id, in the pool")
    both = _stack(frame[keys], drawn[keys]).select(pl.struct(pl.all())).to_series()
    drawn = drawn.filter(~both[len(frame) :].is_in(both[: len(frame)].implode()))
    if rows is not None and not 0 < rows <= len(drawn):
        raise InputError(
            f"rows is {rows}, and the pool has {counted(len(drawn), 'row')} that the data lacks. "
            "Ask for at least one, and no more than that."
        )
    drawn = drawn[sample_rows(len(drawn), rows or len(drawn), seed)]
    added = {
        target: pl.repeat(_label(table, target, negative), len(drawn), eager=True),
        SYNTHETIC: pl.repeat("presumed negatives", len(drawn), eager=True),
        ORIGIN: pl.int_range(len(drawn), eager=True) + frame[ORIGIN].max() + 1,
    }
    return _stack(frame, pl.DataFrame(drawn.to_dict() | added))


def add_noisy_copies(
    data: Source,
    *,
    target: str,
    copies: int = 5,
    noise: float = 0.05,
    features: Sequence[str] | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """The data, and then `copies` of each real row with a little noise in its numeric features.

    The noise is normal, `noise` times each column's spread, and stays within its range.
    Without `features`, it goes into the numbers that are neither ids, codes nor predictions.
    Predictions are copied as they are: score the copies again, or evaluate with `model`.
    """
    if not (isinstance(copies, int) and 0 < copies <= _MOST_COPIES and 0 < noise <= 1):
        raise InputError(
            f"copies is {copies} and noise is {noise}. Give 1 to {_MOST_COPIES:,} copies, and "
            "noise above 0 and at most 1."
        )
    table = read_table(data, Reading())
    target, frame = table.find(target, "target"), _marked(table)
    real = frame.filter(frame[SYNTHETIC] == REAL)
    if features is None:
        columns = [c for c in table.columns if c not in (target, ORIGIN) and _is_measured(table, c)]
    else:
        names = [features] if isinstance(features, str) else features
        columns = [table.find(name, "features") for name in names]
    wrong = [
        column for column in columns if column == target or not real[column].dtype.is_numeric()
    ]
    if wrong or not columns:
        problem = f"{some(wrong)} cannot take noise" if wrong else "No column looks like a measure"
        raise InputError(f"{problem}. Name numeric inputs of the model with features=.")
    random, made = np.random.default_rng(seed), pl.concat([real] * copies)
    noisy = [jittered(made[column], noise, random) for column in columns]
    return pl.concat([frame, made.with_columns(*noisy, pl.lit("noisy copies").alias(SYNTHETIC))])


def set_aside(dataset: Dataset, table: Table | None) -> Dataset:
    """The real rows. If there are others, `padded` has them all, with their kind as its segment."""
    if table is None or not table.has(SYNTHETIC):
        return dataset
    cells = Cells(table, kept=dataset.position)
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
    others = len(dataset) - len(real)
    note = f"Kept {counted(others, 'synthetic row')} apart from the real ones."
    return replace(
        dataset.take(real).without_empty_groups(),
        left_out=dataset.left_out | {"synthetic": others},
        notes=(*dataset.notes, note),
        padded=padded,
    )


def _units(unit: Array | None, origin: Array, real: Array) -> Array:
    """A copy has the unit of its original, whatever its own cell says."""
    if unit is None:
        return origin
    order = real[np.argsort(origin[real], kind="stable")]
    originals = order[np.searchsorted(origin[order], origin).clip(max=len(real) - 1)]
    units = np.where(origin[originals] == origin, unit[originals], unit)
    units[real] = unit[real]
    return units


def _marked(table: Table) -> pl.DataFrame:
    """The table with each row marked as real and as its own origin, unless it has marks."""
    table.prefetch(table.columns)
    frame = pl.DataFrame([table.feature(column) for column in table.columns])
    if {SYNTHETIC, ORIGIN} <= set(frame.columns):
        return frame
    return frame.with_columns(pl.lit(REAL).alias(SYNTHETIC), pl.int_range(pl.len()).alias(ORIGIN))


def _stack(top: pl.DataFrame, bottom: pl.DataFrame) -> pl.DataFrame:
    empty = pl.repeat(None, len(bottom), eager=True)
    return pl.DataFrame(
        {
            column.name: stacked([column, bottom.get_column(column.name, default=empty)])
            for column in top
        }
    )


def _label(table: Table, target: str, negative: Any) -> Any:
    """The negative class as the data spells it."""
    classes = table.categories(target)
    if (code := coder(classes.labels)(negative)) >= 0:
        return table.feature(target)[int((classes.codes == code).argmax())]
    if table.kind(target) == "boolean":
        return bool(negative)
    if len(classes) > 1 or (table.kind(target) == "text") != isinstance(negative, str):
        raise InputError(
            f"{quoted(target)} holds {some(classes.labels)}, and negative is {negative!r}. Name "
            "the negative class with negative=."
        )
    return negative


def _is_measured(table: Table, column: str) -> bool:
    values = table.feature(column)
    if not (values.dtype.is_numeric() and values.count()) or looks_like_output(table, column):
        return False
    if names_a_unit(column) or words(column)[-1:] == ["id"]:
        return False
    distinct = np.unique(values.alias("").drop_nulls().cast(pl.Float64).to_numpy())
    if are_scattered_codes(distinct, values.count()) or is_personal(values):
        return False
    return values.n_unique() > FEW_VALUES or (values % 1 != 0).any()


def jittered(column: pl.Series, noise: float, random: np.random.Generator) -> pl.Series:
    """Values stay within their range, whole if they were, and missing if they were.

    The noise is a share of the standard deviation, but a long tail does not make it larger.
    """
    values = column.alias("").cast(pl.Float64).to_numpy()  # a name could be taken for a pattern
    known = values[finite := np.isfinite(values)]
    if not known.any():
        return column
    size = np.abs(known).max()  # so that squares fit a float
    least, low, high, most = quantiles(known, [0.01, 0.25, 0.75, 0.99])
    spread = min(size * (known.clip(least, most) / size).std(), (high - low) / _QUARTILES or np.inf)
    moved = (values + random.normal(0, noise * spread, len(values))).clip(known.min(), known.max())
    moved = np.where(finite, moved.round() if is_whole(known) else moved, values)
    return pl.Series(column.name, moved, nan_to_null=True).cast(column.dtype)
