"""The tests of each column: periods of new data against the reference's."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fitproof.drift.columns import LOW, MISSING, NEW, RARE, UNREADABLE, WIDTH, Column, mid_ranks
from fitproof.drift.histograms import Histogram, stack
from fitproof.drift.variation import clear_excess, half_width
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array

Kind: TypeAlias = Literal["absent", "type", "missing", "unseen", "pile", "level", "spread", "share"]

# The sizes that matter, in standard deviations of a row. For shares that is Cohen's h.
SMALLEST: dict[Kind, float] = {"level": 0.15, "spread": 0.3, "share": 0.2}
SMALLEST_H = 0.15  # from none to 0.6%, from 3% to 6%, from 50% to 57%
_FAULTS = 0.002  # how rarely the reference's own variation may account for a fault in the data
_PILE, _PILE_FACTOR = 0.05, 5  # a pile's least share, and how many times the usual one it is
_TESTS = 7
_AT_ONCE = 1_000  # columns x periods, which bounds the memory


class Test(NamedTuple):
    """One kind of change in each period. `p` allows for the column's other tests."""

    size: Array  # in standard deviations of a row; for shares, Cohen's h
    p: Array
    flagged: Array  # significant, and of a size that matters
    bins: Array  # for shares, the bin that moved most

    def at(self, index: Any) -> "Test":
        """The part for one period, or for one of several columns."""
        return Test(*(field[index] for field in self))


Tests: TypeAlias = dict[Kind, Test]
Periods: TypeAlias = Sequence[Sequence[Histogram]]  # each period's, column by column


