"""Tallies of batches, which may be added only if they were collected alike.

Where rows cannot be sorted together, tallies in very fine bins stand in for them.
"""

from dataclasses import dataclass, field, fields, replace
from hashlib import sha256
from typing import Any, Self

import numpy as np

from fitproof.stats.arrays import bucket
from fitproof.stats.rows import Array, Groups, Rows, weighted
from fitproof.stats.tallies import Cells, Lorenz, Ranking, Tally

_MOST_BINS, _FEWEST_BINS = 2**17, 2**8
_BUDGET = 2**19  # bins of all groups and classes together


@dataclass(frozen=True)
class Spec:
    """What the cells of a tally mean."""

    kind: str
    fitted: str  # a digest of the bin edges, centres or terms
    classes: tuple[str, ...]  # in order, which also says which is the positive one
    groups: tuple[str, ...]
    blocks: int


@dataclass(frozen=True, eq=False)
class Tallied:
    spec: Spec
    cells: Array

    @classmethod
    def of(cls, tally: Tally, rows: Rows, cells: Cells) -> "Tallied":
        fitted = sha256(_as_bytes(tuple(vars(tally).values()))).hexdigest()
        spec = Spec(type(tally).__name__, fitted, rows.classes, cells.groups.labels, cells.width)
        return cls(spec, tally.collect(rows, cells))

    def __add__(self, other: "Tallied") -> "Tallied":
        for name in (each.name for each in fields(Spec)):
            if getattr(self.spec, name) != getattr(other.spec, name):
                raise ValueError(f"Tallies cannot merge: their specs differ in `{name}`.")
        return Tallied(self.spec, self.cells + other.cells)


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, tuple):
        return b"|".join(map(_as_bytes, value))
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return str(getattr(value, "__qualname__", value)).encode()


class Bundle(dict[Any, Any]):
    """Additive things by name."""

    def __add__(self, other: "Bundle") -> "Bundle":
        shared = {name: self[name] + other[name] for name in self.keys() & other.keys()}
        return Bundle({**self, **other, **shared})


@dataclass(frozen=True)
class FineRanking(Ranking):
    """A ranking whose `edges` are knots, with `steps` bins from each knot to the next."""

    steps: int = 1

    def fitted(self, rows: Rows, groups: Groups) -> Self:
        problems = self._problems(rows)
        knots, steps = _shape(len(groups) * len(problems))
        edges = tuple(_knots(score, score[positive], knots) for score, positive in problems)
        return replace(self, bins=(knots + 1) * steps, edges=edges, steps=steps)

    @property
    def mixed(self) -> Array:
        """Which bins can hold different scores. The others hold ties, and lose nothing."""
        place = np.arange(self.bins)
        return (place % self.steps > 0) | (place == 0)

    def _bins(self, score: Array, edges: Array) -> Array:
        return _place(score, edges, self.steps)[0]


@dataclass(frozen=True)
class FineLorenz(FineRanking, Lorenz):
    """A Lorenz tally in the bins of a fine ranking."""


def finer(kind: Ranking) -> FineRanking:
    """The tally whose bins stand in for sorting all the rows."""
    return FineLorenz() if isinstance(kind, Lorenz) else FineRanking(kind.pooled)


@dataclass(frozen=True)
class Amounts(Tally):
    """Cells of shape (2, bins): the weight of numeric outcomes, and their excess over a knot."""

    knots: Array = field(default_factory=lambda: np.zeros(1), compare=False)
    steps: int = 1

    def fitted(self, rows: Rows, groups: Groups) -> Self:
        knots, steps = _shape(len(groups))
        return replace(self, knots=_knots(rows.target, rows.target, knots), steps=steps)

    def collect(self, rows: Rows, cells: Cells) -> Array:
        bins, excess = _place(rows.target, self.knots, self.steps)
        size, sums = (len(self.knots) + 1) * self.steps, weighted(excess, rows.weight)
        return np.stack([cells.histogram(bins, size, each) for each in (rows.weight, sums)], -2)

    def means(self, total: Array) -> tuple[Array, Array, Array]:
        """The group, mean and weight of each bin that is not empty."""
        group, place = np.nonzero(total[:, 0])
        weight, excess = total[group, :, place].T
        return group, self.knots[(place // self.steps - 1).clip(min=0)] + excess / weight, weight


def _shape(histograms: int) -> tuple[int, int]:
    bins = min(max(_BUDGET // histograms, _FEWEST_BINS), _MOST_BINS)
    knots = int((4 * bins) ** 0.5)
    return knots, bins // knots


def _knots(values: Array, favoured: Array, most: int) -> Array:
    """Quantiles, which crowd towards the top, and then steps beyond the values seen so far."""
    ordered, eighth = np.sort(values), most // 8
    ranks = [
        np.linspace(0, len(ordered) - 1, 2 * eighth),
        len(ordered) - np.geomspace(1, len(ordered), eighth),
    ]
    span = (np.ptp(ordered) or 1.0) * 2.0 ** (1 + eighth // 8 - np.arange(eighth // 2))
    knots = [ordered[np.concatenate(ranks).astype(int)], ordered[0] - span, ordered[-1] + span]
    if len(favoured):
        knots.append(np.sort(favoured)[np.linspace(0, len(favoured) - 1, 4 * eighth).astype(int)])
    return np.unique(np.concatenate(knots))


def _place(values: Array, knots: Array, steps: int) -> tuple[Array, Array]:
    """Each value's bin, and its excess over its knot. The knot itself has a bin of its own."""
    after = bucket(values, knots)
    excess = values - np.append(knots[0], knots).take(after)
    step = np.concatenate([[0], (steps - 1) / np.diff(knots).clip(min=1e-300), [1]]).take(after)
    step *= excess
    after *= steps
    after += np.ceil(step, out=step).clip(max=steps - 1, out=step).astype(np.intp)
    return after, excess
