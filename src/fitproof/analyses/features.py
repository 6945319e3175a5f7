"""Each feature coded once as a few readable bins, for every analysis that looks along features."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.analyses.evaluation import Evaluation
from fitproof.data.dataset import Dataset
from fitproof.data.encoding.segments import MISSING
from fitproof.data.parsing.labels import in_natural_order
from fitproof.data.roles.naming import words
from fitproof.stats.arrays import is_whole, sample_rows, scramble
from fitproof.stats.rows import Array, Groups

Kind: TypeAlias = Literal["number", "time", "boolean", "category"]
Unusable: TypeAlias = Literal["empty", "constant", "id", "nested"]

BINS = 32
_FEW, _RUNS = 12, 10  # bins that can be read as they are, and the runs that more are merged into
OTHER = "(other)"
NO_FEATURES = "there are no features"
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 60_000, 20_000, 3_000_000
_ID_WORDS = {"id", "uuid", "guid", "key", "index", "idx", "unnamed"}
_CODE_WORDS = {"id", "key", "code", "zip"}
_DAY = 86_400e6  # times are counted in microseconds


@dataclass(frozen=True, eq=False)
class Feature:
    """A column's sampled rows in bins: ranges, values or levels, then OTHER, then MISSING.

    Ordered bins have `edges`: bin i holds edges[i - 1] <= value < edges[i]. `values` are floats,
    NaN for missing, or for a category positions in `levels` (commonest first), -1 for missing.
    """

    name: str
    kind: Kind
    codes: Array  # uint8
    labels: tuple[str, ...]
    values: Array
    distinct: Array  # of the values that are there, in order
    counts: Array  # the rows of each
    edges: Array | None = None
    levels: pl.Series | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def ordered(self) -> bool:
        """Whether the bins, apart from the missing one, are in order."""
        return self.edges is not None

    @property
    def points(self) -> Array | None:
        """Each bin's one value, where a number has few."""
        return self.distinct if self.ordered and len(self.distinct) <= BINS else None

    @property
    def known(self) -> Array:
        return ~np.isnan(self.values) if self.ordered else self.values >= 0

    @property
    def missing(self) -> int | None:
        """The bin of the empty cells, which is the last."""
        return len(self) - 1 if self.counts.sum() < len(self.codes) else None

    @property
    def named(self) -> int:
        """How many bins there are, apart from the missing one."""
        return len(self) - (self.missing is not None)

    @property
    def other(self) -> int | None:
        """The bin of the rare levels."""
        return BINS - 1 if not self.ordered and len(self.distinct) > BINS else None

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.codes, self.labels)

    def show(self, value: float, brief: bool = False) -> str:
        """An edge or a value as the user would write it, or briefly in four digits."""
        if brief and self.kind == "number" and math.isfinite(value) and value % 1:
            value = round(value) if abs(value) >= 1000 else float(f"{value:.4g}")
        return show(value, self.kind)

    def coarse(self) -> Groups:
        """Few enough bins to read: ranges of about equal size, or the commonest levels."""
        named = self.named
        if self.edges is None:
            kept = named if named <= _FEW else _FEW - 1
            labels = [*in_natural_order(self.labels[:kept]), *[OTHER] * (kept < named)]
            merged = np.array([*map(labels.index, self.labels[:kept]), *[kept] * (named - kept)])
        elif named <= _FEW:
            return self.groups
        else:
            merged = runs(self.groups.sum()[:named])
            starts = np.unique(merged, return_index=True)[1]
            labels = _ranges([self.show(edge) for edge in self.edges[starts[1:] - 1]])
            if self.points is not None:
                ends = zip(starts, [*starts[1:] - 1, named - 1], strict=True)
                labels = [" to ".join(self.labels[at] for at in sorted({*pair})) for pair in ends]
        return Groups(np.append(merged, len(labels))[self.codes], (*labels, *self.labels[named:]))


@dataclass(frozen=True, eq=False)
class Features:
    """`rows` indexes the data set: all of it, or a sample of whole units."""

    rows: Array | slice
    every: dict[str, Feature]  # but for empty and nested columns
    left_out: dict[str, Unusable]

    @cached_property
    def usable(self) -> dict[str, Feature]:
        return {name: each for name, each in self.every.items() if name not in self.left_out}


def binned_features(evaluation: Evaluation) -> Features:
    """Call it through `evaluation.once`."""
    return bin_features(evaluation.dataset, evaluation.options.seed)


def binned_target(evaluation: Evaluation) -> Feature | None:
    """A numeric outcome in the features' rows. Call it through `evaluation.once`."""
    dataset, rows = evaluation.dataset, evaluation.once(binned_features).rows
    column = pl.Series(dataset.columns["target"], dataset.target[rows])
    return None if dataset.task.classes else bin_column(column)


def bin_features(dataset: Dataset, seed: int = 0) -> Features:
    whole = dataset.features
    most = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // max(whole.width, 1)))
    rows = sample_units(dataset, most, seed)
    sampled = whole if isinstance(rows, slice) else rows_of(whole, rows).rechunk()
    every = {column.name: found for column in sampled if (found := bin_column(column))}
    faults = {column.name: _fault(column, every.get(column.name)) for column in whole}
    return Features(rows, every, {name: fault for name, fault in faults.items() if fault})


def rows_of(frame: pl.DataFrame, rows: Array) -> pl.DataFrame:
    """Rows in rising order. A mask takes them from a frame in chunks faster than an index."""
    if not frame.width:
        return frame
    mask = np.zeros(frame.height, bool)
    mask[rows] = True
    return frame.filter(mask)


