"""CSV and its relatives, read as text. Polars reads a regular file, and Python's reader the rest.

The dialect is judged from the first lines alone.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any

import polars as pl

from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.reading import Reading
from fitproof.io.sources.grid import HEAD_ROWS, find_header, tidy
from fitproof.io.sources.part import Part
from fitproof.io.sources.text import Text, not_text
from fitproof.progress import announce
from fitproof.results.phrases import counted, quoted

_BATCH_CELLS = 500_000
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

    @property
    def schema(self) -> pl.Schema:
        """Every column as text, named by its position."""
        return pl.Schema({str(position): pl.String() for position in range(len(self.names))})


def open_delimited(blocks: Iterable[Text], reading: Reading) -> Iterator[Part]:
    """A part for each block of a file. The first one settles the dialect."""
    dialect = None
    for text in blocks:
        if (dialect := dialect or sniff(text, reading)) is None:
            yield Part.of(pl.DataFrame(), name=text.name)
        else:
            part, dialect = read_block(text, dialect)
            yield part


def read_block(text: Text, dialect: Dialect) -> tuple[Part, Dialect]:
    """A block's rows, and the dialect of the next block."""
    body = _read_regular(text, dialect)
    if body is None:
        body = _read_irregular(text, dialect)
    place = (dialect.header_row, dialect.titles, dialect.rows_before, text.last)
    part = tidy(text.name, dialect.names, body, *place)
    part.separator = dialect.separator
    part.notes[:0] = text.notes
    if dialect.row_names:
        part.notes.append(f"The first column of {text.name} holds row names, as R writes them.")
    rows_before = dialect.rows_before + body.height
    return part, replace(dialect, header_lines=0, titles=0, rows_before=rows_before)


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


def _read_regular(text: Text, dialect: Dialect) -> pl.DataFrame | None:
    """The body, if each line is one whole row. Polars would join rows between stray quotes."""
    lines = None if dialect.spaced else text.count_lines()
    if lines is None:
        return None
    try:
        body = pl.read_csv(
            text.data,
            has_header=False,
            separator=dialect.separator,
            skip_lines=dialect.header_lines,
            schema=dialect.schema,
        )
        if body.height != lines - dialect.header_lines:
            return None
        if body[:, -1].has_nulls() and _has_short_lines(text, dialect):
            return None
    except pl.exceptions.PolarsError:
        return None
    longest = body.select(pl.all().str.len_bytes().max()).row(0)
    return body if max(size or 0 for size in longest) <= limits.CELL_CHARACTERS else None


def _has_short_lines(text: Text, dialect: Dialect) -> bool:
    """Polars pads a short row with nulls, so a null in the last column may stand for one."""
    line = pl.col("line").str.replace_all('"[^"]*"', "x")
    cells = line.str.count_matches(dialect.separator, literal=True) + 1
    short = (cells < len(dialect.names)) & (pl.col("line").str.strip_chars() != "")
    lines = pl.scan_lines(text.data).slice(dialect.header_lines)
    return bool(lines.select(short.any()).collect().item())


def _read_irregular(text: Text, dialect: Dialect) -> pl.DataFrame:
    schema, rows = dialect.schema, _checked_rows(text, dialect)
    batches = [schema.to_frame()]
    while batch := list(islice(rows, _BATCH_CELLS // len(schema))):
        announce(f"Reading {text.name} ({sum(map(len, batches)):,} rows so far)")
        batches.append(pl.DataFrame(list(zip(*batch, strict=True)), schema, orient="col"))
    return pl.concat(batches).select(pl.all().replace("", None))


def _checked_rows(text: Text, dialect: Dialect) -> Iterator[list[str]]:
    """Rows as wide as the header. Any other is refused, unless only empty cells differ."""
    width = len(dialect.names)
    named = max(position + 1 for position, name in enumerate(dialect.names) if name.strip())
    lines = islice(text.lines(), dialect.header_lines, None)
    above = text.lines_before + dialect.header_lines
    line, usual = above + 1, None
    with reader(lines, dialect.separator, strict=True, skipinitialspace=dialect.spaced) as rows:
        try:
            for row in rows:
                blank = not "".join(row).strip()
                usual = usual or (None if blank else len(row))
                if len(row) != width:
                    # Separators may trail on every row. On just one, its cells have shifted.
                    trailing = len(row) >= named and not "".join(row[named:]).strip()
                    if not (blank or (trailing and (len(row) == usual or len(row) < width))):
                        raise _ragged(text.name, line, row, dialect)
                    row = [*row, *[""] * width][:width]
                yield row
                line = above + rows.line_num + 1
        except csv.Error as error:
            if "limit" in str(error):
                raise too_long(text.name, line) from None
            raise InputError(
                f"Line {line:,} of {text.name} opens a quote that does not close at the end of a "
                "cell. Correct the line or, if the file was cut short, export it again."
            ) from None


def _ragged(name: str, line: int, row: list[str], dialect: Dialect) -> InputError:
    advice = (
        "Complete or delete the line; if it is the last, the file may have been cut short."
        if len(row) < len(dialect.names)
        else f"Put quotes around any cell that holds a {quoted(dialect.separator)}."
    )
    if line <= dialect.header_lines + 3:
        advice += " If the layout was misjudged, pass --header-row or --separator."
    return InputError(
        f"Line {line:,} of {name} has {counted(len(row), 'cell')}, but the header (row "
        f"{dialect.header_row}) has {len(dialect.names):,}. {advice}"
    )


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
    """The separator that puts the most lines in rows of one width.

    `csv.Sniffer` gives up on titles above the header, and CleverCSV takes 0.14 s to import.
    """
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
    """How many lines lie in rows that this separator cuts into equally many cells, two or more."""
    rows, ends = _rows(lines, separator)
    widths: Counter[int] = Counter()
    for row, (start, end) in zip(rows, pairwise([0, *ends]), strict=True):
        if len(row) > 1:
            widths[len(row)] += end - start
    if not widths:
        return int(separator == ",")  # a file of one column counts as comma-separated
    return 2 * max(widths.values())
