"""Small array routines that NumPy lacks, or does slowly."""

import numpy as np
from numpy.typing import ArrayLike

from fitproof.stats.rows import Array

_GRID, _GLANCE = 1 << 14, 1000
_CACHED = 1 << 17  # values whose working arrays fit in the processor's cache
_EXPONENTS = 150  # of a float32, either way
_SLACK = (-1e-12, 1e-12)  # a share that falls between two rows, up to rounding, takes both


def divide(top: ArrayLike, bottom: ArrayLike) -> Array:
    """A ratio that is NaN, without a warning, wherever the denominator is not positive."""
    return np.divide(top, np.where(np.greater(bottom, 0), bottom, np.nan))


def remainder(values: Array, divisor: int) -> Array:
    """`values % divisor` for integers, several times faster, since NumPy vectorises only `//`."""
    multiples = values // divisor
    multiples *= divisor
    return np.subtract(values, multiples, out=multiples)


def effective_size(mass: Array, copies: Array | int = 1, axis: int = -1) -> Array:
    """Kish's effective sample size of these masses. NaN where there is no mass."""
    return divide(mass.sum(axis) ** 2, (mass**2 / copies).sum(axis))


def bucket(values: Array, edges: Array) -> Array:
    """How many of the sorted `edges` are at or below each finite value.

    This is `searchsorted(edges, values, "right")`, several times faster on long arrays: a uniform
    grid settles every value except those whose cell holds an edge.
    """
    if len(values) < _GRID or not 0 < len(edges) <= _GRID:
        return np.searchsorted(edges, values, "right")
    glance = values[:: len(values) // 1000]  # edges far from the values would waste the grid
    low, high = np.clip([glance.min(), glance.max()], edges[0], edges[-1]).astype(float).tolist()
    if not 1e-300 < (span := high - low) < 1e300:
        return np.searchsorted(edges, values, "right")

    def cell(points: Array) -> Array:
        position = np.clip(points, low - span / _GRID, high + span / _GRID, dtype=float)
        position -= low
        position *= _GRID / span
        position += 2
        return position.astype(np.intp)

    held = np.bincount(cell(edges), minlength=_GRID + 5)
    before = held.cumsum() - held
    grid, bins = np.where(held > 0, ~before, before), np.empty(len(values), np.intp)
    for start in range(0, len(values), _CACHED):
        part, placed = values[start : start + _CACHED], bins[start : start + _CACHED]
        grid.take(cell(part), mode="clip", out=placed)
        unsettled = np.flatnonzero(placed < 0)
        near, passed = part[unsettled], ~placed[unsettled]
        passed += near >= edges.take(passed)  # the first edge in the cell, which is mostly alone
        further = np.flatnonzero(near >= edges.take(passed, mode="clip"))
        passed[further] = np.searchsorted(edges, near[further], "right")
        placed[unsettled] = passed
    return bins


def compressed(values: Array, chosen: Array) -> Array:
    """`values.compress(chosen)`, without an index that is as large again."""
    kept, end = np.empty(np.count_nonzero(chosen), values.dtype), 0
    for start in range(0, len(values), _CACHED):
        part = values[start : start + _CACHED].compress(chosen[start : start + _CACHED])
        kept[end : end + len(part)] = part
        end += len(part)
    return kept


def bincount(codes: Array, values: Array | None, size: int) -> Array:
    """`np.bincount`, several times faster where codes come in runs, as those of a sorted log do."""
    glance = codes[:_GLANCE]
    if len(codes) < _GRID or np.count_nonzero(glance[1:] != glance[:-1]) > _GLANCE / 30:
        return np.bincount(codes, values, size)
    starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
    if values is None:
        return np.bincount(codes[starts], np.diff(starts, append=len(codes)), size)
    return np.bincount(codes[starts], np.add.reduceat(values, starts, dtype=float), size)


def highest(scores: Array) -> Array:
    """`scores.argmax(1)`, several times faster where each column lies together in memory."""
    if scores.strides[0] > scores.strides[1]:
        return scores.argmax(1)
    top, before = scores.max(1), np.ones(len(scores), bool)
    places = np.zeros(len(scores), np.int16)
    for column in scores.T[:-1]:
        before &= column != top
        places += before
    return places


def distinct(values: Array) -> Array:
    """`np.unique`, which hashes integers and is then many times slower than this."""
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]


def dense_ranks(values: Array) -> Array:
    """Each value's place among the distinct ones. Integers that lie close together need no sort."""
    whole = values.dtype == np.int64 and len(values)
    if whole and int(values.max()) - int(values.min()) < 8 * len(values):
        offsets = values - values.min()
        seen = np.zeros(offsets.max() + 1, bool)
        seen[offsets] = True
        return (seen.cumsum(dtype=np.uint32) - 1).take(offsets).astype(np.intp)
    return np.unique(values, return_inverse=True)[1]


def quantiles(values: Array, shares: ArrayLike, weight: Array | None = None) -> Array:
    """Quantiles in which a weight of 2 equals a repeated row. The median is the usual one."""
    if not len(values):
        return np.full(np.shape(shares), np.nan)
    last = len(values) - 1
    if weight is None:
        ordered, at = np.sort(values), np.multiply(shares, len(values))
        below, above = (np.floor(at * (1 + slack)).astype(int) for slack in _SLACK)
    else:
        order = np.argsort(values)
        ordered, mass = values[order], weight[order].cumsum()
        at = np.multiply(shares, mass[-1])
        below, above = (np.searchsorted(mass, at * (1 + slack)) for slack in _SLACK)
    return (ordered[np.clip(below, 0, last)] + ordered[np.clip(above, 0, last)]) / 2


def sample_rows(rows: int, most: int, seed: int = 0) -> Array | slice:
    """An index of at most `most` rows, in their order and the same on every run."""
    if rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False, shuffle=False))


def scramble(keys: Array, seed: int = 0) -> Array:
    """Hash integers to uint64 (SplitMix64), the same on every machine and in every release."""
    mixed = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15 * (seed + 1) % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def widened(values: Array) -> Array:
    """Narrow floats as float64, with 0.7 for the float32 that is written 0.7.

    A plain cast gives 0.699999988, which lies below a threshold or an edge of 0.7. Each value stays
    within its own rounding error, so order and ties are kept.
    """
    wide = np.asarray(values, float)
    if values.dtype not in (np.float16, np.float32):
        return wide
    # The finest decimal grid whose steps are wider than those of the type, by binary exponent.
    exponents = np.arange(-_EXPONENTS, _EXPONENTS) - np.finfo(values.dtype).nmant - 1
    scales = 10.0 ** np.floor(-exponents * np.log10(2)).clip(0, 22)
    scale = scales.take(np.frexp(values)[1] + _EXPONENTS, mode="clip")
    decimal = np.rint(wide * scale) / scale
    return np.where(decimal.astype(values.dtype) == values, decimal, wide)


def is_whole(values: Array) -> bool:
    """Whether every number that is there is whole. The first few usually settle it."""
    return not any((np.floor(part) < part).any() for part in (values[:256], values))
