"""One file or frame, opened."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitproof.data import limits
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
