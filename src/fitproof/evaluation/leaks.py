"""Features that give the target away: each settles it, or is settled by it, all but exactly."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import Feature
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import Features, bin_features, binned_features
from fitproof.evaluation.outcome import outcome_labels
from fitproof.io.parsing.labels import label_key
from fitproof.stats import separation as fit
from fitproof.stats.arrays import is_whole, sample_rows, scramble
from fitproof.stats.intervals import wilson
from fitproof.stats.rows import Array

Form: TypeAlias = Literal[
    "copy", "transform", "category", "threshold", "bands", "missing", "dominant"
]

FEWEST_ROWS, FEWEST_IN_CLASS = 30, 5
NEARLY, EXACTLY = 0.98, 0.998  # balanced accuracies
_SURELY = 0.95  # the low end of its interval
_CHANCE = 1e-7
_GLANCE = 600  # rows that are enough to clear nearly every feature
_NEIGHBOURS = 60_000

_MOST_CELLS = 4_000_000  # levels x classes
_PROMISING = 0.6  # agreement at a glance
_DOMINANT, _ORDINARY = 0.85, 0.5  # shares of the variation in the classes

_UNEXPLAINED = 0.002  # of the variance of ranks: a rank correlation of 0.999
_FIXED = 1e-4  # the same, where a category fixes the outcome
_TURNS, _ENOUGH_ROWS = 0.03, 100


@dataclass(frozen=True)
class Leak:
    """`strength` is a balanced accuracy or, where no classes are told apart, a rank correlation.

    For a `dominant` column it is the share of the variation that it explains. One that is not
    `certain` looks just as an honest feature does on an easy task.
    """

    feature: Feature = field(repr=False)
    form: Form
    strength: float
    rows: Array = field(repr=False)  # of the data set: those that it was judged on
    classes: Array | None = field(default=None, repr=False)  # what it tells apart in those rows
    cuts: tuple[float, ...] = ()  # on the feature for a threshold, and otherwise on the target
    only: int | None = None  # the one class that it marks
    certain: bool = True

    @property
    def column(self) -> str:
        return self.feature.name


@dataclass(frozen=True, eq=False)
class Cases:
    """Some labelled rows, as positions in the data set and `at` the binned features."""

    dataset: Dataset
    rows: Array
    at: Array

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, index: Array) -> "Cases":
        return Cases(self.dataset, self.rows[index], self.at[index])

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Those of the outcome, which has none if it is a number."""
        return outcome_labels(self.dataset)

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
    def glance(self) -> "Cases":
        """A few rows in no order, with the rare classes among them."""
        kinds = self.target if self.labels else np.zeros(len(self), int)
        return self.where(fit.some_of_each(kinds, _GLANCE))

    @cached_property
    def persistence(self) -> float:
        """What the outcome before leaves unexplained. A lag that does about as well is honest."""
        data, known = self.dataset, self.dataset.labelled
        keys = [key[known] for key in (data.time, data.unit, data.series) if key is not None]
        series = data.target[known][np.lexsort(keys) if keys else slice(None)]
        few = sample_rows(len(series) - 1, _NEIGHBOURS)
        before, after = fit.ranks(np.append(series[:-1][few], series[1:][few])).reshape(2, -1)
        return float(np.mean((after - before) ** 2) / 2 / after.var()) if np.ptp(after) else 1.0

    def judge(
        self, feature: Feature, form: Form, guess: Array, classes: Array, least: float = NEARLY
    ) -> Leak | None:
        """A leak, if the guess is right often enough, and on too many units for that to be luck."""
        right, sizes = fit.recalls(guess, classes, FEWEST_IN_CLASS)
        if len(right) < 2 or right.mean() < least:
            return None
        # Rows that a fitted threshold parts without a miss may, if they are few, be merely easy.
        enough = form != "threshold" or (len(self) >= 100 and min(sizes) >= 10)
        if not (right.min() == 1 and enough) and wilson(right, sizes)[0].mean() < _SURELY:
            return None
        units = np.bincount(classes).tolist()
        if self.dataset.unit is not None:
            units = [len(np.unique(self.units[classes == code])) for code in range(len(units))]
        luck = sum(math.lgamma(n + 1) for n in units) - math.lgamma(sum(units) + 1)
        if luck > math.log(_CHANCE) or sum(units) < FEWEST_IN_CLASS * len(right):
            return None
        return Leak(feature, form, float(right.mean()), self.rows, classes)


