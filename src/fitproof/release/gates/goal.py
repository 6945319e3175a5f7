"""The options that say what a release must achieve."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fitproof.options import option


@dataclass(kw_only=True)
class Goal:
    """Gates"""

    goal: str | None = option("what the model is for; it heads each report", metavar="TEXT")
    criteria: Sequence[str] = option(
        'an acceptance criterion, as in "roc_auc >= 0.7", "mae <= 3 where region = north" or '
        '"recall >= 0.5 for each class"; repeatable',
        (),
        metavar="TEXT",
        repeat=True,
    )
    jump: float | None = option(
        "the gain over the benchmark that is too good to trust (default: half of the way to "
        "perfect; with a new feature a quarter, or 10% of the value)",
        between=(0, 1e300),
    )
    fail_on: Sequence[str] = option(
        "finding codes that stop the release, as every error does", (), metavar="A,B", commas=True
    )
    waive: Any = option(
        "let a code or one gate through, and say why; repeatable",
        metavar="CODE=REASON",
        repeat=True,
    )
