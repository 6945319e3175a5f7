"""Does the model beat what needs no model?"""

from collections.abc import Iterator

from fitproof.analyses.checks import check
from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.standing import Standing, standing
from fitproof.results.findings import Evidence, Finding, Severity
from fitproof.results.phrases import percent, quoted
from fitproof.stats.metrics import Metric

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
    if not standings:
        reason = f"{evaluation.primary.name} cannot be compared with a baseline on this data"
        return Evidence.skipped("not-above-baseline", reason)
    findings = [
        _finding(each, evaluation.primary) for each in standings if each.outcome != "better"
    ]
    evidence = Evidence()
    for code in ("below-baseline", "not-above-baseline"):
        evidence += Evidence.checked(code, (found for found in findings if found.code == code))
    return evidence


@check
def misleading_accuracy(evaluation: Evaluation) -> Evidence:
    if not evaluation.metric("accuracy"):
        return Evidence()
    return Evidence.checked("unbalanced-classes", _flattered(evaluation))


def _finding(standing: Standing, primary: Metric) -> Finding:
    metric, worse = standing.metric, standing.outcome == "worse"
    if metric.one_sided:
        advice = f"{metric.title} alone is easy to win without a model. Judge on f1, mae or value."
    elif metric.needs == "probability" and metric is not primary:
        advice = (
            "Do not use its scores as probabilities until they are recalibrated on recent data."
        )
    elif worse:
        advice = "Check the roles, the positive class and the threshold before you use this model."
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
        if not (own and majority) or majority["value"] < _UNBALANCED:
            continue
        if 1 - own["value"] >= (1 - majority["value"]) / 2:
            yield Finding(
                "unbalanced-classes",
                "warning" if evaluation.primary.name == "accuracy" else "info",
                f"Accuracy misleads here: {quoted(model.name)} is right on {percent(own['value'])} "
                f"of rows, and always naming the largest class is right on "
                f"{percent(majority['value'])}.",
                "Read balanced accuracy, or precision and recall, instead.",
                columns=[model.name],
                evidence={"accuracy": own["value"], "majority": majority["value"]},
            )
