"""Which rows went where."""

from fitproof.render import tables
from fitproof.render.document import Block, Section
from fitproof.results.phrases import percent
from fitproof.results.result import Result

_COLUMNS = ("file", "rows", "share", "units", "first", "last")


def sections(result: Result) -> list[Section]:
    parts = result.details["parts"]
    header = {name: name.capitalize() for name in _COLUMNS if name in parts}
    blocks: list[Block] = [tables.from_frame(parts, header, {"share": percent}, labels=1)]
    if (classes := result.details.get("part_classes")) is not None:
        header = {name: name.capitalize() for name in classes.columns}
        blocks.append(tables.from_frame(classes, header, dict.fromkeys(parts["part"], percent)))
    return [Section("Parts", blocks, main=True)]
