"""The tests of one column: periods of new data against the reference's."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from fitproof.analyses.drift.columns import (
    LOW,
    MISSING,
    UNREADABLE,
    Column,
    mid_ranks,
)
from fitproof.analyses.drift.histograms import Histogram, total
from fitproof.analyses.drift.variation import clear_excess, reach
from fitproof.stats.arrays import divide
from fitproof.stats.intervals import p_value
from fitproof.stats.rows import Array

Kind: TypeAlias = Literal["absent", "type", "missing", "unseen", "level", "spread", "share"]

# The sizes that matter, in standard deviations of a row. For shares that is Cohen's h.
SMALLEST: dict[Kind, float] = {"level": 0.15, "spread": 0.3, "share": 0.2}
SMALLEST_H = 0.15  # from none to 0.6%, from 3% to 6%, from 50% to 57%
_FAULTS = 0.002  # how rarely the reference's own variation may account for a fault in the data
_TESTS = 6


@dataclass(frozen=True, eq=False)
class Test:
    """One kind of change in each period. `p` allows for the column's other tests."""

    size: Array
    p: Array
    flagged: Array
    bins: Array | None = None  # for shares, the bin that moved most


def run_tests(
    column: Column, usual: list[Histogram], seen: list[Histogram], alpha: Array
) -> dict[Kind, Test]:
    """Every test, the gravest first. `alpha` is the column's false-alarm rate in each period."""
    before, after = _counts(usual), _counts(seen)
    absent = np.array([histogram.absent for histogram in seen])
    as_text = np.array([histogram.as_text for histogram in seen])

    def fault(cases: tuple[Array, Array], start: int) -> Test:
        totals = _totals(before[:, start:], after[:, start:])
        return _shares((cases[0][:, None], cases[1][:, None]), totals, alpha, _FAULTS, rises=True)

    unreadable = fault((before[:, UNREADABLE], after[:, UNREADABLE]), MISSING)
    missing = fault((before[:, MISSING], after[:, MISSING]), MISSING)
    strays = [np.array([h.strays * h.worth for h in side]) for side in (usual, seen)]
    tests: dict[Kind, Test] = {
        "absent": Test(absent * np.pi, 1.0 - absent, absent),
        "type": Test(
            np.where(as_text, np.pi, unreadable.size),
            np.where(as_text, 0, unreadable.p),
            as_text | unreadable.flagged,
        ),
        "missing": Test(missing.size, missing.p, missing.flagged & ~absent),
        "unseen": fault((strays[0], strays[1]), LOW),
    }
    # The rest is judged among the values that the reference covers, so one change is one alert.
    filled = np.flatnonzero(before.sum(0) + after.sum(0))
    known = np.setdiff1d(filled, [MISSING, UNREADABLE, *column.unseen])
    if len(known) < 2:
        return tests
    before, after = before[:, known], after[:, known]
    if column.edges is not None:
        scores = special.ndtri(mid_ranks(total(usual).counts)[known].clip(0.005, 0.995))
        level = tests["level"] = _mean(before, after, scores, alpha, SMALLEST["level"])
        spread = _mean(before, after, np.abs(scores), alpha, SMALLEST["spread"])
        # A moved level also takes values away from the old centre, which is no change of spread.
        moved = level.flagged & (spread.size > 0) & (spread.size < 2 * np.abs(level.size))
        tests["spread"] = Test(spread.size, spread.p, spread.flagged & ~moved)
    found = _shares(
        (before, after), _totals(before, after), alpha, alpha[:, None] / (len(known) - 1)
    )
    large = np.abs(found.size) >= (SMALLEST_H if column.edges is None else SMALLEST["share"])
    tests["share"] = Test(found.size, found.p, found.flagged & large, known[found.bins])
    return tests


