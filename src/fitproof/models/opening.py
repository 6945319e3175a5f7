"""Open whatever the user named as a model. Imports and pickles run code; nothing else is loaded."""

import inspect
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fitproof.errors import InputError
from fitproof.models.adapter import Adapter
from fitproof.models.estimators import from_estimator
from fitproof.models.frames import FrameKind, needed
from fitproof.models.imports import import_named
from fitproof.models.onnx import from_onnx
from fitproof.models.predictor import Predictor
from fitproof.results.phrases import listing, quoted

_SUFFIXES = (".joblib", ".pkl", ".pickle", ".skops", ".onnx")
_REFERENCE = re.compile(r"(.+\.py|[\w.]+):[A-Za-z_][\w.]*")
_ANNOTATIONS: dict[FrameKind, str] = {
    "pandas": r"\b(pandas|pd)\.",
    "polars": r"\b(polars|pl)\.",
    "numpy": r"ndarray|NDArray",
}
# skops refuses the types that it does not know. The usual models are also made of these.
_TRUSTED = {
    "collections": "OrderedDict",
    "functools": "partial",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier LGBMRegressor",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils.validation": "check_array",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBRegressor",
}


def is_model(value: Any) -> bool:
    """Whether a value names a model rather than a column or a file of data."""
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        return text.lower().endswith(_SUFFIXES) or bool(_REFERENCE.fullmatch(text))
    return callable(value) or callable(getattr(value, "predict", None))


def name_of(given: Any) -> str:
    if not isinstance(given, str | os.PathLike):
        given = getattr(given, "__self__", given)
        given = given.steps[-1][1] if hasattr(given, "steps") else given
        name = getattr(given, "__name__", type(given).__name__)
        return "model" if name == "<lambda>" else name
    text = os.fspath(given)
    return text.rpartition(":")[2] if _REFERENCE.fullmatch(text) else Path(text).stem


def open_model(
    given: Any, name: str | None = None, option: str = "--model", frame: FrameKind = "pandas"
) -> Adapter:
    """A model from an object, a reference or a file. Functions try `frame` first."""
    name = name or name_of(given)
    model = open_object(given, option)
    if inspect.isfunction(model) and not inspect.signature(model).parameters:
        model = made_by(model, option)
    if isinstance(model, Adapter):
        model.name = name
        return model
    if inspect.isclass(model):
        raise InputError(f"{option} is the class {model.__name__}. Give a fitted instance of it.")
    if isinstance(model, Predictor):
        classes = tuple(map(str, model.classes))
        return Adapter(
            name=name,
            run=model,
            frames=("polars",),
            inputs=tuple(model.inputs),
            classes=classes,
            regressor=not classes,
        )
    if hasattr(model, "predict"):
        return from_estimator(model, name)
    if inspect.ismethod(model) and hasattr(model.__self__, "fit"):
        return from_estimator(model.__self__, name, model.__name__)
    if callable(model):
        return Adapter(name=name, run=model, frames=_frames_for(model, frame))
    raise InputError(
        f"{option} is of type {type(model).__name__}, which cannot predict. Give a fitted "
        "estimator, or a function from a frame to predictions."
    )


def made_by(maker: Callable[[], Any], option: str) -> Any:
    """What a function without arguments, or a class, makes."""
    try:
        return maker()
    except Exception as error:
        raise InputError(
            f"{option} could not make an estimator: {type(error).__name__}: {error}. Give the "
            "estimator itself, or a function without arguments that returns it."
        ) from error


def open_object(given: Any, option: str = "--model") -> Any:
    """The object that a reference or a file holds. Anything else is passed through."""
    if not isinstance(given, str | os.PathLike):
        return given
    text = os.fspath(given)
    if _REFERENCE.fullmatch(text):
        return import_named(text, option)
    path, suffix = Path(text).expanduser(), Path(text).suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(
            f"{option} is {quoted(text)}. Give module:name, file.py:name, or a file that ends in "
            f"{listing(_SUFFIXES, joiner='or')}."
        )
    if not path.is_file():
        raise InputError(f"{option}: there is no file {quoted(text)}. Check the path.")
    try:
        if suffix == ".onnx":
            return from_onnx(path, path.stem)
        return _from_skops(path) if suffix == ".skops" else _unpickled(path)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{option} could not load {quoted(text)}: {type(error).__name__}: {error}. Check that "
            "the file is whole, and that the code and versions that saved it are installed."
        ) from error


def _unpickled(path: Path) -> Any:
    import joblib

    return joblib.load(path)


def _from_skops(path: Path) -> Any:
    skops = needed("skops.io", "skops", "A skops file")
    unknown = skops.get_untrusted_types(file=path)
    trusted = {f"{module}.{name}" for module, names in _TRUSTED.items() for name in names.split()}
    if foreign := [kind for kind in unknown if kind not in trusted]:
        raise InputError(
            f"{quoted(path.name)} holds {listing(foreign)}, which could run any code. If you trust "
            "the file, load it with skops.io.load in Python and pass the model itself."
        )
    return skops.load(path, trusted=unknown)


def _frames_for(function: Callable[..., Any], first: FrameKind) -> tuple[FrameKind, ...]:
    """What a function's first parameter is annotated with, or else every kind."""
    try:
        annotation = next(iter(inspect.signature(function).parameters.values())).annotation
    except (StopIteration, ValueError):
        annotation = ""
    stated = [kind for kind, mark in _ANNOTATIONS.items() if re.search(mark, str(annotation))]
    return tuple(stated or dict.fromkeys([first, *_ANNOTATIONS]))
