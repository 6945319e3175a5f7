"""Changes in the number of rows a period."""

from collections.abc import Iterator

import numpy as np

from fitproof.data.encoding.periods import after_gaps
from fitproof.drift.variation import FEWEST_PERIODS, excess_variance, half_width
from fitproof.monitoring.judgement.record import FEWEST_ROWS
from fitproof.monitoring.judgement.timeline import PASSED, Timeline, stretches
from fitproof.results.findings import Evidence, Finding
from fitproof.stats.rows import Array

_CODE = "volume-change"
_SMALLEST = np.log(1.5)
_FIRST_PERIODS = 5
_ADVICE = "Check for lost or repeated batches, or a change in who is served."


def volume_alerts(timeline: Timeline) -> Evidence:
    reference = timeline.reference
    usual = np.array([period.rows for period in reference.periods if not period.partial])
    whole = np.array([not period.partial for period in timeline.periods])
    if not (reference.timed and timeline.timed and len(usual) >= FEWEST_PERIODS and whole.any()):
        return Evidence.skipped(_CODE, "a change in volume needs more whole periods to show")
    return Evidence.checked(_CODE, [*_gaps(timeline), *_levels(timeline, usual, whole)])


def _levels(timeline: Timeline, usual: Array, whole: Array) -> Iterator[Finding]:
    rows = np.array([period.rows for period in timeline.periods])
    between = excess_variance(np.log(usual), 1 / usual) * (1 + 1 / len(usual))

    def side(typical: float) -> Array:
        noise = 2 / np.sqrt(rows * typical)
        widest = half_width(noise, between, len(usual), timeline.alpha("volume"), 0.001)
        gap = np.log(rows / typical)
        return np.sign(gap) * (np.abs(gap) > widest.clip(min=_SMALLEST)) * (whole | (gap > 0))

    def alert(flags: Array, advice: str, minor: bool = False) -> Finding:
        now = rows[stretches(flags)[-1]].mean()
        sentence = f"there are {now:,.0f} rows a period, against {typical:,.0f} {where}"
        if timeline.has_passed(flags):
            minor, advice = True, PASSED
        elif not flags[:-1].any() and rows[-1] < min(FEWEST_ROWS, typical):
            advice = "The period may have only just begun."
            return timeline.alert(_CODE, flags, sentence, advice, minor=True, unconfirmed=True)
        elif not (minor or (flags & steps).any()):
            minor, advice = True, "It came gradually, so no batch seems lost or repeated."
        return timeline.alert(_CODE, flags, sentence, advice, minor=minor)

    typical, where = float(np.median(usual)), "in the reference"
    steps = np.abs(np.diff(np.log(rows), prepend=np.log(typical))) >= _SMALLEST / 2
    first = np.flatnonzero(whole)[:_FIRST_PERIODS]
    if side(typical)[first].all():  # from the start, as when the reference is a sample
        advice = "If the reference is a sample, all is well. Later periods are judged by these."
        yield alert(np.isin(np.arange(len(rows)), first), advice, minor=True)
        typical, where = float(np.median(rows[first])), "at the start of production"
    sides = side(typical)
    yield from (alert(flags, _ADVICE) for flags in (sides < 0, sides > 0) if flags.any())


def _gaps(timeline: Timeline) -> Iterator[Finding]:
    """Calendar periods without a row, unless the reference has such pauses too."""
    if not (every := timeline.options.every):
        return
    usual, flags = (
        after_gaps(
            np.array([p.start for p in side]).astype("M8[us]"), every, timeline.reference.like.zone
        )
        for side in (timeline.reference.periods, timeline.periods)
    )
    if flags.any() and not usual.any():
        sentence = f"data resumes after at least one {every} with no rows"
        yield timeline.alert(_CODE, flags, sentence, _ADVICE)
