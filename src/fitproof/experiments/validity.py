"""Whether an experiment was run as planned, which comes before what it found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import special

from fitproof.data.cells import recode
from fitproof.data.labels import coder
from fitproof.experiments.decision import Standing
from fitproof.experiments.lift import Contrast, Goal, Looking, contrasts
from fitproof.experiments.log import Log
from fitproof.experiments.outcomes import Mean
from fitproof.experiments.trial import Trial
from fitproof.options import mention
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, listing, percent, quoted
from fitproof.stats.arrays import dense_ranks, distinct, divide
from fitproof.stats.false_alarms import EXPERIMENT
from fitproof.stats.intervals import LEVEL
from fitproof.stats.rows import Array, Groups

PHASES = DetailTable("phases", {"from": pl.String, "arm": pl.String, "share": pl.Float64})
_NEARLY_EVEN = 0.02
_MANY_CROSSED = 0.01
_MISMATCH, _CROSSED, _CHANGED = "sample-ratio-mismatch", "units-in-two-arms", "split-changed"
_UNEVEN, _EMPTY, _SILENT = "uneven-loss", "empty-arm", "arm-without-outcomes"
FLAWS = {  # the errors, as a headline words them
    _MISMATCH: "the traffic was not split as planned",
    _CROSSED: "many units were in more than one arm",
    _EMPTY: "an arm gets no traffic",
    _SILENT: "an arm has no outcomes at all",
}
_FIND_THE_LOSS = (
    "Find where one arm loses units, such as a crash, a redirect or a filter, and run it again."
)


def validity(trial: Trial, planned: Array | None, has_units: bool) -> Evidence:
    by_chance = planned is None and trial.probability is not None
    ratio = _against_probabilities(trial) if by_chance else _against_plan(trial, planned)
    unknown = Evidence.skipped(_CROSSED, f"the log names no unit ({mention('unit')})", needs="unit")
    return ratio + (_crossings(trial) if has_units else unknown) + _changes(trial)


def losses(trial: Trial, log: Log) -> Evidence:
    """Did the empty cells take more rows from one arm than from the control?"""
    if (kept := log.cells.kept) is None:
        return Evidence()
    if trial.ramped:  # outcomes that are still to come would seem lost to the growing arm
        return Evidence.skipped(_UNEVEN, "the split changed, and so may what is missing")
    every = log.table.categories(log.columns["arm"])
    arm = recode(every.codes, list(map(coder(trial.arms.labels), every.labels)))
    lost, known = np.ones(len(arm)), arm >= 0
    lost[kept] = 0
    unit = None if log.every_unit is None else dense_ranks(log.every_unit[known])
    assigned = Trial(Groups(arm[known], trial.arms.labels), trial.control, unit)
    names = list(map(quoted, trial.arms.labels))
    findings = (
        Finding(
            _UNEVEN,
            "warning",
            f"Empty cells left out {percent(each.pair.value[1])} of the rows of {names[each.arm]}, "
            f"against {percent(each.base)} of {names[trial.control]}. Those that remain may differ "
            "in more than their arm.",
            "Find out why they are empty. If that means no outcome, fill them with 0.",
        )
        for each in _unequal(assigned, lost[known], _UNEVEN)
    )
    return Evidence.checked(_UNEVEN, findings)


def empty_arms(absent: Mapping[str, float], log: Log) -> Evidence:
    """`absent` has the share that was meant for each arm without a row."""
    if not absent:
        return Evidence.checked(_EMPTY)
    units = len(log.cells if log.units is None else distinct(log.units))
    findings = [
        Finding(
            _EMPTY,
            "error" if (1 - share) ** units < EXPERIMENT[_EMPTY] else "warning",
            f"{quoted(arm)} has none of the {counted(units, 'unit')}. It should have about "
            f"{percent(share)} of them.",
            "Check that the arm is served and logged, and that its outcomes are not all empty.",
            evidence={"arm": arm, "share": share},
        )
        for arm, share in absent.items()
    ]
    return Evidence.checked(_EMPTY, findings)


def silent_arms(trial: Trial, standings: Sequence[Standing]) -> Evidence:
    """An arm with no orders, where the lift does not show it and chance does not explain it."""
    goal, undecided = standings[0].outcome.goal, ("keep going", "stop")
    if not isinstance(outcome := goal.outcome, Mean):
        return Evidence()
    if all((np.abs(each.outcome.pair.value) > 0).all() for each in standings):
        return Evidence.checked(_SILENT)
    events = (outcome.values if outcome.per is None else outcome.per) != 0
    counts = trial.arms.sum(events)
    waiting = {each.outcome.arm for each in standings if each.action in undecided}
    findings = []
    for each in _unequal(trial, events * 1.0, _SILENT):
        silent, other = sorted((trial.control, each.arm), key=counts.__getitem__)
        if each.arm in waiting and not counts[silent]:
            message = (
                f"No row of {quoted(trial.arms.labels[silent])} counts towards {goal.title}, while "
                f"{counts[other]:,.0f} do in {quoted(trial.arms.labels[other])}."
            )
            advice = "Check that the arm works, and that its outcomes are logged."
            findings.append(Finding(_SILENT, "error", message, advice))
    return Evidence.checked(_SILENT, findings)


def reduce_noise(trial: Trial, goal: Goal, before: Array) -> tuple[Goal, Evidence]:
    """Adjust for a covariate, unless the arms changed it: that would remove the effect as well."""
    assert isinstance(goal.outcome, Mean)
    code = "covariate-imbalance"
    if not _unequal(trial, np.nan_to_num(before - np.nanmean(before)), code):
        return replace(goal, adjusted=goal.outcome.adjusted(trial, before)), Evidence.checked(code)
    message = "The arms already differed in the value given to reduce noise, so it was not used."
    advice = (
        f"Give {mention('covariate')} a value from before the experiment, and check the assignment."
    )
    return goal, Evidence.checked(code, [Finding(code, "warning", message, advice)])


def split(trial: Trial, shares: Array) -> str:
    """90% "old" and 10% "new"."""
    arms = [arm for arm in (trial.control, *trial.rivals) if shares[arm]]
    return listing(f"{percent(shares[arm])} {quoted(trial.arms.labels[arm])}" for arm in arms)


def _unequal(trial: Trial, values: Array, check: str) -> list[Contrast]:
    """The arms whose mean differs from the control's by more than the check allows to chance."""
    strict = Looking(always=False, tests=round((1 - LEVEL) / EXPERIMENT[check]) * len(trial.rivals))
    lifts = contrasts(trial, Goal("", "", Mean(values)), strict)
    return [each for each in lifts if each.gain[1] > 0 or each.gain[2] < 0]


