"""The guard's short cut: a small request that is plainly fine never becomes a table."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from fitproof.data.rules import Rule
from fitproof.data.rules.violations import breaking_rows
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import Table

_MOST_ROWS, _LONGEST = 16, 200
_ROUNDING = 1e-6  # this near an end of a range, the column's precision decides


class CellRule:
    """A rule for one cell at a time. Where it cannot tell, it says None."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        ends = {sign: end for sign, end in rule.bounds.items() if isinstance(end, float)}
        self._low = max((end for sign, end in ends.items() if ">" in sign), default=-math.inf)
        self._high = min((end for sign, end in ends.items() if "<" in sign), default=math.inf)
        numeric = rule.type in (None, "number", "integer") and len(ends) == len(rule.bounds)
        self._only_a_range = numeric and not rule.values

    def keeps(self, cell: Any) -> bool | None:
        if cell is None or (isinstance(cell, float) and math.isnan(cell)):
            return not self.rule.not_null
        if isinstance(cell, str):
            return _as_table(self.rule, cell) if len(cell) <= _LONGEST else None
        if not isinstance(cell, int | float) or abs(cell) > 2**53:
            return None
        if isinstance(cell, bool) or not self._only_a_range or cell in (self._low, self._high):
            return _as_table(self.rule, cell)
        if any(math.isclose(cell, end, rel_tol=_ROUNDING) for end in (self._low, self._high)):
            return None
        return self._low < cell < self._high and (self.rule.type != "integer" or cell % 1 == 0)


@lru_cache(maxsize=10_000, typed=True)
def _as_table(rule: Rule, cell: str | float) -> bool | None:
    try:
        return not breaking_rows(rule, Table.from_columns({rule.column: [cell]}, Reading()))[0]
    except InputError:
        return None


def few_records(rows: Any, columns: set[str]) -> list[Mapping[str, Any]]:
    """The records of a small request that has these columns. Any other request gives none."""
    records = [rows] if isinstance(rows, Mapping) else rows
    if isinstance(records, list):
        whole = (isinstance(row, Mapping) and row.keys() >= columns for row in records)
        return records if len(records) <= _MOST_ROWS and all(whole) else []
    if not (hasattr(rows, "to_numpy") and columns <= set(getattr(rows, "columns", ()))):
        return []
    if len(rows) > _MOST_ROWS:
        return []
    cells = [list(rows[column]) for column in columns]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
