"""From the lifts to what to do next, and to a bandit's shares for the next period."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from fitproof.errors import InputError
from fitproof.experiments.lift import Contrast, Looking
from fitproof.experiments.planning import least
from fitproof.experiments.trial import Trial
from fitproof.options import mention
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, listing, number, percent, quoted, with_interval
from fitproof.results.result import Tone, Verdict
from fitproof.stats.rows import Array

Action: TypeAlias = Literal["ramp up", "keep going", "stop", "roll back"]

_TONES: dict[str, Tone] = {
    "ramp up": "good",
    "keep going": "unsure",
    "stop": "neutral",
    "roll back": "bad",
}
_LADDER = (0.05, 0.1, 0.25, 0.5)  # an arm that wins at an even split gets everything
_TOO_LONG = 90  # days


@dataclass(frozen=True, eq=False)
class Standing:
    """One arm on the outcome and on each guardrail. `margin` is the least gain that matters."""

    outcome: Contrast
    guardrails: Sequence[Contrast]
    margin: float

    @property
    def broken(self) -> list[Contrast]:
        """The guardrails that are clearly worse, and by more than their limit."""
        return [c for c in self.guardrails if c.gain[2] < 0 and c.gain[0] < -_allowed(c)]

    @property
    def open(self) -> list[Contrast]:
        """The guardrails that are not shown to be within their limit."""
        return [c for c in self.guardrails if not c.gain[1] >= -_allowed(c)]

    @property
    def action(self) -> Action:
        _, low, high = self.outcome.gain
        if self.broken or high < 0:
            return "roll back"
        if low > 0:
            return "keep going" if self.open else "ramp up"
        return "stop" if high < self.margin else "keep going"

    def growth(self, looking: Looking) -> float:
        """How many times the evidence must grow to decide, if the estimates stay as they are."""
        gain, low, _ = self.outcome.gain
        if low > 0:
            targets = [(c, max(c.gain[0] + _allowed(c), -c.gain[0])) for c in self.open]
        else:
            targets = [(self.outcome, max(abs(gain), self.margin - gain))]
        return max(_growth(contrast, half_width, looking) for contrast, half_width in targets)


def decide(
    trial: Trial, standings: Sequence[Standing], looking: Looking, days: float | None
) -> tuple[Verdict, dict[str, Any]]:
    """The verdict on the most promising arm, and the same as facts. `days` is the log's length."""
    order = list(_TONES)
    ranked = sorted(
        standings, key=lambda s: (order.index(s.action), -np.nan_to_num(s.outcome.gain[0]))
    )
    best, arm = ranked[0], ranked[0].outcome.arm
    name, control = (quoted(trial.arms.labels[at]) for at in (arm, trial.control))
    title = best.outcome.goal.title
    facts: dict[str, Any] = {"action": best.action, "arm": trial.arms.labels[arm]}
    sentences = [lift_sentence(trial, standing.outcome) for standing in ranked[:3]]
    if best.action == "ramp up":
        now = trial.shares[-1, arm]
        higher = next(step for step in _LADDER if step >= min(1.8 * now, 0.5))
        facts["share"] = 1.0 if now > 0.9 / len(trial.arms) else higher
        headline = f"Ramp up {name} to {percent(facts['share'])}: it beats {control} on {title}."
        sentences += [f"It has {percent(now)} of the traffic now."]
    elif best.action == "roll back":
        titles = listing(contrast.goal.title for contrast in best.broken)
        why = f"takes {titles} past its limit" if titles else f"is worse than {control} on {title}"
        headline = f"Roll back {name}: it {why}."
    elif best.action == "stop":
        headline = f"Stop: {name} is not better than {control} by enough to matter."
        sentences.append(
            f"A gain under {number(best.margin)} does not count ({mention('margin')})."
        )
    else:
        waiting = f"no clear difference between {name} and {control}"
        if not math.isfinite(best.outcome.gain[1]):
            waiting = f"{name} and {control} cannot be compared yet"
        elif best.outcome.gain[1] > 0:
            titles = listing(contrast.goal.title for contrast in best.open)
            waiting = f"{name} beats {control}, but {titles} may be past its limit"
            sentences.append(lift_sentence(trial, best.open[0]))
        headline = f"{'Keep going' if looking.always else 'Undecided'}: {waiting}."
        sentence, more = _longer(trial, best, looking, days)
        sentences, facts = [*sentences, sentence], facts | more
    if losers := [trial.arms.labels[s.outcome.arm] for s in ranked[1:] if s.action == "roll back"]:
        sentences.append(f"Roll back {listing(map(quoted, losers))}.")
    facts["arms"] = {trial.arms.labels[s.outcome.arm]: s.action for s in standings}
    return Verdict(_TONES[best.action], headline, sentences), facts


