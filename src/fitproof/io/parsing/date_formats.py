"""The strftime patterns that a written date and time could follow."""

import re

_CLOCK = re.compile(
    r"(?P<gap>T|,? +|_)\d\d?:\d\d(?P<seconds>:\d\d(\.\d+)?)?(?P<half> ?[AP]M)?"
    r"(?P<zone> ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?))?$",
    re.ASCII | re.IGNORECASE,
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_SHAPES = {  # {0} and {1} stand for the separators, as they were written
    r"\d{4}([-/.])\d\d?([-/.])\d\d?": ["%Y{0}%m{1}%d"],
    r"\d{4}(-)\d\d": ["%Y{0}%m"],
    r"\d\d?(\. ?)\d\d?(\. ?)\d{4}": ["%d{0}%m{1}%Y"],
    r"\d\d(\.)\d\d(\.)\d\d": ["%d{0}%m{1}%y"],
    r"\d\d?([-/])\d\d?([-/])\d{4}": ["%d{0}%m{1}%Y", "%m{0}%d{1}%Y"],
    r"\d\d?([-/])\d\d?([-/])\d\d": ["%d{0}%m{1}%y", "%m{0}%d{1}%y", "%y{0}%m{1}%d"],
    rf"\d\d?(\.? |[-/]|){_MONTH}(\.?,? |[-/]|)\d{{4}}": ["%d{0}%B{1}%Y"],
    rf"\d\d?([-/ ]){_MONTH}([-/ ])\d\d": ["%d{0}%B{1}%y"],
    rf"{_MONTH}(\.? |-)\d\d?(,? |-)\d{{4}}": ["%B{0}%d{1}%Y"],
    rf"{_MONTH}([- ])\d{{4}}": ["%B{0}%Y"],
}
ORDERS = ("day-first", "month-first")


def date_patterns(cell: str, order: str | None = None) -> list[str]:
    """The patterns that the date in this cell could follow. An `order` leaves at most one."""
    date = _CLOCK.sub("", cell) if len(cell) < 80 else ""
    for shape, patterns in _SHAPES.items():
        if found := re.fullmatch(shape, date, re.ASCII | re.IGNORECASE):
            written = [pattern.format(*found.groups()) for pattern in patterns]
            if order in ORDERS and written[0].startswith(f"%d{found[1]}%m"):
                rest = written[0].removeprefix(f"%d{found[1]}%m")
                return [written[0] if order == "day-first" else f"%m{found[1]}%d{rest}"]
            return written
    return []


def clock_pattern(cell: str) -> str:
    """The pattern of the time of day and the offset at the end of this cell, if it has them."""
    clock = _CLOCK.search(cell[-80:])
    if not clock:
        return ""
    pattern = clock["gap"] + ("%I:%M" if clock["half"] else "%H:%M")
    if clock["seconds"]:
        pattern += ":%S%.f"
    if half := clock["half"]:
        pattern += half[:-2] + "%p"
    if zone := clock["zone"]:
        named = zone.lstrip().upper() in ("UTC", "GMT")
        pattern += zone if named else " " * zone.startswith(" ") + "%#z"
    return pattern
