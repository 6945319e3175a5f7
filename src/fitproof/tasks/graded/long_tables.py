"""A long table has a row for each system's output. It gains a column for each system instead."""

from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.roles import Roles
from fitproof.data.roles.binding import key_name
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.errors import InputError
from fitproof.io.table import Table
from fitproof.options import flag, group_of
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.rows import Array
from fitproof.tasks.graded.options import Grading

_MOST_SYSTEMS = 100


def widened(table: Table, roles: Roles) -> Table:
    """The same rows, each with every system's grades for its sample."""
    options = group_of(roles, Grading)
    system, key = _column(table, options.system, "system"), _column(table, roles.id, "id")
    grade = _column(table, options.grade, "grade")
    human = None if options.human is None else _column(table, options.human, "human")
    for column in (system, key):
        cells = Cells(table)
        cells.remedy = "Fill them, so that the systems' rows can be paired."
        cells.require(column, table.keys(column).is_null().to_numpy())
    systems, first = table.categories(system), _first_rows(table, key, system)
    if len(systems) > _MOST_SYSTEMS:
        raise InputError(
            f"--system {quoted(system)} has {len(systems):,} values, and the limit is "
            f"{_MOST_SYSTEMS}. Name the column that says whose output a row is."
        )
    if clashes := [name for name in systems.labels if table.has(name)]:
        raise InputError(f"{some(clashes)} names both a system and a column. Rename the column.")
    free = (column for column in table.columns if column not in (key, system, grade, human))
    texts = (c for c in free if is_prose(table.raw(c)) and _differs(table, c, first))
    copied = [human, *texts] if human else []
    added = {}
    for name, rows in zip(systems.labels, systems.members, strict=True):
        source = np.full(len(table), -1)
        source[first[rows]] = np.arange(len(table))[rows]
        index = pl.Series(source[first]).replace(-1, None)
        added[name] = table.feature(grade).gather(index)
        for column in copied:
            added[system_column(column, name)] = table.feature(column).gather(index)
    table = table.with_columns(added)
    table.roles = {"system": system}
    return table


def system_column(column: str, system: str) -> str:
    return f"{column} of {system}"


def is_prose(column: pl.Series) -> bool:
    """Whether a column is free text: many values, most of them of several words."""
    head = column.drop_nulls().head(200)
    varied = column.dtype == pl.String and head.n_unique() > 20
    return varied and 2 * head.str.contains(r"\s").sum() > len(head)


def assign_systems(table: Table, layout: Layout) -> None:
    """Each system that is no baseline is a model. What differs between systems is no feature."""
    roles = layout.roles
    if "system" not in table.roles:
        raise InputError("--system cannot be used here. Give one system's rows, without it.")
    names = table.categories(roles["system"]).labels
    rivals = {baseline.prediction for baseline in layout.baselines}
    layout.ignore += tuple(column for model in layout.models for column in model.columns)
    layout.models = tuple(Outputs(name, name) for name in names if name not in rivals)
    if not layout.models:
        raise InputError(f"Every system in {quoted(roles['system'])} is a --baseline. Add another.")
    if "human" in roles:
        layout.ignore += tuple(system_column(roles["human"], name) for name in names)
    first = _first_rows(table, roles["id"], roles["system"])
    of_questions: list[str] = ["weight", "count", "unit", "question"]
    shared = [(role, roles[role]) for role in of_questions if role in roles]
    shared += [("by", column) for column in layout.by] + [("text", text) for text in layout.texts]
    for role, column in shared:
        if _differs(table, column, first):
            raise InputError(
                f"{quoted(column)} differs between the systems' rows for one --id. {flag(role)} "
                "needs a column that describes the question, or add this one to --id."
            )
    if varying := [c for c in layout.free(table.columns) if _differs(table, c, first)]:
        layout.ignore += tuple(varying)
        table.notes.append(
            f"Left {some(varying)} out of the features: not the same for all systems."
        )


def keep_one_row_a_sample(cells: Cells, layout: Layout) -> None:
    first = _first_rows(cells.table, layout.roles["id"], layout.roles["system"])
    rows, key = len(cells), quoted(layout.roles["id"])
    cells.leave_out(cells.of(first != np.arange(len(first))), "paired", "paired", note=False)
    if cells.left_out.pop("paired", None):  # their grades are in use
        cells.notes.append(
            f"Paired on {key}, the {counted(rows, 'row')} make {len(cells):,}. Every count of rows "
            "is a count of those."
        )


def _differs(table: Table, column: str, first: Array) -> bool:
    return not table.raw(column).equals(table.raw(column).gather(first))


def _column(table: Table, given: Any, role: str) -> str:
    name = None if given is None else key_name(given)
    if name is None or (role != "id" and table.key_columns(name)):
        raise InputError(f"With --system, give {flag(role)} the name of one column.")
    return table.find(name, flag(role))


def _first_rows(table: Table, key: str, system: str) -> Array:
    """For each row, the first of the same sample. A question's samples are paired in order."""
    rows = pl.DataFrame({"key": table.keys(key), "system": table.categories(system).codes})
    rows = rows.with_columns(sample=pl.int_range(pl.len()).over("key", "system")).with_row_index()
    return rows.select(pl.col("index").min().over("key", "sample")).to_series().to_numpy()
