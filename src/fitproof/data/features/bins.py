"""One column as a few readable bins."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fitproof.data.cells import are_scattered_codes
from fitproof.data.encoding.segments import MISSING
from fitproof.data.features.values import DAY, Kind, as_floats, is_opaque, kind_of, show
from fitproof.data.personal import masked, masked_labels, public_labels
from fitproof.io.parsing.labels import in_natural_order
from fitproof.stats.arrays import is_whole
from fitproof.stats.binning import range_labels
from fitproof.stats.rows import Array, Groups

BINS = 32
_FEW, _RUNS = 12, 10  # bins that can be read as they are, and the runs that more are merged into
OTHER = "(other)"


@dataclass(frozen=True, eq=False)
class Feature:
    """A column's sampled rows in bins: ranges, values or levels, then OTHER, then MISSING.

    Ordered bins have `edges`: bin i holds edges[i - 1] <= value < edges[i]. `values` are floats,
    NaN for missing, or for a category positions in `levels` (commonest first), -1 for missing.
    Outputs may quote `labels` and what `show` gives, but not `levels`.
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
    personal: bool = False
    term: tuple[str, str] | None = None  # a column of text and the word or phrase that it may hold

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
        if self.personal:
            return masked(value)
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
            labels = range_labels(_written(self.edges[starts[1:] - 1], self.kind, self.personal))
            if self.points is not None:
                ends = zip(starts, [*starts[1:] - 1, named - 1], strict=True)
                labels = [" to ".join(self.labels[at] for at in sorted({*pair})) for pair in ends]
        return Groups(np.append(merged, len(labels))[self.codes], (*labels, *self.labels[named:]))


def bin_column(column: pl.Series, personal: bool = False) -> Feature | None:
    """None where there is nothing to bin."""
    if is_opaque(column) or column.null_count() == len(column):
        return None
    return (_levels if kind_of(column) == "category" else _numbers)(column, personal)


def runs(sizes: Array) -> Array:
    """For each bin, which of a few runs of about equal size it belongs to."""
    if len(sizes) <= _FEW:
        return np.arange(len(sizes))
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    return np.append(0, np.diff((middles * _RUNS).astype(int)) > 0).cumsum()


def _numbers(column: pl.Series, personal: bool) -> Feature:
    kind, values = kind_of(column), as_floats(column)
    ordered = np.sort(values)[: len(values) - column.null_count()]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    distinct, counts = ordered[starts], np.diff(starts, append=len(ordered))
    if len(distinct) <= BINS:
        edges, labels = distinct[1:], _written(distinct, kind, personal)
    else:
        integers = kind == "number" and is_whole(distinct)
        if integers and are_scattered_codes(distinct, len(ordered)):
            return _levels(column, personal)
        edges = _round_cuts(ordered, distinct, kind, integers)
        labels = range_labels(_written(edges, kind, personal))
    codes = np.zeros(len(values), np.uint8)
    for edge in edges:  # for so few edges, faster than any search
        codes += (values >= edge).view(np.uint8)
    if column.has_nulls():
        codes[np.isnan(values)] = len(labels)
        labels.append(MISSING)
    binned = codes, tuple(labels), values, distinct, counts, edges
    return Feature(column.name, kind, *binned, personal=personal)


def _written(values: Array, kind: Kind, personal: bool) -> list[str]:
    return masked_labels(values) if personal else [show(value, kind) for value in values]


def _round_cuts(ordered: Array, distinct: Array, kind: Kind, integers: bool) -> Array:
    """Quantiles, each moved by at most a quarter of a bin to the roundest number in reach."""
    finite = distinct[int(distinct[0] == -np.inf) : np.searchsorted(distinct, np.inf)]
    at = (np.arange(1, BINS) + np.array([[-0.25], [0], [0.25]])) / BINS
    low, exact, high = ordered[(at * len(ordered)).astype(int)].clip(finite[1], finite[-1])
    if kind == "time":
        step, parts = np.array([[DAY], [DAY / 24], [60e6], [1e6]]), np.ones(1)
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


def _levels(column: pl.Series, personal: bool) -> Feature:
    text = column.cast(pl.String).rename("level")
    levels, counts = (
        text.drop_nulls().value_counts().sort("count", "level", descending=[True, False])
    )
    values = text.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    kept = len(levels) if len(levels) <= BINS else BINS - 1
    labels = public_labels(levels.head(kept), personal) + [OTHER] * (kept < len(levels))
    codes = np.minimum(values, kept).astype(np.uint8)
    if column.has_nulls():
        codes[values < 0] = len(labels)
        labels.append(MISSING)
    tally = np.arange(len(levels)), counts.cast(pl.Int64).to_numpy()
    binned = codes, tuple(labels), values, *tally
    return Feature(column.name, "category", *binned, levels=levels, personal=personal)
