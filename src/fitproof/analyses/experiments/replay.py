"""What another policy would have earned, from a log that shows only the chosen action's outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.results.phrases import counted, percent
from fitproof.stats.arrays import divide, sample_rows, scramble
from fitproof.stats.intervals import p_value
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import REGRESSION, UNBOUNDED, Formula, mean
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums

LOGGED = "logged"
FEWEST_EFFECTIVE, _FEWEST_EVENTS = 100, 10
_UNCOVERED = 0.01
_MOST_FITTED = 30_000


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
    return Metric(name, title, "", REGRESSION, tally, formula, range=UNBOUNDED)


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


@dataclass(frozen=True, eq=False)
class Policy:
    """`chance` is its probability of each row's logged action, and `choice` its own action."""

    name: str
    chance: Array
    logged: Array  # the probability that the logging policy gave that action
    choice: Array | None = None

    @property
    def weight(self) -> Array:
        return self.chance / self.logged

    @property
    def effective_rows(self) -> float:
        return float(np.nan_to_num(divide(self.weight.sum() ** 2, self.weight @ self.weight)))


def refusal(policy: Policy, dataset: Dataset) -> str | None:
    """Why the log cannot say what a policy would earn, if it cannot."""
    weight, outcome = policy.weight, dataset.target
    if (unexplored := np.mean((policy.logged == 1) * (1 - policy.chance))) > _UNCOVERED:
        return (
            f"in {percent(unexplored)} of the rows it acts differently where the log never explored"
        )
    if (effective := policy.effective_rows) < FEWEST_EFFECTIVE:
        worth = counted(effective, "row")
        return f"the log is worth {worth} for it, and at least {FEWEST_EFFECTIVE} are needed"
    excess = weight - 1
    if dataset.unit is not None:
        excess = np.bincount((dataset.unit % 65_521).astype(np.intp), excess)
    surprise = p_value(excess.sum(), np.sqrt(np.square(excess - excess.mean()).sum()))
    if abs(weight.mean() - 1) > _UNCOVERED and surprise < 1e-4:
        return (
            f"its weights average {weight.mean():.3g} and not 1, so it takes actions that the log "
            "never tried, or the logged probabilities are wrong"
        )
    if (events := int(np.count_nonzero(outcome[weight > 0]))) < _FEWEST_EVENTS:
        return f"only {counted(events, 'row')} where it agrees with the log earned anything"
    return None


def as_models(policies: Sequence[Policy], dataset: Dataset, seed: int) -> tuple[Model, ...]:
    return tuple(Model(p.name, p.weight, _expected(p, dataset, seed)) for p in policies)


def _expected(policy: Policy, dataset: Dataset, seed: int) -> Array:
    """The outcome expected under a policy, for each half of the units from the other half."""
    weight, outcome = policy.weight, dataset.target
    ids = np.arange(len(dataset)) if dataset.unit is None else dataset.unit
    half = scramble(ids, seed) % np.uint64(2) == 0
    inputs = _inputs(dataset.features, policy.choice)
    expected = np.zeros(len(dataset))
    for own in (half, ~half):
        others = np.flatnonzero(~own & (weight > 0))
        others = others[sample_rows(len(others), _MOST_FITTED, seed)]
        if inputs is not None and own.any() and len(others) >= FEWEST_EFFECTIVE:
            from sklearn.ensemble import HistGradientBoostingRegressor

            learner = HistGradientBoostingRegressor(
                max_iter=40,
                max_depth=4,
                min_samples_leaf=40,
                early_stopping=False,
                random_state=seed,
            )
            varying = inputs[:, ~np.isnan(inputs[others]).all(0)]
            if varying.size:
                learner.fit(varying[others], outcome[others], weight[others])
                expected[own] = learner.predict(varying[own])
                continue
        if len(others):
            expected[own] = np.average(outcome[others], weights=weight[others])
    return expected


def _inputs(features: pl.DataFrame, choice: Array | None) -> Array | None:
    if not features.width:
        return None
    columns = [
        column.to_physical()
        if column.dtype.is_numeric() or column.dtype.is_temporal()
        else column.cast(pl.String).rank("dense")
        for column in features
        if not column.dtype.is_nested()
    ]
    arrays = [column.cast(pl.Float32).to_numpy() for column in columns]
    return np.column_stack(arrays + ([] if choice is None else [choice])).clip(-1e30, 1e30)