def distances(usual: Histogram, seen: list[Histogram], start: int = MISSING) -> dict[str, Array]:
    """The customary measures for each period, over the bins from `start`. None raises an alert."""
    counts = np.stack(np.broadcast_arrays(_counts([usual]), _counts(seen)))[..., start:]
    pooled, sizes = counts.sum(0), counts.sum(-1, keepdims=True)
    plain, expected = divide(counts, sizes), sizes * divide(pooled, sizes.sum(0))
    eased = np.where(pooled > 0, counts + 0.5, 1e-12)
    before, after = eased / eased.sum(-1, keepdims=True)
    gaps = usual.shares - np.array([histogram.shares for histogram in seen])
    measures = {
        "ks": np.abs(gaps.cumsum(1)).max(1),
        "chi_square": np.nansum(divide((counts - expected) ** 2, expected), (0, 2)),
        "kl": special.rel_entr(after, before).sum(1),
        "jensen_shannon": np.abs(special.rel_entr(plain, plain.mean(0)).sum((0, 2)) / np.log(4))
        ** 0.5,
        "psi": ((after - before) * np.log(after / before)).sum(1),
    }
    return {name: np.where(sizes.all((0, 2)), own, np.nan) for name, own in measures.items()}


def _counts(histograms: list[Histogram]) -> Array:
    return np.array([histogram.counts * histogram.worth for histogram in histograms])


def _totals(before: Array, after: Array) -> tuple[Array, Array]:
    return before.sum(1, keepdims=True), after.sum(1, keepdims=True)


def _mean(before: Array, after: Array, scores: Array, alpha: Array, smallest: float) -> Test:
    """Has the mean of a score for each bin moved?"""
    pooled, periods = before.sum(0), len(before)
    scores = scores - np.nan_to_num(divide(pooled @ scores, pooled.sum()))
    variance = np.nan_to_num(divide(pooled @ scores**2, pooled.sum()))
    sizes, rows = before.sum(1), after.sum(1)
    gap = divide(after @ scores, rows)
    # The larger variance keeps the test honest where a few rows carry the mean.
    widest = np.fmax(variance, divide(after @ scores**2, rows) - gap**2)
    noise = widest * (divide(1, rows) + divide(1, pooled.sum()))
    between = clear_excess(divide(before @ scores, sizes), divide(variance, sizes))
    usual = reach(noise, between * _wander(sizes, rows), periods, alpha / _TESTS, alpha)
    size = np.nan_to_num(divide(gap, np.sqrt(variance) * (variance > 1e-12)))
    p = np.where(size == 0, 1, np.minimum(p_value(gap, np.sqrt(noise)) * _TESTS, 1))
    return Test(size, p, (np.abs(gap) > usual) & (np.abs(size) >= smallest))


def _shares(
    cases: tuple[Array, Array],
    totals: tuple[Array, Array],
    alpha: Array,
    beyond: Array | float,
    rises: bool = False,
) -> Test:
    """Has any of several shares moved? Each pair is the reference's counts, then the new."""
    (before, after), (sizes, rows) = cases, totals
    count, size, periods = before.sum(0), sizes.sum(), len(before)
    looks = _TESTS * before.shape[1]
    gap = np.nan_to_num(_angle(after, rows) - _angle(count, size))
    pooled = divide(count + after, size + rows)
    deviance = _deviance(count, size, pooled) + _deviance(after, rows, pooled)
    p = np.minimum(special.chdtrc(1, np.nan_to_num(deviance).clip(min=0)) * looks, 1)
    if rises:
        p, gap = np.where(gap > 0, p, 1), gap.clip(min=0)
    between = clear_excess(_angle(before + 3 / 8, sizes + 3 / 4), divide(1, sizes + 0 * before))
    noise = divide(1, rows) + divide(1, size)
    usual = reach(noise, between * _wander(sizes, rows), periods, alpha[:, None] / looks, beyond)
    flagged = (p < alpha[:, None]) & (np.abs(gap) >= np.maximum(usual, SMALLEST_H))
    most = (
        np.arange(len(gap)),
        (np.abs(gap) + np.pi * flagged + 1e-6 * (np.sign(gap) + 3 * (after == 0))).argmax(1),
    )
    return Test(gap[most], p.min(1), flagged[most], most[1])


def _wander(sizes: Array, rows: Array) -> Array:
    """A short period strays further than the reference's did, and their mean strays too."""
    return np.fmax(divide(np.median(sizes), rows), 1) + 1 / len(sizes)


def _angle(cases: Array, rows: Array) -> Array:
    return 2 * np.arcsin(np.sqrt(divide(cases, rows).clip(0, 1)))


def _deviance(cases: Array, rows: Array, share: Array) -> Array:
    others = (rows - cases).clip(min=0)
    return 2 * (
        special.rel_entr(cases, rows * share) + special.rel_entr(others, rows * (1 - share))
    )
