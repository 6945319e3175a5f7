"""The metrics and their intervals, without charts."""

from dataclasses import replace

from fitproof.render.document import Chart, Section
from fitproof.render.outline import pruned
from fitproof.render.sections import breakdown, metrics
from fitproof.results.result import Result


def sections(result: Result) -> list[Section]:
    document = [
        metrics.main_numbers(result, brief=False),
        breakdown.segments(result),
        breakdown.periods(result),
        replace(breakdown.classes(result), main=True),
    ]
    return pruned(document, without=(Chart,))
