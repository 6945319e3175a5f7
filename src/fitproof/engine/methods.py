"""The one place that chooses an interval's method, or says why there is none."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitproof.engine.design import Design, Partition, uncertainty
from fitproof.engine.replicates import Replicates
from fitproof.stats.arrays import divide, effective_size
from fitproof.stats.intervals import Uncertainty, critical, skew_aware, wilson
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import UNBOUNDED, every_class
from fitproof.stats.rows import Array, Groups
from fitproof.stats.tallies import Confusion

FEWEST_EVENTS = 10
FEWEST_BLOCKS, _FEWEST_TIMES = 5, 2
_ONE_TIME = "no interval: one date cannot show how others would differ"
_THAT_TIME = "the interval holds for this one date alone"
_ABSENT = "classes that have no value in these rows are left out"
_WITHIN = np.array([f"from binned scores, within {10.0**-d:.{d}f} of exact" for d in range(8)])


@dataclass(frozen=True, eq=False)
class Sampling:
    """How the rows of some groups came about. `sizes` counts them by (group, block)."""

    design: Design
    partitions: list[Partition]
    sizes: Array
    weighted: bool
    recurring: bool = False  # each group stands for its like at other times, as a horizon does

    @property
    def groups(self) -> Groups:
        return self.partitions[0].cells.groups

    @property
    def simple(self) -> bool:
        return self.design.independent and not self.weighted

    @cached_property
    def blocks(self) -> Array:
        """What each group's blocks are made of."""
        steps = self.partitions[0].steps
        timed = np.zeros(len(self.sizes), bool) if steps is None else steps != 1
        return np.where(timed, self.design.describe(), self.design.describe(timed=False))

    @cached_property
    def momentary(self) -> Array:
        """Which `recurring` groups lie at a single time, though the errors swing in time."""
        steps = self.partitions[0].steps
        alone = np.zeros(len(self.sizes), bool) if steps is None else steps == 1
        return (alone & self.recurring)[:, None]

    @cached_property
    def lacks_blocks(self) -> Array:
        """Where units hold the rest of the variation, a `recurring` group may have few times: a
        backtest seldom has many, and Student's t allows for that."""
        fewest = np.full(len(self.partitions), FEWEST_BLOCKS)
        if self.recurring and len(fewest) > 1:
            fewest[0] = _FEWEST_TIMES
        blocks = np.column_stack([partition.dof + 1 for partition in self.partitions])
        return np.asarray((blocks < fewest).any(1, keepdims=True))

    @cached_property
    def too_few(self) -> Array:
        """For each group, what to say if its blocks are too few for an interval."""
        unit = self.design.unit
        lacking = [
            f"values of {unit}"
            if made == unit
            else made.replace(f" and {unit}", f", or values of {unit}")
            for made in self.blocks.tolist()
        ]
        return np.array([f"no interval: too few {each}" for each in lacking])

    def events(self, metric: Metric, counts: Array | None) -> Array:
        """The cases that a metric rests on, by (group, block, class or 1)."""
        cases = self.sizes if counts is None or not metric.events else metric.events(counts)
        return cases.reshape(*cases.shape[:2], -1)


@dataclass(frozen=True, eq=False)
class Interval:
    """Arrays of shape (groups, classes or 1). Where there is no interval, `note` says why."""

    value: Array
    low: Array
    high: Array
    error: Array
    dof: Array
    method: Array
    note: Array


