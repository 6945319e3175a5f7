from dataclasses import dataclass
from typing import ClassVar

from fitproof.evaluation.predictions import ScalableOptions, essentials, evaluated, report
from fitproof.evaluation.verdict import led_by, main_numbers, worst_finding
from fitproof.project.command import command
from fitproof.report.report import Report
from fitproof.results.result import Verdict


@dataclass(frozen=True, kw_only=True)
class MeasureOptions(ScalableOptions):
    reports_by_default: ClassVar[bool] = False


@command(MeasureOptions)
def measure(options: MeasureOptions) -> Report:
    """The metrics and intervals alone, as fast as possible.

    >>> result = measure(target=[0, 0, 1, 1], score=[0.1, 0.4, 0.35, 0.8], metric="roc_auc")
    >>> result.estimates["value"][0]
    0.75
    """
    evaluation = evaluated(options)
    evidence = essentials(evaluation)
    first, *others = main_numbers(evaluation)
    verdict = Verdict("neutral", first, others + evidence.sentences)
    verdict = led_by(worst_finding(evidence.findings), verdict, answer_first=True)
    return report("measure", evaluation, evidence, verdict)
