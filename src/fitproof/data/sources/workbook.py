"""One sheet of an xlsx workbook, read as text like a delimited file."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import polars as pl

from fitproof.data import limits
from fitproof.data.parsing.labels import fold
from fitproof.data.parsing.words import spelled, without_midnight
from fitproof.data.reading import Reading
from fitproof.data.sources.grid import tidy
from fitproof.data.sources.header import HEAD_ROWS, find_header
from fitproof.data.sources.part import Part, unreadable
from fitproof.errors import InputError, suggestion
from fitproof.results.phrases import listing, quoted

_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')


def open_workbook(path: Path, name: str, reading: Reading) -> Part:
    import fastexcel

    with unreadable(name, fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error):
        _check_size(path, name)
        book = fastexcel.read_excel(path.read_bytes())
        sheet, cells = _choose(book, name, reading)
        if cells.is_empty():
            return Part.of(pl.DataFrame(), name=name)
        cells = _with_exact_numbers(cells, book, sheet, reading)
    head = cells.head(HEAD_ROWS + (reading.header_row or 0)).rows()
    header, titles = find_header(head, reading, name)
    body = pl.DataFrame([without_midnight(column) for column in cells.slice(header + 1)])
    part = tidy(name, head[header], body, header + 1, titles)
    if len(book.sheet_names) > 1 and reading.sheet is None:
        part.notes.insert(0, f"The sheet {quoted(sheet)} of {name} is read; --sheet names another.")
    return part


def _check_size(path: Path, name: str) -> None:
    """A sheet is held as a full rectangle, so one stray cell far away can fill the memory."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if not any(member.filename.startswith("xl/") for member in members):
            raise InputError(f"{name} is a zip archive, not an xlsx workbook. Unpack it first.")
        limits.check_unpacked(name, path.stat().st_size, sum(m.file_size for m in members))
        for member in members:
            with archive.open(member) as file:
                extent = _EXTENT.search(file.read(4096))
            if extent:
                width = sum((c - 64) * 26**place for place, c in enumerate(extent[1][::-1]))
                if width * int(extent[2]) > limits.SHEET_CELLS:
                    raise InputError(
                        f"A sheet of {name} reaches cell {(extent[1] + extent[2]).decode()}, past "
                        f"the limit of {limits.SHEET_CELLS:,} cells. Delete the rows and columns "
                        "outside the table, or save it as CSV."
                    )


def _load(book: Any, sheet: str, dtype: str) -> tuple[pl.DataFrame, bool]:
    """Every cell that converts to a type, in columns named by position; and if the sheet shows."""
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)
    cells = pl.DataFrame(loaded) if loaded.width else pl.DataFrame()
    cells.columns = [str(position) for position in range(cells.width)]
    return cells, loaded.visible == "visible"


def _choose(book: Any, name: str, reading: Reading) -> tuple[str, pl.DataFrame]:
    """The sheet that was asked for, or the only one that holds a table."""
    if reading.sheet is not None:
        for sheet in book.sheet_names:
            if fold(sheet) == fold(reading.sheet):
                return sheet, _load(book, sheet, "string")[0]
        advice = suggestion(reading.sheet, book.sheet_names)
        raise InputError(f"{name} has no sheet {quoted(reading.sheet)}. {advice}")
    loaded = {sheet: _load(book, sheet, "string") for sheet in book.sheet_names}
    shown = {sheet: cells for sheet, (cells, visible) in loaded.items() if visible}
    tables = [sheet for sheet, cells in shown.items() if _is_table(cells)]
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables on the sheets {listing(map(quoted, tables))}. "
            f"Name one, as in --sheet {quoted(tables[0])}."
        )
    sheet = tables[0] if tables else max(loaded, key=lambda sheet: loaded[sheet][0].height)
    return sheet, loaded[sheet][0]


def _is_table(cells: pl.DataFrame) -> bool:
    """Notes run down one column, or fill only a few rows."""
    return sum(column.count() > 3 for column in cells) > 1


def _with_exact_numbers(
    cells: pl.DataFrame, book: Any, sheet: str, reading: Reading
) -> pl.DataFrame:
    """As text, the library rounds numbers to nine decimals. Put all of their digits back."""
    floats = _load(book, sheet, "float")[0]
    # Only cells that are stored as numbers convert to booleans, and only they ignore --decimal.
    stored = _load(book, sheet, "boolean")[0] if reading.decimal == "comma" else None
    columns = []
    for text, exact in zip(cells, floats, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        text = spelled(exact).zip_with(rounded, text)
        if stored is not None:
            text = text.str.replace(".", ",", literal=True).zip_with(
                stored[text.name].is_not_null(), text
            )
        columns.append(text)
    return pl.DataFrame(columns)
