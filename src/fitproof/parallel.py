"""Independent pieces of array work share the cores, since NumPy lets other threads run."""

import operator
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fitproof.progress import track

Array = NDArray[Any]
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_THREADS = min(os.cpu_count() or 1, 4)  # each holds arrays of its own, and memory sets the pace
_WORTHWHILE = 20_000
_SLICE = 1 << 17  # rows, whose working arrays stay in the processor's cache
_sliced = ContextVar("sliced", default=False)  # the cores are then busy already


def in_parallel(
    work: Callable[[Item], Outcome], items: Iterable[Item], size: int, step: str | None = None
) -> list[Outcome]:
    """The outcomes in the items' order. `size` is about how many numbers one piece goes through.

    Progress is announced under the name of the `step`, if it has one.
    """
    pieces = list(items)
    if size < _WORTHWHILE or len(pieces) < 2 or _sliced.get():
        return list(map(work, pieces))
    with ThreadPoolExecutor(_THREADS) as pool:
        outcomes = pool.map(work, pieces)
        return list(track(outcomes, step, len(pieces)) if step else outcomes)


def mapped_in_slices(work: Callable[[Array], Array], values: Array) -> Array:
    """`work(values)`, for work that takes each value alone, with only short working arrays."""
    if len(values) <= 4 * _SLICE:
        return work(values)
    mapped = np.empty(len(values), work(values[:1]).dtype)

    def fill(starts: Array) -> None:
        for start in starts:
            mapped[start : start + _SLICE] = work(values[start : start + _SLICE])

    in_parallel(fill, np.array_split(np.arange(0, len(values), _SLICE), _THREADS), _SLICE)
    return mapped


def summed_in_slices(work: Callable[[slice], Outcome], rows: int, least: int = 0) -> Outcome:
    """The sum of some additive work over slices of at `least` so many rows, always in one order."""
    size = max(_SLICE, least)
    if rows <= 4 * size:
        return work(slice(None))
    slices = (slice(start, start + size) for start in range(0, rows, size))
    with ThreadPoolExecutor(_THREADS, initializer=_sliced.set, initargs=(True,)) as pool:
        return reduce(operator.add, pool.map(work, slices))
