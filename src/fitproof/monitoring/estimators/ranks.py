"""`Ranking` tallies of rows that share their scores, so that each score is sorted only once."""

from dataclasses import dataclass

import numpy as np

from fitproof.stats.rows import Array, Rows, take

_MOST_BINS, _FEWEST_BINS, _ALL_BINS = 96, 24, 960  # many classes have few positives each


@dataclass(frozen=True, eq=False)
class Ranks:
    """A case is `repeats` neighbouring rows, which differ only in outcome and weight."""

    rows: Rows
    repeats: int
    levels: Array  # (ranking problems, scores): each one's place among the distinct ones

    @classmethod
    def of(cls, rows: Rows, repeats: int, pooled: bool) -> "Ranks":
        scores = np.ascontiguousarray(take(rows.score, slice(None, None, repeats)).T)
        scores = scores.reshape(1 if pooled or scores.ndim == 1 else len(scores), -1)
        levels = np.zeros(scores.shape, np.intp)
        for own, score in zip(levels, scores, strict=True):
            order = np.argsort(score)
            ordered = score[order]
            own[order[1:]] = np.cumsum(ordered[1:] != ordered[:-1])
        return cls(rows, repeats, levels)

    def exact(self) -> Array:
        """The tally with a bin for each distinct score."""
        weight = take(self.rows.weight, slice(None))
        return self._tally(self.levels, self.levels.shape[1], weight, 1)[0]

    def binned(self, exact: Array, changes: Array, blocks: int) -> tuple[Array, Array]:
        """The `exact` tally in a few bins, and each block's tally of `changes` to the weights.

        Two thirds of the bins follow the positives, so that rare events keep their detail.
        """
        size = min(max(_ALL_BINS // len(self.levels), _FEWEST_BINS), _MOST_BINS)
        mass = exact.cumsum(-1)
        below = (mass - exact / 2) / mass[..., -1:].clip(min=1e-300)
        bins = ((below[:, 0] + 2 * below[:, 1]) * size / 3).astype(np.intp).clip(0, size - 1)
        bins = np.take_along_axis(bins, self.levels, axis=1)
        whole = self._tally(bins, size, take(self.rows.weight, slice(None)), 1)[0]
        return whole, self._tally(bins, size, changes, blocks)

    def _tally(self, bins: Array, size: int, weight: Array, blocks: int) -> Array:
        """Of shape (blocks, problems, 2, size). The cases are dealt into the blocks in turn."""
        cases, classes = len(self.rows) // self.repeats, len(self.rows.task.classes)
        places = self.rows.target * np.intp(cases) + np.arange(len(self.rows)) // self.repeats
        given = np.bincount(places, weight, classes * cases).reshape(classes, cases)
        sides = given if classes == 2 else np.stack([given.sum(0) - given, given])
        problems = np.arange(len(bins))[:, None]
        block = np.arange(bins.shape[1]) % cases % blocks
        index = (block * len(bins) + problems) * 2 * size + bins
        cells = np.append(index, index + size)
        sums = np.bincount(cells, sides.ravel(), blocks * len(bins) * 2 * size)
        return sums.reshape(blocks, len(bins), 2, size)
