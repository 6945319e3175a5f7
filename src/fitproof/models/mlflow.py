"""MLflow's models: where a folder or URI leads, the model there, and its signature."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fitproof.errors import InputError
from fitproof.io.mlflow import needs_other_address, using_mlflow
from fitproof.models.adapter import Adapter
from fitproof.models.onnx import from_onnx
from fitproof.results.phrases import listing, quoted

_SCHEMES = ("runs", "models", "file")
_NATIVE = ("sklearn", "lightgbm", "xgboost", "catboost", "statsmodels")
_GENERIC = {"python_function", "pytorch", "tensorflow", "keras"}  # others may fetch from a service


def is_mlflow(text: str) -> bool:
    is_uri = text.startswith(tuple(f"{scheme}:/" for scheme in _SCHEMES))
    return is_uri or os.path.isfile(Path(text, "MLmodel").expanduser())  # noqa: PTH113 (never raises)


def load(uri: str, option: str) -> tuple[Any, Any]:
    """The model, and any schema of its inputs. A library's own object has its probabilities."""
    with using_mlflow(f"{option} {quoted(uri)}") as mlflow:
        folder = _fetched(mlflow, uri)
        described = mlflow.models.Model.load(folder)
        flavours, schema = described.flavors, described.get_input_schema()
        if native := next((name for name in _NATIVE if name in flavours), None):
            return import_module(f"mlflow.{native}").load_model(folder), schema
        if "onnx" in flavours:
            return from_onnx(Path(folder, flavours["onnx"]["data"]), ""), schema
        if others := sorted(flavours.keys() - _GENERIC):
            raise InputError(
                f"{quoted(uri)} is a {listing(others)} model, which may contact other addresses. "
                "Load it with mlflow.pyfunc.load_model in Python, and pass the model itself."
            )
        model = mlflow.pyfunc.load_model(folder)

    def run(rows: Any) -> Any:
        with using_mlflow(option):
            return model.predict(rows)

    return Adapter(name="", run=run, library="pandas"), schema


def registered_version(uri: str) -> str | None:
    """The version that a URI such as models:/name@alias stands for now, if it is the registry's."""
    with suppress(Exception), using_mlflow(uri) as mlflow:  # each kind of store raises its own
        registry = import_module("mlflow.store.artifact.utils.models")
        _, version = registry.get_model_name_and_version(mlflow.MlflowClient(), uri)
        return f"version {version}"
    return None


def honouring(schema: Any, adapter: Adapter) -> Adapter:
    """The adapter with the inputs of a signature. A model that names its own keeps their order."""
    if schema is None:
        return adapter
    if schema.is_tensor_spec() and adapter.recall is None:  # nothing else says what it takes
        run, tensor = adapter.run, schema.inputs[0]
        adapter.run, adapter.library = lambda rows: run(rows.astype(tensor.type)), "numpy"
        adapter.width = tensor.shape[-1] if tensor.shape[-1] > 0 else None
    elif schema.has_input_names() and not schema.is_tensor_spec():
        adapter.inputs = adapter.inputs or tuple(map(str, schema.input_names()))
        plain = (column for column in schema.inputs if hasattr(column.type, "to_numpy"))
        adapter.declared = {str(column.name): column.type.to_numpy() for column in plain}
    return adapter


def _fetched(mlflow: Any, uri: str) -> str:
    """The model's folder on this machine. Only the user's own tracking address is contacted."""
    location = uri if ":/" in uri else str(Path(uri).expanduser().resolve())
    while (place := urlsplit(location)).scheme in ("runs", "models") and not place.netloc:
        location = _resolved(mlflow, location)
    if place.scheme in ("runs", "models") or needs_other_address(mlflow, location):
        raise InputError(
            f"The files of {quoted(uri)} are neither on this machine nor served by your MLflow "
            "tracking address. Fetch them with `mlflow artifacts download`, and give the folder."
        )
    copy = None
    if not mlflow.utils.uri.is_local_uri(location):
        atexit.register(shutil.rmtree, copy := tempfile.mkdtemp(), ignore_errors=True)
    return mlflow.artifacts.download_artifacts(location, dst_path=copy)


def _resolved(mlflow: Any, uri: str) -> str:
    """Where the store says that a model's files are. It may answer with another such URI."""
    if uri.startswith("models:"):
        stores = import_module("mlflow.store.artifact.models_artifact_repo")
        return stores.ModelsArtifactRepository.get_underlying_uri(uri)
    run_id, _, name = uri.removeprefix("runs:/").strip("/").partition("/")
    client = mlflow.MlflowClient()
    run = client.get_run(run_id)
    logged = [client.get_logged_model(output.model_id) for output in run.outputs.model_outputs]
    named = sorted((m for m in logged if m.name == name), key=lambda m: m.creation_timestamp)
    return named[-1].artifact_location if named else f"{run.info.artifact_uri}/{name}"
