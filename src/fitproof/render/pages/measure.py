"""The metrics and their intervals, without charts."""

from fitproof.render.document import Chart, Section
from fitproof.render.outline import pruned
from fitproof.render.sections import breakdown, metrics
from fitproof.results.result import Result

BUILDERS = [metrics.main_numbers, breakdown.segments, breakdown.periods, breakdown.classes]


def sections(result: Result) -> list[Section]:
    return pruned((build(result) for build in BUILDERS), without=(Chart,))
