"""How good is the model, and where does it fail?"""

from fitproof.render.document import Section
from fitproof.render.sections import (
    breakdown,
    classification,
    decisions,
    failures,
    metrics,
    regression,
    trust,
    validation,
)
from fitproof.results.result import Result

BUILDERS = [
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


def sections(result: Result) -> list[Section]:
    return [build(result) for build in BUILDERS]
