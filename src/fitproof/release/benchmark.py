"""No worse than the benchmark, and not too good to be true. See docs/methods/gates.md."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from fitproof.engine.evaluation import Evaluation
from fitproof.engine.guards import Guards
from fitproof.engine.scoring import MARGIN
from fitproof.engine.standing import in_sentence
from fitproof.evaluation.harm import judge_guards
from fitproof.io.parsing.labels import fold
from fitproof.options import mention, mention_command
from fitproof.release.changes import ENOUGH_RUNS, Change
from fitproof.release.codes import NOT_JUDGED, TOO_GOOD, WORSE, Subject
from fitproof.release.recording import named_metrics
from fitproof.release.runs import Measured, Run
from fitproof.release.summaries import summarise
from fitproof.results.findings import Evidence, Finding
from fitproof.results.gates import Gate, Status
from fitproof.results.phrases import counted, listing, number, percent, some, with_interval
from fitproof.stats.false_alarms import CHECK

_HIDDEN_LEAD = 0.25  # a comparison is weak if it could hide the loss of this share of the lead
_FEW_ROWS, _LARGE = 500, 1000
_CEILING = 0.1  # the loss that a segment must rule out to be judged, as a share of its value
_GROSS = 0.5  # a share of a guard's value
_SPREADS = 5  # measured training noise raises that by so many standard deviations
_RARE = 0.1  # the share of the rows that may lie in a column's segments that have no interval
_UNEVEN = 1.5  # how much more than the whole a segment may move under a new seed
_JUMP = 0.1  # of the value, or of the lead
_STRICTER = f'fail_on = ["{NOT_JUDGED}"] makes this stop the release.'
_CLAIMS: dict[str, dict[Status, str]] = {
    WORSE: {"passed": "holds", "failed": "got worse", "inconclusive": "may have got worse"},
    TOO_GOOD: {
        "passed": "made no suspicious jump",
        "failed": "is too good to trust",
        "inconclusive": "may be too good to trust",
    },
}


def benchmark_gates(
    evaluation: Evaluation,
    guards: Guards,
    benchmark: Run,
    changes: Mapping[Measured, Change | None],
    jump: float | None = None,
) -> list[Gate]:
    """Gates on the primary and the named metrics, overall and by segment, and on the guards."""
    primary, given = evaluation.primary.name, evaluation.options.margin
    names = {metric.name for metric in named_metrics(evaluation) if metric.directed}
    named = {now: change for now, change in changes.items() if now.metric in names}
    overall = {now.metric: change for now, change in changes.items() if change and not now.slice}
    stored = {each.key: each for each in benchmark.estimates}
    guarded = list(_guard_gates(evaluation, guards, stored, overall, names))
    gates = []
    if given is not None and not evaluation.options.metric and benchmark.metrics[0] != primary:
        statement = f"The margin was set for {benchmark.metrics[0]}, and {primary} now decides."
        advice = f"Name its metric with {mention('metric')}."
        gates.append(Gate(WORSE, "margin", "error", statement, advice))
    for now, change in named.items():
        main = now.key == Subject(primary)
        risk = CHECK["primary"] if main else CHECK["segments"] / max(1, len(named) - 1)
        if change is None:
            # The default metric may be newer than the benchmark. The guards then stand in for it.
            superseded = guarded and not evaluation.options.metric and now.value is not None
            if not superseded or Subject(primary) in stored:
                gates.append(_incomparable(now, stored.get(now.key)))
        elif given is not None and now.metric == primary:
            gates.append(_within_margin(change, risk, given))
        elif now.slice:
            whole = overall.get(now.metric)
            gates.append(_segment_gate(change, whole, risk, evaluation.design.independent))
        else:
            gates.append(_overall_gate(change, risk))
        if main and change:
            gates.append(_not_too_good(change, jump, _new_features(evaluation, benchmark)))
    return _with_seeds(gates + guarded, benchmark)


def not_judged(
    gates: Sequence[Gate], changes: Sequence[Change], evaluation: Evaluation, named: Sequence[str]
) -> tuple[Evidence, list[Gate]]:
    """What the data is too small to rule out, and a gate that stops the release for it.

    Most columns have a few values too rare for any holdout, which must not stop every release. So
    there is no gate if nearly all rows have an interval, and all that is `named` is judged.
    """
    dataset, primary = evaluation.dataset, evaluation.primary.name
    passed = {gate.subject for gate in gates if (gate.code, gate.status) == (WORSE, "passed")}
    findings = [
        _weak_comparison(change)
        for change in changes
        if change.now.key == Subject(primary) and primary in passed
        if _could_hide_a_loss(change) and evaluation.options.margin is None
    ]
    sizes = [  # of each column's segments; nobody asked for a task's own segments
        dict(zip((f"{column} = {label}" for label in groups.labels), groups.sum(), strict=True))
        for column, groups in dataset.segments.items()
        if column in dataset.layout.by
    ]
    skipped = [gate for gate in gates if gate.status == "skipped"]
    unjudged = [gate for gate in skipped if any(gate.segment in column for column in sizes)]
    if not unjudged:
        return Evidence.checked(NOT_JUDGED, findings), []
    blind = {gate.segment for gate in unjudged if gate.metric == primary and gate.low is None}
    share = max(sum(int(each[s]) for s in each if s in blind) for each in sizes) / len(dataset)
    metrics = dict.fromkeys(str(gate.metric) for gate in unjudged)
    segments = dict.fromkeys(str(gate.segment) for gate in unjudged)
    message = (
        f"There is too little data to rule out that {listing(metrics, joiner='or')} "
        f"got worse where {listing(segments, joiner='or')}."
    )
    if share > _RARE:
        message += f" That leaves {percent(share)} of the rows unjudged."
    stops = share > _RARE or not set(map(fold, named)).isdisjoint(map(fold, segments))
    option = f"To release without them, waive {NOT_JUDGED} with a reason." if stops else _STRICTER
    advice = f"Check on more data, or merge small segments. {option}"
    facts = {"gates": [gate.name for gate in skipped], "share": share}
    finding = Finding(NOT_JUDGED, "warning", message, advice, evidence=facts)
    gate = replace(Gate.of(finding, "inconclusive"), value=share, limit=_RARE)
    return Evidence.checked(NOT_JUDGED, [*findings, finding]), [gate] if stops else []


def _guard_gates(
    evaluation: Evaluation,
    guards: Guards,
    stored: Mapping[Subject, Measured],
    overall: Mapping[str, Change],
    named: set[str],
) -> Iterator[Gate]:
    """A gate for each guard, except the `named` metrics, which have stricter ones."""
    for judged in judge_guards(evaluation, guards, overall):
        change = overall[judged.difference.metric.name]
        if change.metric.name in named:
            continue
        if judged.harmed:
            yield _gate(change, "failed", judged.tolerance, side=judged.side)
        elif change.paired and not judged.beyond and _looks_bad(change, _GROSS):
            advice = "A few rows account for it. Look at the report's worst rows."
            yield _gate(change, "inconclusive", _HIDDEN_LEAD * change.lead, advice)
        elif judged.beyond:
            statement = f"{change.metric.title} moved, as part of a gain: {_figures(change)}."
            yield _gate_on(change.now.key, "passed", statement)
        else:
            yield _gate(change, "passed", judged.tolerance, side=judged.side)
    for guard in guards:
        then = stored.get(Subject(guard.name))
        if then and then.value is not None and guard.name not in {*overall, *named}:
            statement = f"{guard.title} is undefined: {guard.undefined}."
            yield _gate_on(Subject(guard.name), "failed", statement, _find_the_cause())


def _overall_gate(change: Change, risk: float) -> Gate:
    tolerance = change.tolerance(risk)
    if change.gain < -tolerance:
        return _gate(change, "failed", tolerance)
    thin = change.rows < _FEW_ROWS or 1 < change.runs < ENOUGH_RUNS or _looks_bad(change, _CEILING)
    if (thin and _could_hide_a_loss(change)) or change.error is None:
        return _gate(change, "inconclusive", _HIDDEN_LEAD * change.lead, _remedy(change, risk))
    return _gate(change, "passed", tolerance)


def _segment_gate(change: Change, whole: Change | None, risk: float, independent: bool) -> Gate:
    """Fail a segment only if it is shown to lose the margin, since seeds also move it."""
    tolerance = max(MARGIN * abs(change.expected) + change.half_width(), change.half_width(risk))
    if change.gain < -tolerance:
        return _gate(change, "failed", tolerance)
    if change.gain - change.half_width() >= -_ceiling(change):
        return _gate(change, "passed", tolerance)
    status: Status = "inconclusive" if _alarming(change, whole, risk, independent) else "skipped"
    return _gate(change, status, _ceiling(change), _remedy(change, risk))


def _within_margin(change: Change, risk: float, margin: float) -> Gate:
    """The user's own margin must hold for the whole interval."""
    if change.gain - change.half_width() >= -margin:
        return _gate(change, "passed", margin)
    if change.gain >= -change.half_width(risk):
        return _gate(change, "inconclusive", margin, _remedy(change, risk))
    if change.gain + change.half_width() < -margin:
        return _gate(change, "failed", margin)
    advice = "It is worse, but perhaps by too little to matter."
    return _gate(change, "inconclusive", margin, advice)


