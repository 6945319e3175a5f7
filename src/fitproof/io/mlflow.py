"""MLflow, kept from reporting its use to its makers and from following redirects."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from fitproof.errors import InputError

# MLflow reads these at each call, so they hold even if the user imported it first.
_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_HTTP_REDIRECTS": "false",
    "MLFLOW_ENABLE_PROXY_MULTIPART_UPLOAD": "false",  # these two go around the tracking server
    "MLFLOW_ENABLE_PROXY_MULTIPART_DOWNLOAD": "false",
    "MLFLOW_DISABLE_AGENT_HINT": "true",  # a line about tracing, printed on import
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # which may hold the result's JSON
}
_RETRIES = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"  # its own default waits four minutes for a server


@contextmanager
def using_mlflow(purpose: str) -> Iterator[Any]:
    """The `mlflow` module, to be used only within the block. The environment is restored after."""
    settings = _SETTINGS | {_RETRIES: os.environ.get(_RETRIES, "2")}
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield _imported(purpose)
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)


def needs_other_address(mlflow: Any, location: str) -> bool:
    """Whether files at a location are neither on this machine nor served by the tracking one."""
    place, server = urlsplit(location), urlsplit(mlflow.get_tracking_uri())
    if place.scheme != "mlflow-artifacts":
        return bool(place.netloc) or not mlflow.utils.uri.is_local_uri(location)
    store = mlflow.store.artifact.artifact_repository_registry.get_artifact_repository(location)
    sends_on = getattr(store, "_is_artifacts_presigned_only", bool)  # only newer versions can
    return place.netloc not in ("", server.netloc) or sends_on()


def _imported(purpose: str) -> Any:
    try:
        return import_module("mlflow")
    except ImportError as error:
        raise InputError(
            f"{purpose} needs MLflow ({error}). Install it with: "
            "pip install mlflow-skinny sqlalchemy alembic"
        ) from None
