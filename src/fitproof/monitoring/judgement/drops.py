"""Is production worse than the reference, as a whole or in a segment, and is it declining?"""

from typing import Any

import numpy as np
import polars as pl

from fitproof.drift.variation import FEWEST_PERIODS
from fitproof.engine.standing import in_sentence
from fitproof.monitoring.judgement.guards import (
    HARM,
    Guard,
    level_guards,
    loss_guards,
    primary_guard,
)
from fitproof.monitoring.judgement.performance import Performance, estimate_periods, estimate_rows
from fitproof.monitoring.judgement.record import FEWEST_ROWS
from fitproof.monitoring.judgement.timeline import Timeline, stretches
from fitproof.monitoring.judgement.triage import Standing
from fitproof.monitoring.periods import known_mean, observed, stacked
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, listing, number, quoted, some
from fitproof.stats.intervals import critical
from fitproof.stats.rows import Array
from fitproof.unlabelled.estimation import Estimation

DROP, DECLINE, IN_SEGMENT = "performance-drop", "declining", "segment-drop"
ESTIMATES = "estimates-without-labels"
CHANGE = DetailTable("change", {"source": pl.String, "change": pl.Float64, "periods": pl.String})
_BLUNT = 0.25  # a test that could miss a drop of this share of the value is no test
_FEWEST_EVENTS = 30  # with fewer, one of many small segments would seem to drop by chance
_OF_LATE = 3  # periods
_CONFIRM = "Label a sample of recent rows to confirm."
_SOURCES = {
    "mix": "a different mix of cases",
    "relation": "similar cases turning out differently",
    "new_regions": "cases unlike any in the reference",
}


def judge_performance(timeline: Timeline) -> tuple[Evidence, Standing]:
    estimates = estimate_periods(timeline)
    evidence = Evidence(estimates=[estimate_table(estimate_rows(timeline, estimates))])
    if estimates is None:
        kind = timeline.reference.like.task.kind
        evidence += Evidence.skipped(ESTIMATES, f"a {kind} task cannot {Estimation.purpose}")
    primary, losses = primary_guard(timeline, estimates), list(loss_guards(timeline))
    guards = [guard for guard in (primary, *losses, *level_guards(timeline)) if guard]
    alphas = timeline.alpha("drop") / (2 if timeline.reference.followed else 1)
    drops = {guard: guard.drops(alphas, len(guards)) for guard in guards}
    fallen = {guard: flags for guard, flags in drops.items() if flags.any()}
    dropped = np.any([np.zeros(len(alphas), bool), *fallen.values()], axis=0)
    stretch, parts = stretches(dropped)[-1] if fallen else range(len(dropped)), {}
    if estimates and primary and primary.record.series.known[stretch].any():
        parts, during = _sources(primary, estimates, stretch), timeline.during(stretch)
        rows = ({"source": _SOURCES[n], "change": parts[n], "periods": during} for n in parts)
        evidence += CHANGE.of(rows)
    findings = [_drop(fallen, dropped, primary, parts)] if fallen else []
    reason = _unjudged(timeline, primary, estimates) or _doubted(losses)
    if reason and all(finding.severity == "info" for finding in findings):  # none, or one of old
        evidence += Evidence(findings) + Evidence.skipped(DROP, reason)
    else:
        evidence += Evidence.checked(DROP, findings)
    evidence += _decline(timeline, primary)
    if timeline.reference.followed:
        evidence += _segments(timeline, timeline.flagged(dropped))
    if not losses and primary and estimates is None:  # a task may have no other guard
        losses = [primary]
    return evidence, Standing(losses, dropped)