def leaking_columns(evaluation: Evaluation) -> dict[str, Leak]:
    """Call it through `evaluation.once`."""
    return find_leaks(evaluation.dataset, evaluation.once(binned_features))


def find_leaks(dataset: Dataset, features: Features | None = None) -> dict[str, Leak]:
    """The leaks by column, going by the rows that have an outcome."""
    if dataset.outcome is None:
        return {}
    features = features or bin_features(dataset)
    index = np.arange(len(dataset))[features.rows]
    cases = Cases(dataset, index, np.arange(len(index))).where(dataset.labelled[index])
    if len(cases) < FEWEST_ROWS:
        return {}
    # An inferred unit may itself be the leak, which no test across units could show.
    unit = dataset.columns["unit"] if dataset.unit_inferred else None
    by_rows = replace(cases, dataset=replace(dataset, unit=None))
    leaks = []
    for name, feature in features.every.items():
        rows = by_rows if name == unit else cases
        if leak := _by_gaps(feature, rows) or _by_values(feature, rows, name in features.usable):
            leaks.append(leak)
    rest = [f for name, f in features.usable.items() if name not in {x.column for x in leaks}]
    if cases.labels and (leak := _dominant(rest, cases)):
        leaks.append(leak)
    # One class may well have a trait of its own. A flag for each class is the target, spelt out.
    spelt_out = len({leak.only for leak in leaks} - {None}) >= len(cases.labels) - 1
    return {
        leak.column: replace(leak, certain=True) if spelt_out and leak.only is not None else leak
        for leak in leaks
    }


def _by_gaps(feature: Feature, cases: Cases) -> Leak | None:
    if feature.missing is None:
        return None
    gaps = (feature.codes == feature.missing).view(np.uint8)
    return (_by_flag if cases.labels else _by_bands)(feature, "missing", gaps, cases)


def _by_values(feature: Feature, cases: Cases, usable: bool) -> Leak | None:
    if not usable and (not feature.ordered or (np.diff(feature.values) >= 0).all()):
        return None  # free text, or a row number in a file that may be sorted by its target
    glance = cases.glance
    if feature.missing is not None:  # judge it where it is there
        known = feature.known
        cases, glance = (rows.where(known[rows.at]) for rows in (cases, glance))
    if len(cases) < FEWEST_ROWS or len(feature.distinct) < 2:
        return None
    glance = glance if len(glance) >= FEWEST_ROWS else cases.glance
    return (_gives_class if cases.labels else _gives_number)(feature, cases, glance)


def _gives_class(feature: Feature, cases: Cases, glance: Cases) -> Leak | None:
    """A leak is certain if it recodes the classes, or if they follow from it by an exact rule."""
    if len(feature.distinct) == 2:
        leak = _by_flag(feature, "category", feature.codes, cases)
    else:
        neighbours, ties = fit.agreement(feature.values[glance.at], glance.target)
        leak = _by_threshold(feature, cases, glance) if neighbours > _PROMISING else None
        leak = leak or (_class_by_category(feature, cases) if ties >= _PROMISING else None)
    if leak is None:
        return None
    names = np.array([label_key(name) for name in cases.labels])
    labels = np.array([label_key(label) for label in feature.labels])
    if (labels[feature.codes[cases.at]] == names[cases.target]).all():
        return replace(leak, form="copy")
    # A rule cuts through the thick of the values. Kinds that differ by nature lie in clusters.
    clusters = any(fit.in_a_valley(feature.distinct, cut) for cut in leak.cuts)
    rule = len(feature.distinct) <= len(names) or (leak.strength >= EXACTLY and not clusters)
    return replace(leak, certain=rule and leak.only is None)


