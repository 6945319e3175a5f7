"""Exact point values, without intervals."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from fitproof.parallel import in_parallel
from fitproof.stats.arrays import quantiles
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import Function, Median
from fitproof.stats.rows import Array, Groups, Rows
from fitproof.stats.tallies import Ranking, Tally


def point_value(metric: Metric, rows: Rows) -> float:
    """One metric over all the rows; NaN where it is undefined."""
    return float(point_values([metric], rows, Groups.whole(len(rows)))[0][0])


def point_values(
    metrics: Sequence[Metric],
    rows: Rows,
    groups: Groups,
    totals: Mapping[Tally, Array] | None = None,
) -> list[Array]:
    """Each metric's value in each group. `totals` are tallies that are already at hand."""
    values: dict[Metric, Array] = {}
    for tally in dict.fromkeys(metric.tally for metric in metrics):
        sharing = [metric for metric in metrics if metric.tally == tally]
        if not isinstance(tally, Tally) or (isinstance(tally, Ranking) and not tally.lossless):
            exact = partial(_from_rows, sharing, rows)
            # A user's function may not be ready for several threads.
            size = 0 if isinstance(tally, Function) else len(rows) // max(len(groups), 1)
            by_group = in_parallel(exact, groups.members, size)
            values |= zip(sharing, map(np.array, zip(*by_group, strict=True)), strict=True)
        else:
            total = totals[tally] if totals and tally in totals else tally.total(rows, groups)
            values |= {metric: metric.formula(total) for metric in sharing}
    return [values[metric] for metric in metrics]


def _from_rows(
    sharing: Sequence[Metric], everyone: Rows, members: Array | slice
) -> list[Array | float]:
    rows = everyone.take(members)
    match sharing[0].tally:
        case Ranking() as ranking:
            exact = ranking.exact(rows)
            return [metric.formula(exact) for metric in sharing]
        case Median(term):
            return [quantiles(term(rows), 0.5, rows.weight)] * len(sharing)
        case Function(compute) if len(rows):
            return [compute(rows)] * len(sharing)
    return [np.nan] * len(sharing)
