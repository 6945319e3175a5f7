"""Does the model beat what needs no model?"""

import numpy as np

from fitproof.engine.diagnostics import diagnostics_of, reads_all_rows
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import Standing, in_sentence, standing
from fitproof.evaluation.caveats import leaves_you
from fitproof.evaluation.checks import check
from fitproof.evaluation.verdict import BELOW, NOT_ABOVE
from fitproof.options import mention_command
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import quoted


@check
@reads_all_rows
def against_baselines(evaluation: Evaluation) -> Evidence:
    judged = dict.fromkeys([evaluation.primary, *map(evaluation.metric, ("value", "log_loss"))])
    standings = [
        each
        for model in evaluation.dataset.models
        for metric in judged
        if metric and (each := standing(evaluation, model.name, metric))
    ]
    dataset = evaluation.dataset
    if not standings or (dataset.outcome is not None and not np.ptp(dataset.target)):
        reason = f"{evaluation.primary.name} cannot be compared with a baseline on this data"
        return Evidence.skipped(NOT_ABOVE, reason)
    findings = [_finding(each, evaluation) for each in standings if each.outcome != "better"]
    evidence = Evidence()
    for code in (BELOW, NOT_ABOVE):
        evidence += Evidence.checked(code, (f for f in findings if f.code == code))
    return evidence


def _finding(standing: Standing, evaluation: Evaluation) -> Finding:
    dataset, metric, worse = evaluation.dataset, standing.metric, standing.outcome == "worse"
    model = next(model for model in dataset.models if model.name == standing.own["model"])
    aside = metric.needs == "probability" and metric is not evaluation.primary
    leads = aside and metric.advantage(standing.gap["value"]) > 0  # which is no sign of a fault
    if leads:
        advice = "More data would show whether its lead is real."
    elif metric.one_sided:
        advice = f"{metric.title} alone is easy to win without a model. Judge on f1, mae or value."
    elif aside:
        advice = "Recalibrate its scores on recent data before you use them as probabilities."
    elif remedy := diagnostics_of(dataset).remedy(evaluation, model, metric):
        advice = remedy
    elif worse and any(standing.gap["against"] == given.name for given in dataset.baselines):
        advice = f"Keep the baseline. {mention_command('compare')} shows where the two differ."
    elif worse:
        advice = "Do not use it, and check that each prediction is beside its own outcome."
    else:
        advice = "Evaluate on more data, or improve the model, before you rely on it."
    verb = "is worse than" if worse else "is not shown to beat"
    fault = f"{verb} {standing.rival_name} on {in_sentence(metric)}"
    if metric.payoff is not None and standing.gap["value"] < 0:
        fault = f"{'loses' if worse else 'seems to lose'} money: it {leaves_you(standing, dataset)}"
    gap = {key: standing.gap[key] for key in ("metric", "against", "value", "low", "high")}
    grave = worse and metric is evaluation.primary
    return Finding(
        BELOW if worse else NOT_ABOVE,
        "info" if leads else "error" if grave else "warning",
        standing.sentence,
        advice,
        columns=[model.name],
        evidence=gap | {"aside": True} if aside else gap,
        headline=f"{quoted(model.name)} {fault}. {advice}",
    )
