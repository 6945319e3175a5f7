"""The options of predicted numbers."""

from dataclasses import dataclass

from fitproof.options import Column, Given, option


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """Counts and amounts"""

    exposure: Given[Column] = option(
        "the time or volume over which each outcome and prediction is a total", metavar="COLUMN"
    )
