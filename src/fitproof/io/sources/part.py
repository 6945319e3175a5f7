"""The part of a table that one file or frame gives, and how parts are put end to end."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.parsing.labels import fold
from fitproof.io.parsing.words import spelled
from fitproof.results.phrases import counted, listing, quoted
from fitproof.stats.rows import Array

LONG = 2_000_000  # rows, from which a copy of a column costs much
_MOST_NOTES = 8  # about the files of a folder

Types = Mapping[str, Any]  # by column


@dataclass(kw_only=True)
class Part:
    name: str
    columns: list[str]
    height: int
    read: Callable[[list[str]], Iterable[pl.Series]]  # these columns, in this order
    read_head: Callable[[list[str], int], Iterable[pl.Series]] | None = None  # if that is cheaper
    read_as: Callable[[Types], Iterable[pl.Series]] | None = None  # parses text as it reads
    rows: Array | None = None  # the number of each row in the file, unless they run on from
    first_row: int = 1
    untyped: bool = False  # numbers, times and missing values are stored as text
    library: Literal["pandas", "polars"] | None = None  # of a frame that the user gave
    pandas: Any = None  # the user's frame of these rows, with its columns in this order
    separator: str | None = None
    file: Path | None = None
    constants: dict[str, str] = field(default_factory=dict)  # from folders such as day=2026-01-31
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        limits.check_names(self.name, self.columns)

    @classmethod
    def of(cls, frame: pl.DataFrame, **about: Any) -> "Part":
        def read(columns: list[str]) -> Iterable[pl.Series]:
            return map(frame.get_column, columns)

        return cls(columns=frame.columns, height=frame.height, read=read, **about)

    def row(self, index: int) -> int:
        return index + self.first_row if self.rows is None else int(self.rows[index])

    def cells(self, names: Mapping[str, str | None], types: Types | None) -> dict[str, pl.Series]:
        """Columns, given their `names` here, in any `types`. One without a name is empty."""
        stored = {c: n for c, n in names.items() if n is not None and n not in self.constants}
        read: Iterable[pl.Series] = []
        if stored and types and self.read_as:
            read = self.read_as({name: types[column] for column, name in stored.items()})
        elif stored:
            read = self.read(list(stored.values()))
        cells = dict(zip(stored, map(_in_one_piece, read), strict=True))
        for column in names.keys() - stored.keys():
            constant = self.constants.get(names[column] or "")
            cells[column] = pl.repeat(constant, self.height, eager=True)
        return {c: v.alias("").cast(types[c]) if types else v.alias("") for c, v in cells.items()}

    def take(self, index: Array) -> "Part":
        """Some of the rows, which keep their numbers."""
        taken = pl.DataFrame(list(self.read(self.columns)))[index]
        frame = pl.DataFrame(list(map(_detached, taken)))
        rows = index + np.int64(self.first_row) if self.rows is None else self.rows[index]
        return replace(
            self,
            height=len(index),
            read=Part.of(frame, name="").read,
            read_head=None,
            read_as=None,
            rows=rows,
            pandas=None if self.pandas is None else self.pandas.iloc[index],
            notes=[],
        )

    def head(self, rows: int) -> "Part":
        """The first rows. Their columns are read when they are asked for."""

        def read(columns: list[str]) -> Iterable[pl.Series]:
            if self.read_head:
                return self.read_head(columns, rows)
            return (values.head(rows) for values in self.read(columns))

        pandas = None if self.pandas is None else self.pandas.iloc[:rows]
        return replace(self, height=min(rows, self.height), read=read, read_as=None, pandas=pandas)


def _in_one_piece(values: pl.Series) -> pl.Series:
    """Long numbers or times in NumPy's memory, which it can share and which is freed at once."""
    plain = values.dtype in (pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Date, pl.Datetime)
    if not plain or len(values) < LONG or values.n_chunks() == 1 or values.has_nulls():
        return values
    chunks = values.alias("").to_physical().get_chunks()
    return pl.Series(np.concatenate([chunk.to_numpy() for chunk in chunks])).cast(values.dtype)


def _detached(values: pl.Series) -> pl.Series:
    """A copy of gathered text, which otherwise keeps all of its source in memory."""
    if not (values.dtype.is_nested() or values.dtype in (pl.String, pl.Binary)):
        return values
    return pl.read_ipc_stream(values.to_frame().write_ipc_stream(None).getvalue()).to_series()


def printable(text: str) -> str:
    return text.encode(errors="replace").decode()


@contextmanager
def unreadable(name: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a library's failure to read the source into a message for its owner."""
    errors += (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)
    try:
        yield
    except InputError:
        raise
    except errors as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {name}: {reason}. Check the file.") from error
        reason = str(error).partition("\n")[0][:200].rstrip(".")
        raise InputError(
            f"Cannot read {name}: {reason}. If it is damaged or cut short, export it again."
        ) from error


def match_columns(parts: list[Part]) -> dict[str, dict[int, str]]:
    """For each column, what the parts that have it call it."""
    spellings: dict[str, dict[int, str]] = {}
    by_fold: dict[str, str] = {}
    for at, part in enumerate(parts):
        names = dict.fromkeys([*part.columns, *part.constants])
        for name in names:
            column = name if name in spellings else by_fold.setdefault(fold(name), name)
            spellings.setdefault(name if column in names else column, {})[at] = name
    return spellings


def notes_on(
    parts: list[Part], used: list[Part], spellings: dict[str, dict[int, str]]
) -> list[str]:
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    filled = dict.fromkeys(part.name for part in used)  # a large file comes in several parts
    names = dict.fromkeys(part.name for part in parts)
    notes += [f"{name} has no rows." for name in names if name not in filled]
    for column, held in spellings.items():
        having = {used[at].name for at in held}
        if lacking := [name for name in filled if name not in having]:
            notes.append(
                f"Column {quoted(column)} is not in {listing(lacking, 2)}: it is empty there."
            )
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"And {counted(len(notes) - _MOST_NOTES, 'more such note')}."]
    files = list({part.file: part.name for part in parts if part.file}.values())
    if len(files) > 1:
        notes.insert(0, f"Read {len(files):,} files, from {files[0]} to {files[-1]}.")
    return notes


def stacked(pieces: Sequence[pl.Series]) -> pl.Series:
    """One column from its pieces. Where their types disagree it is text, which loses nothing."""
    if len(pieces) == 1:
        return pieces[0]
    held = [piece for piece in pieces if piece.null_count() < len(piece)] or pieces[:1]
    types = {piece.dtype for piece in held}
    common: Any = next(iter(types))
    if len(types) > 1:
        if not all(dtype.is_numeric() for dtype in types) or any(map(_too_long_for_floats, held)):
            return pl.concat([_as_text(piece) for piece in pieces])
        common = pl.Int64 if all(dtype.is_integer() for dtype in types) else pl.Float64
    return pl.concat(
        [piece.cast(common) if piece.count() else _nulls(piece, common) for piece in pieces]
    )


def _too_long_for_floats(values: pl.Series) -> bool:
    return values.dtype.is_integer() and bool((values.cast(pl.Float64).abs() >= 2**53).any())


def _nulls(like: pl.Series, dtype: pl.DataType) -> pl.Series:
    return pl.Series(like.name, dtype=dtype).clear(len(like))


def _as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested():
        return pl.Series(
            values.name, [v and str(v) for v in values.to_list()], pl.String, strict=False
        )
    if getattr(values.dtype, "time_zone", None):
        return values.dt.to_string("%Y-%m-%d %H:%M:%S%.f%:z")
    return spelled(values)
