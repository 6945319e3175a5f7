"""The simple model that a complex one should beat: ridge or logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from fitproof.data.dataset import Dataset, Model
from fitproof.data.personal import is_personal, public_labels
from fitproof.models.frames import is_text
from fitproof.results.phrases import quoted
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array, Task

LINEAR = "linear baseline"
_MOST_ROWS, _MOST_LEVELS = 20_000, 20
_BATCH_CELLS, _FEWEST_ROWS = 1_000_000, 10_000  # predicted at once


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

    task: Task
    terms: list[Term]
    weights: Array

    @classmethod
    def fit(cls, training: Dataset, columns: Sequence[str]) -> "Linear":
        """With scikit-learn's default penalty, on a sample if the data is long."""
        rows = training.take(sample_rows(len(training), _MOST_ROWS))
        terms = [term for column in columns if (term := _term(rows.features.get_column(column)))]
        inputs = np.vstack([np.ones(len(rows)), *(term.of(rows.features) for term in terms)])
        mass = np.ones(len(rows)) if rows.mass is None else rows.mass / rows.mass.mean()
        penalty = np.append(1e-6, np.ones(len(inputs) - 1))
        scaled = inputs if rows.mass is None else inputs * np.sqrt(mass)
        curvature = scaled @ scaled.T  # a product with itself takes half the time
        if rows.task.kind == "regression":
            weights = np.linalg.solve(curvature + np.diag(penalty), inputs @ (mass * rows.target))
            return cls(rows.task, terms, weights[:, None])
        return cls(rows.task, terms, _logistic(inputs, rows, mass, penalty, curvature))

    def predict(self, dataset: Dataset, threshold: float | None = None) -> Model:
        outputs = np.repeat(self.weights[:1].T, len(dataset), axis=1)
        size = max(_BATCH_CELLS // len(self.weights), _FEWEST_ROWS)
        for start in range(0, len(dataset), size) if self.terms else ():
            batch = dataset.features.slice(start, size)
            inputs = np.vstack([term.of(batch) for term in self.terms])
            outputs[:, start : start + size] += self.weights[1:].T @ inputs
        if self.task.kind == "regression":
            return Model(LINEAR, outputs[0])
        _to_chances(outputs)
        if self.task.kind == "multiclass":
            return Model(LINEAR, outputs.argmax(0).astype(np.int16), outputs.T, probabilistic=True)
        cut = threshold if threshold is not None and 0 <= threshold <= 1 else 0.5
        return Model(LINEAR, (outputs[0] >= cut).view(np.int8), outputs[0], True, cut)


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


def _to_chances(outputs: Array) -> None:
    """In place. There is a line for each class, or one for the positive class."""
    if len(outputs) == 1:
        special.expit(outputs, out=outputs)
    else:
        outputs -= outputs.max(0)
        np.exp(outputs, out=outputs)
        outputs /= outputs.sum(0)


def _logistic(inputs: Array, rows: Dataset, mass: Array, penalty: Array, curvature: Array) -> Array:
    """L-BFGS, in coordinates in which the loss is about equally steep in every direction."""
    from scipy.optimize import minimize

    binary, classes = rows.task.kind == "binary", len(rows.task.classes)
    truth = rows.target, np.arange(len(rows))
    basis = np.linalg.inv(np.linalg.cholesky(curvature / max(classes, 8) + np.diag(penalty))).T

    def loss(flat: Array) -> tuple[float, Array]:
        weights = basis @ flat.reshape(len(basis), -1)
        misses, shrinkage = weights.T @ inputs, penalty[:, None] * weights
        if binary:
            surprise = np.logaddexp(0, misses[0]) - misses[0] * rows.target
            misses = special.expit(misses) - rows.target
        else:
            _to_chances(misses)
            surprise = -np.log(misses[truth] + 1e-300)
            misses[truth] -= 1
        misses *= mass
        value = mass @ surprise + (shrinkage * weights).sum() / 2
        return value, (basis.T @ (inputs @ misses.T + shrinkage)).ravel()

    start = np.zeros(len(basis) * (1 if binary else classes))
    options = {"maxiter": 100, "ftol": 1e-8}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return basis @ found.x.reshape(len(basis), -1)
