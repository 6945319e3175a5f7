"""The pages of `evaluate`, `measure` and `compare`."""

from dataclasses import replace

from fitproof.engine.diagnostics import Diagnostics
from fitproof.evaluation.fairness.section import fairness
from fitproof.evaluation.sections import breakdown, comparison, failures, metrics, trust
from fitproof.evaluation.sections.metrics import task_diagnostics
from fitproof.report.document import Chart, Section
from fitproof.report.outline import pruned
from fitproof.results.result import Result


def evaluate_page(result: Result, periods: bool = True) -> list[Section]:
    """The main numbers come first. A page that places the `periods` itself leaves them out."""
    task, leading, result = _for_task(result)
    return [
        metrics.main_numbers(result),
        fairness(result),
        failures.slices(result),
        *leading,
        metrics.money(result),
        breakdown.segments(result),
        *([breakdown.periods(result)] if periods else []),
        breakdown.classes(result),
        *task.sections(result),
        failures.along_features(result),
        failures.worst_rows(result),
        *task.closing_sections(result),
        trust.linear_baseline(result),
        trust.training(result),
        trust.rules(result),
        trust.columns(result),
    ]


def measure_page(result: Result) -> list[Section]:
    _, leading, result = _for_task(result)
    document = [
        metrics.main_numbers(result, brief=False),
        fairness(result),
        *leading,
        breakdown.segments(result),
        breakdown.periods(result),
        replace(breakdown.classes(result), main=True),
    ]
    return pruned(document, without=(Chart,))


def compare_page(result: Result) -> list[Section]:
    task, leading, result = _for_task(result)
    return [
        comparison.head_to_head(result),
        comparison.every_metric(result),
        fairness(result),
        *leading,
        metrics.money(result),
        comparison.segments(result),
        comparison.periods(result),
        breakdown.synthetic(result),
        breakdown.classes(result),
        *task.sections(result),
        *task.closing_sections(result),
    ]


def _for_task(result: Result) -> tuple[type[Diagnostics], list[Section], Result]:
    """The task's diagnostics, its leading sections, and what all other sections show."""
    task = task_diagnostics(result)
    return task, task.leading_sections(result), task.shown(result)
