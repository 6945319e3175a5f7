"""Tables and cells from estimates and from other frames."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import polars as pl

from fitproof.data.task import describe_metric
from fitproof.report.document import Cell, Table
from fitproof.results.phrases import counted, figures, number
from fitproof.results.result import Tone

Row: TypeAlias = Mapping[str, Any]  # a row of the estimate table
Format: TypeAlias = Callable[[Any], str | Cell]

MOST_ROWS = 100  # no format shows more
_MOST_COLUMNS = 16
_KEYS = ("dataset", "model", "against", "slice", "period", "fold", "class", "metric", "basis")
_BEST = {
    "higher": "Higher is better",
    "lower": "Lower is better",
    "zero": "Zero is best",
    "one": "One is best",
    "neither": "Neither more nor less is better",
}

declared = cache(describe_metric)  # the metric of a name, unless it is the user's own


def cell(estimate: Row | None, tone: Tone = "neutral") -> Cell:
    """A value beside its interval. What is undefined says why, and None leaves the cell blank."""
    if estimate is None:
        return Cell("")
    if (known := declared(estimate.get("metric", ""))) and known.range[1] == 1:
        ends = {end: estimate.get(end) for end in ("value", "low", "high")}  # 1e-16 there means 0
        estimate = {**estimate, **{end: x and round(x, 12) for end, x in ends.items()}}
    value, interval = figures(estimate)
    rows, method, note = (estimate.get(name) for name in ("rows", "method", "note"))
    basis = ", ".join(filter(None, [rows and counted(rows, "row"), interval and method]))
    hint = "\n".join(filter(None, [note, basis])) or None
    return Cell(value, interval, tone, hint, note=note)


def metric(name: str, kind: str | None = None) -> Cell:
    """A metric's title, with its meaning in that `kind` of task as the tooltip."""
    if not (known := declared(name, kind)):
        return Cell(name)
    meaning = f"{known.about[0].upper()}{known.about[1:]}."
    if not known.reversible:
        meaning += f" {_BEST[known.direction]}."
    return Cell(known.title, hint=meaning)


def tone_of(difference: Row | None, direction: str | None = None) -> Tone:
    """Good or bad where a difference's whole interval lies on one side of zero.

    `direction` is needed only for a user's own metric.
    """
    if not difference or None in (difference["low"], difference["high"]):
        return "neutral"
    known = declared(difference["metric"])
    sign = {"higher": 1, "lower": -1}.get(direction or (known.direction if known else ""), 0)
    ends = [sign * difference[end] for end in ("low", "high")]
    return "good" if min(ends) > 0 else "bad" if max(ends) < 0 else "neutral"


def in_order(frame: pl.DataFrame, column: str, values: Sequence[str]) -> pl.DataFrame:
    """The rows that have one of `values` in `column`, in that order."""
    wanted = pl.DataFrame({column: list(values)}, schema={column: pl.String})
    return wanted.join(frame, column, maintain_order="left_right")


def amount(rows: float) -> str:
    """A count of rows, which weights may have made fractional."""
    return f"{rows:,.0f}" if rows == round(rows) else number(rows)


def crosstab(
    estimates: pl.DataFrame,
    down: str | Sequence[str],
    across: str,
    *,
    title: str | None = None,
    sizes: bool = False,
    most: int = MOST_ROWS,
    draw: Callable[[Row], Cell] = cell,
) -> Table:
    """Estimates in a grid, in the frame's order: `crosstab(rows, "slice", "metric")`.

    `sizes` adds the number of rows behind each line. `draw` makes an estimate's cell.
    """
    keys = [down] if isinstance(down, str) else list(down)
    lines = estimates.select(keys).unique(maintain_order=True)
    columns = estimates[across].unique(maintain_order=True).to_list()
    if len(columns) > _MOST_COLUMNS:
        cut = f"(the first {_MOST_COLUMNS} of {len(columns):,} columns)"
        title, columns = f"{title} {cut}" if title else cut, columns[:_MOST_COLUMNS]
    grid: dict[tuple[Any, ...], dict[str, Row]] = {}
    latest = keys == ["period"]
    if lines.height > most:
        shown = lines.tail(most) if latest else lines.head(most)
        estimates = estimates.join(shown, keys, "semi", nulls_equal=True, maintain_order="left")
    for row in estimates.iter_rows(named=True):
        grid.setdefault(tuple(row[key] for key in keys), {})[row[across]] = row
    rows = [
        [
            *map(_label, keys, line),
            *([_count(next(iter(cells.values()))["rows"])] if sizes else []),
            *(draw(cells[column]) if column in cells else "" for column in columns),
        ]
        for line, cells in grid.items()
    ]
    header = [*map(_title, keys), *(["Rows"] if sizes else [])]
    header += [_label(across, column).text for column in columns]
    return Table(header, rows, title, labels=len(keys), total=lines.height, latest=latest)


def estimates(table: pl.DataFrame, title: str | None = None) -> Table:
    """Estimates one to a line, labelled by whatever tells them apart."""
    keys = [key for key in _KEYS if key == "metric" or table[key].n_unique() > 1]
    rows = [
        [*(_label(key, row[key]) for key in keys), cell(row)]
        for row in table.head(MOST_ROWS).iter_rows(named=True)
    ]
    return Table([*map(_title, keys), "Value"], rows, title, len(keys), total=table.height)


def from_frame(
    frame: pl.DataFrame,
    header: Mapping[str, str],
    formats: Mapping[str, Format] | None = None,
    *,
    title: str | None = None,
    labels: int = 1,
    missing: str = "",
) -> Table:
    """The columns that `header` names: `from_frame(pairs, {"share": "Share"}, {"share": percent})`.

    Without a format, a number is rounded sensibly. A null is written as `missing`.
    """
    writers = [(formats or {}).get(column, _plain) for column in header]
    columns = [
        [missing if value is None else write(value) for value in frame[column][:MOST_ROWS]]
        for column, write in zip(header, writers, strict=True)
    ]
    rows = list(map(list, zip(*columns, strict=True)))
    return Table(list(header.values()), rows, title, labels, total=frame.height)


def _label(key: str, value: str | None) -> Cell:
    if key == "metric" and value:
        return metric(value)
    return Cell(("" if key == "against" else "all") if value is None else str(value))


def _title(key: str) -> str:
    return "Segment" if key == "slice" else key.capitalize()


def _count(rows: int | None) -> str:
    return "" if rows is None else f"{rows:,}"


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return _count(value)
    return number(value) if isinstance(value, float) else str(value)