def _looks_bad(change: Change, share: float) -> bool:
    """A loss too large to pass, though chance could explain it. A few huge errors make one."""
    large = max(_HIDDEN_LEAD * change.lead, share * abs(change.expected))
    noise = 0 if change.paired else change.half_width()
    return change.metric.directed and change.gain < -max(large, noise)


def _could_hide_a_loss(change: Change) -> bool:
    return change.gain - change.half_width() < -_HIDDEN_LEAD * change.lead


def _weak_comparison(change: Change) -> Finding:
    share = (change.half_width() - change.gain) / change.lead
    lost = "all" if share >= 1 else percent(share)
    return Finding(
        NOT_JUDGED,
        "warning",
        f"No drop in {in_sentence(change.metric)} is shown, but this data could hide the loss of "
        f"{lost} of the benchmark's advantage over using no model.",
        f"{_remedy(change, CHECK['primary'])} {_STRICTER}",
        evidence={"gates": [f"{WORSE}: {change.metric.name}"], "share_of_lead": share},
    )


def _ceiling(change: Change) -> float:
    return _CEILING * abs(change.expected) + _SPREADS * change.spread


def _alarming(change: Change, whole: Change | None, risk: float, independent: bool) -> bool:
    """Does a segment look broken, with a wide interval that its size does not excuse?"""
    if change.gain >= -_ceiling(change):
        return False
    if change.error is None:
        return change.rows >= _LARGE
    if change.gain >= -change.half_width(0.1):
        return False
    beyond_ceiling = change.gain + change.half_width() < -_ceiling(change)
    if (change.rows >= _LARGE or beyond_ceiling) and not independent:  # it only lacks days or units
        return True
    if not (whole and whole.paired and whole.error and whole.now.error and change.now.error):
        return False
    # Breaking a segment also widens its interval. A new seed would move it as it moves the whole.
    usual = math.hypot(change.now.error * whole.error / whole.now.error, change.spread)
    return change.gain < -replace(change, error=_UNEVEN * usual).half_width(risk)


