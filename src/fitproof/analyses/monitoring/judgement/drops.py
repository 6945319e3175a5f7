"""Is production worse than the reference, as a whole or in a segment, and is it declining?"""

from typing import Any

import numpy as np

from fitproof.analyses.drift.variation import FEWEST_PERIODS
from fitproof.analyses.monitoring.judgement.performance import Performance, estimate_periods
from fitproof.analyses.monitoring.judgement.record import Record
from fitproof.analyses.monitoring.judgement.sources import (
    explained,
    leaning,
    sources,
    sources_table,
)
from fitproof.analyses.monitoring.judgement.table import estimate_rows
from fitproof.analyses.monitoring.judgement.timeline import Timeline, stretches
from fitproof.analyses.standing import in_sentence
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import listing, number, quoted, some
from fitproof.stats.intervals import critical
from fitproof.stats.rows import Array

DROP, DECLINE, IN_SEGMENT = "performance-drop", "declining", "segment-drop"
_BLUNT = 0.25  # a test that could miss a drop of this share of the value is no test
_FEWEST_EVENTS = 30  # with fewer, one of many small segments would seem to drop by chance
_CONFIRM = "Label a sample of recent rows to confirm."


def judge_performance(timeline: Timeline) -> Evidence:
    found = estimate_periods(timeline)
    evidence = Evidence(estimates=[estimate_table(estimate_rows(timeline, found))])
    if record := Record.of(timeline, found):
        evidence += _drop(record, found) + _decline(record)
    else:
        reason = f"{timeline.metrics[0].name} has no better side, or no value on the reference"
        evidence += Evidence.skipped(DROP, reason) + Evidence.skipped(DECLINE, reason)
    if timeline.reference.followed:
        overall = [f.evidence["periods"] for f in evidence.findings if f.code == DROP]
        evidence += _segments(timeline, overall[0] if overall else [])
    return evidence


def _drop(record: Record, found: Performance) -> Evidence:
    timeline, title = record.timeline, in_sentence(record.timeline.metrics[0])
    if not record.defined:
        return Evidence.skipped(DROP, f"{title} is undefined in every period")
    flags = record.drops(timeline.alpha("drop") / (2 if timeline.reference.followed else 1))
    stretch, usual = stretches(flags)[-1] if flags.any() else range(len(flags)), timeline.usual or 0
    parts = sources(timeline, found, stretch, record.value(stretch) - usual)
    evidence = Evidence(details={"change": sources_table(parts, timeline.during(stretch))})
    if not flags.any():
        if gaps := record.undefined:
            reason = f"{title} is undefined in {listing(gaps[::-1], most=2)}"
            return evidence + Evidence.skipped(DROP, reason)
        blur = critical() * np.sqrt(record.series.mean(stretch)[1] + record.doubt)
        if blur > max(_BLUNT * abs(usual), timeline.margin):
            reason = f"{title} over all periods is known only to within {number(blur, digits=2)}"
            return evidence + Evidence.skipped(DROP, reason)
        return evidence + Evidence.checked(DROP)
    facts: dict[str, Any] = _facts(record, stretch) | parts
    observed = facts["basis"] == "observed"
    step = "Retrain on recent data." if observed else _CONFIRM
    alert = timeline.alert(
        DROP,
        flags,
        f"{_told(record, stretch)}.{leaning(timeline, stretch)} {explained(parts)}",
        f"Rule out faults in the data first. {step}",
        severity="error" if observed and flags[-1] else "warning",
        **facts,
    )
    return evidence + Evidence.checked(DROP, [alert])


def _told(record: Record, stretch: range) -> str:
    timeline = record.timeline
    where = f" for {quoted(timeline.segment)}" if timeline.segment else ""
    basis = "" if record.series.observed[stretch].all() else "estimated at "
    return (
        f"{in_sentence(timeline.metrics[0])}{where} is {basis}{number(record.value(stretch))}, "
        f"against {number(timeline.usual)} in the reference"
    )


def _facts(record: Record, stretch: range) -> dict[str, Any]:
    timeline = record.timeline
    observed = any(timeline.periods[at].forecast.check for at in stretch)
    return {
        "metric": timeline.metrics[0].name,
        "reference": timeline.usual,
        "production": record.value(stretch),
        "basis": "observed" if observed else "estimated",
    }


def _decline(record: Record) -> Evidence:
    timeline, count = record.timeline, len(record.timeline.periods)
    if count <= FEWEST_PERIODS:
        return Evidence.skipped(DECLINE, f"a decline needs over {FEWEST_PERIODS} periods to show")
    if record.undefined:
        return Evidence.skipped(DECLINE, "a decline needs values in most periods and the last")
    if not (window := record.decline(timeline.alpha("decline")[-1])):
        return Evidence.checked(DECLINE)
    basis = "" if record.series.observed[window].all() else "estimated "
    sentence = (
        f"{basis}{in_sentence(timeline.metrics[0])} has been {number(record.value(window))}, worse "
        f"than the {number(record.value(range(window.start)))} of production's earlier periods"
    )
    advice = "Find what changed around then, and plan to retrain."
    flags = np.arange(count) >= window.start
    return Evidence.checked(DECLINE, [timeline.alert(DECLINE, flags, sentence, advice)])


def _segments(timeline: Timeline, overall: list[str]) -> Evidence:
    """Each is judged as the whole is. `overall` are the periods in which the whole dropped."""
    followed, rows, fallen = timeline.reference.followed, [], []
    unjudged: list[str | None] = list(followed)
    for own in map(timeline.within, followed):
        if not own.periods:
            rows.append(own.reference.observed[0] | {"dataset": "reference"})
            continue
        found = estimate_periods(own)
        rows += estimate_rows(own, found)
        fewest = _FEWEST_EVENTS / max(own.reference.observed[0]["minority"], 1e-9)
        enough = sum(period.rows for period in own.periods) >= fewest
        if enough and (record := Record.of(own, found)) and record.defined:
            unjudged.remove(own.segment)
            if (flags := record.drops(own.alpha("drop") / 2 / len(followed), fewest)).any():
                fallen.append((record, flags))
    evidence = Evidence(estimates=[estimate_table(rows)])
    if unjudged and not fallen:
        return evidence + Evidence.skipped(
            IN_SEGMENT, f"there are too few rows of {some(unjudged)}"
        )
    return evidence + Evidence.checked(IN_SEGMENT, [_worst(fallen, overall)] if fallen else [])


def _worst(fallen: list[tuple[Record, Array]], overall: list[str]) -> Finding:
    """One finding for all the segments that fell. It is minor if the whole's alert covers them."""

    def gravity(each: tuple[Record, Array]) -> tuple[bool, bool, float]:
        record, flags = each
        own = record.timeline.flagged(flags)[-1] not in overall
        return flags[-1], own, record.level - record.series.mean(stretches(flags)[-1])[0]

    (record, flags), *others = ranked = sorted(fallen, key=gravity, reverse=True)
    timeline, stretch = record.timeline, stretches(flags)[-1]
    facts, names = _facts(record, stretch), [quoted(own.timeline.segment) for own, _ in others]
    return timeline.alert(
        IN_SEGMENT,
        flags,
        _told(record, stretch) + f". It is also worse for {listing(names, most=3)}" * bool(names),
        "Find what changed for those rows." if facts["basis"] == "observed" else _CONFIRM,
        minor=timeline.flagged(flags)[-1] in overall,
        slice=timeline.segment,
        slices={own.timeline.segment: own.timeline.flagged(marks) for own, marks in ranked},
        **facts,
    )
