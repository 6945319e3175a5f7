"""A column as its source holds it, with what is needed to read it and to point at a cell."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from fitproof.errors import CellError, InputError
from fitproof.io.parsing import missing
from fitproof.io.reading import Reading
from fitproof.results.phrases import quoted

_GLANCE = 20_000


class AmbiguousError(CellError):
    """The cells can be read in two ways, and only the user knows which is right."""


@dataclass(eq=False)
class RawCells:
    name: str
    values: pl.Series  # without that name, which Polars could take for a pattern
    reading: Reading
    untyped: bool  # the source stores numbers, times and missing values as text
    separators: set[str | None]  # of the files that the cells come from
    where: Callable[[int], str]
    note: Callable[[str], None]
    neighbours: Callable[[], list[pl.Series]]  # the first cells of each text column

    @property
    def title(self) -> str:
        return quoted(self.name)

    @property
    def is_text(self) -> bool:
        return self.values.dtype in (pl.String, pl.Categorical, pl.Enum)

    @property
    def is_coded(self) -> bool:
        """Whether a file's text is held as its distinct cells, in order, and a code for each."""
        return self.untyped and None not in self.separators and self.values.dtype == pl.Enum

    @cached_property
    def text(self) -> pl.Series:
        """The cells trimmed, with null for every way of writing that there is no value."""
        return missing.blanked(self.values.cast(pl.String), self.reading)

    @cached_property
    def first(self) -> str | None:
        """The first cell that has a value, which is often enough to rule a type out."""
        head = missing.blanked(self.values.head(20).cast(pl.String), self.reading).drop_nulls()
        return next(iter(head if len(head) else self.text.drop_nulls().head(1)), None)

    def factorized(self) -> tuple["RawCells", pl.Series]:
        """The distinct cells in the order in which they appear, and each row's place among them."""
        if self.is_coded:
            distinct, places = cast(Any, self.values.dtype).categories, self.values.to_physical()
        else:
            distinct, places = _factorized(self.values)

        def where(index: int) -> str:
            return self.where(first_true(places == index) or 0)

        distinct = distinct.cast(pl.String) if self.is_text else distinct
        return replace(self, values=distinct, where=where), places

    def read_once_each(self, read: Callable[["RawCells"], pl.Series]) -> pl.Series:
        """`read` the column, but only its distinct cells where they repeat a lot."""
        values = self.values
        plain = self.is_text or values.dtype.is_integer()
        if plain and len(values) > 3 * _GLANCE:
            if len(values.head(_GLANCE).rle()) < _GLANCE / 10:  # sorted, or nearly
                starts = values.ne_missing(values.shift()).scatter(0, True).arg_true()
                runs = replace(self, values=values[starts], where=lambda at: self.where(starts[at]))
                lengths = np.diff(starts.to_numpy(), append=len(values))
                if len(starts) < len(values) / 2:
                    run = np.repeat(np.arange(len(starts), dtype=np.uint32), lengths)
                    return runs.read_once_each(read).gather(run)
            glance = values.gather_every(len(values) // _GLANCE)
            # By the birthday problem, so many repeats mean ten rows or more for each value.
            enough = min(0.3 * len(glance), 5 * len(glance) ** 2 / len(values))
            if 1 < glance.n_unique() < len(glance) - enough:
                distinct, places = self.factorized()
                return read(distinct).gather(places)
        return read(self)

    def cite(self, index: int) -> str:
        """The start of a message about one cell."""
        return f"Column {self.title} has {quoted(self.values[index])} at {self.where(index)}"

    def wrong_type(self, wanted: str) -> InputError:
        held = str(self.values.dtype.base_type()).lower()
        return InputError(
            f"Column {self.title} holds {held} values, not {wanted}. "
            "Convert it, or name another column."
        )


def coded(text: pl.Series) -> pl.Series:
    """Repeated text as `RawCells.is_coded` describes."""
    distinct, places = _factorized(text)
    levels = pl.Enum(distinct.cast(pl.String))
    return places.cast(pl.Series(dtype=levels).to_physical().dtype).cat.to(levels)


def _factorized(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    seen = values if values.dtype == pl.Categorical else values.head(_GLANCE)
    distinct = seen.drop_nulls().unique(maintain_order=True)
    if values.dtype == pl.String and len(distinct) > _GLANCE / 4:  # the first rows lack some
        return _factorized(values.cast(pl.Categorical))
    places = _places(values, distinct)
    if places.null_count() > values.null_count():
        rest = values.filter(places.is_null()).drop_nulls().unique(maintain_order=True)
        places = _places(values, distinct := pl.concat([distinct, rest]))
    return distinct, places


def _places(values: pl.Series, among: pl.Series) -> pl.Series:
    codes, known = values.to_physical(), among.to_physical()
    low, high = cast(Any, (codes.min(), codes.max())) if codes.dtype.is_integer() else (-1, -1)
    if low is not None and 0 <= low <= high < len(values):  # small codes are looked up
        lookup = pl.Series(np.empty(0, np.min_scalar_type(len(among)))).clear(high + 1)
        return lookup.scatter(known.cast(pl.UInt32), np.arange(len(among))).gather(
            codes.cast(pl.UInt32)
        )
    if 1 < len(among) <= 6 and len(values) > 100_000:  # comparing then beats hashing
        matches = [values == each for each in among]
        if sum(match.sum() for match in matches) == len(values):
            places = [match.cast(pl.UInt8) * at for at, match in enumerate(matches[1:], 1)]
            return sum(places[1:], places[0])
    if values.dtype == pl.String:
        return values.cast(pl.Enum(among), strict=False).to_physical()
    return codes.replace_strict(known, pl.int_range(len(among), eager=True), default=None)


def first_true(mask: pl.Series) -> int | None:
    positions = mask.arg_true()
    return positions[0] if len(positions) else None


def first_lost(text: pl.Series, parsed: pl.Series) -> int | None:
    """The first cell that has a value and did not parse."""
    if parsed.null_count() == text.null_count():
        return None
    return first_true(parsed.is_null() & text.is_not_null())
