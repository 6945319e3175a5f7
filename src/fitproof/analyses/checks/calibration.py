"""Can the scores be read as probabilities?"""

from dataclasses import replace

import numpy as np

from fitproof.analyses.checks import check
from fitproof.analyses.evaluation import Evaluation, Row
from fitproof.data.dataset import Model
from fitproof.engine.estimate import Request, estimate
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import percent, quoted
from fitproof.stats.intervals import p_value
from fitproof.stats.metrics.declaration import BINARY, UNBOUNDED, Metric, minority
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums

CODE = "miscalibrated"
_SIGNIFICANCE = 0.02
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
    errors = [evaluation.overall(model.name, "calibration_error") for model in models]
    tested = [(m, e) for m, e in zip(models, errors, strict=True) if e and e["low"] is not None]
    if not tested:
        reason = "too little data" if any(errors) else "there are no probabilities"
        return Evidence.skipped(CODE, reason)
    found = (
        _wrong_rate(evaluation, model, len(tested)) or _wrong_shape(model, error)
        for model, error in tested
    )
    return Evidence.checked(CODE, filter(None, found))


def _wrong_rate(evaluation: Evaluation, model: Model, tests: int) -> Finding | None:
    dataset = replace(evaluation.dataset, models=(model,), baselines=())
    if dataset.task.kind != "binary":
        return None
    gap = estimate(dataset, evaluation.design, Request([_OVERCALL], baselines=False)).row(
        0, named=True
    )
    rate = float(np.average(dataset.target, weights=dataset.mass))
    if gap["error"] is None or abs(gap["value"]) < _RELATIVE_GAP * min(rate, 1 - rate):
        return None
    if p_value(gap["value"], gap["error"], gap["freedom"]) * tests > _SIGNIFICANCE:
        return None
    label = dataset.task.classes[1]
    plain = label.lower() in ("1", "true", "yes")
    what = quoted(dataset.columns.get("target", "positive") if plain else label)
    return Finding(
        CODE,
        "warning",
        f"{quoted(model.name)} predicts {percent(rate + gap['value'])} {what} where "
        f"{percent(rate)} were.",
        "Recalibrate on recent data before you use the scores as probabilities or set a threshold. "
        "Their ranking is unaffected.",
        columns=[model.name],
        evidence={"predicted": rate + gap["value"], "observed": rate},
    )


def _wrong_shape(model: Model, error: Row) -> Finding | None:
    if error["low"] < _CALIBRATION_ERROR:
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
