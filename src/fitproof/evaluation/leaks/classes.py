"""Features that give a class away."""

from dataclasses import replace

import numpy as np

from fitproof.data.features.bins import Feature
from fitproof.evaluation.leaks.cases import EXACTLY, FEWEST_ROWS, NEARLY, Cases, Form, Leak
from fitproof.io.parsing.labels import label_key
from fitproof.stats import separation as fit
from fitproof.stats.arrays import is_whole
from fitproof.stats.intervals import wilson
from fitproof.stats.rows import Array

_MOST_CELLS = 4_000_000  # levels x classes
_PROMISING = 0.6  # agreement at a glance
_DOMINANT, _ORDINARY = 0.85, 0.5  # shares of the variation in the classes


def by_values(feature: Feature, cases: Cases, glance: Cases) -> Leak | None:
    """A leak is certain if it recodes the classes, or if they follow from it by an exact rule."""
    if len(feature.distinct) == 2:
        leak = by_flag(feature.name, "category", feature.codes[cases.at], cases)
    else:
        neighbours, ties = fit.agreement(feature.values[glance.at], glance.target)
        leak = _by_threshold(feature, cases, glance) if neighbours > _PROMISING else None
        leak = leak or (_by_category(feature, cases) if ties >= _PROMISING else None)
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


def by_flag(name: str, form: Form, flag: Array, cases: Cases) -> Leak | None:
    """Two values that match one class. For gaps, it is enough that one side is of a rare class."""
    count = len(cases.labels)
    table = np.bincount(cases.target + count * flag.astype(np.intp), minlength=2 * count)
    table = table.reshape(2, count)
    caught = table / table.sum(0).clip(min=1)
    side, code = divmod(int((caught - table.sum(1, keepdims=True) / len(flag)).argmax()), count)
    marked, member = (flag == side).view(np.uint8), (cases.target == code).view(np.uint8)
    if caught[side, code] > 2 * NEARLY - 1 and (leak := cases.judge(name, form, marked, member)):
        return leak if count == 2 else replace(leak, only=code)
    purity = table[side, code] / max(table[side].sum(), 1)
    sure = purity >= EXACTLY and wilson(purity, table[side].sum())[0] >= 0.9
    if form == "missing" and sure and caught[side, code] >= 0.25 and member.mean() <= 0.5:
        leak = cases.judge(name, form, marked, marked)
        return leak and replace(leak, strength=float(purity), only=code)
    return None


def dominant(features: list[Feature], cases: Cases) -> Leak | None:
    """Real leaks are often noisy. One that is still stands far above the honest features."""
    sizes = np.bincount(cases.target)
    if len(features) < 3 or len(cases) - sizes.max() < FEWEST_ROWS:
        return None
    place = cases.half * len(sizes) + cases.target
    shares = np.array([_explained(feature, place, cases, sizes) for feature in features])
    second, first = np.sort(shares)[-2:]
    if first < _DOMINANT or second > _ORDINARY:
        return None
    return Leak(features[shares.argmax()].name, "dominant", float(first), cases.rows, certain=False)


def _explained(feature: Feature, place: Array, cases: Cases, sizes: Array) -> float:
    """The Brier skill of each bin's class shares, learnt from the other half of the units."""
    shape = len(feature), 2, len(sizes)
    cells = feature.codes[cases.at].astype(np.intp) * (2 * len(sizes)) + place
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    prior, other = sizes / len(cases), counts[:, ::-1]
    chances = (other + prior / 10) / (other.sum(2, keepdims=True) + 1 / 10)
    loss = (counts * (1 - 2 * chances + np.square(chances).sum(2, keepdims=True))).sum()
    return float(1 - loss / len(cases) / (1 - prior @ prior))


def _by_threshold(feature: Feature, cases: Cases, glance: Cases) -> Leak | None:
    if not feature.ordered:
        return None
    count = len(cases.labels)
    fitted = cases if count <= 10 else glance
    cuts = fit.fit_cuts(feature.values[fitted.at], fitted.target, count)
    guess = fit.vote_by_cuts(feature.values[cases.at], cases.target, cuts)
    leak = cases.judge(feature.name, "threshold", guess, cases.target)
    return leak and replace(leak, cuts=tuple(cuts.tolist()))


def _by_category(feature: Feature, cases: Cases) -> Leak | None:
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
    return cases.where(seen).judge(feature.name, "category", guess[seen], cases.target[seen])
