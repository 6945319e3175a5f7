from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fitproof.options import option

PARTS = ("importance", "coefficients", "profiles", "surrogate", "errors", "robustness")
MOST_FEATURES = 24  # to profile, and to add noise to one at a time


@dataclass(kw_only=True)
class Explaining:
    """Explanations"""

    only: Sequence[str] = option(f"some of: {', '.join(PARTS)}", (), metavar="A,B", commas=True)
    profile: Sequence[str] = option(
        f"the features to profile (default: the {MOST_FEATURES} most important)",
        (),
        metavar="A,B",
        commas=True,
    )
    surface: Sequence[str] = option(
        "two features to vary together (default: the two strongest)", (), metavar="A,B", commas=True
    )
    row: Any = option(
        "profile one row: its --id, or else its number from 1. Its values go into the report",
        metavar="ID",
    )
    refit: bool = option("also refit the model on --train without each feature in turn", False)
    noise: float = option(
        "the noise that tests robustness, as a share of each feature's spread",
        0.05,
        between=(1e-6, 1),
    )
    sample: int = option(
        "the most rows that importance is measured on", 30_000, between=(100, 1e8), metavar="N"
    )
