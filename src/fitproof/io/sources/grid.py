"""The header and the data in a grid of text, without the titles, units and totals around them."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.io.parsing import missing
from fitproof.io.parsing.labels import fold
from fitproof.io.parsing.missing import PADDING
from fitproof.io.parsing.numbers import looks_numeric
from fitproof.io.parsing.times import date_patterns
from fitproof.io.reading import Reading
from fitproof.io.sources.part import Part
from fitproof.results.phrases import counted, quoted
from fitproof.stats.rows import Array

_ROW = "row"  # the other columns are named by position until the end
_UNIT = re.compile(
    r"\[\D*\]|\(\D*\)|-|[%$€£¥]|°[cf]?|[mck]?m[23]?|[mk]?g|m?[sl]|min|h|k?wh?|[kmg]b|usd|eur|gbp"
    r"|km/h|m/s|(second|minute|hour|day|year|unit|percent)s?"
)
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum(me)?|gesamt(summe)?|overall|average|avg|mean")
HEAD_ROWS = 60
_NO_VALUE = missing.spellings(Reading())


def find_header(
    rows: Sequence[Sequence[str | None]], reading: Reading, name: str
) -> tuple[int, int]:
    """The position of the header, and how many rows with text are above it."""
    filled = {at: cells for at, row in enumerate(rows) if (cells := filled_cells(row))}
    if reading.header_row:
        header = reading.header_row - 1
        if header not in filled:
            raise InputError(
                f"Row {reading.header_row} of {name} is empty. Give --header-row the number of "
                "the row that names the columns."
            )
    else:
        header = _detect(filled) if filled else 0
        names = filled.get(header, [])
        if all(map(is_value, names)) and names != [str(n) for n in range(len(names) or 1)]:
            raise InputError(
                f"Row {header + 1} of {name} should name the columns, but it holds no names. "
                "Add a header, or pass --header-row with its number."
            )
    return header, sum(at < header for at in filled)


def tidy(
    name: str,
    header: Sequence[str | None],
    body: pl.DataFrame,
    header_row: int,
    titles: int,
    rows_before: int = 0,
    last: bool = True,
) -> Part:
    """Name the columns of `body`, which holds rows under the header, and keep its data."""
    names = [(cell or "").strip(PADDING) for cell in header]
    notes = []
    if titles:
        notes.append(f"The header of {name} is row {header_row}; what is above it is skipped.")
    body = body.with_columns(pl.int_range(pl.len()).alias(_ROW) + header_row + rows_before + 1)
    body, gaps = _without_blank_rows(body)
    if gaps:
        after = f" after row {header_row + rows_before:,}" if rows_before else ""
        notes.append(f"Skipped {counted(gaps, 'empty row')} in {name}{after}.")
    _refuse_second_header(name, names, body)
    if not rows_before and _starts_with_units(body):
        notes.append(f"Row {body[0, _ROW]:,} of {name} holds units and is skipped.")
        body = body.slice(1)
    while last and _ends_with_summary(body.drop(_ROW)):
        notes.append(f"Row {body[-1, _ROW]:,} of {name} sums up the others and is skipped.")
        body = body.head(-1)
    *columns, rows = body.get_columns()
    kept = {
        position: title or f"column {position + 1}"
        for position, (title, column) in enumerate(zip(names, columns, strict=True))
        if title or (column.str.strip_chars(PADDING) != "").any()
    }
    by_name = {title: columns[position].alias(title) for position, title in kept.items()}
    return Part(
        name=name,
        columns=list(kept.values()),
        height=body.height,
        read=lambda wanted: [by_name[title] for title in wanted],
        rows=rows.to_numpy(),
        untyped=True,
        notes=notes,
    )


def _without_blank_rows(body: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The rows that have text, and how many blank ones lay before the last of them."""
    blank = body
    for column in body.columns[:-1]:
        blank = blank.filter(blank[column].str.strip_chars(PADDING).fill_null("") == "")
        if blank.is_empty():
            return body, 0
    kept = body.filter(~body[_ROW].is_in(blank[_ROW].implode()))
    return kept, int((blank[_ROW] < kept[-1, _ROW]).sum()) if kept.height else 0


