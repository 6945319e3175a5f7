"""Do the errors move together in time, and for how long?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Settings, Task
from fitproof.parallel import mapped_in_slices, summed_in_slices
from fitproof.stats.arrays import bincount, bucket, distinct, divide, remainder
from fitproof.stats.metrics.declaration import listed
from fitproof.stats.rows import Array, weighted
from fitproof.stats.time_series import (
    FEWEST_STEPS,
    FEWEST_WAVES,
    excess_power,
    power,
    slow_power,
    wanders,
)

BLOCKS = 127
_UNIT_SLOTS = 4093
_MOST_STAMPS = 2**18  # more distinct times than this would cut no block more finely
_DAY = 86_400_000_000  # microseconds
_CERTAIN = 0.01
_SUSPECT, _SUSPECT_MOMENTS = 0.25, 20  # with this many moments, caution costs little width


@dataclass(frozen=True, eq=False)
class Dependence:
    """Dependence in time. `moment` numbers each row's timestamp among the distinct ones."""

    moment: Array
    moments: int
    certain: bool  # shown, and not just suspected
    settles: bool  # the data spans several swings
    inflation: float  # the variance of a mean, as a multiple of what independence would give
    daily: bool


@dataclass(frozen=True, eq=False)
class Swings:
    """Additive sums of each signal, from which its swings in time follow."""

    mass: Array  # by (slot of units or 1, block)
    totals: Array  # by signal, and then as `mass`
    squares: Array  # of the rows' masses, by block
    moments: Array  # by signal: the first and second, weighted by those squares

    def __add__(self, other: "Swings") -> "Swings":
        return Swings(*map(np.add, vars(self).values(), vars(other).values()))

    def spectra(self) -> Iterator[Array]:
        """Each signal's powers, in units of what it would have without dependence in time."""
        for total, (first, second) in zip(self.totals, self.moments, strict=True):
            mean = total.sum() / self.mass.sum()
            total = total - mean * self.mass
            by_rows = second - 2 * mean * first + mean**2 * self.squares.sum()
            level = by_rows if len(total) == 1 else np.square(total).sum()
            expected = np.sqrt(self.squares * max(level, 0) / self.squares.sum())
            yield power(np.nan_to_num(divide(total.sum(0), expected)))


@dataclass(frozen=True, eq=False)
class Timeline:
    """The distinct times of some rows, against which any rows like them can be placed."""

    stamps: Array
    dated: bool
    common: int | None  # the largest class, where the outcome is one
    centres: tuple[float, ...]  # a value of each signal, so that its sums keep their digits

    @classmethod
    def of(cls, dataset: Dataset) -> "Timeline | None":
        if dataset.time is None:
            return None
        clock, common = _clock(dataset), None
        if len(stamps := _stamps(clock)) < 2:
            return None
        if dataset.task.categorical:
            counts = partial(np.bincount, minlength=len(dataset.task.classes))
            common = int(summed_in_slices(lambda s: counts(dataset.target[s]), len(clock)).argmax())
        centres = tuple(signal[0] for signal in _signals(dataset.take(slice(1)), common))
        return cls(stamps, dataset.time.dtype.kind == "M", common, centres)

    @property
    def width(self) -> int:
        return min(BLOCKS, len(self.stamps))

    def place(self, dataset: Dataset) -> Dependence:
        """The rows' moments, before anything is known of their dependence."""
        clock = _clock(dataset)
        edges = self.stamps[1:] - np.diff(self.stamps) // 2  # `bucket` is slow on its very edges
        moment = mapped_in_slices(lambda some: bucket(some, edges).astype(np.int32), clock)
        daily = self.dated and self.width == len(self.stamps)
        gaps = np.diff(self.stamps)
        daily = daily and gaps.min() < 7 * _DAY and not (gaps % _DAY).any()
        return Dependence(moment, len(self.stamps), False, True, 1.0, daily)

    def swings(self, dataset: Dataset, placed: Dependence) -> Swings:
        bare = dataset.bare
        block = np.arange(placed.moments) * self.width // placed.moments
        least = 0 if dataset.unit is None else _UNIT_SLOTS * self.width  # a row for each cell
        return summed_in_slices(
            lambda rows: self._swings(bare.take(rows), block.take(placed.moment[rows])),
            len(bare),
            least,
        )

    def _swings(self, dataset: Dataset, blocks: Array) -> Swings:
        mass, width, slots, cells = dataset.mass, self.width, 1, blocks
        if dataset.unit is not None:
            slots = _UNIT_SLOTS
            cells = remainder(dataset.unit, slots).astype(int) * width + blocks
        alone = 1 if dataset.count is None or dataset.unit is not None else dataset.count
        square = None if mass is None else mass**2 / alone

        def by_cell(values: Array | None) -> Array:
            return bincount(cells, values, slots * width).reshape(slots, width)

        totals, moments = [], []
        for signal, centre in zip(_signals(dataset, self.common), self.centres, strict=True):
            offset = signal - centre
            totals.append(by_cell(weighted(offset, mass)))
            heavy = weighted(offset, square)
            moments.append([heavy.sum(), np.einsum("i,i", heavy, offset)])
        masses = by_cell(mass)
        squares = masses.sum(0) if mass is None else np.bincount(blocks, square, width)
        return Swings(masses, np.array(totals), squares, np.array(moments))


