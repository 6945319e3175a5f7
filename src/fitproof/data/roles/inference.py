"""Roles that were not given, inferred where only one reading makes sense."""

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.roles.layout import Layout
from fitproof.data.roles.naming import (
    AMBIGUOUS_TIMES,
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
from fitproof.options import mention
from fitproof.results.phrases import counted, listing, quoted, some
from fitproof.stats.rows import Array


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
    named = [column for column in layout.free(cells.table.columns) if plain(column) == "period"]
    if len(named) != 1 or cells.table.feature(named[0]).has_nulls():
        return
    if not (cells.has_fractions(named[0]) or cells.has_more_values(named[0], limits.PERIODS)):
        _adopt(cells, layout, "period", named)


def infer_time(cells: Cells, layout: Layout, needed: bool) -> None:
    """The column that is called the date, or else one that holds dates.

    Unless the time is `needed`, a faulty column is passed over and the likeliest of several taken.
    """
    table = cells.table
    shared = ("period", "id", "unit") if needed else ("period", "id")
    taken = layout.taken - {layout.roles.get(role) for role in shared}
    free = [c for c in table.columns if c not in taken and not BIRTH_WORDS & set(words(c))]
    named = [column for column in free if plain(column) in TIMES and _holds_times(table, column)]
    candidates = []
    for column in named or table.holding_times(free):
        if table.feature(column).null_count() > len(table) / 2:
            cells.notes.append(f"{quoted(column)} is mostly empty, so it is not taken as the time.")
        elif needed or can_be_time(cells, column):
            candidates.append(column)
    if needed or len(candidates) < 2:
        _adopt(cells, layout, "time", candidates)
        return
    best, *others = sorted(candidates, key=lambda column: _time_rank(cells, column))
    _adopt(cells, layout, "time", [best])
    cells.notes.append(
        f"Dependence in time was checked along {quoted(best)}, and not along "
        f"{some(others, 'or')} ({mention('time')})."
    )


def can_be_time(cells: Cells, column: str) -> bool:
    """Whether every row's time can be read. If not, a note says what is amiss."""
    try:
        empty = np.isnan(_times(cells, column))
    except InputError:  # its message quotes a cell, which a note must not
        fault = "has cells that cannot be read as dates in just one way"
    else:
        if cells.drop_missing or not empty.any():
            return True
        fault = f"has {counted(int(empty.sum()), 'empty cell')}"
    cells.notes.append(
        f"{quoted(column)} {fault}, so it is not taken as the time, and intervals do not allow for "
        f"dependence along it. To see what to mend, add {mention('time', column)}."
    )
    return False


def _times(cells: Cells, column: str) -> Array:
    return cells.times(column, cells.table.zone(column), None)


def _time_rank(cells: Cells, column: str) -> tuple[bool, bool, float]:
    """Lowest for a column that varies, then for one that orders the rows, then for a short span.

    The dates of events lie closer together than those of signing up or of manufacture.
    """
    times = _times(cells, column)
    times = times[~np.isnan(times)].astype(float)
    span, steps = float(np.ptp(times)), np.diff(times)
    return span == 0, bool((steps < 0).any() and (steps > 0).any()), span


def _holds_times(table: Table, column: str) -> bool:
    """Numbers called "time" may be durations. Text called "date" is read, to say what is amiss."""
    return table.kind(column) == "time" or plain(column) not in AMBIGUOUS_TIMES


def _adopt(cells: Cells, layout: Layout, role: str, candidates: list[str]) -> None:
    if len(candidates) > 1:
        options = listing((as_option(role, column) for column in candidates), joiner="or")
        raise InputError(f"More than one column could be the {role}. Add {options}.")
    for column in candidates:
        layout.roles[role] = column
        cells.notes.append(f"Inferred {as_option(role, column)}.")
