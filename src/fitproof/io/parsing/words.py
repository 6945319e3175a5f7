"""Cells that name things: ids, and the words that classes and segments are made of."""

import polars as pl

from fitproof.errors import InputError
from fitproof.io.parsing import missing
from fitproof.io.parsing.column import RawCells, first_true

_NUMBER_OR_ANSWER = r"(?i)^([-+]?[0-9.,][-+0-9.,:/ etz%]*|true|false|yes|no)$"
_REGION = r"^([A-Z]{2,5}|(?i:europe|asia|africa))$"
_ROUNDED = r"^[1-9][.,][0-9]+[eE]\+[0-9]{2}$"


def words(cells: RawCells, values: pl.Series) -> pl.Series:
    """Some of a column's text, trimmed, with null where it says that there is no value.

    "NA" is a label beside other codes, such as "EU", and in a source that has nulls of its own.
    "None" and "-" are labels unless the rest are numbers or answers.
    """
    text = missing.blanked(values.cast(pl.String), cells.reading)
    if text.null_count() == values.null_count():
        return text
    text = missing.blanked(values.cast(pl.String), cells.reading, labels=True)
    doubtful = text.is_in(list(missing.spellings(cells.reading)))
    if not doubtful.any():
        return text
    others = text.filter(~doubtful)
    plain = others.str.contains(_NUMBER_OR_ANSWER)
    if len(others) and plain.all():
        return text.set(doubtful.fill_null(False), None)
    is_na = text.is_in(["NA", "na"]).fill_null(False)
    if cells.untyped and is_na.any():
        if not others.filter(~plain).str.contains(_REGION).any():
            return text.set(is_na, None)
        cells.note(f'"NA" in {cells.title} is read as a label. If it means none: --na-values NA.')
    return text


def unguarded(text: pl.Series) -> pl.Series:
    """Text without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return text.str.replace("^'([=+@-])", "${1}") if text.str.starts_with("'").any() else text


def spelled(values: pl.Series) -> pl.Series:
    """Typed values as a text file would have them: 12 for 12.0, a date for a midnight."""
    if values.dtype == pl.Datetime:
        text = values.dt.replace_time_zone(None).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        return without_midnight(text)
    if values.dtype in (pl.Duration, pl.Time):
        return values.dt.to_string()
    if values.dtype == pl.Binary:
        return values.bin.encode("hex")
    if values.dtype.is_float():
        return (values.fill_nan(None) + 0.0).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def without_midnight(text: pl.Series) -> pl.Series:
    dated = text.str.ends_with(" 00:00:00").all()
    return text.str.strip_suffix(" 00:00:00") if dated else text


def keys(cells: RawCells) -> pl.Series:
    """The exact text of ids, the same whichever type their source gave them."""
    values = cells.values
    if values.dtype.is_nested():
        raise cells.wrong_type("ids")
    if values.dtype.is_float():
        _refuse_rounded(cells, is_rounded(values))
    if not (cells.is_text or values.dtype == pl.Decimal):
        return spelled(values)
    text = unguarded(words(cells, values))
    if text.str.len_bytes().sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC")
    if text.str.contains_any([".", ","]).any():
        _refuse_rounded(cells, text.str.contains(_ROUNDED))
        if text.str.contains(r"^-?[0-9]+(\.0+)?$").all():
            return text.str.replace(r"\.0+$", "")
    return text


def is_rounded(floats: pl.Series) -> pl.Series:
    """Which are too large for their type to hold every whole number."""
    bits = 53 if floats.dtype == pl.Float64 else 24 if floats.dtype == pl.Float32 else 11
    return floats.fill_nan(None).abs() > 2.0**bits


def _refuse_rounded(cells: RawCells, rounded: pl.Series) -> None:
    if (index := first_true(rounded)) is not None:
        raise InputError(
            f"{cells.cite(index)}, an id that lost digits when it was stored as a decimal number. "
            "Export the column again as text."
        )
