"""Times as whole steps, so that a gap or a month end cannot shift a season."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fitproof.stats.arrays import bucket, distinct, is_whole
from fitproof.stats.rows import Array

_HOUR = 3_600_000_000  # microseconds
_DAY = 24 * _HOUR
_LONGEST = 100_000  # rows in which the second series is looked for


def ticks(time: Array) -> Array:
    return time.view(np.int64) if time.dtype.kind == "M" else time


@dataclass(frozen=True, eq=False)
class Calendar:
    """The distinct times of some series, each with its step from the first."""

    times: Array
    steps: Array
    unit: str  # what `spacing` counts: M for months, D for days, us, or nothing for plain numbers
    spacing: int  # 0 where times are irregular, and each is one step after the last
    zone: str

    @classmethod
    def of(cls, parts: list[Array], zone: str) -> Self:
        seen = [pl.Series(_without_repeats(ticks(part))).unique().to_numpy() for part in parts]
        times = distinct(np.concatenate(seen)).view(parts[0].dtype)
        unit = _unit(times, zone)
        counts = _count(times, unit, zone)
        gaps = np.diff(counts)
        if len(gaps) and gaps.min() > 0 and is_whole(gaps * 1.0):
            spacing = int(np.gcd.reduce(gaps.astype(np.int64)))
            if 2 * spacing > np.median(gaps):
                steps = ((counts - counts[0]) // spacing).astype(np.int64)
                return cls(times, steps, unit, spacing, zone)
        return cls(times, np.arange(len(times)), unit, 0, zone)

    @property
    def season(self) -> int:
        """The steps in a year of months or weeks, a week of days, or a day of shorter ones."""
        if (self.unit, self.spacing) == ("D", 7):
            return 52
        cycle = {"M": 12, "D": 7, "us": _DAY}.get(self.unit, 1)
        return cycle // self.spacing if self.spacing and not cycle % self.spacing else 1

    @property
    def step_name(self) -> str:
        """What a step is called, in the singular."""
        names = {("M", 1): "month", ("M", 3): "quarter", ("M", 12): "year", ("D", 1): "day"}
        names |= {("D", 7): "week", ("us", _HOUR): "hour", ("us", _HOUR // 60): "minute"}
        return names.get((self.unit, self.spacing), "step")

    def step(self, times: Array) -> Array:
        """The step of each of these times, which are among the calendar's."""
        known = ticks(self.times)
        if self.spacing and not np.ptp(gaps := np.diff(known)):  # dividing beats searching
            steps = ticks(times) - known[0]
            steps //= gaps[0]
            return steps.astype(np.int64, copy=False)
        return self.steps[bucket(ticks(times), known[1:])]

    def last_known(self, cutoffs: Array) -> Array:
        """The last step at or before each cutoff, which need not be one of the times."""
        following = np.searchsorted(self.times, cutoffs, "right").clip(max=len(self.times) - 1)
        if not self.spacing:
            return np.searchsorted(self.times, cutoffs, "right") - 1
        ahead, now = (_count(t, self.unit, self.zone) for t in (self.times[following], cutoffs))
        back = np.ceil((ahead - now) / self.spacing).astype(np.int64)
        return self.steps[following] - np.maximum(back, self.times[following] > cutoffs)


def _without_repeats(times: Array) -> Array:
    """Fewer times with the same distinct ones: one series mostly repeats those of the last."""
    lag = 1 + int(np.argmax(np.append(times[1:_LONGEST] == times[0], True)))
    return np.append(times[:lag], times[lag:][times[lag:] != times[:-lag]])


def _unit(times: Array, zone: str) -> str:
    if times.dtype.kind != "M":
        return ""
    gap = np.diff(ticks(times)).min(initial=365 * _DAY)
    if gap >= 25 * _DAY and (np.diff(_count(times, "M", zone)) > 0).all():
        return "M"
    return "D" if gap >= 23 * _HOUR else "us"  # a day is an hour short when the clocks go forward


def _count(times: Array, unit: str, zone: str) -> Array:
    """Months or days by the zone's calendar, or else the times as they are."""
    if unit not in ("M", "D"):
        return ticks(times)
    local = pl.Series(times).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return local.dt.replace_time_zone(None).to_numpy().astype(f"M8[{unit}]").view(np.int64)
