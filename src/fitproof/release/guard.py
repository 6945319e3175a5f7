"""The data rules, applied to each request by the user's own serving code."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar

import msgspec
import polars as pl

from fitproof.data.conditions import parse_condition
from fitproof.data.rules import Rule, breaking_rows, check_rules, parse_rules
from fitproof.errors import InputError, suggestion
from fitproof.io.reading import Reading
from fitproof.io.sources.paths import paths_in
from fitproof.io.table import Table, fold, read_table
from fitproof.options import FilePath
from fitproof.project.config import Config
from fitproof.results.phrases import quoted

Rows = TypeVar("Rows")

_NOT_INPUTS = ("target", "score", "prediction", "class_scores", "id", "weight", "count", "ignore")
_MOST_ROWS, _LONGEST = 16, 200
_ROUNDING = 1e-6  # this near an end of a range, the column's precision decides


class Refused(InputError):
    """Input that the model should not answer. The message names the row and the reason."""


class Guard:
    """Call it on a frame, a record or a list of records: it returns them, or raises `Refused`.

    Every row must keep the rules. Tolerances, uniqueness and trends describe a whole data set, and
    do not apply to a request.
    """

    def __init__(self, rule: Any = None, refuse: str | Sequence[str] = ()) -> None:
        per_row = {"tolerate": 0.0, "unique": False, "trend": None}
        rules = (msgspec.structs.replace(each, **per_row) for each in parse_rules(rule))
        self.rules = tuple(each for each in rules if each != Rule(each.column))
        texts = [refuse] if isinstance(refuse, str) else refuse
        self.segments = {text: _conditions(text) for text in texts}
        self._required = [CellRule(each) for each in self.rules]
        self._refused = [[CellRule(each) for each in rules] for rules in self.segments.values()]
        self._columns = {each.column for each in chain(self.rules, *self.segments.values())}

    def __call__(self, rows: Rows) -> Rows:
        if (records := few_records(rows, self._columns)) and all(map(self._is_fine, records)):
            return rows
        try:
            table = read_table(_as_source(rows), Reading())
            reason = next(iter(self._reasons(table)), None)
        except InputError as error:
            raise Refused(str(error)) from None
        if reason:
            raise Refused(reason)
        return rows

    def accepts(self, table: Table) -> pl.Series:
        """For each row, whether it would get through."""
        stopped = pl.repeat(False, len(table), eager=True)
        for rule in self.rules:
            stopped |= breaking_rows(rule, table)
        for text in self.segments:
            stopped |= rows_where(text, table)
        return ~stopped

    def _is_fine(self, record: Mapping[str, Any]) -> bool:
        return all(each.keeps(record[each.rule.column]) for each in self._required) and all(
            any(each.keeps(record[each.rule.column]) is False for each in conditions)
            for conditions in self._refused
        )

    def _reasons(self, table: Table) -> Iterable[str]:
        for column in sorted(self._columns):
            if not table.has(column):
                yield f"There is no column {quoted(column)}. {suggestion(column, table.columns)}"
        violations = check_rules(map(_typed, self.rules), table)
        yield from (each.sentence for each in violations if each.count)
        for text in self.segments:
            if len(at := rows_where(text, table).arg_true()):
                yield f"The model is not trusted where {text}, as in {table.where(at[0])}."


def rows_where(condition: str, table: Table, option: str = "--refuse") -> pl.Series:
    """For each row, whether it meets a condition such as "region = north and age < 18"."""
    rules = _conditions(condition)
    for rule in rules:
        table.find(rule.column, option)
    return ~pl.select(pl.any_horizontal(breaking_rows(rule, table) for rule in rules)).to_series()


def _typed(rule: Rule) -> Rule:
    """Text where a range is stated is the request's fault, and not the rule's."""
    kinds = ["number" if isinstance(end, float) else "date" for end in rule.bounds.values()]
    return msgspec.structs.replace(rule, type=rule.type or next(iter(kinds), None))


def _as_source(rows: Any) -> Any:
    if isinstance(rows, Mapping) and not any(_is_column(value) for value in rows.values()):
        rows = [rows]
    if isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in rows] for name in names}
    if paths_in(rows):  # a request never names a file
        raise InputError("The input is text. Give a frame, a record or a list of records.")
    return rows


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def _conditions(text: str) -> tuple[Rule, ...]:
    parts = [parse_condition(part) for part in text.split(" and ")]
    if not all(parts):
        raise InputError(
            f'--refuse cannot read {quoted(text)}. Write it as "region = north|east and age < 18".'
        )
    return parse_rules(
        [{part.subject: f"{part.sign}{part.value}, not null"} for part in parts if part]
    )


def guard(config: FilePath = "fitproof.toml") -> Guard:
    """A guard with the `rule` and `refuse` that `fitproof check` uses. Make it once."""
    values = Config.read(config).values("check")
    made = Guard(input_rules(parse_rules(values.get("rule")), values), values.get("refuse", ()))
    if not (made.rules or made.segments):
        raise InputError(f"{config} has no rules for the model's inputs. Add [check.rule].")
    return made


def input_rules(rules: Iterable[Rule], options: Mapping[str, Any]) -> list[Rule]:
    """The rules on what a request holds, which is not its outcome, prediction or bookkeeping."""
    outside = {name for role in _NOT_INPUTS for name in _names(options.get(role))}
    outside -= _names(options.get("features"))
    return [rule for rule in rules if fold(rule.column) not in outside]


def _names(given: Any) -> set[str]:
    texts = given[:1000] if isinstance(given, list | tuple) else [given]
    named = [text for text in texts if isinstance(text, str)]
    return {fold(name) for text in named for name in (text, *text.split(","))}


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
