"""What an expert states about columns, from text, a dict or a fitproof.toml table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any, Literal, TypeAlias, get_args

import msgspec

from fitproof.errors import InputError, suggestion
from fitproof.options import Given, option
from fitproof.results.phrases import quoted

Type: TypeAlias = Literal["number", "integer", "text", "date", "boolean"]
Trend: TypeAlias = Literal["increasing", "decreasing"]
Bound: TypeAlias = float | str | None  # text is an ISO date or time


@dataclass(kw_only=True)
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


_SIGNS = {">=": "min", ">": "above", "<=": "max", "<": "below"}
_WORDS: dict[str, dict[str, Any]] = {
    "not null": {"not_null": True},
    "unique": {"unique": True},
    **{name: {"type": name} for name in get_args(Type)},
    **{name: {"trend": name} for name in get_args(Trend)},
}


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
    if found := re.fullmatch(r"tolerate ([0-9]*\.?[0-9]+) ?(%?)", word):
        return {"tolerate": float(found[1]) / (100 if found[2] else 1)}
    if found := re.fullmatch(r"([<>]=?)\s*(.+)", text):
        return {_SIGNS[found[1]]: found[2]}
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
