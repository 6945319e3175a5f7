"""The few sentences that an evaluation opens with."""

from fitproof.engine.diagnostics import corrected, diagnostics_of
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence, standing
from fitproof.results.findings import Evidence
from fitproof.results.phrases import counted, figures, quoted, with_interval
from fitproof.results.result import Verdict


def evaluation_verdict(evaluation: Evaluation, evidence: Evidence) -> Verdict:
    """The verdict on an evaluation, as its task words it."""
    usual = _against_baselines(corrected(evaluation), evidence)
    return diagnostics_of(evaluation.dataset).verdict(evaluation, evidence, usual, comparing=False)


def _against_baselines(evaluation: Evaluation, evidence: Evidence) -> Verdict:
    """Judge the best of the models, and let the findings qualify the judgement."""
    metric = evaluation.primary
    standings = [standing(evaluation, model.name, metric) for model in evaluation.dataset.models]
    sentences = [*main_numbers(evaluation, explained=True), *evidence.sentences]
    errors = [f for f in evidence.findings if f.severity == "error" and f.code != "below-baseline"]
    if errors:
        return Verdict("bad", "Do not trust these numbers yet.", [errors[0].message, *sentences])
    best = max(
        filter(None, standings), key=lambda s: metric.advantage(s.own["value"]), default=None
    )
    if best is None and metric.directed and _lacks_baselines(evaluation):
        headline = f"There is no baseline to judge {in_sentence(metric)} against."
        return Verdict("unsure", headline, sentences)
    if best is None:
        return Verdict(
            "unsure", f"This data cannot judge a model on {in_sentence(metric)}.", sentences
        )
    name = quoted(best.own["model"])
    if best.outcome == "worse":
        return Verdict("bad", f"{name} is worse than {best.rival_name}.", sentences)
    if best.gap["low"] is None and (lead := metric.advantage(best.gap["value"])):
        looks = f"{name} looks {'better' if lead > 0 else 'worse'} than {best.rival_name}"
        return Verdict("unsure", f"{looks}, but there is too little data to be sure.", sentences)
    if best.outcome == "unclear":
        return Verdict("unsure", f"{name} is not shown to beat {best.rival_name}.", sentences)
    sentences += diagnostics_of(evaluation.dataset).remarks_on_lead(evaluation)
    beats = f"{name} beats {best.rival_name}"
    others = [model.name for model in evaluation.dataset.models if model.name != best.own["model"]]
    raised = [f for f in evidence.findings if f.severity != "info"]
    subjects = [f.evidence.get("model") or next(iter(f.columns), None) for f in raised]
    if warnings := sum(subject not in others for subject in subjects):
        need = f"{counted(warnings, 'finding')} {'needs' if warnings == 1 else 'need'} a look"
        return Verdict("unsure", f"{beats}, but {need}.", sentences)
    clear = "only other models raised" if raised else "no check raised"
    return Verdict("good", f"{beats}, and {clear} a warning.", sentences, claim=f"{beats}.")


def main_numbers(evaluation: Evaluation, explained: bool = False) -> list[str]:
    """For each model, its primary metric beside the best baseline's."""
    evaluation = corrected(evaluation)
    metric, models = evaluation.primary, evaluation.dataset.models
    sentences = []
    for model in models[:5]:
        estimate = evaluation.overall(model.name, metric.name)
        whose = f" of {quoted(model.name)}" if len(models) > 1 else ""
        if estimate is None:
            sentences.append(f"{metric.title}{whose} is undefined: {metric.undefined}.")
            continue
        against = standing(evaluation, model.name, metric)
        beside = (
            f", against {figures(against.rival)[0]} for {against.rival_name}" if against else ""
        )
        meaning = f", {metric.about}," if explained and metric.about and not sentences else ""
        sentences.append(f"{metric.title}{whose}{meaning} is {with_interval(estimate)}{beside}.")
    return sentences


def _lacks_baselines(evaluation: Evaluation) -> bool:
    return set(evaluation.estimates["model"]) <= {model.name for model in evaluation.dataset.models}
