"""Whether a rate left its trend at a known moment: an interrupted time series."""

from typing import NamedTuple

import numpy as np

from fitproof.stats.intervals import critical
from fitproof.stats.rows import Array, Groups

FEWEST_STEPS, _MOST_STEPS = 8, 12  # long steps absorb day-to-day swings


class Departure(NamedTuple):
    """The mean before and after, what the earlier trend foretold, and the 95% reach of the gap."""

    before: float
    after: float
    expected: float
    half_width: float


def departure(time: Array, values: Array, weight: Array | None, start: float) -> Departure | None:
    """Extend a straight line through the time before `start`. None where that is too short."""
    early = time < start
    if early.all() or not early.any():
        return None
    ordered = np.sort(time[early])
    edges = np.unique(ordered[np.arange(_MOST_STEPS) * len(ordered) // _MOST_STEPS])
    if (steps := len(edges)) < FEWEST_STEPS:
        return None
    groups = Groups(np.searchsorted([*edges[1:], start], time, "right"), ("",) * (steps + 1))
    sizes = groups.sum(weight)
    when, rate = (groups.mean(x, weight) for x in (time - start, values))
    offset = when - when[:-1].mean()
    spread = offset[:-1] @ offset[:-1]
    line = rate[:-1].mean() + offset * (offset[:-1] @ rate[:-1]) / spread
    misses = (rate - line)[:-1]
    squares = float(misses @ misses)
    # Steps that stray together tell less. A fitted line hides some of that, which is added back.
    echo = np.clip(misses[1:] @ misses[:-1] / (squares or 1) + 2 / steps, 0, 0.8)
    length = steps * (time.max() - start) / (start - ordered[0])
    later = min(sizes[-1] / sizes[:-1].mean(), max(length, 1))  # what follows, counted in steps
    variance = squares / (steps - 2) * (1 / later + 1 / steps + offset[-1] ** 2 / spread)
    half_width = critical(steps - 2) * np.sqrt(variance * (1 + echo) / (1 - echo))
    return Departure(
        float(np.average(rate[:-1], weights=sizes[:-1])), rate[-1], line[-1], half_width
    )
