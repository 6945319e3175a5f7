"""Periods in time order: cut from timestamps, or ready-made."""

import re
from itertools import compress

import numpy as np
import polars as pl

from fitproof.data.cells import recode
from fitproof.data.roles import Length
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.parsing.labels import calendar_key
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import bucket, distinct, is_whole
from fitproof.stats.rows import Array, Groups

SPAN = re.compile(r"(\d{1,9}(?=s)|\d{1,6})\s*(s|m|h|d|w|mo|q|y)?")  # steps, or a time such as 6h
_LENGTHS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
_LABELS = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
_LABELS |= {"quarter": "%Y-Q%q", "year": "%Y"}
_MOST_STEPS = 200
_LAST_DAYS = 3  # how long before its end a month's last working day may be


def cut(time: Array, every: str, zone: str) -> tuple[Groups, tuple[str, ...]]:
    """Cut instants into half-open calendar periods of a zone, and name those covered in part.

    Weeks are ISO weeks. A period without rows is no group.
    """
    ticks = time.astype("datetime64[us]", copy=False).view(np.int64)
    instants = pl.Series(distinct(ticks)).cast(pl.Datetime("us"))
    local = instants.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    clock = local.dt.replace_time_zone(None)
    starts = clock.dt.truncate(_LENGTHS[every])
    begins = starts != starts.shift()
    if every == "hour":  # the hour that is repeated when the clocks go back is two periods
        begins |= (clock - instants) != (clock - instants).shift()
    first = begins.fill_null(True).arg_true()
    check_count(len(first), f"--every {every}", "Choose longer periods.")
    labels = starts.gather(first).dt.strftime(_LABELS[every])
    with_offsets = labels + local.gather(first).dt.strftime("%:z")
    labels = with_offsets.zip_with(labels.is_duplicated(), labels)
    codes = bucket(ticks, instants.gather(first[1:]).to_physical().to_numpy())
    periods = Groups(codes.astype(np.int16), tuple(labels))
    ends = starts[-1:].dt.offset_by(_LENGTHS[every])
    short = _falls_short(clock.to_numpy(), starts[:1].to_numpy()[0], ends.to_numpy()[0], len(first))
    partial = compress((periods.labels[0], periods.labels[-1]), short)
    return periods, tuple(dict.fromkeys(partial))


def parse_horizon(horizon: str | int, time: Array) -> tuple[int, str | None]:
    """A count, and its unit of time unless it counts steps."""
    match = SPAN.fullmatch(str(horizon).strip().lower())
    if not match or match[1].startswith("0"):
        raise InputError(f"--horizon is {quoted(horizon)}. Give steps, or a span such as 6h or 7d.")
    if match[2] and time.dtype.kind != "M":
        raise InputError(f"--horizon is {quoted(horizon)}, but time is a plain number. Give steps.")
    return int(match[1]), match[2]


def earlier(time: Array, span: str, zone: str) -> Array:
    """Instants a span earlier by a zone's clock. In month-end data, month ends stay month ends."""
    local = pl.Series(time).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    if span.endswith(("s", "m", "h")):
        return local.dt.offset_by(f"-{span}").to_numpy()
    clock = local.dt.replace_time_zone(None)
    moved = clock.dt.offset_by(f"-{span}")
    at_month_ends = (clock.dt.days_in_month() - clock.dt.day() <= _LAST_DAYS).all()
    if at_month_ends and span.endswith(("mo", "q", "y")):
        moved = moved.dt.month_end()
    placed = moved.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    skipped = (local - (clock - moved)).dt.cast_time_unit("us")  # by a clock change
    return placed.dt.cast_time_unit("us").fill_null(skipped).to_numpy()


def of_steps(time: Array) -> Groups | None:
    """A period for each value of a time that counts years or steps, if there are few enough."""
    if not is_whole(time) or len(steps := distinct(time)) > _MOST_STEPS:
        return None
    return Groups(bucket(time, steps[1:]), tuple(f"{step:.0f}" for step in steps))


def after_gaps(starts: Array, every: str, zone: str) -> Array:
    """Which periods, given by an instant in each, follow one that has no rows."""
    local = pl.Series(starts).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    begins = local.dt.truncate(_LENGTHS[every])
    return (begins > begins.shift().dt.offset_by(_LENGTHS[every])).fill_null(False).to_numpy()


def elapsed(time: Array, every: str, zone: str) -> Array:
    """How many seconds on the clock each instant lies after the start of its period."""
    instants = pl.Series(time.astype("datetime64[us]")).dt.replace_time_zone("UTC")
    clock = instants.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return (clock - clock.dt.truncate(_LENGTHS[every])).dt.total_seconds().to_numpy()


def suitable_length(time: Array | None) -> Length | None:
    """The longest periods of which timestamps span six, short of periods with hardly a row."""
    if time is None or time.dtype.kind != "M":
        return None
    hours = (time.max() - time.min()) / np.timedelta64(1, "h")
    shortest = hours * 100 / len(time)
    if hours >= 6 * 730 or shortest > 168:
        return "month"
    if hours >= 6 * 168 or shortest > 24:
        return "week"
    return "day" if hours >= 3 * 24 or shortest > 1 or not hours else "hour"


def _falls_short(clock: Array, start: Array, end: Array, periods: int) -> tuple[bool, bool]:
    """Whether the data begins late, and ends early, by more than a pause that it usually has."""
    if len(clock) == periods > 1:  # one reading a period
        return False, False
    gaps = np.sort(np.diff(clock))
    usual = gaps[-periods] if len(gaps) else np.timedelta64(1, "D")
    return bool(clock[0] - start >= usual), bool(end - clock[-1] > usual)


def in_order(periods: Groups, time: Array | None) -> Groups:
    """Ready-made periods by their earliest time if that is known, and else by their names."""
    order = sorted(range(len(periods)), key=lambda code: calendar_key(periods.labels[code]))
    if time is not None:
        ticks = time.view(np.int64) if time.dtype.kind == "M" else time
        earliest = np.full(len(periods), ticks.max())
        np.minimum.at(earliest, periods.codes, ticks)
        order.sort(key=earliest.__getitem__)
    labels = tuple(periods.labels[code] for code in order)
    return Groups(recode(periods.codes, np.argsort(order)), labels)


def check_count(periods: int, source: str, advice: str) -> None:
    if periods > limits.PERIODS:
        problem = f"{source} gives {periods:,} periods; the limit is {limits.PERIODS:,}"
        raise InputError(f"{problem}. {advice}")
