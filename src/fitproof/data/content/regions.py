"""Vectors in regions, by k-means, and what marks each region. Vectors may be dense or sparse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array

_MOST_REGIONS, _ROWS_EACH, _STEPS, _TRIALS = 24, 50, 10, 5
_MOST_MARKS, _CLEAR, _LEAST_SHARE, _LEAST_LIFT = 3, 4, 0.1, 1.5  # `_CLEAR` is a z score
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Regions:
    """The centres are stored in half precision, as multiples of `scale`."""

    centres: bytes
    scale: float
    names: tuple[str, ...]

    @classmethod
    def fit(cls, vectors: Any, marks: Array, wording: Sequence[str]) -> Self:
        """`marks` are truths of shape (marks, rows), and `wording` says what each one is."""
        centres = _k_means(vectors)
        scale = float(np.abs(centres).max(initial=0)) or 1.0
        region = _nearest(vectors, centres)[0]
        names = (_name(at + 1, region == at, marks, wording) for at in range(len(centres)))
        return cls((centres / scale).astype("<f2").tobytes(), scale, tuple(names))

    def locate(self, vectors: Any) -> tuple[pl.Series, Array]:
        """Each vector's region, and its squared distance from that region's centre."""
        centres = np.frombuffer(self.centres, "<f2").astype(np.float32) * self.scale
        region, distance = _nearest(vectors, centres.reshape(len(self.names), vectors.shape[1]))
        return pl.Series(self.names, dtype=pl.Enum(self.names)).gather(region), distance


def squared_norms(vectors: Any) -> Array:
    if isinstance(vectors, np.ndarray):
        return np.einsum("ij,ij->i", vectors, vectors)
    return (vectors * vectors).sum(1)


def _nearest(vectors: Any, centres: Array) -> tuple[Array, Array]:
    offsets = squared_norms(centres) - 2 * (vectors @ centres.T)
    region = offsets.argmin(1)
    return region, offsets[np.arange(len(region)), region] + squared_norms(vectors)


def _k_means(vectors: Any) -> Array:
    """Lloyd's steps from a greedy k-means++ start. Regions left with few rows are given up."""
    rows, random = vectors.shape[0], np.random.default_rng(0)
    norms, distance, starts = squared_norms(vectors), np.full(rows, np.inf), []
    for _ in range(np.clip(rows // _ROWS_EACH, 1, _MOST_REGIONS)):
        odds = distance.clip(1e-30, 1e30)
        trials = random.choice(rows, _TRIALS, p=odds / odds.sum())
        tried = vectors[trials] if isinstance(vectors, np.ndarray) else vectors[trials].toarray()
        after = np.minimum(
            distance[:, None], norms[:, None] + norms[trials] - 2 * vectors @ tried.T
        )
        best = after.sum(0).argmin()
        distance = after[:, best]
        starts.append(tried[best])
    centres = np.array(starts)
    for _ in range(_STEPS):
        members = np.eye(len(centres), dtype=np.float32)[_nearest(vectors, centres)[0]]
        members = members[:, members.sum(0) >= min(rows, _ROWS_EACH // 5)]
        centres = (vectors.T @ (members / members.sum(0))).T
    return centres


def _name(number: int, inside: Array, marks: Array, wording: Sequence[str]) -> str:
    """A region's number, with the marks that are clearly commoner in it than overall."""
    here, overall = divide(marks[:, inside].sum(1), inside.sum()), marks.mean(1)
    z = divide(here - overall, np.sqrt(overall * (1 - overall) / max(inside.sum(), 1)))
    telling = (z >= _CLEAR) & (here >= np.maximum(_LEAST_SHARE, _LEAST_LIFT * overall))
    best = [wording[at] for at in np.argsort(-z, kind="stable") if telling[at]][:_MOST_MARKS]
    while len(", ".join(best)) > _LONGEST_NAME:
        best.pop()
    return f"{number} ({', '.join(best)})" if best else str(number)
