"""Recognising rows by their content, whatever file, frame or type they come back in."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import polars as pl

from fitproof.data.roles.features import looks_like_output
from fitproof.errors import InputError
from fitproof.io.hashing import stable_hash
from fitproof.io.table import Table
from fitproof.stats.arrays import distinct, scramble
from fitproof.stats.rows import Array

_COLUMNS, _MOST_MARKS, _GLANCE = 5, 5000, 20_000
_FEWEST_CHANGES = 12  # between neighbouring outcomes; fewer could be another data set's too
_FEWEST_MARKS = 30  # for finding them all to be no coincidence
_MOST_LABELS = 100


@dataclass(frozen=True)
class Fingerprint:
    """Hashes of some rows. No cell is stored."""

    rows: int
    columns: list[str]
    marks: list[int]  # of these columns, in rows whose like the rest of the data lacks
    chance: float  # that a new row from the same source has one of the marks
    orders: list[str]  # of the outcomes in their order, or of each column that might hold them

    @classmethod
    def of(cls, table: Table, rows: Array, target: str | None) -> "Fingerprint":
        table.prefetch(table.columns)
        flat = [column for column in table.columns if table.kind(column) != "other"]
        stable = [column for column in flat if not looks_like_output(table, column)]
        stable.sort(key=lambda column: -table.feature(column).head(_GLANCE).n_unique())
        columns = stable[:_COLUMNS]
        hashes, others = _row_hashes(table, columns), np.delete(np.arange(len(table)), rows)
        sealed = distinct(hashes[rows])
        rest = np.sort(hashes[others])
        is_new = rest.take(rest.searchsorted(sealed), mode="clip") != sealed
        marks = sealed[is_new][:_MOST_MARKS].tolist()
        # Row numbers tell these rows apart, but other data has the same ones.
        telling = [column for column in columns if not _counts_rows(table.feature(column))]
        repeated = 1 + _repeated(hashes if telling == columns else _row_hashes(table, telling))
        orders = (_order(table, c, rows, others) for c in ([target] if target else flat[:200]))
        chance = repeated * len(marks) / len(table) ** 2
        return cls(len(rows), columns, marks, chance, list(filter(None, orders)))

    def is_all_of(self, table: Table, target: str) -> bool:
        """Whether the table is these rows and no others."""
        if len(table) != self.rows:
            return False
        same_outcomes = _digest(_cell_hashes(table, target)) in self.orders
        return same_outcomes or 0 < len(self.marks) == self._count_marks(table)

    def is_among(self, table: Table) -> bool:
        """Whether the table has more of these rows than coincidence explains."""
        matches, by_chance = self._count_marks(table), self.chance * len(table)
        every_one = matches == len(self.marks) > max(_FEWEST_MARKS, 1.5 * by_chance)
        return every_one or matches > 2 + 3 * by_chance

    def _count_marks(self, table: Table) -> int:
        if not all(map(table.has, self.columns)):
            return 0
        hashes = _row_hashes(table, [table.find(column, "The seal") for column in self.columns])
        marks = np.array(self.marks, np.uint64)
        return int(np.isin(marks, hashes[hashes <= marks.max(initial=0)]).sum())


def _counts_rows(values: pl.Series) -> bool:
    return not values.dtype.is_float() and values.n_unique() == len(values)


def _repeated(hashes: Array) -> int:
    """How many rows share their hash with another."""
    same = np.diff(np.sort(hashes)) == 0
    return int(np.count_nonzero(np.append(same, False) | np.append(False, same)))


def _row_hashes(table: Table, columns: Sequence[str]) -> Array:
    table.prefetch(columns)
    hashes = np.zeros(len(table), np.uint64)
    for column in columns:
        hashes = scramble(hashes ^ _cell_hashes(table, column))
    return hashes


def _cell_hashes(table: Table, column: str) -> Array:
    """Alike for 7, 7.0 and "007", and for decimals that differ only in their last digits."""
    values = table.feature(column).alias("")  # Polars takes a name such as * for a pattern
    if table.kind(column) == "time":
        with suppress(InputError):  # dates that could be read two ways stay text
            values = table.times(column).dt.replace_time_zone(None).dt.epoch("ms")
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration, pl.Null):
        return np.zeros(len(values), np.uint64)
    if values.dtype not in (pl.String, pl.Enum, pl.Categorical):
        return _number_hashes(values.cast(pl.Float64, strict=False))
    text = values.cast(pl.String)
    if text.head(_GLANCE).n_unique() > _MOST_LABELS:
        return _text_hashes(text)
    levels = text.drop_nulls().unique()
    codes = text.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return _text_hashes(levels.extend_constant(None, 1))[codes.to_numpy()]


def _text_hashes(text: pl.Series) -> Array:
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
    worded = (numbers.is_null() & text.is_not_null()).to_numpy()
    return np.where(worded, stable_hash(text.fill_null("")), _number_hashes(numbers))


def _number_hashes(values: pl.Series) -> Array:
    numbers = values.to_numpy()
    with np.errstate(over="ignore"):
        rounded = np.where(np.floor(numbers) == numbers, numbers, numbers.astype(np.float32))
    rounded[np.isnan(rounded)] = np.inf
    rounded += 0.0  # -0.0 becomes 0.0
    return rounded.view(np.uint64)


def _order(table: Table, column: str, rows: Array, others: Array) -> str | None:
    """The digest of a column's rows, unless the other rows could have it too."""
    cells = _cell_hashes(table, column)
    sealed, digest = cells[rows], _digest(cells[rows])
    changes = np.count_nonzero(sealed[1:] != sealed[:-1])
    rest = cells[others]
    alike = digest in (_digest(rest[: len(sealed)]), _digest(rest[-len(sealed) :]))
    return None if alike or changes < _FEWEST_CHANGES else digest


def _digest(cells: Array) -> str:
    """Labels count by the order in which they first appear, so recoding them changes nothing."""
    values = pl.Series(cells)
    labels = values.unique(maintain_order=True)
    if len(labels) <= _MOST_LABELS:
        cells = values.replace_strict(labels, range(len(labels))).to_numpy()
    return sha256(cells.astype("<u8").tobytes()).hexdigest()[:32]
