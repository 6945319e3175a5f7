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
from fitproof.engine.standing import p_of
from fitproof.evaluation.leaks import leaking_columns
from fitproof.evaluation.slices.search import FEWEST_ROWS, Rule, Scale, Search
from fitproof.stats.arrays import dense_ranks, divide
from fitproof.stats.rows import Array, Groups

_TIME_BLOCKS = 32
_EVEN = 0.1  # a rule is spread evenly over time if the blocks explain less of it than this
_HOPELESS = 2  # a z score, row by row, at which no test over blocks needs to be made

_STRETCHES = 8  # of time, which the halves take in turn
_FEWEST_IN_PART = 4 * FEWEST_ROWS


class Part:
    """Some `rows` of the sample. Its methods take values for all of the sample's rows."""

    def __init__(self, sample: "Sample", rows: Array, count: Array | None) -> None:
        self.scales, self.rows, self.design = sample.scales, rows, sample.design.take(rows)
        self.dataset = data = replace(sample.dataset, count=count).take(rows)
        self.size = len(rows) if data.count is None else data.count.sum()
        self.weight = None if data.mass is None else data.mass * self.size / data.mass.sum()
        if timed := self.design.dependence:  # close the gaps that the other parts leave in time
            moments = dense_ranks(timed.moment.astype(np.int64))
            timed = replace(timed, moment=moments, moments=int(moments.max(initial=-1)) + 1)
            self.design = replace(self.design, dependence=timed)
            self.time_blocks = (moments * _TIME_BLOCKS // timed.moments).astype(np.int16)

    def propose(self, goals: Sequence[tuple[Array, int]]) -> list[Rule]:
        """Each goal is some values, and how many times to look for a rule that raises them.

        Bad days would draw the whole search to the features that follow the calendar, so those get
        one look, and the other looks are at what differs within a stretch of time.
        """
        looks = [(values[self.rows], rounds) for values, rounds in goals]
        if self.design.dependence and self.design.dependence.certain:
            within = [(self._within_time(values), rounds) for values, rounds in looks]
            looks = [*within, (looks[0][0], 1)]
        rules = (rule for look in looks for rule in self._search.propose(*look, pairs=True))
        return list(dict.fromkeys(rules))

    def sides(self, rule: Rule, values: Array) -> Array:
        return sides(rule.sampled[self.rows], values[self.rows], self.weight)

    def p_value(self, rule: Rule, values: Array) -> float:
        """The one-sided p-value of the claim that values are higher inside a rule than outside.

        The test is of their covariance, whose error is taken about no effect, so that an excess
        that comes from a few units or days counts for little however large it is.
        """
        if not self.z_score(rule, values) > _HOPELESS:
            return 1.0
        designs, series = [self.design], {"": self._product(rule, values)}
        if self.design.dependence and self.is_even(rule):  # slow swings lift both sides alike
            designs = [Design(self.time_blocks, "time blocks")]
            if self.design.unit:
                designs.append(replace(self.design, dependence=None))
        tests = (means(self.dataset, design, series).row(0, named=True) for design in designs)
        return max(p_of(test) / 2 if test["error"] else 1.0 for test in tests)

    def z_score(self, rule: Rule, values: Array) -> float:
        """The z score of the same claim, were the rows independent."""
        product = self._product(rule, values)
        mean, square = (np.average(v, weights=self.weight) for v in (product, product**2))
        return float(divide(mean, np.sqrt(square / self.size)))

    def is_even(self, rule: Rule) -> bool:
        """Whether a rule holds about as often at all times."""
        inside = rule.sampled[self.rows] * 1.0
        return bool(self._within_time(inside).var() > (1 - _EVEN) * inside.var())

    @cached_property
    def _search(self) -> Search:
        return Search(self.scales, self.rows, self.weight)

    def _within_time(self, values: Array) -> Array:
        blocks = Groups(self.time_blocks, ("",) * _TIME_BLOCKS)
        return values - blocks.mean(values, self.weight)[blocks.codes]

    def _product(self, rule: Rule, values: Array) -> Array:
        """Terms whose mean is the covariance of membership and the values."""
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
        count, timed = self.dataset.count, self.design.dependence
        if timed and timed.certain:
            turn = timed.moment * _STRETCHES // timed.moments % 2
            if self.design.unit:
                return self._dealt(2 * turn + self._half, 4)
            return self._dealt(turn, 2)
        if count is not None and self.design.unit is None:
            first = np.random.default_rng(self.seed).binomial(count.astype(np.int64), 0.5)
            return [Part(self, np.flatnonzero(n), n) for n in (first, count - first)]
        return self._dealt(self._half, 2)

    @cached_property
    def obstacle(self) -> str | None:
        """Why nothing could be confirmed here."""
        if not self.scales:
            return "there are no features to slice by"
        for part in self.parts:
            if part.size < _FEWEST_IN_PART:
                return "too few rows to confirm a slice"
            timed, units = part.design.dependence, np.count_nonzero(np.bincount(part.design.bucket))
            few_units = self.design.unit and units < FEWEST_BLOCKS
            if few_units or (timed and timed.moments < FEWEST_BLOCKS):
                return f"too few {self.design.describe()} to confirm a slice"
        return None

    def proposals(self, goals: Sequence[tuple[Array, int]]) -> Iterator[tuple[Rule, Part]]:
        """Each rule that a part suggests, with the part that is to judge it.

        A rule that holds evenly over time cannot have picked out bad days. It needs only new units,
        and so gets half of the rows where the others get a quarter.
        """
        quartered = len(self.parts) == 4
        for parts in [self.parts, self._dealt(self._half, 2)] if quartered else [self.parts]:
            for part, judge in zip(parts, reversed(parts), strict=True):
                for rule in part.propose(goals):
                    if not quartered or part.is_even(rule) == (len(parts) == 2):
                        yield rule, judge

    @cached_property
    def _half(self) -> Array:
        return self.design.bucket % BLOCKS % 2

    def _dealt(self, places: Array, parts: int) -> list[Part]:
        return [Part(self, np.flatnonzero(places == at), self.dataset.count) for at in range(parts)]


def slicing_sample(evaluation: Evaluation) -> Sample:
    """Call it through `evaluation.once`."""
    features, leaks = evaluation.once(binned_features), evaluation.once(leaking_columns)
    dataset, design = evaluation.once(binned_rows)
    honest = [feature for name, feature in features.usable.items() if name not in leaks]
    terms, traits = bin_terms(dataset.content, dataset.unit), bin_traits(dataset.content)
    scales = [Scale(feature) for feature in (*honest, *terms, *traits.values())]
    return Sample(features.rows, dataset, design, scales, evaluation.options.seed)