def qualified(verdict: Verdict, evidence: Evidence) -> Verdict:
    """A win that comes with a warning is not shown as a plain one."""
    warnings = [finding for finding in evidence.findings if finding.severity == "warning"]
    if verdict.tone != "good" or not warnings:
        return verdict
    headline = f"{verdict.headline} But see {counted(len(warnings), 'warning')} first."
    return Verdict("unsure", headline, verdict.sentences)


def guardrails(trial: Trial, standings: Sequence[Standing]) -> Evidence:
    code = "guardrail-broken"
    findings = [
        Finding(
            code,
            "error",
            f"{lift_sentence(trial, each)} Its limit is a change of {number(_allowed(each))}.",
            "Roll that arm back, or decide that the gain is worth it and move the limit.",
        )
        for standing in standings
        for each in standing.broken
    ]
    if findings or not any(standing.open for standing in standings):
        return Evidence.checked(code, findings) if standings[0].guardrails else Evidence()
    return Evidence.skipped(code, "too little data to show that every guardrail holds")


def _allowed(guardrail: Contrast) -> float:
    goal = guardrail.goal
    return (goal.limit or 0) * (abs(guardrail.base) if goal.relative else 1)


def lift_sentence(trial: Trial, contrast: Contrast) -> str:
    name, control = (quoted(trial.arms.labels[at]) for at in (contrast.arm, trial.control))
    value, low, high = contrast.lift.absolute
    if not math.isfinite(low):
        return f"There is too little data to compare {contrast.goal.title} in {name} and {control}."
    gap = with_interval({"value": value, "low": low, "high": high, "against": control})
    value, low, high = (percent(part, signed=True) for part in contrast.lift.relative)
    if np.isfinite(contrast.lift.relative).all():
        gap += f", or {value} ({low} to {high})"
    return (
        f"{name} changes {contrast.goal.title} by {gap}, from {number(contrast.base)} in {control}."
    )


def _growth(contrast: Contrast, half_width: float, looking: Looking) -> float:
    """How many times the evidence must grow for the interval to shrink to this half-width."""
    _, low, high = contrast.gain
    units = contrast.lift.units

    def width(times: float) -> float:
        return float(looking.critical_value(units * times)) / math.sqrt(times)

    return least(lambda times: (high - low) / 2 * width(times) / width(1) <= half_width, 1, 1e6)


def _longer(
    trial: Trial, standing: Standing, looking: Looking, days: float | None
) -> tuple[str, dict[str, Any]]:
    """Roughly how much more traffic, at the current split, would settle it."""
    times, arm = standing.growth(looking), standing.outcome.arm
    now = trial.shares[-1, [trial.control, arm]]
    if not (math.isfinite(times) and now.all()):
        return "How much longer it needs cannot be told yet.", {}
    sizes = trial.members.sum()
    evenness = standing.outcome.pair.effective_n.sum() / sizes[[trial.control, arm]].sum()
    wanted = standing.outcome.lift.units * (times - looking.always)
    units = _roughly(wanted * now.sum() / now.prod() / (1 if trial.ramped else evenness))
    facts = {"more_units": units}
    if days:
        facts["more_days"] = _roughly(days * units / sizes.sum())
    length = f", or {counted(facts['more_days'], 'day')}," if days else ""
    if looking.always:
        sentence = f"If the estimates hold, roughly {units:,} more units{length} will settle it."
        if facts.get("more_days", 0) > _TOO_LONG:
            sentence += (
                f" A {mention('covariate')} or a larger {mention('margin')} would settle it sooner."
            )
        return sentence, facts
    return (
        f"A test with a fixed horizon cannot be extended. A new one needs roughly {units:,} units.",
        facts,
    )


def _roughly(count: float) -> int:
    return math.ceil(float(f"{count:.2g}"))


_DRAWS = 20_000


def thompson(trial: Trial, standings: Sequence[Standing], floor: float, seed: int) -> Array:
    """Each arm's share for the next period: the floor, and the rest by its chance of being best.

    An arm that breaks a guardrail cannot be best.
    """
    arms = len(trial.arms)
    if trial.steps is None and trial.probability is None:
        raise InputError(
            "A bandit's shares change over time. Add --time, --period or --probability."
        )
    if floor * arms > 1:
        problem = f"--floor is {floor:g}, more than each of {arms} arms can get"
        raise InputError(f"{problem}. Give a smaller one.")
    gain, error = np.zeros(arms), np.zeros(arms)
    for standing in standings:
        each = standing.outcome
        if not math.isfinite(each.gain[1]):
            return np.full(arms, 1 / arms)
        gain[each.arm] = -np.inf if standing.broken else each.gain[0]
        error[each.arm] = each.lift.errors[1]
    error[trial.control] = min(standing.outcome.lift.errors[0] for standing in standings)
    best = np.random.default_rng(seed).normal(gain, error, (_DRAWS, arms)).argmax(1)
    return (floor + (1 - arms * floor) * np.bincount(best, minlength=arms) / _DRAWS).round(12)
