"""One sheet of an xlsx workbook, read as text like a delimited file."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from fitproof.errors import InputError, suggestion
from fitproof.io import limits
from fitproof.io.parsing.labels import fold
from fitproof.io.parsing.words import spelled, without_midnight
from fitproof.io.reading import Reading
from fitproof.io.sources.grid import HEAD_ROWS, find_header, tidy
from fitproof.io.sources.part import Part, unreadable
from fitproof.options import mention
from fitproof.results.phrases import listing, quoted

_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_MERGED = re.compile(rb'mergeCell\s+ref=["\']([A-Z]{1,3})(\d{1,9}):([A-Z]{1,3})(\d{1,9})')

Area = tuple[range, range]  # rows and columns, from 0


def open_workbook(content: bytes, name: str, reading: Reading) -> Part:
    import fastexcel

    with unreadable(name, fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error):
        archive = zipfile.ZipFile(io.BytesIO(content))
        _check_size(archive, len(content), name)
        book = fastexcel.read_excel(content)
        sheet, cells = _choose(book, name, reading)
        if cells.is_empty():
            return Part.of(pl.DataFrame(), name=name)
        cells = _with_exact_numbers(cells, book, sheet, reading)
        merged = list(_merged_areas(archive, book, sheet))
    head = cells.head(HEAD_ROWS + (reading.header_row or 0)).rows()
    header, titles = find_header(head, reading, name)
    cells = _unmerged(cells, merged, header)
    body = pl.DataFrame([without_midnight(column) for column in cells.slice(header + 1)])
    part = tidy(name, cells.row(header), body, header + 1, titles)
    if len(book.sheet_names) > 1 and reading.sheet is None:
        note = f"The sheet {quoted(sheet)} of {name} is read; {mention('sheet')} names another."
        part.notes.insert(0, note)
    return part


def _check_size(archive: zipfile.ZipFile, packed: int, name: str) -> None:
    """A sheet is held as a full rectangle, so one stray cell far away can fill the memory."""
    members = archive.infolist()
    limits.check_unpacked(name, packed, sum(member.file_size for member in members))
    for member in members:
        with archive.open(member) as file:
            extent = _EXTENT.search(file.read(4096))
        if extent and _column_number(extent[1]) * int(extent[2]) > limits.SHEET_CELLS:
            raise InputError(
                f"A sheet of {name} reaches cell {(extent[1] + extent[2]).decode()}, past the "
                f"limit of {limits.SHEET_CELLS:,} cells. Delete the rows and columns outside the "
                "table, or save it as CSV."
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _merged_areas(archive: zipfile.ZipFile, book: Any, sheet: str) -> Iterator[Area]:
    """The library does not report them, so they are read from the sheet's XML."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    entry = next(each for each in sheets if each.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    if areas := _MERGED.findall(archive.read("xl/" + target.lstrip("/").removeprefix("xl/"))):
        columns = book.load_sheet(sheet, header_row=None, dtypes="string").selected_columns
        empty = columns[0].absolute_index  # the library leaves out those before the table
        for left, top, right, bottom in areas:
            first, last = (_column_number(letters) - empty for letters in (left, right))
            yield range(int(top) - 1, int(bottom)), range(first - 1, last)


def _unmerged(cells: pl.DataFrame, merged: list[Area], header: int) -> pl.DataFrame:
    """Each merged cell with the value of the first. Names and totals are not spread sideways."""
    if not merged:
        return cells
    source = np.arange(cells.height * cells.width).reshape(cells.width, -1)
    for rows, columns in merged:
        if rows.start < cells.height and 0 <= columns.start < cells.width:
            is_data = header < rows.start < cells.height - 1
            across = slice(columns.start, columns.stop if is_data else columns.start + 1)
            down = slice(
                rows.start, rows.stop if rows.start > header else min(rows.stop, header + 1)
            )
            source[across, down] = source[columns.start, rows.start]
    values = pl.concat(cells.get_columns())
    return pl.DataFrame(dict(zip(cells.columns, map(values.gather, source), strict=True)))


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
