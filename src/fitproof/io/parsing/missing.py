"""The ways of writing that a cell has no value."""

import polars as pl

from fitproof.io.reading import Reading

_SHEET_ERRORS = ("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
_ALWAYS = ("N/A", "n.a.", "NaN", "-nan", "NaT", "null", "(null)", "<NA>", "\\N", *_SHEET_ERRORS)
_UNLESS_LABELS = ("NA", "None", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", ".")
PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"


def spellings(reading: Reading, *, labels: bool = False) -> set[str]:
    """The words for no value. Among labels, "NA" may be a region and "None" a severity."""
    words = reading.na_values or (_ALWAYS if labels else _ALWAYS + _UNLESS_LABELS)
    return {"", *(case(word) for word in words for case in (str, str.lower, str.upper, str.title))}


def blanked(text: pl.Series, reading: Reading, *, labels: bool = False) -> pl.Series:
    """Trimmed text, with null wherever it says that there is no value."""
    cell = pl.first().str.strip_chars(PADDING)
    absent = cell.is_in(list(spellings(reading, labels=labels)))
    return text.to_frame().select(pl.when(~absent).then(cell)).to_series()
