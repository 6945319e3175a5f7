"""The options of a ranking."""

from dataclasses import dataclass
from typing import Literal

from fitproof.options import Column, Given, option


@dataclass(frozen=True, kw_only=True)
class RankingOptions:
    """Rankings"""

    query: Given[Column] = option(
        "the search or user that each row is ranked for; --target is then the relevance",
        metavar="COLUMN",
    )
    item: Given[Column] = option("what is ranked: a document, a product", metavar="COLUMN")
    gain: Literal["linear", "exponential"] | None = option(
        "what a grade is worth in NDCG: itself, or 2^grade - 1 (default: linear)"
    )
    ties: Literal["mean", "trec"] | None = option(
        "tied scores give the mean over their orders, or fall as in trec_eval (default: mean)"
    )
