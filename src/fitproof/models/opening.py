"""Open whatever the user named as a model. Imports and pickles run code; nothing else is loaded."""

import inspect
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from fitproof.errors import InputError
from fitproof.models import boosters, mlflow
from fitproof.models.adapter import Adapter, Predictor
from fitproof.models.estimators import from_estimator
from fitproof.models.frames import FrameKind, needed
from fitproof.models.imports import import_named, reporting
from fitproof.models.inputs import Learnt
from fitproof.models.onnx import from_onnx
from fitproof.models.statsmodels import from_statsmodels
from fitproof.options import option
from fitproof.results.phrases import listing, quoted

_SUFFIXES = (".joblib", ".pkl", ".pickle", ".skops", ".onnx")
_REFERENCE = re.compile(r"(.+\.py|[\w.]+):[A-Za-z_][\w.]*")
_MLFLOW_ADVICE = "Check the name, MLFLOW_TRACKING_URI, and that its requirements are installed."
_ANNOTATIONS: dict[FrameKind, str] = {
    "pandas": r"\b(pandas|pd)\.",
    "polars": r"\b(polars|pl)\.",
    "numpy": r"ndarray|NDArray",
}
# skops refuses the types that it does not know. The usual models are also made of these.
_TRUSTED = {
    "collections": "OrderedDict",
    "functools": "partial",
    "numpy": "dtype number integer floating",
    "builtins": "object",
    "scipy.interpolate._bsplines": "BSpline",
    "scipy.stats._continuous_distns": "reciprocal_gen uniform_gen expon_gen norm_gen",
    "scipy.stats._discrete_distns": "randint_gen",
    "scipy.stats._distn_infrastructure": "rv_continuous_frozen rv_discrete_frozen",
    "sklearn.compose._column_transformer": "make_column_selector",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils._bunch": "Bunch",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier LGBMRegressor",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils.validation": "check_array",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBRegressor",
}
# All that these modules hold only computes: losses, scorers, distances and splitters.
_TRUSTED_MODULES = re.compile(
    r"sklearn\.(_loss\.\w+|model_selection\._split|feature_selection\._(univariate_selection|mutual_info)"
    r"|metrics\._(scorer|classification|regression|ranking|dist_metrics))\.\w+"
)


@dataclass(frozen=True, kw_only=True)
class Framing:
    """Running a model"""

    frame: Literal["pandas", "polars", "numpy"] | None = option(
        "the kind of table that your own code takes, unless it is annotated (default: the kind "
        "that you give; pandas for a file)"
    )


def is_model(value: Any) -> bool:
    """Whether a value names a model rather than a column or a file of data."""
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        if text.lower().endswith(_SUFFIXES) or _REFERENCE.fullmatch(text):
            return True
        return mlflow.is_mlflow(text) or boosters.owner(Path(text).expanduser()) is not None
    return callable(value) or callable(getattr(value, "predict", None))


def name_of(given: Any) -> str:
    """A model's file, variable, function or class. A class that says little gives way."""
    if isinstance(given, str | os.PathLike):
        text = os.fspath(given)
        if mlflow.is_mlflow(text):
            is_registered = text.startswith("models:/")
            return " ".join(Path(text).parts[1:]) if is_registered else Path(text).name or "model"
        return text.rpartition(":")[2] if _REFERENCE.fullmatch(text) else Path(text).stem
    given = getattr(given, "__self__", given)
    given = given.steps[-1][1] if hasattr(given, "steps") else given
    name, library = getattr(given, "__name__", type(given).__name__), boosters.library(given)
    if library == "statsmodels":
        return type(getattr(given, "model", given)).__name__
    if name == "Booster":
        return {"lightgbm": "LightGBM", "xgboost": "XGBoost"}.get(library, library)
    return "model" if name in ("<lambda>", "partial", "PyFuncModel") else name


