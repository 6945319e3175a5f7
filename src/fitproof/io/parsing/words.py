"""Cells that name things: ids, and the labels of classes and segments."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np
import polars as pl

from fitproof.errors import CellError, InputError
from fitproof.io import limits
from fitproof.io.parsing import missing
from fitproof.io.parsing.column import RawCells, first_true
from fitproof.io.parsing.labels import TRUTHS, in_natural_order, is_numeral, label_key
from fitproof.io.parsing.missing import PADDING
from fitproof.options import mention
from fitproof.parallel import mapped_in_slices
from fitproof.results.phrases import listing, quoted
from fitproof.stats.rows import Array, Groups

_NUMBER_OR_ANSWER = r"(?i)^([-+]?[0-9.,][-+0-9.,:/ etz%]*|true|false|yes|no)$"
_REGION = r"^([A-Z]{2,5}|(?i:europe|asia|africa))$"
_ROUNDED = r"^[1-9][.,][0-9]+[eE]\+[0-9]{2}$"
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


def keys(cells: RawCells) -> pl.Series:
    """The exact text of ids, the same whichever type their source gave them."""
    values = cells.values
    if values.dtype.is_nested():
        raise cells.wrong_type("ids")
    if values.dtype.is_float():
        _refuse_rounded(cells, is_rounded(values))
    if not (cells.is_text or values.dtype == pl.Decimal):
        return spelled(values)
    text = unguarded(words(cells, values))
    if text.str.len_bytes().sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC")
    if text.str.contains_any([".", ","]).any():
        _refuse_rounded(cells, text.str.contains(_ROUNDED))
        if text.str.contains(r"^-?[0-9]+(\.0+)?$").all():
            return text.str.replace(r"\.0+$", "")
    return text


def words(cells: RawCells, values: pl.Series) -> pl.Series:
    """Some of a column's text, trimmed, with null where it says that there is no value.

    "NA" is a label beside other codes, such as "EU", and in a source that has nulls of its own.
    "None" and "-" are labels unless the rest are numbers or answers.
    """
    text = missing.blanked(values.cast(pl.String), cells.reading)
    if text.null_count() == values.null_count():
        return text
    text = missing.blanked(values.cast(pl.String), cells.reading, labels=True)
    doubtful = text.is_in(list(missing.spellings(cells.reading)))
    if not doubtful.any():
        return text
    others = text.filter(~doubtful)
    plain = others.str.contains(_NUMBER_OR_ANSWER)
    if len(others) and plain.all():
        return text.set(doubtful.fill_null(False), None)
    is_na = text.is_in(["NA", "na"]).fill_null(False)
    if cells.untyped and is_na.any():
        if not others.filter(~plain).str.contains(_REGION).any():
            return text.set(is_na, None)
        remedy = mention("na_values", "NA")
        cells.note(f'"NA" in {cells.title} is read as a label. If it means none: {remedy}.')
    return text


def unguarded(text: pl.Series) -> pl.Series:
    """Text without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return text.str.replace("^'([=+@-])", "${1}") if text.str.starts_with("'").any() else text


def spelled(values: pl.Series) -> pl.Series:
    """Typed values as a text file would have them: 12 for 12.0, a date for a midnight."""
    if values.dtype == pl.Datetime:
        text = values.dt.replace_time_zone(None).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        return without_midnight(text)
    if values.dtype in (pl.Duration, pl.Time):
        return values.dt.to_string()
    if values.dtype == pl.Binary:
        return values.bin.encode("hex")
    if values.dtype.is_float():
        return (values.fill_nan(None) + 0.0).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def without_midnight(text: pl.Series) -> pl.Series:
    dated = text.str.ends_with(" 00:00:00").all()
    return text.str.strip_suffix(" 00:00:00") if dated else text


def is_rounded(floats: pl.Series) -> pl.Series:
    """Which are too large for their type to hold every whole number."""
    bits = 53 if floats.dtype == pl.Float64 else 24 if floats.dtype == pl.Float32 else 11
    return floats.fill_nan(None).abs() > 2.0**bits


def _refuse_rounded(cells: RawCells, rounded: pl.Series) -> None:
    if (index := first_true(rounded)) is not None:
        raise CellError(
            f"{cells.cite(index)}, an id that lost digits when it was stored as a decimal number. "
            "Export the column again as text."
        )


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
    codes: Array = array.view(np.int8) if boolean else array.astype(np.intp, copy=False)
    if values.dtype.is_float() and not np.array_equal(codes, array):
        return None
    low, high = int(low), int(high)
    codes = codes - low if low else codes
    present = np.ones(high - low + 1, bool) if high - low < 2 else np.bincount(codes) > 0
    if not present.all():
        codes = (present.cumsum() - 1).take(codes)
    levels = (np.flatnonzero(present) + low).tolist()
    return Groups(codes, tuple(str(bool(v)).lower() if boolean else str(v) for v in levels))


def _from_text(cells: RawCells) -> Groups:
    distinct, places = cells.factorized()
    _check_count(cells, count := len(distinct.values))
    codes = places.cast(pl.UInt32).fill_null(count) if places.has_nulls() else places
    written = unguarded(words(cells, distinct.values)).to_list()
    keys = [word and label_key(word) for word in written]
    rows = np.bincount(codes).tolist() if len(set(keys)) < count else [1] * count
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for key, word, frequency in sorted(
        filter(all, zip(keys, written, rows, strict=False)), key=_rank
    ):
        spellings[key][unicodedata.normalize("NFC", word)] += frequency
    _report_merges(cells, spellings)
    order = _as_declared(cells, spellings) or in_natural_order(spellings)
    position = {key: code for code, key in enumerate(order)}
    lookup = np.array(
        [*(position.get(key, -1) for key in keys), -1], np.min_scalar_type(-count - 2)
    )
    labels = tuple(_shown(key, spellings[key]) for key in order)
    return Groups(mapped_in_slices(lookup.take, codes.to_numpy()), labels)


def _rank(spelling: tuple[str, str, int]) -> tuple[int, str]:
    """The commonest first, whatever the order of the rows."""
    return -spelling[2], spelling[1]


def _as_declared(cells: RawCells, keys: Collection[str]) -> list[str] | None:
    """The order of an Enum's levels, unless it is the alphabet's, which libraries default to."""
    dtype = cells.values.dtype
    if not isinstance(dtype, pl.Enum) or cells.is_coded or dtype.categories.is_sorted():
        return None
    levels = unguarded(dtype.categories.str.strip_chars(PADDING))
    return [key for key in dict.fromkeys(map(label_key, levels)) if key in keys]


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
