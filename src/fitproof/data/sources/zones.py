"""Time zones under the names that Polars knows."""

import re
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])(\d{1,2}):?(\d\d)?")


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


def _keeping_to(offset: timedelta) -> str:
    """The zone that has had this offset for longest, all year round."""
    seasons = [datetime(year, month, 1) for year in range(2025, 1969, -1) for month in (1, 7)]

    def kept(name: str) -> int:
        zone = ZoneInfo(name)
        differing = (at for at, day in enumerate(seasons) if zone.utcoffset(day) != offset)
        return next(differing, len(seasons))

    best = max(sorted(available_timezones(), reverse=True), key=kept, default=None)
    return best if best and kept(best) > 1 else "UTC"
