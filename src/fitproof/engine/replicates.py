"""From one predictor's rows to its metrics in each group, with every block's influence on them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from fitproof.engine.design import Partition, uncertainty
from fitproof.parallel import in_parallel
from fitproof.stats.arrays import divide
from fitproof.stats.influence import around_median, half_samples, jackknife, share_below
from fitproof.stats.intervals import critical, folded_bias
from fitproof.stats.merging import Bundle, FineRanking, Tallied, finer
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.concentration import Top
from fitproof.stats.metrics.declaration import Function, Median
from fitproof.stats.points import point_values
from fitproof.stats.rows import Array, Groups, Rows
from fitproof.stats.tallies import Cells, Ranking, Tally

Split: TypeAlias = Callable[[Tallied], list[Array]]
"""Takes a tally whose partitions lie side by side, and gives that of each partition."""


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


@dataclass(frozen=True, eq=False)
class Predictor:
    """A model or a baseline, with the fitted form of each kind of tally that its metrics need."""

    name: str
    metrics: Sequence[Metric]
    tallies: Mapping[Tally, Tally]

    @classmethod
    def fitted(
        cls, name: str, metrics: Sequence[Metric], rows: Rows, groups: Groups, sampled: bool = False
    ) -> "Predictor":
        """If the rows are only a sample, fine bins will have to stand in for sorting them all."""
        kinds = [metric.tally for metric in metrics if isinstance(metric.tally, Tally)]
        if sampled:
            kinds += [finer(kind) for kind in kinds if isinstance(kind, Ranking)]
        return cls(name, metrics, {k: k.fitted(rows, groups) for k in dict.fromkeys(kinds)})

    def collect(self, rows: Rows, cells: Cells) -> Bundle:
        """The tallies of some rows. They are keyed by position, which survives pickling."""

        def tallied(tally: Tally) -> Tallied:
            in_blocks = not isinstance(tally, FineRanking)
            return Tallied.of(tally, rows, cells if in_blocks else Cells(cells.groups))

        return Bundle(enumerate(in_parallel(tallied, self.tallies.values(), len(rows))))

    def replicate(
        self,
        total: Bundle,
        split: Split,
        partitions: list[Partition],
        at_hand: tuple[Rows, Groups] | None,
    ) -> list[Replicates]:
        """Each metric from the `total` of all batches. With all rows `at_hand`, it is exact."""
        tallied = {kind: total[position] for position, kind in enumerate(self.tallies)}
        blocks = {k: split(each) for k, each in tallied.items() if not isinstance(k, FineRanking)}
        exact: dict[Metric, Array] = {}
        if at_hand:
            sums = {kind: tallies[0].sum(1) for kind, tallies in blocks.items()}
            values = point_values(self.metrics, *at_hand, sums)
            exact = dict(zip(self.metrics, values, strict=True))

        def of(metric: Metric) -> Replicates:
            kind = metric.tally
            if not isinstance(kind, Tally):
                assert at_hand
                return _from_rows(metric, kind, exact[metric], at_hand[0], partitions)
            replicates = _from_tallies(metric, blocks[kind], partitions, exact.get(metric))
            if isinstance(kind, Ranking) and (fine := finer(kind)) in tallied:
                ranked = tallied[fine].cells[:, 0]
                if isinstance(kind, Top):
                    replicates = _if_resolved(replicates, kind, blocks[kind][0].sum(1), ranked)
                return _refined(replicates, self.tallies[fine], ranked)
            return replicates

        size = sum(tallies[0].size for tallies in blocks.values())
        return in_parallel(of, self.metrics, size // max(len(self.metrics), 1))


def _from_tallies(
    metric: Metric, tallies: Sequence[Array], partitions: list[Partition], exact: Array | None
) -> Replicates:
    """The jackknife over blocks. `exact` replaces the value, as the tallies may be binned."""

    def influences(formula: Callable[[Array], Array]) -> list[Array]:
        pairs = zip(tallies, partitions, strict=True)
        return [jackknife(formula, tally, partition.filled) for tally, partition in pairs]

    total = tallies[0].sum(1)
    value = metric.formula(total) if exact is None else exact
    replicates = Replicates(metric, value.reshape(len(total), -1), influences(metric.formula))
    if metric.parts is None:
        return replicates
    noise = uncertainty(influences(metric.parts), partitions)
    return replace(replicates, bias=folded_bias(metric.parts(total), noise.error)[:, None])


def _if_resolved(replicates: Replicates, top: Top, binned: Array, fine: Array) -> Replicates:
    """No influences where the sample that placed the bins missed the top few rows."""
    missed = top.is_coarse(binned) & ~top.is_coarse(fine)  # ties are coarse in any bins
    influences = [np.where(missed[:, None, None], np.nan, each) for each in replicates.influences]
    return replace(replicates, influences=influences)


def _refined(replicates: Replicates, fine: Tally, ranked: Array) -> Replicates:
    """The value from fine bins, and the most by which those can miss the exact one."""
    metric, shape = replicates.metric, replicates.value.shape
    assert isinstance(fine, FineRanking) and metric.binning is not None
    error = np.nan_to_num(metric.binning(ranked, fine.mixed))
    error = error if error.shape == shape else error.max(-1, keepdims=True)
    return replace(replicates, value=metric.formula(ranked).reshape(shape), binning=error)


def _from_rows(
    metric: Metric, kind: Median | Function, value: Array, rows: Rows, partitions: list[Partition]
) -> Replicates:
    """Half-samples for any function, and Woodruff's (1952) interval for a median."""
    if isinstance(kind, Function):
        influences = [half_samples(kind.compute, rows, each.cells) for each in partitions]
        return Replicates(metric, value[:, None], influences, "half-samples")
    terms, groups = kind.term(rows), partitions[0].cells.groups
    shares = [share_below(terms, value, rows.weight, each.cells) for each in partitions]
    of_share = uncertainty(shares, partitions)
    half_width = (critical(of_share.dof.clip(min=1)) * of_share.error)[:, 0]
    low, high = around_median(terms, rows.weight, groups, half_width).T
    slope = np.nan_to_num(divide(high - low, 2 * half_width))[:, None, None]
    influences = [-slope * share for share in shares]
    bounds = np.stack([low, high])[..., None]
    return Replicates(metric, value[:, None], influences, "order statistics", bounds=bounds)
