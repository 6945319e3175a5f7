"""The steps of the tour."""

from fitproof.commands import COMMANDS
from fitproof.report.document import Block, Command, Link, Section, Text
from fitproof.results.result import Result
from fitproof.tour.steps import STEP_TABLE


def demo_page(result: Result) -> list[Section]:
    sections = []
    for number, step in enumerate(STEP_TABLE.read(result).iter_rows(named=True), 1):
        name = step["command"].split()[1]
        page = Link(
            f"The report of {name}", result.about.get("links", {}).get(name, step["report"])
        )
        blocks: list[Block] = [Command(step["command"]), Text(step["headline"]), page]
        sections.append(Section(f"{number}. {name}", blocks, True, COMMANDS[name].question))
    return sections
