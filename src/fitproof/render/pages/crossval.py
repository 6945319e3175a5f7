"""How will this way of training do on new data?"""

from fitproof.render.document import Section
from fitproof.render.pages import evaluate
from fitproof.render.sections import validation
from fitproof.results.result import Result


def sections(result: Result) -> list[Section]:
    main, *rest = evaluate.sections(result)
    own = (validation.head_to_head, validation.folds, validation.controls)
    return [main, *(build(result) for build in own), *rest]
