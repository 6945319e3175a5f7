"""One file or frame, opened."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitproof.data import limits
from fitproof.data.parsing.words import spelled
from fitproof.errors import InputError
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array


@dataclass(kw_only=True)
class Part:
    name: str
    columns: list[str]
    height: int
    read: Callable[[list[str]], Iterable[pl.Series]]  # these columns, in this order
    rows: Array | None = None  # the number of each row in the file, unless they run on from
    first_row: int = 1
    untyped: bool = False  # numbers, times and missing values are stored as text
    numeric: set[str] = field(default_factory=set)  # columns known to be so without being read
    separator: str | None = None
    file: Path | None = None
    constants: dict[str, str] = field(default_factory=dict)  # from folders such as day=2026-01-31
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        limits.check_columns(self.name, len(self.columns))
        for column, count in Counter(self.columns).items():
            if count > 1:
                raise InputError(
                    f"{self.name} has {count} columns named {quoted(column)}. Rename all but one."
                )

    @classmethod
    def of(cls, frame: pl.DataFrame, **about: Any) -> "Part":
        def read(columns: list[str]) -> Iterable[pl.Series]:
            return map(frame.get_column, columns)

        return cls(columns=frame.columns, height=frame.height, read=read, **about)

    def row(self, index: int) -> int:
        return index + self.first_row if self.rows is None else int(self.rows[index])

    def take(self, index: Array) -> "Part":
        """Some of the rows, which keep their numbers."""
        frame = pl.DataFrame(list(self.read(self.columns)))[index]
        rows = index + np.int64(self.first_row) if self.rows is None else self.rows[index]
        return replace(
            self, height=len(index), read=Part.of(frame, name="").read, rows=rows, notes=[]
        )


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
