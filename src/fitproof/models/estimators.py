"""Fitted estimators and pipelines in scikit-learn's style, and bare boosters."""

from copy import deepcopy
from functools import partial
from typing import Any

from fitproof.errors import InputError
from fitproof.models import boosters
from fitproof.models.adapter import Adapter
from fitproof.models.boosters import library
from fitproof.models.tracing import members, trace
from fitproof.results.phrases import quoted

_METHODS = ("predict_proba", "decision_function", "predict")


def from_estimator(estimator: Any, name: str, method: str | None = None) -> Adapter:
    """A fitted estimator. Its richest output is used, unless a `method` is named."""
    _check_fitted(estimator, name)
    estimator = _scoring_classes(estimator)
    classes = tuple(map(str, _listed(estimator, "classes_")))
    method = method or next(
        m for m in (_METHODS if classes else _METHODS[2:]) if hasattr(estimator, m)
    )
    first = steps(estimator)[0]
    inputs = _input_names(first) or _input_names(estimator)
    width = getattr(first, "n_features_in_", None) or None
    adapter = Adapter(
        name=name,
        run=getattr(estimator, method),
        decide=getattr(estimator, "predict", None) if classes and method != "predict" else None,
        estimator=estimator,
        inputs=inputs,
        width=width,
        unused=_dropped(first, inputs),
        recall=partial(trace, estimator),
        classes=classes,
        scores_one=not classes,
        regressor=not classes and hasattr(estimator, "score"),
        probabilistic=method != "decision_function",
    )
    if library(estimator) in boosters.LIBRARIES:
        boosters.read_outputs(estimator, adapter)
    if _starts_with_booster(estimator):  # each reads only some of Polars' types, or crashes on it
        adapter.library = "pandas" if inputs or library(first) == "catboost" else None
    if adapter.width and not inputs and library(first) != "catboost":
        adapter.library = "pandas" if _has_pandas_categories(first) else "numpy"
    return adapter


def steps(estimator: Any) -> list[Any]:
    """What the data passes through, with pipelines, searches and thresholds unwrapped."""
    if inner := [step for _, step in getattr(estimator, "steps", ())]:
        return [part for step in inner if step not in (None, "passthrough") for part in steps(step)]
    if hasattr(estimator, "best_estimator_"):
        return steps(estimator.best_estimator_)
    if type(estimator).__name__.endswith(("ThresholdClassifier", "ThresholdClassifierCV")):
        return steps(getattr(estimator, "estimator_", estimator.estimator))
    if calibrated := getattr(estimator, "calibrated_classifiers_", None):
        return [steps(calibrated[0].estimator)[0], estimator]
    return steps(estimator.estimator) if "Frozen" in type(estimator).__name__ else [estimator]


def _starts_with_booster(estimator: Any) -> bool:
    first = steps(estimator)[0]
    return library(first) in boosters.LIBRARIES or any(map(_starts_with_booster, members(first)))


def _has_pandas_categories(first: Any) -> bool:
    return bool(getattr(getattr(first, "booster_", first), "pandas_categorical", None))


def _scoring_classes(estimator: Any) -> Any:
    """A support vector machine may be set to score pairs of classes. A copy scores each class."""
    if getattr(steps(estimator)[-1], "decision_function_shape", None) == "ovo":
        estimator = deepcopy(estimator)
        steps(estimator)[-1].decision_function_shape = "ovr"
    return estimator


def _listed(owner: Any, attribute: str) -> list[Any]:
    value = getattr(owner, attribute, None)
    value = value() if callable(value) else value
    return [] if value is None else list(value)


def _check_fitted(estimator: Any, name: str) -> None:
    if library(estimator) not in ("sklearn", *boosters.LIBRARIES) or not hasattr(estimator, "fit"):
        return
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        fitted = estimator.is_fitted() if hasattr(estimator, "is_fitted") else None
        if fitted is None:
            check_is_fitted(estimator)
    except NotFittedError:
        fitted = False
    if fitted is False:
        raise InputError(
            f"{quoted(name)} has not been fitted. Give a trained model, such as a .joblib file, "
            "or let `crossval` or `backtest` train this one."
        )


def _input_names(first: Any) -> tuple[str, ...]:
    spellings = ("feature_names_in_", "feature_names_", "feature_name", "feature_names")
    names = tuple(map(str, next(filter(None, (_listed(first, s) for s in spellings)), ())))
    invented = all(name in (f"Column_{at}", str(at)) for at, name in enumerate(names))
    return () if invented else names


def _dropped(first: Any, inputs: tuple[str, ...]) -> frozenset[str]:
    """The inputs that no branch of a column transformer reads."""
    branches = [name for name, step, _ in getattr(first, "transformers_", ()) if step != "drop"]
    used = {at for name in branches for at in first._transformer_to_input_indices[name]}
    return frozenset(name for at, name in enumerate(inputs) if used and at not in used)