def _by_flag(feature: Feature, form: Form, flag: Array, cases: Cases) -> Leak | None:
    """Two values that match one class. For gaps, it is enough that one side is of a rare class."""
    count, flag = len(cases.labels), flag[cases.at].astype(np.intp)
    table = np.bincount(cases.target + count * flag, minlength=2 * count).reshape(2, count)
    caught = table / table.sum(0).clip(min=1)
    side, code = divmod(int((caught - table.sum(1, keepdims=True) / len(flag)).argmax()), count)
    marked, member = (flag == side).view(np.uint8), (cases.target == code).view(np.uint8)
    if caught[side, code] > 2 * NEARLY - 1 and (leak := cases.judge(feature, form, marked, member)):
        return leak if count == 2 else replace(leak, only=code)
    purity = table[side, code] / max(table[side].sum(), 1)
    sure = purity >= EXACTLY and wilson(purity, table[side].sum())[0] >= 0.9
    if form == "missing" and sure and caught[side, code] >= 0.25 and member.mean() <= 0.5:
        leak = cases.judge(feature, form, marked, marked)
        return leak and replace(leak, strength=float(purity), only=code)
    return None


def _dominant(features: list[Feature], cases: Cases) -> Leak | None:
    """Real leaks are often noisy. One that is still stands far above the honest features."""
    sizes = np.bincount(cases.target)
    if len(features) < 3 or len(cases) - sizes.max() < FEWEST_ROWS:
        return None
    place = cases.half * len(sizes) + cases.target
    shares = np.array([_explained(feature, place, cases, sizes) for feature in features])
    second, first = np.sort(shares)[-2:]
    if first < _DOMINANT or second > _ORDINARY:
        return None
    return Leak(features[shares.argmax()], "dominant", float(first), cases.rows, certain=False)


def _explained(feature: Feature, place: Array, cases: Cases, sizes: Array) -> float:
    """The Brier skill of each bin's class shares, learnt from the other half of the units."""
    shape = len(feature), 2, len(sizes)
    cells = feature.codes[cases.at].astype(np.intp) * (2 * len(sizes)) + place
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    prior, other = sizes / len(cases), counts[:, ::-1]
    shares = (other + prior / 10) / (other.sum(2, keepdims=True) + 1 / 10)
    loss = (counts * (1 - 2 * shares + np.square(shares).sum(2, keepdims=True))).sum()
    return float(1 - loss / len(cases) / (1 - prior @ prior))


def _by_threshold(feature: Feature, cases: Cases, glance: Cases) -> Leak | None:
    if not feature.ordered:
        return None
    count = len(cases.labels)
    fitted = cases if count <= 10 else glance
    cuts = fit.fit_cuts(feature.values[fitted.at], fitted.target, count)
    guess = fit.vote_by_cuts(feature.values[cases.at], cases.target, cuts)
    leak = cases.judge(feature, "threshold", guess, cases.target)
    return leak and replace(leak, cuts=tuple(cuts.tolist()))


def _class_by_category(feature: Feature, cases: Cases) -> Leak | None:
    """Each level's class is learnt from one half of the units, and tried on the other."""
    levels = len(feature.distinct)
    codes = is_whole(feature.distinct) and levels <= len(cases) / 10
    codes = codes or not feature.ordered or feature.points is not None
    if not codes or levels * len(cases.labels) > _MOST_CELLS:
        return None
    values = np.searchsorted(feature.distinct, feature.values[cases.at])
    guess = fit.vote(values, cases.target, cases.half)
    seen = guess >= 0
    if seen.mean() < 0.8:
        return None
    return cases.where(seen).judge(feature, "category", guess[seen], cases.target[seen])


