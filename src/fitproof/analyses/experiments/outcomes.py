"""What the arms are compared on: a mean or ratio of columns, or a model's metric."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitproof.analyses.experiments.trial import Trial
from fitproof.data.dataset import Dataset
from fitproof.engine.dependence import BLOCKS
from fitproof.engine.design import Design
from fitproof.engine.estimate import Request, estimate
from fitproof.stats.arrays import divide, scramble
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import REGRESSION, UNBOUNDED
from fitproof.stats.rows import Array, Rows, Task, weighted
from fitproof.stats.tallies import Confusion, Sums


@dataclass(frozen=True)
class Summary:
    """An outcome in each arm. `worth` is the number of equal units that carry as much weight."""

    value: Array
    error: Array
    freedom: Array
    worth: Array
    trials: Array | None = None  # for a share, the independent cases that would give that error

    def of(self, *arms: int) -> "Summary":
        return Summary(*(None if x is None else x[list(arms)] for x in vars(self).values()))  # type: ignore[arg-type]


_RATIO = Metric(
    "mean",
    "Mean",
    "",
    REGRESSION,
    Sums((lambda rows: rows.target, lambda rows: rows.prediction)),
    lambda sums: divide(sums[..., 1], sums[..., 2]),
    range=UNBOUNDED,
)


@dataclass(frozen=True, eq=False)
class Mean:
    """The sum of `values` over the sum of `per`, or over the number of rows."""

    values: Array
    per: Array | None = None
    metric = _RATIO

    @cached_property
    def is_share(self) -> bool:
        parts = (self.values[:256], self.values)
        return self.per is None and all(((part == 0) | (part == 1)).all() for part in parts)

    @property
    def rows(self) -> Rows:
        return Rows(Task("regression"), self.values, self._per)

    @property
    def _per(self) -> Array:
        return np.ones(len(self.values)) if self.per is None else self.per

    def summary(self, trial: Trial, weight: Array | None) -> Summary:
        """Errors come from each unit's residual, which is the delta method."""
        arms = trial.members
        top = trial.by_member(weighted(self.values, weight))
        if plain := trial.member is None and weight is None and self.per is None:
            total = units = worth = trial.rows.astype(float)
            bottom = None
        else:
            bottom = trial.by_member(weighted(self._per, weight))
            total, units = arms.sum(bottom), arms.sum((bottom != 0) | (top != 0))
            worth = divide(total**2, arms.sum(bottom**2))
        value = divide(arms.sum(top), total)
        if plain and self.is_share:
            return Summary(
                value, np.sqrt(divide(value * (1 - value), units - 1)), units * np.inf, units, units
            )
        residual = weighted(value.take(arms.codes), bottom)
        residual -= top
        squares = arms.sum(np.square(residual, out=residual))
        error = divide(np.sqrt(squares * divide(units, units - 1)), total)
        error = np.where(error < 1e-12 * np.abs(value), 0, error)  # rounding is no spread
        found = Summary(value, error, units - 1, worth)
        return _as_share(found) if self.is_share else found

    def adjusted(self, trial: Trial, before: Array) -> "Mean":
        """The outcome less what a value from before the experiment predicts of it (CUPED)."""
        offset = weighted(np.nan_to_num(before - np.nanmean(before)), self.per)
        residual = self.values - self._per * divide(self.values.sum(), self._per.sum())
        x, y = trial.by_member(offset), trial.by_member(residual)
        return Mean(self.values - np.nan_to_num(divide(x @ y, x @ x)) * offset, self.per)


@dataclass(frozen=True, eq=False)
class Scored:
    """A metric of the logged predictions."""

    dataset: Dataset
    metric: Metric
    per = None

    @property
    def rows(self) -> Rows:
        return self.dataset.rows(self.dataset.models[0])

    def summary(self, trial: Trial, weight: Array | None) -> Summary:
        kept = slice(None) if weight is None else np.flatnonzero(weight)
        numbers = np.full((len(trial.arms), 3), np.nan)
        if len(dataset := replace(self.dataset, weight=weight).take(kept)):
            design = Design(blocks(trial)[kept], None if trial.unit is None else "units")
            request = Request([self.metric], baselines=False)
            found = estimate(dataset, design, request, trial.arms.take(kept))
            present = [trial.arms.labels.index(label) for label in found["slice"]]
            numbers[present] = found.select("value", "error", "freedom").to_numpy()
        value, error, freedom = numbers.T
        worth = Mean(np.zeros(len(self.dataset))).summary(trial, weight).worth
        summary = Summary(value, error, freedom, worth)
        if not self.metric.proportion:
            return summary
        if weight is not None or trial.unit is not None:
            return _as_share(summary)
        return replace(summary, trials=self._cases(trial))

    def _cases(self, trial: Trial) -> Array:
        """The rows in each arm that a proportion is taken over."""
        if self.metric.events is None:
            return trial.rows
        return self.metric.events(Confusion().total(self.rows, trial.arms))


def blocks(trial: Trial) -> Array:
    """Deal the units into blocks."""
    if trial.unit is not None:
        return (scramble(trial.unit) % np.uint64(BLOCKS)).astype(np.int16)
    return np.random.default_rng(0).integers(0, BLOCKS, len(trial.arms.codes), np.int16)


def _as_share(summary: Summary) -> Summary:
    share, error = summary.value, summary.error
    trials = np.where(error == 0, summary.worth, divide(share * (1 - share), error**2))
    return replace(summary, trials=trials)
