"""What would another policy have earned?"""

from dataclasses import replace

import polars as pl

from fitproof.render import tables
from fitproof.render.charts import Axis, Rule, forest
from fitproof.render.document import Cell, Chart, Section, Table
from fitproof.render.tables import Estimate
from fitproof.results.estimates import pick
from fitproof.results.result import Result


def sections(result: Result) -> list[Section]:
    titles = result.about["titles"]
    estimates = result.estimates.with_columns(estimator=pl.col("metric").replace(titles))
    gaps = pick(estimates, against=...)

    def draw(estimate: Estimate) -> Cell:
        compared = estimate if estimate["against"] else None
        return tables.cell(estimate, tables.tone_of(compared, result.about["direction"]))

    def grid(rows: pl.DataFrame, title: str) -> Table:
        table = tables.crosstab(rows.rename({"model": "policy"}), "policy", "estimator", draw=draw)
        return replace(table, title=title)

    axis = Axis("value", "Difference from the logged policy")
    drawing = forest(gaps, "model", axis, series="estimator", rules=[Rule(x=0)])
    header = {"policy": "Policy", "effective_rows": "Effective rows"}
    header |= {"largest_weight": "Largest weight", "mean_weight": "Mean weight"}
    return [
        Section(
            "Policies",
            [
                grid(pick(estimates), "Mean outcome"),
                grid(gaps, "Difference from the logged policy"),
                Chart("Three estimates of each difference", drawing, wide=True),
            ],
            main=True,
            intro="Three ways to the same number, with 95% intervals. The verdict uses the first.",
        ),
        Section(
            "What the log is worth",
            [tables.from_frame(result.details["support"], header)],
            main=True,
            intro="A row counts for more where the policy likes an action that was rarely taken. "
            "The weights should average about 1.",
        ),
    ]
