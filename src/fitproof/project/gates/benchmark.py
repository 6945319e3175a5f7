"""No worse than the benchmark, and not too good to be true. See docs/methods/gates.md."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation, Row
from fitproof.data.dataset import Dataset
from fitproof.engine.estimate import Request, supports
from fitproof.engine.scoring import MARGIN
from fitproof.engine.survey import survey
from fitproof.project import pairing
from fitproof.project.runs import Measured, Run, measured
from fitproof.results.gates import Gate, Status
from fitproof.results.phrases import counted, number, with_interval
from fitproof.stats.intervals import critical
from fitproof.stats.metrics import Metric

WORSE, TOO_GOOD = "worse-than-benchmark", "too-good"

# The chance that an unchanged pipeline is stopped by the main gate, and by all others together.
_MAIN_RISK, _OTHER_RISK = 0.01, 0.02
# How far noise may widen a default margin, as a share of the benchmark's value.
_MAIN_CEILING, _OTHER_CEILING = 0.05, 0.1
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


@dataclass(frozen=True)
class Change:
    """A metric's difference from what the benchmark leads us to expect."""

    metric: Metric
    now: Measured
    expected: float
    value: float
    error: float | None
    freedom: float
    paired: bool
    runs: int = 1
    spread: float = 0.0  # the standard deviation between those runs

    @property
    def gain(self) -> float:
        return self.metric.advantage(self.value)

    def reach(self, risk: float = 0.025) -> float:
        """How far noise alone carries it in one direction, except at this risk."""
        if self.error is None:
            return math.inf
        return float(critical(self.freedom, 1 - 2 * risk)) * self.error

    @property
    def estimate(self) -> Row:
        """Its row of the estimate table."""
        ends = (
            (None, None) if self.error is None else (self.value + np.array([-1, 1]) * self.reach())
        )
        method = ("paired" if self.paired else "unpaired") + ", with training noise" * (
            self.runs > 1
        )
        return {
            "against": pairing.BENCHMARK,
            "slice": self.now.slice,
            "metric": self.metric.name,
            "value": self.value,
            "low": ends[0],
            "high": ends[1],
            "rows": self.now.rows,
            "method": method,
        }


def against_benchmark(
    evaluation: Evaluation, benchmark: Run, predictions: pl.DataFrame, jump: float | None = None
) -> tuple[list[Gate], list[Change]]:
    """Gates on the primary and the named metrics, overall and in each segment."""
    task, primary = evaluation.dataset.task, evaluation.primary
    if (task.kind, list(task.classes)) != (benchmark.task, benchmark.classes):
        statement = "The benchmark predicts other classes, or another kind of outcome."
        return [Gate(WORSE, "", "error", statement, "Check --target, or accept this run.")], []
    named = evaluation.metrics[: len(evaluation.options.metric)]
    metrics = {m.name: m for m in (primary, *named) if m.direction != "zero"}
    wanted = [each for each in measured(evaluation) if each.metric in metrics]
    stored = {each.key: each for each in benchmark.estimates}
    paired = _paired(evaluation, list(metrics.values()), benchmark, predictions)
    found = [
        _change(metrics[now.metric], now, stored.get(now.key), paired.get(now.key))
        for now in wanted
    ]
    gates = []
    for now, change in zip(wanted, found, strict=True):
        main = now.key == (primary.name, None)
        risk = _MAIN_RISK if main else _OTHER_RISK / max(1, len(wanted) - 1)
        margin = evaluation.options.margin if now.metric == primary.name else None
        gates.append(_no_worse(change, risk, margin, main) if change else _incomparable(now))
        if change and main:
            gates.append(_not_too_good(change, jump))
    return gates, [change for change in found if change]


def _paired(
    evaluation: Evaluation, metrics: Sequence[Metric], benchmark: Run, predictions: pl.DataFrame
) -> dict[tuple[str, str | None], tuple[float, Row]]:
    """For each metric and segment, the benchmark's value on the shared rows and the difference."""
    if not (shared := pairing.beside(evaluation.dataset, predictions, benchmark.kept)):
        return {}
    dataset, index = shared
    usable = [metric for metric in metrics if supports(dataset.baselines[0], metric)]
    if not usable:
        return {}
    table = survey(dataset, evaluation.design.take(index), Request(usable, baselines=False))
    table = table.filter(pl.col("class").is_null()).drop_nulls("value")
    if _unchanged(dataset):  # certain, however few the rows
        table = table.with_columns(error=0.0, freedom=math.inf)
    old = {(r["metric"], r["slice"]): r["value"] for r in _rows(table, model=pairing.BENCHMARK)}
    gaps = {(r["metric"], r["slice"]): r for r in _rows(table, against=pairing.BENCHMARK)}
    return {key: (old[key], gap) for key, gap in gaps.items()}


def _rows(table: pl.DataFrame, **where: str) -> Iterator[Row]:
    return table.filter(**where).iter_rows(named=True)


def _unchanged(dataset: Dataset) -> bool:
    new, old = dataset.models[0], dataset.baselines[0]
    return np.array_equal(new.prediction, old.prediction) and np.array_equal(new.score, old.score)  # type: ignore[arg-type]


def _change(
    metric: Metric, now: Measured, then: Measured | None, paired: tuple[float, Row] | None
) -> Change | None:
    """The surer of the paired and the unpaired difference, allowing for training noise."""
    ways = []
    if paired:
        old, gap = paired
        ways.append(Change(metric, now, old, gap["value"], gap["error"], gap["freedom"], True))
    if then and then.value is not None and now.value is not None:
        spread = _combined((now.error, now.freedom), (then.error, then.freedom))
        ways.append(Change(metric, now, then.value, now.value - then.value, *spread, False))
    change = min(ways, key=Change.reach, default=None)
    if not (change and then and then.value is not None and then.repeats):
        return change
    # The accepted run may have been a lucky one, so expect the mean of all its repeats.
    values = np.array([then.value, *then.repeats])
    luck, spread, runs = float(then.value - values.mean()), float(values.std(ddof=1)), len(values)
    noise = spread * math.sqrt(1 + 1 / runs)
    error, freedom = _combined((change.error, change.freedom), (noise, runs - 1))
    moved = replace(change, expected=change.expected - luck, value=change.value + luck)
    return replace(moved, error=error, freedom=freedom, runs=runs, spread=spread)


def _combined(*parts: tuple[float | None, float | None]) -> tuple[float | None, float]:
    """The standard error of a sum of independent parts, and its freedom (Satterthwaite, 1946)."""
    known = [(error**2, freedom or math.inf) for error, freedom in parts if error is not None]
    if len(known) < len(parts):
        return None, math.inf
    variance, doubt = sum(v for v, _ in known), sum(v**2 / freedom for v, freedom in known)
    return math.sqrt(variance), variance**2 / doubt if doubt else math.inf


def _no_worse(change: Change, risk: float, given: float | None, main: bool) -> Gate:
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
    status: Status = "skipped" if change.now.slice and given is None else "inconclusive"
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
