"""A user's own metric of a ranking, which is called on each query's list."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fitproof.models.imports import import_named
from fitproof.stats.arrays import scramble
from fitproof.stats.metrics import Metric
from fitproof.stats.points import point_values
from fitproof.stats.rows import Array, Groups, Rows


def custom_metrics(options: Any) -> list[Metric]:
    """The user's own among those of --metric."""
    given = (
        import_named(each, "--metric") if isinstance(each, str) and ":" in each else each
        for each in getattr(options, "metric", ())
    )
    return [each for each in given if isinstance(each, Metric)]


def custom_values(
    metrics: Sequence[Metric], query: Array, seeds: Array, grades: Array, scores: Array
) -> dict[str, Array]:
    """Each query's value, from its grades in ranked order, with scores that count down to 1.

    Relevant items that are not on the list follow, with the score 0. Ties fall at random, by the
    `seeds` of the rows' queries, so that the order of the rows changes nothing.
    """
    grades, sizes = np.fmax(grades, 0), np.bincount(query)
    order = np.lexsort((grades, -scores, query))
    place = np.arange(len(query)) - (sizes.cumsum() - sizes)[query[order]]
    luck = scramble(seeds[order] + place.astype(np.uint64))
    order = order[np.lexsort((luck, -scores[order], query[order]))]
    falling = (np.bincount(query, ~np.isnan(scores))[query[order]] - place).clip(min=0)
    rows = Rows(grades[order], falling, falling)
    kept = np.flatnonzero(rows.target + falling)
    groups = Groups(query[order][kept], ("",) * len(sizes))
    values = point_values(metrics, rows.take(kept), groups)
    return {metric.name: each for metric, each in zip(metrics, values, strict=True)}