def _new_features(evaluation: Evaluation, benchmark: Run) -> list[str]:
    known = {summary.column for summary in benchmark.summaries}
    return sorted({summary.column for summary in evaluation.once(summarise)} - known)


def _not_too_good(change: Change, jump: float | None, new_features: Sequence[str]) -> Gate:
    """Stop a gain that looks like a leak: a very large one, or a large one with a new feature."""
    metric, size = change.metric, abs(change.expected)
    if jump is None:
        perfect = metric.range[metric.direction == "higher"]
        # Catching up with a constant is no jump.
        behind = max(0.0, change.gain - (change.now.lead or change.gain))
        left = (abs(perfect - change.expected) if math.isfinite(perfect) else size) - behind
        jump = behind + (
            min(_JUMP * size, left / 4) if new_features else max(_JUMP * change.lead, left / 2)
        )
    gate = partial(_gate, change, side=metric.advantage(1), code=TOO_GOOD)
    noise = 0 if change.error is None else change.half_width(CHECK["primary"] / 4)
    if change.gain <= max(jump, noise):
        return gate("passed", max(jump, noise))
    suspects = some(new_features) if new_features else "every feature"
    advice = (
        f"A leak looks like progress: check that {suspects} would be known when the prediction is "
        f"made. If the gain is real, run {mention_command('accept', reason='WHY')}."
    )
    is_sure = change.gain - change.half_width() > jump
    return gate("failed" if is_sure else "inconclusive", jump, advice)


