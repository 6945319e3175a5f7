"""What the arms are compared on: a mean or ratio of columns, or a model's metric."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.task import Task
from fitproof.engine.dependence import BLOCKS
from fitproof.engine.design import Design
from fitproof.engine.estimate import Request, estimate
from fitproof.experiments.trial import Trial
from fitproof.stats.arrays import divide, scramble
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import UNBOUNDED
from fitproof.stats.rows import Array, Rows, weighted
from fitproof.stats.tallies import Confusion, Sums


@dataclass(frozen=True)
class Summary:
    """An outcome in each arm, with the effective number of equally weighted units."""

    value: Array
    error: Array
    dof: Array
    effective_n: Array
    trials: Array | None = None  # for a share, the independent cases that would give that error

    def of(self, *arms: int) -> "Summary":
        return Summary(*(None if x is None else x[list(arms)] for x in vars(self).values()))  # type: ignore[arg-type]


_RATIO = Metric(
    "mean",
    "Mean",
    "",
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
        parts = map(pl.Series, (self.values[:1000], self.values))  # the first usually settles it
        return self.per is None and all(((part == 0) | (part == 1)).all() for part in parts)

    @property
    def rows(self) -> Rows:
        return Task().rows(self.values, self._per)

    @property
    def _per(self) -> Array:
        return np.ones(len(self.values)) if self.per is None else self.per

    def summary(self, trial: Trial, weight: Array | None) -> Summary:
        """Errors come from each unit's residual, which is the delta method."""
        if trial.member is None and weight is None and self.per is None:
            return self._of_equal_rows(trial)
        arms = trial.members
        top, bottom = (trial.by_member(weighted(x, weight)) for x in (self.values, self._per))
        total, units = arms.sum(bottom), arms.sum((bottom != 0) | (top != 0))
        value = divide(arms.sum(top), total)
        squares = arms.sum(np.square(top - value.take(arms.codes) * bottom))
        effective_n = divide(total**2, arms.sum(bottom**2))
        summary = Summary(value, _error(value, squares, total, units), units - 1, effective_n)
        return _as_share(summary) if self.is_share else summary

    def _of_equal_rows(self, trial: Trial) -> Summary:
        units, values = trial.rows.astype(float), pl.Series(self.values)
        if self.is_share:
            share = divide(np.array([part.sum() for part in trial.by_arm(values == 1)]), units)
            error = _error(share, units * share * (1 - share), units, units)
            return Summary(share, error, units + np.inf, units, units)
        moments = [(part.mean(), part.var(0)) for part in trial.by_arm(values)]
        value, variance = np.array(moments, float).T
        return Summary(value, _error(value, units * variance, units, units), units - 1, units)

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
            table = estimate(dataset, design, request, trial.arms.take(kept))
            present = [trial.arms.labels.index(label) for label in table["slice"]]
            numbers[present] = table.select("value", "error", "dof").to_numpy()
        value, error, dof = numbers.T
        effective_n = Mean(np.zeros(len(self.dataset))).summary(trial, weight).effective_n
        summary = Summary(value, error, dof, effective_n)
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
        dealt = scramble(np.arange(trial.unit.max() + 1)) % np.uint64(BLOCKS)
        return dealt.astype(np.int16).take(trial.unit)
    return np.random.default_rng(0).integers(0, BLOCKS, len(trial.arms.codes), np.int16)


def _error(value: Array, squares: Array, total: Array, units: Array) -> Array:
    error = divide(np.sqrt(squares * divide(units, units - 1)), total)
    return np.where(error < 1e-12 * np.abs(value), 0, error)  # rounding is no spread


def _as_share(summary: Summary) -> Summary:
    share, error = summary.value, summary.error
    trials = np.where(error == 0, summary.effective_n, divide(share * (1 - share), error**2))
    return replace(summary, trials=trials)
