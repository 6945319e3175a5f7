"""Blocks from detail tables that have a `model` column."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import polars as pl

from fitproof.report.document import Block, Detail, Text
from fitproof.results.findings import DetailTable
from fitproof.results.result import Result

Builder: TypeAlias = Callable[[pl.DataFrame], Iterable[Block]]
Shown: TypeAlias = tuple[DetailTable, Builder]


def together(result: Result, *shown: Shown) -> list[Block]:
    """What each builder makes of its table, with all the models in it."""
    tables = ((declared.get(result), build) for declared, build in shown)
    return [block for table, build in tables if table is not None for block in build(table)]


def apart(result: Result, *shown: Shown) -> list[Block]:
    """The same for one model at a time: the first in view, and the others folded."""
    by_model: dict[str, list[Block]] = {}
    for declared, build in shown:
        for (model,), table in declared.read(result).group_by("model", maintain_order=True):
            by_model.setdefault(str(model), []).extend(build(table))
    if len(by_model) < 2:
        return next(iter(by_model.values()), [])
    (first, blocks), *others = by_model.items()
    folded = (Detail(f"The same for {model}", same) for model, same in others)
    return [Text(f"For {first}:", quiet=True), *blocks, *folded]
