"""The options that settle how a file is read."""

from dataclasses import dataclass
from typing import Literal

from fitproof.options import Names, option


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Reading files"""

    sheet: str | None = option("the sheet of a workbook to read", metavar="NAME")
    header_row: int | None = option(
        "the row that holds the column names (default: detected)", metavar="N", between=(1, 1000)
    )
    separator: str | None = option(
        "the character between cells, or tab (default: detected)", metavar="CHARACTER"
    )
    decimal: Literal["point", "comma"] | None = option("the decimal mark (default: detected)")
    date_format: str | None = option(
        "day-first, month-first or a strftime pattern (default: detected)", metavar="FORMAT"
    )
    na_values: Names = option(
        "the words that mean no value (default: NA, N/A, null, NaN and the like)",
        (),
        metavar="A,B",
        commas=True,
    )
    timezone: str | None = option(
        "the zone in which periods begin and end (default: that of the timestamps, or UTC)",
        metavar="ZONE",
    )
