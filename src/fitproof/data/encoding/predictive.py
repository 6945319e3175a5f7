"""The options that give a regression model's samples, quantiles or intervals, and their reading."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np
from scipy import special

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset, Model, Predictive
from fitproof.data.roles import Roles
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import Table
from fitproof.options import Column, Given, flag, mention, option
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.rows import Array

SPREAD = "spread"  # in a built-in baseline's `extra`: the standard deviation of its error
_FORMS = ("interval", "quantiles", "samples")
_TAILS = np.array([0.025, 0.1, 0.25])  # at which samples are read, from both ends


@dataclass(frozen=True, kw_only=True)
class Uncertain(Roles):
    """A regression model's own uncertainty"""

    interval: Given[Column] = option(
        "the ends of each row's predicted interval; repeat it, --quantiles or --samples for each "
        "model and then each baseline",
        metavar="LOW,HIGH",
        repeat=True,
    )
    coverage: float | None = option(
        "the share of outcomes that --interval claims to hold", between=(0.01, 0.9999)
    )
    quantiles: Given[Column] = option(
        "predicted quantiles, each after its level", metavar="0.1=A,0.9=B", repeat=True
    )
    samples: Given[Column] = option(
        "draws from each row's predicted distribution: columns, or a pattern such as 'draw_*'",
        metavar="A,B",
        repeat=True,
    )

    def reserved(self, table: Table) -> list[str]:
        here = (stated for stated in find_stated(table, self) if stated.table is table)
        return super().reserved(table) + [name for stated in here for name in stated.columns]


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


def find_stated(data: Table | None, options: Uncertain) -> list[Stated]:
    """Where the uncertainty of each model in turn is."""
    if not (form := _form(options)):
        return []
    given = getattr(options, form)
    repeated = isinstance(given, list | tuple) and given and all(map(_is_whole_range, given))
    return [_stated(data, form, each, options) for each in (given if repeated else [given])]


def _is_whole_range(item: Any) -> bool:
    """Whether an item of a list is all of one model's columns, and not just one of them."""
    if isinstance(item, str):
        return "," in item or "*" in item
    if isinstance(item, list | tuple):
        return bool(item) and not isinstance(item[0], Number)
    return isinstance(item, Mapping) or np.ndim(item) == 2


def _stated(data: Table | None, form: str, given: Any, options: Uncertain) -> Stated:
    """Find the columns in the data, or make a table of the values that were given."""
    items, levels = _items(given), list[float]()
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


def with_predictive(dataset: Dataset, stated: list[Stated]) -> Dataset:
    """The data set with the stated uncertainty as its models', and then its baselines'."""
    everyone, form = [*dataset.models, *dataset.baselines], stated[0].form
    if len(stated) > len(everyone):
        raise InputError(
            f"{flag(form)} is given {len(stated)} times, for {counted(len(everyone), 'model')}. "
            "Give it once for each, in their order."
        )
    for at, each in enumerate(stated):
        everyone[at] = replace(everyone[at], predictive=_read(dataset, each))
    owners = some([model.name for model in everyone[: len(stated)]])
    note = [f"In order, {mention(form)} belongs to {owners}."] if len(everyone) > 1 else []
    models, baselines = everyone[: len(dataset.models)], everyone[len(dataset.models) :]
    dataset = replace(dataset, models=tuple(models), baselines=tuple(baselines))
    return with_ranged_baselines(replace(dataset, notes=(*dataset.notes, *note)))


def stated_alike(dataset: Dataset, table: Table, model: Model, like: Model) -> Model:
    """One of a data set's models, with its uncertainty from the same columns as an earlier one."""
    if model.predictive or not (was := like.predictive):
        return model
    form = "samples" if was.mean is not None else "interval" if was.interval_only else "quantiles"
    levels = () if form == "samples" else was.levels
    return replace(model, predictive=_read(dataset, Stated(form, table, [*was.columns], levels)))


def states_ranges(dataset: Dataset, options: Any) -> bool:
    """Whether any model states its uncertainty, or will once the options are read."""
    given = isinstance(options, Uncertain) and _form(options)
    return bool(given or any(model.predictive for model in dataset.models))


