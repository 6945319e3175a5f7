from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.analyses.experiments.log import Log, Logged
from fitproof.analyses.experiments.replay import ESTIMATORS, LOGGED, Policy, as_models, refusal
from fitproof.commands.base import Output, command
from fitproof.data.dataset import Dataset, Model
from fitproof.data.roles.features import read_features
from fitproof.data.table import label_key
from fitproof.engine.design import choose_design
from fitproof.engine.estimate import Request, estimate
from fitproof.errors import InputError
from fitproof.options import Column, Source, argument, option
from fitproof.render.report import Report
from fitproof.results.estimates import estimate_table, one, pick
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, quoted, with_interval
from fitproof.results.result import Verdict
from fitproof.stats.arrays import scramble
from fitproof.stats.intervals import LEVEL, p_value
from fitproof.stats.rows import Task

_UNSUPPORTED = "unsupported-policy"
_EXPLORE = "Log more rows with some random exploration, and each action's true probability."


@dataclass(kw_only=True)
class ReplayOptions(Logged, Output):
    """Policies"""

    log: Source = argument("a file, folder or glob of logged decisions")
    action: Column = option("the action that was taken", metavar="COLUMN")
    policy: Column = option(
        "the action that another policy would take; repeatable", metavar="COLUMN", repeat=True
    )
    policy_probability: Column = option(
        "or the chance that it would take the logged action; repeatable",
        metavar="COLUMN",
        repeat=True,
    )
    features: Sequence[str] = option(
        "what was known before acting, to narrow the doubly robust interval",
        (),
        metavar="A,B",
        commas=True,
    )


@command(ReplayOptions)
def replay(options: ReplayOptions) -> Report:
    """What would another policy have earned?"""
    log, policies, dataset = _read(options)
    refusals = {policy.name: why for policy in policies if (why := refusal(policy, dataset))}
    findings = [
        Finding(
            _UNSUPPORTED,
            "error",
            f"The log cannot say what {quoted(name)} would earn: {why}.",
            _EXPLORE,
            [name],
        )
        for name, why in refusals.items()
    ]
    if len(findings) == len(policies):
        raise InputError(f"{findings[0].message} {_EXPLORE}")
    supported = [policy for policy in policies if policy.name not in refusals]
    logged = Model(LOGGED, np.ones(len(dataset)), np.zeros(len(dataset)))
    dataset = replace(
        dataset, models=as_models(supported, dataset, options.seed), baselines=(logged,)
    )
    design = choose_design(dataset, options.seed)
    found = estimate(dataset, design, Request(ESTIMATORS, baselines=False))
    refused = estimate_table(
        {"model": name, "metric": metric.name, "rows": len(dataset), "note": f"undefined: {why}"}
        for name, why in refusals.items()
        for metric in ESTIMATORS
    )
    basis = (
        pl.when(pl.col("model") == LOGGED).then(pl.lit("observed")).otherwise(pl.lit("estimated"))
    )
    evidence = Evidence.checked(_UNSUPPORTED, findings)
    evidence.estimates = [table.with_columns(basis=basis) for table in (found, refused)]
    support = [(p.name, round(p.effective_rows), p.weight.max(), p.weight.mean()) for p in policies]
    names = ["policy", "effective_rows", "largest_weight", "mean_weight"]
    evidence.details["support"] = pl.DataFrame(support, names, orient="row")
    return Report.of(
        evidence,
        command="replay",
        rows=log.rows,
        verdict=_verdict(found, supported, 1 if options.better == "higher" else -1),
        notes=[
            *log.notes,
            f"Intervals are 95%, and allow for variation between {design.describe()}.",
        ],
        about={
            "data": log.table.name,
            "direction": options.better,
            "titles": {metric.name: metric.title for metric in ESTIMATORS},
        },
    )


