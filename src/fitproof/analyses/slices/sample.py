"""The rows that slices are looked for in, cut into parts that can check each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import binned_features
from fitproof.analyses.leaks import leaking_columns
from fitproof.analyses.slices.rules import Rule, Scale
from fitproof.analyses.slices.search import FEWEST_ROWS, propose
from fitproof.data.dataset import Dataset
from fitproof.engine.dependence import BLOCKS
from fitproof.engine.design import Design
from fitproof.engine.means import means
from fitproof.engine.methods import FEWEST_BLOCKS
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array

_STRETCHES = 8  # of time, which the halves take in turn
_FEWEST_IN_PART = 4 * FEWEST_ROWS


@dataclass(frozen=True, eq=False)
class Part:
    """Some `rows` of the sample."""

    rows: Array
    dataset: Dataset
    design: Design

    @cached_property
    def weight(self) -> Array | None:
        """Scaled to add up to the number of rows that the part stands for."""
        mass = self.dataset.mass
        return None if mass is None else mass * self.size / mass.sum()

    @property
    def size(self) -> float:
        return len(self.rows) if self.dataset.count is None else self.dataset.count.sum()

    def sides(self, rule: Rule, values: Array) -> Array:
        """The mean of some of the sample's values outside the rule, and inside it."""
        return sides(rule.sampled[self.rows], values[self.rows], self.weight)

    def p_values(self, claims: Sequence[tuple[Rule, Array]]) -> Array:
        """For each claim that values are higher inside a rule than outside, a one-sided p-value.

        The test is of their covariance, whose error is taken about no effect, so that an excess
        that comes from a few units or days counts for little however large it is.
        """
        series = {}
        for at, (rule, values) in enumerate(claims):
            inside, own = rule.sampled[self.rows], values[self.rows]
            share, level = (np.average(each, weights=self.weight) for each in (inside, own))
            series[str(at)] = (inside - share) * (own - level)
        if not series:
            return np.empty(0)
        found = means(self.dataset, self.design, series)
        value, error, freedom = found.select("value", "error", "freedom").to_numpy().T
        return np.where((value > 0) & (error > 0), p_value(value, error, freedom) / 2, 1)


@dataclass(frozen=True, eq=False)
class Sample:
    """`rows` of the data set, with the features that may define a slice."""

    rows: Array | slice
    dataset: Dataset
    design: Design
    scales: list[Scale]
    seed: int

    @cached_property
    def parts(self) -> list[Part]:
        """No part shares a unit or a dependent stretch of time with the one opposite it."""
        dataset, design = self.dataset, self.design
        dealt = design.ticket % BLOCKS % 2
        if design.dependence and design.dependence.certain:
            turn = design.dependence.moment * _STRETCHES // design.dependence.moments % 2
            dealt = turn if design.unit is None else 2 * turn + dealt
        elif dataset.count is not None and design.unit is None:
            first = np.random.default_rng(self.seed).binomial(dataset.count.astype(np.int64), 0.5)
            return [self._part(np.flatnonzero(n), n) for n in (first, dataset.count - first)]
        parts = 4 if design.unit and design.dependence and design.dependence.certain else 2
        return [self._part(np.flatnonzero(dealt == part), dataset.count) for part in range(parts)]

    @cached_property
    def obstacle(self) -> str | None:
        """Why nothing could be confirmed here."""
        if not self.scales:
            return "there are no features to slice by"
        for part in self.parts:
            if part.size < _FEWEST_IN_PART:
                return "too few rows to confirm a slice"
            timed = part.design.dependence
            units = (
                np.count_nonzero(np.bincount(part.design.ticket)) if self.design.unit else np.inf
            )
            if min(units, timed.moments if timed else np.inf) < FEWEST_BLOCKS:
                return f"too few {self.design.describe()} to confirm a slice"
        return None

    def proposals(
        self, goals: Sequence[tuple[Array, int]], pairs: bool = True
    ) -> Iterator[tuple[list[Rule], Part]]:
        """The rules that each part suggests, with the part that is to judge them."""
        for part, judge in zip(self.parts, reversed(self.parts), strict=True):
            own = [(values[part.rows], rounds) for values, rounds in goals]
            yield propose(self.scales, part.rows, part.weight, own, pairs), judge

    def _part(self, rows: Array, count: Array | None) -> Part:
        design = self.design.take(rows)
        if (timed := design.dependence) is not None:
            # A trend lifts both sides of a contrast, so it is no reason to refuse one.
            place = (np.bincount(timed.moment, minlength=1) > 0).cumsum()
            closed = {"moment": place[timed.moment] - 1, "moments": int(place[-1])}
            design = replace(design, dependence=replace(timed, **closed, settles=True))
        return Part(rows, replace(self.dataset, count=count).take(rows), design)


def slicing_sample(evaluation: Evaluation) -> Sample:
    """Call it through `evaluation.once`."""
    features, leaks = evaluation.once(binned_features), evaluation.once(leaking_columns)
    scales = [Scale(feature) for name, feature in features.usable.items() if name not in leaks]
    dataset = replace(evaluation.dataset, features=pl.DataFrame(), ids=None).take(features.rows)
    if len(dataset) < len(evaluation.dataset):  # the copies of a row were drawn together
        dataset = replace(dataset, weight=dataset.mass, count=None)
    design = evaluation.design.take(features.rows)
    return Sample(features.rows, dataset, design, scales, evaluation.options.seed)


def sides(inside: Array, values: Array, weight: Array | None) -> Array:
    """The mean of the values outside and inside. A side without rows has NaN."""
    mass = inside * (1.0 if weight is None else weight)
    whole = (values.sum(), len(values)) if weight is None else (values @ weight, weight.sum())
    total, size = values @ mass, mass.sum()
    return divide([whole[0] - total, total], [whole[1] - size, size])
