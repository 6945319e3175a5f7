"""The options of graded outputs."""

from dataclasses import dataclass
from typing import Literal

from fitproof.options import Column, Given, option


@dataclass(frozen=True, kw_only=True)
class Grading:
    """Graded outputs"""

    grade: Given[Column] = option(
        "a mark that each example already has, such as passed or a judge's score; repeat for "
        "several systems",
        metavar="COLUMN",
        repeat=True,
    )
    system: Given[Column] = option(
        "whose output each row of a long table is; rows are paired on --id", metavar="COLUMN"
    )
    question: Given[Column] = option(
        "what each row is a sample of, for pass@k (default: --unit)", metavar="COLUMN"
    )
    human: Given[Column] = option(
        "people's grades for some rows; repeat for each system, with the baseline last",
        metavar="COLUMN",
        repeat=True,
    )
    better: Literal["higher", "lower"] | None = option("which grades are better (default: higher)")
    pass_mark: float | None = option("count a grade as 1 if it is this good, and else as 0")
    missing_grade: float | None = option("the grade of a question that a system has none for")
