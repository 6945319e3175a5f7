"""Are predicted numbers too high, or too low, as a rule?"""

import numpy as np

from fitproof.data.dataset import Model
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.significance import p_of
from fitproof.evaluation.checks import check
from fitproof.evaluation.checks.predictions import MIXED_UP, sound_models
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import number, percent, quoted, with_interval

CODE = "biased-predictions"
_SIGNIFICANCE = 0.002
_MATTERS = 0.5  # of the mean absolute error
_MOST_ROWS = 2 / 3  # a model of the median of a skewed outcome is off on average, but not in most
_TOTALS = 1.2  # how many times the other the actual or the predicted total may be
_ADVICE = (
    "Look for a change since training, or a transform that was not undone. If it is meant to "
    "lean that way, say so with --cost, --metric pinball or, for medians, --metric mae."
)


@check
def bias(evaluation: Evaluation) -> Evidence:
    meant = evaluation.metric("value") or evaluation.metric("pinball")  # these may reward a bias
    if meant or not evaluation.metric("bias"):
        return Evidence()
    if not (models := sound_models(evaluation)):
        return Evidence.skipped(CODE, MIXED_UP)
    gaps = [evaluation.overall(model.name, "bias") for model in models]
    if not any(gap and gap["low"] is not None for gap in gaps):
        return Evidence.skipped(CODE, "there is too little data")
    return Evidence.checked(CODE, filter(None, (_finding(evaluation, model) for model in models)))


def _wrong_total(evaluation: Evaluation, model: Model) -> Finding | None:
    """Counts and amounts have large errors at best, so a bias is set against their total."""
    ratio = evaluation.overall(model.name, "actual_to_expected")
    if not ratio or 1 / _TOTALS <= ratio["value"] <= _TOTALS:
        return None
    message = (
        f"The outcomes add up to {with_interval(ratio)} times what {quoted(model.name)} predicts."
    )
    evidence = {key: ratio[key] for key in ("metric", "value", "low", "high")}
    return Finding(CODE, "warning", message, _ADVICE, [model.name], evidence=evidence)


def _finding(evaluation: Evaluation, model: Model) -> Finding | None:
    dataset = evaluation.dataset
    gap, mae = (evaluation.overall(model.name, name) for name in ("bias", "mae"))
    if not (gap and mae and gap["error"] and p_of(gap) * len(dataset.models) <= _SIGNIFICANCE):
        return None
    if evaluation.primary.name.endswith("_deviance") and evaluation.metric("actual_to_expected"):
        return _wrong_total(evaluation, model)
    if abs(gap["value"]) <= _MATTERS * mae["value"]:
        return None
    same_side = (model.prediction - dataset.target) * gap["value"] > 0
    if (share := float(np.average(same_side, weights=dataset.mass))) < _MOST_ROWS:
        return None
    return Finding(
        CODE,
        "warning",
        f"{quoted(model.name)} is too {'high' if gap['value'] > 0 else 'low'} in {percent(share)} "
        f"of rows, and by {number(abs(gap['value']))} on average over all of them.",
        _ADVICE,
        [model.name],
        evidence={key: gap[key] for key in ("value", "low", "high")} | {"share": share},
    )
