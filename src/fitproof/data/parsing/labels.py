"""When two spellings are the same name or label."""

import re
import unicodedata
from decimal import Decimal

_INVISIBLE = dict.fromkeys(map(ord, "\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"))
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,39})(\.\d*(e[+-]?\d\d?)?|e[+-]\d\d?)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[+-]?(0,\d+|\d+,(\d\d?|\d{4,}))", re.ASCII)
TRUTHS = {"false": "0", "true": "1"}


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