def _unjudged(
    timeline: Timeline, primary: Guard | None, estimates: Performance | None
) -> str | None:
    """Why the absence of a drop is no pass, if it is not."""
    title = in_sentence(timeline.metrics[0])
    if primary is None:
        return f"{title} has no value in the reference, or cannot be called better or worse"
    if names := _unestimated(timeline, estimates):
        lacks = f"{title} cannot be estimated" if estimates else "there are no usable labels"
        return f"{lacks} in {listing(names[::-1], most=2)}"
    if not primary.record.defined:
        return f"{title} is undefined in every period"
    periods, gaps = timeline.periods, ~np.isfinite(primary.record.series.value)
    last_whole = -2 if periods[-1].partial and len(periods) > 1 else -1
    if gaps[last_whole] or gaps.mean() > 0.5:
        names = [timeline.name(int(at)) for at in np.flatnonzero(gaps)]
        return f"{title} is undefined in {listing(names[::-1], most=2)}"
    half_width = float(critical()) * primary.record.shortfall(range(len(periods)))[1]
    if half_width > max(_BLUNT * abs(timeline.usual or 0), timeline.margin):
        return f"with so little data, {title} could be off by {number(half_width, digits=2)}"
    if (rows := sum(period.rows for period in periods)) < FEWEST_ROWS:
        return f"production has only {counted(rows, 'row')}"
    return None


def _unestimated(timeline: Timeline, estimates: Performance | None) -> list[str]:
    """The periods of this run that can be judged neither by their labels nor by an estimate."""
    if estimates is None:
        unknown = [not period.usable_labels for period in timeline.periods]
    else:
        pairs = zip(timeline.periods, estimates.guesses, strict=True)
        unknown = [bool(guess) and not period.fully_labelled for period, guess in pairs]
    return [timeline.name(at) for at in range(timeline.news, len(unknown)) if unknown[at]]


def _doubted(losses: list[Guard]) -> str | None:
    """A loss that is clearly worse of late is no pass, though the reference varies as much.

    Nor is one that has no value of late, though those rows have all their labels.
    """
    for guard in losses:
        labelled = all(period.fully_labelled for period in guard.timeline.periods[-_OF_LATE:])
        if labelled and not guard.record.series.known[-_OF_LATE:].any():
            return f"{in_sentence(guard.metric)} is unknown of late, as {guard.metric.undefined}"
        latest = np.flatnonzero(guard.record.series.known)[-_OF_LATE:]
        if guard.is_worse(latest, HARM) or guard.is_worse(latest[-1:], HARM):
            return f"{in_sentence(guard.metric)} looks worse of late, but chance could explain it"
    return None


def _drop(
    fallen: dict[Guard, Array], flags: Array, primary: Guard | None, parts: dict[str, float]
) -> Finding:
    """One finding for all the guards that fell. It tells of the latest stretch."""
    stretch = stretches(flags)[-1]
    latest: dict[str, Guard] = {}
    for guard in (each for each, marks in fallen.items() if marks[stretch].any()):
        latest.setdefault(guard.metric.name, guard)  # the primary metric may be a loss as well
    first, *others = latest.values()
    timeline, facts = first.timeline, _facts(first, flags)
    sentences = [_described(first, stretch), _bias(timeline, stretch)]
    if parts and first is primary:
        facts |= parts
        if len(parts) > 1 or facts["basis"] == "estimated":
            sentences.append(_explained(parts))
    if others:
        worse = [f"{in_sentence(guard.metric)} ({_beside(guard, stretch)})" for guard in others]
        sentences.append(f"Also worse: {listing(worse)}")
    labelled = facts["basis"] == "observed"
    step = "Retrain on recent data." if labelled else _CONFIRM
    if labelled and not first.metric.directed:
        step = "Recalibrate on recent data."
    advice = f"Rule out faults in the data first. {step}"
    facts |= {"metrics": list(latest), "severity": "error" if labelled and flags[-1] else "warning"}
    return timeline.alert(DROP, flags, ". ".join(filter(None, sentences)), advice, **facts)


