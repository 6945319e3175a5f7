"""Numbers as people write them: 1,234.5 and 1.234,5, 12%, $40, (40)."""

import re

import polars as pl

from fitproof.errors import CellError, InputError
from fitproof.io.parsing import missing
from fitproof.io.parsing.column import AmbiguousError, RawCells, first_lost, first_true
from fitproof.io.parsing.labels import TRUTHS
from fitproof.stats.rows import Array

_MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and that of thousands
_CURRENCY = "[$€£¥₹]"
_MAYBE_THOUSANDS = r"^[+-]?(0|[1-9][0-9]{0,2}(\.[0-9]{3})?)$"
_TYPOGRAPHY = {
    "\N{MINUS SIGN}": "-",
    "\N{NO-BREAK SPACE}": " ",
    "\N{NARROW NO-BREAK SPACE}": " ",
    "\N{THIN SPACE}": " ",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    **{chr(ord(mark) + 0xFEE0): mark for mark in "0123456789+-.,%"},  # their full-width forms
}
_LOOKS_NUMERIC = re.compile(
    rf"(?:[\d\s.,'()%+\-{''.join(_TYPOGRAPHY)}]|{_CURRENCY}|(?<=[\d.])e|inf(?:inity)?)+", re.I
)


def numbers(cells: RawCells) -> Array:
    """The column as float64, with NaN for missing."""
    values = cells.values
    if cells.is_text:
        truths = booleans(cells)
        values = parse(cells)[0] if truths is None else truths
    elif not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null)):
        raise cells.wrong_type("numbers")
    return values.cast(pl.Float64).to_numpy()


def booleans(cells: RawCells) -> pl.Series | None:
    """Text as Boolean, if it says nothing but true and false."""
    if cells.first is None or cells.first.lower() not in TRUTHS:
        return None
    words = cells.text.str.to_lowercase()
    return words == "true" if words.is_in(list(TRUTHS)).all() else None


def looks_numeric(cell: str) -> bool:
    """False for what cannot be a number; true for numbers and for most dates."""
    return bool(_LOOKS_NUMERIC.fullmatch(cell)) and any(c.isdigit() or c in "iI" for c in cell)


def parse(cells: RawCells) -> tuple[pl.Series, pl.Series]:
    """Text as Float64, and the same numbers as plain text. One decimal mark holds throughout."""
    decimal = cells.reading.decimal
    if decimal != "comma" and (plain := _as_they_stand(cells)):
        return plain
    plains = {mark: _plain(cells.text, mark) for mark in ([decimal] if decimal else _MARKS)}
    values = {mark: plain.cast(pl.Float64, strict=False) for mark, plain in plains.items()}
    lost = {mark: first_lost(cells.text, parsed) for mark, parsed in values.items()}
    fitting = [mark for mark, index in lost.items() if index is None]
    if not fitting:
        raise _not_a_number(cells, values)
    mark = fitting[0]
    if len(fitting) > 1 and (index := first_true(values["point"] != values["comma"])) is not None:
        mark = _settle(cells, index)
    _check_units(cells, values[mark])
    if len(cells.separators) > 1 and not decimal:
        _refuse_thousands(cells, mark)
    return values[mark], plains[mark]


def are_plain_fractions(cells: RawCells) -> bool:
    """Whether text is numbers as they stand, not all whole, with a point that must be decimal."""
    text, reading = cells.values, cells.reading
    values = text.cast(pl.Float64, strict=False)
    if reading.na_values or reading.decimal == "comma" or values.count() < text.count():
        return False
    fractions = (values.fill_nan(None) != values.floor()).any()
    return fractions and not text.str.contains(_MAYBE_THOUSANDS).all()


def _as_they_stand(cells: RawCells) -> tuple[pl.Series, pl.Series] | None:
    """The usual case, in which a cast does it all and no point can be separating thousands."""
    text = cells.values.cast(pl.String)
    values = text.cast(pl.Float64, strict=False)
    if cells.reading.na_values or values.null_count() > text.null_count():
        text = cells.text
        values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        return None
    doubtful = cells.reading.decimal is None and all(
        part.str.contains(_MAYBE_THOUSANDS).all() for part in (text.head(200), text)
    )
    if doubtful and (index := first_true(text.str.contains(".", literal=True))) is not None:
        return (values, text) if _settle(cells, index) == "point" else None
    return values, text