def interval(
    replicates: Replicates, sampling: Sampling, counts: Array | None, constant: bool = False
) -> Interval:
    """The interval of one predictor's metric. `counts` is its unweighted confusion tally."""
    metric, spread = replicates.metric, _uncertainty(replicates, sampling)
    value = replicates.value
    if constant and metric.direction == "zero":  # the mean's own bias is only rounding
        value = np.where(np.abs(value) < 1e-9 * spread.error, 0, value)
        replicates = replace(replicates, value=value)
    events = _events(metric, sampling, counts)
    flat = spread.error == 0
    support = _averaged_classes(metric, counts)
    if support is not None and not constant:
        spread = replace(spread, error=np.hypot(spread.error, _small_class_error(support)))
    if metric.proportion and not constant:
        return _proportion(replicates, spread, sampling, counts)
    if replicates.bounds is not None:
        bounds = replicates.bounds
    elif metric.parts:
        bounds = _debiased(replicates, spread).clip(*metric.range)
    else:
        bounds = skew_aware(value, spread, metric.range)
    if metric.scale_error:  # it cancels between two estimates, so their `error` leaves it out
        shared = critical() * metric.scale_error * value
        bounds = value + np.sign(bounds - value) * np.hypot(bounds - value, shared)
        bounds = bounds.clip(*metric.range)
    if metric.name == "ks":  # noise alone raises a maximum, by up to about a standard error
        bounds = np.stack([np.maximum(bounds[0] - spread.error, metric.range[0]), bounds[1]])
    if constant and counts is None and metric.direction == "lower" and sampling.design.dependence:
        # A constant is fitted to these very times: swings beyond them can only add to its loss.
        seen = [replace(cut, lasting=np.zeros(len(value), bool)) for cut in sampling.partitions]
        within = skew_aware(value, uncertainty(replicates.influences, seen), metric.range)
        bounds = np.stack([np.fmax(bounds[0], within[0]), bounds[1]])
    if metric.range in ((0, 1), (-1, 1)) and not constant:  # a perfect score is no certainty
        least, most = metric.range
        effective_n = events
        if not sampling.design.independent:
            effective_n = np.fmin(events, effective_size(sampling.events(metric, counts), axis=1))
        edge = least + (most - least) * wilson((value - least) / (most - least), effective_n)
        bounds = np.where(flat, edge, bounds)
    events = np.where(flat & constant, np.inf, events)
    result = _over_blocks(replicates, bounds, spread, sampling, events)
    if metric.parts and not constant:
        noise = np.char.mod(
            "noise alone adds about %.2g; the interval allows for that", replicates.bias
        )
        noisy = (result.note == "") & (replicates.bias > value / 10)
        return replace(result, note=np.where(noisy, noise, result.note))
    if support is not None:
        absent = (support == 0).any(-1, keepdims=True)
        result = replace(result, note=np.where(absent & (result.note == ""), _ABSENT, result.note))
    if constant:
        exact = flat & (result.method != "")
        return replace(result, method=np.where(exact, "exact", result.method))
    return result


def difference(
    replicates: Replicates, sampling: Sampling, counts: Array | None, other: Array | None
) -> Interval:
    """The interval of a paired difference, given both sides' unweighted confusion tallies."""
    metric, spread = replicates.metric, _uncertainty(replicates, sampling)
    events = np.minimum(_events(metric, sampling, counts), _events(metric, sampling, other))
    if metric.proportion:  # one more row won by each side (Bonett and Price, 2012)
        spread = replace(spread, error=np.sqrt(spread.error**2 + divide(2, events**2)))
    if metric.parts:
        bounds = _debiased(replicates, spread)
    else:
        bounds = skew_aware(replicates.value, spread, UNBOUNDED)
    span = metric.range[1] - metric.range[0]
    gap = _over_blocks(replicates, bounds.clip(-span, span), spread, sampling, events, "paired ")
    # Both sides meet the same shock on that date, so most of it cancels.
    return replace(gap, note=np.where(sampling.momentary & (gap.note == ""), _THAT_TIME, gap.note))


def within_ends(gap: Interval, new: Interval, old: Interval) -> Interval:
    """Limit a difference's interval to what the ends of its two sides' intervals allow.

    That matters where one side's is lopsided: a loss may be far above its value, but not below 0.
    """
    low, high = new.low - old.high, new.high - old.low
    low, high = np.where(low > gap.low, low, gap.low), np.where(high < gap.high, high, gap.high)
    return replace(gap, low=low, high=high)


def beside_constant(gap: Interval, model: Interval, fixed: Array) -> Interval:
    """Where the other side is `fixed`, a difference is as sure as the model's own value."""
    shift, moved = gap.value - model.value, fixed & np.isfinite(gap.low + model.low)
    low = np.where(moved, model.low + shift, gap.low)
    high = np.where(moved, model.high + shift, gap.high)
    return replace(gap, low=low, high=high, error=np.where(moved, model.error, gap.error))


def _uncertainty(replicates: Replicates, sampling: Sampling) -> Uncertainty:
    if replicates.method == "DeLong":
        error = np.sqrt(np.square(replicates.influences[0]).sum(-1))
        return Uncertainty(error, np.full_like(error, np.inf), np.zeros_like(error))
    return uncertainty(replicates.influences, sampling.partitions)


