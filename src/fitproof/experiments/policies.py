"""The policies that a log is replayed under."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.data.roles.features import read_features
from fitproof.errors import InputError
from fitproof.experiments.log import Log, Logged
from fitproof.io.table import label_key
from fitproof.options import Column, Given, Source, option
from fitproof.stats.arrays import effective_size, scramble
from fitproof.stats.rows import Array, Task

LOGGED = "logged"


@dataclass(kw_only=True)
class Replaying(Logged):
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
    features: Sequence[str] = option(
        "what was known before acting, to narrow the doubly robust interval",
        (),
        metavar="A,B",
        commas=True,
    )


@dataclass(frozen=True, eq=False)
class Policy:
    """`chance` is its probability of each row's logged action, and `choice` its own action."""

    name: str
    chance: Array
    logged: Array  # the probability that the logging policy gave that action
    choice: Array | None = None

    @cached_property
    def weight(self) -> Array:
        return self.chance / self.logged

    @property
    def effective_rows(self) -> float:
        return float(np.nan_to_num(effective_size(self.weight)))


def read_policies(source: Source, options: Replaying) -> tuple[Log, list[Policy], Dataset]:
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
    log = Log(source, options, {"outcome": options.outcome, "action": options.action, **given})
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
