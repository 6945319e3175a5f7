"""Roles that were not given, inferred where only one reading makes sense."""

import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.roles.layout import Layout
from fitproof.data.roles.naming import (
    BIRTH_WORDS,
    IDS,
    TARGETS,
    TIMES,
    WEIGHTS,
    as_option,
    plain,
    words,
)
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.parsing.words import is_rounded
from fitproof.io.table import Table
from fitproof.results.phrases import listing, quoted


def infer_target(cells: Cells, layout: Layout) -> None:
    free = layout.free(cells.table.columns)
    found = [column for column in free if plain(column) in TARGETS]
    _adopt(cells, layout, "target", found or [c for c in free if plain(c) in ("y", "class")])


def infer_id(cells: Cells, layout: Layout) -> None:
    """A column named as an id whose values are all there and all different."""
    table = cells.table
    named = [c for c in layout.free(table.columns) if plain(c) in IDS or words(c)[-1:] == ["id"]]
    unique = [column for column in named if _is_unique(table.feature(column).alias(""))]
    found = [column for column in unique if plain(column) in IDS] or unique
    if len(found) == 1:
        _adopt(cells, layout, "id", found)


def _is_unique(keys: pl.Series) -> bool:
    if keys.dtype.is_float() and is_rounded(keys).any():
        return False
    return not keys.has_nulls() and all(k.n_unique() == len(k) for k in (keys.head(2000), keys))


def hint_at_roles(cells: Cells, layout: Layout) -> None:
    """Name the columns that could have a role which changes the result, and is never guessed."""
    table = cells.table
    for column in layout.free(table.columns):
        name = plain(column)
        if name in WEIGHTS and "weight" not in layout.roles and table.kind(column) == "number":
            cells.notes.append(
                f"Rows are not weighted. If {quoted(column)} is a sampling weight, add "
                f"{as_option('weight', column)}."
            )


def infer_period(cells: Cells, layout: Layout) -> None:
    found = [column for column in layout.free(cells.table.columns) if plain(column) == "period"]
    if len(found) != 1 or cells.table.feature(found[0]).has_nulls():
        return
    if not (cells.has_fractions(found[0]) or cells.has_more_values(found[0], limits.PERIODS)):
        _adopt(cells, layout, "period", found)


def infer_time(cells: Cells, layout: Layout, needed: bool) -> None:
    """The lone column of dates, or among several the one that is plainly called the date."""
    table = cells.table
    shared = ("period", "id", "unit") if needed else ("period", "id")
    taken = layout.taken - {layout.roles.get(role) for role in shared}
    free = [column for column in table.columns if column not in taken]
    free = [column for column in free if not BIRTH_WORDS & set(words(column))]
    found = [column for column in free if plain(column) in TIMES and _holds_times(table, column)]
    found = found or table.holding_times(free)
    for column in list(found):
        if table.feature(column).null_count() > len(table) / 2:
            found.remove(column)
            cells.notes.append(f"{quoted(column)} is mostly empty, so it is not taken as --time.")
    _adopt(cells, layout, "time", found)


def _holds_times(table: Table, column: str) -> bool:
    """Numbers called "time" may be durations. Text called "date" is read, to say what is amiss."""
    return table.kind(column) == "time" or plain(column) not in ("time", "ds", "ts")


def _adopt(cells: Cells, layout: Layout, role: str, candidates: list[str]) -> None:
    if len(candidates) > 1:
        options = listing((as_option(role, column) for column in candidates), joiner="or")
        neither = ", or --ignore them" if role == "time" else ""
        raise InputError(f"More than one column could be the {role}. Add {options}{neither}.")
    for column in candidates:
        layout.roles[role] = column
        cells.notes.append(f"Inferred {as_option(role, column)}.")