def with_ranged_baselines(dataset: Dataset) -> Dataset:
    """Baselines that have a `SPREAD` state normal quantiles, at the levels of the first model's."""
    like = next((model.predictive for model in dataset.models if model.predictive), None)

    def ranged(baseline: Model) -> Model:
        if like is None or SPREAD not in baseline.extra:
            return baseline
        centre, spread = baseline.prediction, np.nan_to_num(baseline.extra[SPREAD])
        values = centre[:, None] + spread[:, None] * special.ndtri(like.levels)
        stated = scored(Predictive(like.levels, values, None, like.interval_only), dataset.target)
        stated.terms.pop("coverage", None)  # neither more nor less of it is better
        if like.mean is not None:  # draws are scored on the whole distribution
            stated.terms["crps"] = _normal_crps(dataset.target - centre, spread)
        return replace(baseline, predictive=stated)

    return replace(dataset, task_baselines=tuple(map(ranged, dataset.task_baselines)))


def _normal_crps(miss: Array, spread: Array) -> Array:
    z = (miss / spread.clip(min=1e-100)).clip(-40, 40)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return miss * (2 * special.ndtr(z) - 1) + spread * (2 * density - 1 / np.sqrt(np.pi))


def _read(dataset: Dataset, stated: Stated) -> Predictive:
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
    cells = Cells(stated.table, kept=dataset.position)
    cells.remedy = "Fill them, or remove those rows."
    stated.table.prefetch(columns)
    for column in columns:
        cells.require_numbers(column)
    values = np.column_stack([cells.numbers(column) for column in columns])
    if is_interval := stated.form == "interval":
        advice = f"That is above {quoted(columns[1])}. Give --interval its lower end first."
        cells.refuse(columns[0], values[:, 0] > values[:, 1], advice)
    if stated.levels:
        read = scored(Predictive(stated.levels, values, None, is_interval), dataset.target)
    else:
        read = _drawn(values, dataset.target)
    return replace(read, columns=tuple(columns))


def scored(stated: Predictive, target: Array) -> Predictive:
    """The quantiles with each row's part in their metrics (Gneiting and Raftery, 2007)."""
    levels, terms = np.array(stated.levels), {}
    miss = target[:, None] - stated.values
    pinball = np.maximum(levels * miss, (levels - 1) * miss)
    if not stated.interval_only:
        terms["crps"] = 2 * pinball.mean(1)
    if ends := stated.central:
        low, high = ends
        terms["coverage"] = (miss[:, low] >= 0) & (miss[:, high] <= 0)
        terms["interval_score"] = (pinball[:, low] + pinball[:, high]) / levels[low]
    return replace(stated, terms=terms)


def _items(value: Any) -> list[Any]:
    """Names, pairs of a level and a column, or the columns of a matrix."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    if isinstance(value, Mapping):
        return list(value.items())
    return list(value if isinstance(value, list | tuple) else np.atleast_2d(np.asarray(value).T))


def _by_level(items: list[Any]) -> dict[float, Any]:
    columns: dict[float, Any] = {}
    for item in items:
        pair = item.partition("=")[::2] if isinstance(item, str) else item
        try:
            level, column = pair
            share = float(level)
        except (TypeError, ValueError):
            share = 0
        if not 0 < share < 1 or share in columns:
            raise InputError(
                f"--quantiles cannot take {quoted(item)}. Give each column after a level of its "
                "own, between 0 and 1: 0.1=low,0.9=high."
            )
        columns[share] = column
    return {share: columns[share] for share in sorted(columns)}


def _drawn(draws: Array, target: Array) -> Predictive:
    """An outcome falls below the k-th of n sorted draws with a chance of exactly k / (n + 1)."""
    gaps = draws.shape[1] + 1
    low = np.round(_TAILS * gaps).clip(min=1).astype(int)
    places = np.unique([*low, *(gaps - low)])
    draws.sort(axis=1)
    stated = scored(Predictive(tuple(places / gaps), draws[:, places - 1], draws.mean(1)), target)
    half_spread = draws @ (2 * np.arange(1, gaps) - gaps) / (gaps - 1) ** 2
    crps = np.abs(draws - target[:, None]).mean(1) - half_spread
    return replace(stated, terms=stated.terms | {"crps": crps})
