"""The options of forecasts."""

from dataclasses import dataclass

from fitproof.options import Column, Given, option


@dataclass(frozen=True, kw_only=True)
class Forecasting:
    """Forecasts"""

    cutoff: Given[Column] = option(
        "the last time that was known when each forecast was made", metavar="COLUMN"
    )
    season: int | None = option(
        "how many steps of time make a season (default: from the spacing of times)",
        metavar="N",
        between=(1, 10**6),
    )
