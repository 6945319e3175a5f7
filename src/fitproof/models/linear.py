"""The simple model that a complex one should beat: ridge or logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from fitproof.data.dataset import Dataset, Model
from fitproof.models.frames import is_text
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array, Task

LINEAR = "linear baseline"
_MOST_ROWS, _MOST_LEVELS, _BATCH = 20_000, 20, 20_000


@dataclass(frozen=True)
class Term:
    """A number in standard deviations, with the mean for missing; or whether a level is there."""

    column: str
    levels: tuple[str, ...] = ()
    centre: float = 0.0
    scale: float = 1.0
    ends: tuple[float, float] = (0.0, 0.0)

    @property
    def names(self) -> list[str]:
        return [f"{self.column} = {quoted(level)}" for level in self.levels] or [self.column]

    def of(self, features: pl.DataFrame) -> Array:
        values = features[self.column].alias("")  # Polars could take the name for a pattern
        if self.levels:
            known = values.cast(pl.String).cast(pl.Enum(self.levels), strict=False).to_physical()
            return known.cast(pl.Int8).fill_null(-1).to_numpy()[:, None] == range(len(self.levels))
        numbers = _numbers(values).clip(*self.ends)
        return np.nan_to_num((numbers - self.centre) / self.scale)[:, None]


@dataclass(frozen=True, eq=False)
class Linear:
    """`weights` has a row for the intercept and each term's name, and a column for each output."""

    task: Task
    terms: list[Term]
    weights: Array

    @classmethod
    def fit(cls, training: Dataset, columns: Sequence[str]) -> "Linear":
        """With scikit-learn's default penalty, on a sample if the data is long."""
        rows = training.take(sample_rows(len(training), _MOST_ROWS))
        terms = [term for column in columns if (term := _term(rows.features[column]))]
        inputs = matrix(terms, rows.features, len(rows))
        mass = np.ones(len(rows)) if rows.mass is None else rows.mass / rows.mass.mean()
        penalty = np.append(1e-6, np.ones(inputs.shape[1] - 1))
        curvature = inputs.T @ (inputs * mass[:, None])
        if rows.task.kind == "regression":
            weights = np.linalg.solve(curvature + np.diag(penalty), inputs.T @ (mass * rows.target))
            return cls(rows.task, terms, weights[:, None])
        return cls(rows.task, terms, _logistic(inputs, rows, mass, penalty, curvature))

    def predict(self, dataset: Dataset, threshold: float | None = None) -> Model:
        starts = range(0, len(dataset), _BATCH)
        batches = (dataset.take(slice(start, start + _BATCH)) for start in starts)
        outputs = np.concatenate(
            [matrix(self.terms, rows.features, len(rows)) @ self.weights for rows in batches]
        )
        if self.task.kind == "regression":
            return Model(LINEAR, outputs[:, 0])
        chances = _chances(outputs)
        if self.task.kind == "multiclass":
            return Model(LINEAR, chances.argmax(1).astype(np.int16), chances, probabilistic=True)
        cut = threshold if threshold is not None and 0 <= threshold <= 1 else 0.5
        return Model(LINEAR, (chances[:, 0] >= cut).view(np.int8), chances[:, 0], True, cut)


def matrix(terms: Sequence[Term], features: pl.DataFrame, rows: int) -> Array:
    return np.hstack([np.ones((rows, 1)), *(term.of(features) for term in terms)])


def _numbers(values: pl.Series) -> Array:
    values = values.dt.epoch("ms") if values.dtype in (pl.Date, pl.Datetime) else values
    values = values.cast(pl.String) if is_text(values) else values
    return values.cast(pl.Float64, strict=False).to_numpy()


def _term(values: pl.Series) -> Term | None:
    if is_text(values):
        counts = values.alias("level").cast(pl.String).drop_nulls().value_counts()
        common = counts.filter(pl.col("count") > 1).sort("count", "level", descending=True)
        levels = tuple(common["level"].head(_MOST_LEVELS))
        return Term(values.name, levels) if levels else None
    if not (values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.Boolean):
        return None
    numbers = _numbers(values.alias(""))
    known = numbers[np.isfinite(numbers)]
    if not len(known) or known.min() == known.max():
        return None
    size = np.abs(known).max()  # the squares of very large or small numbers do not fit a float
    centre, scale = size * (known / size).mean(), size * (known / size).std()
    return Term(values.name, (), centre, scale, (known.min(), known.max()))


def _chances(outputs: Array) -> Array:
    return special.expit(outputs) if outputs.shape[1] == 1 else special.softmax(outputs, 1)


def _logistic(inputs: Array, rows: Dataset, mass: Array, penalty: Array, curvature: Array) -> Array:
    """L-BFGS, in coordinates in which the loss is about equally steep in every direction."""
    from scipy.optimize import minimize

    binary = rows.task.kind == "binary"
    truth = rows.target[:, None] == ([1] if binary else range(len(rows.task.classes)))
    basis = np.linalg.inv(np.linalg.cholesky(curvature / 8 + np.diag(penalty))).T

    def loss(flat: Array) -> tuple[float, Array]:
        weights = basis @ flat.reshape(len(basis), -1)
        outputs, pull = inputs @ weights, penalty[:, None] * weights
        total = np.logaddexp(0, outputs[:, 0]) if binary else special.logsumexp(outputs, 1)
        slope = inputs.T @ (mass[:, None] * (_chances(outputs) - truth)) + pull
        value = mass @ (total - (outputs * truth).sum(1)) + (pull * weights).sum() / 2
        return value, (basis.T @ slope).ravel()

    start = np.zeros(len(basis) * truth.shape[1])
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return basis @ found.x.reshape(len(basis), -1)
