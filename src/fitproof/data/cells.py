"""The cells of the rows in use. No row leaves without being counted."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from fitproof.errors import CellError, InputError
from fitproof.io.parsing.labels import is_numeral, label_key
from fitproof.io.parsing.times import are_years
from fitproof.io.table import Table
from fitproof.results.notes import Note
from fitproof.results.phrases import counted, quoted
from fitproof.stats.arrays import is_whole, widened
from fitproof.stats.rows import Array, Groups

FEW_VALUES = 20  # up to this many whole numbers read as codes


class Cells:
    """A table's columns, each read once, for the rows that have not been left out."""

    remedy = "Fill them, or pass --drop-missing to leave those rows out."

    def __init__(self, table: Table, drop_missing: bool = False, kept: Array | None = None) -> None:
        self.table, self.drop_missing = table, drop_missing
        self.kept = kept  # indices into the table, unless all its rows are in use
        self.left_out = dict(table.left_out)
        self.notes: list[str] = []
        self._numbers: dict[str, Array] = {}
        self._labels: dict[str, Groups] = {}
        self._times: dict[tuple[str, str, str | None], Array] = {}

    def __len__(self) -> int:
        return len(self.table if self.kept is None else self.kept)

    def of(self, values: Array) -> Array:
        """The entries, out of one for each of the table's rows, of the rows in use."""
        return values if self.kept is None else values[self.kept]

    def places(self, rows: Array) -> Array:
        """The indices in the table of some of the rows in use."""
        return rows if self.kept is None else self.kept[rows]

    def numbers(self, column: str) -> Array:
        if column not in self._numbers:
            self._numbers[column] = self.of(self.table.numbers(column))
        return self._numbers[column]

    def precision(self, column: str) -> type[np.floating[Any]]:
        """The type of float that the source stores a column's numbers in."""
        dtype = self.table.dtype(column)
        return (
            np.float32 if dtype == pl.Float32 else np.float16 if dtype == pl.Float16 else np.float64
        )

    def decimals(self, column: str) -> Array:
        """Numbers that will be compared with thresholds or edges, as they would be written."""
        return widened(self.numbers(column).astype(self.precision(column), copy=False))

    def labels(self, column: str) -> Groups:
        """A column's categories, less those that only rows left out had. Missing is -1."""
        if column not in self._labels:
            groups = self.table.categories(column)
            if self.kept is not None:
                groups = occurring(groups.take(self.kept))
            self._labels[column] = groups
        return self._labels[column]

    def times(self, column: str, zone: str, every: str | None) -> Array:
        """Instants in UTC, or numbers where they count steps or years and `every` cuts none."""
        if (key := (column, zone, every)) not in self._times:
            self._times[key] = self._read_times(column, zone, every)
        return self.of(self._times[key])

    def _read_times(self, column: str, zone: str, every: str | None) -> Array:
        table = self.table
        if table.kind(column) != "number":
            return table.times(column, zone).to_numpy()
        years = are_years(pl.Series(table.numbers(column)))
        if every:
            if years and every != "year":
                raise InputError(f"{quoted(column)} holds years, not {every}s. Use --every year.")
            return table.times(column, zone).to_numpy()
        self.require_numbers(column, gaps=True)
        if not years:
            with suppress(InputError):  # they are neither serial dates nor Unix times
                return table.times(column, zone).to_numpy()
        return table.numbers(column)

    def has_fractions(self, column: str) -> bool:
        if self.table.kind(column) != "number" or self.table.values(column).dtype.is_integer():
            return False
        return not is_whole(self.numbers(column))

    def has_more_values(self, column: str, than: int) -> bool:
        values = self.table.values(column).drop_nulls()
        return any(part.n_unique() > than for part in (values.head(4 * than), values))

    def has_stray_words(self, column: str) -> bool:
        """Whether text is measurements with the odd word, which reading it as numbers will name."""
        if self.table.kind(column) != "text":
            return False
        seen = set(
            map(label_key, self.table.feature(column).alias("").head(2000).drop_nulls().unique())
        )
        numbers = list(filter(is_numeral, seen))
        measured = len(numbers) > FEW_VALUES or any(float(number) % 1 for number in numbers)
        return measured and len(numbers) > 0.7 * len(seen)

    def is_within_0_and_1(self, column: str) -> bool:
        if self.table.kind(column) != "number":
            return False
        return not (np.abs(self.numbers(column) - 0.5) > 0.5).any()

    def where(self, wrong: Array) -> str:
        """The place in the input of the first row in use for which `wrong` is true."""
        return self.table.where(int(self.places(np.asarray(wrong.argmax()))))

    def refuse(self, column: str, wrong: Array, advice: str) -> None:
        """Stop at the first of a column's numbers that is `wrong`."""
        if wrong.any():
            value = self.numbers(column)[wrong.argmax()]
            more = f" (first of {wrong.sum():,})" if wrong.sum() > 1 else ""
            problem = f"Column {quoted(column)} holds {value:.10g} at {self.where(wrong)}{more}"
            raise CellError(f"{problem}. {advice}")

    def require(self, column: str, empty: Array) -> None:
        """Refuse empty cells, or leave their rows out where the user has allowed that."""
        if not empty.any():
            return
        if not self.drop_missing:
            problem = f"Column {quoted(column)} has {counted(int(empty.sum()), 'empty cell')}"
            raise CellError(f"{problem} (first at {self.where(empty)}). {self.remedy}")
        self.leave_out(empty, "missing", f"where {quoted(column)} is empty")

    def require_numbers(self, column: str, *, gaps: bool = False) -> None:
        """Check that a column's numbers are finite and, unless `gaps` are allowed, all there."""
        if not np.isfinite(values := self.numbers(column)).all():
            self.refuse(column, np.isinf(values), "Replace it with a finite number.")
            if not gaps:
                self.require(column, np.isnan(values))

    def leave_out(self, rows: Array, reason: str, which: str, note: bool = True) -> None:
        if not (count := int(rows.sum())):
            return
        self.kept = np.flatnonzero(~rows) if self.kept is None else self.kept[~rows]
        self._numbers = {column: values[~rows] for column, values in self._numbers.items()}
        self._labels = {column: occurring(had.take(~rows)) for column, had in self._labels.items()}
        self.left_out[reason] = self.left_out.get(reason, 0) + count
        if note:
            self.notes.append(left_out_note(count, which))
        if not len(self):
            raise InputError(f"No rows are left without those {which}. Check that column.")


