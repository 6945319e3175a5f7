"""Whether the rows that share a key are alike: Kish's design effect, and a test of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from fitproof.stats.arrays import dense_ranks, divide
from fitproof.stats.rows import Array


@dataclass(frozen=True, eq=False)
class Clusters:
    """Sums of a signal with a mean of 0, by key. The test allows each row its own variance."""

    sums: Array
    squares: Array
    fourths: Array
    sizes: Array
    pairs: Array  # ordered pairs of rows that could be alike

    @classmethod
    def of(cls, keys: Array, signal: Array, cells: Array | None = None) -> "Clusters":
        """`keys` count from 0. Rows of one key that also share one of `cells` may be alike."""
        rows: Array = np.ones(len(keys))
        if cells is not None:
            cell = dense_ranks(keys * (cells.max() + 1) + cells)
            signal, rows = np.bincount(cell, signal), np.bincount(cell) * 1.0
            keys = (np.bincount(cell, keys) / rows).astype(np.intp)
        squared = np.square(signal)
        sums, squares, fourths, sizes, within = (
            np.bincount(keys, values) for values in (signal, squared, squared**2, rows, rows**2)
        )
        return cls(sums, squares, fourths, sizes, sizes**2 - within)

    @cached_property
    def excess(self) -> Array:
        """For each key, the sum of the products of its pairs of rows."""
        return self.sums**2 - self.squares

    @property
    def design_effect(self) -> float:
        """The variance of the signal's mean, as a multiple of that of independent rows."""
        return float(1 + divide(self.excess.sum(), self.squares.sum()))

    @property
    def covariance(self) -> float:
        """That of two rows with the same key."""
        return float(divide(self.excess.sum(), self.pairs.sum()))

    @property
    def correlation(self) -> float:
        """The intraclass correlation."""
        return float(divide(self.covariance * self.sizes.sum(), self.squares.sum()))

    @property
    def neighbours_covariance(self) -> float:
        """That of two rows whose keys follow each other."""
        return float(divide(self.sums[1:] @ self.sums[:-1], self.sizes[1:] @ self.sizes[:-1]))

    @cached_property
    def dof(self) -> float:
        """That of the chi-square which the design effect of independent rows follows."""
        return float(divide(self.squares.sum() ** 2, (self.squares**2 - self.fourths).sum()))

    def least_design_effect(self, alpha: float) -> float:
        """A lower confidence bound, which independent rows take above 1 with chance `alpha`."""
        return float(self.design_effect * self.dof / special.chdtri(self.dof, alpha))
