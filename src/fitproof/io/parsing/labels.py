"""When two spellings are the same name or label, and in what order labels come."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal

_INVISIBLE = dict.fromkeys(map(ord, "\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"))
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,39})(\.\d*(e[+-]?\d\d?)?|e[+-]\d\d?)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[+-]?(0,\d+|\d+,(\d\d?|\d{4,}))", re.ASCII)
TRUTHS = {"false": "0", "true": "1"}
_LOWEST = re.compile(r"(?i)(<|≤|under |below |up to |less than )[= ]*\W?\d")  # as in "under 18"
_YEAR = re.compile(r"(?<=[\s/'-])(19|20)\d\d$")
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"
_CALENDAR = {
    name[:letters]: str(number)
    for names in (_MONTHS, _DAYS)
    for number, name in enumerate(names.split(), 1)
    for letters in (3, 4, 5, None)
}


def fold(text: str) -> str:
    """A name or label without its case, its spacing and its Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_INVISIBLE).casefold().split())


def label_key(label: object) -> str:
    """The key under which labels are one class: 1, 1.0 and TRUE share one.

    Digits that may tell codes apart stay: 007 is not 7, and version 1.10 is not 1.1.
    """
    key = fold(str(label))
    if _DECIMAL_COMMA.fullmatch(key):
        key = key.replace(",", ".")
    if _NUMBER.fullmatch(key) and (value := Decimal(key)) == int(value):
        return str(int(value))
    return TRUTHS.get(key, key)


def is_numeral(key: str) -> bool:
    return bool(_NUMBER.fullmatch(key))


def natural(text: str) -> list[str | tuple[int, str]]:
    """A sort key that puts week 2 before week 10."""
    pieces = re.split(r"([0-9]+)", text)
    return [
        (len(piece.lstrip("0")), piece.lstrip("0")) if position % 2 else piece
        for position, piece in enumerate(pieces)
    ]


def calendar_key(label: str) -> tuple[object, ...]:
    """Sorts "Q4 2012" before "Q1 2013", and "Jan" before "Feb"."""
    year = _YEAR.search(label)
    numbered = re.sub(r"[a-z]+", lambda word: _CALENDAR.get(word[0], word[0]), label.casefold())
    return year[0] if year else "", natural(numbered)


def in_natural_order(labels: Collection[str]) -> list[str]:
    """Numbers by size, months and weekdays by the calendar, and other words by the alphabet."""
    if all(map(is_numeral, labels)):
        return sorted(labels, key=lambda label: (float(label), label))
    dated = sum(
        bool(_YEAR.search(label) or _CALENDAR.keys() & re.findall(r"[a-z]+", label.casefold()))
        for label in labels
    )
    if 2 * dated > len(labels):
        return sorted(labels, key=lambda label: (calendar_key(label), label))
    return sorted(labels, key=lambda label: (not _LOWEST.match(label), natural(fold(label)), label))
