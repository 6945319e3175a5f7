"""Nixtla's cross-validation frame: its roles, its models and their stated ranges."""

import re
from dataclasses import replace

import numpy as np

from fitproof.data.cells import Cells
from fitproof.data.dataset import Model, Predictive
from fitproof.data.encoding.predictive import Uncertain, scored
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.task import Input
from fitproof.io.table import Table
from fitproof.options import mention
from fitproof.results.phrases import listing, some
from fitproof.stats.rows import Array

ROLES = {"series": "unique_id", "time": "ds", "target": "y"}
_RANGE = re.compile(r"(.+)[-_](lo|hi|q|ql)-?(\d+(?:\.\d+)?)", re.IGNORECASE)


def has_columns(table: Table) -> bool:
    return all(map(table.has, ROLES.values()))


def infer_roles(cells: Cells, layout: Layout) -> None:
    """Every other column of fractional numbers is a model, or an end of one's range."""
    table, roles = cells.table, ROLES if has_columns(cells.table) else {}
    named = "series" in layout.roles
    for role, name in (roles | {"cutoff": "cutoff"}).items():
        column = None if role in layout.roles else table.get(name, f"--{role}")
        if column in layout.free(table.columns):
            layout.roles[role] = column
            cells.notes.append(f"Inferred {mention(role, column)}.")
    if not roles or (named and "cutoff" not in layout.roles):  # its other columns are features
        return
    free = layout.free(table.columns)
    ranges = [column for model in table.columns for column in _levels(table, model).values()]
    layout.ignore += tuple(column for column in free if column in ranges)
    numbers = [c for c in free if c not in ranges and table.kind(c) == "number"]
    models = [c for c in numbers if table.feature(c).dtype.is_float()] or numbers
    if not layout.models and models:
        layout.models = tuple(Outputs(column, column) for column in models)
        cells.notes.append(f"Inferred {listing(mention('prediction', c) for c in models)}.")
    elif models and "cutoff" in layout.roles:
        layout.ignore += tuple(models)
        cells.notes.append(
            f"Left {some(models)} out of the features: other forecasts ({mention('features')})."
        )


def range_columns(data: Input, model: str) -> dict[float, str]:
    """A model's columns of quantiles, where the command has a use for them."""
    if data.like is None:
        wanted = isinstance(data.options, Uncertain)
    else:
        wanted = any(each.predictive for each in data.like.models + data.like.baselines)
    return _levels(data.cells.table, model) if wanted else {}


def with_ranges(model: Model, data: Input, target: Array) -> Model:
    """The model with the quantiles that columns such as MODEL-lo-80 or MODEL_q10 state."""
    cells, columns = data.cells, range_columns(data, model.name)
    if not columns:
        if unused := _levels(cells.table, model.name).values():
            cells.notes.append(f"The quantiles in {some(unused)} are not judged here.")
        return model
    values = np.column_stack([cells.numbers(column) for column in columns.values()])
    stated = Predictive(tuple(columns), values, columns=tuple(columns.values()))
    cells.notes.append(f"The quantiles of {some([model.name])} are in {some(columns.values())}.")
    return replace(model, predictive=scored(stated, target))


def _levels(table: Table, model: str) -> dict[float, str]:
    """A model's columns of quantiles, by rising level."""
    columns = {}
    for column in table.columns:
        if (match := _RANGE.fullmatch(column)) and match[1] == model:
            suffix = match[2].lower()
            share = float(match[3]) / (1 if suffix == "ql" else 100)
            level = {"lo": (1 - share) / 2, "hi": (1 + share) / 2}.get(suffix, share)
            if 0 < level < 1:
                columns[round(level, 9)] = column
    return dict(sorted(columns.items()))