def judge(placed: Dependence, swings: Swings, task: Task) -> Dependence | None:
    """The dependence that the swings show. Rows in series are taken to have some in any case."""
    spectra = list(swings.spectra())
    p_values = np.array([excess_power(powers) for powers in spectra])
    p_value = p_values.min(initial=1) * max(1, len(spectra))
    if p_value > (_SUSPECT if placed.moments >= _SUSPECT_MOMENTS else _CERTAIN):
        return placed if task.in_series and placed.moments >= FEWEST_STEPS else None
    moving = np.array(spectra)[p_values < _SUSPECT]
    # A trend in the outcome, which is the first signal, does no harm where the models follow it.
    errors = np.array(spectra)[1:][p_values[1:] <= _CERTAIN]
    persists = any(map(wanders, errors))
    return replace(
        placed,
        certain=bool(p_value <= _CERTAIN),
        settles=placed.moments > FEWEST_WAVES and not (persists and p_value <= _CERTAIN),
        inflation=float(slow_power(moving, beyond=True)[0].max()),
    )


def _stamps(clock: Array) -> Array:
    """The distinct times, or a spread of them where there are very many."""
    stamps = distinct(clock[:: 1 + len(clock) // _MOST_STAMPS])
    if len(clock) >= _MOST_STAMPS > 4 * len(stamps):
        each = summed_in_slices(lambda rows: [distinct(clock[rows])], len(clock))
        stamps = distinct(np.concatenate(each))
    return stamps[:: 1 + len(stamps) // _MOST_STAMPS]


def _clock(dataset: Dataset) -> Array:
    assert dataset.time is not None
    return dataset.time.view(np.int64) if dataset.time.dtype.kind == "M" else dataset.time


def _signals(dataset: Dataset, common: int | None) -> Iterator[Array]:
    """What estimates are made of: the outcome, and the models' errors, losses and differences."""
    target = dataset.target
    if common is not None:
        yield (target == common).astype(float)
    elif target.ndim == 1:
        yield target.astype(float)
    else:  # the total of a case's outcomes, which is 0 where there is no truth
        yield target.reshape(len(target), -1 if target.size else 0).sum(1, dtype=float)
    first = None
    for model in (*dataset.models, *dataset.baselines)[:4]:
        error, loss = dataset.task.errors(target, model) or (None, _loss(dataset, model))
        if first is None and error is not None:
            yield error
        yield loss if first is None else loss - first
        first = loss if first is None else first


def _loss(dataset: Dataset, model: Model) -> Array:
    """The task's first loss for each case, or zeros if it has none."""
    task, rows = dataset.task, dataset.rows(model)
    losses = (
        loss for m in listed(task.metrics(Settings())) for loss in task.losses(rows, model, m)
    )
    return next((np.nan_to_num(loss.values) for loss in losses), np.zeros(len(dataset)))