def _against_plan(trial: Trial, planned: Array | None) -> Evidence:
    """A chi-square test of the units that arrived under the latest split."""
    if trial.switchers:
        first = trial.first_rows
        if trial.steps is not None:
            first = first[trial.phase[trial.steps.codes[first]] == trial.phase[-1]]
        seen = trial.arms.take(first).sum()
    else:
        seen = trial.arrivals[trial.phase == trial.phase[-1]].sum(0)
    shares, plan = divide(seen, seen.sum()), "The plan"
    if planned is None:
        planned, plan = np.full(len(seen), 1 / len(seen)), "An even split, which seems meant,"
        if trial.ramped or not np.abs(shares - planned).max() < _NEARLY_EVEN:
            reason = f"the planned split is unknown ({mention('split')})"
            return Evidence.skipped(_MISMATCH, reason, needs="split")
    expected = planned * seen.sum()
    if expected[planned > 0].min() < 5:
        return Evidence.skipped(_MISMATCH, "too few units have arrived under the latest split")
    statistic = float((np.square(seen - expected) / expected.clip(min=1e-9)).sum())
    if (p := float(special.chdtrc(len(seen) - 1, statistic))) >= EXPERIMENT[_MISMATCH]:
        return Evidence.checked(_MISMATCH)
    arm = int(np.argmin(seen - expected))
    since = " since the split last changed" if trial.ramped else ""
    message = (
        f"{quoted(trial.arms.labels[arm])} has {seen[arm]:,} of {counted(seen.sum(), 'unit')}"
        f"{since}. {plan} would give it about "
        f"{expected[arm]:,.0f}, and chance does not explain the gap."
    )
    facts = {"chi_square": statistic, "p": p, "seen": seen.tolist(), "planned": planned.tolist()}
    finding = Finding(_MISMATCH, "error", message, _FIND_THE_LOSS, evidence=facts)
    return Evidence.checked(_MISMATCH, [finding])


