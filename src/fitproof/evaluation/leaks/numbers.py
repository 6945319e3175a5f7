"""Features that give a numeric outcome away."""

import math
from dataclasses import replace

import numpy as np

from fitproof.data.features.bins import Feature
from fitproof.evaluation.leaks.cases import EXACTLY, NEARLY, Cases, Form, Leak
from fitproof.stats import separation as fit
from fitproof.stats.rows import Array

_UNEXPLAINED = 0.002  # of the variance of ranks: a rank correlation of 0.999
_FIXED = 1e-4  # the same, where a category fixes the outcome
_TURNS, _ENOUGH_ROWS = 0.03, 100


def by_values(feature: Feature, cases: Cases, glance: Cases) -> Leak | None:
    if feature.ordered and fit.is_copy(feature.values[glance.at], glance.target, NEARLY):
        return Leak(feature.name, "copy", 1.0, cases.rows)
    if feature.ordered and feature.points is None:
        return _by_curve(feature, cases, glance)
    banded = feature.other is None and by_bands(feature.name, "bands", feature.codes, cases)
    return banded or _by_category(feature, cases)


def by_bands(name: str, form: Form, codes: Array, cases: Cases) -> Leak | None:
    """Two clusters far apart are honest. A border through the thick of the outcomes is not."""
    if fit.agreement(cases.glance.target, codes[cases.glance.at])[0] < 0.5:
        return None
    codes, target = codes[cases.at], cases.target
    cuts = fit.fit_cuts(target, codes, int(codes.max()) + 1)
    leak = cases.judge(name, form, fit.vote_by_cuts(target, codes, cuts), codes, EXACTLY)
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
    return Leak(feature.name, "transform", math.sqrt(1 - left), cases.rows, certain=certain)


def _is_blurred_copy(values: Array, target: Array) -> bool:
    """Whether it is the outcome plus even noise. What changes with time drifts, or does so in
    proportion to its size.
    """
    noise = (values - target)[np.argsort(np.abs(target))]
    small, large = (np.abs(half).mean() for half in np.array_split(noise, 2))
    return bool(abs(noise.mean()) < 4 * noise.std() / math.sqrt(len(noise)) and large < 1.5 * small)


def _by_category(feature: Feature, cases: Cases) -> Leak | None:
    """Each level's outcome is learnt from one half of the units, and tried on the other."""
    cells = (feature.codes if feature.ordered else feature.values)[cases.at]

    def unexplained(values: Array) -> float:
        misses = values - fit.cell_means(cells, values, cases.half)
        misses = misses[~np.isnan(misses)]
        enough = len(misses) >= 0.8 * len(cases) and values.var() > 0
        return float(np.mean(misses**2) / values.var()) if enough else 1.0

    if unexplained(cases.target) > 0.1 or (left := unexplained(fit.ranks(cases.target))) >= _FIXED:
        return None
    return Leak(feature.name, "category", math.sqrt(1 - left), cases.rows)
