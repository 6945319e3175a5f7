"""The unit that nobody named: a column whose rows go wrong together, as those of one user do.

A model allows for an ordinary feature, so that its errors are not alike within a category.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.encoding.context import unit_hashes
from fitproof.data.residuals import Signal, residuals_of
from fitproof.data.roles import Roles
from fitproof.data.roles.features import ORIGIN, SYNTHETIC
from fitproof.data.roles.naming import names_a_unit
from fitproof.data.series import FEWEST_SERIES
from fitproof.io.parsing.words import is_rounded
from fitproof.io.table import Table
from fitproof.options import mention
from fitproof.parallel import in_parallel
from fitproof.stats.arrays import dense_ranks, effective_size, is_whole
from fitproof.stats.clustering import Clusters
from fitproof.stats.false_alarms import EVALUATE
from fitproof.stats.rows import Array
from fitproof.stats.separation import ranks

_ALPHA = EVALUATE["unit"]  # the chance of finding a unit among independent rows
_FEWEST, _FEWEST_IF_NAMED, _MANY = 20, 10, 200  # values; ordinary features seldom have many
_FEWEST_EFFECTIVE = 5
_ADDED_VARIANCE = 0.25  # with a quarter more, a 95% interval still covers 92%
_CORRELATION, _CORRELATION_IF_KNOWN = 0.01, 0.1  # between the errors of two of its rows
_CORRELATION_OF_OUTCOMES, _CORRELATION_OF_TRAIT = 0.05, 0.7
_GLANCE, _ROWS, _MOST_ROWS = 1000, 40_000, 200_000
_MOST_MODELS = 3
_LONGEST_KEY, _TIME_BLOCKS = 100, 127


def with_unit(dataset: Dataset, table: Table | None, roles: Roles) -> Dataset:
    """The data set with the unit that its models' errors show, if any. It stays a feature."""
    if roles.unit is not None or dataset.unit is not None or not dataset.models:
        return dataset
    if dataset.task.in_series and dataset.series is not None:
        return _series_as_unit(dataset, dataset.series)
    if table is None:
        return dataset
    candidates = list(_candidates(dataset, table))

    def effect(candidate: tuple[_Sample, Keys]) -> tuple[str, float]:
        sample, keys = candidate
        return keys.name, sample.design_effect(keys, _ALPHA / len(candidates))

    effects = dict(in_parallel(effect, candidates, len(dataset) // 10))
    column = max(effects, key=effects.__getitem__, default=None)
    if column is None or effects[column] <= 1:
        return dataset
    return adopt_unit(dataset, table, column, "rows that share it go wrong together")


def _series_as_unit(dataset: Dataset, series: Array) -> Dataset:
    """A few series are no sample of series, and intervals then hold for those alone."""
    parts = series[:_ROWS], series  # the first rows usually settle it
    if all(pl.Series(part).n_unique() < FEWEST_SERIES for part in parts):
        return dataset
    return replace(
        dataset, unit=series, columns=dataset.columns | {"unit": dataset.columns["series"]}
    )


def unit_of_outcomes(columns: list[pl.Series], outcome: Array | None) -> str | None:
    """The unit, where there is no model yet, and so no errors to go by.

    Any useful feature makes outcomes alike. A unit also has the name of one or many values, or
    else is of even sizes and has a trait by which a model could tell its values apart.
    """
    columns = [values.head(_MOST_ROWS) for values in columns]
    candidates = [Keys.of(v) for v in columns if could_be_keys(v) and _is_varied(v)]
    candidates = [keys for keys in candidates if keys.repeat]
    if outcome is None:
        return next((keys.name for keys in candidates if keys.named), None)
    effects = {}
    for keys in candidates:
        clusters = keys.clusters(outcome[:_MOST_ROWS])
        bound = clusters.least_design_effect(_ALPHA / len(candidates))
        alike = bound > 1 and clusters.correlation >= _CORRELATION_OF_OUTCOMES
        if alike and (keys.named or not _is_amount(keys, clusters, outcome)):
            effects[keys] = bound
    ranked = sorted(effects, key=effects.__getitem__, reverse=True)
    return next((k.name for k in ranked if k.likely or _is_recognisable(k, columns)), None)


def _is_amount(keys: "Keys", clusters: Clusters, outcome: Array) -> bool:
    """Whether outcomes follow the numbers' order, or are alike only at the commonest, such as 0."""
    rest = ~np.isin(keys.codes, np.argsort(keys.sizes)[-3:])
    others = replace(keys, rows=keys.rows[rest], codes=keys.codes[rest]).clusters(outcome)
    spiked = keys.numeric and others.correlation < _CORRELATION_OF_OUTCOMES
    return spiked or keys.is_quantity(clusters)


def _is_recognisable(keys: "Keys", columns: list[pl.Series]) -> bool:
    if effective_size(keys.sizes * 1.0) < len(keys.sizes) / 2:
        return False
    numbers = (v for v in columns if v.dtype.is_numeric() and v.name != keys.name)
    traits = (keys.clusters(values.cast(pl.Float64).to_numpy()) for values in numbers)
    return any(trait.correlation > _CORRELATION_OF_TRAIT for trait in traits)


def adopt_unit(dataset: Dataset, table: Table, column: str, why: str) -> Dataset:
    hashes = unit_hashes(table.hashes(column))
    note = f"Inferred {mention('unit', column)}: {why} ({mention('unit', 'none')})."
    return replace(
        dataset,
        unit=hashes if dataset.position is None else hashes[dataset.position],
        unit_inferred=True,
        columns=dataset.columns | {"unit": column},
        layout=replace(dataset.layout, roles=dataset.layout.roles | {"unit": column}),
        notes=(*dataset.notes, note),
    )


@dataclass(frozen=True, eq=False)
class Keys:
    """A column of text or whole numbers, as codes. Those of numbers are in order."""

    name: str
    rows: Array  # those that are not empty
    codes: Array
    numeric: bool

    @classmethod
    def of(cls, values: pl.Series) -> "Keys":
        cells, numeric = values.alias(""), values.dtype.is_numeric()
        known = cells.drop_nulls()
        if not numeric or known.dtype in (pl.Int128, pl.UInt128):
            known, numeric = known.hash(), False
        codes = dense_ranks(known.to_numpy())
        return cls(values.name, np.flatnonzero(cells.is_not_null()), codes, numeric)

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes)

    @cached_property
    def named(self) -> bool:
        return names_a_unit(self.name)

    @property
    def likely(self) -> bool:
        """Whether it looks like a unit, before anything is known of its rows."""
        return self.named or len(self.sizes) >= _MANY

    @property
    def repeat(self) -> bool:
        """Whether enough values repeat, and no few of them hold most of the rows."""
        fewest = _FEWEST_IF_NAMED if self.named else _FEWEST
        effective = effective_size(self.sizes * 1.0)
        return bool(np.sum(self.sizes > 1) >= fewest and effective >= _FEWEST_EFFECTIVE)

    def clusters(self, values: Array) -> Clusters:
        """Of the ranks of a value for every row. Unknown ones count as the middle."""
        keyed = values[self.rows] * 1.0
        known, centred = ~np.isnan(keyed), np.zeros(len(keyed))
        centred[known] = ranks(keyed[known]) - 0.5
        return Clusters.of(self.codes, centred)

    def is_quantity(self, clusters: Clusters) -> bool:
        """The next value of an age or an hour is much like this one. The next id is not."""
        smooth = clusters.neighbours_covariance > clusters.covariance / 2
        return self.numeric and smooth


def could_be_keys(values: pl.Series) -> bool:
    values = values.alias("").drop_nulls()
    if values.dtype in (pl.String, pl.Categorical, pl.Enum):
        return not (values.cast(pl.String).str.len_bytes() > _LONGEST_KEY).any()
    if values.dtype.is_float():  # whole numbers with gaps, from pandas
        return is_whole(values.to_numpy()) and not is_rounded(values).any()
    return values.dtype.is_integer()


@dataclass(frozen=True, eq=False)
class _Sample:
    """Some of the rows of `whole`."""

    whole: Dataset
    index: slice

    @cached_property
    def dataset(self) -> Dataset:
        return self.whole.bare.take(self.index)

    def read(self, table: Table, columns: list[str]) -> list[pl.Series]:
        rows = self.dataset.places
        head = table.head(int(rows.max()) + 1)
        head.prefetch(columns)
        return [head.feature(column)[rows] for column in columns]

    @cached_property
    def errors(self) -> list[list[Signal]]:
        models = (self.dataset.models + self.dataset.baselines)[:_MOST_MODELS]
        residuals = residuals_of(self.dataset)
        return [signals for model in models if (signals := residuals.signals(self.dataset, model))]

    @cached_property
    def signals(self) -> list[Signal]:
        """Each model's error and its size, and how far that differs from the first model's."""
        first, *others = (size for size, *_ in self.errors)
        gaps = (Signal(o.values - first.values, np.hstack([o.basis, first.basis])) for o in others)
        return [*chain(*self.errors), *gaps]

    @cached_property
    def time_blocks(self) -> Array | None:
        time = self.dataset.time
        if time is None or time.min() == time.max():
            return None
        return (ranks(time) * _TIME_BLOCKS).astype(np.intp)

    def design_effect(self, keys: Keys, alpha: float) -> float:
        """A lower bound on the largest design effect, or 1 if the column is no unit."""
        enough = keys.repeat and len(keys.sizes) > 2 * len(self.dataset.task.classes)
        if not (enough and self.errors):
            return 1
        signals = [signal.take(keys.rows) for signal in self.signals]
        if keys.named:  # users are a sample even where the model knows them well
            signals += [Signal(signal.values, signal.basis[:, :1]) for signal in signals]
        return max(self._effect(keys, signal, alpha / len(signals)) for signal in signals)

    def _effect(self, keys: Keys, signal: Signal, alpha: float) -> float:
        clusters = Clusters.of(keys.codes, signal.residuals)
        bound = clusters.least_design_effect(alpha)
        added = (clusters.design_effect - 1) * len(self.whole) / len(self.dataset)
        if not (bound > 1 and added >= _ADDED_VARIANCE):
            return 1
        if not keys.named:
            if clusters.correlation < _CORRELATION or keys.is_quantity(clusters):
                return 1
            slight = clusters.correlation < _CORRELATION_IF_KNOWN and not keys.likely
            if slight and self._is_known(keys):
                return 1
            if self._time_covers(keys, signal, clusters, alpha):
                return 1
        read = len(self.dataset) / len(self.whole)
        return bound if _is_widespread(keys, signal, clusters, read) else 1

    def _time_covers(self, keys: Keys, signal: Signal, clusters: Clusters, alpha: float) -> bool:
        """Whether the keys add little to blocks of time, as a day's weather only tells the day."""
        if self.time_blocks is None:
            return False
        blocks = self.time_blocks[keys.rows]
        by_time = Clusters.of(blocks, signal.residuals)
        across = Clusters.of(keys.codes, signal.residuals, blocks)
        lasts = across.least_design_effect(alpha) > 1
        matters = across.excess.sum() >= _ADDED_VARIANCE * by_time.excess.sum()
        return not (lasts and matters and across.covariance > clusters.covariance / 2)

    def _is_known(self, keys: Keys) -> bool:
        """Whether the first model reads the column, or predicts most of what it does."""
        if keys.name in (*self.whole.layout.features, *(self.whole.models[0].inputs or ())):
            return True
        _, *errors = (signal.take(keys.rows) for signal in self.errors[0])
        if not errors:
            return False
        pairs = ((e.values - e.values.mean(), e.residuals) for e in errors)
        both = [[Clusters.of(keys.codes, values) for values in pair] for pair in pairs]
        before, after = max(both, key=lambda pair: pair[0].covariance)
        return before.least_design_effect(_ALPHA) > 1 and after.covariance < before.covariance / 2


def _is_widespread(keys: Keys, signal: Signal, clusters: Clusters, read: float) -> bool:
    """Whether the effect outlasts the worst few values. If not, those are weak segments.

    In what may be an amount, it must still matter. `read` is the share of the rows at hand.
    """
    few = 3 if keys.likely else max(3, len(keys.sizes) // 20)
    rest = np.flatnonzero(~np.isin(keys.codes, np.argsort(clusters.excess)[-few:]))
    others = Clusters.of(keys.codes[rest], signal.take(rest).residuals)
    matters = others.design_effect - 1 >= _ADDED_VARIANCE * read
    return others.least_design_effect(0.05) > 1 and (matters or keys.named or not keys.numeric)


def free_for_unit(dataset: Dataset, table: Table) -> list[str]:
    """The columns without a role, and an id or a series, which may be the unit as well."""
    layout = dataset.layout
    shared = {layout.roles.get(role) for role in ("id", "series")} - {*layout.ignore, *layout.by}
    taken = {*layout.taken, *layout.by, ORIGIN, SYNTHETIC} - shared
    free = [column for column in table.columns if column not in taken]
    if not (free and dataset.task.case_role):
        return free
    head = table.head(_MOST_ROWS)  # a unit holds whole cases
    cases = head.hashes(dataset.columns[dataset.task.case_role]).to_frame("case")
    pairs = {column: cases.with_columns(value=head.raw(column)).n_unique() for column in free}
    return [column for column in free if pairs[column] == cases.n_unique()]


def _candidates(dataset: Dataset, table: Table) -> Iterator[tuple[_Sample, Keys]]:
    """The columns that could be keys, each on some rows. No wide column is read whole."""
    if not (free := free_for_unit(dataset, table)):
        return
    glance = _Sample(dataset, slice(_GLANCE)).read(table, free)
    keyed = [v.name for v in glance if could_be_keys(v) and (_in_runs(v) or _is_varied(v))]
    # Enough rows for two to share a unit now and then, however many units there are.
    rows = max(_ROWS, 60 * math.isqrt(len(dataset)))
    first = _Sample(dataset, slice(rows))
    spread = _Sample(dataset, slice(0, None, len(dataset) // rows + 1))
    for values in first.read(table, keyed) if keyed else ():
        sample = first
        if len(dataset) > rows and _in_runs(values) and values.alias("").n_unique() < _MANY:
            sample, (values,) = spread, spread.read(table, [values.name])
        if could_be_keys(values):
            yield sample, Keys.of(values)


def _in_runs(values: pl.Series) -> bool:
    """Whether the rows are sorted by these values, so that the first show only a few of them."""
    return len(values.alias("").rle()) <= len(values) / 20


def _is_varied(values: pl.Series) -> bool:
    return values.alias("").n_unique() >= _FEWEST_IF_NAMED


def outcomes_as_numbers(dataset: Dataset) -> Array | None:
    return residuals_of(dataset).outcome(dataset)
