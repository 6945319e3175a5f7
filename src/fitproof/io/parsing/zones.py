"""Time zones under the names that Polars knows."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from fitproof.io.parsing.column import RawCells

_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])(\d{1,2}):?(\d\d)?")
_WRITTEN_OFFSET = r"\d:\d\d(?:[:.]\d+)* ?([-+]\d\d(?::?\d\d)?)\s*$"
_GLANCE = 500  # rows whose offsets are read
# Many zones share their clock changes. These are tried first, for a name that readers know.
_FAMILIAR = (
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Australia/Sydney", "Pacific/Auckland"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
)


@cache
def zone_name(zone: str) -> str:
    """The zone itself, or one that keeps to its fixed offset, or else UTC."""
    if offset := _OFFSET.fullmatch(zone):
        sign, hours, minutes = offset[1], int(offset[2]), int(offset[3] or 0)
        if minutes:
            return _keeping_to(timedelta(hours=hours, minutes=minutes) * int(sign + "1"))
        zone = f"Etc/GMT{-int(sign + str(hours)):+}" if hours else "UTC"  # the sign is POSIX's
    try:
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(zone)
    except pl.exceptions.PolarsError:
        return "UTC"
    return zone


def carried_zone(cells: RawCells, instants: Callable[[], pl.Series]) -> str:
    """The zone of a column's type, or one that explains the offsets in its text, or else UTC."""
    if not (cells.is_text and re.search(_WRITTEN_OFFSET, cells.first or "")):
        return getattr(cells.values.dtype, "time_zone", None) or "UTC"
    step = 1 + len(cells.values) // _GLANCE
    offsets = cells.values.gather_every(step).cast(pl.String).str.extract(_WRITTEN_OFFSET)
    seen = pl.DataFrame({"instant": instants().gather_every(step), "offset": offsets})
    return _explaining(seen.drop_nulls().rows())


def _explaining(seen: list[tuple[datetime, str]]) -> str:
    """A zone that had each of these offsets at its instant, or else UTC."""
    offsets = {offset for _, offset in seen}
    if len(offsets) < 2:
        return zone_name(offsets.pop()) if offsets else "UTC"
    for name in (*_FAMILIAR, *sorted(available_timezones())):
        zone = ZoneInfo(name)
        if all(
            f"{instant.astimezone(zone):%z}" == offset.replace(":", "").ljust(5, "0")
            for instant, offset in seen
        ):
            return zone_name(name)
    return "UTC"


def _keeping_to(offset: timedelta) -> str:
    """The zone that has had this offset for longest, all year round."""
    seasons = [datetime(year, month, 1) for year in range(2025, 1969, -1) for month in (1, 7)]

    def kept(name: str) -> int:
        zone = ZoneInfo(name)
        differing = (at for at, day in enumerate(seasons) if zone.utcoffset(day) != offset)
        return next(differing, len(seasons))

    best = max(sorted(available_timezones(), reverse=True), key=kept, default=None)
    return best if best and kept(best) > 1 else "UTC"
