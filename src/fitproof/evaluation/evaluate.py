from dataclasses import dataclass, replace

from fitproof.data.rules import Expectations
from fitproof.engine.diagnostics import Tuning, diagnostics_of
from fitproof.engine.evaluation import Evaluation
from fitproof.evaluation.caveats import analysed
from fitproof.evaluation.checks import run_checks
from fitproof.evaluation.checks.linear import AgainstLinear
from fitproof.evaluation.fairness.proxies import proxies
from fitproof.evaluation.predictions import ScalableOptions, essentials, evaluated, report
from fitproof.evaluation.profile import profile
from fitproof.evaluation.slices.worst_rows import (
    Inspection,
    along_features,
    error_analysis,
    export_worst_rows,
)
from fitproof.evaluation.verdict import evaluation_verdict, worst_first
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.results.findings import Evidence


@dataclass(frozen=True, kw_only=True)
class Examining(Tuning, AgainstLinear, Expectations, Inspection):
    """The options that `examine` reads."""


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ScalableOptions, Examining):
    pass


@command(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Report:
    """How good is the model, where does it fail, and can the number be trusted?"""
    evaluation = evaluated(options, features=True, twins=True, extend=True)
    evidence = examine(evaluation)
    export_worst_rows(evaluation)
    return report("evaluate", evaluation, evidence, evaluation_verdict(evaluation, evidence))


def examine(evaluation: Evaluation) -> Evidence:
    """Everything that `evaluate` has to say about some predictions."""
    diagnostics = diagnostics_of(evaluation.dataset)
    evidence = essentials(evaluation) + analysed(evaluation, diagnostics.tune)
    evidence += run_checks(evaluation) + profile(evaluation) + analysed(evaluation, proxies)
    evidence += along_features(evaluation) + error_analysis(evaluation)
    evidence += analysed(evaluation, diagnostics.describe)
    return replace(evidence, findings=worst_first(evidence.findings))
