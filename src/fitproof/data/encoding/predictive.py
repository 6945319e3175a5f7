"""The options that give a regression model's samples, quantiles or intervals, and their reading."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset, Predictive
from fitproof.data.roles import Roles
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import Table
from fitproof.options import Column, Given, flag, mention, option
from fitproof.results.phrases import counted, quoted
from fitproof.stats.rows import Array

_FORMS = ("interval", "quantiles", "samples")
_TAILS = np.array([0.025, 0.1, 0.25])  # at which samples are read, from both ends


@dataclass(frozen=True, kw_only=True)
class Uncertain(Roles):
    """A regression model's own uncertainty"""

    interval: Given[Column] = option(
        "the ends of each row's predicted interval", metavar="LOW,HIGH"
    )
    coverage: float | None = option(
        "the share of outcomes that --interval claims to hold", between=(0.01, 0.9999)
    )
    quantiles: Given[Column] = option(
        "predicted quantiles, each after its level", metavar="0.1=A,0.9=B"
    )
    samples: Given[Column] = option(
        "draws from each row's predicted distribution: columns, or a pattern such as 'draw_*'",
        metavar="A,B",
    )

    def reserved(self, table: Table) -> list[str]:
        stated = find_stated(table, self)
        return super().reserved(table) + (
            stated.columns if stated and stated.table is table else []
        )


@dataclass(frozen=True)
class Stated:
    """Where a model's uncertainty is: `columns` of a `table`, by rising level unless samples."""

    form: str
    table: Table
    columns: list[str]
    levels: tuple[float, ...]


def _form(options: Uncertain) -> str | None:
    """The option that was given."""
    given = [name for name in _FORMS if getattr(options, name) is not None]
    if len(given) > 1:
        raise InputError(f"Both {flag(given[0])} and {flag(given[1])} were given. Keep one.")
    if (options.interval is None) != (options.coverage is None):
        raise InputError(
            "--interval and --coverage go together, as in --interval low,high --coverage 0.9."
        )
    return given[0] if given else None


def find_stated(data: Table | None, options: Uncertain) -> Stated | None:
    """Find the columns in the data, or make a table of the values that were given."""
    if not (form := _form(options)):
        return None
    items, levels = _items(getattr(options, form)), list[float]()
    if form == "quantiles":
        by_level = _by_level(items)
        levels, items = list(by_level), list(by_level.values())
    elif options.coverage is not None:
        levels = [(1 - options.coverage) / 2, (1 + options.coverage) / 2]
    if all(isinstance(item, str) for item in items) and data is not None:
        names = [name for item in items for name in data.matching(item)]
        table, columns = data, [data.find(name, flag(form)) for name in names]
    elif all(np.ndim(item) == 1 and len(item) == len(items[0]) for item in items):
        named = {f"{form} {at}": item for at, item in enumerate(items, 1)}
        table, columns = Table.from_columns(named, Reading()), list(named)
    else:
        raise InputError(f"{flag(form)} takes columns of the data, or arrays of equal length.")
    if len(columns) != len(levels) if levels else len(columns) < 2:
        wanted = len(levels) or "at least 2"
        raise InputError(f"{flag(form)} has {counted(len(columns), 'column')}. Give {wanted}.")
    return Stated(form, table, columns, tuple(levels))


def with_predictive(dataset: Dataset, stated: Stated) -> Dataset:
    """The data set with the stated uncertainty as its first model's."""
    form, columns = flag(stated.form), stated.columns
    if not dataset.task.takes_ranges:
        raise InputError(f"{form} is for regression. A classifier's uncertainty is its --score.")
    if (target := dataset.columns["target"]) in columns:
        raise InputError(f"{form} includes the target, {quoted(target)}. Leave it out.")
    if len(stated.table) != (rows := dataset.row_counts["read"]):
        raise InputError(
            f"{form} has {counted(len(stated.table), 'row')}, but the data has {rows:,}. "
            "Give values for each row."
        )
    cells = Cells(stated.table)
    cells.kept, cells.remedy = dataset.position, "Fill them, or remove those rows."
    stated.table.prefetch(columns)
    for column in columns:
        cells.require_numbers(column)
    values = np.column_stack([cells.numbers(column) for column in columns])
    if is_interval := stated.form == "interval":
        advice = f"That is above {quoted(columns[1])}. Give --interval its lower end first."
        cells.refuse(columns[0], values[:, 0] > values[:, 1], advice)
    own = Predictive(stated.levels, values, None, is_interval) if stated.levels else _drawn(values)
    first, *others = dataset.models
    owner = f"{mention(stated.form)} belongs to the first model, {quoted(first.name)}."
    note = [owner] if others else []
    models = (replace(first, predictive=own), *others)
    return replace(dataset, models=models, notes=(*dataset.notes, *note))


def _items(value: Any) -> list[Any]:
    """Names, pairs of a level and a column, or the columns of a matrix."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    if isinstance(value, Mapping):
        return list(value.items())
    return list(value if isinstance(value, list | tuple) else np.atleast_2d(np.asarray(value).T))


def _by_level(items: list[Any]) -> dict[float, Any]:
    found: dict[float, Any] = {}
    for item in items:
        pair = item.partition("=")[::2] if isinstance(item, str) else item
        try:
            level, column = pair
            share = float(level)
        except (TypeError, ValueError):
            share = 0
        if not 0 < share < 1 or share in found:
            raise InputError(
                f"--quantiles cannot take {quoted(item)}. Give each column after a level of its "
                "own, between 0 and 1: 0.1=low,0.9=high."
            )
        found[share] = column
    return {share: found[share] for share in sorted(found)}


def _drawn(draws: Array) -> Predictive:
    """An outcome falls below the k-th of n sorted draws with a chance of exactly k / (n + 1)."""
    gaps = draws.shape[1] + 1
    low = np.round(_TAILS * gaps).clip(min=1).astype(int)
    places = np.unique([*low, *(gaps - low)])
    draws.sort(axis=1)
    return Predictive(tuple(places / gaps), draws[:, places - 1], draws.mean(1))
