"""The steps of the tour."""

from fitproof.report.document import Section, Text
from fitproof.results.result import Result
from fitproof.tour.steps import STEP_TABLE


def demo_page(result: Result) -> list[Section]:
    return [
        Section(
            f"{number}. {step['command'].split()[1]}",
            [Text(step["command"], quiet=True), Text(f"{step['headline']} See {step['report']}")],
            main=True,
        )
        for number, step in enumerate(STEP_TABLE.read(result).iter_rows(named=True), 1)
    ]
