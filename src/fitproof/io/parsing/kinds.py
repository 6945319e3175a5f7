"""What a column holds when no role says so. Nothing here refuses a column."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import polars as pl

from fitproof.errors import InputError
from fitproof.io.parsing import numbers, times
from fitproof.io.parsing.column import AmbiguousError, RawCells
from fitproof.io.parsing.words import words

Kind: TypeAlias = Literal["number", "time", "boolean", "text", "other"]

_CODE = r"^\s*(0[0-9]+|[0-9]{20,})\s*$"  # digits that a number would not keep


def infer(cells: RawCells) -> tuple[Kind, pl.Series]:
    """The kind of a column, and its values in their natural type."""
    values = cells.values
    if cells.is_coded:
        spellings, places = cells.factorized()
        kind, each = infer(spellings)
        return kind, each.gather(places)
    if values.dtype != pl.String:
        return _kind_of(cells), without_nans(values)
    kind, typed = _from_text(cells)
    if not cells.untyped:
        return kind, values
    if typed is None:
        distinct = values.unique().drop_nulls()
        absent = distinct.filter(words(cells, distinct).is_null())
        typed = values.replace(absent, None) if len(absent) else values
    return kind, typed


def without_nans(values: pl.Series) -> pl.Series:
    """With null for NaN, and no copy where there is none."""
    return values.fill_nan(None) if values.dtype.is_float() and values.is_nan().any() else values


def storage(head: RawCells) -> pl.DataType:
    """The smallest type to read a column of text in, going by its first cells.

    If those are plain fractions, then all its cells are what `infer` says, provided they parse.
    """
    values = head.values
    if not head.reading.date_format and numbers.are_plain_fractions(head):
        return pl.Float64()
    if 2 * values.n_unique() < len(values):
        return pl.Categorical()
    return pl.String()


def may_hold_times(cells: RawCells) -> bool:
    """Judged by the type or the first cell alone. Empty cells rule nothing out."""
    if cells.values.dtype in (pl.String, pl.Null) or cells.is_coded:
        return cells.first is None or bool(times.candidates(cells))
    return _kind_of(cells) == "time"


def _kind_of(cells: RawCells) -> Kind:
    dtype = cells.values.dtype
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return "time"
    return "boolean" if dtype == pl.Boolean else "text" if cells.is_text else "other"


def _from_text(cells: RawCells) -> tuple[Kind, pl.Series | None]:
    if cells.first is None:
        return "other", None
    if (truths := numbers.booleans(cells)) is not None:
        return "boolean", truths
    for kind, read in _READERS.items():
        try:
            if (typed := read(cells)) is not None:
                return kind, typed
        except AmbiguousError:
            return kind, None
        except InputError:
            continue
    return "text", None


def _as_times(cells: RawCells) -> pl.Series | None:
    return times.parse(cells) if times.candidates(cells) else None


def _as_numbers(cells: RawCells) -> pl.Series | None:
    if not numbers.looks_numeric(cells.first or ""):
        return None
    if (whole := _as_plain_integers(cells)) is not None:
        return whole
    values, plain = numbers.parse(cells)
    values = values.fill_nan(None)
    if not (values == values.floor()).all():
        return values
    if plain.str.contains(_CODE).any():
        return None
    whole = plain.cast(pl.Int64, strict=False)
    if whole.null_count() == values.null_count():
        return whole
    return values if plain.str.contains("[.eEiI]").any() else None


def _as_plain_integers(cells: RawCells) -> pl.Series | None:
    """The usual case of whole numbers, which needs no pattern matching."""
    text = cells.values
    if cells.reading.na_values or not (cells.first or "").lstrip("-").isdigit():
        return None
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() > text.null_count():
        return None
    return None if (text.str.starts_with("0") & (text.str.len_bytes() > 1)).any() else whole


_READERS: dict[Kind, Callable[[RawCells], pl.Series | None]] = {
    "time": _as_times,
    "number": _as_numbers,
}
