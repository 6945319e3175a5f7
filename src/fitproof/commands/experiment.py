from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.analyses.experiments.decision import Standing, decide, guardrails, thompson
from fitproof.analyses.experiments.lift import Looking, contrasts, estimates, history
from fitproof.analyses.experiments.options import Experiment
from fitproof.analyses.experiments.planning import Planning, plan
from fitproof.analyses.experiments.setup import Setup
from fitproof.analyses.experiments.trial import Trial
from fitproof.analyses.experiments.validity import reduce_noise, split, validity
from fitproof.commands.base import Output, command
from fitproof.engine.scoring import Scoring
from fitproof.errors import InputError
from fitproof.options import Source, argument
from fitproof.progress import announce
from fitproof.render.report import Report
from fitproof.results.estimates import estimate_table
from fitproof.results.result import Verdict
from fitproof.stats.rows import Array


@dataclass(kw_only=True)
class ExperimentOptions(Experiment, Planning, Output):
    """Data"""

    log: Source = argument("a file, folder or glob of logged rows; leave it out to plan a test")


@command(ExperimentOptions)
def experiment(options: ExperimentOptions) -> Report:
    """Did the new model win the A/B test?

    The intervals hold however often they are looked at. Without a log, it plans a test.
    """
    if options.log is None and (options.arm is None or isinstance(options.arm, str)):
        return _plan(options)
    if any(value is not None for value in (options.base, options.effect, options.units)):
        raise InputError("--base, --effect and --units plan a test. Leave out them, or the log.")
    setup = Setup(options.log, options)
    trial, (outcome, *guards) = setup.trial, setup.goals
    announce("Comparing the arms")
    evidence = validity(trial, setup.planned, setup.log.units is not None)
    trusted = all(finding.severity != "error" for finding in evidence.findings)
    if (before := setup.log.numbers("covariate")) is not None:
        outcome, checked = reduce_noise(trial, outcome, before)
        evidence += checked

    looking = Looking(not options.fixed_horizon, len(trial.rivals))
    guarding = replace(looking, tests=looking.tests * len(guards))
    found = [list(contrasts(trial, outcome, looking))]
    found += [list(contrasts(trial, goal, guarding)) for goal in guards]
    margin = Scoring(margin=options.margin).margin_around
    standings = [
        Standing(main, rest, margin(main.base)) for main, *rest in zip(*found, strict=True)
    ]
    evidence += guardrails(trial, standings)
    evidence.estimates = [estimate_table(estimates(trial, each, looking)) for each in found]
    if looking.always:
        looks = [history(trial, contrast, looking) for contrast in found[0]]
        evidence.details["history"] = pl.concat(looks)

    verdict, decision = decide(trial, standings, looking, setup.days)
    if not trusted:
        why = ["The arms may hold different kinds of unit, so no lift here can be trusted."]
        verdict, decision = Verdict("bad", "Fix the experiment first.", why), {"action": "fix"}
    elif options.bandit:
        shares = _next_shares(trial, standings, options)
        decision["next_shares"] = dict(zip(trial.arms.labels, shares.tolist(), strict=True))
        verdict.sentences.append(f"For the next period, the bandit gives {split(trial, shares)}.")
    return Report.of(
        evidence,
        command="experiment",
        rows=setup.rows,
        verdict=verdict,
        notes=setup.log.notes + _notes(trial, looking),
        about=_about(setup) | {"decision": decision},
    )


def _plan(options: ExperimentOptions) -> Report:
    planned = {"control": 0.5, "new": 0.5} if options.split is None else options.planned()
    shares = [planned[arm] for arm in sorted(planned, key=lambda arm: arm != str(options.control))]
    if not all(shares):
        raise InputError("An arm in --split has no share. Leave it out of the plan.")
    evidence, verdict = plan(options, np.array(shares), not options.fixed_horizon)
    return Report.of(evidence, command="experiment", rows={}, verdict=verdict)


def _next_shares(trial: Trial, standings: list[Standing], options: ExperimentOptions) -> Array:
    if trial.steps is None and trial.probability is None:
        raise InputError(
            "A bandit's shares change over time. Add --time, --period or --probability."
        )
    if options.floor * len(trial.arms) > 1:
        problem = f"--floor is {options.floor:g}, more than each of {len(trial.arms)} arms can get"
        raise InputError(f"{problem}. Give a smaller one.")
    return thompson(trial, standings, options.floor, options.seed)


def _about(setup: Setup) -> dict[str, Any]:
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


def _notes(trial: Trial, looking: Looking) -> list[str]:
    when = "however often you look" if looking.always else "for one look, planned in advance"
    together = f" Those of the {looking.tests} lifts hold together." * (looking.tests > 1)
    return [f"Intervals are 95%, and hold {when}.{together}"]