def left_out_note(rows: int, which: str) -> Note:
    return Note(f"Left out {counted(rows, 'row')} {which}.", "left_out", rows=rows, which=which)


def are_codes(values: Array) -> bool:
    """Whether distinct, sorted whole numbers count up from 0 or 1 without a gap."""
    return bool(len(values) and values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1)


def are_scattered_codes(distinct: Array, rows: int) -> bool:
    """Whether distinct, sorted numbers are like postcodes: as long as each other, few for their
    range, often repeated, and not round."""
    low, high = distinct[0], distinct[-1]
    if not (10_000 <= low <= high < 10 * low and is_whole(distinct)):
        return False
    return bool(len(distinct) < min(rows, (high - low) / 2) / 5 and (distinct % 5 > 0).mean() > 0.5)


def occurring(groups: Groups) -> Groups:
    """The same groups without the empty ones."""
    present = np.bincount(groups.codes.astype(np.intp) + 1, minlength=len(groups) + 1)[1:] > 0
    if present.all():
        return groups
    labels = tuple(label for label, there in zip(groups.labels, present, strict=True) if there)
    return Groups(recode(groups.codes, present.cumsum() - 1), labels)


def recode(codes: Array, new: Array | list[int], missing: int = -1) -> Array:
    """Replace each code by its entry in `new`, in the narrowest type that has room to spare."""
    lookup = np.append(np.asarray(new, np.intp), missing)
    kind = np.min_scalar_type(-int(lookup.max(initial=0)) - 2)
    if missing == -1 and np.array_equal(lookup[:-1], np.arange(len(new))):
        return codes.astype(kind, copy=False)
    return lookup.astype(kind).take(codes)
