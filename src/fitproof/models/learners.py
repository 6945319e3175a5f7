"""Ways of training: each fits a fresh model on some rows and predicts others."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset, Model
from fitproof.data.roles.features import read_features
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import Table, read_table
from fitproof.models.abilities import Learner, Modelling
from fitproof.models.adapter import Adapter
from fitproof.models.estimators import from_estimator, takes_texts
from fitproof.models.frames import (
    Frame,
    FrameKind,
    frame_of,
    take_cells,
    take_rows,
    texts_of,
    to_matrix,
    to_pandas,
    usual_library,
)
from fitproof.models.imports import reporting
from fitproof.models.inputs import read_column
from fitproof.models.linear import LINEAR, MOST_ROWS, Linear
from fitproof.models.opening import annotated_frame, made_by, open_model, open_object
from fitproof.models.unfitted import fit_keywords, parts, shares_state, takes_codes, training_inputs
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.arrays import sample_rows


@dataclass(frozen=True, eq=False)
class LinearLearner:
    columns: tuple[str, ...]
    threshold: float | None
    name: str = LINEAR
    inputs: Frame = None  # of every row of the table

    def reading(self, table: Table, dataset: Dataset) -> "LinearLearner":
        return replace(self, inputs=read_features(Cells(table), list(self.columns)).rechunk())

    def __call__(self, train: Dataset, test: Dataset) -> Model:
        train = train.take(sample_rows(len(train), MOST_ROWS))
        train, test = (replace(rows, features=self.inputs[rows.position]) for rows in (train, test))
        return Linear.fit(train, self.columns).predict(test, self.threshold)


def _settings() -> dict[str, Any]:
    from sklearn import get_config

    return dict(get_config())


@dataclass(frozen=True, eq=False)
class EstimatorLearner:
    name: str
    estimator: Any
    columns: tuple[str, ...]
    threshold: float | None
    frame: FrameKind | None = None
    inputs: Frame = None  # of every row of the table
    settings: dict[str, Any] = field(default_factory=_settings)  # scikit-learn's, for workers

    def reading(self, table: Table, dataset: Dataset) -> "EstimatorLearner":
        inputs = training_inputs(self.estimator, table, self.columns, self.frame)
        return replace(self, inputs=inputs)

    def __call__(self, train: Dataset, test: Dataset) -> Model:
        given = (take_rows(self.inputs, rows.position) for rows in (train, test))
        return self.fit_and_predict(train, test, *given)

    def fit_and_predict(self, train: Dataset, test: Dataset, known: Frame, new: Frame) -> Model:
        from sklearn import config_context

        estimator, modelling = _unfitted(self.estimator), Modelling.require(train.task)
        outcomes = modelling.training_target(train.target, estimator)
        library: FrameKind | None = "numpy" if self.frame == "numpy" else None
        advice = (
            "Choose its inputs with --features, or put it in a pipeline that encodes them. If its "
            "fit needs more, such as rows for early stopping, give a function fit(rows)."
        )
        with config_context(**self.settings):
            offered = {"sample_weight": train.mass, "groups": train.unit}
            metadata = {
                keyword: values
                for name, values in (offered | modelling.fit_metadata(train, estimator)).items()
                if values is not None
                for keyword in fit_keywords(estimator, name)
            }
            with _training(self, len(train), advice):
                given = to_matrix(known) if library else known
                given = texts_of(known) if takes_texts(estimator) else given
                estimator.fit(given, outcomes, **metadata)
            predictor = from_estimator(estimator, self.name)
            predictor.library = library
            predictor.order = train.task.classes if takes_codes(estimator) else ()
            model, _ = modelling.predict(new, predictor, self.threshold)
        return replace(model, inputs=self.columns)


@dataclass(frozen=True, eq=False)
class FunctionLearner:
    """The user's `fit(rows)`, which gets the `columns` and the `others`, and returns a model."""

    name: str
    fit: Callable[..., Any]
    columns: tuple[str, ...]
    others: tuple[str, ...]  # that are no features, the outcome's first
    threshold: float | None
    frame: FrameKind | None
    seed: int
    order: tuple[str, ...]
    rows: Frame = None
    outcomes: Any = None  # of each of those rows, as `Dataset.target` has them

    def reading(self, table: Table, dataset: Dataset) -> "FunctionLearner":
        kind = annotated_frame(self.fit) or self.frame or table.library or usual_library()
        if kind == "numpy":
            raise InputError(f"{quoted(self.name)} gets named columns. Let it take a frame.")
        names = [c for c in table.columns if c in self.columns or c in self.others]
        table.prefetch(names)
        outcomes = np.full(len(table), np.nan)
        outcomes[dataset.places] = dataset.target
        rows = frame_of([read_column(table, column, kind, None) for column in names])
        return replace(self, rows=rows, outcomes=outcomes)

    def __call__(self, train: Dataset, test: Dataset) -> Model:
        target = self.others[0]
        seed = {"seed": self.seed} if "seed" in inspect.signature(self.fit).parameters else {}
        with _training(self, len(train), "Correct the function."):
            fitted = self.fit(self._training_rows(train), **seed)
        kind: FrameKind = "polars" if isinstance(self.rows, pl.DataFrame) else "pandas"
        predictor = open_model(fitted, self.name, f"What {quoted(self.name)} returned")
        predictor.order = self.order
        if predictor.estimator is None:
            predictor.library = predictor.library or kind
        if target in predictor.reads:
            raise InputError(
                f"The model that {quoted(self.name)} returned takes the outcome, {quoted(target)}, "
                "as an input. Train it without that column."
            )
        others = [column for column in self.rows.columns if str(column) != target]
        table = read_table(take_rows(self.rows, test.position)[others], Reading())
        given = predictor.meet(table, self.columns if predictor.width else table.columns)
        return Modelling.require(test.task).predict(given.frame, predictor, self.threshold)[0]

    def _training_rows(self, train: Dataset) -> Frame:
        """The rows to train on, with the outcomes that a control has put in place of theirs."""
        rows = take_rows(self.rows, train.position)
        if np.array_equal(self.outcomes[train.position], train.target):
            return rows
        name = next(column for column in rows.columns if str(column) == self.others[0])
        known, example = np.unique(self.outcomes, return_index=True)
        if np.isin(train.target, known).all():  # each keeps the spelling that the data gives it
            outcomes = take_cells(self.rows[name], example[known.searchsorted(train.target)])
        else:
            outcomes = pl.Series(str(name), train.target)
            outcomes = outcomes if isinstance(rows, pl.DataFrame) else to_pandas(outcomes)
        if isinstance(rows, pl.DataFrame):
            return rows.with_columns(outcomes)
        rows[name] = outcomes.array
        return rows


