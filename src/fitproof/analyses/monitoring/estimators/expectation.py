"""The value that a metric is expected to take, and how far the labels' luck would move it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import Function, Median
from fitproof.stats.points import point_values
from fitproof.stats.rows import Array, Groups, Rows, take
from fitproof.stats.tallies import Cells, Tally

_BLOCKS, _NUDGE = 256, 1e-4
_DRAWS, _DRAWN_ROWS = 40, 2_000
_NOISE_OPTIONS = 20_000


@dataclass(frozen=True, eq=False)
class Inputs:
    """What an estimator may know of some rows. `rows.target` is read only from the reference."""

    rows: Rows  # weighted by --weight times --count
    copies: Array  # --count
    codes: Array  # (columns, rows): each watched column's bin
    tags: Array  # (slices or one segment, rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def mass(self) -> Array:
        return np.ones(len(self)) if self.rows.weight is None else self.rows.weight

    @property
    def effective_rows(self) -> float:
        return float(self.mass.sum() ** 2 / (self.mass**2 / self.copies).sum())

    def take(self, index: Array | slice) -> "Inputs":
        columns = (self.codes[:, index], self.tags[:, index])
        return Inputs(self.rows.take(index), self.copies[index], *columns)


@dataclass(frozen=True, eq=False)
class Expectation:
    """Each of some cases ends as one of its options, with a `chance` of shape (cases, options).

    `rows` holds the options case by case, weighted by the case's mass. A case stands for `copies`
    independent rows.
    """

    rows: Rows
    chance: Array
    copies: Array
    reference_rows: float | None = None  # the effective size of a reweighted reference
    unmatched: float = 0.0  # the share of rows in segments that the reference lacks

    @classmethod
    def of(cls, inputs: Inputs, targets: Array, chance: Array) -> "Expectation":
        """The same rows, each with several possible `targets`."""
        rows = replace(inputs.rows, weight=inputs.mass)
        options = rows.take(np.repeat(np.arange(len(rows)), chance.shape[1]))
        return cls(replace(options, target=targets.ravel()), chance, inputs.copies)

    @property
    def weighted(self) -> Rows:
        return replace(self.rows, weight=self.rows.weight * self.chance.ravel())

    @property
    def effective_rows(self) -> float:
        mass = take(self.rows.weight, slice(None, None, self.chance.shape[1]))
        return float(mass.sum() ** 2 / (mass**2 / self.copies).sum())

    def sample(self, most: int, random: np.random.Generator) -> "Expectation":
        cases, options = self.chance.shape
        if cases <= most:
            return self
        kept = random.choice(cases, most, replace=False)
        rows = self.rows.take((kept[:, None] * options + np.arange(options)).ravel())
        return Expectation(rows, self.chance[kept], self.copies[kept])


def expected_values(metrics: Sequence[Metric], expectation: Expectation) -> tuple[Array, Array]:
    """Each metric's expected value, and the variance that one row's label would give it."""
    random = np.random.default_rng(0)
    found: dict[Metric, tuple[float, float]] = {}
    smooth = [m for m in metrics if not (isinstance(m.tally, Median | Function) or m.parts)]
    if rough := [metric for metric in metrics if metric not in smooth]:
        found |= zip(rough, _by_drawing(rough, expectation, random), strict=True)
    values = realised_values(smooth, expectation.weighted)
    few = expectation.sample(_NOISE_OPTIONS // expectation.chance.shape[1] + 1, random)
    found |= zip(smooth, zip(values, _by_nudging(smooth, few, random), strict=True), strict=True)
    expected, variance = np.array([found[metric] for metric in metrics]).T
    return expected, variance


def realised_values(metrics: Sequence[Metric], rows: Rows) -> Array:
    return np.array([value[0] for value in point_values(metrics, rows, Groups.whole(len(rows)))])


def _by_nudging(
    metrics: Sequence[Metric], expectation: Expectation, random: np.random.Generator
) -> list[float]:
    """The delta method: nudge one block's chances as its labels would, and watch the formula."""
    rows, chance = expectation.weighted, expectation.chance
    cases, options = chance.shape
    luck = np.sqrt(chance) * random.choice([-1.0, 1.0], chance.shape)
    luck -= chance * luck.sum(1, keepdims=True)
    luck /= np.sqrt(expectation.copies)[:, None]
    nudged = replace(rows, weight=(chance + _NUDGE * luck).ravel() * expectation.rows.weight)
    blocks = np.arange(chance.size) // (options if cases > 1 else 1) % _BLOCKS
    cells = Cells(Groups.whole(len(rows)), blocks, _BLOCKS)
    likely = rows.take(np.flatnonzero(random.random(chance.size) < chance.ravel() * (cases > 1)))
    variances = {}
    for kind in dict.fromkeys(metric.tally for metric in metrics):
        assert isinstance(kind, Tally)
        shown = likely if len(likely) > 100 else rows  # so that rare events keep their bins
        tally = kind.fitted(shown, Groups.whole(len(shown)))
        plain, moved = (tally.collect(own, cells)[0] for own in (rows, nudged))
        whole = plain.sum(0)
        for metric in metrics:
            if metric.tally == kind:
                pull = (metric.formula(whole + (moved - plain)) - metric.formula(whole)) / _NUDGE
                variances[metric] = float(pull @ pull) * expectation.effective_rows
    return [variances[metric] for metric in metrics]


def _by_drawing(
    metrics: Sequence[Metric], expectation: Expectation, random: np.random.Generator
) -> list[tuple[float, float]]:
    """For medians and the user's own functions: draw labels, and measure as usual."""
    size = int(min(expectation.copies.sum(), _DRAWN_ROWS))
    weight = take(expectation.weighted.weight, slice(None))
    plain = replace(expectation.rows, weight=None)
    drawn = random.choice(len(weight), (_DRAWS, size), p=weight / weight.sum())
    values = np.array([realised_values(metrics, plain.take(index)) for index in drawn])
    defined = [column[np.isfinite(column)] for column in values.T]
    return [(v.mean(), v.var(ddof=1) * size) if len(v) > 1 else (np.nan, np.nan) for v in defined]
