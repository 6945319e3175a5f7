"""One file or frame, opened."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.stats.rows import Array


@dataclass(kw_only=True)
class Part:
    name: str
    columns: list[str]
    height: int
    read: Callable[[list[str]], Iterable[pl.Series]]  # these columns, in this order
    read_head: Callable[[list[str], int], Iterable[pl.Series]] | None = None  # if that is cheaper
    rows: Array | None = None  # the number of each row in the file, unless they run on from
    first_row: int = 1
    untyped: bool = False  # numbers, times and missing values are stored as text
    timeless: set[str] = field(default_factory=set)  # known to hold no times without being read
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

    def take(self, index: Array) -> "Part":
        """Some of the rows, which keep their numbers."""
        frame = pl.DataFrame(
            [_detached(values.gather(index)) for values in self.read(self.columns)]
        )
        rows = index + np.int64(self.first_row) if self.rows is None else self.rows[index]
        return replace(
            self,
            height=len(index),
            read=Part.of(frame, name="").read,
            read_head=None,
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
        return replace(self, height=min(rows, self.height), read=read, pandas=pandas)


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