def _gate(
    change: Change,
    status: Status,
    tolerance: float,
    advice: str = "",
    side: float | None = None,
    code: str = WORSE,
) -> Gate:
    """The change may go so far up, if `side` is 1, or down. By default that side is a loss."""
    side = side or change.metric.advantage(-1)
    (sign, move), estimate = ("<=", "rise") if side > 0 else (">=", "fall"), change.estimate
    claim = _CLAIMS[code].get(status, "cannot be judged")
    if status == "failed":
        advice = advice or _find_the_cause()
        claim = "moved" if change.metric.direction == "neither" else claim
    statement = (
        f"{change.now.key.title} {claim}: {_figures(change)}, a change of "
        f"{with_interval(estimate)}. It may {move} by {number(tolerance, digits=2)} at most."
    )
    gate = _gate_on(change.now.key, status, statement, advice)
    return replace(gate, code=code).holding(estimate, sign, side * tolerance)


def _find_the_cause() -> str:
    return f"Find the cause. If the change is meant, run {mention_command('accept', reason='WHY')}."


def _figures(change: Change) -> str:
    source = f"{change.runs} benchmark runs" if change.runs > 1 else "the benchmark"
    new, old = number(change.expected + change.value), number(change.expected)
    return f"{new} against {old} for {source}"


def _incomparable(now: Measured, then: Measured | None) -> Gate:
    """The gate of a metric that one run lacks: an error, unless its segment is too small."""
    if now.value is not None:
        reason, advice = "was not measured for the benchmark", "Accept a run that measures it."
        excused = then is not None or now.rows < _LARGE
    elif then and then.value and then.error is not None and 2 * now.rows >= then.rows:
        reason = f"is undefined, and was {number(then.value)} for the benchmark"
        advice = "See whether the model, or the data, has lost a class there."
        excused = 2 * then.error > _CEILING * abs(then.value)
    else:
        reason, advice, excused = "is undefined", "Check on more data.", True
    status: Status = "skipped" if now.slice and excused else "error"
    return _gate_on(now.key, status, f"{now.key.title} {reason}.", advice)


def _gate_on(subject: Subject, status: Status, statement: str, advice: str = "") -> Gate:
    metric, segment = subject
    return Gate(WORSE, subject.name, status, statement, advice, metric=metric, segment=segment)


def _with_seeds(gates: list[Gate], benchmark: Run) -> list[Gate]:
    """Advise measuring training noise, at the first gate that sampling noise cannot explain."""
    stopped = [gate for gate in gates if gate.stops and (gate.low or 0) * (gate.high or 0) > 0]
    if not stopped or any(each.repeats for each in benchmark.estimates):
        return gates
    advice = (
        f"{stopped[0].advice} If only the seed changed, training noise may be the cause: measure "
        f"it by accepting {benchmark.label} again with {mention('retrain', 8)}, or with "
        f"{mention('repeats')}."
    )
    return [replace(gate, advice=advice) if gate is stopped[0] else gate for gate in gates]


def _remedy(change: Change, risk: float) -> str:
    """What would settle a comparison that is too noisy."""
    if change.error is None:
        return f"{counted(change.now.rows, 'row')} cannot settle it. Check on more data."
    remedies = []
    if change.runs > 1 and change.dof < 3 * change.runs:
        remedies.append(f"more than {change.runs} runs ({mention_command('accept', retrain=8)})")
    if not change.paired and not change.now.slice:
        remedies.append("the benchmark's own rows")
    needed = number(change.half_width(risk), digits=2)
    return (
        f"Chance alone could account for a change of {needed}. "
        f"Use {', or '.join([*remedies, 'more data'])}."
    )
