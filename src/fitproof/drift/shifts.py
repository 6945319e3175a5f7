"""Has a column shifted between two samples? Every workflow asks that here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from fitproof.data.dataset import Dataset
from fitproof.data.features.bins import bin_column
from fitproof.drift.changes import Change
from fitproof.drift.columns import FIRST, LOW, Column, Role, mid_ranks
from fitproof.drift.detection import Tests, run_tests
from fitproof.drift.distances import distances
from fitproof.drift.histograms import Counting, Histogram, mean_and_sd, total
from fitproof.drift.variation import PARTS, dealt
from fitproof.stats.arrays import bucket
from fitproof.stats.binning import quantile_cuts
from fitproof.stats.rows import Array, Groups


@dataclass(frozen=True, eq=False)
class Means:
    """The mean of numbers, or the share of each category, in two samples."""

    usual: Array
    seen: Array
    error: Array  # the standard error of each difference


@dataclass(frozen=True, eq=False)
class Shift:
    """One column in two samples, tested at the false-alarm rate `alpha`."""

    column: Column
    usual: Histogram
    seen: Histogram
    tests: Tests
    alpha: float

    def change(self, reference: str = "the reference") -> Change:
        """The gravest change, in a sentence that calls the earlier sample `reference`."""
        tests = {kind: test.at(0) for kind, test in self.tests.items()}
        likeliest = min(tests, key=lambda kind: (tests[kind].p, kind != "missing"))
        kind = next((kind for kind in tests if tests[kind].flagged), likeliest)
        return Change(self.column, kind, tests[kind], self.usual, self.seen, reference)

    @property
    def ks(self) -> tuple[float, float] | None:
        """The Kolmogorov-Smirnov distance and its critical value, for a column of numbers."""
        if self.column.edges is None or not self.seen.counts[LOW:].any():
            return None
        distance = float(distances(self.column, self.usual, [self.seen])["ks"][0])
        return distance, float(special.kolmogi(self.alpha) * self._unit_error)

    @property
    def means(self) -> Means | None:
        """The shares of `column.categories`, or the one mean. None if a sample has no number."""
        if self.column.edges is None:
            named = slice(FIRST, FIRST + len(self.column.categories))
            usual, seen = self.usual.shares[named], self.seen.shares[named]
            pooled = (usual + seen) / 2
            return Means(usual, seen, np.sqrt(pooled * (1 - pooled)) * self._unit_error)
        both = np.array([mean_and_sd(self.column, side) for side in (self.usual, self.seen)], float)
        if np.isnan(both).any():
            return None
        sd = np.hypot(*both[:, 1:]) / np.sqrt(2)
        return Means(both[0, :1], both[1, :1], sd * self._unit_error)

    @property
    def _unit_error(self) -> float:
        """The standard error of a difference of means, in standard deviations of a row."""
        rows = np.array([h.counts[LOW:].sum() * h.rows_per_weight for h in (self.usual, self.seen)])
        return float(np.sqrt((1 / rows.clip(min=1e-9)).sum()))


def find_shifts(
    columns: Sequence[Column], usual: Sequence[Histogram], seen: Sequence[Histogram], alpha: float
) -> list[Shift]:
    """Test each column's histogram against its usual one, each at the false-alarm rate `alpha`."""
    tested = run_tests(columns, [usual], [seen], np.array([alpha]))
    return [Shift(*each, alpha) for each in zip(columns, usual, seen, tested, strict=True)]


def shift_between(
    before: tuple[Dataset, pl.Series], after: tuple[Dataset, pl.Series], role: Role, alpha: float
) -> Shift:
    """Test an Enum or a column of numbers in two data sets, allowing for dependent rows."""
    values = before[1]
    categorical = values.dtype == pl.Enum
    column = Column.fit(values, None if categorical else bin_column(values), role, categorical)
    histograms = []
    for dataset, cells in (before, after):
        parts = Counting.of(dataset, independent_parts(dataset)).histograms(column, cells)[1]
        whole = total(parts)
        squared_weight = whole.squared_weight * design_effect(parts)
        histograms.append(replace(whole, squared_weight=squared_weight))
    return find_shifts([column], histograms[:1], histograms[1:], alpha)[0]


def independent_parts(dataset: Dataset) -> Groups | None:
    """Stretches of time or sets of whole units, or None if the rows are independent."""
    if dataset.time is not None:
        clock = dataset.time.astype(float)
        cuts = quantile_cuts(clock, PARTS)
        return Groups(bucket(clock, cuts), ("",) * (len(cuts) + 1))
    return None if dataset.unit is None else dealt(dataset.unit)


def design_effect(parts: Sequence[Histogram]) -> float:
    """How many times more the parts differ, in bins or in rank, than independent rows would."""
    whole = total(parts)
    used = whole.counts > 0
    filled = [part.counts[used] for part in parts if part.counts.any()]
    counts = np.array(filled) * whole.rows_per_weight
    if min(counts.shape) < 2:
        return 1.0
    sizes, shares = counts.sum(1), counts.sum(0) / counts.sum()
    excess = counts - np.outer(sizes, shares)
    in_bins = (excess**2 / np.outer(sizes, shares)).sum() / (len(shares) - 1)
    ranks = mid_ranks(whole.counts)[used]
    variance = shares @ (ranks - shares @ ranks) ** 2
    in_rank = ((excess @ ranks) ** 2 / sizes).sum() / variance if variance > 1e-12 else 0.0
    return max(1.0, float(max(in_bins, in_rank)) / (len(sizes) - 1))
