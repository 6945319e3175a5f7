"""A result in the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from fitproof.results.result import Result


def show(result: Result, report: str | None = None) -> None:
    print(result.verdict.headline, *result.verdict.sentences, *result.notes, sep="\n")
    print(result.estimates)


@contextmanager
def progress() -> Iterator[None]:
    yield
