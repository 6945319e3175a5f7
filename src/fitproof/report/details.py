"""Blocks from detail tables that have a `model` column."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import polars as pl

from fitproof.report.document import Block, Detail, Text
from fitproof.results.result import Result

Details: TypeAlias = dict[str, pl.DataFrame]
Builder: TypeAlias = Callable[[pl.DataFrame], Iterable[Block]]


def together(result: Result, **builders: Builder) -> list[Block]:
    """What each builder makes of the detail of its name, with all the models in it."""
    return list(_built(result.details, builders))


def apart(result: Result, **builders: Builder) -> list[Block]:
    """The same for one model at a time: the first in view, and the others folded."""
    by_model: dict[str, Details] = {}
    for name in builders:
        if name in result.details:
            for (model,), part in result.details[name].group_by("model", maintain_order=True):
                by_model.setdefault(str(model), {})[name] = part
    blocks: list[Block] = []
    for model, details in by_model.items():
        built = list(_built(details, builders))
        if blocks:
            blocks.append(Detail(f"The same for {model}", built))
        else:
            blocks += [Text(f"For {model}:", quiet=True)] * (len(by_model) > 1) + built
    return blocks


def _built(details: Details, builders: dict[str, Builder]) -> Iterator[Block]:
    for name, build in builders.items():
        if name in details:
            yield from build(details[name])
