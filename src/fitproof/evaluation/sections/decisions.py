"""What the predictions are worth, and which threshold to act at."""

import polars as pl

from fitproof.report import tables
from fitproof.report.document import Cell, Section, Table
from fitproof.results.phrases import number
from fitproof.results.result import Result


def money(result: Result) -> Section:
    rows: list[list[str | Cell]] = [
        [
            row["model"],
            row["against"],
            number(row["per_case"]),
            number(row["total"]),
            tables.cell(row | {"value": row["gain"]}),
        ]
        for row in result.details.get("value", pl.DataFrame()).iter_rows(named=True)
    ]
    header = ["Model", "Best baseline", "Per case", "In total", "Gain over the baseline"]
    intro = "What the predictions earn on these rows. A negative amount is a cost."
    return Section("Business value", [Table(header, rows, labels=2)], intro=intro)


def thresholds(result: Result) -> Section:
    if (found := result.details.get("thresholds")) is None:
        return Section("Recommended threshold")
    cuts = pl.Series([f"{cut:g}" for cut in found["threshold"]])
    table = tables.crosstab(found.with_columns(threshold=cuts), ["model", "threshold"], "metric")
    intro = "Chosen on one half of the data, and measured on the other."
    return Section("Recommended threshold", [table], main=True, intro=intro)
