"""How well the highest predictions gather the outcomes: Gini, KS, and metrics at a capacity."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fitproof.stats.arrays import divide, quantiles
from fitproof.stats.metrics.declaration import POSITIVE, Declaration, Family, Metric, minority
from fitproof.stats.metrics.scores import roc_auc, roc_auc_binning
from fitproof.stats.rows import Array, Groups, Rows, take
from fitproof.stats.tallies import Cells, Confusion, Lorenz, Ranking

_ONE_SIDE = "there are no positive rows, or no negative ones"
_CAPACITY = r"@([1-9]\d*|100%|(?:[1-9]\d?(?:\.\d+)?|0\.\d*[1-9]\d*)%)"
_DEPTHS = np.append(1, 0.75 ** np.arange(-3, 25))  # of a capacity: itself, then from more to less


def gini(ranked: Array) -> Array:
    """Twice the area between the diagonal and the curve of one side's share against the other's."""
    excess = 2 * roc_auc(ranked) - 1
    return np.where(np.abs(excess) < 1e-14, 0, excess)  # a constant scores exactly 0


def ks(ranked: Array) -> Array:
    """One-sided, so that scores which run the wrong way earn nothing."""
    below = divide(ranked.cumsum(-1), ranked.sum(-1, keepdims=True))
    gap = (below[..., 0, :] - below[..., 1, :]).max(-1)[..., 0]
    return np.where(gap < 1e-14, 0, gap)


def _ks_binning(ranked: Array, mixed: Array) -> Array:
    return divide(ranked * mixed, ranked.sum(-1, keepdims=True)).min(-2).max(-1)


@dataclass(frozen=True)
class Top(Ranking):
    """A ranking whose bins crowd around a capacity in each group: a count, or a share of rows."""

    bins: int = len(_DEPTHS) + 3
    capacity: float = 1.0
    is_count: bool = False

    def taken(self, mass: Array) -> Array:
        """How much of this many rows there is room for."""
        return np.minimum(self.capacity, mass) if self.is_count else self.capacity * mass

    def fitted(self, rows: Rows, groups: Groups) -> Self:
        assert rows.score is not None
        mass, edges = groups.sum(rows.weight), []
        for share, members in zip(divide(self.taken(mass), mass), groups.members, strict=True):
            levels = 1 - np.fmin(share * _DEPTHS, 1)
            cuts = quantiles(rows.score[members], levels, take(rows.weight, members))
            ties = np.nextafter(cuts[[0, -1]], np.inf)  # which get bins of their own
            edges.append(np.sort(np.append(cuts, ties)))
        return replace(self, edges=tuple(edges))

    def collect(self, rows: Rows, cells: Cells) -> Array:
        assert rows.score is not None
        bins = (rows.target == 1) * self.bins
        for edges, members in zip(self.edges, cells.groups.members, strict=True):
            bins[members] += np.searchsorted(edges, rows.score[members], "right")
        counts = cells.histogram(bins, 2 * self.bins, rows.weight)
        return counts.reshape(*counts.shape[:2], 1, 2, self.bins)

    def caught(self, ranked: Array) -> Array:
        """The positives within the capacity. Tied rows share the room that is left."""
        sizes, room = self._room(ranked)
        return np.vecdot(ranked[..., 0, 1, ::-1], np.nan_to_num(divide(room, sizes)))

    def is_coarse(self, ranked: Array) -> Array:
        """Whether the bin at the capacity is too large to show how the rows within it vary."""
        sizes, room = self._room(ranked)
        return np.vecdot(room, np.nan_to_num(1 - divide(room, sizes))) > room.sum(-1) / 5

    def misplaced(self, ranked: Array, mixed: Array) -> Array:
        """The most by which the order within bins can change what is `caught`."""
        sizes, room = self._room(ranked)
        return (np.minimum(room, sizes - room) * mixed[::-1]).sum(-1)

    def _room(self, ranked: Array) -> tuple[Array, Array]:
        """From the highest bin down, its rows and how many of them are within the capacity."""
        sizes = ranked[..., 0, :, ::-1].sum(-2)
        through = sizes.cumsum(-1)
        return sizes, np.clip(self.taken(through[..., -1:]) - (through - sizes), 0, sizes)


def varies_with_size(metric: Metric) -> bool:
    """Whether more rows of the same kind give another value."""
    return isinstance(metric.tally, Top) and metric.tally.is_count


def _at_capacity(name: str, about: str, example: str, **traits: Any) -> Family:
    def build(capacity: str) -> Metric:
        is_count = not capacity.endswith("%")
        top = Top(
            capacity=float(capacity.rstrip("%")) / (1 if is_count else 100), is_count=is_count
        )

        def scale(ranked: Array) -> Array:
            mass, positives = ranked.sum((-1, -2, -3)), Ranking.support(ranked)[..., 0]
            by_chance = top.taken(mass) * divide(positives, mass)
            return {"precision": top.taken(mass), "recall": positives, "lift": by_chance}[name]

        def events(counts: Array) -> Array:
            return np.minimum(top.taken(Confusion.support(counts).sum(-1)), minority(counts))

        return Metric(
            f"{name}@{capacity}",
            f"{name.capitalize()}@{capacity}",
            about.format(f"the {capacity} {'' if is_count else 'of '}rows that score highest"),
            top,
            lambda ranked: divide(top.caught(ranked), scale(ranked)),
            needs="score",
            default=False,
            events=events,
            binning=lambda ranked, mixed: divide(top.misplaced(ranked, mixed), scale(ranked))[
                :, None
            ],
            **traits,
        )

    return Family(f"{name}@{example}", name + _CAPACITY, build)


OF_SCORES: list[Declaration] = [
    Metric(
        "gini",
        "Gini",
        "how well predictions sort the outcomes: twice the ROC AUC, less 1",
        Ranking(),
        lambda ranked: gini(ranked)[..., 0],
        range=(-1, 1),
        needs="score",
        undefined=_ONE_SIDE,
        default=False,
        events=minority,
        binning=lambda ranked, mixed: 2 * roc_auc_binning(ranked, mixed),
    ),
    Metric(
        "ks",
        "KS",
        "the most by which the share of positives above a threshold exceeds that of negatives",
        Ranking(),
        ks,
        needs="score",
        undefined=_ONE_SIDE,
        default=False,
        events=minority,
        binning=_ks_binning,
    ),
    _at_capacity("precision", "among {}, the share that are positive", "5%"),
    _at_capacity(
        "recall",
        "the share of all positives that are among {}",
        "5%",
        undefined="no row is positive",
    ),
    _at_capacity(
        "lift",
        "how many times more positives are among {} than chance would put there",
        "10%",
        range=POSITIVE,
        undefined="no row is positive",
    ),
]


def _normalised(lorenz: Array) -> Array:
    return divide(gini(lorenz)[..., 0], gini(lorenz)[..., 1])


def _normalised_binning(lorenz: Array, mixed: Array) -> Array:
    error = 2 * roc_auc_binning(lorenz, mixed).sum(-1, keepdims=True)
    return divide(error, gini(lorenz)[..., 1:])


OF_AMOUNTS = [
    Metric(
        "gini",
        "Gini",
        "how well predictions sort the outcomes: twice the area between Lorenz curve and diagonal",
        Lorenz(),
        lambda lorenz: gini(lorenz)[..., 0],
        range=(-1, 1),
        undefined="an outcome is below 0, or all are 0",
        default=False,
        binning=lambda lorenz, mixed: 2 * roc_auc_binning(lorenz, mixed)[..., :1],
    ),
    Metric(
        "gini_normalised",
        "Normalised Gini",
        "the Gini over that of sorting by the outcomes themselves",
        Lorenz(),
        _normalised,
        range=(-1, 1),
        undefined="an outcome is below 0, or all are the same",
        default=False,
        binning=_normalised_binning,
    ),
]
