"""One predictor's metrics in each group, with every block's influence on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from fitproof.engine.design import Partition, uncertainty
from fitproof.parallel import in_parallel
from fitproof.stats.arrays import divide
from fitproof.stats.influence import around_median, delong, half_samples, jackknife, share_below
from fitproof.stats.intervals import critical, folded_bias
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import Function, Median
from fitproof.stats.points import point_values
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Cells, Tally

View: TypeAlias = tuple[Rows, Cells]
"""A predictor's rows as one partition cuts them."""

Tallies: TypeAlias = Mapping[Tally, Sequence[Array]]
"""What each kind of tally collected, in each partition."""


@dataclass(frozen=True, eq=False)
class Replicates:
    """`value` has shape (groups, classes or 1), and `influences` one entry for each partition."""

    metric: Metric
    value: Array
    influences: list[Array]
    method: str = "jackknife"
    bias: Array | float = 0.0  # how far noise alone raises the value
    bounds: Array | None = None  # an interval that the method gives directly
    binning: Array | None = None  # the most by which a value from bins can miss the exact one

    def minus(self, other: "Replicates") -> "Replicates":
        paired = [a - b for a, b in zip(self.influences, other.influences, strict=True)]
        binned = [each.binning for each in (self, other) if each.binning is not None]
        return replace(
            self,
            value=self.value - other.value,
            influences=paired,
            bias=self.bias - other.bias,
            bounds=None,
            binning=np.sum(binned, axis=0) if binned else None,
        )


def collect(views: Sequence[View], metrics: Sequence[Metric]) -> dict[Tally, list[Array]]:
    """Reduce the rows once for each kind of tally that the metrics need."""
    rows, cells = views[0]

    def reduced(kind: Tally) -> tuple[Tally, list[Array]]:
        tally = kind.fitted(rows, cells.groups)
        return kind, [tally.collect(*view) for view in views]

    return dict(in_parallel(reduced, kinds_of(metrics), len(rows)))


def kinds_of(metrics: Sequence[Metric]) -> list[Tally]:
    return list(dict.fromkeys(m.tally for m in metrics if isinstance(m.tally, Tally)))


def from_tallies(
    metric: Metric,
    tallies: Sequence[Array],
    partitions: list[Partition],
    exact: Array | None = None,
) -> Replicates:
    """Replicates from tallies alone. `exact` replaces the value where the tallies are binned."""
    total = tallies[0].sum(1)
    value = metric.formula(total) if exact is None else exact
    pairs = list(zip(tallies, partitions, strict=True))
    influences = [jackknife(metric.formula, tally, cut.filled) for tally, cut in pairs]
    result = Replicates(metric, value.reshape(len(total), -1), influences)
    if metric.parts is None:
        return result
    noise = uncertainty([jackknife(metric.parts, t, cut.filled) for t, cut in pairs], partitions)
    return replace(result, bias=folded_bias(metric.parts(total), noise.error)[:, None])


def replicate(
    views: Sequence[View], tallies: Tallies, metrics: Sequence[Metric], partitions: list[Partition]
) -> list[Replicates]:
    rows, cells = views[0]
    totals = {kind: collected[0].sum(1) for kind, collected in tallies.items()}
    values = dict(zip(metrics, point_values(metrics, rows, cells.groups, totals), strict=True))

    def of(metric: Metric) -> Replicates:
        match metric.tally:
            case Median(term):
                return _median(metric, values[metric], term(rows), views, partitions)
            case Function(compute):
                influences = [half_samples(compute, *view) for view in views]
                return Replicates(metric, values[metric][:, None], influences, "half-samples")
            case kind:
                return from_tallies(metric, tallies[kind], partitions, values[metric])

    counts = sum(collected[0].size for collected in tallies.values())
    return in_parallel(of, metrics, counts // max(len(metrics), 1))


def by_delong(replicates: Replicates, rows: Rows | None, cells: Cells) -> Replicates:
    """The same AUC with each row's influence instead of each block's. A constant has no rows."""
    none = np.zeros((len(cells.groups), 1, 1))
    parts = none if rows is None else delong(rows, cells.groups)
    return replace(replicates, influences=[parts], method="DeLong")


def _median(
    metric: Metric, value: Array, terms: Array, views: Sequence[View], partitions: list[Partition]
) -> Replicates:
    """Woodruff's (1952) interval: one for the share below the median, read off the sorted terms."""
    rows, cells = views[0]
    shares = [share_below(terms, value, rows.weight, cut) for _, cut in views]
    spread = uncertainty(shares, partitions)
    half_width = (critical(spread.dof.clip(min=1)) * spread.error)[:, 0]
    low, high = around_median(terms, rows.weight, cells.groups, half_width).T
    slope = np.nan_to_num(divide(high - low, 2 * half_width))[:, None, None]
    influences = [-slope * share for share in shares]
    bounds = np.stack([low, high])[..., None]
    return Replicates(metric, value[:, None], influences, "order statistics", bounds=bounds)
