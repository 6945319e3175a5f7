"""Each feature coded once as a few readable bins, for every analysis that looks along features."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.data.cells import is_whole
from fitproof.data.dataset import Dataset
from fitproof.data.naming import words
from fitproof.data.segments import MISSING
from fitproof.stats.arrays import bucket, sample_rows, scramble
from fitproof.stats.rows import Array, Groups

Kind: TypeAlias = Literal["number", "time", "boolean", "category"]
Unusable: TypeAlias = Literal["empty", "constant", "id", "nested"]

BINS = 32
OTHER = "(other)"
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 60_000, 20_000, 3_000_000
_ID_WORDS = {"id", "uuid", "guid", "key", "index", "idx", "unnamed"}
_CODE_WORDS = {"id", "key", "code", "zip"}
_DAY = 86_400e6  # times are counted in microseconds


@dataclass(frozen=True, eq=False)
class Feature:
    """A column's sampled rows in bins: ranges, values or levels, then OTHER, then MISSING.

    Ordered bins have `edges`: bin i holds edges[i - 1] <= value < edges[i]. `values` are floats with
    NaN for missing or, for a category, positions in `levels` (commonest first) with -1 for missing.
    """

    name: str
    kind: Kind
    codes: Array  # uint8
    labels: tuple[str, ...]
    values: Array
    edges: Array | None = None
    points: Array | None = None  # each bin's one value, where a number has few
    levels: pl.Series | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def ordered(self) -> bool:
        """Whether the bins, apart from the missing one, are in order."""
        return self.edges is not None

    @property
    def missing(self) -> int | None:
        """The bin of the empty cells, which is the last."""
        return len(self) - 1 if self.labels[-1] == MISSING else None

    @property
    def other(self) -> int | None:
        """The bin of the rare levels."""
        return self.labels.index(OTHER) if OTHER in self.labels else None

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.codes, self.labels)

    def show(self, value: float) -> str:
        """An edge or a value as the user would write it."""
        return show(value, self.kind)


@dataclass(frozen=True, eq=False)
class Features:
    """`rows` indexes the data set: all of it, or a sample of whole units. `frame` is those rows."""

    rows: Array | slice
    frame: pl.DataFrame
    usable: dict[str, Feature]
    left_out: dict[str, Unusable]


def binned_features(evaluation: Evaluation) -> Features:
    """Call it through `evaluation.once`."""
    return bin_features(evaluation.dataset, evaluation.options.seed)


def bin_features(dataset: Dataset, seed: int = 0) -> Features:
    whole = dataset.features
    most = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // max(whole.width, 1)))
    rows = sample_units(dataset, most, seed)
    frame = whole[rows] if whole.width else whole
    found = {column.name: _bin(column, whole[column.name]) for column in frame}
    usable = {name: each for name, each in found.items() if isinstance(each, Feature)}
    left_out = {name: each for name, each in found.items() if not isinstance(each, Feature)}
    return Features(rows, frame, usable, left_out)


def sample_units(dataset: Dataset, most: int, seed: int = 0) -> Array | slice:
    """About `most` rows: whole units, unless that would leave too few of them to stand for all."""
    if dataset.unit is not None and len(dataset) > most:
        lot = scramble(np.arange(65_521), seed) < np.uint64(most / len(dataset) * 2**64)
        slot = (dataset.unit % 65_521).astype(np.intp)
        rows = np.flatnonzero(lot[slot])
        if len(rows) < 2 * most and np.count_nonzero(np.bincount(slot[rows])) >= 500:
            return rows
    return sample_rows(len(dataset), most, seed)


def kind_of(column: pl.Series) -> Kind:
    if column.dtype == pl.Boolean:
        return "boolean"
    if column.dtype in (pl.Date, pl.Datetime):
        return "time"
    return "number" if column.dtype.is_numeric() or column.dtype == pl.Duration else "category"


def as_floats(column: pl.Series) -> Array:
    """Numbers, truths, times (microseconds) or durations (seconds), with NaN for missing."""
    if kind_of(column) == "time":
        column = column.dt.epoch("us")
    elif column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 1e6
    return column.cast(pl.Float64).to_numpy()


def show(value: float, kind: Kind = "number") -> str:
    if kind == "time":
        unit: Literal["D", "s"] = "s" if value % _DAY else "D"
        return str(np.datetime_as_string(np.datetime64(int(value), "us"), unit)).replace("T", " ")
    if kind == "boolean":
        return str(bool(value)).lower()
    return f"{value:z{',' if abs(value) >= 1e4 else ''}.{15 if value % 1 == 0 else 7}g}"


def _bin(column: pl.Series, whole: pl.Series) -> Feature | Unusable:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        return "nested"
    if column.null_count() == len(column):
        return "empty"
    found = _levels(column) if kind_of(column) == "category" else _numbers(column, whole)
    return "constant" if isinstance(found, Feature) and len(found) < 2 else found


def _numbers(column: pl.Series, whole: pl.Series) -> Feature | Unusable:
    kind, values = kind_of(column), as_floats(column)
    ordered = np.sort(values)[: len(values) - column.null_count()]
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    points = distinct if len(distinct) <= BINS else None
    if points is not None:
        edges, labels = points[1:], [show(value, kind) for value in points]
    else:
        integers = kind == "number" and is_whole(distinct)
        if integers and len(distinct) == len(ordered) and _counts_rows(column, whole, distinct):
            return "id"
        if integers and _CODE_WORDS & set(words(column.name)[-1:]):
            return _levels(column)
        edges = _round_cuts(ordered, distinct, kind, integers)
        shown = [show(edge, kind) for edge in edges]
        between = [f"{low} to under {high}" for low, high in pairwise(shown)]
        labels = [f"under {shown[0]}", *between, f"{shown[-1]} or more"]
    codes = np.zeros(len(values), np.uint8)
    for edge in edges:  # for so few edges, faster than any search
        codes += (values >= edge).view(np.uint8)
    if column.has_nulls():
        codes[np.isnan(values)] = len(labels)
        labels.append(MISSING)
    return Feature(column.name, kind, codes, tuple(labels), values, edges, points)


def _counts_rows(column: pl.Series, whole: pl.Series, distinct: Array) -> bool:
    """Whether whole numbers that never repeat are keys, and not amounts such as prices."""
    named = not column.name or _ID_WORDS & set(words(column.name))
    return bool(named) or distinct[-1] - distinct[0] < 10 * len(whole)


def _round_cuts(ordered: Array, distinct: Array, kind: Kind, integers: bool) -> Array:
    """Quantiles, each moved by at most a quarter of a bin to the roundest number in reach."""
    finite = distinct[np.isfinite(distinct)]
    at = np.arange(1, BINS) / BINS + np.array([[-0.25], [0], [0.25]]) / BINS
    low, exact, high = ordered[(at * len(ordered)).astype(int)].clip(finite[1], finite[-1])
    if kind == "time":
        steps = np.array([_DAY, _DAY / 24, 60e6, 1e6])
    else:
        top = np.floor(np.log10(max(abs(finite[1]), abs(finite[-1]))))
        steps = np.outer(10.0 ** (top - np.arange(16)), [10, 5]).ravel()
        steps = steps[steps >= 1] if integers else steps
    rounded = np.vstack([np.round(exact / steps[:, None]) * steps[:, None], exact])
    fits = (low <= rounded) & (rounded <= high)
    cuts = rounded[fits.argmax(0), np.arange(len(exact))]
    cuts = np.where(cuts == exact, exact, [float(f"{cut:.15g}") for cut in cuts])
    heavy = exact[1:][(exact[1:] == exact[:-1]) & (exact[1:] < finite[-1])]  # a bin of their own
    cuts = np.unique(np.append(cuts, finite[bucket(heavy, finite)]))
    return cuts[np.unique(np.searchsorted(distinct, cuts), return_index=True)[1]]


def _levels(column: pl.Series) -> Feature | Unusable:
    text = column.cast(pl.String).rename("level")
    counted = text.drop_nulls().value_counts().sort("count", "level", descending=[True, False])
    levels, counts = counted["level"], counted["count"].to_numpy()
    if len(levels) > BINS and len(levels) > 0.95 * counts.sum():
        return "id"
    values = text.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    kept = len(levels) if len(levels) <= BINS else BINS - 1
    labels = levels.head(kept).to_list() + [OTHER] * (kept < len(levels))
    codes = np.minimum(values, kept).astype(np.uint8)
    if column.has_nulls():
        codes[values < 0] = len(labels)
        labels.append(MISSING)
    return Feature(column.name, "category", codes, tuple(labels), values, levels=levels)
