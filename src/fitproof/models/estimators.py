"""Fitted estimators and pipelines in scikit-learn's style, and what they record of each input."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fitproof.errors import InputError
from fitproof.models import boosters
from fitproof.models.adapter import Adapter
from fitproof.models.boosters import library
from fitproof.models.frames import import_pandas
from fitproof.models.inputs import Learnt, Look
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
        recall=partial(_traced, estimator),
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
        categories = getattr(getattr(first, "booster_", first), "pandas_categorical", None)
        adapter.library = "pandas" if categories else "numpy"
    if takes_texts(estimator):
        adapter.takes_texts, adapter.width = True, 1
    return adapter


def takes_texts(estimator: Any) -> bool:
    """Whether it starts with one of scikit-learn's text vectorisers."""
    return hasattr(steps(estimator)[0], "build_analyzer")


def steps(estimator: Any) -> list[Any]:
    """What the data passes through, with pipelines, searches and thresholds unwrapped."""
    if inner := [step for _, step in getattr(estimator, "steps", ())]:
        return [part for step in inner if step not in (None, "passthrough") for part in steps(step)]
    if calibrated := getattr(estimator, "calibrated_classifiers_", None):
        return [steps(calibrated[0].estimator)[0], estimator]
    wrapped = _wrapped(estimator)
    return [estimator] if wrapped is None else steps(wrapped)


def _wrapped(estimator: Any) -> Any:
    """The estimator inside a search, a threshold or a frozen one."""
    name = type(estimator).__name__
    if name.endswith(("ThresholdClassifier", "ThresholdClassifierCV", "FrozenEstimator")):
        return vars(estimator).get("estimator_", estimator.estimator)
    return getattr(estimator, "best_estimator_", None)


def _starts_with_booster(estimator: Any) -> bool:
    first = steps(estimator)[0]
    return library(first) in boosters.LIBRARIES or any(map(_starts_with_booster, members(first)))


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


@dataclass(frozen=True)
class _Input:
    position: int
    name: str
    direct: bool = True  # no step so far can have changed its values
    gaps: tuple[Any, ...] = ()  # what an imputer has filled


_Columns: TypeAlias = list[_Input | None]  # None for one that a step made
_Feed: TypeAlias = tuple[Callable[[Any], Any], ...]  # from the model's inputs to a step's


def members(estimator: Any) -> list[Any]:
    """The fitted models to which a meta-estimator hands its inputs unchanged."""
    if library(estimator) != "sklearn":
        return []
    if subsets := getattr(estimator, "estimators_features_", None):  # bagging
        whole = np.array_equal(subsets[0], range(estimator.n_features_in_))
        return estimator.estimators_[:1] if whole else []
    if calibrated := getattr(estimator, "calibrated_classifiers_", None):
        return [calibrated[0].estimator]
    if type(estimator).__name__.startswith(("Voting", "Stacking", "OneVs")):
        return [member for member in estimator.estimators_ if member != "drop"]
    inner = _wrapped(estimator), getattr(estimator, "regressor_", None)
    return [member for member in inner if member is not None]


def _traced(estimator: Any, names: tuple[str, ...], look: Look) -> dict[int, Learnt]:
    tracer = _Tracer(look)
    tracer.visit(estimator, [_Input(at, name) for at, name in enumerate(names)], ())
    return tracer.learnt


