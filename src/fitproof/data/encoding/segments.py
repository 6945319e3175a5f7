"""The groups of a --by column. Every row is in one."""

import math

import numpy as np

from fitproof.data.cells import FEW_VALUES, Cells, are_codes, are_scattered_codes, occurring, recode
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import bucket, is_whole, quantiles
from fitproof.stats.binning import range_labels
from fitproof.stats.rows import Array, Groups

MISSING = "(missing)"
_RANGES = 5
_FEW_WHOLE_VALUES = 31  # hours and days stay themselves, as do any codes from 0 or 1


def range_edges(cells: Cells, column: str, mass: Array | None) -> Array | None:
    """Round numbers near the quantiles of a column that has too many numbers to list."""
    if cells.table.kind(column) != "number":
        return None
    values = cells.decimals(column)
    known = np.isfinite(values)
    distinct = np.unique(values[known])
    whole = is_whole(distinct)
    if len(distinct) <= (_FEW_WHOLE_VALUES if whole else FEW_VALUES):
        return None
    listable = whole and len(distinct) <= min(limits.SEGMENTS, len(values) / 2)
    from_zero = distinct - 100 * (distinct[0] // 100)  # shops may be numbered from 101 or 5000
    if listable and (are_codes(from_zero) or are_scattered_codes(distinct, len(values))):
        return None
    shares = np.arange(1, _RANGES) / _RANGES
    exact = quantiles(values[known], shares, None if mass is None else mass[known])
    exact = np.unique(np.maximum(exact, distinct[1]))
    steps = np.diff([distinct[0], *exact, distinct[-1]])
    room = np.minimum(steps[:-1], np.where(steps[1:] > 0, steps[1:], np.inf))
    return np.unique([_round(*each) for each in zip(exact, room.clip(min=whole), strict=True)])


def _round(edge: float, room: float) -> float:
    """The nearest multiple of 1, 2 or 5 times a power of ten: the largest that about fits."""
    room *= 1.25  # so that quantiles 9 apart go in tens
    power = math.floor(math.log10(room))
    factor = max(each for each in (1, 2, 5) if each == 1 or each * 10.0**power <= room)
    return float(f"{factor * math.floor(edge / (factor * 10.0**power) + 0.5)}e{power}")


def segments(cells: Cells, column: str, edges: Array | None) -> Groups:
    """Categories in natural order, or the ranges between `edges`, and then the empty cells."""
    groups = _categories(cells, column) if edges is None else _ranges(cells.decimals(column), edges)
    if groups.codes.min() >= 0:
        return groups
    labels = groups.labels if MISSING in groups.labels else (*groups.labels, MISSING)
    return Groups(recode(groups.codes, np.arange(len(groups)), labels.index(MISSING)), labels)


def _categories(cells: Cells, column: str) -> Groups:
    groups = cells.labels(column)
    if len(groups) > limits.SEGMENTS:
        raise InputError(
            f"--by {quoted(column)} gives {len(groups):,} groups; the limit is "
            f"{limits.SEGMENTS:,}. Choose a coarser column. One that names users or items belongs "
            "in --unit."
        )
    return groups


def _ranges(values: Array, edges: Array) -> Groups:
    shown = [f"{edge:z,.15g}" for edge in edges]
    codes = np.where(np.isnan(values), -1, bucket(np.nan_to_num(values), edges)).astype(np.int8)
    return occurring(Groups(codes, tuple(range_labels(shown))))
