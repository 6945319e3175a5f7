"""How nearly one column settles another, by rules too simple to have memorised the rows."""

import numpy as np

from fitproof.stats.arrays import divide, sample_rows, scramble
from fitproof.stats.rows import Array

_LEAST_GAIN = 0.05  # of purity, to which a class that stands alone adds 1


def fit_cuts(values: Array, classes: Array, most: int) -> Array:
    """Up to `most` values from which another class begins, each class counting equally.

    The cuts are chosen one at a time by Gini purity, as in a decision tree.
    """
    order = np.argsort(values)
    ordered, classes, sizes = values[order], classes[order], np.bincount(classes)
    tally = np.zeros((len(sizes), len(order) + 1))
    tally[classes, np.arange(1, len(order) + 1)] = 1 / sizes[classes]
    tally = tally.cumsum(1)
    ends = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1

    def best(start: int, stop: int) -> tuple[float, int, int, int]:
        inner = ends[np.searchsorted(ends, start, "right") : np.searchsorted(ends, stop)]
        if not len(inner):
            return 0.0, 0, start, stop
        left, both = tally.take(inner, 1) - tally[:, [start]], tally[:, [stop]] - tally[:, [start]]
        gain = _purity(left) + _purity(both - left) - _purity(both)
        return float(gain.max()), int(inner[gain.argmax()]), start, stop

    cuts: list[int] = []
    splits = [best(0, len(order))]
    while len(cuts) < most and max(splits)[0] > _LEAST_GAIN:
        splits.sort()
        _, cut, start, stop = splits.pop()
        cuts.append(cut)
        splits += [best(start, cut), best(cut, stop)]
    return ordered[sorted(cuts)]


def _purity(tally: Array) -> Array:
    return np.square(tally).sum(0) / tally.sum(0).clip(min=1e-12)


def vote(cells: Array, classes: Array, half: Array | None = None) -> Array:
    """Each row's class as guessed from its cell, each class counting equally.

    With `half` (0 or 1), the guess comes from the other half, and is -1 if the cell is not there.
    """
    sizes = np.bincount(classes)
    place = cells.astype(np.intp) * 2 + (0 if half is None else half)
    shape = (int(cells.max()) * 2 + 2, len(sizes))
    table = np.bincount(place * len(sizes) + classes, minlength=shape[0] * shape[1]).reshape(shape)
    winner = np.where(table.any(1), (table / sizes.clip(min=1)).argmax(1), -1)
    return winner[place if half is None else place ^ 1]


def vote_by_cuts(values: Array, classes: Array, cuts: Array) -> Array:
    return vote(np.searchsorted(cuts, values, "right"), classes)


def recalls(guess: Array, classes: Array, fewest: int = 1) -> tuple[Array, Array]:
    """For each class with at least `fewest` rows, the share guessed right, and its rows."""
    sizes = np.bincount(classes)
    judged = sizes >= fewest
    return np.bincount(classes, guess == classes)[judged] / sizes[judged], sizes[judged]


def agreement(values: Array, classes: Array) -> tuple[float, float]:
    """How far beyond chance neighbours in `values` share a class, and equal values do: up to 1.

    Ties stay in the order of the rows, which should be random.
    """
    order, shares = np.argsort(values, kind="stable"), np.bincount(classes) / len(classes)
    values, classes = values[order], classes[order]
    change = (classes[1:] != classes[:-1]) / max(1 - shares @ shares, 1e-12)
    tied = values[1:] == values[:-1]
    return 1 - float(change.mean()), 1 - float(change @ tied) / max(int(tied.sum()), 1)


def some_of_each(classes: Array, rows: int) -> Array:
    """An index of about that many rows, in no order, with as many of a rare class as of any."""
    parts = [np.flatnonzero(classes == code) for code in np.flatnonzero(np.bincount(classes))]
    few = np.concatenate([p[sample_rows(len(p), max(rows // len(parts), 20))] for p in parts])
    return few[np.argsort(scramble(few))]


def ranks(values: Array) -> Array:
    """Ranks from 0 to 1, with ties sharing their mean."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(values))[inverse]


def roughness(values: Array) -> float:
    """The share of the variance that is left between neighbours (von Neumann's ratio, halved)."""
    return float(np.mean(np.diff(values) ** 2) / 2 / values.var()) if np.ptp(values) else 1.0


def unexplained(x: Array, y: Array, either_way: bool = False) -> float:
    """The share of the variance of y's ranks that no smooth function of x accounts for."""
    pairs = _distinct_pairs(x, y)
    x, y = (ranks(side) for side in pairs)
    if not (np.ptp(x) and np.ptp(y)):
        return 1.0
    left = [1 - np.corrcoef(x, y)[0, 1] ** 2, roughness(y[np.argsort(x, kind="stable")])]
    if either_way:
        left.append(roughness(x[np.argsort(y, kind="stable")]))
    return max(float(min(left)), 0.0)


def turns(x: Array, y: Array) -> float:
    """How often y changes direction as x rises, as a share of the steps. Noise makes it turn."""
    codes = np.unique(x, return_inverse=True)[1]
    steps = np.diff(np.bincount(codes, ranks(y)) / np.bincount(codes))
    signs = np.sign(steps[np.abs(steps) > 1e-12])
    return float(np.mean(signs[1:] != signs[:-1])) if len(signs) > 1 else 1.0


def _distinct_pairs(x: Array, y: Array) -> tuple[Array, Array]:
    """The distinct pairs, in no order: a repeated row would be its own neighbour."""
    keys = scramble(x.view(np.uint64) ^ scramble(y.view(np.uint64)))
    kept = np.unique(keys, return_index=True)[1]
    return x[kept], y[kept]


def cell_means(cells: Array, values: Array, half: Array) -> Array:
    """The mean of each row's cell in the other half; NaN where the cell is not there."""
    place, size = cells.astype(np.intp) * 2 + half, 2 * int(cells.max()) + 2
    return divide(np.bincount(place, values, size), np.bincount(place, minlength=size))[place ^ 1]


def in_a_valley(distinct: Array, cut: float) -> bool | None:
    """Whether values thin out at a cut, as between two clusters; None if a side has too few."""
    at = int(np.searchsorted(distinct, cut))
    span = min(at, len(distinct) - at) // 4
    if span < 1:
        return None
    marks = distinct[at + span * np.array([-3, -1, 1, 3])]
    scales = [marks, np.log(marks)] if marks[0] > 0 else [marks]
    return any(across > 2 * max(left, right) for left, across, right in map(np.diff, scales))


def is_copy(values: Array, original: Array, share: float) -> bool:
    """Whether that share of the values are the same, not counting the median's, often a zero."""
    same = np.isclose(values, original, 1e-6, 0)
    if same.mean() < share:
        return False
    telling = original != np.median(original)
    return bool(telling.sum() >= 10 and same[telling].mean() >= share)
