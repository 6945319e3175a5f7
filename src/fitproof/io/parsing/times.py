"""Dates and times: one date format a column, and never a guess between day and month."""

import re
from datetime import MAXYEAR, MINYEAR

import numpy as np
import polars as pl

from fitproof.errors import CellError, InputError
from fitproof.io.parsing import numbers
from fitproof.io.parsing.column import AmbiguousError, RawCells, first_lost, first_true
from fitproof.parallel import mapped_in_slices
from fitproof.results.phrases import counted, quoted

_DAY = 86_400_000_000
_SERIAL_1970 = 25_569
_COUNTS = (  # the range that each kind of count covers, and its step in microseconds
    ("spreadsheet serial dates", 18_264, 73_051, _DAY),  # 1950 to 2100
    ("seconds since 1970", 1e8, 5e9, 1e6),
    ("milliseconds since 1970", 1e11, 5e12, 1e3),
    ("microseconds since 1970", 1e14, 5e15, 1),
    ("nanoseconds since 1970", 1e17, 5e18, 1e-3),
)
_CLOCK = re.compile(
    r"(?P<gap>T|,? +|_)\d\d?:\d\d(?P<seconds>:\d\d(\.\d+)?)?(?P<half> ?[AP]M)?"
    r"(?P<zone> ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?))?$",
    re.ASCII | re.IGNORECASE,
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_SHAPES = {  # {0} and {1} stand for the separators, as they were written
    r"\d{4}([-/.])\d\d?([-/.])\d\d?": ["%Y{0}%m{1}%d"],
    r"\d{4}(-)\d\d": ["%Y{0}%m"],
    r"\d\d?(\. ?)\d\d?(\. ?)\d{4}": ["%d{0}%m{1}%Y"],
    r"\d\d(\.)\d\d(\.)\d\d": ["%d{0}%m{1}%y"],
    r"\d\d?([-/])\d\d?([-/])\d{4}": ["%d{0}%m{1}%Y", "%m{0}%d{1}%Y"],
    r"\d\d?([-/])\d\d?([-/])\d\d": ["%d{0}%m{1}%y", "%m{0}%d{1}%y", "%y{0}%m{1}%d"],
    rf"\d\d?(\.? |[-/]|){_MONTH}(\.?,? |[-/]|)\d{{4}}": ["%d{0}%B{1}%Y"],
    rf"\d\d?([-/ ]){_MONTH}([-/ ])\d\d": ["%d{0}%B{1}%y"],
    rf"{_MONTH}(\.? |-)\d\d?(,? |-)\d{{4}}": ["%B{0}%d{1}%Y"],
    rf"{_MONTH}([- ])\d{{4}}": ["%B{0}%Y"],
}
ORDERS = ("day-first", "month-first")


def times(cells: RawCells, zone: str) -> pl.Series:
    """The column as instants in a zone. A time without an offset is wall time there."""
    values = cells.values
    if cells.is_text or values.dtype.is_numeric() or values.dtype == pl.Null:
        values = parse(cells) if _written_out(cells) else _counted(cells)
    elif values.dtype not in (pl.Date, pl.Datetime):
        raise cells.wrong_type("dates or times")
    return _in_zone(values, cells, zone)


def within_calendar(values: pl.Series) -> pl.Series:
    """A column as it is, or as text if it has dates outside the years 1 to 9999.

    Python and Polars can neither print nor convert those.
    """
    if values.dtype not in (pl.Date, pl.Datetime) or not values.count():
        return values
    ticks, unit = values.to_physical(), f"datetime64[{getattr(values.dtype, 'time_unit', 'D')}]"
    years = np.array([ticks.min(), ticks.max()], unit).astype("datetime64[Y]").astype(int) + 1970
    if years.min() >= MINYEAR and years.max() <= MAXYEAR:
        return values
    stamps = ticks.fill_null(0).to_numpy().astype(unit)
    text = np.datetime_as_string(stamps, timezone="UTC" if _zone(values) else "naive")
    return pl.Series(values.name, text).set(values.is_null(), None)


def parse(cells: RawCells) -> pl.Series:
    """Text as Date, or as Datetime, which has a zone only if the text has offsets."""
    return cells.read_once_each(_parse)


def _parse(cells: RawCells) -> pl.Series:
    patterns = candidates(cells)
    readings = {pattern: _read(cells, pattern) for pattern in patterns}
    fitting = {p: read for p, read in readings.items() if first_lost(cells.text, read) is None}
    if not fitting:
        raise _not_a_date(cells, readings)
    pattern, values = next(iter(fitting.items()))
    for rival, other in fitting.items():
        # 31/01/24 can be read year first, but that counts only if it draws the dates together.
        if rival.startswith("%y") and _span(other) >= _span(values):
            continue
        if (index := first_true(values != other)) is not None:
            raise _ambiguous(cells, index, values, other, rival)
    if not pattern.startswith("%Y"):
        cells.note(f"Dates in {cells.title} are read as {pattern}.")
    return values


def candidates(cells: RawCells) -> list[str]:
    """The date patterns worth trying, judged by the first cell."""
    given = cells.reading.date_format
    if cells.first is None:
        return []
    patterns = date_patterns(cells.first, given)
    if given is None or given in ORDERS:
        return patterns
    given = given.replace(".%f", "%.f")  # Python's spelling of fractions of a second
    fits = _strptime(pl.Series([cells.first]), given).count()
    year_first = [pattern for pattern in patterns if pattern.startswith("%Y")]
    return year_first if year_first and not fits else [given]


def _written_out(cells: RawCells) -> bool:
    """Whether the cells are dates in words and digits, rather than a count of days or seconds."""
    if cells.first is None:
        return False
    try:
        float(cells.first.replace(",", "."))
    except ValueError:
        return True
    return cells.reading.date_format not in (None, *ORDERS) and not (
        _strptime(pl.Series([cells.first]), str(cells.reading.date_format)).has_nulls()
    )


def _read(cells: RawCells, date: str) -> pl.Series:
    """Parse with one date pattern, up to the first cell that it does not fit.

    The time of day may vary in form: exports leave out midnight, and seconds that are zero.
    """
    text = cells.text
    timed = any(code in date for code in ("%H", "%I", "%T", "%R", "%s"))
    pattern = date if timed else date + clock_pattern(cells.first or "")
    values, tried = _strptime(text, pattern), {pattern}
    while not timed and (index := first_lost(text, values)) is not None:
        pattern = date + clock_pattern(text[index])
        if pattern in tried:
            break
        tried.add(pattern)
        more = _strptime(text, pattern)
        if _zone(values) or _zone(more):
            zone = cells.reading.timezone or "UTC"
            values, more = _in_zone(values, cells, zone), _in_zone(more, cells, zone)
        values = values.fill_null(more)
    return values.dt.date() if tried == {date} and not timed else values


def _strptime(text: pl.Series, pattern: str) -> pl.Series:
    try:
        values = text.str.to_datetime(pattern, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"--date-format cannot be {quoted(pattern)}: {reason}") from None
    if pattern.endswith(("UTC", "GMT")):
        values = values.dt.replace_time_zone("UTC")
    cell = pl.first()  # %Y takes 24 for the year 24
    return values.to_frame().select(pl.when(cell.dt.year() >= 1000).then(cell)).to_series()


def _counted(cells: RawCells) -> pl.Series:
    """Numbers as times, where their size leaves one reading."""
    values = pl.Series(numbers.numbers(cells), nan_to_null=True)
    if not values.count():
        return values.cast(pl.Datetime("us"))
    if are_years(values):
        return _strptime(values.cast(pl.Int64).cast(pl.String) + "0101", "%Y%m%d")
    if values.is_between(19_000_101, 21_001_231).all():
        dates = _strptime(values.cast(pl.Int64).cast(pl.String), "%Y%m%d")
        if first_lost(values, dates) is None:
            return dates
    for name, low, high, step in _COUNTS:
        if values.is_between(low, high).all():
            cells.note(f"The numbers in {cells.title} are read as {name}.")
            if step == _DAY:  # whole seconds, as a serial's digits are often cut short
                seconds = ((values - _SERIAL_1970) * 86_400).round().cast(pl.Int64)
                return (seconds * 1_000_000).cast(pl.Datetime("us"))
            return (values * step).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
    raise CellError(
        f"{cells.cite(first_true(values.is_not_null()) or 0)}, and its numbers are not all dates "
        "or Unix times. Write dates as 2026-01-31, or use the column as --period."
    )


def are_years(values: pl.Series) -> bool:
    known = values.drop_nans().drop_nulls()
    return len(known) > 0 and known.is_between(1700, 2200).all() and (known % 1 == 0).all()


def _in_zone(values: pl.Series, cells: RawCells, zone: str) -> pl.Series:
    if _zone(values):
        return values.dt.cast_time_unit("us").dt.convert_time_zone(zone)
    if values.dtype == pl.Date and not values.has_nulls():  # Polars would make two copies
        days = values.to_physical().to_numpy()
        values = pl.Series(mapped_in_slices(lambda some: some * np.int64(_DAY), days))
    wall = values.cast(pl.Datetime("us"))
    placed = wall.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    if unclear := placed.null_count() - wall.null_count():
        cells.note(
            f"A clock change in {zone} repeats or skips {counted(unclear, 'time')} in "
            f"{cells.title}. They are read with the offset from before the change."
        )
        day = pl.duration(hours=24)
        before = (pl.first() - day).dt.replace_time_zone(zone, ambiguous="earliest") + day
        patched = wall.set(placed.is_not_null(), None).to_frame().select(before).to_series()
        placed = placed.fill_null(patched.dt.cast_time_unit("us"))
    return placed


def _zone(values: pl.Series) -> str | None:
    return getattr(values.dtype, "time_zone", None)


def _span(values: pl.Series) -> int:
    ticks = values.to_physical().drop_nulls().to_numpy()
    return int(ticks.max() - ticks.min())


def _ambiguous(
    cells: RawCells, index: int, one: pl.Series, other: pl.Series, rival: str
) -> AmbiguousError:
    first, second = (f"{day.day} {day:%B %Y}" for day in (one[index], other[index]))
    choice = quoted(rival) if rival.startswith("%y") else "month-first"
    return AmbiguousError(
        f"{cells.cite(index)}, which may be {first} or {second}, and no other row settles it. "
        f"Pass --date-format day-first or --date-format {choice}."
    )


def _not_a_date(cells: RawCells, readings: dict[str, pl.Series]) -> InputError:
    """Blame the first cell that breaks the pattern which explains most cells."""
    best = max(readings, key=lambda pattern: readings[pattern].count(), default=None)
    if best is None or not readings[best].count():
        return CellError(
            f"{cells.cite(first_true(cells.text.is_not_null()) or 0)}, which is not a date in a "
            f"{'known' if best is None else best} format. Write dates as 2026-01-31, or pass "
            'their pattern, such as --date-format "%d/%m/%Y".'
        )
    return CellError(
        f"{cells.cite(first_lost(cells.text, readings[best]) or 0)}, which is not a date in the "
        f"format of the others ({best}). Correct it, or empty the cell."
    )


def date_patterns(cell: str, order: str | None = None) -> list[str]:
    """The patterns that the date in this cell could follow. An `order` leaves at most one."""
    date = _CLOCK.sub("", cell) if len(cell) < 80 else ""
    for shape, patterns in _SHAPES.items():
        if match := re.fullmatch(shape, date, re.ASCII | re.IGNORECASE):
            written = [pattern.format(*match.groups()) for pattern in patterns]
            if order in ORDERS and written[0].startswith(f"%d{match[1]}%m"):
                rest = written[0].removeprefix(f"%d{match[1]}%m")
                return [written[0] if order == "day-first" else f"%m{match[1]}%d{rest}"]
            return written
    return []


def clock_pattern(cell: str) -> str:
    """The pattern of the time of day and the offset at the end of this cell, if it has them."""
    clock = _CLOCK.search(cell[-80:])
    if not clock:
        return ""
    pattern = clock["gap"] + ("%I:%M" if clock["half"] else "%H:%M")
    if clock["seconds"]:
        pattern += ":%S%.f"
    if half := clock["half"]:
        pattern += half[:-2] + "%p"
    if zone := clock["zone"]:
        named = zone.lstrip().upper() in ("UTC", "GMT")
        pattern += zone if named else " " * zone.startswith(" ") + "%#z"
    return pattern
