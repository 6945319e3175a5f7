"""The one rule for which values could identify a person, and how outputs write them instead.

It reads values, never a column's name. docs/reference/privacy.md states it for users.
"""

import re
from collections.abc import Iterable
from importlib.resources import files

import numpy as np
import polars as pl

from fitproof.stats.arrays import is_whole
from fitproof.stats.rows import Array

WITHHELD = "(withheld)"

_ROWS, _VALUES = 20_000, 200  # that a column is judged by
_SHARE = 0.25  # of a column's distinct values, from which all of them are withheld
_MANY = 50  # distinct values
_LONG_NUMBER, _KEPT_DIGITS = 1e6, 3

_EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]+\.[\w.-]*\w")
_LONG_CODE = re.compile(r"(?:\d\D{0,4}){7}|\b[A-Z]{1,2}(?: ?\d\d){3} ?[A-Z]\b|\d+(?:\.\d+){3}")
_CATALOGUE_DIGITS = r"([A-Za-z][_-]?)\d{7,11}(\D|$)"  # as in SKU_0012345, but not in an IBAN
_DATE_OR_AMOUNT = re.compile(
    r"\b(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?(?!\d|[-/.]\d)(?:[ T][\d:.+-]+)?"
    r"|(?<![\d./-])\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d\b|\d\d:\d\d(?::[\d.]+)?"
    r"|^\D*\d*(?:00\d|\d\d\d?\d) ?(?:-|to) ?\d{1,4}(?:00|99)\D*$|^(?:19|20)\d\d[-/](?:19|20)\d\d$"
    r"|\d{1,3}(?:,\d{3})+|^\W?\d+[.,]\d+(?:e[-+]?\d+)?$"
)
_ADDRESS = re.compile(
    r"\b\d+\w?,? (?:[\w.'-]+ ){1,4}(?:st|street|rd|road|ave|avenue|lane|ln|drive|dr|way|blvd"
    r"|boulevard|court|ct|place|close|terrace)\b|\b(?:apt|suite|p\.?o\.? box)\.? \d"
    r"|\b\d+,? (?:rue|avenue)\b|\b(?:calle|avenida|rua|via) \D+\d"
    r"|(?:stra(?:ss|ß)e|str\.|weg|gasse|platz|straat|laan|gatan|vej) \d|, (?-i:[A-Z]{2}) \d{5}\b",
    re.IGNORECASE,
)
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Miss|Dr|Prof|Herr|Frau|Mme)\.? [A-Z]")
_SENTENCE = re.compile(r"(?i)[.!?]$|\b(?:i|me|my|we|you|your|he|she|his|her|they|was|please)\b")
_PLACE = re.compile(r"(?i)\b(?:san|santa|são|sao|saint|st|fort|port|lake|mount)\b")
_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*")
_IDENTITY = r"\S*@\S+|\S+://\S+|\b\p{Lu}\p{Ll}+(?:[ -]\p{Lu}\p{Ll}+)+"
COMMON_NAMES = frozenset(
    files("fitproof.data").joinpath("common_names.txt").read_text("utf-8").split()
)


def is_personal(column: pl.Series) -> bool:
    """Whether no value of a column may be quoted, however often it repeats."""
    cells = _sample(column)
    if cells.dtype.is_float() and not is_whole(cells.to_numpy()):
        return False  # only whole numbers can be account numbers, and this is quicker
    if cells.dtype == pl.String and max(_MANY, len(cells) / 2) < cells.n_unique():
        measured = cells.head(_VALUES).cast(pl.Float64, strict=False).count() > _MANY
        if not (measured or _DATE_OR_AMOUNT.search(cells[0])):
            return True  # most rows have a value of their own
    return describes_people(cells)


def describes_people(column: pl.Series) -> bool:
    """Whether its values look like contact details, names, free text or account numbers."""
    distinct = _sample(column).unique(maintain_order=True)
    if distinct.dtype.is_numeric():
        return _are_account_numbers(distinct.cast(pl.Float64).to_numpy())
    if distinct.dtype != pl.String or distinct.is_empty():
        return False
    texts = distinct.head(_VALUES).str.slice(0, 300).to_list()
    varied = len(texts) > _MANY
    telling = sum(_identifies(text) or _is_prose(text, varied) or _is_name(text) for text in texts)
    return telling >= _SHARE * len(texts) or _are_rare_names(texts)


def public_labels(values: Iterable[str], personal: bool) -> list[str]:
    """Categories as an output may show them. Those withheld are told apart by their position."""
    return [public_label(value, personal, place) for place, value in enumerate(values)]


