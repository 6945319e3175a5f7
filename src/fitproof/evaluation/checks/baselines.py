"""Does the model beat what needs no model?"""

import numpy as np

from fitproof.engine.diagnostics import reads_all_rows
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import Standing, standing
from fitproof.evaluation.checks import check
from fitproof.evaluation.outcome import OutcomeColumn
from fitproof.options import mention, mention_command
from fitproof.results.findings import Evidence, Finding, Severity


@check
@reads_all_rows
def against_baselines(evaluation: Evaluation) -> Evidence:
    judged = {evaluation.primary, evaluation.metric("log_loss"), evaluation.metric("value")}
    standings = [
        each
        for model in evaluation.dataset.models
        for metric in evaluation.metrics
        if metric in judged and (each := standing(evaluation, model.name, metric))
    ]
    outcome = OutcomeColumn.of(evaluation.dataset)
    if not standings or (outcome and not np.ptp(outcome.values)):
        reason = f"{evaluation.primary.name} cannot be compared with a baseline on this data"
        return Evidence.skipped("not-above-baseline", reason)
    findings = [_finding(each, evaluation) for each in standings if each.outcome != "better"]
    evidence = Evidence()
    for code in ("below-baseline", "not-above-baseline"):
        evidence += Evidence.checked(code, (f for f in findings if f.code == code))
    return evidence


def _finding(standing: Standing, evaluation: Evaluation) -> Finding:
    metric, primary, worse = standing.metric, evaluation.primary, standing.outcome == "worse"
    models = evaluation.dataset.models
    untuned = any(m.name == standing.own["model"] and m.threshold == 0.5 for m in models)
    aside = metric.needs == "probability" and metric is not primary
    leads = aside and metric.advantage(standing.gap["value"]) > 0  # which is no sign of a fault
    if leads:
        advice = "More data would show whether its lead is real."
    elif metric.one_sided:
        advice = f"{metric.title} alone is easy to win without a model. Judge on f1, mae or value."
    elif aside:
        advice = (
            "Do not use its scores as probabilities until they are recalibrated on recent data."
        )
    elif metric.needs == "prediction" and untuned:
        advice = (
            f"That is at the default threshold. Give {mention('threshold')} the one that "
            f"{mention('tune', metric.name)} recommends."
        )
    elif worse and any(
        standing.gap["against"] == given.name for given in evaluation.dataset.baselines
    ):
        advice = (
            f"Keep the baseline. {mention_command('compare')} with {mention('by')} shows where the "
            "two differ."
        )
    elif worse:
        advice = "Check that these are the right predictions, each beside its own outcome."
    else:
        advice = "Evaluate on more data, or improve the model, before you rely on it."
    severity: Severity = "info" if leads else "error" if worse and metric is primary else "warning"
    return Finding(
        "below-baseline" if worse else "not-above-baseline",
        severity,
        standing.sentence,
        advice,
        columns=[standing.gap["model"]],
        evidence={key: standing.gap[key] for key in ("metric", "against", "value", "low", "high")},
    )