def _against_probabilities(trial: Trial) -> Evidence:
    """Weighted by one over its chance, each arm's units should add up to all the units."""
    assert trial.probability is not None
    first = trial.first_rows
    step = np.zeros(len(first), int) if trial.steps is None else trial.steps.codes[first]
    weight, arms = 1 / trial.probability[first], trial.arms.codes[first]
    # An arm that was added or dropped counts only while it was surely running.
    running = np.pad(trial.shares[trial.phase] > 0, ((1, 1), (0, 0)), "edge")
    running = running[:-2] & running[1:-1] & running[2:]
    tests = []
    for arm, name in enumerate(trial.arms.labels):
        live = running[step, arm]
        weights = weight[live & (arms == arm)]
        if len(weights) >= 30:
            ratio = weights.sum() / live.sum()
            error = np.sqrt((weights * (weights - 1)).sum() / ratio) / live.sum()
            tests.append((2 * special.ndtr(-abs(ratio - 1) / max(error, 1e-9)), ratio, name))
    if not tests:
        return Evidence.skipped(_MISMATCH, "too few units")
    p, ratio, name = min(tests)
    message = (
        f"{quoted(name)} has {percent(abs(ratio - 1))} {'more' if ratio > 1 else 'fewer'} units "
        "than the logged probabilities imply, and chance does not explain the gap."
    )
    finding = Finding(
        _MISMATCH, "error", message, _FIND_THE_LOSS, evidence={"p": p, "ratio": ratio}
    )
    return Evidence.checked(_MISMATCH, [finding] if p * len(tests) < EXPERIMENT[_MISMATCH] else [])


def _crossings(trial: Trial) -> Evidence:
    """A ramp moves units between arms. Within a phase, nothing should."""
    if trial.unit is None or not trial.switchers:
        return Evidence.checked(_CROSSED)
    crossed, units = trial.switchers, int(trial.unit.max()) + 1
    if trial.ramped and trial.steps is not None:
        around = np.pad(trial.phase, 1, "edge")
        steady = around[:-2] == around[2:]
        if not steady.any():
            return Evidence.skipped(_CROSSED, "the split changes too often to tell")
        moved = np.bincount(trial.unit[trial.strays], minlength=units) > 0
        settled = np.flatnonzero(moved.take(trial.unit) & steady.take(trial.steps.codes))
        stays = trial.unit[settled] * len(trial.shares) + trial.phase[trial.steps.codes[settled]]
        crossed = len(stays) and Trial(trial.arms.take(settled), 0, dense_ranks(stays)).switchers
    many = crossed > _MANY_CROSSED * units
    finding = Finding(
        _CROSSED,
        "error" if many else "warning",
        f"{counted(crossed, 'unit')} of {units:,} ({percent(min(crossed / units, 1))}) got more "
        "than one arm, though the split had not changed. One arm's effect may leak into another.",
        "Assign by a hash of the unit, as fitproof.assign does. If single rows were randomised, "
        f"leave out {mention('unit')} and name that column in {mention('ignore')}.",
        evidence={"units": crossed},
    )
    return Evidence.checked(_CROSSED, [finding] if many or (crossed and not trial.ramped) else [])


def _changes(trial: Trial) -> Evidence:
    if trial.steps is None:
        reason = f"without {mention('time')}, a ramp cannot be seen or allowed for"
        return Evidence.skipped(_CHANGED, reason, needs="time")
    if not trial.ramped:
        return Evidence.checked(_CHANGED)
    starts = [trial.steps.labels[step] for step in np.flatnonzero(np.diff(trial.phase, prepend=-1))]
    finding = Finding(
        _CHANGED,
        "info",
        f"The split changed {'once' if len(starts) == 2 else f'{len(starts) - 1} times'}, from "
        f"{split(trial, trial.shares[0])} to {split(trial, trial.shares[-1])}. Arms are compared "
        "within each phase, so their values differ from plain averages of the log.",
        "If it was not meant to change, an arm is losing units: find out why.",
        period=starts[-1],
    )
    table = pl.DataFrame(
        {
            "from": np.repeat(starts, len(trial.arms)),
            "arm": list(trial.arms.labels) * len(starts),
            "share": trial.shares.ravel(),
        }
    )
    return Evidence.checked(_CHANGED, [finding]) + PHASES.of(table)
