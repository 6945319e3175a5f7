"""Texts and embeddings that the training data has too, but for small changes.

A row has a near-copy if its nearest training row is far nearer than its twentieth or so (Lowe's
ratio test). Stock phrases and dense clusters have many close neighbours, and so do not count.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.data.content import words
from fitproof.data.content.content import Content
from fitproof.data.content.regions import squared_norms
from fitproof.data.content.traits import Embedding, Text
from fitproof.io.hashing import stable_hash
from fitproof.stats.arrays import divide, sample_rows
from fitproof.stats.rows import Array

_BLOCKS = 32  # the median of their nearest rows is about the 22nd nearest of all
_GAPS = (0.3, 0.45), (0.1, 0.2), (0.01, 0.03)  # between ratios of squared distances
_STEEP = 3  # how many times more rows lie before a gap than in it
_SKETCH, _FEWEST_WORDS, _FEWEST_DIMENSIONS = 256, 5, 8
_MOST_PRODUCTS, _FEWEST_ROWS, _MOST_ROWS = 1e11, 300, 5_000
_AT_ONCE = 64 * _BLOCKS


@dataclass(frozen=True, eq=False)
class Copies:
    column: str
    rows: Array  # those with a near-copy
    searched: int

    @property
    def share(self) -> float:
        return len(self.rows) / self.searched


def near_copies(test: Content, train: Content, seen: Array) -> Iterator[Copies]:
    """For each text and embedding that can be judged. Rows known to be `seen` are not counted."""
    for part in test.description.present_in(train.source):
        width = part.width if isinstance(part, Embedding) else _SKETCH
        if train.traits.height < 2 * _BLOCKS:
            continue
        most = np.clip(_MOST_PRODUCTS / (width * train.traits.height), _FEWEST_ROWS, _MOST_ROWS)
        rows = np.arange(len(seen))[sample_rows(len(seen), int(most))]
        queries = np.vstack([*_vectors(part, test.take(rows))])
        if _dimensions(queries) < _FEWEST_DIMENSIONS:  # every row then has close neighbours
            continue
        ratios = _ratios(queries, _vectors(part, train))
        if not np.isnan(ratios).all():
            ratios[seen[rows]] = np.nan
            yield Copies(part.name, rows[ratios <= _limit(ratios)], len(rows))


def _dimensions(vectors: Array) -> int:
    """In how many directions the vectors vary by at least a hundredth of the most."""
    vectors = vectors[~np.isnan(vectors[:, 0])][:_FEWEST_ROWS]
    return int(np.linalg.matrix_rank(vectors - vectors[:1], rtol=0.01)) if len(vectors) else 0


def _limit(ratios: Array) -> float:
    """The widest ratio with a gap beyond it. Rows that are close by chance leave no such gap."""
    for limit, end in _GAPS:
        within, beyond = (ratios <= limit).sum(), ((ratios > limit) & (ratios <= end)).sum()
        if within > _STEEP * (beyond + np.sqrt(beyond)):
            return limit
    return -1


def _ratios(queries: Array, batches: Iterable[Array]) -> Array:
    """Each query's least squared distance from a row, over the median of the blocks' least."""
    centre = np.nan_to_num(queries).mean(0)  # which spares single precision a large offset
    queries = queries - centre
    nearest = np.full((_BLOCKS, len(queries)), np.inf, np.float32)
    for batch in batches:
        batch = batch[~np.isnan(batch[:, 0])] - centre
        for start in range(0, len(batch), _AT_ONCE):
            part = batch[start : start + _AT_ONCE]
            offsets = part @ (-2 * queries.T)
            offsets += squared_norms(part)[:, None]
            for block, least in enumerate(nearest):
                np.minimum(least, offsets[block::_BLOCKS].min(0, initial=np.inf), out=least)
    norms = squared_norms(queries)
    distances = (nearest + norms).clip(min=0)
    usual = np.median(distances, axis=0)
    return divide(distances.min(0), np.where(np.isfinite(usual) & (usual > 1e-4 * norms), usual, 0))


def _vectors(part: Text | Embedding, content: Content) -> Iterator[Array]:
    if isinstance(part, Embedding):
        return part.batches(content.cells)
    return map(_sketches, words.batches(content.texts[part.name]))


def _sketches(texts: pl.Series) -> Array:
    """Unit vectors of each text's hashed words and phrases, or NaN where it has too few words."""
    terms = words.terms_of(texts, phrases=True).unique()
    row, hashes = terms["row"].to_numpy().astype(np.intp), stable_hash(terms["term"])
    cell, sign = row * _SKETCH + (hashes % _SKETCH).astype(np.intp), (hashes >> 63) * 2.0 - 1
    sums = np.bincount(cell, sign, len(texts) * _SKETCH).astype(np.float32).reshape(-1, _SKETCH)
    long_enough = np.bincount(row, minlength=len(texts)) >= 2 * _FEWEST_WORDS - 1
    return divide(sums, (np.sqrt(squared_norms(sums)) * long_enough)[:, None])
