"""Texts as words and phrases, and which of those are common enough to quote."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.personal import COMMON_NAMES, without_identities
from fitproof.io.hashing import stable_hash
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array

# Chinese is written without spaces, so each of its characters counts as a word.
_LETTERS = r"[\p{L}\p{M}--\p{Han}]+"
_WORD = rf"{_LETTERS}(?:'{_LETTERS})?|\p{{Han}}|\p{{Emoji_Presentation}}"
_LONGEST_WORD = 24
SLOTS = 1 << 16
FEWEST_ROWS, _FEWEST_SOURCES = 20, 10  # that hold a common word; different texts, and units
_BYTES_AT_ONCE, _MOST_COUNTED = 4_000_000, 20_000


def batches(texts: pl.Series) -> Iterator[pl.Series]:
    """Runs of texts that are small enough to split into words at once."""
    size = _rows_at_once(texts)
    return (texts.slice(start, size) for start in range(0, max(len(texts), 1), size))


def some_rows(texts: pl.Series) -> Array:
    """A sample of the rows, to count words in."""
    most = np.clip(2 * _rows_at_once(texts), _MOST_COUNTED // 10, _MOST_COUNTED)
    return np.arange(len(texts))[sample_rows(len(texts), int(most))]


def terms_of(texts: pl.Series, phrases: bool = False) -> pl.DataFrame:
    """A `row` and a `term` for every word, and with `phrases` for every two in succession."""
    frame = _words(texts).to_frame("term").with_row_index("row").explode("term").drop_nulls()
    if not phrases:
        return frame
    row, term = pl.col("row"), pl.col("term")
    pairs = frame.with_columns(term + " " + term.shift(-1)).filter(row == row.shift(-1))
    return pl.concat([frame, pairs])


def common_terms(texts: pl.Series, unit: Array | None, words: int, phrases: int = 0) -> list[str]:
    """At most so many words and phrases, commonest first. None of them points to a person."""
    rows = some_rows(texts)
    texts = texts.gather(rows)
    text = texts.hash()
    sources = pl.DataFrame({"text": text, "unit": text if unit is None else unit[rows]})
    term = pl.col("term")
    parts = term.str.strip_suffix("'s").str.split(" ")
    is_private = pl.element().is_in(COMMON_NAMES) | (pl.element().str.len_chars() > _LONGEST_WORD)
    common = (
        terms_of(without_identities(texts), phrases > 0)
        .unique()
        .filter(pl.len().over("term") >= FEWEST_ROWS)
        .join(sources.with_row_index("row"), "row")
        .group_by("term")
        .agg(pl.len(), pl.col("text", "unit").n_unique())
        .filter(pl.min_horizontal("text", "unit") >= _FEWEST_SOURCES)
        .filter(~parts.list.eval(is_private).list.any())
        .sort("len", "term", descending=[True, False])["term"]
    )
    is_phrase = common.str.contains(" ")
    return [*common.filter(~is_phrase).head(words), *common.filter(is_phrase).head(phrases)]


def incidence(found: pl.DataFrame, rows: int, terms: Sequence[str]) -> Any:
    """Which rows hold which terms, as a sparse matrix of ones. `found` is from `terms_of`."""
    from scipy import sparse

    place = found["term"].cast(pl.Enum(terms), strict=False).to_physical()
    row, place = found["row"].filter(place.is_not_null()), place.drop_nulls().cast(pl.Int32)
    cells = np.ones(len(row), bool), (row.to_numpy(), place.to_numpy())
    return sparse.csr_array(cells, shape=(rows, len(terms))).astype(np.float32)


def holding(texts: pl.Series, terms: Sequence[str]) -> Array:
    """Which texts hold each word or phrase, of shape (terms, texts)."""
    phrases = any(" " in term for term in terms)
    parts = (incidence(terms_of(part, phrases), len(part), terms) for part in batches(texts))
    return np.hstack([part.astype(bool).T.toarray(order="C") for part in parts])


def holds(texts: pl.Series, term: str) -> Array:
    """The same for one term, for which most texts need not be split."""
    suspects = _folded(texts).str.contains(max(term.split(), key=len), literal=True)
    held = suspects.fill_null(False).to_numpy().copy()
    held[held] = holding(texts.alias("").filter(held), [term])[0]
    return held


def slots(terms: pl.Series) -> Array:
    """Each term's place among so few that a place gives no word away."""
    return (stable_hash(terms) % SLOTS).astype(np.intp)


def claim(column: str, term: str, held: bool = True) -> str:
    """The statement that a text holds a term, or that it does not."""
    return f"{column} {'has' if held else 'lacks'} '{term}'"


def _words(texts: pl.Series) -> pl.Series:
    return _folded(texts).str.extract_all(_WORD)


def _folded(texts: pl.Series) -> pl.Series:
    return texts.alias("").str.to_lowercase().str.replace_all("\u2019", "'", literal=True)


def _rows_at_once(texts: pl.Series) -> int:
    size = texts.alias("").str.len_bytes().cast(pl.Int64).sum()
    return 1 + int(_BYTES_AT_ONCE * len(texts) / max(size, 1))