def _refuse_second_header(name: str, names: list[str], body: pl.DataFrame) -> None:
    named = [(str(position), title) for position, title in enumerate(names) if title]
    if all(is_value(title) for _, title in named):
        return
    for column, title in named[::-1]:
        body = body.filter(body[column].str.strip_chars(PADDING) == title)
        if body.is_empty():
            return
    raise InputError(
        f"Row {body[0, _ROW]:,} of {name} repeats the header ({quoted(named[0][1])}, ...), as when "
        "files are pasted together. Delete that row, or give the folder of the separate files."
    )


def _starts_with_units(body: pl.DataFrame) -> bool:
    """Whether the first row holds nothing but units, and one of them stands over a number."""
    if body.height < 2:
        return False
    first, second = ([fold(cell or "") for cell in body.row(at)[:-1]] for at in (0, 1))
    return all(_UNIT.fullmatch(cell) for cell in first if cell) and any(
        unit and is_value(below) for unit, below in zip(first, second, strict=True)
    )


def may_sum_up(rows: pl.DataFrame) -> bool:
    """Whether the last of some rows looks like a total, whatever rows lie above these."""
    last, worded = _last_cells(rows)
    if worded:
        return len(worded) == 1 and bool(_SUMMARY.fullmatch(fold(last[worded[0]]).rstrip(":")))
    columns = (_as_numbers(rows[:, at]) for at in last)
    return len(last) < rows.width and all(
        total > parts.max(initial=-np.inf) for parts, total in columns
    )


def _ends_with_summary(rows: pl.DataFrame) -> bool:
    """Whether the last row is a total: it alone says so, or it has gaps and adds up."""
    if rows.height < 3 or not may_sum_up(rows):
        return False
    above, (last, worded) = rows.head(-1), _last_cells(rows)
    gaps = any(above[:, at].count() for at in range(rows.width) if at not in last)
    if not worded:
        columns = (_as_numbers(rows[:, at]) for at in last)
        return gaps and all(len(p) > 2 and np.isclose(p.sum(), total) for p, total in columns)
    word, others = fold(last[worded[0]]).rstrip(":"), above[:, worded[0]]
    if (others.str.strip_chars().str.to_lowercase() == word).any():  # a label like any other
        return False
    return gaps or word != "average" or all(map(is_value, filled_cells(others[:10].to_list())))


def _last_cells(rows: pl.DataFrame) -> tuple[dict[int, str], list[int]]:
    """The last row's filled cells by position, and the positions of those that hold words."""
    last = {at: cell for at, cell in enumerate(rows.row(-1)) if filled_cells([cell])}
    return last, [at for at, cell in last.items() if not is_value(cell.strip())]


def _as_numbers(cells: pl.Series) -> tuple[Array, float]:
    """The finite numbers above a column's last cell, and the number in that cell."""
    values = cells.str.replace(",", ".").str.strip_chars().cast(pl.Float64, strict=False).to_numpy()
    return values[:-1][np.isfinite(values[:-1])], values[-1]


def filled_cells(row: Sequence[str | None]) -> list[str]:
    return [text for cell in row if cell and (text := cell.strip(missing.PADDING))]


def is_value(cell: str) -> bool:
    """Whether a cell holds a number or a date, which column names seldom do."""
    return looks_numeric(cell) or (any(map(str.isdigit, cell[:20])) and bool(date_patterns(cell)))


def _detect(filled: dict[int, list[str]]) -> int:
    """The first row that spans most of the table, unless a better one comes before any data."""
    width = max(map(len, filled.values()))
    wide = [at for at, cells in filled.items() if 2 * len(cells) > width and not _remark(cells)]
    header, *later = wide or list(filled)
    for at in later:
        cells = filled[at]
        if any(is_value(cell) or cell in _NO_VALUE for cell in cells):
            if len(cells) == width:
                break
        elif len(cells) > len(filled[header]) or (len(cells) == width and at - 1 not in filled):
            below = [any(map(is_value, filled[row])) for row in later if row > at]
            if below and all(below):
                header = at
    return header


def _remark(cells: list[str]) -> bool:
    """A comment, or a detail of the export such as "Exported:" beside a date."""
    return len(cells) <= 2 and (cells[0].startswith("# ") or cells[0].endswith(":"))
