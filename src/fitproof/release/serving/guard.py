"""The data rules, applied to each request by the user's own serving code."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

import msgspec
import polars as pl

from fitproof.data.rules import Rule, parse_rules
from fitproof.data.rules.violations import breaking_rows, check_rules
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.sources.paths import paths_in
from fitproof.io.table import Table, read_table
from fitproof.release.serving.cells import CellRule, few_records
from fitproof.results.phrases import quoted

Rows = TypeVar("Rows")
_CONDITION = re.compile(r"\s*(.+?)\s*([<>]=?|=)=?\s*(.+?)\s*")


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
            raise Refused(str(error).removeprefix("--rule: ")) from None
        if reason:
            raise Refused(reason)
        return rows

    def accepts(self, table: Table) -> pl.Series:
        """For each row, whether it would get through."""
        stopped = pl.repeat(False, len(table), eager=True)
        for rule in self.rules:
            stopped |= breaking_rows(rule, table)
        for text in self.segments:
            stopped |= self.members(text, table)
        return ~stopped

    def members(self, segment: str, table: Table) -> pl.Series:
        outside = (breaking_rows(condition, table) for condition in self.segments[segment])
        return ~pl.select(pl.any_horizontal(*outside)).to_series()

    def _is_fine(self, record: Mapping[str, Any]) -> bool:
        return all(each.keeps(record[each.rule.column]) for each in self._required) and all(
            any(each.keeps(record[each.rule.column]) is False for each in conditions)
            for conditions in self._refused
        )

    def _reasons(self, table: Table) -> Iterable[str]:
        found = check_rules(map(_typed, self.rules), table)
        yield from (each.sentence for each in found if each.count)
        for text in self.segments:
            if len(at := self.members(text, table).arg_true()):
                yield f"The model is not trusted where {text}, as in {table.where(at[0])}."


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
    parts = [_CONDITION.fullmatch(part) for part in text.split(" and ")]
    if not all(parts):
        raise InputError(
            f'--refuse cannot read {quoted(text)}. Write it as "region = north|east and age < 18".'
        )
    return parse_rules([{part[1]: f"{part[2]}{part[3]}, not null"} for part in parts if part])
