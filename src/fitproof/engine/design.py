"""Which rows vary together, and so must be left out together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.engine.dependence import BLOCKS, Dependence, Timeline, judge
from fitproof.stats.arrays import divide, remainder
from fitproof.stats.intervals import Uncertainty, satterthwaite
from fitproof.stats.rows import Array, Groups, take
from fitproof.stats.tallies import Cells
from fitproof.stats.time_series import power, slow_power

FEW_BLOCKS = 31  # bounds time and memory where there are many groups
BUCKETS = BLOCKS * FEW_BLOCKS
_ROWS_OF_POOL = 4  # from which pools save time
_SLOTS = 65_521  # units are dealt by the remainder of their hash


@dataclass(frozen=True, eq=False)
class Partition:
    """One way to cut each group into blocks.

    `steps` is how many of each group's blocks follow each other in time: 1 where they have no
    order. A `lasting` group spans most of the time, and so stands for times beyond it. A partition
    of `sign` -1 takes back the variance that two others both counted.
    """

    cells: Cells
    steps: Array | None = None
    lasting: Array | None = None
    sign: int = 1
    counted: Array | None = None  # the rows in each cell, over all batches

    @cached_property
    def filled(self) -> Array:
        return (self.cells.sizes if self.counted is None else self.counted) > 0

    @cached_property
    def dof(self) -> Array:
        return self.filled.sum(1) - 1

    def variance(self, influence: Array) -> tuple[Array, Array]:
        """The variance that some influences add up to, and its degrees of freedom."""
        variance = np.square(influence).sum(-1)
        dof = np.repeat(self.dof[:, None], influence.shape[1], axis=1)
        for steps in () if self.steps is None else set(self.steps[self.steps > 1].tolist()):
            these = self.steps == steps
            level, waves = slow_power(
                power(influence[these, :, :steps]), take(self.lasting, these)[:, None]
            )
            variance[these], dof[these] = level * (steps - 1), np.minimum(dof[these], waves)
        return variance, dof


@dataclass(frozen=True, eq=False, kw_only=True)
class Pooled(Cells):
    """Cells made of whole pools of rows. Partitions that share the pools add up the rows once."""

    pool: Array  # of each row
    pools: Cells  # of each pool


@dataclass(frozen=True, eq=False)
class SideBySide(Cells):
    """The blocks of several partitions in a row, so that a tally works out its terms only once."""

    each: tuple[Cells, ...] = ()

    @staticmethod
    def of(partitions: Sequence[Partition]) -> Cells:
        first, each = partitions[0].cells, tuple(partition.cells for partition in partitions)
        if len(each) == 1:
            return first
        return SideBySide(first.groups, None, len(each) * first.width, each)

    def sum(self, values: Array | None) -> Array:
        pooled = [cells for cells in self.each if isinstance(cells, Pooled)]
        if len(pooled) < len(self.each):
            return np.concatenate([cells.sum(values) for cells in self.each], axis=1)
        by_pool = self._counts if values is None else self._by_pool(values)
        return np.concatenate([cells.pools.sum(by_pool) for cells in pooled], axis=1)

    @cached_property
    def _counts(self) -> Array:
        return self._by_pool(None)

    def _by_pool(self, values: Array | None) -> Array:
        first = cast(Pooled, self.each[0])
        return np.bincount(first.pool, values, len(first.pools.index)).astype(float, copy=False)

    def histogram(self, bins: Array, size: int, values: Array | None) -> Array:
        return np.concatenate([cells.histogram(bins, size, values) for cells in self.each], axis=1)


@dataclass(frozen=True, eq=False)
class Design:
    """Rows with the same `bucket` share a block. Dependence in time adds contiguous blocks."""

    bucket: Array
    unit: str | None = None
    dependence: Dependence | None = None
    cases: str = "rows"  # what the task calls them

    @property
    def independent(self) -> bool:
        return self.unit is None and self.dependence is None

    def take(self, index: Array | slice) -> "Design":
        timed = self.dependence and replace(self.dependence, moment=self.dependence.moment[index])
        return replace(self, bucket=self.bucket[index], dependence=timed)

    def describe(self, timed: bool = True) -> str:
        """What the blocks are made of: "days and tailnum"."""
        names = [self.unit] if self.unit else []
        if self.dependence and timed:
            names.insert(0, "days" if self.dependence.daily else "time blocks")
        return " and ".join(names) or self.cases

    @property
    def note(self) -> str:
        return f"Intervals are 95%, and allow for variation between {self.describe()}."

    def spans(self, groups: Groups) -> tuple[Array, Array]:
        """The first and last moment of each group."""
        assert self.dependence is not None
        moment = self.dependence.moment
        if len(groups) == 1 and len(moment):
            return moment.min(keepdims=True), moment.max(keepdims=True)
        first = np.full(len(groups), self.dependence.moments, moment.dtype)
        last = np.zeros_like(first)
        np.minimum.at(first, groups.codes, moment)
        np.maximum.at(last, groups.codes, moment)
        return first, last

    def partitions(
        self, groups: Groups, width: int = BLOCKS, spans: tuple[Array, Array] | None = None
    ) -> list[Partition]:
        """Given the `spans` of other rows, these rows go into the same blocks as those."""
        if pooling := self._pooling(groups):
            pool, design, of_pools = pooling
            return [_spread(p, groups, pool) for p in design.partitions(of_pools, width, spans)]
        dealt = remainder(self.bucket, width)
        if self.dependence is None:
            return [Partition(Cells(groups, dealt, width))]
        moment, group = self.dependence.moment, groups.codes
        first, last = spans or self.spans(groups)
        if spans and len(groups) > 1:
            moment = moment.clip(first[group], last[group])
        span = (last - first + 1).clip(min=1)
        steps = np.minimum(span, width)
        if len(groups) == 1:
            slot = ((np.arange(self.dependence.moments) - first) * steps // span).astype(np.int16)
            slot = slot[moment]
        else:
            slot = (moment - first[group]) * steps[group] // span[group]
        # A group at a single moment has no time to cut, so its blocks are dealt like any others.
        blocks = np.where((span == 1)[group], dealt, slot) if span.min() == 1 else slot
        timed = Partition(Cells(groups, blocks, width), steps, 2 * span > self.dependence.moments)
        if self.unit is None:
            return [timed]
        crossed = remainder(self.bucket + slot * (1 + self.bucket // width), width)
        return [
            timed,
            Partition(Cells(groups, dealt, width)),
            Partition(Cells(groups, crossed, width), sign=-1),
        ]

    def _pooling(self, groups: Groups) -> tuple[Array, "Design", Groups] | None:
        """A pool for each group, moment and bucket, with the pools' design and groups, where
        those are far fewer than the rows."""
        timed, rows = self.dependence, len(self.bucket)
        if not (timed and self.unit) or max(len(groups), BUCKETS) * timed.moments > rows:
            return None
        pair = groups.codes * np.intp(timed.moments) + timed.moment
        occurs = np.bincount(pair) > 0
        if (pairs := int(occurs.sum())) * BUCKETS > rows // _ROWS_OF_POOL:
            return None
        group, moment = np.divmod(np.tile(np.flatnonzero(occurs), BUCKETS), timed.moments)
        buckets = np.arange(BUCKETS, dtype=np.int16).repeat(pairs)
        design = replace(self, bucket=buckets, dependence=replace(timed, moment=moment))
        pool = (occurs.cumsum() - 1).take(pair) + self.bucket * np.intp(pairs)
        return pool, design, Groups(group, groups.labels)


def _spread(partition: Partition, groups: Groups, pool: Array) -> Partition:
    """A partition of pools as one of their rows."""
    pools = partition.cells
    blocks = np.asarray(pools.blocks, np.int8).take(pool)
    return replace(partition, cells=Pooled(groups, blocks, pools.width, pool=pool, pools=pools))


def choose_design(dataset: Dataset, seed: int = 0) -> Design:
    """Deal rows, or whole units, into blocks, and check whether time needs blocks of its own."""
    design = replace(deal(dataset, seed), cases=dataset.task.cases)
    if (timeline := Timeline.of(dataset)) is None:
        return design
    placed = timeline.place(dataset)
    return replace(design, dependence=judge(placed, timeline.swings(dataset, placed), dataset.task))


def deal(dataset: Dataset, seed: int) -> Design:
    if dataset.unit is not None:
        bucket = unit_buckets(dataset.unit, seed)[slots(dataset.unit)]
        return Design(bucket, dataset.columns.get("unit", "units"))
    random = np.random.default_rng(seed)
    if len(dataset) < 5 * BUCKETS:  # deal evenly while an empty or uneven block would matter
        return Design((random.permutation(len(dataset)) % BUCKETS).astype(np.int16))
    return Design(random.integers(0, BUCKETS, len(dataset), np.int16))


def slots(units: Array) -> Array:
    return remainder(units.astype(np.uint64, copy=False), _SLOTS).view(np.int64)


def unit_buckets(units: Array, seed: int) -> Array:
    """A bucket for every slot, dealt evenly among those that these units are in."""
    buckets = (np.arange(_SLOTS) % BUCKETS).astype(np.int16)
    used = np.flatnonzero(np.bincount(slots(units)))
    buckets[used] = np.random.default_rng(seed).permutation(len(used)) % BUCKETS
    return buckets


def spread_copies(
    dataset: Dataset, design: Design, groups: Groups, width: int
) -> tuple[Dataset, Design, Groups]:
    """Deal the copies that a counted row stands for into `width` blocks."""
    count = take(dataset.count, slice(None)).astype(np.int64)
    random = np.random.default_rng(design.bucket[:8].tolist())
    few, many = np.flatnonzero(count <= width), np.flatnonzero(count > width)
    single = np.repeat(few, count[few])
    shares = random.multinomial(count[many], np.full(width, 1 / width))
    row, block = np.nonzero(shares)
    index = np.concatenate([single, many[row]])
    copies = np.concatenate([np.ones(len(single)), shares[row, block]])
    bucket = np.concatenate([random.permutation(len(single)) % width, block]).astype(np.int16)
    dealt = replace(design.take(index), bucket=bucket)
    return replace(dataset.take(index), count=copies), dealt, groups.take(index)


def uncertainty(influences: list[Array], partitions: list[Partition]) -> Uncertainty:
    """Combine the variance seen in each partition (Cameron, Gelbach and Miller, 2011)."""
    variances, dofs, skews = [], [], []
    for influence, partition in zip(influences, partitions, strict=True):
        size = np.sqrt(np.square(influence).sum(-1, keepdims=True))
        share = np.nan_to_num(divide(influence, size))
        squares = np.square(share)
        skews.append((squares * share).sum(-1))
        variance, dof = partition.variance(influence)
        variances.append(variance)
        # A variance that rests on a few large blocks is less sure (Satterthwaite, 1946).
        even = 1 / partition.filled.sum(1, keepdims=True).clip(min=1)
        unevenness = (np.square(squares).sum(-1) - even).clip(min=1e-9)
        dofs.append(np.minimum(dof, 2 / unevenness + 2))
    signs = np.array([partition.sign for partition in partitions]).reshape(-1, 1, 1)
    parts, counted = np.array(variances), signs.ravel() > 0
    variance = np.maximum((signs * parts).sum(0), parts[counted].max(0))
    pooled = satterthwaite(divide(parts, variance), np.maximum(dofs, 1))
    pooled = np.where(variance > 0, pooled, np.nan)
    dof = np.fmax(np.min(dofs, axis=0), np.minimum(pooled, np.max(dofs, axis=0)))
    return Uncertainty(np.sqrt(variance), dof, skews[0])
