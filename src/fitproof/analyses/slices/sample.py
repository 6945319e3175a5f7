"""The rows that slices are looked for in, cut into parts that can check each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import binned_features
from fitproof.analyses.leaks import leaking_columns
from fitproof.analyses.slices.part import Part
from fitproof.analyses.slices.rules import Rule, Scale
from fitproof.analyses.slices.search import FEWEST_ROWS
from fitproof.data.dataset import Dataset
from fitproof.engine.dependence import BLOCKS
from fitproof.engine.design import Design
from fitproof.engine.methods import FEWEST_BLOCKS
from fitproof.stats.rows import Array

_STRETCHES = 8  # of time, which the halves take in turn
_FEWEST_IN_PART = 4 * FEWEST_ROWS


@dataclass(frozen=True, eq=False)
class Sample:
    """`rows` of the data set, with the features that may define a slice."""

    rows: Array | slice
    dataset: Dataset
    design: Design
    scales: list[Scale]
    seed: int

    @cached_property
    def parts(self) -> list[Part]:
        """No part shares a unit or a dependent stretch of time with the one opposite it."""
        dataset, design = self.dataset, self.design
        dealt = design.ticket % BLOCKS % 2
        if design.dependence and design.dependence.certain:
            turn = design.dependence.moment * _STRETCHES // design.dependence.moments % 2
            dealt = turn if design.unit is None else 2 * turn + dealt
        elif dataset.count is not None and design.unit is None:
            first = np.random.default_rng(self.seed).binomial(dataset.count.astype(np.int64), 0.5)
            return [self._part(np.flatnonzero(n), n) for n in (first, dataset.count - first)]
        parts = 4 if design.unit and design.dependence and design.dependence.certain else 2
        return [self._part(np.flatnonzero(dealt == part), dataset.count) for part in range(parts)]

    @cached_property
    def obstacle(self) -> str | None:
        """Why nothing could be confirmed here."""
        if not self.scales:
            return "there are no features to slice by"
        for part in self.parts:
            if part.size < _FEWEST_IN_PART:
                return "too few rows to confirm a slice"
            timed = part.design.dependence
            units = (
                np.count_nonzero(np.bincount(part.design.ticket)) if self.design.unit else np.inf
            )
            if min(units, timed.moments if timed else np.inf) < FEWEST_BLOCKS:
                return f"too few {self.design.describe()} to confirm a slice"
        return None

    def proposals(
        self, goals: Sequence[tuple[Array, int]], pairs: bool = True
    ) -> Iterator[tuple[list[Rule], Part]]:
        """The rules that each part suggests, with the part that is to judge them."""
        for part, judge in zip(self.parts, reversed(self.parts), strict=True):
            yield part.propose(goals, pairs), judge

    def _part(self, rows: Array, count: Array | None) -> Part:
        design = self.design.take(rows)
        if (timed := design.dependence) is not None:
            place = (np.bincount(timed.moment, minlength=1) > 0).cumsum()
            closed = {"moment": place[timed.moment] - 1, "moments": int(place[-1])}
            design = replace(design, dependence=replace(timed, **closed))
        return Part(self.scales, rows, replace(self.dataset, count=count).take(rows), design)


def slicing_sample(evaluation: Evaluation) -> Sample:
    """Call it through `evaluation.once`."""
    features, leaks = evaluation.once(binned_features), evaluation.once(leaking_columns)
    scales = [Scale(feature) for name, feature in features.usable.items() if name not in leaks]
    dataset = replace(evaluation.dataset, features=pl.DataFrame(), ids=None).take(features.rows)
    if len(dataset) < len(evaluation.dataset):  # the copies of a row were drawn together
        dataset = replace(dataset, weight=dataset.mass, count=None)
    design = evaluation.design.take(features.rows)
    return Sample(features.rows, dataset, design, scales, evaluation.options.seed)
