"""A column as a partition of the rows, with the spellings of one label merged."""

import unicodedata
from collections import Counter, defaultdict

import numpy as np
import polars as pl

from fitproof.data import limits
from fitproof.data.parsing.column import RawCells
from fitproof.data.parsing.labels import TRUTHS, is_numeral, label_key, natural
from fitproof.data.parsing.words import spelled, unguarded, words
from fitproof.errors import InputError
from fitproof.results.phrases import listing, quoted
from fitproof.stats.rows import Array, Groups

_LETTERS_IN_BOTH_CASES = 6  # more than this is an alphabet, not careless typing


def categories(cells: RawCells) -> Groups:
    """Labels in their natural order, and each row's position among them, or -1 for missing."""
    values = cells.values
    if values.dtype.is_nested():
        raise cells.wrong_type("labels")
    if values.null_count() == len(values):
        return Groups(np.full(len(values), -1), ())
    if cells.is_text:
        return _from_text(cells)
    if groups := _from_small_integers(values):
        return groups
    values = values.fill_nan(None) if values.dtype.is_float() else values
    distinct = values.drop_nulls().unique().sort()
    _check_count(cells, len(distinct))
    codes = values.replace_strict(distinct, np.arange(len(distinct)), default=-1)
    return Groups(codes.cast(pl.Int64).to_numpy(), tuple(spelled(distinct)))


def _from_small_integers(values: pl.Series) -> Groups | None:
    """Count and look up, with no hashing, where the values are whole and close together."""
    boolean = values.dtype == pl.Boolean
    if not (boolean or values.dtype in (pl.Float64, pl.Float32) or values.dtype.is_integer()):
        return None
    if values.has_nulls() or values.dtype in (pl.Int128, pl.UInt128):
        return None
    array = values.to_numpy()
    low, high = array.min().item(), array.max().item()
    if not (high - low < limits.DISTINCT_LABELS and abs(low) < 1e15):  # NaN fails this too
        return None
    codes: Array = array.astype(np.intp, copy=False)
    if values.dtype.is_float() and not np.array_equal(codes, array):
        return None
    low, high = int(low), int(high)
    codes = codes - low if low else codes
    present = np.ones(high - low + 1, bool) if high - low < 2 else np.bincount(codes) > 0
    if not present.all():
        codes = (present.cumsum() - 1).take(codes)
    found = (np.flatnonzero(present) + low).tolist()
    return Groups(codes, tuple(str(bool(v)).lower() if boolean else str(v) for v in found))


def _from_text(cells: RawCells) -> Groups:
    text = cells.values.cast(pl.String).rename("cell")
    cell, count, found = _among_few(text) or _among_many(cells, text)
    written = unguarded(words(cells, cell)).to_list()
    keys = [word and label_key(word) for word in written]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for key, word, rows in zip(keys, written, count, strict=True):
        if key:
            spellings[key][unicodedata.normalize("NFC", word)] += rows
    _report_merges(cells, spellings)
    numeric = all(map(is_numeral, spellings))
    order = sorted(spellings, key=lambda key: (float(key) if numeric else natural(key), key))
    position = {key: code for code, key in enumerate(order)}
    lookup = np.array([*(position.get(key, -1) for key in keys), -1], np.intp)
    return Groups(lookup[found], tuple(_shown(k, spellings[k]) for k in order))


def _among_many(cells: RawCells, text: pl.Series) -> tuple[pl.Series, pl.Series, Array]:
    """The distinct cells, commonest first, their counts, and each row's position among them."""
    cell, count = text.drop_nulls().value_counts().sort("count", "cell", descending=[True, False])
    _check_count(cells, len(cell))
    found = text.cast(pl.Enum(cell)).to_physical().cast(pl.UInt32).fill_null(len(cell))
    return cell, count, found.to_numpy()


def _among_few(text: pl.Series) -> tuple[pl.Series, pl.Series, Array] | None:
    """The same by comparing, which beats hashing where a long column holds only a few labels."""
    if (
        len(text) < 100_000
        or text.has_nulls()
        or len(few := text[:: len(text) // 999].unique()) > 8
    ):
        return None
    matches = {word: text == word for word in few}
    counts = {word: int(match.sum()) for word, match in matches.items()}
    if sum(counts.values()) < len(text):
        return None
    order = sorted(counts, key=lambda word: (-counts[word], word))
    found = np.zeros(len(text), np.int8)
    for position, word in enumerate(order[1:], 1):
        found += matches[word].to_numpy() * np.int8(position)
    return pl.Series(order), pl.Series([counts[word] for word in order]), found


def _shown(key: str, spellings: Counter[str]) -> str:
    """The commonest spelling, or for numbers and truths the one that a typed source gives."""
    commonest = spellings.most_common(1)[0][0]
    if commonest.lower() in TRUTHS:
        return commonest.lower()
    return key if is_numeral(key) else commonest


def _report_merges(cells: RawCells, spellings: dict[str, Counter[str]]) -> None:
    merged = {key: seen for key, seen in spellings.items() if len(seen) > 1 and not is_numeral(key)}
    if not merged:
        return
    examples = listing((" = ".join(map(quoted, list(seen)[:3])) for seen in merged.values()), 2)
    if sum(len(key) == 1 for key in merged) > _LETTERS_IN_BOTH_CASES:
        raise InputError(
            f"Column {cells.title} has letters that differ only in case, and labels are matched "
            f"without it: {examples}. Rename them, as in upper_a and lower_a."
        )
    cells.note(f"Spellings in {cells.title} are read as one label: {examples}.")


def _check_count(cells: RawCells, distinct: int) -> None:
    if distinct > limits.DISTINCT_LABELS:
        raise InputError(
            f"Column {cells.title} has {distinct:,} distinct values, and the limit for labels is "
            f"{limits.DISTINCT_LABELS:,}. Group them, or name another column."
        )
