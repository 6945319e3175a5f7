"""The pages of `crossval`, `backtest` and `split`."""

from fitproof.evaluation.pages import EVALUATION_SECTIONS, evaluate_page
from fitproof.evaluation.sections import breakdown, validation
from fitproof.report import tables
from fitproof.report.document import Block, Section
from fitproof.results.phrases import percent
from fitproof.results.result import Result


def crossval_page(result: Result) -> list[Section]:
    main, *rest = evaluate_page(result)
    own = (validation.head_to_head, validation.folds, validation.controls)
    return [main, *(build(result) for build in own), *rest]


_OWN = [validation.head_to_head, breakdown.periods, validation.decay, validation.windows]


def backtest_page(result: Result) -> list[Section]:
    main, *rest = (build for build in EVALUATION_SECTIONS if build not in _OWN)
    return [build(result) for build in (main, *_OWN, *rest)]


_COLUMNS = ("file", "rows", "share", "units", "first", "last")


def split_page(result: Result) -> list[Section]:
    parts = result.details["parts"]
    header = {name: name.capitalize() for name in _COLUMNS if name in parts}
    blocks: list[Block] = [tables.from_frame(parts, header, {"share": percent}, labels=1)]
    if (classes := result.details.get("part_classes")) is not None:
        header = {name: name.capitalize() for name in classes.columns}
        blocks.append(tables.from_frame(classes, header, dict.fromkeys(parts["part"], percent)))
    return [Section("Parts", blocks, main=True)]
