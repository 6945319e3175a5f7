"""A column as its source holds it, with what is needed to read it and to point at a cell."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fitproof.data.parsing import missing
from fitproof.data.reading import Reading
from fitproof.errors import InputError
from fitproof.results.phrases import quoted


class AmbiguousError(InputError):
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

    @cached_property
    def text(self) -> pl.Series:
        """The cells trimmed, with null for every way of writing that there is no value."""
        return missing.blanked(self.values.cast(pl.String), self.reading)

    @cached_property
    def first(self) -> str | None:
        """The first cell that has a value, which is often enough to rule a type out."""
        head = missing.blanked(self.values.head(20).cast(pl.String), self.reading).drop_nulls()
        return next(iter(head if len(head) else self.text.drop_nulls().head(1)), None)

    def cite(self, index: int) -> str:
        """The start of a message about one cell."""
        return f"Column {self.title} has {quoted(self.values[index])} at {self.where(index)}"

    def wrong_type(self, wanted: str) -> InputError:
        held = str(self.values.dtype.base_type()).lower()
        return InputError(
            f"Column {self.title} holds {held} values, not {wanted}. "
            "Convert it, or name another column."
        )


def first_true(mask: pl.Series) -> int | None:
    found = mask.arg_true()
    return found[0] if len(found) else None


def first_lost(text: pl.Series, parsed: pl.Series) -> int | None:
    """The first cell that has a value and did not parse."""
    if parsed.null_count() == text.null_count():
        return None
    return first_true(parsed.is_null() & text.is_not_null())