def open_model(
    given: Any, name: str | None = None, option: str = "--model", frame: FrameKind | None = None
) -> Adapter:
    """A model from an object, a reference or a file. It gets a `frame` unless it says which."""
    adapter = _adapted(open_object(given, option), name or name_of(given), option)
    adapter.library = adapter.library or frame
    return adapter


def _adapted(model: Any, name: str, option: str) -> Adapter:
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
            library="polars",
            recall=lambda names, _: dict.fromkeys(range(len(names)), Learnt("parsed")),
            inputs=tuple(model.inputs),
            classes=classes,
            regressor=not classes,
        )
    if boosters.library(model) == "statsmodels":
        return from_statsmodels(model, name)
    if hasattr(model, "predict"):
        return from_estimator(model, name)
    if inspect.ismethod(model) and hasattr(model.__self__, "fit"):
        return from_estimator(model.__self__, name, model.__name__)
    if callable(model):
        return Adapter(name=name, run=model, library=annotated_frame(model))
    raise InputError(
        f"{option} is of type {type(model).__name__}, which cannot predict. Give a fitted "
        "estimator, or a function from a frame to predictions."
    )


def made_by(maker: Callable[[], Any], option: str) -> Any:
    """What a function without arguments, or a class, makes."""
    advice = "Give the estimator itself, or a function without arguments that returns it."
    with reporting(f"{option} could not make an estimator:", advice):
        return maker()


def open_object(given: Any, option: str = "--model") -> Any:
    """The object that a reference or a file holds. Anything else is passed through."""
    if not isinstance(given, str | os.PathLike):
        return given
    text = os.fspath(given)
    if _REFERENCE.fullmatch(text):
        return import_named(text, option)
    if mlflow.is_mlflow(text):
        with reporting(f"{option} could not load {quoted(text)}:", _MLFLOW_ADVICE):
            model, schema = mlflow.load(text, option)
        return mlflow.honouring(schema, _adapted(model, name_of(text), option))
    path, suffix = Path(text).expanduser(), Path(text).suffix.lower()
    if suffix not in _SUFFIXES + boosters.SUFFIXES and not boosters.owner(path):
        raise InputError(
            f"{option} is {quoted(text)}. Give module:name, file.py:name, a file that ends in "
            f"{listing(_SUFFIXES, joiner='or')}, a booster's own model file, or an MLflow model's "
            "folder, runs:/ URI or models:/ URI."
        )
    if not path.is_file():
        raise InputError(f"{option}: there is no file {quoted(text)}. Check the path.")
    advice = "Check that it is whole, and that the code and versions that saved it are installed."
    with reporting(f"{option} could not load {quoted(text)}:", advice):
        if boosters.owner(path) or suffix in boosters.SUFFIXES:
            return boosters.load(path)
        if suffix == ".onnx":
            return from_onnx(path, path.stem)
        return _from_skops(path) if suffix == ".skops" else import_module("joblib").load(path)


def _from_skops(path: Path) -> Any:
    skops = needed("skops.io", "A skops file")
    unknown = skops.get_untrusted_types(file=path)
    trusted = {f"{module}.{name}" for module, names in _TRUSTED.items() for name in names.split()}
    if foreign := [k for k in unknown if k not in trusted and not _TRUSTED_MODULES.fullmatch(k)]:
        raise InputError(
            f"{quoted(path.name)} holds {listing(foreign)}, which could run any code. If you trust "
            "the file, load it with skops.io.load in Python and pass the model itself."
        )
    return skops.load(path, trusted=unknown)


def annotated_frame(function: Callable[..., Any]) -> FrameKind | None:
    """The kind of table that a function's first parameter is annotated with."""
    try:
        annotation = next(iter(inspect.signature(function).parameters.values())).annotation
    except (StopIteration, ValueError):
        return None
    stated = [kind for kind, mark in _ANNOTATIONS.items() if re.search(mark, str(annotation))]
    return stated[0] if len(stated) == 1 else None
