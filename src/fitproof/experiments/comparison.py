"""Every arm against the control: on the outcome, on the guardrails, and in each segment."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from fitproof.engine.scoring import Scoring
from fitproof.experiments.decision import Standing, guardrails, reading
from fitproof.experiments.lift import Goal, Looking, contrasts, estimates, history
from fitproof.experiments.outcomes import Mean
from fitproof.experiments.trial import Trial
from fitproof.parallel import in_parallel
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Groups

_HARMED = "segment-harmed"
_MOST_NAMED = 5


def compare_arms(
    trial: Trial, goals: Sequence[Goal], looking: Looking, margin: float | None
) -> tuple[list[Standing], Evidence]:
    """The first goal is the outcome. The others are guardrails, which share a risk of their own."""
    guarding = replace(looking, tests=looking.tests * len(goals[1:]))
    found = in_parallel(
        lambda goal: list(contrasts(trial, goal, looking if goal is goals[0] else guarding)),
        goals,
        # A metric may be the user's own code, and the engine has its own threads.
        len(trial.arms.codes) * all(isinstance(goal.outcome, Mean) for goal in goals),
    )
    around = Scoring(margin=margin).margin_around
    standings = [
        Standing(main, rest, around(main.base)) for main, *rest in zip(*found, strict=True)
    ]
    evidence = guardrails(trial, standings)
    evidence.estimates = [estimate_table(estimates(trial, each, looking)) for each in found]
    if looking.always:
        evidence.details["history"] = pl.concat([history(trial, c, looking) for c in found[0]])
    return standings, evidence


def compare_segments(
    trial: Trial, columns: Sequence[Groups], standings: Sequence[Standing], looking: Looking
) -> Evidence:
    """The outcome in each segment, and where an arm that may go on does harm."""
    if not columns:
        return Evidence()
    together = replace(looking, tests=looking.tests * sum(map(len, columns)))
    goal, by_slice = standings[0].outcome.goal, defaultdict(list)
    found = [each for column in columns for each in contrasts(trial, goal, together, column)]
    for each in found:
        by_slice[each.slice].append(each)
    margins = {s.outcome.arm: s.margin for s in standings if s.action != "roll back"}
    harmed = [c for c in found if c.gain[2] < 0 and -c.gain[0] > margins.get(c.arm, math.inf)]
    evidence = Evidence.checked(
        _HARMED,
        (
            Finding(
                _HARMED,
                "warning",
                f"Where {each.slice}, {reading(trial, each)}",
                f"Find out why, or keep {quoted(trial.arms.labels[each.arm])} from that segment.",
                evidence={"slice": each.slice, "arm": trial.arms.labels[each.arm]},
            )
            for each in sorted(harmed, key=lambda each: each.gain[2])[:_MOST_NAMED]
        ),
    )
    rows = (row for own in by_slice.values() for row in estimates(trial, own, looking))
    evidence.estimates = [estimate_table(rows)]
    return evidence
