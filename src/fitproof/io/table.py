"""A user's data as named columns, each read in the type that its role asks for."""

import copy
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import polars as pl

from fitproof.errors import InputError, suggestion
from fitproof.io import limits
from fitproof.io.hashing import stable_hash
from fitproof.io.parsing.column import RawCells, coded
from fitproof.io.parsing.kinds import Kind, infer, may_hold_times, storage, without_nans
from fitproof.io.parsing.labels import fold, label_key
from fitproof.io.parsing.numbers import numbers
from fitproof.io.parsing.times import times, within_calendar
from fitproof.io.parsing.words import categories, keys
from fitproof.io.parsing.zones import carried_zone
from fitproof.io.reading import Reading
from fitproof.io.sources import frames
from fitproof.io.sources.file import File
from fitproof.io.sources.part import LONG, Part, Types, match_columns, notes_on, stacked, unreadable
from fitproof.io.sources.paths import find_files, paths_in
from fitproof.options import Source
from fitproof.progress import announce, track
from fitproof.results.phrases import listing, quoted
from fitproof.stats.rows import Array, Groups

__all__ = ["Kind", "Table", "fold", "inspected", "inspector", "label_key", "read_table"]

_GLANCE = 1000  # rows
_EXACT_SCANS = 3  # of a CSV file, which read only the columns that are asked for


def read_table(source: "Source | Table", reading: Reading) -> "Table":
    """Open a file, a folder or glob of files, a frame, an Arrow stream or a dict of columns."""
    if isinstance(source, Table):
        return source
    if paths := paths_in(source):
        return Table.from_files(*find_files(paths, reading), reading)
    return Table(frames.NAME, [frames.open_frame(source)], reading)


