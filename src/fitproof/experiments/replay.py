"""`replay`: its options, and the policies that they pick out of a log."""

from dataclasses import dataclass

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.data.roles.features import read_features
from fitproof.data.task import Task
from fitproof.engine.design import choose_design
from fitproof.errors import InputError
from fitproof.experiments.log import Log, Logged
from fitproof.experiments.off_policy import ESTIMATORS, LOGGED, Policy, replayed
from fitproof.io.table import label_key
from fitproof.options import Column, Given, Names, option
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.stats.arrays import scramble


@dataclass(frozen=True, kw_only=True)
class ReplayOptions(Logged):
    """Policies"""

    action: Given[Column] = option("the action that was taken", metavar="COLUMN")
    policy: Given[Column] = option(
        "the action that another policy would take; repeatable", metavar="COLUMN", repeat=True
    )
    policy_probability: Given[Column] = option(
        "or the chance that it would take the logged action; repeatable",
        metavar="COLUMN",
        repeat=True,
    )
    features: Names = option(
        "what was known before acting, to narrow the doubly robust interval",
        (),
        metavar="A,B",
        commas=True,
    )


@command(ReplayOptions)
def replay(options: ReplayOptions) -> Report:
    """What would another policy have earned?"""
    log, policies, dataset = read_policies(options)
    design = choose_design(dataset, options.seed)
    sign = 1 if options.better == "higher" else -1
    evidence, verdict = replayed(policies, dataset, design, sign, options.seed)
    return Report.of(
        evidence,
        command="replay",
        rows=log.rows,
        verdict=verdict,
        notes=[*log.notes, design.note],
        about={
            "data": log.table.name,
            "direction": options.better,
            "titles": {metric.name: metric.title for metric in ESTIMATORS},
        },
    )


def read_policies(options: ReplayOptions) -> tuple[Log, list[Policy], Dataset]:
    options.require("outcome", "probability")
    if options.policy is not None or options.policy_probability is None:
        options.require("policy", "action")
    repeated = ("policy", "policy_probability")
    log = Log(options, ("outcome", "action"), options.features, repeated)
    cells, columns = log.cells, log.columns
    given = [role for role in columns if role.startswith(repeated)]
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
        task=Task(),
        target=log.amounts(columns["outcome"]),
        unit=None if log.units is None else scramble(log.units),
        features=read_features(cells, features),
        columns=columns,
    )
    policies = [_policy(log, role) for role in given]
    if len({LOGGED, *(policy.name for policy in policies)}) <= len(policies):
        raise InputError(f'Each policy needs a name of its own, other than "{LOGGED}". Rename it.')
    return log, policies, dataset


def _policy(log: Log, role: str) -> Policy:
    kind, _, name = role.partition(" ")
    logged = log.cells.numbers(log.columns["probability"])
    if kind != "policy":
        return Policy(name, log.cells.numbers(log.columns[role]), logged)
    taken, chosen = log.labels("action"), log.labels(role)
    codes = {label_key(label): code for code, label in enumerate(taken.labels)}
    choice = np.array([codes.get(label_key(label), -1) for label in chosen.labels])[chosen.codes]
    return Policy(name, (choice == taken.codes) * 1.0, logged, choice)
