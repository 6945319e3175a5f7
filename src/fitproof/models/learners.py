"""Ways of training: each fits a fresh model on some rows and predicts others."""

import inspect
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.errors import InputError
from fitproof.models.estimators import for_fitting, from_estimator, steps
from fitproof.models.linear import LINEAR, Linear
from fitproof.models.opening import made_by, open_object
from fitproof.models.outputs import predict
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.rows import Array

_SHORT = 8  # letters: up to here, labels of a fixed width are small, and sort far faster


class Learner(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> tuple[str, ...]: ...

    def __call__(self, train: Dataset, test: Dataset) -> Model: ...


@dataclass(frozen=True)
class LinearLearner:
    columns: tuple[str, ...]
    threshold: float | None
    name: str = LINEAR

    def __call__(self, train: Dataset, test: Dataset) -> Model:
        return replace(
            Linear.fit(train, self.columns).predict(test, self.threshold), name=self.name
        )


@dataclass(frozen=True, eq=False)
class EstimatorLearner:
    """`labels` are the classes as the data spells them, which `class_weight` may refer to."""

    name: str
    estimator: Any
    columns: tuple[str, ...]
    labels: Array | None
    threshold: float | None

    def __call__(self, train: Dataset, test: Dataset) -> Model:
        estimator, inputs = _unfitted(self.estimator), train.features[list(self.columns)]
        outcomes = train.target.copy() if self.labels is None else self.labels[train.target]
        keyword = weight_keyword(estimator)
        weights = {keyword: train.mass} if keyword and train.mass is not None else {}
        given = for_fitting(estimator, inputs)
        try:
            estimator.fit(given, outcomes, **weights)
        except Exception as error:
            raise InputError(
                f"Training {quoted(self.name)} raised {type(error).__name__}: "
                f"{str(error)[:500].rstrip('. ')}. It was given {counted(len(train), 'row')} of "
                f"{some(self.columns)}. Choose its inputs with --features, or put it in a pipeline "
                "that encodes them."
            ) from error
        predictor = from_estimator(estimator, self.name)
        # XGBoost's classes are codes, which an order lets `predict` read.
        task = replace(test.task, ordered=takes_codes(estimator))
        test = replace(test, task=task, features=test.features[list(self.columns)])
        return replace(predict(test, predictor, self.threshold)[0], inputs=self.columns)


def open_estimator(given: Any, seed: int, option: str) -> tuple[Any, tuple[str, ...]]:
    """An unfitted estimator, seeded wherever it had no seed, and any inputs it was fitted on."""
    found = open_object(given, option)
    if inspect.isclass(found) or inspect.isfunction(found):
        found = made_by(found, option)
    unfitted = made_by(lambda: _unfitted(found), option) if hasattr(found, "fit") else found
    if not (hasattr(unfitted, "fit") and hasattr(unfitted, "predict")):
        raise InputError(
            f"{option} is of type {type(found).__name__}, which cannot be trained. Give an "
            "estimator with fit and predict methods."
        )
    settings = unfitted.get_params() if hasattr(unfitted, "set_params") else {}
    unseeded = [k for k, v in settings.items() if k.endswith("random_state") and v is None]
    if unseeded:
        unfitted.set_params(**dict.fromkeys(unseeded, seed))
    return unfitted, tuple(map(str, getattr(found, "feature_names_in_", ())))


def _unfitted(estimator: Any) -> Any:
    from sklearn.base import clone

    if type(estimator).__module__.startswith("catboost"):  # clone refuses its cat_features
        return type(estimator)(**estimator.get_params())
    return clone(estimator, safe=False)


def named_columns(estimator: Any) -> tuple[list[str], bool]:
    """Those that a column transformer at the start of a pipeline names, and whether that is all."""
    first = steps(estimator)[0]
    if inner := getattr(first, "estimator", None):
        return named_columns(inner)[0], False  # a search may try others
    branches = getattr(first, "transformers", ())
    chosen = (columns for _, step, columns in branches if step != "drop")
    asked = [one for columns in chosen for one in np.atleast_1d(np.array(columns, object))]
    names = [column for column in asked if isinstance(column, str)]
    closed = 0 < len(names) == len(asked) and first.remainder == "drop"
    return names, closed and all(step != "drop" for _, step, _ in branches)  # those must be there


def weight_keyword(estimator: Any) -> str | None:
    """What `fit` calls the rows' weights, if it takes them."""
    if parts := getattr(estimator, "steps", None):
        inner = weight_keyword(parts[-1][1])
        return inner and f"{parts[-1][0]}__{inner}"
    return (
        "sample_weight" if "sample_weight" in inspect.signature(estimator.fit).parameters else None
    )


def takes_codes(estimator: Any) -> bool:
    return type(steps(estimator)[-1]).__module__.startswith("xgboost")


def class_labels(estimator: Any, classes: tuple[str, ...]) -> Array | None:
    """The classes as whole numbers or truths, if they all are, and else as text."""
    if not classes:
        return None
    text = pl.Series(classes)
    whole = text.cast(pl.Int64, strict=False)
    if not whole.has_nulls() and (whole.cast(pl.String) == text).all():
        labels = whole.to_numpy()
    elif set(text.str.to_lowercase()) == {"true", "false"}:
        labels = (text.str.to_lowercase() == "true").to_numpy()
    else:
        labels = np.array(classes, str if max(map(len, classes)) <= _SHORT else object)
    numbered = set(labels.tolist()) == set(range(len(classes)))
    return np.arange(len(classes)) if takes_codes(estimator) and not numbered else labels
