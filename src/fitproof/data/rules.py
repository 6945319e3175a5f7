"""What an expert states about columns, and where a table disagrees."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import reduce
from typing import Annotated, Any, Literal, TypeAlias, get_args

import msgspec
import polars as pl

from fitproof.data.conditions import COMPARISONS, WORDING, parse_condition, parse_number
from fitproof.data.personal import is_personal, public_label
from fitproof.errors import InputError, suggestion
from fitproof.io.parsing.labels import is_numeral
from fitproof.io.parsing.words import spelled
from fitproof.io.table import Table, label_key
from fitproof.options import Given, option
from fitproof.results.phrases import counted, listing, percent, quoted

Type: TypeAlias = Literal["number", "integer", "text", "date", "boolean"]
Trend: TypeAlias = Literal["increasing", "decreasing"]
Bound: TypeAlias = float | str | None  # text is an ISO date or time
_SIGNS = {">=": "min", ">": "above", "<=": "max", "<": "below"}
_WORDS: dict[str, dict[str, Any]] = {
    "not null": {"not_null": True},
    "unique": {"unique": True},
    **{name: {"type": name} for name in get_args(Type)},
    **{name: {"trend": name} for name in get_args(Trend)},
}
_TYPES = {"number": "a number", "integer": "a whole number", "date": "a date"}
_LOOKS = {
    "number": r"^[-+(]?\p{Sc}?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s?[%)\p{Sc}]?$",
    "time": r"^(\d{1,4}|\pL{3,9})[-/., ]+(\d{1,2}|\pL{3,9})[-/., ]+\d",
}


@dataclass(frozen=True, kw_only=True)
class Expectations:
    """What you know about the data"""

    rule: Given[str | Sequence[str] | Mapping[str, object]] = option(
        'what must hold for a column, as in "age: 0..120", "origin: EWR|JFK|LGA", "id: unique, '
        'not null", "n: integer, > 0, tolerate 1%" or "price: increasing"; repeatable',
        metavar="TEXT",
        repeat=True,
    )


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Empty cells break only `not_null`. `trend` is how the outcome moves as the column rises."""

    column: str
    type: Type | None = None
    min: Bound = None
    max: Bound = None
    above: Bound = None
    below: Bound = None
    values: tuple[str | int | float | bool, ...] | None = None
    not_null: bool = False
    unique: bool = False
    trend: Trend | None = None
    tolerate: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.0  # a share of the rows

    @property
    def bounds(self) -> dict[str, float | datetime]:
        """Each end that is set, under its sign."""
        ends = {sign: getattr(self, key) for sign, key in _SIGNS.items()}
        return {sign: _bound(end, self.column) for sign, end in ends.items() if end is not None}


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

    def __add__(self, other: "Violations") -> "Violations":
        first = self if self.count else other
        return replace(first, count=self.count + other.count, rows=self.rows + other.rows)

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


def parse_rules(given: Any) -> tuple[Rule, ...]:
    """Read the `rule` option: a text, a dict of texts or tables by column, or a list of those."""
    if given is None:
        return ()
    if isinstance(given, Rule):
        return (given,)
    if isinstance(given, list | tuple):
        return tuple(rule for each in given for rule in parse_rules(each))
    if isinstance(given, Mapping):
        return tuple(_rule(str(column), stated) for column, stated in given.items())
    column, colon, stated = str(given).partition(": " if ": " in str(given) else ":")
    if not (isinstance(given, str) and colon and column.strip()):
        raise InputError(f'--rule {quoted(given)} names no column. Write it as in "age: 0..120".')
    return (_rule(column.strip(), stated),)


def _rule(column: str, stated: Any) -> Rule:
    title = f"The rule for {quoted(column)}"
    if isinstance(stated, str):
        pairs = [
            pair for text in stated.split(",") for pair in _clause(text.strip(), title).items()
        ]
        if len(stated := dict(pairs)) < len(pairs):
            raise InputError(f"{title} says one thing twice. Separate values with |, not commas.")
    if not isinstance(stated, Mapping):
        raise InputError(f'{title} is {stated!r}. Give text such as "0..120", or a table.')
    keys = Rule.__struct_fields__[1:]
    for key in stated.keys() - set(keys):
        raise InputError(f"{title} has no key {quoted(key)}. {suggestion(str(key), keys)}")
    try:
        fields = {key: _plain(value) for key, value in stated.items()}
        rule = msgspec.convert(fields | {"column": column}, Rule)
    except msgspec.ValidationError as error:
        raise InputError(f"{title} cannot be read ({error}). Correct that value.") from None
    if rule == Rule(column, tolerate=rule.tolerate) or rule.values == ():
        raise InputError(f'{title} states nothing. Add a range such as 0..120, or "not null".')
    ends: dict[str, Any] = rule.bounds
    lows, highs = ([end for sign, end in ends.items() if side in sign] for side in "><")
    if len(set(map(type, ends.values()))) > 1 or (lows and highs and max(lows) > min(highs)):
        raise InputError(f"{title} has a range that nothing fits. Give the lower end first.")
    return rule


def _clause(text: str, title: str) -> dict[str, Any]:
    if (word := " ".join(text.lower().replace("_", " ").split())) in _WORDS:
        return _WORDS[word]
    if "|" in text or text.startswith("="):
        return {"values": [value.strip() for value in text.removeprefix("=").split("|")]}
    if word.startswith("tolerate ") and (share := parse_number(word.split(" ", 1)[1])) is not None:
        return {"tolerate": share}
    if (bound := parse_condition(f"it {text}")) and bound.subject == "it":
        return {_SIGNS[bound.sign]: bound.value}
    if ".." in text and "..." not in text:
        ends = zip(("min", "max"), text.split("..", 1), strict=True)
        return {key: end.strip() for key, end in ends if end.strip()}
    known = [*_WORDS, "0..120", "A|B|C", "tolerate 1%"]
    raise InputError(f"{title} cannot say {quoted(text)}. {suggestion(word, known)}")


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers and arrays


def _bound(end: float | str, column: str) -> float | datetime:
    try:
        if isinstance(end, str) and re.match(r"\d{4}-\d\d", end):
            return datetime.fromisoformat(end).replace(tzinfo=None)
        if float(end) == float(end):
            return float(end)
    except ValueError:
        pass
    raise InputError(
        f"The rule for {quoted(column)} has {quoted(end)} as an end of its range. "
        "Give a number, or a date as in 2024-01-31."
    )


def check_rules(rules: Iterable[Rule], table: Table) -> tuple[Violations, ...]:
    """One entry for each statement, kept or not. Trends are tested elsewhere."""
    violations = []
    for rule in rules:
        rule, cells = _bind(rule, table)
        for expected, wrong in _statements(rule, table, cells):
            at = wrong.arg_true()
            first = (table.where(at[0]), _example(cells, at[0])) if len(at) else ()
            counts = len(at), len(table)
            violations.append(Violations(rule.column, expected, *counts, rule.tolerate, *first))
    return tuple(violations)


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
    return msgspec.structs.replace(rule, column=column), cells.alias("")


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
        expected = " and ".join(f"{WORDING[sign]} {_text(end)}" for sign, end in ends.items())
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
    return COMPARISONS[sign](values, end)


def _key(value: object) -> str:
    """Text must match exactly, but 1, 1.0 and true are one value."""
    key = label_key(text := _text(value))
    return key if is_numeral(key) else text


def _text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")
