"""The line and the few sentences that an evaluation opens with."""

import re
from collections.abc import Collection, Iterable

from fitproof.engine.diagnostics import corrected, diagnostics_of
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.standing import in_sentence, standing
from fitproof.engine.subjects import supports
from fitproof.evaluation.caveats import leaves_you
from fitproof.results.findings import SEVERITIES, Evidence, Finding
from fitproof.results.phrases import figures, quoted, with_interval
from fitproof.results.result import Tone, Verdict
from fitproof.stats.metrics import Metric

BELOW, NOT_ABOVE = "below-baseline", "not-above-baseline"
_DOUBTS = ("groups-not-judged", "no-clear-winner", "target-shift", "dependent-rows", "heavy-tails")
# Harm done, then numbers that flatter, then (None) all other faults, and last mere doubts.
_BY_HARM = (
    *("disparity", "disparity-grew", "predictions-equal-target", "leakage", "train-test-overlap"),
    *("train-after-test", "worse-on-other-metrics", None, "weak-slice", "worse-than-linear"),
    *_DOUBTS,
)
_LONGEST_HEADLINE = 190  # characters


def evaluation_verdict(evaluation: Evaluation, evidence: Evidence) -> Verdict:
    """Judge the best of the models as its task words that, and lead with its worst finding."""
    dataset, metric, judged = evaluation.dataset, deciding_metric(evaluation), corrected(evaluation)
    standings = filter(None, (standing(judged, model.name, metric) for model in dataset.models))
    best = max(standings, key=lambda each: metric.advantage(each.own["value"]), default=None)
    sentences = [*main_numbers(evaluation, explained=True), *evidence.sentences]
    others = {model.name for model in dataset.models if best and model.name != best.own["model"]}
    if best is None:
        alone = metric.directed and not judged.estimates["against"].count()
        why = "There is no baseline to judge" if alone else "This data cannot judge"
        usual = Verdict("unsure", f"{why} a model on {in_sentence(metric)}.", sentences)
    elif best.outcome == "better":
        name, beats = quoted(best.own["model"]), f"beats {best.rival_name}"
        gain = beats if metric.payoff is None else leaves_you(best, dataset)
        clear = "only other models" if worst_finding(evidence.findings) else "no check"
        sentences += diagnostics_of(dataset).remarks_on_lead(judged)
        headline = f"{name} {gain}, and {clear} raised a warning."
        usual = Verdict("good", headline, sentences, claim=f"{name} {beats}.")
    else:
        tone: Tone = "bad" if best.outcome == "worse" else "unsure"
        verb = "is worse than" if best.outcome == "worse" else "is not shown to beat"
        usual = Verdict(tone, f"{quoted(best.own['model'])} {verb} {best.rival_name}.", sentences)
    verdict = diagnostics_of(dataset).verdict(evaluation, evidence, usual, comparing=False)
    return led_by(worst_finding(evidence.findings, others), verdict)


def deciding_metric(evaluation: Evaluation) -> Metric:
    """Where costs are given they decide, unless the user chose a metric or its margin."""
    dataset, options, money = evaluation.dataset, evaluation.options, evaluation.metric("value")
    if not money or options.metric or options.margin is not None:
        return evaluation.primary
    everyone = all(supports(model, money) for model in dataset.models + dataset.baselines)
    return money if everyone else evaluation.primary


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """By severity, then faults of the numbers, a model that is no use, and the rest by harm."""

    def rank(finding: Finding) -> tuple[int, bool, bool, int]:
        harm = _BY_HARM.index(finding.code if finding.code in _BY_HARM else None)
        severity = SEVERITIES.index(finding.severity)
        return severity, not _discredits(finding), not _has_no_lead(finding), harm

    return sorted(findings, key=rank)


def worst_finding(findings: Iterable[Finding], beaten: Collection[str] = ()) -> Finding | None:
    """The worst warning or error, unless it only concerns a model that was `beaten` anyway."""
    for finding in worst_first(f for f in findings if f.severity != "info"):
        subject = finding.evidence.get("model") or next(iter(finding.columns), None)
        if subject not in beaten or _discredits(finding):
            return finding
    return None


def headline_of(finding: Finding) -> str:
    both = f"{finding.message} {finding.advice}"
    return finding.headline or (both if len(both) <= _LONGEST_HEADLINE else finding.message)


def led_by(worst: Finding | None, verdict: Verdict, answer_first: bool = False) -> Verdict:
    """The verdict with a finding as its headline, or as its catch if the answer matters more."""
    if worst is None:
        return verdict
    answer, line = verdict.claim or verdict.headline, headline_of(worst)
    sentences = verdict.sentences
    if _discredits(worst):
        return Verdict("bad", line, ["Do not trust these numbers yet.", *sentences])
    tone: Tone = "bad" if worst.severity == "error" or verdict.tone == "bad" else "unsure"
    if answer_first or worst.code in _DOUBTS or (verdict.tone == "bad" and worst.code != BELOW):
        if verdict.tone in ("good", "neutral"):
            line = f"But {line if line[1].isupper() else line[0].lower() + line[1:]}"
        return Verdict(tone, f"{answer} {line}", sentences)
    said = verdict.tone != "good" and _has_no_lead(worst)
    return Verdict(tone, line, sentences if said else [answer, *sentences])


def _discredits(finding: Finding) -> bool:
    """Whether it is the numbers that are at fault, and not the model."""
    return finding.severity == "error" and finding.code != BELOW


def _has_no_lead(finding: Finding) -> bool:
    """Whether a baseline does as well on the primary metric or on money."""
    return finding.code in (BELOW, NOT_ABOVE) and not finding.evidence.get("aside")


def main_numbers(evaluation: Evaluation, explained: bool = False) -> list[str]:
    """For each model, its primary metric beside the best baseline's."""
    evaluation = corrected(evaluation)
    dataset, metric, about = evaluation.dataset, evaluation.primary, evaluation.primary.about
    if dataset.task.has_positive:
        names = dict(zip(("negative", "positive"), map(quoted, dataset.class_names), strict=True))
        about = re.sub(r"\b(negative|positive)\b", lambda word: names[word[0]], about)
    sentences = []
    for model in dataset.models[:5]:
        estimate = evaluation.overall(model.name, metric.name)
        whose = f" of {quoted(model.name)}" if len(dataset.models) > 1 else ""
        if estimate is None:
            sentences.append(f"{metric.title}{whose} is undefined: {metric.undefined}.")
            continue
        against = standing(evaluation, model.name, metric)
        beside = (
            f", against {figures(against.rival)[0]} for {against.rival_name}" if against else ""
        )
        meaning = f", {about}," if explained and about and not sentences else ""
        sentences.append(f"{metric.title}{whose}{meaning} is {with_interval(estimate)}{beside}.")
    return sentences
