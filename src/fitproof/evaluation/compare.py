from dataclasses import replace
from functools import partial
from itertools import combinations, product

from fitproof.data.dataset import Dataset
from fitproof.engine.diagnostics import diagnostics_of
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.scoring import MARGIN
from fitproof.engine.subjects import supports
from fitproof.errors import InputError
from fitproof.evaluation.caveats import analysed
from fitproof.evaluation.checks.baselines import against_baselines
from fitproof.evaluation.comparison import (
    comparison_evidence,
    comparison_verdict,
    comparisons,
    reservations,
)
from fitproof.evaluation.harm import LEAD_MARGIN
from fitproof.evaluation.predictions import ScalableOptions, essentials, evaluated, report
from fitproof.evaluation.verdict import deciding_metric, led_by, worst_finding, worst_first
from fitproof.options import mention
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.results.phrases import quoted


@command(ScalableOptions)
def compare(options: ScalableOptions) -> Report:
    """Is the candidate better than what we have?

    Each model is compared with the `baseline`, or without one with every other model.
    """
    evaluation = evaluated(options, features=True, extend=True, pairs=_pairs)
    dataset, metric = evaluation.dataset, deciding_metric(evaluation)
    if metric is not evaluation.primary:
        evaluation = replace(evaluation, metrics=list(dict.fromkeys([metric, *evaluation.metrics])))
    _check_primary(evaluation)
    pairs, diagnostics = _pairs(dataset), diagnostics_of(dataset)
    corrected = diagnostics.corrected(evaluation)
    compared = comparisons(corrected, pairs)
    evidence = comparison_evidence(corrected, compared) + essentials(evaluation)
    evidence += against_baselines(evaluation.against_built_in())
    evidence += analysed(evaluation, diagnostics.describe)
    evidence += analysed(evaluation, partial(diagnostics.compare, pairs=pairs))
    evidence += reservations(evaluation, compared)
    verdict = comparison_verdict(corrected, compared)
    verdict = replace(verdict, sentences=verdict.sentences + evidence.sentences)
    verdict = diagnostics.verdict(evaluation, evidence, verdict, comparing=True)
    evidence.findings = worst_first(evidence.findings)
    beaten = {each.loser for each in compared if each.loser and not each.place}
    verdict = led_by(worst_finding(evidence.findings, beaten), verdict, answer_first=True)
    result = report("compare", evaluation, evidence, verdict)
    if options.margin is None:
        result.notes.append(
            f"A difference matters from {MARGIN:.0%} of the baseline's value, or {LEAD_MARGIN:.0%} "
            f"of its lead over a constant if that is less ({mention('margin')})."
        )
    return result


def _pairs(dataset: Dataset) -> list[tuple[str, str]]:
    names = [model.name for model in dataset.models]
    if dataset.baselines:
        return list(product(names, (baseline.name for baseline in dataset.baselines)))
    if len(names) == 1:
        raise InputError(f"There is nothing to compare {quoted(names[0])} with. Add --baseline.")
    return list(combinations(names, 2))


def _check_primary(evaluation: Evaluation) -> None:
    metric = evaluation.primary
    if not metric.directed:
        raise InputError(f"Neither more nor less {metric.name} is better. Choose another --metric.")
    for model in (*evaluation.dataset.models, *evaluation.dataset.baselines):
        if not supports(model, metric):
            raise InputError(
                f"{metric.name} cannot be computed from what {quoted(model.name)} holds. "
                "Choose a --metric that suits both models, or give --threshold."
            )
