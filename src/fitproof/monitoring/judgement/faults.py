"""Which of a column's changes are faults in the data, whatever they do to performance."""

import numpy as np

from fitproof.drift.columns import FIRST, NEW, RARE, Column
from fitproof.drift.detection import Tests
from fitproof.drift.histograms import Histogram
from fitproof.stats.rows import Array

_EMPTY = 0.4  # Cohen's h: from none to 4% of cells, or from 10% to 25%
_VARIED, _STUCK = 0.03, 0.02  # rows without the commonest value, and the share of them left
_REPLACED = 0.05  # of rows


def faults(column: Column, tests: Tests, usual: list[Histogram], seen: list[Histogram]) -> Array:
    """The periods in which the column's values are stuck, respelt or far out of range."""
    marks = tests["pile"].flagged.copy()
    if (varied := min(1 - each.shares.max() for each in usual)) >= _VARIED:
        marks |= np.array([1 - each.shares[FIRST:RARE].max() <= _STUCK * varied for each in seen])
    for at in np.flatnonzero(tests["unseen"].flagged & (column.role != "target")):
        if column.edges is None:
            marks[at] |= _is_respelt(column, seen[at]) or _is_replaced(usual, seen[at])
        else:
            marks[at] |= _is_far(column.edges, seen[at])
    return marks


def emptied(tests: Tests) -> Array:
    return tests["missing"].size >= _EMPTY


def _is_far(edges: Array, seen: Histogram) -> bool:
    """Beyond the reference's range by more than its width, as a placeholder such as -999 is."""
    width = np.ptp(edges)
    return bool(seen.reach[0] < edges[0] - width or seen.reach[1] > edges[-1] + width)


def _is_respelt(column: Column, seen: Histogram) -> bool:
    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text.casefold()))

    known = set(map(letters, column.categories))
    respelt = sum(count for value, count in seen.examples.items() if letters(value) in known)
    return 2 * respelt > sum(seen.examples.values())


def _is_replaced(usual: list[Histogram], seen: Histogram) -> bool:
    """New categories have come, and ones that every period of the reference had are gone."""
    lost = np.min([each.shares for each in usual], axis=0)[seen.counts == 0].sum()
    return bool(min(lost, seen.shares[NEW]) >= _REPLACED)
