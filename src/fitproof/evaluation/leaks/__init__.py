"""Features that give the target away: each settles it, or is settled by it, all but exactly."""

from dataclasses import replace

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import Feature
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import Features, bin_features, binned_features
from fitproof.evaluation.leaks import classes, numbers
from fitproof.evaluation.leaks.cases import FEWEST_ROWS, Cases, Leak

__all__ = ["Leak", "find_leaks", "leaking_columns"]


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
    found = []
    for name, feature in features.every.items():
        rows = by_rows if name == unit else cases
        if leak := _by_gaps(feature, rows) or _by_values(feature, rows, name in features.usable):
            found.append(leak)
    rest = [f for name, f in features.usable.items() if name not in {x.column for x in found}]
    if cases.labels and (leak := classes.dominant(rest, cases)):
        found.append(leak)
    # One class may well have a trait of its own. A flag for each class is the target, spelt out.
    spelt_out = len({leak.only for leak in found} - {None}) >= len(cases.labels) - 1
    return {
        leak.column: replace(leak, certain=True) if spelt_out and leak.only is not None else leak
        for leak in found
    }


def _by_gaps(feature: Feature, cases: Cases) -> Leak | None:
    if feature.missing is None:
        return None
    gaps = (feature.codes == feature.missing).view(np.uint8)
    if not cases.labels:
        return numbers.by_bands(feature.name, "missing", gaps, cases)
    return classes.by_flag(feature.name, "missing", gaps[cases.at], cases)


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
    return (classes if cases.labels else numbers).by_values(feature, cases, glance)
