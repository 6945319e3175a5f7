"""How nearly one column settles another, by rules too simple to have memorised the rows."""

from dataclasses import dataclass

import numpy as np

from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array


@dataclass(frozen=True)
class Steps:
    """A rule on a number: step i ends at `below[i]`, and the next begins at `above[i]`."""

    below: Array
    above: Array

    def of(self, values: Array) -> Array:
        """Each value's step. Missing values have one of their own, the last."""
        return np.where(
            np.isnan(values), len(self.above) + 1, np.searchsorted(self.above, values, "right")
        )


def fit_steps(values: Array, classes: Array, most: int) -> Steps:
    """Up to `most` cuts that separate the classes, each class counting equally (greedy Gini)."""
    known = np.flatnonzero(~np.isnan(values))
    order = known[np.argsort(values[known])]
    ordered, sizes = values[order], np.bincount(classes)
    tally = np.zeros((len(sizes), len(order) + 1))
    tally[classes[order], np.arange(1, len(order) + 1)] = 1 / sizes[classes[order]]
    tally = tally.cumsum(1)
    ends = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1

    def best(start: int, stop: int) -> tuple[float, int, int, int]:
        inner = ends[np.searchsorted(ends, start, "right") : np.searchsorted(ends, stop)]
        if not len(inner):
            return 0.0, 0, start, stop
        left, both = tally[:, inner] - tally[:, [start]], tally[:, [stop]] - tally[:, [start]]
        gain = _purity(left) + _purity(both - left) - _purity(both)
        return float(gain.max()), int(inner[gain.argmax()]), start, stop

    cuts: list[int] = []
    splits = [best(0, len(order))]
    while len(cuts) < most and max(splits)[0] > 0.05:
        splits.sort()
        _, cut, start, stop = splits.pop()
        cuts.append(cut)
        splits += [best(start, cut), best(cut, stop)]
    at = np.sort(np.array(cuts, np.intp))
    return Steps(ordered[at - 1], ordered[at])


def _purity(tally: Array) -> Array:
    return np.square(tally).sum(0) / tally.sum(0).clip(min=1e-12)


def vote(cells: Array, classes: Array, half: Array | None = None) -> Array:
    """Each row's class as guessed from its cell, each class counting equally.

    With `half`, a row's guess comes from the other half alone, and is -1 if its cell is not there.
    """
    sizes, width = np.bincount(classes), int(cells.max()) + 1
    side = 0 if half is None else half.astype(np.intp)
    flat = (cells.astype(np.intp) * 2 + side) * len(sizes) + classes
    table = np.bincount(flat, minlength=width * 2 * len(sizes)).reshape(width, 2, -1)
    winner = np.where(table.any(2), (table / sizes.clip(min=1)).argmax(2), -1)
    return winner[cells, 0 if half is None else 1 - side]


def ranks(values: Array) -> Array:
    """Ranks from 0 to 1, with ties sharing their mean."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(values))[inverse]


def unexplained(x: Array, y: Array) -> float:
    """The share of the variance of `y` that no smooth function of `x` accounts for.

    It is the lesser of what a straight line leaves and what the steps between neighbours in `x` do.
    """
    if len(x) < 3 or not (x.var() > 0 and y.var() > 0):
        return 1.0
    steps = np.diff(y[np.argsort(x, kind="stable")])
    return float(min(1 - np.corrcoef(x, y)[0, 1] ** 2, np.mean(steps**2) / 2 / y.var()))


def cell_means(cells: Array, values: Array, half: Array) -> Array:
    """The mean of each row's cell in the other half; NaN where the cell is not there."""
    flat, size = cells.astype(np.intp) * 2 + half, 2 * int(cells.max()) + 2
    return divide(np.bincount(flat, values, size), np.bincount(flat, minlength=size))[flat ^ 1]


def in_a_valley(values: Array, cut: float) -> bool:
    """Whether values thin out at a cut, as they do between two clusters and not within one."""
    distinct = np.unique(values)
    at = int(np.searchsorted(distinct, cut))
    reach = min(at, len(distinct) - at) // 4
    if reach < 2:
        return True
    marks = distinct[at + reach * np.array([-3, -1, 1, 3])]
    scales = [marks, np.log(marks)] if marks[0] > 0 else [marks]
    return any(across > 1.5 * max(left, right) for left, across, right in map(np.diff, scales))
