"""A slice is a rule of one or two conditions. This proposes rules, and tests none.

A rule's score is its squared z statistic against the other rows. Each round takes the best single
condition, tries a second one inside it, and then removes the excess that the rule explains, so
that the next round finds something else and not a near-copy.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from fitproof.data.content import words
from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import Feature
from fitproof.data.features.values import as_floats
from fitproof.data.personal import public_label
from fitproof.stats.rows import Array, take, weighted

_MOST_LEVELS = 250

FEWEST_ROWS = 15
_SMALLEST_SHARE, _LARGEST_SHARE = 0.002, 0.6
_MOST_FEATURES = 40
_LEAST_TO_REFINE, _LEAST_TO_TEST = 2.0**2, 3.0**2
_BOUND_COST = 0.93  # a rule's score is discounted by this for each further bound
_PAIR_COST = 0.8  # and by this for a second feature
_LUCK = 8  # about what the best of many useless second conditions adds to a score


@dataclass(frozen=True, eq=False)
class Scale:
    """A feature as rules see it: `named` bins, then the missing one, then one that no rule uses."""

    feature: Feature

    @cached_property
    def named(self) -> int:
        if (levels := self.feature.levels) is not None:
            return min(len(levels), _MOST_LEVELS)
        return self.feature.named

    @cached_property
    def codes(self) -> Array:
        if self.feature.levels is None:
            return self.feature.codes
        level = self.feature.values
        bins = np.where(level < self.named, level, self.named + 1)
        return np.where(level < 0, self.named, bins).astype(np.uint8)

    def explains(self, signals: Sequence[Array], rows: Array | slice = slice(None)) -> float:
        """How much standardised signals differ between the bins, as a z score."""
        codes = self.feature.codes[rows].astype(np.intp)
        sizes = np.bincount(codes)
        between = sum((np.bincount(codes, s) ** 2 / sizes.clip(min=1)).sum() for s in signals)
        dof = len(signals) * np.count_nonzero(sizes)
        return float((between - dof) / np.sqrt(2 * dof))


@dataclass(frozen=True)
class Condition:
    """The bins from `start` up to, but not including, `stop`."""

    scale: Scale
    start: int
    stop: int

    def holds(self, codes: Array) -> Array:
        return (codes >= self.start) & (codes < self.stop)

    def holds_in(self, dataset: Dataset) -> Array:
        """The same for any rows, whether they were binned or not."""
        feature = self.scale.feature
        if feature.term:
            name, term = feature.term
            return self.holds(words.holds(dataset.content.texts[name], term))
        column = dataset.described[feature.name]
        if self.start == self.scale.named:
            return column.is_null().to_numpy()
        if feature.levels is not None:
            return column.cast(pl.String).eq_missing(feature.levels[self.start]).to_numpy()
        values, (low, high) = as_floats(column), self._ends
        below = values < high if feature.points is None and high < np.inf else values <= high
        return (values >= low) & below

    def __str__(self) -> str:
        feature = self.scale.feature
        if feature.term:
            return words.claim(*feature.term, held=bool(self.start))
        if self.start == self.scale.named:
            return f"{feature.name} is missing"
        if feature.levels is not None:
            level = public_label(feature.levels[self.start], feature.personal, self.start)
            return f"{feature.name} = {level}"
        (low, high), show = self._ends, feature.show
        if low == high:
            return f"{feature.name} = {feature.labels[self.start]}"
        if high == np.inf:
            return f"{feature.name} >= {show(low)}"
        upper = f"{feature.name} {'<' if feature.points is None else '<='} {show(high)}"
        return upper if low == -np.inf else f"{show(low)} <= {upper}"

    @property
    def _ends(self) -> tuple[float, float]:
        """The lower end is included, and so is the upper one where the bins are single values."""
        edges, points = self.scale.feature.edges, self.scale.feature.points
        assert edges is not None
        if points is not None and self.stop - self.start == 1:
            return points[self.start], points[self.start]
        uppers = edges if points is None else points
        low = edges[self.start - 1] if self.start else -np.inf
        return low, uppers[self.stop - 1] if self.stop < self.scale.named else np.inf


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]

    @cached_property
    def sampled(self) -> Array:
        """Which of the binned rows it holds for."""
        return np.logical_and.reduce([each.holds(each.scale.codes) for each in self.conditions])

    def holds_in(self, dataset: Dataset) -> Array:
        return np.logical_and.reduce([each.holds_in(dataset) for each in self.conditions])

    def joined(self, other: "Rule") -> "Rule | None":
        """Both as one, if they are ranges of the same feature that meet."""
        low, high, *more = sorted(self.conditions + other.conditions, key=lambda each: each.start)
        meet = low.scale is high.scale and high.start <= low.stop and high.start < low.scale.named
        if more or not (meet and low.scale.feature.ordered):
            return None
        return Rule((Condition(low.scale, low.start, max(low.stop, high.stop)),))

    @property
    def columns(self) -> list[str]:
        return [each.scale.feature.name for each in self.conditions]

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))


class Search:
    """Some rows' bins, numbered on through all features, and every condition as a run of them."""

    def __init__(self, scales: Sequence[Scale], rows: Array, weight: Array | None) -> None:
        self.scales, self.rows, self.weight = scales, rows, weight
        self.offsets = np.cumsum([0, *(scale.named + 2 for scale in scales)])
        self.bins = [scale.codes.take(rows) for scale in scales]
        runs = [_runs(scale.named, scale.feature.ordered) for scale in scales]
        self.firsts = np.cumsum([0, *(len(starts) for starts, _, _ in runs)])
        self.owner = np.repeat(np.arange(len(scales)), np.diff(self.firsts))
        starts, stops, self.discount = map(np.concatenate, zip(*runs, strict=True))
        self.starts, self.stops = (ends + self.offsets[self.owner] for ends in (starts, stops))
        self.total = len(rows) if weight is None else weight.sum()
        self.sizes = self._sums(weight)

    def propose(self, values: Array, rounds: int, pairs: bool) -> Iterable[Rule]:
        """Rules under which the values are high, from the features with the best conditions."""
        centred = values - np.average(values, weights=self.weight)
        if not (spread := np.sqrt(np.average(centred**2, weights=self.weight))):
            return ()
        residual, search = weighted(centred / spread, self.weight), self
        if len(self.scales) > _MOST_FEATURES:
            scores = self._scores(self._sums(residual), self.sizes)
            best = np.maximum.reduceat(scores, self.firsts[:-1])
            chosen = np.sort(np.argsort(-best, kind="stable")[:_MOST_FEATURES])
            search = Search([self.scales[at] for at in chosen], self.rows, self.weight)
        return search._rounds(residual, rounds, pairs)

    def _rounds(self, residual: Array, rounds: int, pairs: bool) -> Iterator[Rule]:
        sums = self._sums(residual)
        for _ in range(rounds):
            scores = self._scores(sums, self.sizes)
            chosen, score = [int(scores.argmax())], scores.max()
            if score < _LEAST_TO_REFINE:
                return
            inside = self._members(*chosen)
            sizes = self._sums(self.weight, inside)
            if pairs and len(self.scales) > 1:
                pair, paired = self._best_pair(residual, chosen[0], inside, sizes)
                if paired * _PAIR_COST - _LUCK > score:
                    if score > max(paired / 2, _LEAST_TO_TEST):  # a close call: offer both
                        yield Rule((self._condition(chosen[0]),))
                    chosen, score, inside = pair, paired, self._members(*pair)
                    sizes = self._sums(self.weight, inside)
            if score >= _LEAST_TO_TEST:
                yield Rule(tuple(map(self._condition, sorted(chosen))))
            share = sizes[chosen[0]] / self.total
            slope = residual[inside].sum() / sizes[chosen[0]] / (1 - share)
            shift = np.full(len(residual), slope * share)
            shift[inside] -= slope
            residual = residual + weighted(shift, self.weight)
            sums = sums + slope * (self.sizes * share - sizes)

    def _best_pair(
        self, residual: Array, first: int, inside: Array, sizes: Array
    ) -> tuple[list[int], float]:
        """The best second condition inside the first, and then each refitted inside the other."""
        scores = self._scores(self._sums(residual, inside), sizes)
        scores[self._conditions_of(self.owner[first])] = 0
        pair, score = [first, int(scores.argmax())], scores.max()
        for _ in range(2 if score else 0):
            feature, inside = self.owner[pair[0]], self._members(pair[1])
            sums, sizes = (self._sums(each, inside, feature) for each in (residual, self.weight))
            scores = self._scores(sums, sizes, feature)
            pair = [pair[1], int(self.firsts[feature] + scores.argmax())]
            score = scores.max() * self.discount[pair[0]]
        return pair, score

    def _sums(
        self, values: Array | None, within: Array | slice = slice(None), only: int | None = None
    ) -> Array:
        """The sum of `values`, or the count, under each condition of all features or `only` one."""
        values, totals = take(values, within), np.zeros(self.offsets[-1] + 1)
        for at in range(len(self.bins)) if only is None else [only]:
            start, stop = self.offsets[at : at + 2].tolist()
            totals[start + 1 : stop + 1] = np.bincount(self.bins[at][within], values, stop - start)
        running, conditions = totals.cumsum(), self._conditions_of(only)
        return running[self.stops[conditions]] - running[self.starts[conditions]]

    def _scores(self, sums: Array, sizes: Array, only: int | None = None) -> Array:
        least = max(FEWEST_ROWS, _SMALLEST_SHARE * self.total)
        fits = (sizes >= least) & (sizes <= _LARGEST_SHARE * self.total) & (sums > 0)
        variance = np.maximum(sizes * (1 - sizes / self.total), 1)
        return sums**2 / variance * self.discount[self._conditions_of(only)] * fits

    def _conditions_of(self, feature: int | None) -> slice:
        return slice(None) if feature is None else slice(*self.firsts[feature : feature + 2])

    def _condition(self, at: int) -> Condition:
        scale, offset = self.scales[self.owner[at]], self.offsets[self.owner[at]]
        return Condition(scale, int(self.starts[at] - offset), int(self.stops[at] - offset))

    def _members(self, *conditions: int) -> Array:
        held = [self._condition(at).holds(self.bins[self.owner[at]]) for at in conditions]
        return np.flatnonzero(np.logical_and.reduce(held))


@cache
def _runs(named: int, ordered: bool) -> tuple[Array, Array, Array]:
    """The starts, stops and discounts of one feature's conditions. The last is "missing"."""
    starts, stops = np.arange(named), np.arange(named) + 1
    if ordered:
        starts, stops = np.triu_indices(named + 1, 1)
    discount = np.where(ordered & (starts > 0) & (stops < named), _BOUND_COST, 1)
    return np.append(starts, named), np.append(stops, named + 1), np.append(discount, 1)
