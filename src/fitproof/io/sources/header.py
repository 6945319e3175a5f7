"""Which of the first rows of a sheet or a delimited file names the columns."""

from collections.abc import Sequence

from fitproof.errors import InputError
from fitproof.io.parsing import missing
from fitproof.io.parsing.date_formats import date_patterns
from fitproof.io.parsing.numbers import looks_numeric
from fitproof.io.reading import Reading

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
