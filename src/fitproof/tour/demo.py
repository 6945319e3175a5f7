from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fitproof.evaluation.evaluate import evaluate
from fitproof.io.table import inspected
from fitproof.options import PathOption, mention_command, option
from fitproof.project.command import Output, command
from fitproof.report.report import Report
from fitproof.tour.flights import CREDIT, demo_data
from fitproof.tour.steps import tour


@dataclass(frozen=True, kw_only=True)
class DemoOptions(Output):
    """Demo"""

    tour: PathOption = option(
        "take a small project through every step, in this new folder", metavar="FOLDER"
    )


@command(DemoOptions)
def demo(options: DemoOptions) -> Report:
    """Evaluate a model of late flights, on real data that ships with the package."""
    if options.tour:
        return tour(Path(options.tour), Path(options.report or "").parent)
    unseen = demo_data().filter(pl.col("date").dt.month() > 3).drop("arr_delay")
    with inspected(lambda table, target: None):  # even if the user has split this data
        result = evaluate(
            data=unseen, target="late", score="score_boosted", by="origin", every="month"
        )
    result.about["data"] = "New York flights, April to December 2013"
    result.about["origin"]["command"] = mention_command("demo").strip("`")
    rest = mention_command("demo", tour="FOLDER")
    result.notes += [CREDIT, f"For every other command too, run {rest}."]
    return result