def _plain(text: pl.Series, mark: str) -> pl.Series:
    """Rewrite numbers with this decimal mark as a program writes them. Other cells become null."""
    decimal, thousands = _MARKS[mark]
    cell = pl.first()
    if text.str.contains(r"[^0-9.,+-]|.-").any():
        bare = (
            cell.str.replace_many(_TYPOGRAPHY)
            .str.replace(rf"^([(+-]?){_CURRENCY} ?", "${1}")
            .str.replace(rf" ?{_CURRENCY}(\)?)$", "${1}")
            .str.replace(r"^\((.+)\)$|^([^-]+)-$", "-${1}${2}")
            .str.replace(r" ?%$", "e-2")
        )
        text = text.to_frame().select(bare).to_series()
    gap = f"[{thousands} ']"
    grouped = rf"[1-9][0-9]{{0,2}}({gap}[0-9]{{3}})+|[1-9][0-9]?({gap}[0-9]{{2}})+{gap}[0-9]{{3}}"
    valid = rf"(?i)^[+-]?(({grouped}|[0-9]*)([{decimal}][0-9]*)?(e[+-]?[0-9]+)?|inf(inity)?)$"
    plain = cell.str.replace_many([thousands, " ", "'", decimal], ["", "", "", "."])
    return text.to_frame().select(pl.when(cell.str.contains(valid)).then(plain)).to_series()


def _settle(cells: RawCells, index: int) -> str:
    """The decimal mark of a cell like 1.234 or 1,234, where the rest of the file shows it."""
    pointed = "." in cells.text[index]
    if pointed and not cells.untyped:
        return "point"
    heads, semicolons = cells.neighbours(), ";" in cells.separators  # they go with decimal commas
    if pointed and not semicolons and not _shows(heads, "comma", cells):
        return "point"
    shown = [mark for mark in _MARKS if _shows(heads, mark, cells)]
    if shown == ["comma"] and (semicolons or not pointed):
        return "comma"
    if shown == ["point"] or (pointed and "point" in shown and not semicolons):
        return "point"
    raise AmbiguousError(
        f"{cells.cite(index)}, where the mark may be a decimal one or may separate thousands. "
        "Say which mark is the decimal one: pass --decimal point or --decimal comma."
    )


def _shows(heads: list[pl.Series], mark: str, cells: RawCells) -> bool:
    """Whether some column holds numbers that only this decimal mark explains."""
    for head in heads:
        if head.str.contains(_MARKS[mark][0], literal=True).any():
            text = missing.blanked(head, cells.reading)
            fitting = [m for m in _MARKS if first_lost(text, _plain(text, m)) is None]
            if fitting == [mark]:
                return True
    return False


def _check_units(cells: RawCells, values: pl.Series) -> None:
    """Refuse to mix currencies, or 45% with a bare 45."""
    percent = cells.text.str.contains("%", literal=True)
    if percent.any() and (index := first_true(~percent & (values.abs() > 1))) is not None:
        raise CellError(f"{cells.cite(index)}, among percentages. Write them all alike.")
    if cells.text.str.contains(_CURRENCY).any():
        signs = cells.text.str.extract(_CURRENCY, 0)
        if (index := first_true(signs != signs.drop_nulls()[0])) is not None:
            raise CellError(f"{cells.cite(index)}, among another currency. Convert them to one.")


def _refuse_thousands(cells: RawCells, mark: str) -> None:
    """Files from different programs may differ in their decimal mark: one cannot speak for all."""
    if (index := first_true(cells.text.str.contains(_MARKS[mark][1], literal=True))) is not None:
        raise AmbiguousError(
            f"{cells.cite(index)}, and the files have different separators, so their decimal "
            "marks may differ too. Export them alike, or pass --decimal if they share one."
        )


def _not_a_number(cells: RawCells, values: dict[str, pl.Series]) -> InputError:
    """Blame the first cell that breaks the reading which explains most cells."""
    mark = min(values, key=lambda mark: values[mark].null_count())
    index = first_lost(cells.text, values[mark]) or 0
    cell = cells.text.slice(index, 1)
    if any(_plain(cell, other).cast(pl.Float64, strict=False).count() for other in _MARKS):
        return CellError(
            f"{cells.cite(index)}, but is read with a decimal {mark}. "
            "Write every number with the same mark, and check --decimal."
        )
    return CellError(f"{cells.cite(index)}, which is not a number. Correct it, or empty the cell.")
