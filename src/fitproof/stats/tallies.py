"""Rows reduce in one pass to small, additive tallies.

A `Tally` says how to reduce. What it collects is a plain array of shape (groups, blocks, ...), so
that sums and differences of such arrays are the tallies of other sets of rows. Arrays may be added
only when the same fitted tally collected them, which merging.py enforces.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from fitproof.parallel import in_parallel
from fitproof.stats.arrays import bincount, bucket, compressed, divide, highest
from fitproof.stats.rows import EXPOSURE, Array, Groups, Rows, take, weighted

Term: TypeAlias = Callable[[Rows], Array]


@dataclass(frozen=True, eq=False)
class Cells:
    """Where each row is tallied: under its group, in one of `width` blocks."""

    groups: Groups
    blocks: Array | None = None
    width: int = 1

    @cached_property
    def index(self) -> Array:
        if self.blocks is None:
            return self.groups.codes.astype(np.intp, copy=False)
        if len(self.groups) == 1:
            return self.blocks.astype(np.intp, copy=False)
        return self.groups.codes * np.intp(self.width) + self.blocks

    @cached_property
    def sizes(self) -> Array:
        """The number of rows in each cell."""
        return self._count(self.index, None, 1)[..., 0]

    def take(self, index: Array | slice) -> "Cells":
        return Cells(self.groups.take(index), take(self.blocks, index), self.width)

    def sum(self, values: Array | None) -> Array:
        """Sums of shape (groups, blocks). Without values, each row counts as 1."""
        return self.sizes if values is None else self._count(self.index, values, 1)[..., 0]

    def histogram(self, bins: Array, size: int, values: Array | None) -> Array:
        """Sums of shape (groups, blocks, size), each row under its entry in `bins`."""
        index = self.index * size
        index += bins
        return self._count(index, values, size)

    def _count(self, index: Array, values: Array | None, size: int) -> Array:
        sums = bincount(index, values, len(self.groups) * self.width * size)
        return sums.astype(float, copy=False).reshape(len(self.groups), self.width, size)


class Tally(ABC):
    additive: ClassVar[bool] = True  # its sum over batches holds even where they split a unit

    def fitted(self, rows: Rows, groups: Groups) -> Self:
        """This tally with whatever it takes from the data, such as bin edges, fixed."""
        return self

    @abstractmethod
    def collect(self, rows: Rows, cells: Cells) -> Array: ...

    def total(self, rows: Rows, groups: Groups | None = None) -> Array:
        """One tally per group, without blocks."""
        groups = groups or Groups.whole(len(rows))
        return self.fitted(rows, groups).collect(rows, Cells(groups))[:, 0]


@dataclass(frozen=True)
class Classes(Tally):
    """Cells of shape (classes,): the weight of each outcome."""

    def collect(self, rows: Rows, cells: Cells) -> Array:
        return cells.histogram(rows.target, len(rows.classes), rows.weight)


@dataclass(frozen=True)
class Sums(Tally):
    """Cells of shape (1 + terms,): the total weight, then the weighted sum of each term."""

    terms: tuple[Term, ...]

    def collect(self, rows: Rows, cells: Cells) -> Array:
        sums = (cells.sum(weighted(term(rows), rows.weight)) for term in self.terms)
        return np.stack([cells.sum(rows.weight), *sums], axis=-1)


@dataclass(frozen=True)
class Spread(Tally):
    """Cells of (weight, squared error, offset, squared offset).

    Offsets run from a centre of the group's own to the target, so no digits are lost to a large
    mean, and a constant target has a variance of exactly zero.
    """

    centres: Array | None = field(default=None, compare=False)

    def fitted(self, rows: Rows, groups: Groups) -> Self:
        centres = np.zeros(len(groups))
        centres[groups.codes] = rows.target  # any of the group's own values will do
        return replace(self, centres=centres)

    def collect(self, rows: Rows, cells: Cells) -> Array:
        offset = rows.target - take(self.centres, cells.groups.codes)
        terms = ((rows.prediction - rows.target) ** 2, offset, offset**2)
        sums = (cells.sum(weighted(term, rows.weight)) for term in terms)
        return np.stack([cells.sum(rows.weight), *sums], axis=-1)


@dataclass(frozen=True)
class Confusion(Tally):
    """Cells of shape (classes, 4): true and false positives, false and true negatives.

    Each class is set against the rest, which is all that the metrics need, and stays small where
    a full confusion matrix would not. `pooled` adds the classes up, for micro averages.
    """

    pooled: bool = False

    def collect(self, rows: Rows, cells: Cells) -> Array:
        classes = len(rows.classes)
        if rows.target.ndim == 2:  # a column of 0 and 1 for each class
            outcomes = (2 * rows.target + rows.prediction).T
            counts = np.stack([cells.histogram(each, 4, rows.weight) for each in outcomes], axis=-2)
            counts = counts[..., [3, 1, 2, 0]]
        elif classes == 2:
            outcome = 2 * rows.target.astype(np.int8) + rows.prediction.astype(np.int8)
            counts = cells.histogram(outcome, 4, rows.weight)[..., [[0, 2, 1, 3], [3, 1, 2, 0]]]
        else:
            wrong = np.intp(classes) * (rows.target != rows.prediction)
            actual = cells.histogram(wrong + rows.target, 2 * classes, rows.weight)
            called = cells.histogram(wrong + rows.prediction, 2 * classes, rows.weight)
            tp, fp, fn = actual[..., :classes], called[..., classes:], actual[..., classes:]
            total = actual.sum(-1, keepdims=True)
            tn = total - tp - fp - fn
            counts = np.stack([tp, fp, fn, np.where(tn > 1e-13 * total, tn, 0)], axis=-1)
        return counts.sum(-2, keepdims=True) if self.pooled else counts

    @staticmethod
    def support(tally: Array) -> Array:
        return tally[..., 0] + tally[..., 2]

    @staticmethod
    def guessed(tally: Array) -> Array:
        """The tally expected of someone who draws labels at random, as often as they occur."""
        actual, rest = Confusion.support(tally), tally[..., 1] + tally[..., 3]
        share = divide(actual, actual + rest)
        return np.stack(
            [actual * share, rest * share, actual * (1 - share), rest * (1 - share)], -1
        )


@dataclass(frozen=True)
class Ranking(Tally):
    """Cells of shape (classes, 2, bins): negatives and positives by rising score.

    A binary task has one class here. `pooled` ranks all classes' scores together. Binned tallies
    serve intervals and merging; `exact` gives one that loses nothing.
    """

    pooled: bool = False
    bins: int = 96
    lossless: bool = False  # the bins are known to lose nothing, so `exact` is not needed
    edges: tuple[Array, ...] = field(default=(), compare=False)

    def fitted(self, rows: Rows, groups: Groups) -> Self:
        """Edges follow each side's own scores, so that rare events keep their detail."""
        shown = rows.take(slice(None, None, 1 + len(rows) // 20_000))
        edges = []
        for (score, positive), (few, few_positive) in zip(
            self._problems(rows), self._problems(shown), strict=True
        ):
            positives = few[few_positive] if few_positive.sum() > 500 else score[positive]
            third = self.bins // 3
            cuts = (_cuts(positives, 2 * third), _cuts(few[~few_positive], third - 1))
            edges.append(np.unique(np.concatenate(cuts)))
        return replace(self, edges=tuple(edges))

    def collect(self, rows: Rows, cells: Cells) -> Array:
        def count(problem: tuple[tuple[Array, Array], Array]) -> Array:
            (score, positive), edges = problem
            bins = self._bins(score, edges)
            bins += positive * np.int32(self.bins)
            columns = bins.reshape(-1, len(rows))
            return reduce(np.add, (cells.histogram(c, 2 * self.bins, rows.weight) for c in columns))

        counts = in_parallel(count, zip(self._problems(rows), self.edges, strict=True), len(rows))
        return np.stack(counts, axis=2).reshape(len(cells.groups), cells.width, -1, 2, self.bins)

    def exact(self, rows: Rows) -> Array:
        """A tally of shape (classes, 2, bins) with a bin at, and one between, positives' scores."""
        weight = rows.weight
        if self.pooled and weight is not None:
            weight = np.tile(weight, len(rows.classes))
        tallies = in_parallel(lambda each: _ranked(*each, weight), self._problems(rows), len(rows))
        if len(tallies) == 1:
            return tallies[0][None]
        padded = np.zeros((len(tallies), 2, max(tally.shape[1] for tally in tallies)))
        for row, tally in zip(padded, tallies, strict=True):
            row[:, : tally.shape[1]] = tally
        return padded

    @staticmethod
    def support(tally: Array) -> Array:
        return tally[..., 1, :].sum(-1)

    def _bins(self, score: Array, edges: Array) -> Array:
        return bucket(score, edges)

    def _problems(self, rows: Rows) -> list[tuple[Array, Array]]:
        """Each ranking problem's scores, and which of them belong to positives."""
        assert rows.score is not None
        if rows.score.ndim == 1:
            return [(rows.score, rows.target == 1)]
        if rows.target.ndim == 2:
            positive = rows.target.T == 1
        else:
            positive = np.arange(rows.score.shape[1])[:, None] == rows.target
        if self.pooled:
            return [(rows.score.T.ravel(), positive.ravel())]
        return list(zip(rows.score.T, positive, strict=True))


@dataclass(frozen=True)
class Lorenz(Ranking):
    """Cells of shape (2, 2, bins): weight and total outcome, by rising prediction and then by
    rising outcome. Given an exposure, both are rates and it is the weight."""

    def collect(self, rows: Rows, cells: Cells) -> Array:
        orders = zip(self._problems(rows), self.edges, strict=True)
        sides, placed = self._sides(rows), (self._bins(v, edges) for (v, _), edges in orders)
        counts = [[cells.histogram(bins, self.bins, side) for side in sides] for bins in placed]
        return np.moveaxis(np.array(counts), (0, 1), (2, 3))

    def exact(self, rows: Rows) -> Array:
        sides = self._sides(rows)
        ranks = (np.unique(values, return_inverse=True)[1] for values, _ in self._problems(rows))
        size = max(len(rows), 1)
        return np.array([[np.bincount(rank, side, size) for side in sides] for rank in ranks])

    def _problems(self, rows: Rows) -> list[tuple[Array, Array]]:
        rates = rows.per_exposure()
        kind = np.float32 if EXPOSURE in rows.extra else float  # division must not break ties
        orders = (rates.prediction, rates.target)
        return [(values.astype(kind).astype(float), rows.target > 0) for values in orders]

    def _sides(self, rows: Rows) -> tuple[Array | None, Array]:
        outcome = np.where(rows.target < 0, np.nan, rows.target)
        return rows.per_exposure().weight, weighted(outcome, rows.weight)


@dataclass(frozen=True)
class Reliability(Tally):
    """Cells of shape (2, 10): weight, and confidence minus outcome, by tenths of confidence.

    Confidence is the positive class's probability, or the likeliest class's among several.
    """

    def collect(self, rows: Rows, cells: Cells) -> Array:
        assert rows.score is not None
        if rows.score.ndim == 1:
            confidence, right = rows.score, rows.target
        else:
            confidence, right = rows.score.max(1), highest(rows.score) == rows.target
        bins = (confidence * 10).astype(np.int8).clip(max=9)
        gap = weighted(confidence - right, rows.weight)
        return np.stack([cells.histogram(bins, 10, values) for values in (rows.weight, gap)], -2)


def _cuts(values: Array, most: int) -> Array:
    ordered = np.sort(values)
    return ordered[np.arange(most) * len(ordered) // most] if len(ordered) else ordered


def _ranked(score: Array, positive: Array, weight: Array | None) -> Array:
    def ladder(side: Array) -> tuple[Array, Array | None]:
        """One side's scores in order, and any weight that lies below each position."""
        values = compressed(score, side)
        if weight is None:
            values.sort()
            return values, None
        order = np.argsort(values)
        return values[order], np.concatenate([[0], compressed(weight, side)[order].cumsum()])

    def lying_below(positions: Any, ladder: Array | None) -> Array:
        return positions if ladder is None else ladder[positions]

    (negatives, below), (positives, positive_weight) = in_parallel(
        ladder, (~positive, positive), len(score) // 10
    )
    rises = np.ones(len(positives) + 1, bool)
    np.not_equal(positives[1:], positives[:-1], out=rises[1:-1])
    levels = positives if rises.all() else positives[rises[:-1]]
    before, total = np.searchsorted(negatives, levels), lying_below(len(negatives), below)
    tied = np.flatnonzero(negatives.take(before, mode="clip") == levels) if total else before[:0]
    through = np.searchsorted(negatives, levels[tied], "right")
    del negatives, positives, levels  # the tally is as large again
    tally = np.zeros((2, 2 * len(before) + 1))
    ends = lying_below(np.flatnonzero(rises), positive_weight)
    np.subtract(ends[1:], ends[:-1], out=tally[1, 1::2])
    between, at = tally[0, ::2], tally[0, 1::2]
    at[tied] = lying_below(through, below) - lying_below(before[tied], below)
    between[:-1], between[-1] = lying_below(before, below), total
    before[tied] = through
    between[1:] -= lying_below(before, below)
    return tally