def _events(metric: Metric, sampling: Sampling, counts: Array | None) -> Array:
    """The cases that a metric rests on, by (group, class or 1)."""
    return sampling.events(metric, None if counts is None else counts.sum(1, keepdims=True)).sum(1)


def _averaged_classes(metric: Metric, counts: Array | None) -> Array | None:
    """The rows of each class by group, if the metric is an even average over classes."""
    if counts is None or metric.events is not every_class:
        return None
    return Confusion.support(counts.sum(1))


def _small_class_error(support: Array) -> Array:
    """An extra standard error for classes of a few rows, from what one more row could do."""
    moves = np.where(support > 0, 0.25 / (support + 1), 0)
    return divide(np.linalg.norm(moves, axis=-1), (support > 0).sum(-1))[:, None]


def _debiased(replicates: Replicates, spread: Uncertainty) -> Array:
    """An interval around the value less its bias, of which half is itself in doubt."""
    half = critical(spread.dof) * spread.error
    ends = replicates.value - replicates.bias, replicates.value - replicates.bias / 2
    return np.stack([np.minimum(*ends) - half, np.maximum(*ends) + half])


def _proportion(
    replicates: Replicates, spread: Uncertainty, sampling: Sampling, counts: Array | None
) -> Interval:
    """Wilson's interval; for weighted or dependent rows, at their effective sample size."""
    share = replicates.value.clip(0, 1)
    by_block = sampling.events(replicates.metric, counts)
    trials = by_block.sum(1)
    if sampling.simple:
        bounds = wilson(share, trials)
        plain = Uncertainty((bounds[1] - bounds[0]) / 2 / critical(), trials + np.inf, 0 * trials)
        return _finish(replicates, bounds, plain, "Wilson", "")
    implied = divide(share * (1 - share), spread.error**2)
    effective_n = np.where(spread.error > 0, implied, effective_size(by_block, axis=1))
    blocks = (by_block > 0).sum(1)
    dof = np.minimum(spread.dof, blocks)
    bounds = wilson(share, np.minimum(effective_n, trials), critical(dof))
    spread = replace(spread, dof=dof)
    events = np.where(blocks < FEWEST_BLOCKS, blocks, np.inf)
    replicates = replace(replicates, method="Wilson, jackknife")
    return _over_blocks(replicates, bounds, spread, sampling, events)


def _over_blocks(
    replicates: Replicates,
    bounds: Array,
    spread: Uncertainty,
    sampling: Sampling,
    events: Array,
    prefix: str = "",
) -> Interval:
    blocks = sampling.blocks[:, None]
    method = prefix + replicates.method
    enough_rows = sampling.sizes.sum(1, keepdims=True) >= FEWEST_EVENTS
    lacking = "events" if replicates.metric.events else "rows"
    refusal = np.select(
        [
            sampling.momentary & (not prefix),
            enough_rows & sampling.lacks_blocks,
            (events < FEWEST_EVENTS) | ~np.isfinite(bounds).all(0),
        ],
        [_ONE_TIME, sampling.too_few[:, None], f"no interval: too few {lacking}"],
        "",
    )
    named = method if replicates.method == "DeLong" else method + " over " + blocks
    return _finish(replicates, bounds, spread, named, refusal)


def _finish(
    replicates: Replicates,
    bounds: Array,
    spread: Uncertainty,
    method: Array | str,
    refusal: Array | str,
) -> Interval:
    value = replicates.value
    note = np.where(np.isfinite(value), refusal, f"undefined: {replicates.metric.undefined}")
    given = note == ""
    if replicates.binning is not None:
        note = _with_binning(note, np.where(np.isfinite(value), replicates.binning, 0))
    low, high = np.minimum(bounds[0], value), np.maximum(bounds[1], value)
    numbers = (np.where(given, x, np.nan) for x in (low, high, spread.error, spread.dof))
    return Interval(value, *numbers, method=np.where(given, method, ""), note=note)  # type: ignore[misc]


def _with_binning(note: Array, error: Array) -> Array:
    """State the error as the next power of ten, so that many estimates share one note."""
    said = _WITHIN[np.floor(-np.log10(error.clip(1e-7, 1))).astype(int)]
    return np.where(error > 0, np.where(note == "", said, note + "; " + said), note)
