"""The new fitproof.toml."""

from fitproof.render.document import Code, Section
from fitproof.results.result import Result


def sections(result: Result) -> list[Section]:
    return [Section(result.about["path"], [Code(result.details["file"]["line"].to_list())])]
