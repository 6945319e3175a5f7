"""Independent pieces of array work share the cores, since NumPy lets other threads run."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fitproof.progress import track

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_THREADS = min(os.cpu_count() or 1, 4)  # each holds arrays of its own, and memory sets the pace
_WORTHWHILE = 20_000


def in_parallel(
    work: Callable[[Item], Outcome], items: Iterable[Item], size: int, step: str | None = None
) -> list[Outcome]:
    """The outcomes in the items' order. `size` is about how many numbers one piece goes through.

    Progress is announced under the name of the `step`, if it has one.
    """
    pieces = list(items)
    if size < _WORTHWHILE or len(pieces) < 2:
        return list(map(work, pieces))
    with ThreadPoolExecutor(_THREADS) as pool:
        outcomes = pool.map(work, pieces)
        return list(track(outcomes, step, len(pieces)) if step else outcomes)
