"""Conditions as users write them: "age < 18", "region = north", "precision >= 90%"."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
}
WORDING = {">=": "at least", ">": "above", "<=": "at most", "<": "below"}

# An inequality ends in a number or a date, so a < or > before another sign is part of a name.
_CONDITION = re.compile(r"""("[^"]*"\s*|'[^']*'\s*|.*?)((?<![<>])==?|[<>]=?(?!.*[<>=]))(.*)""")
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) ?(%?)", re.IGNORECASE)


@dataclass(frozen=True)
class Condition:
    """A subject, a sign and a value. The sign is "=" or one of `COMPARISONS`."""

    subject: str
    sign: str
    value: str


@dataclass(frozen=True)
class Requirement:
    """A limit on a metric. The limit itself is allowed."""

    metric: str
    at_least: bool
    limit: float

    @property
    def sign(self) -> str:
        return ">=" if self.at_least else "<="

    def holds(self, value: Any) -> Any:
        """Whether a number, or each of an array, keeps to the limit."""
        return COMPARISONS[self.sign](value, self.limit)

    def __str__(self) -> str:
        return f"{self.metric} of {WORDING[self.sign]} {self.limit:g}"


def parse_condition(text: str) -> Condition | None:
    """Text cut at its sign, or None unless something stands on both sides of one."""
    if not (match := _CONDITION.fullmatch(text.strip())):
        return None
    subject, sign, value = _unquoted(match[1]), match[2], _unquoted(match[3])
    return Condition(subject, "=" if sign == "==" else sign, value) if subject and value else None


def parse_requirement(text: str) -> Requirement | None:
    """Text such as "recall >= 0.9" or "mape < 5%", or None if it has another form."""
    condition = parse_condition(text)
    if not condition or condition.sign == "=" or not re.fullmatch(r"[\w.@]+", condition.subject):
        return None
    if (limit := parse_number(condition.value)) is None:
        return None
    return Requirement(condition.subject, condition.sign.startswith(">"), limit)


def parse_number(text: str) -> float | None:
    """A number in which "5%" means 0.05, or None if the text is not one."""
    match = _NUMBER.fullmatch(text.strip())
    return float(match[1]) / (100 if match[2] else 1) if match else None


def _unquoted(text: str) -> str:
    return text.strip().strip("'\"")
