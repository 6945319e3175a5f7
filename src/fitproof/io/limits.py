"""How much input is too much. files.md and roles.md in docs/reference state each limit."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple, dataclass

from fitproof.errors import InputError
from fitproof.results.phrases import quoted

COLUMNS = 20_000
CELL_CHARACTERS = 1_000_000
LINE_CHARACTERS = 16_000_000
JSON_DEPTH = 32
SPARSE_KEYS = 1_000
SHEET_CELLS = 50_000_000
DISTINCT_LABELS = 100_000
CLASSES = 2_000
PERIODS = 10_000
SEGMENTS = 10_000
MEMORY = 1_000_000_000  # bytes; data that needs more is read in batches
WHOLE_MEMORY = 16_000_000_000  # the most for `check`, which cannot work in batches
_CELL_BYTES = 16  # cells up to this length all take the same room
_UNPACKED_BYTES, _UNPACKED_RATIO = 256_000_000, 100


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        raise InputError(
            f"{name} has more than {COLUMNS:,} columns, which is the limit. "
            "Give one row per case, with only the columns that you need."
        )


def check_names(name: str, columns: list[str]) -> None:
    check_columns(name, len(columns))
    for column, count in Counter(columns).items():
        if count > 1:
            raise InputError(
                f"{name} has {count} columns named {quoted(column)}. Rename all but one."
            )


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    most = max(_UNPACKED_BYTES, _UNPACKED_RATIO * packed)
    if unpacked > most:
        raise InputError(
            f"{name} unpacks to more than {most // 1_000_000:,} MB, which is the limit for a file "
            "of its size. Save it as plain CSV or as Parquet."
        )


@dataclass(frozen=True)
class Size:
    rows: int
    columns: int
    text: int = 0  # its length in bytes, where the cells are stored as text
    long: int = 0  # the bytes of typed text and lists, beyond what any cell takes

    @classmethod
    def of(cls, rows: int, columns: int, widths: Iterable[float]) -> "Size":
        """`widths` are the mean lengths in bytes of the cells of some columns."""
        return cls(
            rows, columns, long=int(rows * sum(max(0, width - _CELL_BYTES) for width in widths))
        )

    @classmethod
    def total(cls, sizes: list["Size"]) -> "Size":
        rows, columns, text, long = zip(*map(astuple, sizes), strict=True)
        return cls(max(1, sum(rows)), max(columns), sum(text), sum(long))

    @property
    def memory(self) -> int:
        """Roughly the bytes that it takes to evaluate it all at once."""
        cells = self.rows * (120 + self.columns * (18 if self.text else 10))
        long = max(self.long, self.text - _CELL_BYTES * self.rows * self.columns)
        return cells + self.text + 3 * long

    def memory_for(self, columns: int) -> int:
        """The same for estimates alone, from so many of its columns."""
        return 30 * self.rows * columns

    def rows_within(self, memory: int) -> int:
        return max(1, memory * self.rows // max(1, self.memory))


def check_whole(name: str, size: Size) -> None:
    if size.memory > WHOLE_MEMORY:
        raise InputError(
            f"{name} has {size.rows:,} rows, and the limit for {size.columns:,} columns is "
            f"{size.rows_within(WHOLE_MEMORY):,}, since they are read whole. Check a fixed sample."
        )
