"""Changes that traits fitted beforehand would miss: words that surge, and embeddings that move.

Each is tested on a whole period. Only if it is beyond doubt are the rows that carry it marked.
"""

import zlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import special

from fitproof.data.content import words
from fitproof.stats.rows import Array

_CHANCE = 1e-5  # in each period, which is negligible beside any command's false-alarm rate
_MOST_WORDS, _MOST_SURGES = 3_000, 10
_LEAST_RISE, _LEAST_H = 1.5, 0.1  # of a word's share, as a multiple and as Cohen's h
_LEAST_MOVE = 0.0005  # the centre's squared distance, over the rows' total variance
_FAR = 2  # standard deviations in the direction of the move
_FEWEST_ROWS = 50


class Surge(NamedTuple):
    word: str
    share: float
    usual: float


@dataclass(frozen=True)
class WordRates:
    """How many of `rows` texts hold each word, by its slot. A single use is not recorded."""

    counts: bytes
    rows: int

    @classmethod
    def fit(cls, texts: pl.Series) -> Self:
        texts = texts.gather(words.some_rows(texts)).drop_nulls()
        slots = words.slots(words.terms_of(texts).unique()["term"])
        counts = np.bincount(slots, minlength=words.SLOTS).clip(1, len(texts) or 1)
        return cls(zlib.compress(counts.astype("<u2").tobytes()), len(texts))

    def surges(self, texts: pl.Series) -> list[Surge]:
        """The common words that have risen most clearly, by a one-sided G-test of each."""
        texts = texts.gather(words.some_rows(texts)).drop_nulls()
        if not (self.rows and (common := words.common_terms(texts, None, _MOST_WORDS))):
            return []
        then = np.frombuffer(zlib.decompress(self.counts), "<u2")[words.slots(pl.Series(common))]
        now = words.incidence(words.terms_of(texts), len(texts), common).sum(0)
        counts, rows = np.array([now, then], float), np.array([[len(texts)], [self.rows]])
        shares, pooled = counts / rows, counts.sum(0) / rows.sum()
        deviance = special.rel_entr(counts, rows * pooled)
        deviance += special.rel_entr(rows - counts, rows * (1 - pooled))
        p = special.ndtr(-np.sqrt(2 * deviance.sum(0).clip(min=0)))
        h = np.subtract(*2 * np.arcsin(np.sqrt(shares)))
        risen = (
            (p * _MOST_WORDS < _CHANCE) & (h >= _LEAST_H) & (shares[0] >= _LEAST_RISE * shares[1])
        )
        order = (at for at in np.argsort(-h, kind="stable") if risen[at])
        return [Surge(common[at], *shares[:, at].tolist()) for at in order][:_MOST_SURGES]


@dataclass(frozen=True)
class Centre:
    """The mean of `rows` vectors, and the traces of three powers of their covariance."""

    mean: bytes
    moments: tuple[float, ...]
    rows: int

    @classmethod
    def fit(cls, matrix: Array) -> Self:
        matrix = matrix[~np.isnan(matrix[:, 0])]
        eigenvalues = np.linalg.eigvalsh(np.cov(matrix.T, bias=True))
        moments = (float(np.sum(eigenvalues**power)) for power in (1, 2, 3))
        return cls(matrix.mean(0, float).astype("<f4").tobytes(), tuple(moments), len(matrix))

    def boundary(self, matrix: Array) -> tuple[Array, float] | None:
        """If the rows' mean has moved: its direction, and how far along that is unusual.

        By chance the squared distance is a weighted sum of chi-squares, which is matched in three
        moments (Imhof 1961).
        """
        matrix, mean = matrix[~np.isnan(matrix[:, 0])], np.frombuffer(self.mean, "<f4")
        first, second, third = self.moments
        if min(len(matrix), self.rows) < _FEWEST_ROWS or third <= 0:
            return None
        move, dof = matrix.mean(0, float) - mean, second**3 / third**2
        by_chance = first + third / second * (special.chdtri(dof, _CHANCE) - dof)
        if move @ move <= max(by_chance * (1 / len(matrix) + 1 / self.rows), _LEAST_MOVE * first):
            return None
        along = matrix @ move
        spread = np.median(along) - np.quantile(along, special.ndtr(-1))  # on the undisturbed side
        return move, float(mean @ move + _FAR * spread)
