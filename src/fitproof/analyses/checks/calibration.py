"""Can the scores be read as probabilities?"""

from dataclasses import replace

import numpy as np

from fitproof.analyses.checks import check
from fitproof.analyses.evaluation import Evaluation, Row
from fitproof.data.dataset import Dataset, Model
from fitproof.engine.design import Design
from fitproof.engine.estimate import Request, estimate
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import percent, quoted
from fitproof.stats.intervals import p_value
from fitproof.stats.metrics.declaration import BINARY, UNBOUNDED, Metric, minority
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums

CODE = "miscalibrated"
_SIGNIFICANCE = 0.01
_RELATIVE_GAP = 0.1  # of the rarer class's rate
_CALIBRATION_ERROR = 0.02


def _excess(rows: Rows) -> Array:
    return rows.score - rows.target


_OVERCALL = Metric("overcall", "", "", BINARY, Sums((_excess,)), range=UNBOUNDED, events=minority)


@check
def calibration(evaluation: Evaluation) -> Evidence:
    if evaluation.dataset.task.kind == "regression":
        return Evidence()
    models = [model for model in evaluation.dataset.models if model.probabilistic]
    if not models:
        return Evidence.skipped(CODE, "there are no probabilities")
    errors = [evaluation.overall(model.name, "calibration_error") for model in models]
    findings = [
        found
        for model, error in zip(models, errors, strict=True)
        if (found := _wrong_rate(evaluation, model, len(models)) or _wrong_shape(model, error))
    ]
    if not findings and not any(error and error["low"] is not None for error in errors):
        return Evidence.skipped(CODE, "there is too little data")
    rates = [finding.message for finding in findings if finding.severity == "info"]
    return Evidence.checked(CODE, findings) + Evidence(sentences=rates)


def _wrong_rate(evaluation: Evaluation, model: Model, tests: int) -> Finding | None:
    """A gap in this data is worth knowing, and one that would hold at other times a warning."""
    dataset, design = replace(evaluation.dataset, models=(model,), baselines=()), evaluation.design
    if dataset.task.kind != "binary" or model.score is None:
        return None
    predicted, observed = (
        float(np.average(values, weights=dataset.mass)) for values in (model.score, dataset.target)
    )
    if abs(predicted - observed) < _RELATIVE_GAP * min(observed, 1 - observed):
        return None
    if _chance(dataset, replace(design, dependence=None)) * tests > _SIGNIFICANCE:
        return None
    lasting = design.dependence is None or _chance(dataset, design) * tests <= _SIGNIFICANCE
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


def _chance(dataset: Dataset, design: Design) -> float:
    gap = estimate(dataset, design, Request([_OVERCALL], baselines=False)).row(0, named=True)
    return 1.0 if gap["low"] is None else float(p_value(gap["value"], gap["error"], gap["freedom"]))


def _wrong_shape(model: Model, error: Row | None) -> Finding | None:
    if error is None or (error["low"] or 0) < _CALIBRATION_ERROR:
        return None
    return Finding(
        CODE,
        "warning",
        f"The probabilities of {quoted(model.name)} miss the observed rates by "
        f"{100 * error['value']:.1f} points on average, and by at least {100 * error['low']:.1f} "
        "beyond chance.",
        "See the calibration chart, and recalibrate before you use the scores as probabilities.",
        columns=[model.name],
        evidence={key: error[key] for key in ("value", "low", "high")},
    )
