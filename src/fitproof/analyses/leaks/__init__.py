"""Features that give the target away: each settles it, or is settled by it, all but exactly."""

from dataclasses import replace

import numpy as np

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.features import Feature, Features, bin_features, binned_features
from fitproof.analyses.leaks.classes import in_flag, separates
from fitproof.analyses.leaks.numbers import groups_numbers, in_bands, tracks
from fitproof.analyses.leaks.sample import FEWEST_ROWS, Leak, Sample
from fitproof.data.dataset import Dataset
from fitproof.data.table import label_key

__all__ = ["Leak", "find_leaks", "leaking_columns"]


def leaking_columns(evaluation: Evaluation) -> dict[str, Leak]:
    """Call it through `evaluation.once`."""
    return find_leaks(evaluation.dataset, evaluation.once(binned_features))


def find_leaks(dataset: Dataset, features: Features | None = None) -> dict[str, Leak]:
    """The leaks by column, going by the rows that have an outcome."""
    features = features or bin_features(dataset)
    rows = np.arange(len(dataset))[features.rows]
    sample = Sample(dataset, rows, np.arange(len(rows)))
    sample = sample.where(dataset.labelled[rows])
    if len(sample) < FEWEST_ROWS:
        return {}
    found = (
        _in_gaps(feature, sample) or _in_values(feature, sample, features.left_out.get(name))
        for name, feature in features.every.items()
    )
    return {leak.column: leak for leak in found if leak}


def _in_gaps(feature: Feature, sample: Sample) -> Leak | None:
    if feature.missing is None:
        return None
    gaps = (feature.codes == feature.missing).view(np.uint8)
    if sample.regression:
        return in_bands(feature.name, "missing", gaps, sample)
    return in_flag(feature.name, "missing", gaps[sample.at], sample)


def _in_values(feature: Feature, sample: Sample, fault: str | None) -> Leak | None:
    if fault == "id" and (not feature.ordered or (np.diff(feature.values) >= 0).all()):
        return None
    glance = sample.glance
    if feature.missing is not None:  # judge it where it is there
        known = feature.known
        sample, glance = (rows.where(known[rows.at]) for rows in (sample, glance))
    if len(sample) < FEWEST_ROWS or len(feature.distinct) < 2:
        return None
    glance = glance if len(glance) >= FEWEST_ROWS else sample.glance
    if sample.regression:
        return tracks(feature, sample, glance) or groups_numbers(feature, sample)
    if (leak := separates(feature, sample, glance)) is None:
        return None
    names = [label_key(name) for name in sample.dataset.task.classes]
    labels = np.array([label_key(label) for label in feature.labels])
    same = labels[feature.codes[sample.at]] == np.array(names)[sample.target]
    return replace(leak, form="copy") if same.all() else leak
