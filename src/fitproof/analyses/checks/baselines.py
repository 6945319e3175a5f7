"""Does the model beat what needs no model?"""

from collections.abc import Iterator

import numpy as np

from fitproof.analyses.checks import check
from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.standing import Standing, standing
from fitproof.results.findings import Evidence, Finding, Severity
from fitproof.results.phrases import percent, quoted

_UNBALANCED = 0.7


@check
def against_baselines(evaluation: Evaluation) -> Evidence:
    judged = {evaluation.primary, evaluation.metric("log_loss"), evaluation.metric("value")}
    standings = [
        found
        for model in evaluation.dataset.models
        for metric in evaluation.metrics
        if metric in judged and (found := standing(evaluation, model.name, metric))
    ]
    if not standings or not np.ptp(evaluation.dataset.target):
        reason = f"{evaluation.primary.name} cannot be compared with a baseline on this data"
        return Evidence.skipped("not-above-baseline", reason)
    findings = [_finding(each, evaluation) for each in standings if each.outcome != "better"]
    evidence = Evidence()
    for code in ("below-baseline", "not-above-baseline"):
        evidence += Evidence.checked(code, (found for found in findings if found.code == code))
    return evidence


@check
def misleading_accuracy(evaluation: Evaluation) -> Evidence:
    if not evaluation.metric("accuracy"):
        return Evidence()
    return Evidence.checked("unbalanced-classes", _flattered(evaluation))


def _finding(standing: Standing, evaluation: Evaluation) -> Finding:
    metric, primary, worse = standing.metric, evaluation.primary, standing.outcome == "worse"
    if metric.one_sided:
        advice = f"{metric.title} alone is easy to win without a model. Judge on f1, mae or value."
    elif metric.needs == "probability" and metric is not primary:
        advice = (
            "Do not use its scores as probabilities until they are recalibrated on recent data."
        )
    elif metric.needs == "prediction" and _is_untuned(evaluation, standing.own["model"]):
        advice = (
            f"That is at the default threshold. Give --threshold the one that --tune {metric.name} "
            "recommends."
        )
    elif worse and any(standing.gap["against"] == own.name for own in evaluation.dataset.baselines):
        advice = "Keep the baseline. `fitproof compare` with --by shows where the two differ."
    elif worse:
        advice = "Check that these are the right predictions, each beside its own outcome."
    else:
        advice = "Evaluate on more data, or improve the model, before you rely on it."
    severity: Severity = "error" if worse and metric is primary else "warning"
    return Finding(
        "below-baseline" if worse else "not-above-baseline",
        severity,
        standing.sentence,
        advice,
        columns=[standing.gap["model"]],
        evidence={key: standing.gap[key] for key in ("metric", "against", "value", "low", "high")},
    )


def _flattered(evaluation: Evaluation) -> Iterator[Finding]:
    """Accuracy flatters where one class gives most of it, and the model little of the rest."""
    majority = evaluation.overall("majority class", "accuracy")
    for model in evaluation.dataset.models:
        own = evaluation.overall(model.name, "accuracy")
        if not (own and majority) or not _UNBALANCED <= majority["value"] < 1:
            continue
        if 1 - own["value"] >= (1 - majority["value"]) / 2:
            yield Finding(
                "unbalanced-classes",
                "warning" if evaluation.primary.name == "accuracy" else "info",
                f"Accuracy misleads here: {quoted(model.name)} is right on {percent(own['value'])} "
                f"of rows, and always naming the largest class is right on "
                f"{percent(majority['value'])}.{_missed(evaluation, model.name)}",
                "Read balanced accuracy, or precision and recall, instead."
                + " --tune f1 recommends a threshold." * _is_untuned(evaluation, model.name),
                columns=[model.name],
                evidence={"accuracy": own["value"], "majority": majority["value"]},
            )


def _missed(evaluation: Evaluation, model: str) -> str:
    recall = evaluation.overall(model, "recall")
    if not recall or recall["value"] >= 0.5:
        return ""
    return f" It misses {percent(1 - recall['value'])} of the positive rows."


def _is_untuned(evaluation: Evaluation, name: str) -> bool:
    """Whether a model's labels are its scores cut at the default threshold."""
    return any(m.name == name and m.threshold == 0.5 for m in evaluation.dataset.models)
