"""No worse than the benchmark, and not too good to be true. See docs/methods/gates.md."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.data.table import fold
from fitproof.engine.scoring import MARGIN
from fitproof.project.gates.changes import Change, changes
from fitproof.project.runs.run import Measured, Run
from fitproof.results.findings import Evidence, Finding
from fitproof.results.gates import Gate, Status, titled
from fitproof.results.phrases import counted, listing, number, percent, with_interval

WORSE, TOO_GOOD, NOT_JUDGED = "worse-than-benchmark", "too-good", "not-judged"

# The chance that an unchanged pipeline is stopped by the main gate, and by all others together.
_MAIN_RISK, _OTHER_RISK = 0.01, 0.02
# How far noise may widen a default margin, as a share of the benchmark's value.
_MAIN_CEILING, _OTHER_CEILING = 0.05, 0.1
_SPREADS = 5  # measured training noise raises that by so many standard deviations
_LARGE = 1000  # rows
_RARE = 0.1  # the share of the rows that may lie in a column's segments too small to judge
_UNEVEN = 1.5  # how much more than the whole a segment may move under a new seed
# A jump is too good beyond this share of the value, or of the way to a perfect one.
_JUMP, _JUMP_TO_PERFECT = 0.1, 0.25
_CLAIMS: dict[str, dict[Status, str]] = {
    WORSE: {"passed": "holds", "failed": "got worse", "inconclusive": "may have got worse"},
    TOO_GOOD: {
        "passed": "made no suspicious jump",
        "failed": "is too good to trust",
        "inconclusive": "may be too good to trust",
    },
}


def against_benchmark(
    evaluation: Evaluation, benchmark: Run, predictions: pl.DataFrame, jump: float | None = None
) -> tuple[list[Gate], list[Change]]:
    """Gates on the primary and the named metrics, overall and in each segment."""
    task, primary = evaluation.dataset.task, evaluation.primary
    if (task.kind, list(task.classes)) != (benchmark.task, benchmark.classes):
        statement = "The benchmark predicts other classes, or another kind of outcome."
        return [Gate(WORSE, "", "error", statement, "Check --target, or accept this run.")], []
    independent = evaluation.design.independent
    found, gates = changes(evaluation, benchmark, predictions), []
    overall = {now.metric: change for now, change in found.items() if not now.slice}
    stored = {each.key: each for each in benchmark.estimates}
    for now, change in found.items():
        if change is None:
            gates.append(_incomparable(now, stored.get(now.key)))
            continue
        main = now.key == (primary.name, None)
        risk = _MAIN_RISK if main else _OTHER_RISK / max(1, len(found) - 1)
        margin = evaluation.options.margin if now.metric == primary.name else None
        gate = _no_worse(change, risk, margin, main)
        small = now.slice and margin is None and change.gain >= -change.reach(risk)
        if gate.stops and small and not _alarming(change, overall[now.metric], risk, independent):
            gate = _gate(WORSE, change, "skipped", -_ceiling(change), gate.advice)
        gates += [gate, _not_too_good(change, jump)] if main else [gate]
    return _with_seeds(gates, benchmark), [change for change in found.values() if change]


def not_judged(
    gates: Sequence[Gate], evaluation: Evaluation, named: Sequence[str]
) -> tuple[Evidence, list[Gate]]:
    """The segments with too little data, and a gate that stops the release for them.

    Most columns have a few values too rare for any holdout, which must not stop every release. So
    there is no gate if the primary metric is judged in nearly all rows, and in all that is `named`.
    """
    if not (skipped := [gate for gate in gates if gate.status == "skipped"]):
        return Evidence.checked(NOT_JUDGED), []
    subjects, primary = {gate.subject for gate in skipped}, evaluation.primary.name
    share = max(
        float(np.average(unjudged, weights=groups.sum()))
        for column, groups in evaluation.dataset.segments.items()
        for unjudged in [[f"{primary} where {column} = {x}" in subjects for x in groups.labels]]
    )
    metrics, _, places = zip(*(gate.subject.partition(" where ") for gate in skipped), strict=True)
    message = (
        f"There is too little data to rule out that {listing(dict.fromkeys(metrics), joiner='or')} "
        f"got worse where {listing(dict.fromkeys(places), joiner='or')}."
    )
    advice, stop = "Check on more data, or merge small segments.", []
    if share > _RARE or not set(map(fold, named)).isdisjoint(map(fold, places)):
        message += f" That leaves {percent(share)} of the rows unjudged." * (share > _RARE)
        advice += f" To release without them, waive {NOT_JUDGED} with a reason."
        stop = [Gate(NOT_JUDGED, "", "inconclusive", message, advice, value=share, limit=_RARE)]
    else:
        advice += f' fail_on = ["{NOT_JUDGED}"] makes this stop the release.'
    facts = {"gates": [gate.name for gate in skipped], "share": share}
    finding = Finding(NOT_JUDGED, "warning", message, advice, evidence=facts)
    return Evidence.checked(NOT_JUDGED, [finding]), stop


def _no_worse(change: Change, risk: float, given: float | None, main: bool) -> Gate:
    """A default margin grows, up to a ceiling, to what an unchanged pipeline needs to pass.

    The main gate must be shown to hold. The many others get the margin on top of their noise, since
    seeds move a threshold or a segment by more than the rows reveal.
    """
    size, half, noise = abs(change.expected), change.reach(), change.reach(risk)
    least = MARGIN * size if given is None else given
    needed = max(least, half + noise) if main else least + half + noise
    margin = min(needed, _ceiling(change, main)) if given is None else given
    beyond_noise = change.gain < -noise
    if change.gain - half >= -margin:
        return _gate(WORSE, change, "passed", -margin)
    if beyond_noise and change.gain + half < -least:
        advice = "Find the cause. If the loss is meant, run `fitproof accept --reason`."
        return _gate(WORSE, change, "failed", -least, advice)
    if beyond_noise:
        advice = "It is worse, but perhaps by too little to matter."
        return _gate(WORSE, change, "inconclusive", -margin, advice)
    return _gate(WORSE, change, "inconclusive", -margin, _what_would_settle(change, risk, margin))


def _ceiling(change: Change, main: bool = False) -> float:
    share = _MAIN_CEILING if main else _OTHER_CEILING
    return share * abs(change.expected) + _SPREADS * change.spread


def _alarming(change: Change, whole: Change | None, risk: float, independent: bool) -> bool:
    """Does a segment look broken, with a wide interval that its size does not excuse?"""
    if change.gain >= -_ceiling(change):
        return False
    if change.error is None:
        return change.rows >= _LARGE
    if change.gain >= -change.reach(0.1):
        return False
    if change.rows >= _LARGE and not independent:  # it only lacks days or units
        return True
    if not (whole and whole.paired and whole.error and whole.now.error and change.now.error):
        return False
    # Breaking a segment also widens its interval. A new seed would move it as it moves the whole.
    usual = math.hypot(change.now.error * whole.error / whole.now.error, change.spread)
    return change.gain < -replace(change, error=_UNEVEN * usual).reach(risk)


def _not_too_good(change: Change, jump: float | None) -> Gate:
    if jump is None:
        perfect = change.metric.range[change.metric.direction == "higher"]
        jump = min(_JUMP * abs(change.expected), _JUMP_TO_PERFECT * abs(perfect - change.expected))
    noise, half = change.reach(_MAIN_RISK / 4), change.reach()
    if change.error is not None and change.gain <= max(jump, noise):
        return _gate(TOO_GOOD, change, "passed", max(jump, noise))
    if change.gain <= jump:
        return _gate(TOO_GOOD, change, "passed", jump)
    advice = (
        "A leak looks like progress: check that every feature is known when the prediction is "
        "made. If the gain is real, run `fitproof accept --reason`."
    )
    status: Status = "failed" if change.gain - half > jump else "inconclusive"
    return _gate(TOO_GOOD, change, status, jump, advice)


def _gate(code: str, change: Change, status: Status, gain: float, advice: str = "") -> Gate:
    """`gain` is the least that passes, or for a jump the most."""
    estimate, limit = change.estimate, change.metric.advantage(gain)
    sign = ">=" if (code == WORSE) == (change.metric.direction == "higher") else "<="
    link = {"passed": "", "failed": "is not "}.get(status, "is not shown to be ")
    source = f"{change.runs} benchmark runs" if change.runs > 1 else "the benchmark"
    statement = (
        f"{titled(_subject(change.now))} {_CLAIMS[code].get(status, 'cannot be judged')}: "
        f"{number(change.expected + change.value)} against "
        f"{number(change.expected)} for {source}; the change, {with_interval(estimate)}, "
        f"{link or 'is '}{sign} {number(limit, signed=True, digits=2)}."
    )
    numbers = {key: estimate[key] for key in ("value", "low", "high")}
    subject = _subject(change.now)
    return Gate(code, subject, status, statement, advice, sign=sign, limit=limit, **numbers)


def _incomparable(now: Measured, then: Measured | None) -> Gate:
    """It is an error, unless a segment was too small for the metric to be relied on."""
    if now.value is not None:
        reason, advice = "was not measured for the benchmark", "Accept a run that measures it."
        excused = then is not None or now.rows < _LARGE
    elif then and then.value and then.error is not None and 2 * now.rows >= then.rows:
        reason = f"is undefined, and was {number(then.value)} for the benchmark"
        advice = "See whether the model, or the data, has lost a class there."
        excused = 2 * then.error > _OTHER_CEILING * abs(then.value)
    else:
        reason, advice, excused = "is undefined", "Check on more data.", True
    status: Status = "skipped" if now.slice and excused else "error"
    return Gate(WORSE, _subject(now), status, f"{titled(_subject(now))} {reason}.", advice)


def _subject(now: Measured) -> str:
    return f"{now.metric} where {now.slice}" if now.slice else now.metric


def _with_seeds(gates: list[Gate], benchmark: Run) -> list[Gate]:
    """The first change that the rows cannot explain may come from training instead."""
    stopped = [gate for gate in gates if gate.stops and (gate.low or 0) * (gate.high or 0) > 0]
    if not stopped or any(each.repeats for each in benchmark.estimates):
        return gates
    advice = (
        f"{stopped[0].advice} If only the seed changed, training noise may be the cause: measure "
        f"it with `fitproof accept {benchmark.number} --retrain 8`, or with --repeats."
    )
    return [replace(gate, advice=advice) if gate is stopped[0] else gate for gate in gates]


def _what_would_settle(change: Change, risk: float, margin: float) -> str:
    if change.error is None:
        return f"With {counted(change.now.rows, 'row')} there is no interval. Check on more data."
    remedies = []
    if change.runs > 1 and change.freedom < 3 * change.runs:
        remedies.append(f"more than {change.runs} runs (`fitproof accept --retrain`)")
    if change.reach() + change.reach(_MAIN_RISK) <= margin < change.reach() + change.reach(risk):
        remedies.append("fewer gates (--metric, --by)")
    if not change.paired and not change.now.slice:
        remedies.append("the benchmark's own rows")
    needed = number(change.reach(risk), digits=2)
    return (
        f"Noise alone could account for a change of {needed}. "
        f"Use {', or '.join([*remedies, 'more data'])}."
    )