def _read(options: ReplayOptions) -> tuple[Log, list[Policy], Dataset]:
    given = _each("policy", options.policy) | _each(
        "policy_probability", options.policy_probability
    )
    needed = {
        "outcome": options.outcome,
        "probability": options.probability,
        "policy": given or None,
    }
    if options.policy is not None:
        needed["action"] = options.action
    for role in (role for role, value in needed.items() if value is None):
        raise InputError(f"Which column is the {role}? Add --{role}.")
    log = Log(options.log, options, {"outcome": options.outcome, "action": options.action, **given})
    cells, columns = log.cells, log.columns
    log.require_amounts(columns["outcome"])
    for role in given:
        if role.startswith("policy "):
            log.require_labels(columns["action"])
            log.require_labels(columns[role])
        else:
            cells.require_numbers(columns[role])
            wrong = np.abs(cells.numbers(columns[role]) - 0.5) > 0.5
            cells.refuse(
                columns[role], wrong, "A probability is from 0 to 1; actions go in --policy."
            )
    features = [log.table.find(name, "--features") for name in options.features]
    for role in ("outcome", "action", "probability"):
        if columns.get(role) in features:
            raise InputError(
                f"--features includes the {role}. Name only what was known before acting."
            )
    dataset = Dataset(
        task=Task("regression"),
        target=log.amounts(columns["outcome"]),
        unit=None if log.units is None else scramble(log.units),
        features=read_features(cells, features),
        columns=columns,
    )
    policies = [_policy(log, role) for role in given]
    if len({LOGGED, *(policy.name for policy in policies)}) <= len(policies):
        raise InputError(f'Each policy needs a name of its own, other than "{LOGGED}". Rename it.')
    return log, policies, dataset


def _each(role: str, value: Column) -> dict[str, Any]:
    """The names or arrays given to an option that may repeat, each under a role of its own."""
    if isinstance(value, Mapping):
        return {f"{role} {name}": values for name, values in value.items()}
    named = (
        isinstance(value, list | tuple)
        and len(value) < 50
        and all(isinstance(v, str) for v in value)
    )
    items = [] if value is None else value if named else [value]
    return {f"{role} {item if isinstance(item, str) else role}": item for item in items}


def _policy(log: Log, role: str) -> Policy:
    kind, _, name = role.partition(" ")
    logged = log.cells.numbers(log.columns["probability"])
    if kind != "policy":
        return Policy(name, log.cells.numbers(log.columns[role]), logged)
    taken, chosen = log.labels("action"), log.labels(role)
    codes = {label_key(label): code for code, label in enumerate(taken.labels)}
    choice = np.array([codes.get(label_key(label), -1) for label in chosen.labels])[chosen.codes]
    return Policy(name, (choice == taken.codes) * 1.0, logged, choice)


def _verdict(found: pl.DataFrame, policies: list[Policy], sign: int) -> Verdict:
    gaps = pick(found, metric="mean", against=LOGGED).sort(sign * pl.col("value"), descending=True)
    gap = gaps.row(0, named=True)
    name, effective = quoted(gap["model"]), {p.name: p.effective_rows for p in policies}
    own, logged = (
        one(found, model=model, metric="mean") or gap for model in (gap["model"], LOGGED)
    )
    sentences = [
        f"{name} would have averaged {with_interval(own)} a row, against {with_interval(logged)} "
        f"in the log: a difference of {with_interval(gap)}.",
        f"For that policy, the log is worth {counted(effective[gap['model']], 'row')}.",
    ]
    shown = gap["low"] is not None and gap["low"] * gap["high"] > 0
    if not (shown and p_value(gap["value"], gap["error"], gap["freedom"]) * len(gaps) < 1 - LEVEL):
        return Verdict(
            "unsure", f"{name} is not shown to differ from the logged policy.", sentences
        )
    if sign * gap["value"] > 0:
        return Verdict("good", f"{name} would have done better than the logged policy.", sentences)
    return Verdict("bad", f"{name} would have done worse than the logged policy.", sentences)
