"""Features that give the target away: each alone settles it, or is settled by it, all but exactly."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import Feature, Features, bin_features, binned_features
from fitproof.data.dataset import Dataset
from fitproof.stats.arrays import sample_rows, scramble
from fitproof.stats.intervals import wilson
from fitproof.stats.rows import Array, take
from fitproof.stats.separation import (
    cell_means,
    fit_steps,
    in_a_valley,
    ranks,
    unexplained,
    vote,
)

Form: TypeAlias = Literal["copy", "transform", "category", "threshold", "missing", "bands"]

FEWEST_ROWS, FEWEST_IN_CLASS = 30, 5
RIGHT, SURELY_RIGHT = 0.98, 0.95  # balanced accuracy, and the low end of its interval
UNEXPLAINED = 0.002  # of the variance of ranks: a rank correlation of 0.999
_EXACT = 0.998
_CHANCE = 1e-7
_GLANCE = 1000  # rows that rule out nearly every feature


@dataclass(frozen=True)
class Leak:
    """`strength` is a balanced accuracy or, for a number that tracks a number, a correlation."""

    column: str
    form: Form
    strength: float
    cuts: tuple[float, ...] = ()  # on the feature for a threshold, on the target for bands
    only: int | None = None  # the one class that it gives away


def leaking_columns(evaluation: Evaluation) -> dict[str, Leak]:
    """Call it through `evaluation.once`."""
    return find_leaks(evaluation.dataset, evaluation.once(binned_features))


def find_leaks(dataset: Dataset, features: Features | None = None) -> dict[str, Leak]:
    """The leaks by column, going by the rows that have an outcome."""
    features = features or bin_features(dataset)
    known = np.flatnonzero(dataset.labelled[features.rows])
    if len(known) < FEWEST_ROWS:
        return {}
    sample = _Sample(dataset.target[features.rows], take(dataset.unit, features.rows), known)
    search = _in_number if dataset.task.kind == "regression" else _in_classes
    glance = sample.glance(by_class=search is _in_classes)
    leaks = {}
    for column in features.frame:
        feature = features.usable.get(column.name)
        gaps = column.is_null().to_numpy() if column.has_nulls() else None
        found = gaps is not None and _by_flag(
            column.name, "missing", gaps, sample, search is _in_number
        )
        found = found or (feature is not None and search(feature, sample, glance))
        if found:
            leaks[column.name] = found
    return leaks


@dataclass(frozen=True, eq=False)
class _Sample:
    """Some `rows` of the binned features, with the outcomes and units of them all."""

    outcomes: Array
    units: Array | None
    rows: Array

    @cached_property
    def target(self) -> Array:
        return self.outcomes[self.rows]

    @cached_property
    def ranks(self) -> Array:
        return ranks(self.target)

    @cached_property
    def half(self) -> Array:
        keys = self.rows if self.units is None else self.units[self.rows]
        return (scramble(keys) & np.uint64(1)).astype(np.intp)

    def glance(self, by_class: bool) -> "_Sample":
        """A few rows in no particular order, with the rare classes among them."""
        parts = [self.rows]
        if by_class:
            parts = [
                self.rows[self.target == code] for code in np.flatnonzero(np.bincount(self.target))
            ]
        each = max(_GLANCE // len(parts), 20)
        few = np.concatenate([part[sample_rows(len(part), each)] for part in parts])
        return _Sample(self.outcomes, self.units, few[np.argsort(scramble(few))])

    def convincing(self, guess: Array, classes: Array, least: float = RIGHT) -> float:
        """The balanced accuracy of a guess, or 0 if it is too low or could be luck."""
        sizes = np.bincount(classes)
        judged = sizes >= FEWEST_IN_CLASS
        recall = np.bincount(classes, guess == classes)[judged] / sizes[judged]
        if len(recall) < 2 or recall.mean() < least:
            return 0.0
        apart = sizes[judged]
        if self.units is not None:
            units = self.units[self.rows]
            apart = np.array([len(np.unique(units[classes == c])) for c in np.flatnonzero(judged)])
        orders = math.lgamma(apart.sum() + 1) - sum(math.lgamma(size + 1) for size in apart)
        sure = recall.min() == 1 or wilson(recall, sizes[judged])[0].mean() >= SURELY_RIGHT
        return float(recall.mean()) if sure and orders > -math.log(_CHANCE) else 0.0


def _in_classes(feature: Feature, sample: _Sample, glance: _Sample) -> Leak | None:
    name, classes, values = feature.name, sample.target, feature.values[sample.rows]
    if len(feature) == 2:
        return _by_flag(name, "category", feature.codes == 1, sample, False)
    if feature.ordered:
        most = len(np.unique(glance.target))
        few = feature.values[glance.rows]
        if _agreement(few, glance.target) > 0.7:
            steps = (
                fit_steps(few, glance.target, most)
                if most > 10
                else fit_steps(values, classes, most)
            )
            if right := sample.convincing(vote(steps.of(values), classes), classes):
                return Leak(name, "threshold", right, tuple(steps.above))
        if feature.points is None:
            return None
    cells = _cells(feature)[sample.rows]
    if _agreement(_cells(feature)[glance.rows], glance.target) < 0.7:
        return None
    guess = vote(cells, classes, sample.half)
    seen = guess >= 0
    if seen.mean() < 0.8:
        return None
    right = _Sample(sample.outcomes, sample.units, sample.rows[seen]).convincing(
        guess[seen], classes[seen]
    )
    return Leak(name, "category", right) if right else None


def _agreement(values: Array, classes: Array) -> float:
    """How often neighbours in `values` share a class: a quick look that most features fail."""
    order = np.argsort(values, kind="stable")
    ordered = classes[order]
    return float(np.mean(ordered[1:] == ordered[:-1]))


def _cells(feature: Feature) -> Array:
    return feature.codes if feature.ordered else feature.values + 1


def _by_flag(name: str, form: Form, flag: Array, sample: _Sample, regression: bool) -> Leak | None:
    flag = flag[sample.rows].astype(np.intp)
    if regression:
        return _in_bands(name, form, flag, sample)
    classes = sample.target
    if right := sample.convincing(vote(flag, classes), classes):
        return Leak(name, form, right)
    return None


def _in_number(feature: Feature, sample: _Sample, glance: _Sample) -> Leak | None:
    name = feature.name
    if feature.ordered and _left_over(feature.values, glance) < 10 * UNEXPLAINED:
        left = _left_over(feature.values, sample)
        if left < UNEXPLAINED:
            return Leak(name, "transform", math.sqrt(1 - max(left, 0)))
    if feature.ordered and feature.points is None:
        return None
    cells = _cells(feature)[sample.rows]
    misses = sample.ranks - cell_means(cells, sample.ranks, sample.half)
    seen = ~np.isnan(misses)
    if seen.mean() > 0.8 and np.mean(misses[seen] ** 2) < UNEXPLAINED * sample.ranks.var():
        return Leak(
            name, "category", math.sqrt(1 - np.mean(misses[seen] ** 2) / sample.ranks.var())
        )
    if feature.other is None and _agreement(glance.target, feature.codes[glance.rows]) > 0.9:
        return _in_bands(name, "bands", feature.codes[sample.rows].astype(np.intp), sample)
    return None


def _left_over(values: Array, sample: _Sample) -> float:
    pairs = np.unique(values[sample.rows] + 1j * sample.target)
    pairs = pairs[~np.isnan(pairs)]
    if len(pairs) < FEWEST_ROWS:
        return 1.0
    pairs = pairs[np.argsort(scramble(np.arange(len(pairs))))]
    x, y = ranks(pairs.real), ranks(pairs.imag)
    return min(unexplained(x, y), unexplained(y, x))


def _in_bands(name: str, form: Form, codes: Array, sample: _Sample) -> Leak | None:
    steps = fit_steps(sample.target, codes, int(codes.max()) + 1)
    right = sample.convincing(vote(steps.of(sample.target), codes), codes, _EXACT)
    if not right or all(in_a_valley(sample.target, cut) for cut in steps.above):
        return None
    return Leak(name, form, right, tuple(steps.above))
