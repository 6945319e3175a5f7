"""Who was in which arm and when, and the weights that make arms comparable across a ramp."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fitproof.stats.arrays import bucket, dense_ranks, distinct, divide
from fitproof.stats.rows import Array, Groups, weighted
from fitproof.stats.time_series import phases

_MOST_STEPS = 400
_FEW_ARMS = 8


@dataclass(frozen=True, eq=False)
class Trial:
    """`unit` numbers the units from 0, and is None where each row is one.

    `steps` are short runs of time, each labelled with its start.
    """

    arms: Groups
    control: int
    unit: Array | None = None
    steps: Groups | None = None
    probability: Array | None = None

    @property
    def rivals(self) -> list[int]:
        return [arm for arm in range(len(self.arms)) if arm != self.control]

    @cached_property
    def rows(self) -> Array:
        return np.array([mask.sum() for mask in self._masks]) if self._masks else self.arms.sum()

    def by_arm(self, values: pl.Series) -> Iterator[pl.Series]:
        if self._masks:
            return map(values.filter, self._masks)
        return (values[rows] for rows in self.arms.members)

    @cached_property
    def _masks(self) -> list[pl.Series]:
        """For a few arms, a bit a row picks them out several times faster than an index."""
        codes, arms = pl.Series(self.arms.codes), len(self.arms)
        return [codes == arm for arm in range(arms)] if arms <= _FEW_ARMS else []

    def within(self, segments: Groups) -> "Trial":
        """A trial with an arm for each segment and arm, in that order."""
        codes = segments.codes * np.intp(len(self.arms)) + self.arms.codes
        labels = tuple(map(str, range(len(segments) * len(self.arms))))
        return Trial(Groups(codes, labels), self.control, self.unit)

    @cached_property
    def strays(self) -> Array:
        """Leave out these rows, and each unit is in one arm."""
        if self.unit is None:
            return np.zeros(0, int)
        return np.flatnonzero(_one_each(self.unit, self.arms.codes)[self.unit] != self.arms.codes)

    @cached_property
    def switchers(self) -> int:
        """How many units were seen in more than one arm."""
        return 0 if self.unit is None else len(distinct(self.unit[self.strays]))

    @cached_property
    def member(self) -> Array | None:
        """Numbers each unit's stay in one arm: the things that vary independently."""
        if self.unit is None or not self.switchers:
            return self.unit
        member, at = self.unit.copy(), self.strays
        stays = dense_ranks(member[at] * len(self.arms) + self.arms.codes[at])
        member[at] = member.max() + 1 + stays
        return member

    @cached_property
    def members(self) -> Groups:
        """The arm of each member."""
        return Groups(_one_each(self.member, self.arms.codes), self.arms.labels)

    def by_member(self, values: Array) -> Array:
        return values if self.member is None else np.bincount(self.member, values)

    @cached_property
    def arrivals(self) -> Array:
        """How many members were first seen in each (step, arm)."""
        if self.steps is None:
            return (self.rows if self.member is None else self.members.sum())[None]
        steps, arms = len(self.steps), len(self.arms)
        cells = _earliest(self.member, self.steps.codes) * np.intp(arms) + self.members.codes
        return np.bincount(cells, minlength=steps * arms).reshape(steps, arms)

    @cached_property
    def visits(self) -> Array:
        """What shows the split in each (step, arm): arrivals, or all present if units move."""
        if self.steps is None or self.member is None or not self.switchers:
            return self.arrivals
        members, cells = len(self.members.codes), self.arrivals.size
        kind = np.int32 if members * cells < 2**31 else np.int64  # small numbers sort faster
        pairs = (self.steps.codes.astype(kind) * len(self.arms) + self.arms.codes).astype(kind)
        pairs *= members
        pairs += self.member
        starts = np.searchsorted(distinct(pairs), np.arange(cells + 1, dtype=kind) * members)
        return np.diff(starts).reshape(self.arrivals.shape)

    @cached_property
    def phase(self) -> Array:
        """For each step, which run of a steady split it is in."""
        return phases(self.visits)

    @property
    def ramped(self) -> bool:
        return bool(self.phase[-1])

    @cached_property
    def shares(self) -> Array:
        """The split by (phase, arm)."""
        starts = np.flatnonzero(np.diff(self.phase, prepend=-1))
        counts = np.add.reduceat(self.visits, starts)
        return divide(counts, counts.sum(1, keepdims=True))

    @cached_property
    def first_rows(self) -> Array:
        """The index of each unit's earliest row."""
        order = np.arange(rows := len(self.arms.codes))
        if self.steps is not None:
            order += self.steps.codes * np.intp(rows)
        return _earliest(self.unit, order) % rows

    @cached_property
    def strata(self) -> Array | None:
        """Rows that were split alike: by the phase their unit arrived in, and their own phase."""
        if self.steps is None or not self.ramped:
            return None
        phase = self.phase.astype(np.int16).take(self.steps.codes)
        if self.unit is None:
            return phase.astype(np.intp)
        cohort = _earliest(self.unit, phase).take(self.unit).astype(np.intp)
        return cohort * len(self.shares) + phase if self.switchers else cohort

    def once_each(self) -> Array | None:
        """1 in one row of each member in each stratum: the denominator of a total per unit."""
        if self.member is None:
            return None
        stay = self.member if self.strata is None else self.strata * len(self.member) + self.member
        return pl.Series(stay).is_first_distinct().to_numpy().astype(float)

    def weights(self, arm: int, per: Array | None = None) -> Array | None:
        """Row weights that give an arm and the control the same mix of strata.

        A stratum counts by what it can tell about their difference, which is nothing if it lacks
        either of them. `per` is the denominator of a ratio.
        """
        weight = None if self.probability is None else 1 / self.probability
        if self.strata is None:
            return weight
        sizes = self._totals(per)
        pair = sizes[:, [self.control, arm]]
        precision = divide(pair.prod(1), pair.sum(1))[:, None]
        mass = sizes if weight is None else self._totals(weighted(weight, per))
        return weighted(np.nan_to_num(divide(precision, mass)).ravel()[self._cell], weight)

    @cached_property
    def unmatched(self) -> int:
        """The rows that get no weight, as those from before the launch do."""
        if self.strata is None:
            return 0
        sizes = self._totals(None)
        return int(sizes[(sizes[:, self.control] == 0) | ((sizes > 0).sum(1) < 2)].sum())

    @cached_property
    def _cell(self) -> Array:
        assert self.strata is not None
        return self.strata * len(self.arms) + self.arms.codes

    def _totals(self, values: Array | None) -> Array:
        """Sums by (stratum, arm)."""
        arms = len(self.arms)
        strata = self._cell.max() // arms + 1
        return np.bincount(self._cell, values, strata * arms).reshape(strata, arms)


def cut_steps(ticks: Array) -> tuple[Array, Array]:
    """Cut time into steps of about equal rows: each row's step, and each step's first moment."""
    sample = np.sort(ticks[:: 1 + len(ticks) // 200_000])
    starts = np.unique(sample)
    if len(starts) > _MOST_STEPS:
        most = np.clip(len(ticks) // 50, 20, _MOST_STEPS)
        starts = np.unique(sample[np.arange(most) * len(sample) // most])
    return bucket(ticks, starts[1:]), starts


def _one_each(owner: Array | None, values: Array) -> Array:
    """For each owner, the value in one of its rows."""
    if owner is None:
        return values
    held = np.zeros(owner.max() + 1, np.min_scalar_type(values.max()))
    held[owner] = values
    return held


def _earliest(owner: Array | None, values: Array) -> Array:
    if owner is None:
        return values
    least = np.full(owner.max() + 1, values.max(), values.dtype)
    np.minimum.at(least, owner, values)
    return least
