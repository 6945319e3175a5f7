"""Alerts on a period as a whole: its decisions, its volume, its labels and its weights."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from fitproof.data.encoding.periods import after_gaps
from fitproof.drift.columns import FIRST, RARE
from fitproof.drift.detection import angle
from fitproof.drift.histograms import Histogram, total
from fitproof.drift.variation import FEWEST_PERIODS, excess_variance, half_width
from fitproof.monitoring.judgement.record import FEWEST_ROWS, Record, Series
from fitproof.monitoring.judgement.timeline import PASSED, Timeline, stretches
from fitproof.monitoring.periods import forecasts
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import percent, quoted
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

DECISIONS = "decision-shift"
_UNMATCHED, _FEW_EFFECTIVE = 0.02, 0.1  # shares of the period, and of the reference
_ODDS_FACTOR = 3  # the least change in a decision's odds that matters
_DECISION_ADVICE = "Check the model's version, its threshold and its inputs."
_VOLUME = "volume-change"
_LEAST_LOG_RATIO = np.log(1.5)
_FIRST_PERIODS = 5
_VOLUME_ADVICE = "Check for lost or repeated batches, or a change in who is served."


def decision_alerts(timeline: Timeline) -> Evidence:
    """One finding, for the decision whose share moved most."""
    columns = enumerate(timeline.reference.columns)
    decided = [at for at, column in columns if column.role == "prediction" and column.categories]
    if not decided:
        return Evidence()
    shifts = (shift for at in decided for shift in _shifts(timeline, at, len(decided)))
    ranked = sorted(shifts, key=lambda f: (f.evidence["ongoing"], f.evidence["size"]))
    return Evidence.checked(DECISIONS, ranked[-1:])


def _shifts(timeline: Timeline, at: int, columns: int) -> Iterator[Finding]:
    reference, seen = timeline.reference, [period.histograms[at] for period in timeline.periods]
    usual, whole = [period.histograms[at] for period in reference.periods], reference.totals[at]
    expected = np.tile(whole.shares, (len(seen), 1))
    for period, part in timeline.same_parts.items():
        expected[period] = total([histograms[at] for histograms in part]).shares
    names = reference.columns[at].categories[: RARE - FIRST]
    watched, classes = list(enumerate(names, FIRST)), reference.like.task.classes
    if reference.like.task.has_positive and len(names) == 2:  # the positive class says all
        watched = [(place, name) for place, name in watched if name == classes[-1]]
    elif columns > 1:  # so does a column's own class, where each has a column
        watched = [(place, name) for place, name in watched if name in classes]
    for (place, name), sign in product(watched, (1, -1)):
        share = float(whole.shares[place])
        limit = special.expit(special.logit(share) - sign * np.log(_ODDS_FACTOR))
        offsets = angle(expected[:, place], 1) - angle(share, 1)
        record = Record(
            _series(seen, place, sign, offsets, timeline.extents),
            _series(usual, place, sign),
            float(abs(angle(share, 1) - angle(limit, 1))),
        )
        flags = record.drops(timeline.alpha("decisions"), 2 * len(watched) * columns)
        if flags.any():
            stretch = stretches(flags)[-1]
            now = float(total([seen[period] for period in stretch]).shares[place])
            sentence = (
                f"the model predicts {quoted(name)} for {percent(now)} of rows, "
                f"against {percent(share)} in the reference"
            )
            facts: dict[str, Any] = {"metric": "selection_rate", "class": name}
            facts.update(reference=share, production=now, size=record.shortfall(stretch)[0])
            facts["sizes"] = -record.series.value
            yield timeline.alert(DECISIONS, flags, sentence, _DECISION_ADVICE, **facts)


def _series(
    histograms: list[Histogram], place: int, sign: int, offsets: Any = 0, extent: Any = 1
) -> Series:
    """Shares as angles, whose variance is 1 / rows however rare the decision."""
    rows = np.array([each.rows for each in histograms])
    angles = angle(np.array([each.shares[place] for each in histograms]), 1) - offsets
    return Series(sign * angles, divide(1, rows), rows, extent)


def period_alerts(timeline: Timeline) -> Evidence:
    return _volume_alerts(timeline) + _label_alerts(timeline) + _weight_alerts(timeline)


def _volume_alerts(timeline: Timeline) -> Evidence:
    reference = timeline.reference
    usual = np.array([period.rows for period in reference.periods if not period.partial])
    whole = np.array([not period.partial for period in timeline.periods])
    if not (reference.timed and timeline.timed and len(usual) >= FEWEST_PERIODS and whole.any()):
        return Evidence.skipped(_VOLUME, "a change in volume needs more whole periods to show")
    return Evidence.checked(_VOLUME, [*_gaps(timeline), *_levels(timeline, usual, whole)])


def _levels(timeline: Timeline, usual: Array, whole: Array) -> Iterator[Finding]:
    rows = np.array([period.rows for period in timeline.periods])
    between = excess_variance(np.log(usual), 1 / usual) * (1 + 1 / len(usual))

    def side(typical: float) -> Array:
        noise = 2 / np.sqrt(rows * typical)
        widest = half_width(noise, between, len(usual), timeline.alpha("volume"), 0.001)
        gap = np.log(rows / typical)
        unusual = np.abs(gap) > widest.clip(min=_LEAST_LOG_RATIO)
        return np.sign(gap) * (unusual & (whole | (gap > 0)))

    def alert(flags: Array, advice: str, minor: bool = False) -> Finding:
        now, sizes = rows[stretches(flags)[-1]].mean(), np.abs(np.log(rows / typical))
        sentence = f"there are {now:,.0f} rows a period, against {typical:,.0f} {where}"
        if timeline.has_passed(flags):
            minor, advice = True, PASSED
        elif not flags[:-1].any() and rows[-1] < min(FEWEST_ROWS, typical):
            advice = "The period may have only just begun."
            return timeline.alert(_VOLUME, flags, sentence, advice, minor=True, unconfirmed=True)
        elif not (minor or (flags & steps).any()):
            minor, advice = True, "It came gradually, so no batch seems lost or repeated."
        return timeline.alert(_VOLUME, flags, sentence, advice, minor=minor, sizes=sizes)

    typical, where = float(np.median(usual)), "in the reference"
    steps = np.abs(np.diff(np.log(rows), prepend=np.log(typical))) >= _LEAST_LOG_RATIO / 2
    first = np.flatnonzero(whole)[:_FIRST_PERIODS]
    if side(typical)[first].all():  # from the start, as when the reference is a sample
        advice = "If the reference is a sample, all is well. Later periods are judged by these."
        yield alert(np.isin(np.arange(len(rows)), first), advice, minor=True)
        typical, where = float(np.median(rows[first])), "at the start of production"
    sides = side(typical)
    yield from (alert(flags, _VOLUME_ADVICE) for flags in (sides < 0, sides > 0) if flags.any())


def _gaps(timeline: Timeline) -> Iterator[Finding]:
    """Calendar periods without a row, unless the reference has such pauses too."""
    reference = timeline.reference
    if not (every := reference.every):
        return
    sides = (np.array([p.start for p in side]) for side in (reference.periods, timeline.periods))
    usual, flags = (after_gaps(s.astype("M8[us]"), every, reference.like.zone) for s in sides)
    if flags.any() and not usual.any():
        sentence = f"data resumes after at least one {every} with no rows"
        yield timeline.alert(_VOLUME, flags, sentence, _VOLUME_ADVICE)


def _label_alerts(timeline: Timeline) -> Evidence:
    """Are the labelled rows of a period unlike its others?"""
    code, periods = "unrepresentative-labels", timeline.periods
    if not any(0 < period.labelled < period.rows for period in periods):
        return Evidence()
    if not (differences := [period.lopsided for period in periods if period.lopsided]):
        return Evidence.checked(code)
    flags = np.array([period.lopsided is not None for period in periods])
    sentence = f"the labelled rows are not like the others: in them, {differences[-1]}"
    advice = "Estimates do without those labels. Label a random sample."
    first = int(flags.argmax())
    arriving = first > 0 and periods[first - 1].fully_labelled
    arriving = arriving and not any(period.labelled for period in periods[first + 1 :])
    if arriving:
        advice = "They may just be the first to arrive. Estimates do without them for now."
    return Evidence.checked(code, [timeline.alert(code, flags, sentence, advice, minor=arriving)])


def _weight_alerts(timeline: Timeline) -> Evidence:
    """What reweighting could not reach."""
    made = forecasts(timeline.periods)
    if not made or made[0].reference_rows is None:
        return Evidence()
    unmatched = np.array([each.unmatched for each in made])
    effective = np.array([each.reference_rows for each in made])
    size = timeline.reference.sample.effective_rows

    def check(code: str, flags: Array, sentence: str) -> Evidence:
        advice = "Add labelled rows of that kind to the reference, or use coarser segments."
        alerts = [timeline.alert(code, flags, sentence, advice)] if flags.any() else []
        return Evidence.checked(code, alerts)

    lacking = f"up to {percent(unmatched.max())} of rows are in segments that the reference lacks"
    few = f"the estimate rests in effect on {effective.min():,.0f} of {size:,.0f} reference rows"
    unseen = check("unseen-segment", unmatched >= _UNMATCHED, f"{lacking}, and are left out")
    return unseen + check("few-effective-rows", effective < _FEW_EFFECTIVE * size, few)