def _gives_number(feature: Feature, cases: Cases, glance: Cases) -> Leak | None:
    if feature.ordered and fit.is_copy(feature.values[glance.at], glance.target, NEARLY):
        return Leak(feature, "copy", 1.0, cases.rows)
    if feature.ordered and feature.points is None:
        return _by_curve(feature, cases, glance)
    banded = feature.other is None and _by_bands(feature, "bands", feature.codes, cases)
    return banded or _number_by_category(feature, cases)


def _by_bands(feature: Feature, form: Form, codes: Array, cases: Cases) -> Leak | None:
    """Two clusters far apart are honest. A border through the thick of the outcomes is not."""
    if fit.agreement(cases.glance.target, codes[cases.glance.at])[0] < 0.5:
        return None
    codes, target = codes[cases.at], cases.target
    cuts = fit.fit_cuts(target, codes, int(codes.max()) + 1)
    leak = cases.judge(feature, form, fit.vote_by_cuts(target, codes, cuts), codes, EXACTLY)
    if leak is None:
        return None
    outcomes = np.unique(target)
    valleys = [form != "missing" and fit.in_a_valley(outcomes, cut) for cut in cuts]
    certain = valleys.count(False) > valleys.count(True)
    return None if all(valleys) else replace(leak, cuts=tuple(cuts.tolist()), certain=certain)


def _by_curve(feature: Feature, cases: Cases, glance: Cases) -> Leak | None:
    """A function of the target, or a number of which the target is a function."""
    few = feature.values[glance.at]
    if fit.unexplained(few, glance.target, either_way=True) > 10 * _UNEXPLAINED:
        return None
    values = feature.values[cases.at]
    left = fit.unexplained(values, cases.target, either_way=True)
    # Any two series that only grow are functions of each other, and so is each of its own past.
    telling = left <= _UNEXPLAINED and left <= cases.persistence / 10
    exact = min(fit.turns(values, cases.target), fit.turns(cases.target, values)) <= _TURNS
    lag = np.isin(few, cases.dataset.target).mean() > 0.5
    smooth = left < min(100 / len(feature.distinct) ** 2, 10 * _UNEXPLAINED)  # but for its steps
    if not (exact or smooth) and (lag or not telling):
        return None
    # Last year's value also ranks the rows nearly alike, and a few of them quite alike.
    linear = abs(np.corrcoef(values, cases.target)[0, 1]) > 1 - 1e-10
    function = linear or (exact and len(cases) >= _ENOUGH_ROWS)
    certain = bool(telling and (function or _is_blurred_copy(values, cases.target)))
    return Leak(feature, "transform", math.sqrt(1 - left), cases.rows, certain=certain)


def _is_blurred_copy(values: Array, target: Array) -> bool:
    """Whether it is the outcome plus even noise. What changes with time drifts, or does so in
    proportion to its size.
    """
    noise = (values - target)[np.argsort(np.abs(target))]
    small, large = (np.abs(half).mean() for half in np.array_split(noise, 2))
    return bool(abs(noise.mean()) < 4 * noise.std() / math.sqrt(len(noise)) and large < 1.5 * small)


def _number_by_category(feature: Feature, cases: Cases) -> Leak | None:
    """Each level's outcome is learnt from one half of the units, and tried on the other."""
    cells = (feature.codes if feature.ordered else feature.values)[cases.at]

    def unexplained(values: Array) -> float:
        misses = values - fit.cell_means(cells, values, cases.half)
        misses = misses[~np.isnan(misses)]
        enough = len(misses) >= 0.8 * len(cases) and values.var() > 0
        return float(np.mean(misses**2) / values.var()) if enough else 1.0

    if unexplained(cases.target) > 0.1 or (left := unexplained(fit.ranks(cases.target))) >= _FIXED:
        return None
    return Leak(feature, "category", math.sqrt(1 - left), cases.rows)
