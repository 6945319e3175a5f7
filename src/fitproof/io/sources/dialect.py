"""How a delimited file is laid out, judged from its first lines alone."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.reading import Reading
from fitproof.io.sources.header import HEAD_ROWS, find_header
from fitproof.io.sources.text import Text, not_text
from fitproof.results.phrases import quoted

_SEPARATORS = "\t;|,"  # a tie goes to the one that is least common inside cells
_HEAD_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class Dialect:
    separator: str
    spaced: bool  # a space follows each separator
    names: list[str]  # the header's cells
    header_row: int  # from 1, as a spreadsheet counts
    header_lines: int  # the lines up to the end of the header
    titles: int  # the rows with text above the header
    row_names: bool = False  # as R writes them: in a first column that the header leaves out
    rows_before: int = 0  # those under the header in earlier blocks of the file


def sniff(text: Text, reading: Reading) -> Dialect | None:
    """The file's dialect, or None if it is blank."""
    lines = _head(text, HEAD_ROWS + (reading.header_row or 0))
    if not any(line.strip() for line in lines):
        return None
    if "\0" in lines[0]:
        raise not_text(text.name)
    hint = re.fullmatch(r'"?sep=(.)"?[,;\s]*', lines[0], re.IGNORECASE)
    if hint:
        lines[0] = lines[0][len(lines[0].rstrip("\r\n")) :]
    separator = _given(reading) or (hint and hint[1])
    separator = separator or _detected(lines)
    rows, ends = _rows(lines, separator)
    if not rows:
        raise too_long(text.name, 1)
    if row_names := _has_row_names(lines, rows, separator):
        rows[0].insert(0, "")
    header, titles = find_header(rows, reading, text.name)
    limits.check_columns(text.name, len(rows[header]))
    line = lines[ends[header] - 1].rstrip()
    spaced = line.count(separator) == line.count(separator + " ") > 0 or separator == " "
    return Dialect(separator, spaced, rows[header], header + 1, ends[header], titles, row_names)


@contextmanager
def reader(lines: Iterable[str], separator: str, **settings: Any) -> Iterator[Any]:
    """Python's CSV reader under our limit on a cell, which it keeps in a global."""
    before = csv.field_size_limit(limits.CELL_CHARACTERS)
    if separator == " ":  # R writes a quote within quotes after a backslash
        lines = (re.sub(r'\\"(?!\s*$| ["\dN])', '""', line) for line in lines)
    try:
        yield csv.reader(lines, delimiter=separator, **settings)
    finally:
        csv.field_size_limit(before)


def too_long(name: str, line: int) -> InputError:
    return InputError(
        f"Line {line:,} of {name} starts a cell of more than {limits.CELL_CHARACTERS:,} "
        "characters, which is the limit. Close its quote, or shorten it."
    )


def _given(reading: Reading) -> str | None:
    separator = "\t" if reading.separator in ("tab", "\\t") else reading.separator
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise InputError(f'--separator is {quoted(separator)}. Give one character, as ";", or tab.')
    return separator


def _head(text: Text, most: int) -> list[str]:
    lines, size = [], 0
    for line in text.lines():
        lines.append(line)
        size += len(line)
        most -= not line.isspace()
        if not most or size > _HEAD_CHARACTERS:
            break
    return lines


def _rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows in these lines, and the line on which each ends. Faults are named in parsing."""
    rows, ends = [], []
    with reader(lines, separator, skipinitialspace=True) as parsed, suppress(csv.Error):
        for row in parsed:
            rows.append(row)
            ends.append(parsed.line_num)
    return rows, ends


def _detected(lines: list[str]) -> str:
    if re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', lines[0]):  # as R's write.table starts
        return " "
    return max(_SEPARATORS, key=lambda mark: _agreement(lines, mark))


def _has_row_names(lines: list[str], rows: list[list[str]], separator: str) -> bool:
    """Whether each row has one cell more than the header, and starts with a name of its own."""
    header, *body = filter(None, rows) if rows[0] else [[]]
    longer = all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body)
    as_r = separator == " " or all(line.startswith('"') for line in lines[:2])
    return longer and as_r and len({row[0] for row in body}) == len(body)


def _agreement(lines: list[str], separator: str) -> int:
    """How many rows this separator cuts into the same number of cells, two or more."""
    widths = Counter(len(row) for row in _rows(lines, separator)[0] if len(row) > 1)
    return max(widths.values(), default=0) * 2 + (separator == "," and not widths)