@dataclass
class _Tracer:
    look: Look
    learnt: dict[int, Learnt] = field(default_factory=dict)

    def visit(self, step: Any, columns: _Columns, feed: _Feed) -> _Columns | None:
        """Record what a step knows. Returns its output's columns, unless those are unknown."""
        library, name = boosters.library(step), type(step).__name__
        if step is None or isinstance(step, str):
            return [] if step == "drop" else columns
        if library in boosters.LIBRARIES:
            record = boosters.recall(step, lambda at: self._look(columns, at))
            self._record(columns, [record.get(at) for at in range(len(columns))], feed)
        elif inner := members(step):
            outputs = [self.visit(member, columns, feed) for member in inner]
            return outputs[0] if name == "FrozenEstimator" else None
        elif hasattr(step, "steps"):
            return self._pipeline(step, columns, feed)
        elif hasattr(step, "transformers_") and hasattr(step, "output_indices_"):
            return self._branches(step, columns, feed)
        elif hasattr(step, "transformer_list"):
            for _, branch in step.transformer_list:
                self.visit(branch, columns, feed)
        elif library != "sklearn":
            return None
        elif name == "FunctionTransformer":
            return columns if step.func is None else None
        elif name == "SimpleImputer" and step.strategy not in ("mean", "median"):
            return [c and replace(c, gaps=(step.missing_values,)) for c in columns]
        elif getattr(step, "_preprocessor", None) is not None:  # histogram gradient boosting
            self.visit(step._preprocessor, columns, feed)
        elif hasattr(step, "categories_"):
            self._record(columns, list(map(_of_encoder, step.categories_)), feed)
        else:
            kind = Learnt("text") if hasattr(step, "analyzer") else Learnt("number")
            self._record(columns, [kind] * len(columns), feed)
        return []

    def _pipeline(self, pipeline: Any, columns: _Columns, feed: _Feed) -> _Columns | None:
        known = True
        for _, step in pipeline.steps:
            columns = columns if known else _by_name(step, columns)
            outputs = self.visit(step, columns, feed)
            known, columns = outputs is not None, columns if outputs is None else outputs
            feed = (*feed, step.transform) if hasattr(step, "transform") else feed
        return columns if known else None

    def _branches(self, transformer: Any, columns: _Columns, feed: _Feed) -> _Columns:
        outputs: _Columns = []
        columns = _padded(columns, transformer.n_features_in_)
        for name, branch, key in transformer.transformers_:
            chosen = [columns[at] for at in transformer._transformer_to_input_indices[name]]
            made = self.visit(branch, chosen, (*feed, partial(_select, key))) if chosen else None
            place = transformer.output_indices_[name]
            outputs += _padded(made or [], place.stop - place.start)
        return outputs

    def _look(self, columns: _Columns, at: int) -> Any:
        column = columns[at] if at < len(columns) else None
        return column and self.look(column.position)

    def _record(self, columns: _Columns, records: list[Learnt | None], feed: _Feed) -> None:
        for at, (column, record) in enumerate(zip(columns, records, strict=False)):
            if column is None or record is None or not (column.direct or record.levels):
                continue
            earlier = self.learnt.get(column.position)
            if earlier is None or (record.kind == "category" and earlier.kind != "category"):
                reaching = None if column.direct else partial(_reaching, feed, at)
                gaps = record.gaps + column.gaps
                self.learnt[column.position] = replace(record, gaps=gaps, reaching=reaching)


def _select(key: Any, data: Any) -> Any:
    from sklearn.utils import _safe_indexing

    return _safe_indexing(data, key, axis=1)


def _reaching(feed: _Feed, at: int, data: Any) -> Any:
    """One column of what a step is given."""
    for transform in feed:
        data = transform(data)
    values = _select(at, data) if hasattr(data, "columns") else np.asarray(data, object)[:, at]
    return values if hasattr(values, "name") else import_pandas().Series(values, dtype=object)


def _of_encoder(categories: Any) -> Learnt:
    if categories.dtype.kind in "mM":
        return Learnt("parsed")
    return Learnt.of("object" if categories.dtype == object else "values", categories)


def _padded(columns: _Columns, width: int) -> _Columns:
    return [*columns, *[None] * width][:width]


def _by_name(step: Any, columns: _Columns) -> _Columns:
    """A step's inputs, after one whose effect is unknown: those that kept their name or place."""
    hints = [column and replace(column, direct=False) for column in columns]
    if (names := getattr(step, "feature_names_in_", None)) is None:
        return hints if getattr(step, "n_features_in_", None) == len(hints) else []
    by_name = {hint.name: hint for hint in hints if hint}
    return [by_name.get(name) for name in names]
