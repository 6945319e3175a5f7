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
from fitproof.options import mention
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.results.phrases import quoted


@command(ScalableOptions)
def compare(options: ScalableOptions) -> Report:
    """Is the candidate better than what we have?

    Each model is compared with the `baseline`, or without one with every other model.
    """
    evaluation = _money_first(evaluated(options, features=True, extend=True, pairs=_pairs))
    dataset = evaluation.dataset
    _check_primary(evaluation)
    pairs, diagnostics = _pairs(dataset), diagnostics_of(dataset)
    corrected = diagnostics.corrected(evaluation)
    compared = comparisons(corrected, pairs)
    evidence = comparison_evidence(corrected, compared) + essentials(evaluation)
    evidence += against_baselines(evaluation.against_built_in())
    evidence += analysed(evaluation, diagnostics.describe)
    evidence += analysed(evaluation, partial(diagnostics.compare, pairs=pairs))
    evidence += reservations(evaluation, compared)
    verdict = comparison_verdict(corrected, compared, evidence.findings)
    verdict = replace(verdict, sentences=evidence.sentences + verdict.sentences)
    verdict = diagnostics.verdict(evaluation, evidence, verdict, comparing=True)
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


def _money_first(evaluation: Evaluation) -> Evaluation:
    """Where costs are given they decide, unless the user chose a metric or its margin."""
    dataset, options, money = evaluation.dataset, evaluation.options, evaluation.metric("value")
    if not money or options.metric or options.margin is not None:
        return evaluation
    if not all(supports(model, money) for model in (*dataset.models, *dataset.baselines)):
        return evaluation
    return replace(evaluation, metrics=list(dict.fromkeys([money, *evaluation.metrics])))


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