def _training(learner: Learner, rows: int, advice: str) -> AbstractContextManager[None]:
    given = f"It was given {counted(rows, 'row')} of {some(learner.columns)}."
    return reporting(f"Training {quoted(learner.name)} raised", f"{given} {advice}")


def is_thread_safe(learner: Learner) -> bool:
    if isinstance(learner, EstimatorLearner):
        return not any(map(shares_state, parts(learner.estimator)))
    return isinstance(learner, LinearLearner)


def is_fit_function(given: Any) -> bool:
    """Whether it needs rows to make a model, unlike a class or a function that makes one."""
    if not callable(given) or inspect.isclass(given) or hasattr(given, "fit"):
        return False
    required = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = inspect.signature(given).parameters.values()
    return any(p.default is p.empty and p.kind in required for p in parameters)


def open_estimator(given: Any, seed: int, option: str) -> tuple[Any, tuple[str, ...]]:
    """An unfitted estimator, seeded wherever it had no seed, and any inputs it was fitted on.

    A function `fit(rows)` is returned as it is.
    """
    opened = open_object(given, option)
    if isinstance(opened, Adapter) and opened.estimator is not None:  # from MLflow
        opened = opened.estimator
    if is_fit_function(opened):
        return opened, ()
    if inspect.isclass(opened) or inspect.isfunction(opened):
        opened = made_by(opened, option)
    predicts = hasattr(opened, "predict") or hasattr(type(opened), "predict")
    if not (hasattr(opened, "fit") and predicts):
        raise InputError(
            f"{option} is of type {type(opened).__name__}, which cannot be trained. Give an "
            "estimator with fit and predict methods, or a function fit(rows) that returns a model."
        )
    unfitted = made_by(lambda: _unfitted(opened), option)
    settings = unfitted.get_params() if hasattr(unfitted, "set_params") else {}
    unseeded = [k for k, v in settings.items() if k.endswith("random_state") and v is None]
    if unseeded:
        unfitted.set_params(**dict.fromkeys(unseeded, seed))
    return unfitted, tuple(map(str, getattr(opened, "feature_names_in_", ())))


def _unfitted(estimator: Any) -> Any:
    from sklearn.base import clone

    if type(estimator).__module__.startswith("catboost"):  # clone refuses its cat_features
        return type(estimator)(**estimator.get_params())
    return clone(estimator, safe=False)