def public_label(value: str, personal: bool, place: int | None = None) -> str:
    """One value as an output may show it. `personal` is the verdict on its column."""
    if not (personal or _identifies(value)):
        return value
    return WITHHELD if place is None else f"(withheld {place + 1})"


def personal_names(names: pl.Series) -> list[bool]:
    """Which of the distinct names of some series to withhold.

    The user chose their column, so a name is not personal for being unique, or a catalogue code.
    """
    plain = names.alias("").str.replace_all(_CATALOGUE_DIGITS, "${1}0${2}")
    personal = describes_people(plain)
    return [personal or _identifies(name) for name in plain]


def masked(value: float) -> str:
    """A number of a personal column, by its size alone: 123,xxx,xxx."""
    digits = f"{value:,.0f}"
    if abs(value) < 10**_KEPT_DIGITS or not np.isfinite(value):
        return digits
    kept = list(re.finditer(r"\d", digits))[_KEPT_DIGITS - 1].end()
    return digits[:kept] + re.sub(r"\d", "x", digits[kept:])


def masked_labels(values: Array) -> list[str]:
    """Numbers as labels, which must differ."""
    labels = [masked(value) for value in values]
    return labels if len(set(labels)) == len(labels) else public_labels(labels, personal=True)


def coarsened(edges: Array) -> Array:
    """Rising edges with only the digits that `masked` keeps. They still span every value."""
    step = 10.0 ** (np.floor(np.log10(np.abs(edges).clip(min=1))) + 1 - _KEPT_DIGITS).clip(min=0)
    floors = np.floor(edges / step) * step
    return np.append(np.unique(floors[:-1]), floors[-1] + step[-1])


def scrubbed(message: str, rows: pl.DataFrame) -> str:
    """What the user's code said about some rows, without their personal values."""
    for column in rows:
        if (personal := is_personal(column)) or _sample(column).dtype == pl.String:
            cells = column.alias("").drop_nulls().unique().cast(pl.String).str.strip_suffix(".0")
            quoted = (cell for cell in cells if len(cell) > 2 and cell in message)
            for cell in sorted(quoted, key=len, reverse=True):
                if personal or _identifies(cell):
                    message = message.replace(cell, WITHHELD)
    return _EMAIL.sub(WITHHELD, message)


def without_identities(texts: pl.Series) -> pl.Series:
    """Free text without its e-mail addresses, handles, links and capitalised full names."""
    titled = rf"{_TITLE.pattern}\w+"
    return texts.alias("").str.replace_all(f"{titled}|{_IDENTITY}", " ")


def _sample(column: pl.Series) -> pl.Series:
    cells = column.alias("").gather_every(1 + len(column) // _ROWS).drop_nulls()
    return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells


def _identifies(text: str) -> bool:
    """Whether one value is withheld even among ordinary categories."""
    if len(text) > 100 or len(_WORD.findall(text)) >= 10:
        return True
    patterns = (_EMAIL, _ADDRESS, _TITLE)
    return any(pattern.search(text) for pattern in patterns) or bool(
        _LONG_CODE.search(_DATE_OR_AMOUNT.sub("", text))
    )


def _is_prose(text: str, varied: bool) -> bool:
    """A long label, such as an industry's, is one of few and is no sentence."""
    lower_case = sum(word.islower() for word in _WORD.findall(text))
    return lower_case >= 3 and (varied or bool(_SENTENCE.search(text)))


def _is_name(text: str) -> bool:
    words = _WORD.findall(text.casefold())
    return len(words) <= 4 and not COMMON_NAMES.isdisjoint(words) and not _PLACE.search(text)


def _are_rare_names(texts: list[str]) -> bool:
    """Many values of two or three capitalised words, with no word like "County" in common."""
    names = [
        words
        for text in texts
        if len(words := text.replace(",", "").split()) in (2, 3)
        and all(word.istitle() and _WORD.fullmatch(word.rstrip(".")) for word in words)
    ]
    if len(names) <= max(_MANY, 0.8 * len(texts)):
        return False
    counts = np.unique(np.concatenate(names), return_counts=True)[1]
    return bool(counts.max() < _SHARE * len(names))


def _are_account_numbers(distinct: Array) -> bool:
    """Long whole numbers of much the same length. Amounts are round, or have a long tail."""
    values = distinct[np.isfinite(distinct)]
    if not len(values) or not is_whole(values):
        return False
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.99], method="higher")
    if middle < _LONG_NUMBER or np.mean(values % 100 == 0) > 0.5:
        return False
    dates = (abs(values - 2e7) < 1e6) & (values // 100 % 100 <= 12) & (values % 100 <= 31)
    return bool(not dates.all() and (high < 10 * low or middle >= 1e9))
