"""The new fitproof.toml."""

from fitproof.render.document import Section, Text
from fitproof.results.result import Result


def sections(result: Result) -> list[Section]:
    lines = [
        Text(line, quiet=line.startswith("#")) for line in result.details["file"]["line"] if line
    ]
    return [Section(result.about["path"], lines)]
