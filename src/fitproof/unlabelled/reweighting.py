"""Weigh the reference's labelled rows until they resemble a period's.

Segments, the bins of columns and slices are all margins, which iterative scaling matches. The
weights are log-linear in them, and so the density ratio that is closest to 1 in KL divergence.
"""

from dataclasses import replace

import msgspec
import numpy as np

from fitproof.drift.columns import LOW, WIDTH, bin_counts, mid_ranks
from fitproof.stats.arrays import divide, effective_size
from fitproof.stats.rows import Array
from fitproof.unlabelled.boosting import grow, leaf_of
from fitproof.unlabelled.expectation import Expectation, Inputs

_LEVELS, _SWEEPS, _TOLERANCE = 8, 30, 1e-3


class Reweighting(msgspec.Struct, tag=True):
    """Margins are the leaves of `questions`, the `coarse` bins of `columns`, or else the tags."""

    reference: Inputs
    questions: list[list[int]] = []
    columns: list[int] = []
    coarse: Array | None = None  # (columns, bins)
    noise: list[float] = []  # how often each slice is wrong

    def predict(self, inputs: Inputs) -> Array:
        """Each row's level on each margin."""
        if self.coarse is not None:
            codes = inputs.codes[self.columns]
            return np.take_along_axis(self.coarse, codes.astype(np.intp), axis=1)
        if not self.questions:
            return inputs.tags
        leaf = leaf_of(inputs.codes, self.questions)[None].astype(np.intp)
        if len(inputs.rows.classes) == 2:  # each segment is split by its decisions
            return 2 * leaf + inputs.rows.prediction
        return leaf

    def expect(self, inputs: Inputs, learnt: Array, allowed: Array | None = None) -> Expectation:
        """`allowed` marks the reference rows that may be used."""
        known, levels = self.reference, self.predict(self.reference)
        start = known.mass if allowed is None or not allowed.any() else known.mass * allowed
        size = int(max(levels.max(), learnt.max(), 1)) + 1
        wanted = np.array([np.bincount(margin, inputs.mass, size) for margin in learnt])
        wanted = wanted / inputs.mass.sum()
        held = np.array([np.bincount(margin, start, size) for margin in levels]) > 0
        weight = start * _scale(levels, start, wanted, self.noise).clip(min=0)
        weight = (weight if weight.sum() > 0 else start) / (weight.sum() or start.sum())
        return Expectation(
            replace(known.rows, weight=np.ones(len(known))),
            weight[None],
            np.array([inputs.effective_rows]),
            reference_rows=float(effective_size(weight, known.copies)),
            unmatched=float((wanted * ~held).sum(1).max()),
        )


def by_found_segments(reference: Inputs, loss: Array, ordered: Array, usable: Array) -> Reweighting:
    """Segments in which the reference's errors differ most."""
    weight, columns = reference.mass / reference.mass.mean(), np.flatnonzero(usable)
    gap = weight * (loss - np.average(loss, weights=weight))
    questions = grow(reference.codes[columns], ordered[columns], gap, weight)
    return Reweighting(reference, [[int(columns[at]), *bins] for at, *bins in questions])


def by_density_ratio(reference: Inputs, ordered: Array, usable: Array) -> Reweighting:
    """Every column in a few ranges or its commonest levels, with empty cells apart."""
    columns = np.flatnonzero(usable)
    counts = bin_counts(reference.codes[columns])
    levels = np.minimum(np.arange(WIDTH) - LOW - 1, _LEVELS * 2) % (_LEVELS * 2 + 1)
    coarse = 1 + np.where(ordered[columns, None], mid_ranks(counts) * _LEVELS, levels).astype(int)
    coarse[:, :LOW] = 0
    return Reweighting(reference, columns=columns.tolist(), coarse=coarse)


def _scale(levels: Array, start: Array, wanted: Array, noise: list[float]) -> Array:
    """Factors that give each margin its `wanted` shares.

    With `noise`, the true slices are matched instead. Each row then counts for an unbiased guess
    at its membership, which lies a little outside 0 to 1.
    """
    size = wanted.shape[1]
    unmix = [np.linalg.inv([[1 - wrong, wrong], [wrong, 1 - wrong]]) for wrong in noise]
    if noise:
        wanted = np.array([margin @ back for margin, back in zip(wanted, unmix, strict=True)])
        wanted = wanted.clip(1e-6, None)
    levels = levels.astype(np.intp)
    ratios, factors, weight = np.ones(wanted.shape), np.ones(wanted.shape), start / start.sum()
    for _ in range(_SWEEPS):
        worst = 0.0
        for at, margin in enumerate(levels):
            rest = np.bincount(margin, weight, size) / factors[at]
            have = ratios[at] * (rest @ unmix[at] if noise else rest)
            worst = max(worst, float(np.abs(have / have.sum() - wanted[at])[have > 0].max()))
            ratios[at] *= np.nan_to_num(divide(wanted[at], have), nan=1).clip(1e-6, 1e6)
            ratios[at] = ratios[at].clip(1e-9, 1e9)
            new = unmix[at] @ ratios[at] if noise else ratios[at]
            new = np.where(new == 0, 1e-12, new)
            weight *= (new / factors[at])[margin]
            factors[at] = new
        if worst < _TOLERANCE:
            break
    return np.nan_to_num(divide(weight, start))