def run_tests(
    columns: Sequence[Column], usual: Periods, seen: Periods, alpha: Array
) -> list[Tests]:
    """Each column's tests, the gravest first. `alpha` is its false-alarm rate in each period."""
    tests, step = [], max(_AT_ONCE // (len(usual) + len(seen)), 1)
    for start in range(0, len(columns), step):
        some = slice(start, start + step)
        before, after = ([period[some] for period in side] for side in (usual, seen))
        tests += _run_together(columns[some], before, after, alpha[:, None])
    return tests


def _run_together(
    columns: Sequence[Column], usual: Periods, seen: Periods, alpha: Array
) -> list[Tests]:
    (counts, rows_per_weight), (new_counts, new_rows_per_weight) = stack(usual), stack(seen)
    before, after = counts * rows_per_weight[..., None], new_counts * new_rows_per_weight[..., None]

    def sides(name: str) -> tuple[Array, Array]:
        return _field(usual, name) * rows_per_weight, _field(seen, name) * new_rows_per_weight

    def fault(then: Array, now: Array, start: int) -> Test:
        bins = before[..., start:], after[..., start:]
        cases, looked = (then[..., None], now[..., None]), np.ones((len(columns), 1), bool)
        return _shares(cases, bins, looked, alpha, _FAULTS, rises=True)

    unreadable = fault(before[..., UNREADABLE], after[..., UNREADABLE], MISSING)
    missing = fault(before[..., MISSING], after[..., MISSING], MISSING)
    absent, as_text = _field(seen, "absent"), _field(seen, "as_text")
    piles, new_piles = sides("pile")
    pile = fault(np.nan_to_num(piles), np.nan_to_num(new_piles) * np.isfinite(piles[0]), LOW)
    usual_pile = divide(piles.sum(0), before[..., LOW:].sum((0, 2)))
    high = divide(new_piles, after[..., LOW:].sum(-1)) >= (_PILE_FACTOR * usual_pile).clip(_PILE)
    either = zip(_certain(as_text), unreadable, strict=True)
    tests: Tests = {
        "absent": _certain(absent),
        "type": Test(*(np.where(as_text, *pair) for pair in either)),
        "missing": missing._replace(flagged=missing.flagged & ~absent),
        "unseen": fault(*sides("strays"), LOW),
        "pile": Test(pile.size * high, np.where(high, pile.p, 1), pile.flagged & high, pile.bins),
    }
    # The rest is judged among the values that the reference covers, so one change is one alert.
    numeric = np.array([column.edges is not None for column in columns])
    # In a long tail of categories, many that are rare in one sample are new in the next.
    after[..., RARE] += after[..., NEW] * (~numeric & before[..., RARE].any(0))
    known = before.sum(0) + after.sum(0) > 0
    for bins, column in zip(known, columns, strict=True):
        bins[[MISSING, UNREADABLE, *column.unseen]] = False
    shifts = _shifts(before, after, known, numeric, mid_ranks(counts.sum(0)), alpha)
    by_column = []
    for at in range(len(columns)):
        suited = [k for k in shifts if known[at].sum() > 1 and (numeric[at] or k == "share")]
        by_column.append({k: (tests | shifts)[k].at(np.s_[:, at]) for k in (*tests, *suited)})
    return by_column


def _field(periods: Periods, name: str) -> Array:
    return np.array([[getattr(each, name) for each in period] for period in periods])


def _certain(flagged: Array) -> Test:
    """A fault that needs no statistics."""
    return Test(flagged * np.pi, 1.0 - flagged, flagged, 0 * flagged)


def _shifts(
    before: Array, after: Array, known: Array, numeric: Array, ranks: Array, alpha: Array
) -> Tests:
    """Changes among the `known` bins of each column."""
    used = np.flatnonzero(known.any(0)) if known.any() else np.arange(WIDTH)
    known, scores = known[:, used], special.ndtri(ranks[:, used].clip(0.005, 0.995))
    before, after = before[..., used] * known, after[..., used] * known
    level = _mean(before, after, scores, alpha, SMALLEST["level"])
    spread = _mean(before, after, np.abs(scores), alpha, SMALLEST["spread"])
    # A moved level also takes values away from the old centre, which is no change of spread.
    moved = level.flagged & (spread.size > 0) & (spread.size < 2 * np.abs(level.size))
    beyond = (alpha / (known.sum(1) - 1).clip(min=1))[..., None]
    selection = _selection_bias(before.sum(0)) * ((used == RARE) & ~numeric[:, None])
    smallest = np.where(numeric, SMALLEST["share"], SMALLEST_H)[:, None] + selection
    share = _shares((before, after), (before, after), known, alpha, beyond, smallest)
    return {
        "level": level,
        "spread": spread._replace(flagged=spread.flagged & ~moved),
        "share": share._replace(bins=used[share.bins]),
    }


def _selection_bias(counts: Array) -> Array:
    """How far the last bin's share may rise because luck chose the others as the commonest.

    Each of them may be overcounted by two standard deviations. The result is Cohen's h.
    """
    rest, rows = counts[:, -1:], counts.sum(1, keepdims=True)
    overcount = 2 * np.sqrt(counts[:, :-1]).sum(1, keepdims=True)
    return np.nan_to_num(angle(rest + overcount, rows) - angle(rest, rows))


def _mean(before: Array, after: Array, scores: Array, alpha: Array, smallest: float) -> Test:
    """Has the mean of a score for each bin moved?"""
    pooled, sizes, rows = before.sum(0), before.sum(-1), after.sum(-1)

    def average(counts: Array, values: Array) -> Array:
        return divide(np.vecdot(counts, values), counts.sum(-1))

    scores = scores - np.nan_to_num(average(pooled, scores))[:, None]
    variance, gap = np.nan_to_num(average(pooled, scores**2)), average(after, scores)
    # The larger variance keeps the test honest where a few rows carry the mean.
    widest = np.fmax(variance, average(after, scores**2) - gap**2)
    noise = widest * (divide(1, rows) + divide(1, sizes.sum(0)))
    between = clear_excess(average(before, scores), divide(variance, sizes))
    usual = half_width(noise, between * _wander(sizes, rows), len(before), alpha / _TESTS, alpha)
    size = np.nan_to_num(divide(gap, np.sqrt(variance) * (variance > 1e-12)))
    p = np.where(size == 0, 1, np.minimum(p_value(gap, np.sqrt(noise)) * _TESTS, 1))
    return Test(size, p, (np.abs(gap) > usual) & (np.abs(size) >= smallest), np.zeros(p.shape, int))


def _shares(
    cases: tuple[Array, Array],
    among: tuple[Array, Array],
    looked: Array,
    alpha: Array,
    beyond: Array | float,
    smallest: Array | float = SMALLEST_H,
    rises: bool = False,
) -> Test:
    """Has a share that is `looked` at moved? Each pair is the reference's counts, then the new."""
    (before, after), alpha = cases, alpha[..., None]
    sizes, rows = (bins.sum(-1, keepdims=True) for bins in among)
    count, size = before.sum(0), sizes.sum(0)
    looks = _TESTS * looked.sum(1, keepdims=True).clip(min=1)
    gap = np.nan_to_num(angle(after, rows) - angle(count, size))
    pooled = divide(count + after, size + rows)
    deviance = _deviance(count, size, pooled) + _deviance(after, rows, pooled)
    p = np.minimum(special.erfc(np.sqrt(np.fmax(deviance, 0) / 2)) * looks, 1)  # chi-square
    if rises:
        p, gap = np.where(gap > 0, p, 1), gap.clip(min=0)
    between = clear_excess(angle(before + 3 / 8, sizes + 3 / 4), divide(1, sizes + 0 * before))
    noise = divide(1, rows) + divide(1, size)
    usual = half_width(noise, between * _wander(sizes, rows), len(before), alpha / looks, beyond)
    flagged = (p < alpha) & (np.abs(gap) >= np.maximum(usual, smallest))
    priority = np.abs(gap) + np.pi * flagged + 1e-6 * (np.sign(gap) + 3 * (after == 0))
    most = np.where(looked, priority, -1).argmax(-1)
    chosen = *np.indices(most.shape), most
    return Test(gap[chosen], p.min(-1), flagged[chosen], most)


def _wander(sizes: Array, rows: Array) -> Array:
    """A short period strays further than the reference's did, and their mean strays too."""
    return np.fmax(divide(np.median(sizes, axis=0), rows), 1) + 1 / len(sizes)


def angle(cases: ArrayLike, rows: ArrayLike) -> Array:
    """A share on the scale of Cohen's h."""
    return 2 * np.arcsin(np.sqrt(divide(cases, rows).clip(0, 1)))


def _deviance(cases: Array, rows: Array, share: Array) -> Array:
    others = special.rel_entr((rows - cases).clip(min=0), rows * (1 - share))
    return 2 * (special.rel_entr(cases, rows * share) + others)
