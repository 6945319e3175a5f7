"""Long work says what it is doing; whoever runs it decides whether to show that."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def announce(step: str) -> None:
    if show := listener.get():
        show(step)


def track(items: Iterable[T], step: str, total: int | None = None) -> Iterator[T]:
    """Pass `items` through, announcing each: "Fitting folds (3 of 5)"."""
    total = len(items) if isinstance(items, Sized) else total
    for done, item in enumerate(items, 1):
        announce(f"{step} ({done:,} of {total:,})" if total else f"{step} ({done:,})")
        yield item
