"""The simple model that a complex one should beat: ridge or logistic regression."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from fitproof.data.dataset import Dataset, Model
from fitproof.data.personal import is_personal, public_labels
from fitproof.models.abilities import Modelling
from fitproof.models.frames import is_text
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array

LINEAR = "linear baseline"
MOST_ROWS, _MOST_LEVELS = 20_000, 20
_BATCH_CELLS, _FEWEST_ROWS = 1_000_000, 10_000  # predicted at once
_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Term:
    """A number in standard deviations, with the mean for missing; or whether a level is there."""

    column: str
    levels: tuple[str, ...] = ()
    centre: float = 0.0
    scale: float = 1.0
    ends: tuple[float, float] = (0.0, 0.0)
    personal: bool = False

    @property
    def names(self) -> list[str]:
        levels = public_labels(self.levels, self.personal)
        return [f"{self.column} = {quoted(level)}" for level in levels] or [self.column]

    def of(self, features: pl.DataFrame) -> Array:
        """A line for each of `names`, and a column for each row."""
        values = features.get_column(self.column)
        if self.levels:
            known = values.alias("").cast(pl.String).cast(pl.Enum(self.levels), strict=False)
            codes = known.to_physical().cast(pl.Int8).fill_null(-1).to_numpy()
            return codes == np.arange(len(self.levels))[:, None]
        numbers = _numbers(values).clip(*self.ends)
        numbers -= self.centre
        numbers /= self.scale
        numbers[np.isnan(numbers)] = 0
        return numbers[None]


@dataclass(frozen=True, eq=False)
class Linear:
    """`weights` has a row for the intercept and each term's name, and a column for each output."""

    modelling: Modelling
    terms: list[Term]
    weights: Array

    @classmethod
    def fit(cls, training: Dataset, columns: Sequence[str]) -> "Linear":
        """Fit it with scikit-learn's default penalty, on a sample if the data is long."""
        modelling = Modelling.require(training.task)
        rows = training.take(sample_rows(len(training), MOST_ROWS))
        terms = [term for column in columns if (term := _term(rows.features.get_column(column)))]
        inputs = np.vstack([np.ones(len(rows)), *(term.of(rows.features) for term in terms)])
        weight = np.ones(len(rows)) if rows.mass is None else rows.mass / rows.mass.mean()
        penalty = np.append(1e-6, np.ones(len(inputs) - 1))  # the intercept has next to none
        with one_blas_thread():
            return cls(modelling, terms, modelling.fit_linear(inputs, rows.target, weight, penalty))

    def predict(self, dataset: Dataset, threshold: float | None = None) -> Model:
        outputs = np.repeat(self.weights[:1].T, len(dataset), axis=1)
        size = max(_BATCH_CELLS // len(self.weights), _FEWEST_ROWS)
        for start in range(0, len(dataset), size) if self.terms else ():
            batch = dataset.features.slice(start, size)
            inputs = np.vstack([term.of(batch) for term in self.terms])
            with one_blas_thread():
                outputs[:, start : start + size] += self.weights[1:].T @ inputs
        return self.modelling.read_linear(LINEAR, outputs, threshold)


def one_blas_thread() -> AbstractContextManager[object]:
    """On small products, the threads of NumPy's and SciPy's BLAS mostly wait for each other."""
    return _thread_pools().limit(limits=1, user_api="blas")


def _numbers(values: pl.Series) -> Array:
    if values.dtype.is_float() or values.dtype.is_integer():
        return values.to_numpy().astype(float, copy=False)
    values = values.alias("")  # Polars could take the name for a pattern
    values = values.dt.epoch("ms") if values.dtype in (pl.Date, pl.Datetime) else values
    values = values.cast(pl.String) if is_text(values) else values
    return values.cast(pl.Float64, strict=False).to_numpy()


def _term(values: pl.Series) -> Term | None:
    if is_text(values):
        counts = values.alias("level").cast(pl.String).drop_nulls().value_counts()
        common = counts.filter(pl.col("count") > 1).sort("count", "level", descending=True)
        levels = tuple(common["level"].head(_MOST_LEVELS))
        return Term(values.name, levels, personal=is_personal(values)) if levels else None
    if not (values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.Boolean):
        return None
    numbers = _numbers(values)
    known = numbers[np.isfinite(numbers)]
    if not len(known) or known.min() == known.max():
        return None
    ends = known.min(), known.max()
    size = np.abs(ends).max()  # the squares of very large or small numbers do not fit a float
    known /= size
    return Term(values.name, (), size * known.mean(), size * known.std(), ends)
