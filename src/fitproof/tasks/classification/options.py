"""The options of classifiers."""

from dataclasses import dataclass

from fitproof.options import Names, option


@dataclass(frozen=True, kw_only=True)
class Scorecards:
    """Scorecards"""

    higher_is_safer: Names = option(
        "the scores on which the positive class is low, as on a credit score; a row is then "
        "called positive at or below --threshold",
        (),
        metavar="A,B",
        commas=True,
    )
