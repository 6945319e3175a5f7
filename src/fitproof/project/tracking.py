"""`--mlflow`: a result's metrics, verdict and report, logged to an MLflow run."""

import logging
import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from fitproof.io.mlflow import needs_other_address, using_mlflow
from fitproof.io.store import checksum
from fitproof.report.report import Report
from fitproof.report.tables import MOST_ROWS
from fitproof.results.phrases import printable

_SCOPES = ("dataset", "model", "against", "slice", "fold", "class", "basis")
_ENDINGS = {"value": "", "low": ".low", "high": ".high"}
_WORDS = {
    "@": "_at_",
    "%": "_percent",
    " = ": " is ",
    " < ": " below ",
    " <= ": " at most ",
    " >= ": " from ",
}
_LONGEST_PART, _LONGEST_NAME = 50, 200  # MLflow allows 250 characters
_LONGEST_TAG = 5000


def log_result(result: Report) -> None:
    """Log it, and note where. If that fails, the result and its exit status stand."""
    try:
        with using_mlflow("--mlflow") as mlflow:
            _log(mlflow, result)
    except Exception as error:  # each kind of store raises its own
        result.notes.append("Logging to MLflow failed.")
        _warn(f"logging to MLflow failed, and the result stands. {error}")


def _log(mlflow: Any, result: Report) -> None:
    client, active = mlflow.MlflowClient(), mlflow.active_run()
    if given := active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID"):
        _fill(mlflow, client.get_run(given), result)
        return
    # Not `start_run`, which in a notebook asks the Jupyter servers for the notebook's name.
    experiment = mlflow.tracking.fluent._get_experiment_id()
    run, status = client.create_run(experiment, run_name=f"fitproof {result.command}"), "FAILED"
    try:
        _fill(mlflow, run, result)
        status = "FINISHED"
    finally:
        client.set_terminated(run.info.run_id, status)


def _fill(mlflow: Any, run: Any, result: Report) -> None:
    """A later result in the same run gets a prefix, so that it replaces nothing."""
    client, run_id, now = mlflow.MlflowClient(), run.info.run_id, int(time.time() * 1000)
    earlier = sum(key.endswith("fitproof.command") for key in run.data.tags)
    prefix = f"{result.command}-{earlier + 1}/" if earlier else ""
    metrics = [mlflow.entities.Metric(prefix + k, v, now, step) for k, v, step in _metrics(result)]
    tags = [mlflow.entities.RunTag(f"{prefix}fitproof.{k}", v) for k, v in _tags(result).items()]
    client.log_batch(run_id, metrics, tags=tags, synchronous=True)
    if needs_other_address(mlflow, run.info.artifact_uri):
        _warn("the report was not logged: MLflow keeps this run's files at another address.")
    else:
        shared = {name: table for name, table in result.details.items() if name != "examples"}
        page = replace(result, details=shared).to_html()
        client.log_text(run_id, page, f"{prefix}fitproof-{result.command}.html")
    result.notes.append(f"Logged to the MLflow run {run_id}.")


def _tags(result: Report) -> dict[str, str]:
    raised = dict.fromkeys(f.code for f in result.findings if f.severity != "info")
    origin = result.about.get("origin")
    inputs = (
        [f"{each['name']} ({each['fingerprint']})" for each in origin["inputs"]] if origin else []
    )
    return {
        "command": result.command,
        "call": origin["command"][:_LONGEST_TAG] if origin else "",
        "inputs": "; ".join(inputs)[:_LONGEST_TAG],
        "verdict": result.verdict.headline,
        "tone": result.verdict.tone,
        "exit_status": str(result.exit_status),
        "findings": ",".join(raised),
    }


def _metrics(result: Report) -> Iterator[tuple[str, float, int]]:
    """Each number's name, value and step. Steps are periods, in their order."""
    estimates, models = result.estimates, result.about.get("models", [])
    # More values than a report's table holds might be people's names.
    many = [scope for scope in _SCOPES if estimates[scope].drop_nulls().n_unique() > MOST_ROWS]
    if many:
        result.notes.append(f"MLflow gets no metrics by {many[0]}: there are over {MOST_ROWS}.")
    periods = estimates["period"].drop_nulls().unique(maintain_order=True)
    steps = {period: step for step, period in enumerate(periods)}
    implied = {"basis": "observed", "model": models[0] if len(models) == 1 else None}
    # Each baseline in each segment would bury the models' own numbers.
    wanted = pl.col("slice").is_null() | pl.col("model").is_in(models).fill_null(True)
    estimates = estimates.filter(wanted if models else True, *(pl.col(s).is_null() for s in many))
    for row in estimates.iter_rows(named=True):
        parts = [f"{s}/{_legal(row[s])}" for s in _SCOPES if row[s] not in (None, implied.get(s))]
        if row["period"] is not None:
            parts.append("by period")
        name = "/".join([*parts, _legal(row["metric"])])
        if len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}_{checksum(name.encode())}"
        for column, ending in _ENDINGS.items():
            if row[column] is not None:
                yield name + ending, row[column], steps.get(row["period"], 0)


def _legal(text: str) -> str:
    """Text in the characters that MLflow allows, with a checksum unless it can be read back."""
    legal = text
    for sign, word in _WORDS.items():
        legal = legal.replace(sign, word)
    restored = legal = re.sub(r"[^\w. -]", "_", legal)[:_LONGEST_PART].strip(". ")
    for sign, word in _WORDS.items():
        restored = restored.replace(word, sign)
    is_exact = legal and restored == text and not legal.endswith((".low", ".high"))
    return legal if is_exact else f"{legal}_{checksum(text.encode())}"


def _warn(message: str) -> None:
    """On standard error, without any password that an address holds."""
    logging.getLogger("fitproof").warning(
        printable(re.sub(r"//\S*@", "//", f"fitproof: {message}"))
    )