def bin_column(column: pl.Series) -> Feature | None:
    """None where there is nothing to bin."""
    if _is_nested(column) or column.null_count() == len(column):
        return None
    return _levels(column) if kind_of(column) == "category" else _numbers(column)


def runs(sizes: Array) -> Array:
    """For each bin, which of a few runs of about equal size it belongs to."""
    if len(sizes) <= _FEW:
        return np.arange(len(sizes))
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    return np.append(0, np.diff((middles * _RUNS).astype(int)) > 0).cumsum()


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
    if column.dtype in (pl.Float64, pl.Float32, pl.Int64):
        return np.asarray(column.to_numpy(), float)
    column = column.alias("")  # Polars could take the name for a pattern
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
    digits = 15 if abs(value) >= 1e6 else 7
    return f"{value:z{',' if abs(value) >= 1e4 else ''}.{digits}g}"


def _is_nested(column: pl.Series) -> bool:
    return column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary)


def _fault(whole: pl.Series, feature: Feature | None) -> Unusable | None:
    if feature is None:
        return "nested" if _is_nested(whole) else "empty"
    if len(feature) < 2:
        return "constant"
    distinct, rows = feature.distinct, feature.counts.sum()
    if len(distinct) <= max(BINS, 0.95 * rows) or feature.kind == "time":
        return None
    if feature.kind == "category":
        return "id"
    if not is_whole(distinct):
        return None
    # Amounts, such as prices, may hardly repeat either. Keys repeat less than chance would have it.
    span = distinct[-1] - distinct[0]
    counter = rows**2 / (2 * span) > 4 * (rows - len(distinct)) + 10
    counter = counter or (span < 2 * len(whole) and whole.alias("").is_sorted())
    return "id" if counter or not whole.name or _ID_WORDS & set(words(whole.name)) else None


def _numbers(column: pl.Series) -> Feature:
    kind, values = kind_of(column), as_floats(column)
    ordered = np.sort(values)[: len(values) - column.null_count()]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    distinct, counts = ordered[starts], np.diff(starts, append=len(ordered))
    if len(distinct) <= BINS:
        edges, labels = distinct[1:], [show(value, kind) for value in distinct]
    else:
        integers = kind == "number" and is_whole(distinct)
        if integers and _CODE_WORDS & set(words(column.name)[-1:]):
            return _levels(column)
        edges = _round_cuts(ordered, distinct, kind, integers)
        labels = _ranges([show(edge, kind) for edge in edges])
    codes = np.zeros(len(values), np.uint8)
    for edge in edges:  # for so few edges, faster than any search
        codes += (values >= edge).view(np.uint8)
    if column.has_nulls():
        codes[np.isnan(values)] = len(labels)
        labels.append(MISSING)
    return Feature(column.name, kind, codes, tuple(labels), values, distinct, counts, edges)


def _ranges(edges: list[str]) -> list[str]:
    between = [f"{low} to under {high}" for low, high in pairwise(edges)]
    return [f"under {edges[0]}", *between, f"{edges[-1]} or more"]


def _round_cuts(ordered: Array, distinct: Array, kind: Kind, integers: bool) -> Array:
    """Quantiles, each moved by at most a quarter of a bin to the roundest number in reach."""
    finite = distinct[int(distinct[0] == -np.inf) : np.searchsorted(distinct, np.inf)]
    at = (np.arange(1, BINS) + np.array([[-0.25], [0], [0.25]])) / BINS
    low, exact, high = ordered[(at * len(ordered)).astype(int)].clip(finite[1], finite[-1])
    if kind == "time":
        step, parts = np.array([[_DAY], [_DAY / 24], [60e6], [1e6]]), np.ones(1)
    else:
        top = int(np.clip(np.log10(max(abs(finite[1]), abs(finite[-1]))), -280, 280))
        decimals = np.arange(-top - 1, 1 if integers else 14 - top).repeat(2)[:, None]
        step, parts = 10.0 ** (-decimals).clip(min=0), 10.0 ** decimals.clip(min=0)
        parts[1::2] *= 2  # halves come between one decimal and the next
    rounded = np.vstack([np.rint(exact * parts / step) * step / parts, exact])
    fits = (low <= rounded) & (rounded <= high)
    cuts = rounded[fits.argmax(0), np.arange(len(exact))]
    heavy = exact[1:][(exact[1:] == exact[:-1]) & (exact[1:] < finite[-1])]  # a bin of their own
    cuts = np.unique(np.append(cuts, finite[np.searchsorted(finite, heavy, "right")]))
    return cuts[np.unique(np.searchsorted(distinct, cuts), return_index=True)[1]]


def _levels(column: pl.Series) -> Feature:
    text = column.cast(pl.String).rename("level")
    levels, counts = (
        text.drop_nulls().value_counts().sort("count", "level", descending=[True, False])
    )
    values = text.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    kept = len(levels) if len(levels) <= BINS else BINS - 1
    labels = levels.head(kept).to_list() + [OTHER] * (kept < len(levels))
    codes = np.minimum(values, kept).astype(np.uint8)
    if column.has_nulls():
        codes[values < 0] = len(labels)
        labels.append(MISSING)
    tally = np.arange(len(levels)), counts.cast(pl.Int64).to_numpy()
    return Feature(column.name, "category", codes, tuple(labels), values, *tally, levels=levels)
