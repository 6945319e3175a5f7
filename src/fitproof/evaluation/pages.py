"""The pages of `evaluate`, `measure` and `compare`."""

from dataclasses import replace

from fitproof.evaluation.sections import (
    breakdown,
    classification,
    comparison,
    decisions,
    failures,
    metrics,
    regression,
    trust,
    validation,
)
from fitproof.report.document import Chart, Section
from fitproof.report.outline import pruned
from fitproof.results.result import Result

EVALUATION_SECTIONS = [
    metrics.main_numbers,
    failures.slices,
    decisions.thresholds,
    decisions.money,
    breakdown.segments,
    breakdown.periods,
    breakdown.over_time,
    breakdown.classes,
    *classification.BUILDERS,
    *regression.BUILDERS,
    *failures.BUILDERS,
    validation.linear_baseline,
    *trust.BUILDERS,
]


def evaluate_page(result: Result) -> list[Section]:
    return [build(result) for build in EVALUATION_SECTIONS]


def measure_page(result: Result) -> list[Section]:
    document = [
        metrics.main_numbers(result, brief=False),
        breakdown.segments(result),
        breakdown.periods(result),
        replace(breakdown.classes(result), main=True),
    ]
    return pruned(document, without=(Chart,))


_COMPARISON_SECTIONS = [
    comparison.head_to_head,
    comparison.every_metric,
    decisions.money,
    comparison.segments,
    comparison.periods,
    validation.synthetic,
    breakdown.classes,
    *classification.BUILDERS,
    *regression.BUILDERS,
]


def compare_page(result: Result) -> list[Section]:
    return [build(result) for build in _COMPARISON_SECTIONS]
