import polars as pl

from fitproof.commands.base import Output, command
from fitproof.commands.evaluate import evaluate
from fitproof.data.demo import CREDIT, demo_data
from fitproof.data.fingerprints import inspected
from fitproof.render.report import Report


@command(Output)
def demo(options: Output) -> Report:
    """Evaluate a model of late flights, on real data that ships with the package."""
    unseen = demo_data().filter(pl.col("date").dt.month() > 3).drop("arr_delay")
    with inspected(lambda table, target: None):  # even if the user has split this data
        result = evaluate(
            data=unseen, target="late", score="score_boosted", by="origin", every="month"
        )
    result.about["data"] = "New York flights, April to December 2013"
    result.notes.append(CREDIT)
    return result
