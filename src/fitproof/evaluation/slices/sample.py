"""The rows that slices are looked for in, cut into parts that can check each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.engine.dependence import BLOCKS
from fitproof.engine.design import Design
from fitproof.engine.diagnostics import binned_rows
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.engine.methods import FEWEST_BLOCKS
from fitproof.evaluation.leaks import leaking_columns
from fitproof.evaluation.slices.part import Part
from fitproof.evaluation.slices.rules import Rule, Scale
from fitproof.evaluation.slices.search import FEWEST_ROWS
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
        dataset, timed = self.dataset, self.design.dependence
        if timed and timed.certain:
            turn = timed.moment * _STRETCHES // timed.moments % 2
            if self.design.unit:
                return self._dealt(2 * turn + self._half, 4)
            return self._dealt(turn, 2)
        if dataset.count is not None and self.design.unit is None:
            first = np.random.default_rng(self.seed).binomial(dataset.count.astype(np.int64), 0.5)
            return [self._part(np.flatnonzero(n), n) for n in (first, dataset.count - first)]
        return self._halves

    @cached_property
    def whole(self) -> Part:
        """All the rows, to test a rule that was chosen without a look at the outcomes."""
        return self._part(np.arange(len(self.dataset)), self.dataset.count)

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
                np.count_nonzero(np.bincount(part.design.bucket)) if self.design.unit else np.inf
            )
            if min(units, timed.moments if timed else np.inf) < FEWEST_BLOCKS:
                return f"too few {self.design.describe()} to confirm a slice"
        return None

    def proposals(self, goals: Sequence[tuple[Array, int]]) -> Iterator[tuple[list[Rule], Part]]:
        """The rules that each part suggests, with the part that is to judge them.

        A rule that holds evenly over time cannot have picked out bad days. It needs only new units,
        and so gets half of the rows where the others get a quarter.
        """
        quartered = len(self.parts) == 4
        for parts in [self.parts, self._halves] if quartered else [self.parts]:
            for part, judge in zip(parts, reversed(parts), strict=True):
                rules = part.propose(goals)
                if quartered:
                    rules = [rule for rule in rules if part.is_even(rule) == (len(parts) == 2)]
                yield rules, judge

    @cached_property
    def _half(self) -> Array:
        return self.design.bucket % BLOCKS % 2

    @cached_property
    def _halves(self) -> list[Part]:
        return self._dealt(self._half, 2)

    def _dealt(self, places: Array, parts: int) -> list[Part]:
        return [self._part(np.flatnonzero(places == at), self.dataset.count) for at in range(parts)]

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
    dataset, design = evaluation.once(binned_rows)
    return Sample(features.rows, dataset, design, scales, evaluation.options.seed)
