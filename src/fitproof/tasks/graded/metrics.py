"""The mean grade, and the chance that one of several samples passes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from fitproof.stats.intervals import chance_of_none
from fitproof.stats.metrics.declaration import UNBOUNDED, Family, Metric
from fitproof.stats.rows import Array, Rows, weighted
from fitproof.stats.tallies import Cells, Sums, Tally

QUESTION = "question"


def mean_grade(direction: Literal["higher", "lower"], passes: bool) -> Metric:
    return Metric(
        "mean",
        "Mean grade",
        "the share of grades that are 1" if passes else "the average of the grades",
        Sums((lambda rows: rows.prediction,)),
        direction=direction,
        reversible=True,
        range=(0, 1) if passes else UNBOUNDED,
        undefined="no row has a grade",
        proportion=passes,
    )


@dataclass(frozen=True)
class AnyPasses(Tally):
    """Cells of shape (2,): the questions, and the sum of their chances that one of `k` passes.

    Each sample holds an equal share of its question, whose samples are counted within each group.
    The estimator is the unbiased one of Chen et al. (2021).
    """

    k: int
    passing: int  # the grade that passes

    additive = False

    def collect(self, rows: Rows, cells: Cells) -> Array:
        if QUESTION not in rows.extra or not np.isin(rows.prediction, (0, 1)).all():
            return np.stack([cells.sum(None) * np.nan] * 2, axis=-1)
        frame = pl.DataFrame({"group": cells.groups.codes, QUESTION: rows.extra[QUESTION]})
        frame = frame.with_columns(passed=rows.prediction == self.passing)
        counts = frame.select(each.over("group", QUESTION) for each in (pl.len(), pl.sum("passed")))
        samples, passes = counts.to_numpy().T.astype(float)
        chance = np.where(samples >= self.k, 1 - chance_of_none(self.k, samples, passes), np.nan)
        share = weighted(1 / samples, rows.weight)
        return np.stack([cells.sum(share), cells.sum(share * chance)], -1)


def pass_at_k(direction: Literal["higher", "lower"]) -> Family:
    def build(k: str) -> Metric:
        return Metric(
            f"pass@{k}",
            f"pass@{k}",
            f"the chance that a question is passed within {k} of its samples",
            AnyPasses(int(k), passing=int(direction == "higher")),
            undefined=f"it needs grades of 0 or 1, and a unit whose questions each have {k} or "
            "more samples",
            default=False,
            proportion=True,
        )

    return Family("pass@5", r"pass@([1-9]\d{0,5})", build)