class Table:
    """The rows of one or more parts, end to end. Columns are read when first asked for."""

    def __init__(self, name: str, parts: list[Part], reading: Reading) -> None:
        _check_zone(reading.timezone)
        self.name, self.reading = name, reading
        self._parts = [part for part in parts if part.height]
        if not self._parts:
            held = "has column names but no rows" if any(p.columns for p in parts) else "is empty"
            raise InputError(f"{name} {held}. Check the export or the query that made it.")
        self.files = [part.file for part in parts if part.file]
        self.separators = {part.separator for part in self._parts if part.untyped}
        self.library = self._parts[0].library  # of a frame that the user gave
        self._spellings = match_columns(self._parts)
        self.columns: list[str] = list(self._spellings)
        limits.check_columns(name, len(self.columns))
        self.notes: list[str] = notes_on(parts, self._parts, self._spellings)
        self._values: dict[str, pl.Series] = {}
        self.added: set[str] = set()  # the columns that are not the source's own
        self.roles: dict[str, str] = {}  # the columns whose role a join has settled
        self.left_out: dict[str, int] = {}  # what a join could not give a row, by reason
        self._inferred: dict[str, tuple[Kind, pl.Series]] = {}
        self._heads: dict[int, Table] = {}
        self._scans = 0

    @classmethod
    def from_files(cls, name: str, files: list[File], reading: Reading) -> "Table":
        announce(f"Reading {name}")
        each = track(files, f"Reading {name}") if len(files) > 1 else files
        return cls(name, [part for file in each for part in file.parts()], reading)

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any], reading: Reading) -> "Table":
        return cls(frames.NAME, [frames.open_columns(columns)], reading)

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        """This table with more columns, which replace any of the same name."""
        added = {c: within_calendar(frames.to_series(c, values)) for c, values in columns.items()}
        for values in added.values():
            frames.check_length(values, len(self), self.name)
        table = copy.copy(self)
        table.columns = list(dict.fromkeys([*self.columns, *added]))
        table.notes, table._heads = list(self.notes), {}
        table._values, table.added = self._values | added, self.added | set(added)
        table._inferred = {c: known for c, known in self._inferred.items() if c not in added}
        return table

    def head(self, rows: int) -> "Table":
        """The first rows. The shortest heads are kept, since several steps glance at them."""
        if rows in self._heads:
            return self._heads[rows]
        table = copy.copy(self)
        starts = accumulate((part.height for part in self._parts), initial=0)
        pairs = zip(self._parts, starts, strict=False)
        table._parts = [part.head(rows - start) for part, start in pairs if start < rows]
        table._values = {column: values.head(rows) for column, values in self._values.items()}
        table._inferred = {c: (kind, v.head(rows)) for c, (kind, v) in self._inferred.items()}
        table.notes, table._heads = list(self.notes), {}
        return self._heads.setdefault(rows, table) if rows <= _GLANCE else table

    def __len__(self) -> int:
        return sum(part.height for part in self._parts)

    def has(self, name: str) -> bool:
        return bool(self._named(name))

    def get(self, name: str, option: str) -> str | None:
        """As `find`, for a column that may be absent."""
        return self.find(name, option) if self.has(name) else None

    def find(self, name: str, option: str) -> str:
        """The column that `name` means, whatever its case, spacing or Unicode form.

        "shop,day" means a key made of those columns, which is read like any other column.
        """
        matches = self._named(name)
        if len(matches) == 1:
            return matches[0]
        if not matches and (parts := self.key_columns(name)):
            return ",".join(parts)
        if matches:
            raise InputError(
                f"{option}: {quoted(name)} could be {listing(map(quoted, matches), joiner='or')}. "
                "Spell it exactly as the column does."
            )
        raise InputError(
            f"{option}: there is no column {quoted(name)}. "
            f"{self._late_header(name) or suggestion(name, self.columns)}"
        )

    def key_columns(self, name: str) -> list[str]:
        """The columns that a name such as "shop,day" makes one key of."""
        if "," not in str(name) or self.has(name):
            return []
        matches = [self._named(part) for part in name.split(",")]
        return [match[0] for match in matches] if all(len(match) == 1 for match in matches) else []

    def matching(self, name: str) -> list[str]:
        """The columns of a pattern such as "draw_*", or else the name itself."""
        matches = [] if self.has(name) else [c for c in self.columns if fnmatchcase(c, name)]
        return matches or [name]

    def where(self, index: int) -> str:
        """A row as the user would find it: "row 18", or "row 18 of april.csv" among several."""
        for part in self._parts:
            if index < part.height:
                break
            index -= part.height
        return f"row {part.row(index):,}" + (f" of {part.name}" if part.name != self.name else "")

    def prefetch(self, columns: Iterable[str], *, raw: bool = False) -> None:
        """Read several columns in one go. Of fractions in a CSV file, only `raw` keeps the text."""
        held = self._values.keys() | (() if raw else self._inferred.keys())
        wanted = [column for column in dict.fromkeys(columns) if column not in held]
        for key in [column for column in wanted if column not in self._spellings]:
            wanted.remove(key)
            self._values[key] = self._joined(self.key_columns(key))
        if wanted and any(p.read_as for p in self._parts) and all(p.separator for p in self._parts):
            self._scan(wanted + self._read_ahead(wanted, held), raw)
        else:
            self._values |= self._read(wanted)

    def _read_ahead(self, wanted: list[str], held: Collection[str]) -> list[str]:
        """Each scan goes through the whole file, so later ones read ever more further columns."""
        self._scans += 1
        following = self.columns[self.columns.index(wanted[-1]) :]
        unread = [column for column in following if column not in held and column not in wanted]
        return unread[: 2 ** max(0, self._scans - _EXACT_SCANS) - 1]

    def _scan(self, columns: list[str], raw: bool) -> None:
        """Read text in the types that suit its first rows, or as text if a later cell does not."""
        head = self.head(_GLANCE)
        head.prefetch(columns, raw=True)
        types = {column: storage(head._cells(column)) for column in columns}
        texts = {c: pl.String() if dtype.is_float() else dtype for c, dtype in types.items()}
        try:
            read = self._read(columns, texts if raw else types)
        except pl.exceptions.PolarsError:
            with unreadable(self.name):
                read = self._read(columns, texts)
        for column, values in read.items():
            if values.dtype.is_float():
                self._inferred[column] = "number", without_nans(values)
            else:
                self._values[column] = coded(values) if values.dtype == pl.Categorical else values

    def _read(self, columns: list[str], types: Types | None = None) -> dict[str, pl.Series]:
        pieces = [
            part.cells({c: self._spellings[c].get(at) for c in columns}, types)
            for at, part in enumerate(self._parts)
        ]
        return {c: stacked([within_calendar(piece[c]) for piece in pieces]) for c in columns}

    def inspect(self, target: str) -> None:
        """Show the table to any `inspector`, with the name of its outcome's column."""
        if inspect := inspector.get():
            inspect(self, target)

    def raw(self, column: str) -> pl.Series:
        """The cells as the source holds them."""
        return self._cells(column).values.cast(self.dtype(column)).alias(column)

    def dtype(self, column: str) -> pl.DataType:
        """That of its `raw` cells."""
        self.prefetch([column])
        is_text = column not in self._values or self._cells(column).is_coded
        return pl.String() if is_text else self._values[column].dtype

    def excerpt(self, index: Array, columns: Iterable[str]) -> Part:
        """Some cells, as a part that is read on the same terms as they are here."""
        self.prefetch(columns := list(columns), raw=True)
        frame = pl.DataFrame([self.raw(column) for column in columns])[index]
        first = self._parts[0]
        part = Part.of(frame, name=self.name, untyped=first.untyped, separator=first.separator)
        part.library = self.library
        if self.library == "pandas" and not self.added & set(frame.columns):
            part.pandas = _concat([self.pandas(c).take(index) for c in frame.columns], axis=1)
        return part

    def some(self, index: Array, columns: Iterable[str]) -> "Table":
        """An `excerpt` as a table."""
        return Table(self.name, [self.excerpt(index, columns)], self.reading)

    def pandas(self, column: str) -> Any:
        """The user's own series, if the column comes from a pandas frame, and else None."""
        if column in self.added or any(part.pandas is None for part in self._parts):
            return None
        held = [part.pandas.iloc[:, part.columns.index(column)] for part in self._parts]
        return held[0] if len(held) == 1 else _concat(held)

    def is_untyped(self, column: str) -> bool:
        """Whether the source stores a column's numbers, times and missing values as text."""
        parts = [] if column in self.added else self._parts
        return any(part.untyped or column in part.constants for part in parts)

    def numbers(self, column: str) -> Array:
        """float64 with NaN for missing. It may share memory with the source: do not write to it."""
        self.prefetch([column])
        if column in self._inferred or self._cells(column).is_coded:
            kind, typed = self._infer(column)
            if kind == "number" and typed.dtype.is_numeric():
                return typed.cast(pl.Float64).to_numpy()
        return numbers(self._cells(column))

    def categories(self, column: str) -> Groups:
        """Labels in natural order with their spellings merged, and the code -1 for missing."""
        return categories(self._cells(column))

    def keys(self, column: str) -> pl.Series:
        """The exact text of ids, with null for missing."""
        return self._cells(column).read_once_each(keys).alias(column)

    def hashes(self, column: str) -> pl.Series:
        """A stable UInt64 for each of a column's `keys`, with null for missing."""

        def hashed(cells: RawCells) -> pl.Series:
            text = keys(cells)
            return pl.Series(stable_hash(text.fill_null(""))).set(text.is_null(), None)

        return self._cells(column).read_once_each(hashed)

    def times(self, column: str, zone: str = "UTC") -> pl.Series:
        """Datetime("us") in the zone of --timezone or else in `zone`, with null for missing."""
        cells = self._cells(column)
        kind, typed = self._inferred.get(column, (None, cells.values))
        cells = replace(cells, values=typed) if kind == "time" else cells
        return times(cells, self.reading.timezone or zone).alias(column)

    def zone(self, column: str) -> str:
        """That of --timezone, or else the one that a column's timestamps carry, or else UTC."""
        if self.reading.timezone or self.kind(column) != "time":
            return self.reading.timezone or "UTC"
        return carried_zone(self._cells(column), partial(self.times, column))

    def may_hold_times(self, columns: list[str]) -> list[str]:
        """Those whose `kind` could be time, going by the first rows."""
        head = self.head(_GLANCE)
        head.prefetch(columns, raw=True)
        return [column for column in columns if may_hold_times(head._cells(column))]

    def kind(self, column: str) -> Kind:
        """What the whole column holds."""
        return self._levels(column)[0]

    def values(self, column: str) -> pl.Series:
        """Those of its `feature` in any order, and perhaps each only once."""
        return self._levels(column)[1].alias("")

    def feature(self, column: str) -> pl.Series:
        """The column in its natural type: as a typed source has it, or as all its text agrees."""
        return self._infer(column)[1].alias(column)

    def _infer(self, column: str) -> tuple[Kind, pl.Series]:
        self.prefetch([column])
        if column not in self._inferred:
            self._inferred[column] = infer(self._cells(column))
        return self._inferred[column]

    def _levels(self, column: str) -> tuple[Kind, pl.Series]:
        """Long, coded text is typed by its distinct cells, and not spelt out for each row."""
        self.prefetch([column])
        if column in self._inferred or len(self) < LONG or not self._cells(column).is_coded:
            return self._infer(column)
        return infer(self._cells(column).factorized()[0])

    def _cells(self, column: str) -> RawCells:
        self.prefetch([column], raw=True)
        parts = [] if column in self.added else self._parts
        return RawCells(
            column,
            self._values[column].alias(""),
            self.reading,
            untyped=self.is_untyped(column),
            separators={part.separator for part in parts},
            where=self.where,
            note=self._note,
            neighbours=self._text_heads,
        )

    def _joined(self, columns: list[str]) -> pl.Series:
        """One key from several. It is empty where any of them is, and no two keys run together."""
        self.prefetch(columns)
        parts = [self.keys(c).alias("").str.replace_all(r"[\\|]", r"\$0") for c in columns]
        return reduce(lambda left, right: left + "|" + right, parts)

    def _note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def _text_heads(self) -> list[pl.Series]:
        part = self._parts[0].head(_GLANCE)
        columns = part.read(part.columns[:100]) if part.untyped else []
        return [values for values in columns if values.dtype == pl.String]

    def _named(self, name: str) -> list[str]:
        """The columns that match most closely: exactly, folded, or with no gaps between words."""
        if name in self.columns:
            return [name]
        for key in (fold, _run_together):
            wanted = key(str(name))
            if matches := [column for column in self.columns if key(column) == wanted]:
                return matches
        return []

    def _late_header(self, name: str) -> str | None:
        for head in self._text_heads():
            cells = [fold(cell or "") for cell in head.head(20)]
            if cells.count(fold(name)) == 1:
                row = self._parts[0].row(cells.index(fold(name)))
                return f"Row {row} has that name: if it is the header, pass --header-row {row}."
        return None


def _concat(series: list[Any], axis: int = 0) -> Any:
    import pandas

    return pandas.concat(series, axis=axis)


def _run_together(name: str) -> str:
    return re.sub(r"[ _]", "", fold(name))


def _check_zone(zone: str | None) -> None:
    if zone not in (None, "UTC"):
        try:
            pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(zone or "?")
        except pl.exceptions.PolarsError:
            raise InputError(
                f"--timezone is {quoted(zone)}. Give a name such as UTC or Europe/Berlin."
            ) from None


# Is shown each table that is loaded.
inspector: ContextVar[Callable[[Table, str], None] | None] = ContextVar("inspector", default=None)


@contextmanager
def inspected(inspect: Callable[[Table, str], None]) -> Iterator[None]:
    token = inspector.set(inspect)
    try:
        yield
    finally:
        inspector.reset(token)
