"""Can the scores be read as probabilities?"""

from dataclasses import replace

import numpy as np

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.design import Design
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.losses import class_chances
from fitproof.engine.means import means
from fitproof.engine.significance import least_error, p_of
from fitproof.evaluation.checks import check
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import percent, quoted
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array, Groups, take

CODE = "miscalibrated"
_SIGNIFICANCE = 0.01
_RELATIVE_GAP = 0.1  # of the rarer class's rate
_CALIBRATION_ERROR = 0.02
_ENOUGH = 20_000  # rows to tell which way it leans


@check
def calibration(evaluation: Evaluation) -> Evidence:
    dataset = evaluation.dataset
    if dataset.task.kind == "regression":
        return Evidence()
    models = [model for model in dataset.models if model.probabilistic]
    if not models:
        return Evidence.skipped(CODE, "there are no probabilities")
    tests = len(models)
    errors = [evaluation.overall(model.name, "calibration_error") for model in models]
    findings = [
        found
        for model, error in zip(models, errors, strict=True)
        if (found := _wrong_rate(evaluation, model, tests) or _wrong_shape(dataset, model, error))
    ]
    if not findings and not any(error and error["low"] is not None for error in errors):
        return Evidence.skipped(CODE, "there is too little data")
    rates = [finding.message for finding in findings if finding.severity == "info"]
    return Evidence.checked(CODE, findings) + Evidence(sentences=rates)


def _wrong_rate(evaluation: Evaluation, model: Model, tests: int) -> Finding | None:
    """A gap in this data is worth knowing, and one that would hold at other times a warning."""
    dataset, design = evaluation.dataset, evaluation.design
    if dataset.task.kind != "binary" or model.score is None:
        return None
    predicted, observed = (
        float(np.average(values, weights=dataset.mass)) for values in (model.score, dataset.target)
    )
    if abs(predicted - observed) < _RELATIVE_GAP * min(observed, 1 - observed):
        return None
    level = _SIGNIFICANCE / tests
    if _p_of_gap(dataset, replace(design, dependence=None), model.score) > level:
        return None
    lasting = not design.dependence or _p_of_gap(dataset, design, model.score) <= level
    label = dataset.task.classes[1]
    plain = label.lower() in ("1", "true", "yes")
    what = quoted(dataset.columns.get("target", "positive") if plain else label)
    return Finding(
        CODE,
        "warning" if lasting else "info",
        f"{quoted(model.name)} predicts {percent(predicted)} {what} where {percent(observed)} "
        "were.",
        "Recalibrate on recent data before you use the scores as probabilities or set a threshold."
        + ("" if lasting else " An unusual stretch of time could explain the gap."),
        columns=[model.name],
        evidence={"predicted": predicted, "observed": observed},
    )


def _p_of_gap(dataset: Dataset, design: Design, score: Array) -> float:
    gap = means(dataset, design, {"gap": score - dataset.target}).row(0, named=True)
    if gap["error"] is None:
        return 1.0
    (least,) = least_error(dataset, score, Groups.whole(len(dataset)))
    return p_of(gap | {"error": max(gap["error"], least)})


def _wrong_shape(dataset: Dataset, model: Model, error: Row | None) -> Finding | None:
    if error is None or (error["low"] or 0) < _CALIBRATION_ERROR:
        return None
    assert model.score is not None
    few = sample_rows(len(dataset), _ENOUGH)
    chances = class_chances(model.score[few])
    boast = chances.max(0) - (chances.argmax(0) == dataset.target[few])
    lean = np.average(boast, weights=take(dataset.mass, few)) / error["value"]
    how = "too sure of itself" if lean > 0.5 else "too cautious" if lean < -0.5 else "miscalibrated"
    return Finding(
        CODE,
        "warning",
        f"{quoted(model.name)} is {how}: its probabilities miss the observed rates by "
        f"{100 * error['value']:.1f} points on average.",
        "See the calibration chart, and recalibrate before you use the scores as probabilities.",
        columns=[model.name],
        evidence={key: error[key] for key in ("value", "low", "high")},
    )
