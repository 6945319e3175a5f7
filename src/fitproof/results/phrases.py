"""Numbers and lists as a person would write them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any


def number(value: float | None, *, signed: bool = False, digits: int = 3) -> str:
    """About three significant digits, with every digit of a whole part: 0.652, 12.3, 27,564."""
    if value is None or not math.isfinite(value):
        return "undefined"
    if value == 0:
        return "0"
    sign = "+" if signed else ""
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:{sign}.{digits - 1}e}"
    return f"{value:{sign},.{_decimals(value, digits)}f}"


def percent(share: float | None, *, signed: bool = False) -> str:
    """A share that never rounds to none or all unless it is: 28%, 4.1%, 0.03%, 99.8%."""
    if share is None or not math.isfinite(share):
        return "undefined"
    room = 100 * min(abs(share), abs(1 + share if signed else 1 - abs(share)))
    decimals = 0 if room < 1e-9 else min(_decimals(room, 2 if room >= 1 else 1), 6)
    return f"{share:{'+' if signed else ''},.{decimals}%}"


def figures(estimate: Mapping[str, Any]) -> tuple[str, str | None]:
    """An estimate's value and its interval as text, rounded alike to show the interval's width."""
    value, low, high = estimate["value"], estimate.get("low"), estimate.get("high")
    ratio = estimate.get("slice") and str(estimate.get("metric")).endswith("_ratio")
    signed = estimate.get("against") is not None and not ratio
    if value is None or low is None or high is None or not high > low:
        return number(value, signed=signed), None
    size, width = max(abs(value), high - low), high - low
    decimals = max(min(_decimals(size, 3), _decimals(width, 3), 12), _decimals(width, 1))
    if decimals > 8 or size >= 1e15:
        shown = [number(part, signed=signed) for part in (value, low, high)]
    else:
        shown = [f"{part:{'+' if signed else ''}z,.{decimals}f}" for part in (value, low, high)]
    return shown[0], f"{shown[1]} to {shown[2]}"


def with_interval(estimate: Mapping[str, Any]) -> str:
    """An estimate inside a sentence: 0.652 (0.596 to 0.708)."""
    value, interval = figures(estimate)
    return f"{value} ({interval})" if interval else value


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """1 row; 27,564 rows."""
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def quoted(text: object) -> str:
    """A user's name or value inside a sentence, cut short if it is long."""
    shown = str(text)
    return f'"{shown if len(shown) <= 60 else shown[:57] + "..."}"'


def listing(items: Iterable[str], most: int = 5, joiner: str = "and") -> str:
    """a, b and c; a, b, c, d, e and 7 more."""
    words = list(items)
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if len(words) > 1 else "".join(words)


def printable(text: str) -> str:
    """Text with spaces for its control codes, line breaks and changes of direction."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _decimals(value: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(abs(value)) + 1e-9))


def some(names: Iterable[object], joiner: str = "and") -> str:
    """A few of the user's labels or columns, inside a sentence."""
    return listing(map(quoted, names), joiner=joiner)
