"""Features that give a class away."""

from dataclasses import replace

import numpy as np

from fitproof.analyses.features import Feature
from fitproof.analyses.leaks.sample import EXACTLY, RIGHT, Form, Leak, Sample
from fitproof.stats import separation as fit
from fitproof.stats.arrays import is_whole
from fitproof.stats.intervals import wilson
from fitproof.stats.rows import Array

_MOST_CELLS = 4_000_000  # levels x classes


def separates(feature: Feature, sample: Sample, glance: Sample) -> Leak | None:
    name, classes = feature.name, sample.target
    if len(feature.distinct) == 2:
        return in_flag(name, "category", feature.codes[sample.at], sample)
    few, count = feature.values[glance.at], len(sample.dataset.task.classes)
    neighbours, ties = fit.agreement(few, glance.target)
    if feature.ordered and neighbours > 0.6:
        values = feature.values[sample.at]
        cuts = fit.fit_cuts(*((values, classes) if count <= 10 else (few, glance.target)), count)
        if leak := sample.told(name, "threshold", fit.vote_by_cuts(values, classes, cuts), classes):
            return replace(leak, cuts=tuple(cuts.tolist()))
    levels = len(feature.distinct)
    if ties < 0.6 or levels * count > _MOST_CELLS:
        return None
    if feature.ordered and not (is_whole(feature.distinct) and levels <= len(sample) / 10):
        return None  # no codes
    values = np.searchsorted(feature.distinct, feature.values[sample.at])
    guess = fit.vote(values, classes, sample.half)
    seen = guess >= 0
    if seen.mean() < 0.8:
        return None
    return sample.where(seen).told(name, "category", guess[seen], classes[seen])


def in_flag(name: str, form: Form, flag: Array, sample: Sample) -> Leak | None:
    """Two values that match one class. For gaps, it is enough that one side is of a rare class."""
    count = len(sample.dataset.task.classes)
    table = np.bincount(sample.target + count * flag.astype(np.intp), minlength=2 * count)
    table = table.reshape(2, count)
    caught = table / table.sum(0).clip(min=1)
    side, code = divmod(int((caught - table.sum(1, keepdims=True) / len(flag)).argmax()), count)
    marked, member = (flag == side).view(np.uint8), (sample.target == code).view(np.uint8)
    if caught[side, code] > 2 * RIGHT - 1 and (leak := sample.told(name, form, marked, member)):
        return leak if count == 2 else replace(leak, only=code)
    purity = table[side, code] / max(table[side].sum(), 1)
    sure = purity >= EXACTLY and wilson(purity, table[side].sum())[0] >= 0.9
    if form == "missing" and sure and caught[side, code] >= 0.25 and member.mean() <= 0.5:
        leak = sample.told(name, form, marked, marked)
        return leak and replace(leak, strength=float(purity), only=code)
    return None
