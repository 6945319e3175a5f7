"""Choose and fit the way of estimating without labels, and apply it to one period."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from fitproof.analyses.drift.columns import Column
from fitproof.analyses.monitoring.estimators import outcomes, reweighting
from fitproof.analyses.monitoring.estimators.expectation import (
    Expectation,
    Inputs,
    expected_values,
    realised_values,
)
from fitproof.analyses.monitoring.estimators.learner import Recipe
from fitproof.analyses.monitoring.estimators.slicing import apply_slices
from fitproof.analyses.monitoring.options import Monitoring
from fitproof.analyses.monitoring.summaries.summary import Check, Forecast
from fitproof.analyses.monitoring.summaries.watch import Watched, is_ordered
from fitproof.data.dataset import Dataset
from fitproof.errors import InputError
from fitproof.stats.arrays import sample_rows
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array

Estimator: TypeAlias = outcomes.ClassModel | outcomes.LossModel | reweighting.Reweighting

_MOST_CELLS = 4_000_000  # rows x options x scores, for one period


def check_method(options: Monitoring, dataset: Dataset) -> None:
    method, regression = options.method, dataset.task.kind == "regression"
    if method == "cbpe" and (regression or dataset.models[0].score is None):
        fix = "Use --method dle or auto" if regression else "Add scores, or use --method auto"
        raise InputError(f"--method cbpe needs a classifier's scores. {fix}.")
    if method == "dle" and not regression:
        raise InputError("--method dle is for regression. Use --method cbpe or auto.")
    if (method == "mandoline") != bool(options.slice):
        raise InputError("--method mandoline and --slice go together. Give both, or neither.")
    if options.weigh_by and method != "weighting":
        raise InputError("--weigh-by applies only to --method weighting. Add that.")
    noise = options.slice_noise
    if noise and (len(noise) not in (1, len(options.slice)) or not options.slice):
        raise InputError("--slice-noise takes one rate, or one for each --slice.")
    if not all(0 <= rate < 0.5 for rate in noise):
        raise InputError("--slice-noise takes rates from 0 to under 0.5. At 0.5 a slice is a coin.")


def segment_names(dataset: Dataset, by: Sequence[str]) -> tuple[list[str], Array]:
    """The crossed segments of --by, and each row's."""
    if absent := [name for name in by if name not in dataset.segments]:
        raise InputError(f'Weighting needs the column "{absent[0]}" in {dataset.name}. Add it.')
    groups = [dataset.segments[name] for name in by]
    crossed, codes = np.unique([own.codes for own in groups], axis=1, return_inverse=True)
    names = [[g.labels[code] for g, code in zip(groups, at, strict=True)] for at in crossed.T]
    return ["\x1f".join(name) for name in names], codes.ravel()


def gather_inputs(
    watched: Watched, codes: Array, options: Monitoring, segments: list[str], by: Sequence[str]
) -> Inputs:
    """`segments` are the reference's; any other becomes one more."""
    dataset = watched.dataset
    tags: Array = np.empty((0, len(dataset)), np.int16)
    if options.slice:
        frame = watched.frames["prediction"].with_columns(dataset.features)
        tags = apply_slices(options.slice, frame)
    elif segments:
        names, own = segment_names(dataset, by)
        places = {name: at for at, name in enumerate(segments)}
        tags = np.array([places.get(name, len(segments)) for name in names], np.int32)[own][None]
    copies = np.ones(len(dataset), np.int8) if dataset.count is None else dataset.count
    return Inputs(dataset.rows(dataset.models[0]), copies, codes, tags)


def fit_estimator(
    sample: Inputs,
    folds: Array,
    columns: list[Column],
    usable: Array,
    probabilistic: bool,
    options: Monitoring,
    seed: int,
) -> tuple[Estimator, Array]:
    """The estimator, and what it makes of each reference row without having seen its label."""
    method, ordered = options.method or "auto", is_ordered(columns)
    if method in ("auto", "cbpe", "dle"):
        recipe = Recipe(ordered, usable, method == "auto", method != "cbpe", seed)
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


def forecast(
    estimator: Estimator,
    metrics: Sequence[Metric],
    inputs: Inputs,
    labelled: Array,
    outside: Array,
    learnt: Array | None = None,
    allowed: Array | None = None,
) -> Forecast:
    """One period. A backtest says what was `learnt` without it, and which rows are `allowed`."""
    classes = len(inputs.rows.task.classes)
    most = _MOST_CELLS // (min(classes, outcomes.MOST_OPTIONS) * max(classes, 10) or 100)

    def bounded(chosen: Array) -> Array:
        return (rows := np.flatnonzero(chosen))[sample_rows(len(rows), most)]

    def expect(rows: Array) -> Expectation:
        own = inputs if len(rows) == len(inputs) else inputs.take(rows)
        said = estimator.predict(own) if learnt is None else learnt[:, rows]
        if isinstance(estimator, reweighting.Reweighting):
            return estimator.expect(own, said, allowed)
        return estimator.expect(own, said)

    whole = expect(bounded(np.ones(len(inputs), bool)))
    (expected, noise), check = expected_values(metrics, whole), None
    if labelled.any():
        rows = bounded(labelled)
        part = whole if labelled.all() else expect(rows)
        on_labelled = expected if part is whole else expected_values(metrics, part)[0]
        realised = realised_values(metrics, inputs.rows.take(rows))
        inside = (float(realised[0]), float(on_labelled[0]))
        if outside[rows].mean() > 0.005 and len(rows := rows[~outside[rows]]):
            inside = (
                float(realised_values(metrics[:1], inputs.rows.take(rows))[0]),
                float(expected_values(metrics[:1], expect(rows))[0][0]),
            )
        elif not len(rows):
            inside = (np.nan, np.nan)
        check = Check(realised, on_labelled, part.effective_rows, inside)
    return Forecast(
        expected, noise, whole.effective_rows, check, whole.reference_rows, whole.unmatched
    )
