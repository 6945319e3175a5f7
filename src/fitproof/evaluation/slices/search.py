"""Propose the rules under which some per-row value is highest. Nothing here is a test.

A rule's score is its squared z statistic against the other rows. Each round takes the best single
condition, tries a second one inside it, and then removes the excess that the rule explains, so
that the next round finds something else and not a near-copy.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from fitproof.evaluation.slices.rules import Condition, Rule, Scale
from fitproof.stats.rows import Array, take, weighted

FEWEST_ROWS = 15
_SMALLEST_SHARE, _LARGEST_SHARE = 0.002, 0.6
_MOST_FEATURES = 40
_WORTH_A_LOOK, _WORTH_A_TEST = 2.0**2, 3.0**2
_BOUND_COST = 0.93  # a rule's score is discounted by this for each further bound
_PAIR_COST = 0.8  # and by this for a second feature
_LUCK = 8  # about what the best of many useless second conditions adds to a score


@dataclass(frozen=True, eq=False)
class Search:
    """Some `rows` of the binned features."""

    scales: Sequence[Scale]
    rows: Array
    weight: Array | None

    def propose(self, values: Array, rounds: int, pairs: bool) -> Iterator[Rule]:
        centred = values - np.average(values, weights=self.weight)
        if spread := np.sqrt(np.average(centred**2, weights=self.weight)):
            residual = weighted(centred / spread, self.weight)
            yield from _rounds(self._promising(residual), residual, rounds, pairs)

    @cached_property
    def _whole(self) -> "_Grid":
        return _Grid(self.scales, self.rows, self.weight)

    def _promising(self, residual: Array) -> "_Grid":
        """The features with the best single conditions."""
        grid = self._whole
        if len(self.scales) <= _MOST_FEATURES:
            return grid
        best = np.maximum.reduceat(grid.scores(grid.sums(residual), grid.sizes), grid.firsts[:-1])
        chosen = np.sort(np.argsort(-best, kind="stable")[:_MOST_FEATURES])
        return _Grid([self.scales[at] for at in chosen], self.rows, self.weight)


class _Grid:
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
        self.sizes = self.sums(weight)

    def sums(
        self, values: Array | None, within: Array | slice = slice(None), only: int | None = None
    ) -> Array:
        """The sum of `values`, or the count, under each condition of all features or `only` one."""
        values, totals = take(values, within), np.zeros(self.offsets[-1] + 1)
        for at in range(len(self.bins)) if only is None else [only]:
            start, stop = self.offsets[at : at + 2].tolist()
            totals[start + 1 : stop + 1] = np.bincount(self.bins[at][within], values, stop - start)
        running = totals.cumsum()
        own = self.of(only)
        return running[self.stops[own]] - running[self.starts[own]]

    def scores(self, sums: Array, sizes: Array, only: int | None = None) -> Array:
        least = max(FEWEST_ROWS, _SMALLEST_SHARE * self.total)
        fits = (sizes >= least) & (sizes <= _LARGEST_SHARE * self.total) & (sums > 0)
        variance = np.maximum(sizes * (1 - sizes / self.total), 1)
        return sums**2 / variance * self.discount[self.of(only)] * fits

    def of(self, feature: int | None) -> slice:
        return slice(None) if feature is None else slice(*self.firsts[feature : feature + 2])

    def condition(self, at: int) -> Condition:
        offset = self.offsets[self.owner[at]]
        return Condition(
            self.scales[self.owner[at]], int(self.starts[at] - offset), int(self.stops[at] - offset)
        )

    def members(self, *conditions: int) -> Array:
        held = [self.condition(at).holds(self.bins[self.owner[at]]) for at in conditions]
        return np.flatnonzero(np.logical_and.reduce(held))


def _rounds(grid: _Grid, residual: Array, rounds: int, pairs: bool) -> Iterator[Rule]:
    sums = grid.sums(residual)
    for _ in range(rounds):
        scores = grid.scores(sums, grid.sizes)
        chosen, score = [int(scores.argmax())], scores.max()
        if score < _WORTH_A_LOOK:
            return
        inside = grid.members(*chosen)
        sizes = grid.sums(grid.weight, inside)
        if pairs and len(grid.scales) > 1:
            pair, paired = _best_pair(grid, residual, chosen[0], grid.sums(residual, inside), sizes)
            if paired * _PAIR_COST - _LUCK > score:
                if score > max(paired / 2, _WORTH_A_TEST):  # a close call: offer both
                    yield Rule((grid.condition(chosen[0]),))
                chosen, score, inside = pair, paired, grid.members(*pair)
                sizes = grid.sums(grid.weight, inside)
        if score >= _WORTH_A_TEST:
            yield Rule(tuple(map(grid.condition, sorted(chosen))))
        size = sizes[chosen[0]]
        drop = residual[inside].sum() / size / (1 - size / grid.total)
        residual = residual + weighted(
            np.full(len(residual), drop * size / grid.total), grid.weight
        )
        residual[inside] -= weighted(np.full(len(inside), drop), take(grid.weight, inside))
        sums = sums + drop * (grid.sizes * size / grid.total - sizes)


def _best_pair(
    grid: _Grid, residual: Array, first: int, sums: Array, sizes: Array
) -> tuple[list[int], float]:
    """The best second condition inside the first, and then each refitted inside the other."""
    scores = grid.scores(sums, sizes)
    scores[grid.of(grid.owner[first])] = 0
    pair, score = [first, int(scores.argmax())], scores.max()
    for _ in range(2 if score else 0):
        feature, inside = grid.owner[pair[0]], grid.members(pair[1])
        sums, sizes = (grid.sums(values, inside, feature) for values in (residual, grid.weight))
        scores = grid.scores(sums, sizes, feature)
        pair = [pair[1], int(grid.firsts[feature] + scores.argmax())]
        score = scores.max() * grid.discount[pair[0]]
    return pair, score


@cache
def _runs(named: int, ordered: bool) -> tuple[Array, Array, Array]:
    """The starts, stops and discounts of one feature's conditions. The last is "missing"."""
    starts, stops = np.arange(named), np.arange(named) + 1
    if ordered:
        starts, stops = np.triu_indices(named + 1, 1)
    discount = np.where(ordered & (starts > 0) & (stops < named), _BOUND_COST, 1)
    return np.append(starts, named), np.append(stops, named + 1), np.append(discount, 1)
