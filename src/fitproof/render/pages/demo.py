"""The steps of the tour."""

from fitproof.render.document import Section, Text
from fitproof.results.result import Result


def sections(result: Result) -> list[Section]:
    return [
        Section(
            f"{number}. {step['command'].split()[1]}",
            [Text(step["command"], quiet=True), Text(f"{step['headline']} See {step['report']}")],
            main=True,
        )
        for number, step in enumerate(result.details["steps"].iter_rows(named=True), 1)
    ]
