"""Rows that break the rules, which serving must refuse."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.rules import Rule
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import read_table
from fitproof.models.adapter import Adapter
from fitproof.release.serving.guard import Guard
from fitproof.results.gates import Gate
from fitproof.results.phrases import listing, quoted

CODE = "accepts-invalid"
_ADVICE = "Refuse such input: call fitproof.guard() on the rows before you predict."


def refusal_gates(serve: Adapter, guard: Guard, valid: pl.DataFrame) -> Iterator[Gate]:
    """A gate for each rule. `valid` are rows that serving answers."""
    for rule in guard.rules:
        cases = dict(broken_rows(rule, valid.head(3)))
        column = quoted(rule.column)
        if accepted := [case for case, rows in cases.items() if _answers(serve, rows)]:
            statement = (
                f"Serving gives a prediction when {column} {listing(accepted, joiner='or')}."
            )
            yield Gate(CODE, rule.column, "failed", statement, _ADVICE, [rule.column])
        else:
            statement = f"Serving refuses input where {column} {listing(cases, joiner='or')}."
            yield Gate(CODE, rule.column, "passed", statement)


def segment_gates(serve: Adapter, guard: Guard, rows: pl.DataFrame) -> Iterator[Gate]:
    for segment in guard.segments:
        members = rows.filter(guard.members(segment, read_table(rows, Reading())))
        if members.is_empty():
            advice = "Correct --refuse, or add such a row to the data."
            yield Gate(CODE, segment, "error", f"There is no row to try where {segment}.", advice)
        elif any(_answers(serve, row) for row in members.head(5).iter_slices(1)):
            yield Gate(CODE, segment, "failed", f"Serving answers where {segment}.", _ADVICE)
        else:
            yield Gate(CODE, segment, "passed", f"Serving refuses rows where {segment}.")


def broken_rows(rule: Rule, valid: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each way to break a rule, and the rows with their last one broken in that way."""
    cells = valid[rule.column]
    yield "is missing", valid.drop(rule.column)
    for value in _wrong_values(rule, cells):
        shown = "empty" if value is None else quoted(value) if isinstance(value, str) else value
        parts = [cells.head(-1).to_frame(), pl.DataFrame({rule.column: [value]})]
        changed = pl.concat(parts, how="vertical_relaxed").to_series()
        yield f"is {shown}", valid.with_columns(changed)


def _wrong_values(rule: Rule, cells: pl.Series) -> Iterator[Any]:
    if rule.not_null:
        yield None
    for sign, end in rule.bounds.items():
        outward = 0 if "=" not in sign else -1 if ">" in sign else 1
        if isinstance(end, datetime):
            moved = end + timedelta(days=outward)
            yield moved.date() if cells.dtype == pl.Date else moved
        elif np.isfinite(end):
            yield _like(end + outward * max(1.0, abs(end) / 10), cells)
            if sign == ">" and end == 0:
                yield _like(-1.0, cells)
    if rule.values and cells.dtype.is_numeric():
        numbers = pl.Series([str(value) for value in rule.values]).cast(pl.Float64, strict=False)
        yield _like(max(numbers.drop_nulls(), default=0.0) + 1, cells)
    elif rule.values or rule.type in ("number", "integer", "date", "boolean"):
        yield "not a valid value"


def _like(value: float, cells: pl.Series) -> float:
    return int(value) if cells.dtype.is_integer() and value % 1 == 0 and value < 2**62 else value


def _answers(serve: Adapter, rows: pl.DataFrame) -> bool:
    """Raising an error is a refusal, and so is leaving the last row without a prediction."""
    try:
        last = np.ravel(serve(rows)[-1])[0] if rows.width else None
    except InputError:
        return False
    return last is not None and last == last
