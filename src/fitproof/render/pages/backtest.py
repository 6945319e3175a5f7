"""How will it do on future data, and how fast does it decay?"""

from fitproof.render.document import Section
from fitproof.render.pages import evaluate
from fitproof.render.sections import breakdown, validation
from fitproof.results.result import Result

_OWN = [validation.head_to_head, breakdown.periods, validation.decay, validation.windows]


def sections(result: Result) -> list[Section]:
    main, *rest = (build for build in evaluate.BUILDERS if build not in _OWN)
    return [build(result) for build in (main, *_OWN, *rest)]
