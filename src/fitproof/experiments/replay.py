"""`replay`: what another policy would have earned, from the outcomes of the actions taken."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.labels import amounts
from fitproof.data.roles.features import read_features
from fitproof.data.task import Task
from fitproof.engine.design import choose_design
from fitproof.engine.estimate import Request, estimate
from fitproof.errors import InputError
from fitproof.experiments.log import Log, Logged
from fitproof.io.table import label_key
from fitproof.options import Column, Given, Names, option
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.results.estimates import estimate_table, one, pick
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, percent, quoted, with_interval
from fitproof.results.result import Verdict
from fitproof.stats.arrays import divide, effective_size, sample_rows, scramble
from fitproof.stats.intervals import LEVEL, p_value
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import UNBOUNDED, Formula, mean
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums

LOGGED = "logged"
SUPPORT = DetailTable(
    "support",
    {
        "policy": pl.String,
        "effective_rows": pl.Int64,
        "largest_weight": pl.Float64,
        "mean_weight": pl.Float64,
    },
)
_UNSUPPORTED = "unsupported-policy"
_EXPLORE = "Log more rows with some random exploration, and each action's true probability."
_FEWEST_EFFECTIVE, _FEWEST_EVENTS = 100, 10
_UNCOVERED = 0.01
_MOST_FITTED = 30_000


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


# A policy is scored as a model whose prediction is each row's importance weight, and whose score
# is the outcome expected of the policy there.
def _weight(rows: Rows) -> Array:
    return rows.prediction


def _earned(rows: Rows) -> Array:
    return rows.prediction * rows.target


def _corrected(rows: Rows) -> Array:
    assert rows.score is not None
    return rows.score + rows.prediction * (rows.target - rows.score)


def _estimator(name: str, title: str, tally: Sums, formula: Formula = mean) -> Metric:
    return Metric(name, title, "", tally, formula, range=UNBOUNDED)


ESTIMATORS = [
    _estimator("mean", "Doubly robust", Sums((_corrected,))),
    _estimator(
        "mean_snips",
        "Self-normalised",
        Sums((_earned, _weight)),
        lambda sums: divide(sums[..., 1], sums[..., 2]),
    ),
    _estimator("mean_ips", "Inverse propensity", Sums((_earned,))),
]


@command(ReplayOptions)
def replay(options: ReplayOptions) -> Report:
    """What would another policy have earned?"""
    log, policies, dataset = _read_policies(options)
    refusals = {policy.name: why for policy in policies if (why := _refusal(policy, dataset))}
    findings = [_unsupported(name, why) for name, why in refusals.items()]
    if len(refusals) == len(policies):
        raise InputError(f"{findings[0].message} {_EXPLORE}")
    supported = [policy for policy in policies if policy.name not in refusals]
    design = choose_design(dataset, options.seed)
    models = tuple(Model(p.name, p.weight, _expected(p, dataset, options.seed)) for p in supported)
    logged = Model(LOGGED, np.ones(len(dataset)), np.zeros(len(dataset)))
    dataset = replace(dataset, models=models, baselines=(logged,))
    estimates = estimate(dataset, design, Request(ESTIMATORS, baselines=False))
    refused = (
        {"model": name, "metric": metric.name, "rows": len(dataset), "note": f"undefined: {why}"}
        for name, why in refusals.items()
        for metric in ESTIMATORS
    )
    basis = pl.col("model").replace_strict({LOGGED: "observed"}, default="estimated")
    evidence = Evidence.checked(_UNSUPPORTED, findings)
    evidence.estimates = [estimate_table([estimates, *refused]).with_columns(basis=basis)]
    support = [(p.name, round(p.effective_rows), p.weight.max(), p.weight.mean()) for p in policies]
    return Report.of(
        evidence + SUPPORT.of(pl.DataFrame(support, SUPPORT.schema, orient="row")),
        command="replay",
        rows=log.rows,
        verdict=_verdict(estimates, supported, 1 if options.better == "higher" else -1),
        notes=[*log.notes, design.note],
        about={
            "data": log.table.name,
            "direction": options.better,
            "titles": {metric.name: metric.title for metric in ESTIMATORS},
        },
    )


def _read_policies(options: ReplayOptions) -> tuple[Log, list[Policy], Dataset]:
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
        target=amounts(cells, columns["outcome"]),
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


def _unsupported(name: str, why: str) -> Finding:
    message = f"The log cannot say what {quoted(name)} would earn: {why}."
    return Finding(_UNSUPPORTED, "error", message, _EXPLORE, [name])


def _verdict(estimates: pl.DataFrame, policies: list[Policy], sign: int) -> Verdict:
    """On the policy that did best. `sign` is 1 if more is better."""
    gaps = pick(estimates, metric="mean", against=LOGGED).sort(
        sign * pl.col("value"), descending=True
    )
    gap = gaps.row(0, named=True)
    name, effective = quoted(gap["model"]), {p.name: p.effective_rows for p in policies}
    earned, logged = (
        one(estimates, model=model, metric="mean") or gap for model in (gap["model"], LOGGED)
    )
    sentences = [
        f"{name} would have averaged {with_interval(earned)} a row, against "
        f"{with_interval(logged)} in the log: a difference of {with_interval(gap)}.",
        f"That is as sure as a trial of it on {counted(effective[gap['model']], 'row')}.",
    ]
    shown = gap["low"] is not None and gap["low"] * gap["high"] > 0
    if not (shown and p_value(gap["value"], gap["error"], gap["dof"]) * len(gaps) < 1 - LEVEL):
        headline = f"The log cannot tell {name} from what was done. Try it in an experiment."
        return Verdict("unsure", headline, sentences)
    if sign * gap["value"] > 0:
        return Verdict("good", f"{name} would have done better than the policy in use.", sentences)
    return Verdict("bad", f"{name} would have done worse than the policy in use.", sentences)


def _refusal(policy: Policy, dataset: Dataset) -> str | None:
    """Why the log cannot say what a policy would earn, if it cannot."""
    weight, outcome = policy.weight, dataset.target
    if (unexplored := np.mean((policy.logged == 1) * (1 - policy.chance))) > _UNCOVERED:
        return f"in {percent(unexplored)} of the rows it takes an action that was never explored"
    if (effective := policy.effective_rows) < _FEWEST_EFFECTIVE:
        size = counted(effective, "row")
        return f"it agrees with the log in effectively {size}, and {_FEWEST_EFFECTIVE} are needed"
    excess = weight - 1
    if dataset.unit is not None:
        excess = np.bincount((dataset.unit % 65_521).astype(np.intp), excess)
    surprise = p_value(excess.sum(), np.sqrt(np.square(excess - excess.mean()).sum()))
    if abs(weight.mean() - 1) > _UNCOVERED and surprise < 1e-4:
        return (
            "it takes actions that the log never tried, or the logged probabilities are wrong "
            f"(its weights average {weight.mean():.3g} and not 1)"
        )
    if (events := int(np.count_nonzero(outcome[weight > 0]))) < _FEWEST_EVENTS:
        return f"only {counted(events, 'row')} where it agrees with the log earned anything"
    return None


def _expected(policy: Policy, dataset: Dataset, seed: int) -> Array:
    """The outcome expected under a policy, for each half of the units from the other half."""
    weight, outcome = policy.weight, dataset.target
    ids = np.arange(len(dataset)) if dataset.unit is None else dataset.unit
    half = scramble(ids, seed) % np.uint64(2) == 0
    inputs = _inputs(dataset, policy.choice)
    expected = np.zeros(len(dataset))
    for held_out in (half, ~half):
        others = np.flatnonzero(~held_out & (weight > 0))
        others = others[sample_rows(len(others), _MOST_FITTED, seed)]
        usable = inputs[:, ~np.isnan(inputs[others]).all(0)]
        if usable.size and held_out.any() and len(others) >= _FEWEST_EFFECTIVE:
            from sklearn.ensemble import HistGradientBoostingRegressor as Booster

            sizes = {"max_iter": 40, "max_depth": 4, "min_samples_leaf": 40}
            learner = Booster(**sizes, early_stopping=False, random_state=seed)
            learner.fit(usable[others], outcome[others], weight[others])
            expected[held_out] = learner.predict(usable[held_out])
        elif len(others):
            expected[held_out] = np.average(outcome[others], weights=weight[others])
    return expected


def _inputs(dataset: Dataset, choice: Array | None) -> Array:
    """The features as numbers, beside the policy's own action. Without features there are none."""
    columns = [
        column.to_physical()
        if column.dtype.is_numeric() or column.dtype.is_temporal()
        else column.cast(pl.String).rank("dense")
        for column in dataset.features
        if not column.dtype.is_nested()
    ]
    if not (arrays := [column.cast(pl.Float32).to_numpy() for column in columns]):
        return np.empty((len(dataset), 0))
    return np.column_stack(arrays + ([] if choice is None else [choice])).clip(-1e30, 1e30)
