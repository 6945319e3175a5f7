"""No worse than the benchmark, and not too good to be true. See docs/methods/gates.md."""

import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.engine.scoring import MARGIN
from fitproof.project.changes import Change, changes
from fitproof.project.runs import Measured, Run
from fitproof.results.gates import Gate, Status
from fitproof.results.phrases import counted, number, with_interval

WORSE, TOO_GOOD = "worse-than-benchmark", "too-good"

# The chance that an unchanged pipeline is stopped by the main gate, and by all others together.
_MAIN_RISK, _OTHER_RISK = 0.01, 0.02
# How far noise may widen a default margin, as a share of the benchmark's value.
_MAIN_CEILING, _OTHER_CEILING = 0.05, 0.1
_LARGE = 1000  # rows
_SPREADS = 5  # measured training noise raises that by so many standard deviations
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
    for now, change in found.items():
        main = now.key == (primary.name, None)
        risk = _MAIN_RISK if main else _OTHER_RISK / max(1, len(found) - 1)
        margin = evaluation.options.margin if now.metric == primary.name else None
        gates.append(
            _no_worse(change, risk, margin, main, independent) if change else _incomparable(now)
        )
        if change and main:
            gates.append(_not_too_good(change, jump))
    return gates, [change for change in found.values() if change]


def _no_worse(
    change: Change, risk: float, given: float | None, main: bool, independent: bool
) -> Gate:
    """A default margin grows, up to a ceiling, to what an unchanged pipeline needs to pass.

    The main gate must be shown to hold. The many others get the margin on top of their noise, since
    seeds move a threshold or a segment by more than the rows reveal.
    """
    size, half, noise = abs(change.expected), change.reach(), change.reach(risk)
    least = MARGIN * size if given is None else given
    needed = max(least, half + noise) if main else least + half + noise
    ceiling = (_MAIN_CEILING if main else _OTHER_CEILING) * size + _SPREADS * change.spread
    margin = min(needed, ceiling) if given is None else given
    beyond_noise = change.gain < -noise
    if change.gain - half >= -margin:
        return _gate(WORSE, change, "passed", -margin)
    if beyond_noise and change.gain + half < -least:
        advice = "Find the cause. If the loss is meant, run `fitproof accept --reason`."
        return _gate(WORSE, change, "failed", -least, f"{advice}{_seeds(change)}")
    if beyond_noise:
        advice = f"It is worse, but perhaps by too little to matter.{_seeds(change)}"
        return _gate(WORSE, change, "inconclusive", -margin, advice)
    # A small segment must not stop every release, and must not count as checked either.
    # A large one that looks bad, but has too few days or units to prove it, is no such segment.
    looks_bad = change.gain < -max(ceiling, change.reach(0.1))
    alarming = looks_bad and change.rows >= _LARGE and not independent
    excused = change.now.slice and given is None and not alarming
    status: Status = "skipped" if excused else "inconclusive"
    return _gate(WORSE, change, status, -margin, _what_would_settle(change, risk, margin))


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
        f"{_subject(change.now)} {_CLAIMS[code].get(status, 'cannot be judged')}: "
        f"{number(change.expected + change.value)} against "
        f"{number(change.expected)} for {source}; the change, {with_interval(estimate)}, "
        f"{link or 'is '}{sign} {number(limit, signed=True, digits=2)}."
    )
    numbers = {key: estimate[key] for key in ("value", "low", "high")}
    return Gate(code, _subject(change.now), status, statement, advice, limit=limit, **numbers)


def _incomparable(now: Measured) -> Gate:
    reason = "is undefined" if now.value is None else "was not measured for the benchmark"
    status: Status = "skipped" if now.slice else "error"
    advice = "Check on more data." if now.value is None else "Accept a run that measures it."
    return Gate(WORSE, _subject(now), status, f"{_subject(now)} {reason}.", advice)


def _subject(now: Measured) -> str:
    return f"{now.metric} where {now.slice}" if now.slice else now.metric


def _seeds(change: Change) -> str:
    advice = " If only the seed changed, measure training noise with `fitproof accept --retrain 8`."
    return advice * (change.runs == 1 and change.paired)


def _what_would_settle(change: Change, risk: float, margin: float) -> str:
    if change.error is None:
        return f"With {counted(change.now.rows, 'row')} there is no interval. Check on more data."
    remedies = []
    if change.runs > 1 and change.freedom < 3 * change.runs:
        remedies.append(f"more than {change.runs} runs (`fitproof accept --retrain`)")
    if change.reach() + change.reach(_MAIN_RISK) <= margin < change.reach() + change.reach(risk):
        remedies.append("fewer gates (--metric, --by)")
    if not change.paired:
        remedies.append("the benchmark's own rows")
    needed = number(change.reach() + change.reach(risk), digits=2)
    return (
        f"With this much noise, an unchanged model would need a margin of {needed}. "
        f"Use {', or '.join([*remedies, 'more data'])}."
    )