def _described(guard: Guard, stretch: range) -> str:
    timeline = guard.timeline
    where = f" for {quoted(timeline.segment)}" if timeline.segment else ""
    verb = "is estimated at" if _is_estimated(guard, stretch) else "is"
    title = in_sentence(guard.metric)
    sentence = f"{title}{where} {verb} {_beside(guard, stretch)} in the reference"
    lead = 0 if timeline.segment else timeline.reference.lead(guard.metric)
    if lead and (lost := guard.views[-1].shortfall(stretch)[0] / lead) > 0:
        share = f"{lost:.0%} of" if lost < 1 else "more than"
        sentence += f". That drop is {share} the model's lead over a simple baseline"
    return sentence


def _beside(guard: Guard, stretch: range) -> str:
    return f"{number(guard.value(stretch))}, against {number(guard.usual)}"


def _is_estimated(guard: Guard, stretch: range) -> bool:
    estimated = np.array([period.basis == "estimated" for period in guard.timeline.periods])
    return bool((estimated & guard.record.series.known)[stretch].any())


def _facts(guard: Guard, flags: Array) -> dict[str, Any]:
    stretch = stretches(flags)[-1]
    values = guard.record.series.value + guard.sign * guard.timeline.offsets(guard.metric)
    labelled = any(guard.timeline.periods[at].usable_labels for at in stretch)
    return {
        "metric": guard.metric.name,
        "reference": guard.usual,
        "production": guard.value(stretch),
        "basis": "observed" if labelled else "estimated",
        "sizes": -values,
        "worst_value": guard.sign * float(np.fmin.reduce(values[flags])),
    }


def _decline(timeline: Timeline, primary: Guard | None) -> Evidence:
    """It is minor while the model is still as good as on the reference."""
    count = len(timeline.periods)
    if count <= FEWEST_PERIODS:
        return Evidence.skipped(DECLINE, f"a decline needs over {FEWEST_PERIODS} periods to show")
    if not primary or primary.record.series.known.mean() < 0.5:
        return Evidence.skipped(DECLINE, "a decline needs values in most periods")
    if not (window := primary.record.decline(timeline.alpha("decline")[-1])):
        return Evidence.checked(DECLINE)
    basis = "estimated " if _is_estimated(primary, window) else ""
    sentence = (
        f"{basis}{in_sentence(primary.metric)} has been {number(primary.value(window))}, worse "
        f"than the {number(primary.value(range(window.start)))} of production's earlier periods"
    )
    advice = "Find what changed around then, and plan to retrain."
    flags, minor = np.arange(count) >= window.start, not primary.record.beyond(window)
    sizes = -primary.record.series.value
    alert = timeline.alert(DECLINE, flags, sentence, advice, minor=minor, sizes=sizes)
    return Evidence.checked(DECLINE, [alert])


def _segments(timeline: Timeline, overall: list[str]) -> Evidence:
    """Each is judged as the whole is. `overall` are the periods in which the whole dropped."""
    followed, rows, fallen = timeline.reference.followed, [], []
    unjudged: list[str | None] = list(followed)
    for segment in map(timeline.within, followed):
        if not segment.periods:
            rows.append(segment.reference.observed[0] | {"dataset": "reference"})
            continue
        estimates = estimate_periods(segment)
        rows += estimate_rows(segment, estimates)
        fewest = _FEWEST_EVENTS / max(segment.reference.observed[0]["minority"], 1e-9)
        enough = sum(period.rows for period in segment.periods) >= fewest
        if enough and (guard := primary_guard(segment, estimates)) and guard.record.defined:
            if not _unestimated(segment, estimates):
                unjudged.remove(segment.segment)
            if (flags := guard.drops(segment.alpha("drop") / 2 / len(followed), 1, fewest)).any():
                fallen.append((guard, flags))
    evidence = Evidence(estimates=[estimate_table(rows)])
    if unjudged and not fallen:
        reason = f"there are too few rows, or no estimates, of {some(unjudged)}"
        return evidence + Evidence.skipped(IN_SEGMENT, reason)
    return evidence + Evidence.checked(IN_SEGMENT, [_worst(fallen, overall)] if fallen else [])


