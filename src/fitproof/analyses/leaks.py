"""Features that give the target away: each settles it, or is settled by it, all but exactly."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import Feature, Features, bin_features, binned_features
from fitproof.data.dataset import Dataset
from fitproof.data.table import label_key
from fitproof.stats import separation as fit
from fitproof.stats.arrays import sample_rows, scramble
from fitproof.stats.intervals import wilson
from fitproof.stats.rows import Array

Form: TypeAlias = Literal["copy", "transform", "category", "threshold", "bands", "missing"]

FEWEST_ROWS, FEWEST_IN_CLASS = 30, 5
_RIGHT, _SURELY = 0.98, 0.95  # balanced accuracy, and the low end of its interval
_EXACTLY = 0.998
_UNEXPLAINED = 0.002  # of the variance of ranks: a rank correlation of 0.999
_CHANCE = 1e-7
_MOST_CELLS = 4_000_000  # levels x classes
_GLANCE = 600  # rows that are enough to clear nearly every feature


@dataclass(frozen=True)
class Leak:
    """`strength` is a balanced accuracy or, where no classes are told apart, a rank correlation."""

    column: str
    form: Form
    strength: float
    rows: Array = field(repr=False)  # of the data set: those that it was judged on
    classes: Array | None = field(default=None, repr=False)  # what it tells apart in those rows
    cuts: tuple[float, ...] = ()  # on the feature for a threshold, and otherwise on the target
    only: int | None = None  # the one class that it marks


def leaking_columns(evaluation: Evaluation) -> dict[str, Leak]:
    """Call it through `evaluation.once`."""
    return find_leaks(evaluation.dataset, evaluation.once(binned_features))


def find_leaks(dataset: Dataset, features: Features | None = None) -> dict[str, Leak]:
    """The leaks by column, going by the rows that have an outcome."""
    features = features or bin_features(dataset)
    rows = np.arange(len(dataset))[features.rows]
    sample = _Sample(dataset, rows, np.arange(len(rows)))
    sample = sample.where(dataset.labelled[rows])
    if len(sample) < FEWEST_ROWS:
        return {}
    found = (
        _in_gaps(feature, sample) or _in_values(feature, sample, features.left_out.get(name))
        for name, feature in features.every.items()
    )
    return {leak.column: leak for leak in found if leak}


@dataclass(frozen=True, eq=False)
class _Sample:
    """Some rows, as positions in the data set and `at` the binned features."""

    dataset: Dataset
    rows: Array
    at: Array

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, index: Array) -> "_Sample":
        return _Sample(self.dataset, self.rows[index], self.at[index])

    @property
    def regression(self) -> bool:
        return self.dataset.task.kind == "regression"

    @cached_property
    def target(self) -> Array:
        return self.dataset.target[self.rows]

    @cached_property
    def units(self) -> Array:
        return self.rows if self.dataset.unit is None else self.dataset.unit[self.rows]

    @cached_property
    def half(self) -> Array:
        return (scramble(self.units) & np.uint64(1)).astype(np.intp)

    @cached_property
    def glance(self) -> "_Sample":
        """A few rows in no order, with the rare classes among them."""
        kinds = np.zeros(len(self), int) if self.regression else self.target
        parts = [np.flatnonzero(kinds == kind) for kind in np.flatnonzero(np.bincount(kinds))]
        most = max(_GLANCE // len(parts), 20)
        few = np.concatenate([part[sample_rows(len(part), most)] for part in parts])
        return self.where(few[np.argsort(scramble(few))])

    @cached_property
    def persistence(self) -> float:
        """What the outcome before leaves unexplained. A lag that does about as well is honest."""
        data = self.dataset.take(self.dataset.labelled.nonzero()[0])
        keys = [key for key in (data.time, data.unit, data.series) if key is not None]
        order = np.lexsort(keys) if keys else slice(None)
        return fit.roughness(fit.ranks(data.target)[order])

    def told(
        self, name: str, form: Form, guess: Array, classes: Array, least: float = _RIGHT
    ) -> Leak | None:
        """A leak, if the guess is right often enough, and on too many units for that to be luck."""
        right, sizes = fit.recalls(guess, classes, FEWEST_IN_CLASS)
        if len(right) < 2 or right.mean() < least:
            return None
        # Rows that a fitted threshold parts without a miss may, if they are few, be merely easy.
        exact = right.min() == 1 and (
            form != "threshold" or (len(self) >= 100 and min(sizes) >= 10)
        )
        if not exact and wilson(right, sizes)[0].mean() < _SURELY:
            return None
        units = np.bincount(classes).tolist()
        if self.dataset.unit is not None:
            units = [len(np.unique(self.units[classes == code])) for code in range(len(units))]
        if sum(math.lgamma(n + 1) for n in units) - math.lgamma(sum(units) + 1) > math.log(_CHANCE):
            return None
        return Leak(name, form, float(right.mean()), self.rows, classes)


def _in_gaps(feature: Feature, sample: _Sample) -> Leak | None:
    if feature.missing is None:
        return None
    gaps = (feature.codes == feature.missing).view(np.uint8)
    if sample.regression:
        return _in_bands(feature.name, "missing", gaps, sample)
    return _in_flag(feature.name, "missing", gaps[sample.at], sample)


def _in_values(feature: Feature, sample: _Sample, fault: str | None) -> Leak | None:
    if fault == "id" and (not feature.ordered or (np.diff(feature.values) >= 0).all()):
        return None
    if feature.missing is not None:  # judge it where it is there
        glance = sample.glance.where(feature.known[sample.glance.at])
        sample = sample.where(feature.known[sample.at])
    else:
        glance = sample.glance
    if len(sample) < FEWEST_ROWS or len(feature.distinct) < 2:
        return None
    glance = glance if len(glance) >= FEWEST_ROWS else sample.glance
    if sample.regression:
        return _tracks(feature, sample, glance) or _groups_numbers(feature, sample)
    leak = _separates(feature, sample, glance)
    if leak and set(map(label_key, feature.labels)) >= set(
        map(label_key, sample.dataset.task.classes)
    ):
        return replace(leak, form="copy")
    return leak


def _separates(feature: Feature, sample: _Sample, glance: _Sample) -> Leak | None:
    name, classes = feature.name, sample.target
    if len(feature.distinct) == 2:
        return _in_flag(name, "category", feature.codes[sample.at], sample)
    few = feature.values[glance.at]
    thin = feature.other is not None and len(np.unique(few)) > len(few) / 10
    if not thin and fit.agreement(few, glance.target) < 0.6:
        return None
    values = feature.values[sample.at]
    if feature.ordered:
        count = len(sample.dataset.task.classes)
        cuts = fit.fit_cuts(*((values, classes) if count <= 10 else (few, glance.target)), count)
        if leak := sample.told(name, "threshold", fit.vote_by_cuts(values, classes, cuts), classes):
            return replace(leak, cuts=tuple(cuts.tolist()))
        if len(feature.distinct) > len(values) / 10:
            return None
        values = np.searchsorted(feature.distinct, values)  # codes, as it may be
    if len(feature.distinct) * len(sample.dataset.task.classes) > _MOST_CELLS:
        return None
    guess = fit.vote(values, classes, sample.half)
    seen = guess >= 0
    if seen.mean() < 0.8:
        return None
    return sample.where(seen).told(name, "category", guess[seen], classes[seen])


def _in_flag(name: str, form: Form, flag: Array, sample: _Sample) -> Leak | None:
    """Two values that match one class. For gaps, it is enough that one side is of a rare class."""
    count = len(sample.dataset.task.classes)
    table = np.bincount(sample.target + count * flag.astype(np.intp), minlength=2 * count)
    table = table.reshape(2, count)
    caught = table / table.sum(0).clip(min=1)
    side, code = divmod(int((caught - table.sum(1, keepdims=True) / len(flag)).argmax()), count)
    marked, member = (flag == side).view(np.uint8), (sample.target == code).view(np.uint8)
    if caught[side, code] > 2 * _RIGHT - 1 and (leak := sample.told(name, form, marked, member)):
        return leak if count == 2 else replace(leak, only=code)
    purity = table[side, code] / max(table[side].sum(), 1)
    sure = purity >= _EXACTLY and wilson(purity, table[side].sum())[0] >= 0.9
    if form == "missing" and sure and caught[side, code] >= 0.25 and member.mean() <= 0.5:
        leak = sample.told(name, form, marked, marked)
        return leak and replace(leak, strength=float(purity), only=code)
    return None


def _tracks(feature: Feature, sample: _Sample, glance: _Sample) -> Leak | None:
    """A number that is the target, or a function of it, or of which the target is a function."""
    if not feature.ordered:
        return None
    few, many = feature.values[glance.at], feature.points is None
    if fit.is_copy(few, glance.target, _RIGHT):
        return Leak(feature.name, "copy", 1.0, sample.rows)
    if not many or fit.unexplained(few, glance.target, True) > 10 * _UNEXPLAINED:
        return None
    values = feature.values[sample.at]
    left = fit.unexplained(values, sample.target, True)
    exact = left < 100 / len(feature.distinct) ** 2  # what the steps of a smooth curve come to
    if not (exact and left < 10 * _UNEXPLAINED):
        if left > _UNEXPLAINED or left > sample.persistence / 10:
            return None
        if np.isin(few, sample.dataset.target).mean() > 0.5:  # other rows' outcomes: a lag
            return None
    return Leak(feature.name, "transform", math.sqrt(1 - left), sample.rows)


def _groups_numbers(feature: Feature, sample: _Sample) -> Leak | None:
    """A few values that are ranges of the target, or a category that fixes it."""
    if feature.ordered and feature.points is None:
        return None
    if feature.other is None and (leak := _in_bands(feature.name, "bands", feature.codes, sample)):
        return leak
    cells = (feature.codes if feature.ordered else feature.values)[sample.at]
    if sample.target.var() < 10 * np.var(np.append(_misses(cells, sample.target, sample), 0)):
        return None
    ranks = fit.ranks(sample.target)
    misses = _misses(cells, ranks, sample)
    if len(misses) < 0.8 * len(sample) or np.mean(misses**2) >= 1e-4 * ranks.var():
        return None
    return Leak(
        feature.name, "category", math.sqrt(1 - np.mean(misses**2) / ranks.var()), sample.rows
    )


def _misses(cells: Array, values: Array, sample: _Sample) -> Array:
    misses = values - fit.cell_means(cells, values, sample.half)
    return misses[~np.isnan(misses)]


def _in_bands(name: str, form: Form, codes: Array, sample: _Sample) -> Leak | None:
    """Two clusters far apart are honest. A border through the thick of the outcomes is not."""
    glance = sample.glance
    if fit.agreement(glance.target, codes[glance.at]) < 0.5:
        return None
    codes, target = codes[sample.at], sample.target
    cuts = fit.fit_cuts(target, codes, int(codes.max()) + 1)
    leak = sample.told(name, form, fit.vote_by_cuts(target, codes, cuts), codes, _EXACTLY)
    if not leak or (form != "missing" and all(fit.in_a_valley(target, cut) for cut in cuts)):
        return None
    return replace(leak, cuts=tuple(cuts.tolist()))
