"""The document that every output format shows. All text in it is plain, never markup."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from fitproof.results.result import Tone

Drawing: TypeAlias = Callable[[], dict[str, Any]]  # makes a Vega-Lite spec with inline data


@dataclass(frozen=True)
class Text:
    text: str
    quiet: bool = False  # a footnote


@dataclass(frozen=True)
class Code:
    """The lines of a file, as they are."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Command:
    """A line to type, which is never broken and can be copied."""

    line: str


@dataclass(frozen=True)
class Link:
    """A link to a file, by its path from the page."""

    text: str
    path: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Cell:
    """A table cell with more than text: `aside` is fainter, as an interval beside its value."""

    text: str
    aside: str | None = None
    tone: Tone = "neutral"
    hint: str | None = None  # a tooltip
    bars: Sequence[float] = ()  # a tiny histogram
    note: str | None = None  # a caveat that every format prints under the table
    mark: str = ""  # the sign that leads to the note, given when the table is laid out


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are words, and the rest line up as numbers.

    Every format caps a long table and says so. `total` is its full length, if `rows` is already
    cut short.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    title: str | None = None
    labels: int = 1
    brief: int = 12  # how many rows the terminal shows
    total: int = 0
    latest: bool = False  # where it is cut, the last rows stay rather than the first
    optional: int = 0  # how many of the last columns a narrow terminal may leave out


@dataclass(frozen=True)
class Chart:
    """A drawing from `report.charts`, which only HTML shows. The caption says how to read it."""

    title: str
    drawing: Drawing | None
    caption: str | None = None
    wide: bool = False  # takes a row of the page to itself


@dataclass(frozen=True)
class Card:
    """A number in large type, which only HTML shows: a table should hold it too."""

    title: str
    figure: Cell
    remark: str | None = None


@dataclass(frozen=True)
class Detail:
    """Blocks that stay folded until the reader asks for them, and never reach the terminal."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class View:
    """One state of a control. Its blocks are built only if a format shows them."""

    label: str
    blocks: Callable[[], Iterable["Block"]]
    mark: str | None = None  # a name that gets a button of its own, such as "in use"
    at: Mapping[str, float] = field(default_factory=dict)  # where each `Rule.follows` moves to


@dataclass(frozen=True)
class Chooser:
    """Views of which the reader sees one at a time, picked from a list.

    If the page cannot hold them all, the last go. Where nothing can be chosen, the view at `start`
    is shown, and Markdown folds the marked ones under it.
    """

    title: str
    views: Sequence[View]
    start: int = 0


@dataclass(frozen=True)
class Slider(Chooser):
    """A chooser whose views lie in order along a track."""


Block: TypeAlias = Text | Code | Command | Link | Bullets | Table | Chart | Card | Detail | Chooser


@dataclass(frozen=True)
class Section:
    """Empty tables, charts and details are left out, and so is a section with nothing else."""

    title: str
    blocks: Sequence[Block] = field(default_factory=list)
    main: bool = False  # among the main numbers, which the terminal shows too
    intro: str | None = None  # a line under the title, for someone new to the subject
