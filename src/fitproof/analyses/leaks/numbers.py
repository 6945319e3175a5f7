"""Features that give a numeric outcome away."""

import math
from dataclasses import replace

import numpy as np

from fitproof.analyses.features import Feature
from fitproof.analyses.leaks.sample import (
    EXACTLY,
    RIGHT,
    Form,
    Leak,
    Sample,
)
from fitproof.stats import separation as fit
from fitproof.stats.rows import Array

_UNEXPLAINED = 0.002  # of the variance of ranks: a rank correlation of 0.999


def tracks(feature: Feature, sample: Sample, glance: Sample) -> Leak | None:
    """A number that is the target, or a function of it, or of which the target is a function."""
    if not feature.ordered:
        return None
    few, many = feature.values[glance.at], feature.points is None
    if fit.is_copy(few, glance.target, RIGHT):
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


def groups_numbers(feature: Feature, sample: Sample) -> Leak | None:
    """A few values that are ranges of the target, or a category that fixes it."""
    if feature.ordered and feature.points is None:
        return None
    if feature.other is None and (leak := in_bands(feature.name, "bands", feature.codes, sample)):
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


def _misses(cells: Array, values: Array, sample: Sample) -> Array:
    misses = values - fit.cell_means(cells, values, sample.half)
    return misses[~np.isnan(misses)]


def in_bands(name: str, form: Form, codes: Array, sample: Sample) -> Leak | None:
    """Two clusters far apart are honest. A border through the thick of the outcomes is not."""
    glance = sample.glance
    if fit.agreement(glance.target, codes[glance.at])[0] < 0.5:
        return None
    codes, target = codes[sample.at], sample.target
    cuts = fit.fit_cuts(target, codes, int(codes.max()) + 1)
    leak = sample.told(name, form, fit.vote_by_cuts(target, codes, cuts), codes, EXACTLY)
    if not leak or (form != "missing" and all(fit.in_a_valley(target, cut) for cut in cuts)):
        return None
    return replace(leak, cuts=tuple(cuts.tolist()))
