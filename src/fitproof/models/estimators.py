"""Estimators and pipelines in scikit-learn's style, and the boosters of the usual libraries."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import polars as pl

from fitproof.errors import InputError
from fitproof.models.adapter import Adapter
from fitproof.models.frames import FrameKind, convert, is_text, with_levels
from fitproof.results.phrases import quoted

_METHODS = ("predict_proba", "decision_function", "inplace_predict", "predict")
_BOOSTERS = ("lightgbm", "xgboost", "catboost")


def from_estimator(estimator: Any, name: str, method: str | None = None) -> Adapter:
    """A fitted estimator. Its richest output is used, unless a `method` is named."""
    _check_fitted(estimator, name)
    classes = tuple(map(str, _listed(estimator, "classes_")))
    methods = _METHODS if classes else _METHODS[2:]
    method = method or next(known for known in methods if hasattr(estimator, known))
    first = steps(estimator)[0]
    inputs = _input_names(first)
    categorical = (
        frozenset(inputs[at] for at in _categorical(first)) if inputs else frozenset[str]()
    )
    frames: tuple[FrameKind, ...] = ("pandas",) if categorical else ("pandas", "polars")
    width = getattr(first, "n_features_in_", None) or None
    return Adapter(
        name=name,
        run=getattr(estimator, method),
        decide=getattr(estimator, "predict", None) if classes and method != "predict" else None,
        frames=("numpy",) if width and not inputs else frames,
        estimator=estimator,
        inputs=inputs,
        width=width,
        unused=_dropped(first, inputs),
        text=frozenset(_text_inputs(first, inputs)),
        categorical=categorical,
        classes=classes,
        regressor=not classes and hasattr(estimator, "score"),
        probabilistic=method != "decision_function",
    )


def for_fitting(estimator: Any, features: pl.DataFrame) -> Any:
    """Features as `estimator.fit` takes them. `from_estimator` then runs the fitted model."""
    first = steps(estimator)[0]
    if _library(first) in _BOOSTERS or hasattr(first, "categorical_features"):
        features = pl.DataFrame([with_levels(values) for values in features.iter_columns()])
    plain = first is estimator and not any(map(is_text, features.iter_columns()))
    as_polars = _library(first) == "sklearn" and (plain or find_spec("pandas") is None)
    return convert(features, "polars" if as_polars else "pandas")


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


def _library(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def _listed(owner: Any, attribute: str) -> list[Any]:
    value = getattr(owner, attribute, None)
    value = value() if callable(value) else value
    return [] if value is None else list(value)


def _check_fitted(estimator: Any, name: str) -> None:
    if _library(estimator) not in ("sklearn", *_BOOSTERS) or not hasattr(estimator, "fit"):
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
    return () if invented and _library(first) in _BOOSTERS else names


def _categorical(first: Any) -> list[int]:
    """The positions of the inputs that a booster was given in pandas' category type."""
    if _library(first) == "lightgbm":
        booster = getattr(first, "booster_", first)
        stated = booster.params.get("categorical_column", booster.params.get("categorical_feature"))
        return list(stated or ()) if booster.pandas_categorical else []
    if _library(first) == "xgboost":
        booster = first.get_booster() if hasattr(first, "get_booster") else first
        return [at for at, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    return _listed(first, "get_cat_feature_indices")


def _branches(first: Any) -> Iterator[tuple[Any, list[int]]]:
    """A column transformer's transformers, each with the positions of its inputs."""
    for name, transformer, _ in getattr(first, "transformers_", ()):
        yield transformer, first._transformer_to_input_indices[name]


def _dropped(first: Any, inputs: tuple[str, ...]) -> frozenset[str]:
    used = {at for branch, columns in _branches(first) if branch != "drop" for at in columns}
    return frozenset(name for at, name in enumerate(inputs) if used and at not in used)


def _text_inputs(first: Any, inputs: tuple[str, ...]) -> Iterator[str]:
    """The inputs whose categories the model learnt as text, even if they read "1" or "true"."""
    if not inputs:
        return
    for branch, columns in [(first, list(range(len(inputs)))), *_branches(first)]:
        for step in steps(branch):
            levels = _listed(step, "categories_")
            if len(levels) == len(columns):
                yield from _with_text(inputs, columns, levels)
    if _library(first) == "lightgbm":
        levels = getattr(first, "booster_", first).pandas_categorical or []
        yield from _with_text(inputs, _categorical(first), levels)
    elif hasattr(first, "_preprocessor"):  # histogram gradient boosting
        yield from _text_inputs(first._preprocessor, inputs)


def _with_text(inputs: tuple[str, ...], columns: list[int], levels: list[Any]) -> list[str]:
    pairs = zip(columns, levels, strict=False)
    return [inputs[at] for at, known in pairs if len(known) and isinstance(known[0], str)]
