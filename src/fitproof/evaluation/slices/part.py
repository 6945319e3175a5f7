"""A part of the rows, which proposes rules of its own and judges those of another part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.engine.design import Design
from fitproof.engine.means import means
from fitproof.evaluation.slices.rules import Rule, Scale
from fitproof.evaluation.slices.search import Search
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array, weighted

_TIME_BLOCKS = 32
_EVEN = 0.1  # a rule is spread evenly over time if the blocks explain less of it than this
_HOPELESS = 2  # a z score, row by row, at which no test over blocks needs to be made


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
            looks = [(self._within_time(own), rounds) for own, rounds in looks] + [(looks[0][0], 1)]
        found = (rule for look in looks for rule in self._search.propose(*look, pairs=True))
        return list(dict.fromkeys(found))

    def sides(self, rule: Rule, values: Array) -> Array:
        return sides(rule.sampled[self.rows], values[self.rows], self.weight)

    def p_values(self, claims: Sequence[tuple[Rule, Array]]) -> Array:
        """For each claim that values are higher inside a rule than outside, a one-sided p-value.

        The test is of their covariance, whose error is taken about no effect, so that an excess
        that comes from a few units or days counts for little however large it is.
        """
        tests: dict[Design, dict[str, Array]] = {}
        found = np.ones(len(claims))
        for at, (rule, values) in enumerate(claims):
            if self.z_score(rule, values) > _HOPELESS:
                found[at] = 0
                for design in self._designs_for(rule):
                    tests.setdefault(design, {})[str(at)] = self._product(rule, values)
        for design, series in tests.items():
            table = means(self.dataset, design, series)
            value, error, dof = table.select("value", "error", "dof").to_numpy().T
            p = np.where(error > 0, p_value(value, error, dof) / 2, 1)
            np.maximum.at(found, list(map(int, series)), p)
        return found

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
        return [self._over_time_blocks, *[self._over_units] * bool(self.design.unit)]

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
        inside, own = (
            each - np.average(each, weights=self.weight)
            for each in (rule.sampled[self.rows], values[self.rows])
        )
        return inside * own


def sides(inside: Array, values: Array, weight: Array | None) -> Array:
    """The mean of the values outside and inside. A side without rows has NaN."""
    mass = inside * (1.0 if weight is None else weight)
    whole = (values.sum(), len(values)) if weight is None else (values @ weight, weight.sum())
    total, size = values @ mass, mass.sum()
    return divide([whole[0] - total, total], [whole[1] - size, size])
