"""The rows that slices are looked for in, cut into parts that judge each other's rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.engine.dependence import BLOCKS
from fitproof.engine.design import Design
from fitproof.engine.diagnostics import binned_rows
from fitproof.engine.estimate import means
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import bin_terms, bin_traits, binned_features
from fitproof.engine.methods import FEWEST_BLOCKS
from fitproof.evaluation.leaks import leaking_columns
from fitproof.evaluation.slices.search import FEWEST_ROWS, Rule, Scale, Search
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array, weighted

_TIME_BLOCKS = 32
_EVEN = 0.1  # a rule is spread evenly over time if the blocks explain less of it than this
_HOPELESS = 2  # a z score, row by row, at which no test over blocks needs to be made

_STRETCHES = 8  # of time, which the halves take in turn
_FEWEST_IN_PART = 4 * FEWEST_ROWS


@dataclass(frozen=True, eq=False)
class Part:
    """Some `rows` of the sample. Its methods take values for all of the sample's rows."""

    scales: Sequence[Scale]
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

    def propose(self, goals: Sequence[tuple[Array, int]]) -> list[Rule]:
        """Each goal is some values, and how many times to look for a rule that raises them.

        Bad days would draw the whole search to the features that follow the calendar, so those get
        one look, and the other looks are at what differs within a stretch of time.
        """
        looks = [(values[self.rows], rounds) for values, rounds in goals]
        if self.design.dependence and self.design.dependence.certain:
            looks = [(self._within_time(values), rounds) for values, rounds in looks] + [
                (looks[0][0], 1)
            ]
        rules = (rule for look in looks for rule in self._search.propose(*look, pairs=True))
        return list(dict.fromkeys(rules))

    def sides(self, rule: Rule, values: Array) -> Array:
        return sides(rule.sampled[self.rows], values[self.rows], self.weight)

    def p_values(self, claims: Sequence[tuple[Rule, Array]]) -> Array:
        """For each claim that values are higher inside a rule than outside, a one-sided p-value.

        The test is of their covariance, whose error is taken about no effect, so that an excess
        that comes from a few units or days counts for little however large it is.
        """
        tests: dict[Design, dict[str, Array]] = {}
        p_values = np.ones(len(claims))
        for at, (rule, values) in enumerate(claims):
            if self.z_score(rule, values) > _HOPELESS:
                p_values[at] = 0
                for design in self._designs_for(rule):
                    tests.setdefault(design, {})[str(at)] = self._product(rule, values)
        for design, series in tests.items():
            table = means(self.dataset, design, series)
            value, error, dof = table.select("value", "error", "dof").to_numpy().T
            p = np.where(error > 0, p_value(value, error, dof) / 2, 1)
            np.maximum.at(p_values, list(map(int, series)), p)
        return p_values

    def z_score(self, rule: Rule, values: Array) -> float:
        """Of the same claim, were the rows independent."""
        product = self._product(rule, values)
        mean, square = (np.average(v, weights=self.weight) for v in (product, product**2))
        return float(divide(mean, np.sqrt(square / self.size)))

    def is_even(self, rule: Rule) -> bool:
        """Whether a rule holds about as often at all times."""
        inside = rule.sampled[self.rows] * 1.0
        return bool(self._within_time(inside).var() > (1 - _EVEN) * inside.var())

    def _designs_for(self, rule: Rule) -> list[Design]:
        """Slow swings lift both sides of a rule that holds evenly over time, and so cancel."""
        if self.design.dependence is None or not self.is_even(rule):
            return [self.design]
        if self.design.unit:
            return [self._over_time_blocks, self._over_units]
        return [self._over_time_blocks]

    @cached_property
    def _over_units(self) -> Design:
        return replace(self.design, dependence=None)

    @cached_property
    def _search(self) -> Search:
        return Search(self.scales, self.rows, self.weight)

    @cached_property
    def _over_time_blocks(self) -> Design:
        timed = self.design.dependence
        assert timed is not None
        return Design(
            (timed.moment * _TIME_BLOCKS // timed.moments).astype(np.int16), "time blocks"
        )

    def _within_time(self, values: Array) -> Array:
        blocks = self._over_time_blocks.bucket
        totals = np.bincount(blocks, weighted(values, self.weight))
        return values - divide(totals, np.bincount(blocks, self.weight))[blocks]

    def _product(self, rule: Rule, values: Array) -> Array:
        """Its mean is the covariance of membership and the values."""
        inside, centred = (
            each - np.average(each, weights=self.weight)
            for each in (rule.sampled[self.rows], values[self.rows])
        )
        return inside * centred


def sides(inside: Array, values: Array, weight: Array | None) -> Array:
    """The mean of the values outside and inside. A side without rows has NaN."""
    mass = inside * (1.0 if weight is None else weight)
    whole = (values.sum(), len(values)) if weight is None else (values @ weight, weight.sum())
    total, size = values @ mass, mass.sum()
    return divide([whole[0] - total, total], [whole[1] - size, size])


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
        dataset, timed = self.dataset, self.design.dependence
        if timed and timed.certain:
            turn = timed.moment * _STRETCHES // timed.moments % 2
            if self.design.unit:
                return self._dealt(2 * turn + self._half, 4)
            return self._dealt(turn, 2)
        if dataset.count is not None and self.design.unit is None:
            first = np.random.default_rng(self.seed).binomial(dataset.count.astype(np.int64), 0.5)
            return [self._part(np.flatnonzero(n), n) for n in (first, dataset.count - first)]
        return self._halves

    @cached_property
    def whole(self) -> Part:
        """All the rows, to test a rule that was chosen without a look at the outcomes."""
        return self._part(np.arange(len(self.dataset)), self.dataset.count)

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
                np.count_nonzero(np.bincount(part.design.bucket)) if self.design.unit else np.inf
            )
            if min(units, timed.moments if timed else np.inf) < FEWEST_BLOCKS:
                return f"too few {self.design.describe()} to confirm a slice"
        return None

    def proposals(self, goals: Sequence[tuple[Array, int]]) -> Iterator[tuple[list[Rule], Part]]:
        """The rules that each part suggests, with the part that is to judge them.

        A rule that holds evenly over time cannot have picked out bad days. It needs only new units,
        and so gets half of the rows where the others get a quarter.
        """
        quartered = len(self.parts) == 4
        for parts in [self.parts, self._halves] if quartered else [self.parts]:
            for part, judge in zip(parts, reversed(parts), strict=True):
                rules = part.propose(goals)
                if quartered:
                    rules = [rule for rule in rules if part.is_even(rule) == (len(parts) == 2)]
                yield rules, judge

    @cached_property
    def _half(self) -> Array:
        return self.design.bucket % BLOCKS % 2

    @cached_property
    def _halves(self) -> list[Part]:
        return self._dealt(self._half, 2)

    def _dealt(self, places: Array, parts: int) -> list[Part]:
        return [self._part(np.flatnonzero(places == at), self.dataset.count) for at in range(parts)]

    def _part(self, rows: Array, count: Array | None) -> Part:
        design = self.design.take(rows)
        if (timed := design.dependence) is not None:
            place = (np.bincount(timed.moment, minlength=1) > 0).cumsum()
            closed = {"moment": place[timed.moment] - 1, "moments": int(place[-1])}
            design = replace(design, dependence=replace(timed, **closed))
        return Part(self.scales, rows, replace(self.dataset, count=count).take(rows), design)


def slicing_sample(evaluation: Evaluation) -> Sample:
    """Call it through `evaluation.once`."""
    features, leaks = evaluation.once(binned_features), evaluation.once(leaking_columns)
    dataset, design = evaluation.once(binned_rows)
    honest = [feature for name, feature in features.usable.items() if name not in leaks]
    terms, traits = bin_terms(dataset.content, dataset.unit), bin_traits(dataset.content)
    scales = [Scale(feature) for feature in (*honest, *terms, *traits.values())]
    return Sample(features.rows, dataset, design, scales, evaluation.options.seed)
