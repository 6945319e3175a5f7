"""Choose and fit the way of estimating without labels."""

from typing import TypeAlias

import numpy as np

from fitproof.drift.columns import Column
from fitproof.monitoring.estimators import outcomes
from fitproof.monitoring.options import Monitoring
from fitproof.stats.rows import Array
from fitproof.unlabelled import reweighting
from fitproof.unlabelled.expectation import Inputs
from fitproof.unlabelled.learner import Recipe

Estimator: TypeAlias = outcomes.ClassModel | outcomes.LossModel | reweighting.Reweighting


def fit_estimator(
    sample: Inputs,
    folds: Array,
    columns: list[Column],
    usable: Array,
    probabilistic: bool,
    options: Monitoring,
) -> tuple[Estimator, Array]:
    """The estimator, and what it makes of each reference row without having seen its label."""
    method = options.method or "auto"
    ordered = np.array([column.edges is not None for column in columns])
    if method in ("auto", "cbpe", "dle"):
        recipe = Recipe(ordered, usable, method == "auto", method != "cbpe", options.seed)
        if sample.rows.task.kind == "regression":
            return outcomes.fit_losses(sample, folds, recipe)
        return outcomes.fit_classes(sample, folds, probabilistic, recipe)
    if options.weigh_by == "density":
        weigher = reweighting.by_density_ratio(sample, ordered, usable)
    elif len(sample.tags):
        noise = np.resize(options.slice_noise, len(options.slice) * bool(options.slice_noise))
        weigher = reweighting.Reweighting(sample, noise=noise.tolist())
    else:
        weigher = reweighting.by_found_segments(sample, ordered, usable)
    return weigher, weigher.predict(sample)
