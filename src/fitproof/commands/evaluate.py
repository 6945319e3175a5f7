from dataclasses import dataclass

from fitproof.analyses.checks import run_checks
from fitproof.analyses.checks.linear import AgainstLinear
from fitproof.analyses.columns.profile import profile
from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.performance.distributions import describe
from fitproof.analyses.performance.sampled import told_of_sample
from fitproof.analyses.performance.thresholds import Tuning, recommend_thresholds
from fitproof.analyses.performance.verdict import evaluation_verdict
from fitproof.analyses.slices.along import along_features
from fitproof.analyses.slices.worst_rows import Inspection, error_analysis, export_worst_rows
from fitproof.analyses.training import Training
from fitproof.commands.base import command
from fitproof.commands.predictions import ScalableOptions, essentials, evaluated, report
from fitproof.data.encoding.predictive import Uncertain
from fitproof.data.rules import Expectations
from fitproof.render.report import Report
from fitproof.results.findings import Evidence


@dataclass(kw_only=True)
class Examining(Tuning, Training, AgainstLinear, Expectations, Uncertain, Inspection):
    """The options that `examine` reads."""


@dataclass(kw_only=True)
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
    said, evidence = essentials(evaluation), recommend_thresholds(evaluation)
    evidence += run_checks(evaluation) + profile(evaluation)
    evidence += along_features(evaluation) + error_analysis(evaluation)
    return said + told_of_sample(evaluation.dataset, evidence) + describe(evaluation.dataset)
