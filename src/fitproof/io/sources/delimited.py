"""CSV and its relatives, read as text. Polars reads a regular file; Python's reader the rest."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.reading import Reading
from fitproof.io.sources.dialect import Dialect, reader, sniff, too_long
from fitproof.io.sources.grid import tidy
from fitproof.io.sources.part import Part
from fitproof.io.sources.text import Text
from fitproof.results.phrases import counted, quoted

_BATCH_CELLS = 500_000


def open_delimited(blocks: Iterable[Text], reading: Reading) -> Iterator[Part]:
    """A part for each block of a file. The first one settles the dialect."""
    dialect = None
    for text in blocks:
        if (dialect := dialect or sniff(text, reading)) is None:
            yield Part.of(pl.DataFrame(), name=text.name)
            continue
        body = _read_regular(text, dialect)
        if body is None:
            body = _read_irregular(text, dialect)
        place = (dialect.header_row, dialect.titles, dialect.rows_before, text.last)
        part = tidy(text.name, dialect.names, body, *place)
        part.separator = dialect.separator
        part.notes[:0] = text.notes
        if dialect.row_names:
            part.notes.append(f"The first column of {text.name} holds row names, as R writes them.")
        yield part
        rows_before = dialect.rows_before + body.height
        dialect = replace(dialect, header_lines=0, titles=0, rows_before=rows_before)


def _scan(text: Text, dialect: Dialect) -> pl.LazyFrame:
    """The rows under the header, with columns named by position. Short rows are not noticed."""
    return pl.scan_csv(
        text.data,
        has_header=False,
        separator=dialect.separator,
        skip_lines=dialect.header_lines,
        schema=_schema(dialect),
    )


def _schema(dialect: Dialect) -> pl.Schema:
    return pl.Schema({str(position): pl.String() for position in range(len(dialect.names))})


def _read_regular(text: Text, dialect: Dialect) -> pl.DataFrame | None:
    """The body, if each line is one whole row. Polars would join rows between stray quotes."""
    lines = None if dialect.spaced else text.count_lines()
    if lines is None:
        return None
    try:
        body = _scan(text, dialect).collect()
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
    schema, rows = _schema(dialect), _checked_rows(text, dialect)
    batches = [schema.to_frame()]
    while batch := list(islice(rows, _BATCH_CELLS // len(schema))):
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
