"""Is the candidate better than what we have?"""

from fitproof.render.document import Section
from fitproof.render.sections import (
    breakdown,
    classification,
    comparison,
    decisions,
    regression,
    validation,
)
from fitproof.results.result import Result

BUILDERS = [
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


def sections(result: Result) -> list[Section]:
    return [build(result) for build in BUILDERS]
