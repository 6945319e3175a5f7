"""The options that settle how a file is read."""

from dataclasses import dataclass

from fitproof.options import option


@dataclass(kw_only=True)
class Reading:
    """Reading files"""

    sheet: str | None = option("the sheet of a workbook to read", metavar="NAME")
    timezone: str = option("the zone in which periods begin and end", "UTC", metavar="ZONE")