def _worst(fallen: list[tuple[Guard, Array]], overall: list[str]) -> Finding:
    """One finding for all the segments that fell. It is minor if the whole's alert covers them."""

    def gravity(each: tuple[Guard, Array]) -> tuple[bool, bool, float]:
        guard, flags = each
        alone = guard.timeline.flagged(flags)[-1] not in overall
        return flags[-1], alone, guard.record.shortfall(stretches(flags)[-1])[0]

    (guard, flags), *others = ranked = sorted(fallen, key=gravity, reverse=True)
    timeline, stretch = guard.timeline, stretches(flags)[-1]
    sentence, facts = _described(guard, stretch), _facts(guard, flags)
    if others:
        names = (quoted(each.timeline.segment) for each, _ in others)
        sentence += f". It is also worse for {listing(names, most=3)}"
    advice = "Find what changed for those rows." if facts["basis"] == "observed" else _CONFIRM
    facts["slices"] = {each.timeline.segment: each.timeline.flagged(m) for each, m in ranked}
    facts.update(slice=timeline.segment, minor=timeline.flagged(flags)[-1] in overall)
    return timeline.alert(IN_SEGMENT, flags, sentence, advice, **facts)


def _sources(primary: Guard, estimates: Performance, stretch: range) -> dict[str, float]:
    """Parts that add up to the change. Without labels, only the mix can be seen."""
    timeline, change = primary.timeline, primary.value(stretch) - (primary.usual or 0)
    periods = timeline.periods[stretch.start : stretch.stop]

    def mean(values: Array, weight: Array) -> float:
        return float(np.nan_to_num(known_mean(values, weight)))

    realised, expected = (stacked(periods, name)[:, 0] for name in ("realised", "expected"))
    weight = np.nan_to_num(stacked(periods, "rows") * np.isfinite(realised - expected))
    sizes = np.array([period.rows for period in periods])
    foreseen = mean(estimates.label_free[stretch, 0], sizes) - (timeline.usual or 0)
    if not weight.any():
        return {"mix": foreseen}
    inside = stacked(periods, "inside")
    # A period with no row inside the support owes all of its change to new regions.
    new = mean(np.where(np.isnan(inside[:, 0]), change, realised - inside[:, 0]), weight)
    beyond = np.where(np.isnan(inside[:, 1]), foreseen, expected - inside[:, 1])
    mix = foreseen - mean(beyond, weight)
    parts = {"mix": mix, "relation": change - mix - new, "new_regions": new}
    return {name: size if abs(size) > 1e-9 * abs(change) else 0.0 for name, size in parts.items()}


def _explained(parts: dict[str, float]) -> str:
    if len(parts) == 1:
        return f"That comes from {_SOURCES['mix']}. Only labels can show other causes"
    largest = max(map(abs, parts.values()))
    shares = [
        f"{number(size, signed=True, digits=2)} comes from {_SOURCES[name]}"
        for name, size in sorted(parts.items(), key=lambda part: -abs(part[1]))
        if abs(size) >= largest / 20
    ]
    return f"Of that change, {listing(shares)}"


def _bias(timeline: Timeline, stretch: range) -> str:
    """For numbers, the side on which the predictions clearly fall, where that is new."""
    periods = timeline.periods[stretch.start : stretch.stop]
    usual = [row["value"] for row in timeline.reference.observed if row["metric"] == "bias"]
    (value, error), size = observed(periods, "bias"), np.array([each.labelled for each in periods])
    bias = float(known_mean(value, size))
    standard_error = np.sqrt(known_mean(error**2 * size, size) / max(size.sum(), 1))
    if not (usual and abs(bias) > 3 * standard_error + abs(usual[0])):
        return ""
    return f"Predictions are {number(abs(bias))} too {'high' if bias > 0 else 'low'} on average"
