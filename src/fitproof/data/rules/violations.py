"""Where a table disagrees with the rules stated for it."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time
from functools import reduce

import polars as pl
from msgspec.structs import replace

from fitproof.data.personal import is_personal, public_label
from fitproof.data.rules import Rule
from fitproof.errors import InputError
from fitproof.io.parsing.labels import is_numeral
from fitproof.io.parsing.words import spelled
from fitproof.io.reading import Reading
from fitproof.io.table import Table, label_key, read_table
from fitproof.results.phrases import counted, listing, percent, quoted

_ENDS = {
    ">=": ("at least", operator.ge),
    ">": ("above", operator.gt),
    "<=": ("at most", operator.le),
    "<": ("below", operator.lt),
}
_TYPES = {"number": "a number", "integer": "a whole number", "date": "a date"}
_LOOKS = {
    "number": r"^[-+(]?\p{Sc}?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s?[%)\p{Sc}]?$",
    "time": r"^(\d{1,4}|\pL{3,9})[-/., ]+(\d{1,2}|\pL{3,9})[-/., ]+\d",
}


@dataclass(frozen=True)
class Violations:
    """How one statement of a rule fared: `count` of `rows` break it, which may be none."""

    column: str
    expected: str  # completes "should be"
    count: int
    rows: int
    tolerate: float = 0.0
    first: str | None = None  # "row 18"
    example: str | None = None

    @property
    def broken(self) -> bool:
        return self.count / self.rows > self.tolerate

    @property
    def sentence(self) -> str:
        stated = f"{quoted(self.column)} should be {self.expected}"
        if not self.count:
            return f"{stated}, and always is."
        allowed = f"; {percent(self.tolerate)} tolerated" if self.tolerate else ""
        seen = "is empty" if self.example is None else f"has {quoted(self.example)}"
        return (
            f"{stated}, and is not in {counted(self.count, 'row')} "
            f"({percent(self.count / self.rows)}{allowed}): {self.first} {seen}."
        )


def check_rules(rules: Iterable[Rule], data: Table | pl.DataFrame) -> tuple[Violations, ...]:
    """One entry for each statement, kept or not. Trends need statistics: see analyses/trends.py."""
    table = data if isinstance(data, Table) else read_table(data, Reading())
    found = []
    for rule in rules:
        rule, cells = _bind(rule, table)
        for expected, wrong in _statements(rule, table, cells):
            at = wrong.arg_true()
            first = (table.where(at[0]), _example(cells, at[0])) if len(at) else ()
            counts = len(at), len(table)
            found.append(Violations(rule.column, expected, *counts, rule.tolerate, *first))
    return tuple(found)


def breaking_rows(rule: Rule, table: Table) -> pl.Series:
    """For each row, whether it breaks any statement of the rule."""
    rule, cells = _bind(rule, table)
    wrong = [rows for _, rows in _statements(rule, table, cells)]
    return reduce(operator.or_, wrong, pl.repeat(False, len(table), eager=True))


def _example(cells: pl.Series, row: int) -> str | None:
    text = spelled(cells.slice(row, 1))[0]
    return text and public_label(text, is_personal(cells))


def _bind(rule: Rule, table: Table) -> tuple[Rule, pl.Series]:
    """The rule with its column as the table spells it, and the cells without that name."""
    column = table.find(rule.column, "--rule")
    cells = table.keys(column) if table.kind(column) == "text" else table.feature(column)
    return replace(rule, column=column), cells.alias("")


def _statements(rule: Rule, table: Table, cells: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    """What is expected, and the rows where it fails."""
    there = cells.is_not_null()
    if rule.not_null:
        yield "filled in", ~there
    if rule.unique:
        yield "unique", there & ~cells.is_first_distinct()
    if rule.type:
        kept = _has_type(rule, table, cells)
        yield _TYPES.get(rule.type, rule.type), there & ~kept.fill_null(False)
    if ends := rule.bounds:
        timed = isinstance(next(iter(ends.values())), datetime)
        values = _read(table, rule.column, "time" if timed else "number")
        if not rule.type and there.any() and values.null_count() == len(values):
            raise InputError(
                f"The rule for {quoted(rule.column)} gives a range of "
                f"{'dates' if timed else 'numbers'}, and the column has none. Correct the rule."
            )
        inside = reduce(operator.and_, (_within(values, sign, end) for sign, end in ends.items()))
        expected = " and ".join(f"{_ENDS[sign][0]} {_text(end)}" for sign, end in ends.items())
        yield expected, there & ~inside.fill_null(False)
    if rule.values:
        allowed = {_key(value) for value in rule.values}
        distinct = cells.drop_nulls().unique()
        known = distinct.filter(
            pl.Series([_key(v) in allowed for v in spelled(distinct)], dtype=pl.Boolean)
        )
        expected = listing((quoted(_text(value)) for value in rule.values), joiner="or")
        yield expected, there & ~cells.is_in(known.implode())


def _has_type(rule: Rule, table: Table, cells: pl.Series) -> pl.Series:
    if rule.type == "text":
        return cells.is_not_null() & (cells.dtype == pl.String)
    if rule.type == "boolean":
        truths = ["true", "false", "yes", "no", "0", "1"]
        return table.keys(rule.column).alias("").str.to_lowercase().is_in(truths)
    values = _read(table, rule.column, "time" if rule.type == "date" else "number")
    return values % 1 == 0 if rule.type == "integer" else values.is_not_null()


def _read(table: Table, column: str, kind: str) -> pl.Series:
    """The cells as numbers or as local times, with null for those that are something else."""
    if table.kind(column) != kind:
        text = table.keys(column).alias("")
        text = text.set(~text.str.contains(_LOOKS[kind]).fill_null(False), None)
        if text.null_count() == len(text):
            return text.cast(pl.Datetime if kind == "time" else pl.Float64)
        table = table.with_columns({column: text})
    if kind == "time":
        return table.times(column, table.zone(column)).alias("").dt.replace_time_zone(None)
    if (stored := table.feature(column)).dtype.is_float():  # 0.1 in 32 bits is not above 0.1
        return stored.alias("")
    return pl.Series(table.numbers(column), nan_to_null=True)


def _within(values: pl.Series, sign: str, end: float | datetime) -> pl.Series:
    if isinstance(end, datetime) and end.time() == time():  # a date stands for its whole day
        values = values.dt.truncate("1d")
    return _ENDS[sign][1](values, end)


def _key(value: object) -> str:
    """Text must match exactly, but 1, 1.0 and true are one value."""
    key = label_key(text := _text(value))
    return key if is_numeral(key) else text


def _text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")
