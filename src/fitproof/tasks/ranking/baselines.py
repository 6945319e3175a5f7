"""The orders that need no model."""

import numpy as np

from fitproof.stats.rows import Array
from fitproof.tasks.ranking.lists import Hits, Lists


def popularity(lists: Lists, items: Array, half: Array) -> Array:
    """How often each item is relevant in the other half of the queries, by (half, item).

    Counted on a query's own outcomes, popularity would give them away.
    """
    size = int(items.max()) + 1
    cells = ~half[lists.relevant.query] * size + items[lists.relevant_rows]
    return np.bincount(cells, minlength=2 * size).reshape(2, size).astype(float)


def from_catalogue(lists: Lists, items: Array, half: Array, scores: Array) -> Hits:
    """Every query is shown the whole catalogue, in the order of `scores` by (half, item)."""
    query, gain = lists.relevant.query, lists.relevant.gain
    above, size = np.zeros((2, len(query)), int)
    for side, catalogue in enumerate(np.sort(-scores[:, np.bincount(items) > 0])):
        rows = np.flatnonzero(half[query] == side)
        keys = -scores[side, items[lists.relevant_rows[rows]]]
        above[rows] = catalogue.searchsorted(keys)
        size[rows] = catalogue.searchsorted(keys, "right") - above[rows]
    order = np.lexsort((above, query))
    return Hits.of(query[order], above[order], size[order], gain[order])
