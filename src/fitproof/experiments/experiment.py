"""`experiment`: every arm against the control, on the outcome, guardrails and segments."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.engine.scoring import Scoring
from fitproof.errors import InputError
from fitproof.experiments.decision import (
    Standing,
    decide,
    guardrails,
    lift_sentence,
    qualified,
    thompson,
)
from fitproof.experiments.lift import HISTORY, Goal, Looking, contrasts, estimates, history
from fitproof.experiments.outcomes import Mean
from fitproof.experiments.planning import plan
from fitproof.experiments.setup import ExperimentOptions, Setup
from fitproof.experiments.trial import Trial
from fitproof.experiments.validity import (
    FLAWS,
    empty_arms,
    losses,
    reduce_noise,
    silent_arms,
    split,
    validity,
)
from fitproof.parallel import in_parallel
from fitproof.progress import announce
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import quoted, some
from fitproof.results.result import About, Verdict
from fitproof.stats.rows import Groups


@command(ExperimentOptions)
def experiment(options: ExperimentOptions) -> Report:
    """Did the new model win the A/B test?

    The intervals hold however often they are looked at. Without a log, it plans a test.
    """
    if options.log is None and (options.arm is None or isinstance(options.arm, str)):
        return _plan(options)
    if any(value is not None for value in (options.base, options.effect, options.units)):
        raise InputError("--base, --effect and --units plan a test. Leave out them, or the log.")
    setup = Setup(options)
    evidence = empty_arms(setup.absent, setup.log)
    if not setup.goals:
        return _nothing_to_compare(setup, evidence)
    trial, (outcome, *guards) = setup.trial, setup.goals
    announce("Comparing the arms")
    evidence += validity(trial, setup.planned, setup.log.units is not None)
    evidence += losses(trial, setup.log)
    if (before := setup.log.numbers("covariate")) is not None:
        outcome, checked = reduce_noise(trial, outcome, before)
        evidence += checked
    looking = Looking(not options.fixed_horizon, len(trial.rivals))
    standings, compared = compare_arms(trial, [outcome, *guards], looking, options.margin)
    evidence += silent_arms(trial, standings)
    flawed = _flawed(evidence)
    evidence += compared + compare_segments(trial, setup.segments, standings, looking)

    verdict, decision = decide(trial, standings, looking, setup.days)
    if flawed:
        verdict, decision = flawed, {"action": "fix"}
    elif options.bandit:
        shares = thompson(trial, standings, options.floor, options.seed)
        decision["next_shares"] = dict(zip(trial.arms.labels, shares.tolist(), strict=True))
        verdict.sentences.append(f"For the next period, split the traffic {split(trial, shares)}.")
    return Report.of(
        evidence,
        command="experiment",
        rows=setup.rows,
        verdict=qualified(verdict, evidence),
        notes=[*setup.log.notes, _note(looking, bool(setup.segments))],
        about=_about(setup) | {"decision": decision},
    )


def _flawed(evidence: Evidence) -> Verdict | None:
    """The verdict on an experiment that was not run as planned."""
    if not (errors := [finding for finding in evidence.findings if finding.severity == "error"]):
        return None
    why = [errors[0].message, "Until that is mended, no difference here can be trusted."]
    return Verdict("bad", f"Fix the experiment first: {FLAWS[errors[0].code]}.", why)


def _nothing_to_compare(setup: Setup, evidence: Evidence) -> Report:
    flawed, log = _flawed(evidence), setup.log
    return Report.of(
        evidence,
        command="experiment",
        rows=log.rows,
        verdict=flawed or Verdict("unsure", f"Keep going: nobody is in {some(setup.absent)} yet."),
        notes=log.notes,
        about={"data": log.table.name, "decision": {"action": "fix" if flawed else "keep going"}},
    )


def _plan(options: ExperimentOptions) -> Report:
    planned = {"control": 0.5, "new": 0.5} if options.split is None else options.planned()
    shares = [planned[arm] for arm in sorted(planned, key=lambda arm: arm != str(options.control))]
    if not all(shares):
        raise InputError("An arm in --split has no share. Leave it out of the plan.")
    evidence, verdict = plan(options, np.array(shares), not options.fixed_horizon)
    return Report.of(evidence, command="experiment", rows={}, verdict=verdict)


def _about(setup: Setup) -> About:
    arms = setup.trial.arms.labels
    return {
        "data": setup.log.table.name,
        "control": arms[setup.trial.control],
        "units": dict(zip(arms, setup.trial.arrivals.sum(0).tolist(), strict=True)),
        "titles": {goal.name: goal.title for goal in setup.goals},
        "directions": {goal.name: "higher" if goal.sign > 0 else "lower" for goal in setup.goals},
        "limits": {goal.name: [goal.limit, goal.relative] for goal in setup.goals[1:]},
        "fixed_horizon": setup.options.fixed_horizon,
    }


def _note(looking: Looking, segmented: bool) -> str:
    when = "however often you look" if looking.always else "for one look, planned in advance"
    together = " They allow for comparing many lifts." if looking.tests > 1 or segmented else ""
    return f"Intervals are 95%, and hold {when}.{together}"


_HARMED = "segment-harmed"
_MOST_NAMED = 5


def compare_arms(
    trial: Trial, goals: Sequence[Goal], looking: Looking, margin: float | None
) -> tuple[list[Standing], Evidence]:
    """The first goal is the outcome. The others are guardrails, which share a risk of their own."""
    guarding = replace(looking, tests=looking.tests * len(goals[1:]))
    by_goal = in_parallel(
        lambda goal: list(contrasts(trial, goal, looking if goal is goals[0] else guarding)),
        goals,
        # A metric may be the user's own code, and the engine has its own threads.
        len(trial.arms.codes) * all(isinstance(goal.outcome, Mean) for goal in goals),
    )
    around = Scoring(margin=margin).margin_around
    standings = [
        Standing(main, rest, around(main.base)) for main, *rest in zip(*by_goal, strict=True)
    ]
    evidence = guardrails(trial, standings)
    evidence.estimates = [estimate_table(estimates(trial, each, looking)) for each in by_goal]
    if looking.always:
        evidence += HISTORY.of(pl.concat([history(trial, c, looking) for c in by_goal[0]]))
    return standings, evidence


def compare_segments(
    trial: Trial, columns: Sequence[Groups], standings: Sequence[Standing], looking: Looking
) -> Evidence:
    """The outcome in each segment, and where an arm that may go on does harm."""
    if not columns:
        return Evidence()
    together = replace(looking, tests=looking.tests * sum(map(len, columns)))
    goal, by_slice = standings[0].outcome.goal, defaultdict(list)
    lifts = [each for column in columns for each in contrasts(trial, goal, together, column)]
    for each in lifts:
        by_slice[each.slice].append(each)
    margins = {s.outcome.arm: s.margin for s in standings if s.action != "roll back"}
    harmed = [c for c in lifts if c.gain[2] < 0 and -c.gain[0] > margins.get(c.arm, math.inf)]
    findings = [
        Finding(
            _HARMED,
            "warning",
            f"Where {each.slice}, {lift_sentence(trial, each)}",
            f"Find out why, or keep {quoted(trial.arms.labels[each.arm])} from that segment.",
            evidence={"slice": each.slice, "arm": trial.arms.labels[each.arm]},
        )
        for each in sorted(harmed, key=lambda each: each.gain[2])[:_MOST_NAMED]
    ]
    rows = (row for arms in by_slice.values() for row in estimates(trial, arms, looking))
    return Evidence.checked(_HARMED, findings) + Evidence(estimates=[estimate_table(rows)])
