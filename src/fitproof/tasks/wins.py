"""The cases that a model wins and loses against a rival, where each case has a value of its own."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fitproof.report import charts, tables
from fitproof.report.charts import Axis
from fitproof.report.document import Block, Chart
from fitproof.results.findings import DetailTable
from fitproof.stats.rows import Array

ROUNDING = 1e-9
_SIDES = ("wins", "ties", "losses")
WINS = DetailTable(
    "wins", dict.fromkeys(("model", "against"), pl.String) | dict.fromkeys(_SIDES, pl.Int64)
)


def count_wins(model: str, against: str, lead: Array, count: Array | None) -> dict[str, str | int]:
    """A row of WINS, from the model's lead on each case."""
    side = 1 - (lead > ROUNDING) + (lead < -ROUNDING)
    counts = np.bincount(side, count, len(_SIDES)).astype(int).tolist()
    return {"model": model, "against": against} | dict(zip(_SIDES, counts, strict=True))


def wins_blocks(cases: str, table: pl.DataFrame) -> Iterator[Block]:
    """`cases` is what is counted, such as "Queries"."""
    header = {name: name.capitalize() for name in WINS.schema}
    yield tables.from_frame(table, header, title=f"{cases} won and lost", labels=2)
    pairs = table.head(10).with_columns(pair=pl.format("{} vs {}", "model", "against"))
    long = pairs.unpivot(_SIDES, index="pair")
    spec = charts.bars(long, "pair", Axis("value", cases), series="variable", muted=["ties"])
    yield Chart("Wins and losses", spec, "A win is where the one named first does better.")
