"""`--mlflow`, against real MLflow with a local store."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import fitproof
from fitproof.cli import main
from fitproof.io.mlflow import using_mlflow
from tests.projects import Project

ROLES = {"target": "y", "score": "score", "metric": "roc_auc"}
ROWS = Project.rows(600)


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('store') / 'mlflow.db'}"


@pytest.fixture
def mlflow(project, database, monkeypatch):
    """The module, with an experiment of this test's own."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", database)
    with using_mlflow("This test") as module:
        folder = project.folder
        experiment = module.create_experiment(folder.name, (folder / "files").as_uri())
        monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", experiment)
        yield module


def runs(mlflow):
    return mlflow.MlflowClient().search_runs([os.environ["MLFLOW_EXPERIMENT_ID"]])


def report_of(run, name):
    return Path("files", run.info.run_id, "artifacts", name).read_text(encoding="utf-8")


def test_a_new_run_gets_the_metrics_the_verdict_and_the_report(mlflow):
    result = fitproof.measure(
        ROWS, **ROLES | {"metric": "roc_auc,lift@10%"}, by="region", mlflow=True
    )
    (run,) = runs(mlflow)
    metrics, auc, north = run.data.metrics, result.estimate("roc_auc"), ROWS.filter(region="north")
    assert metrics["roc_auc"] == pytest.approx(roc_auc_score(ROWS["y"], ROWS["score"]))
    assert (metrics["roc_auc.low"], metrics["roc_auc.high"]) == (auc.low, auc.high)
    assert metrics["lift_at_10_percent"] == result.estimate("lift@10%").value
    expected = roc_auc_score(north["y"], north["score"])
    assert metrics["slice/region is north/roc_auc"] == pytest.approx(expected)
    assert run.data.tags["fitproof.verdict"] == result.verdict.headline
    assert (run.info.status, mlflow.active_run()) == ("FINISHED", None)
    assert "ROC AUC" in report_of(run, "fitproof-measure.html")
    assert run.info.run_id in result.notes[-1]


def test_the_active_run_stays_open_and_a_second_result_replaces_nothing(mlflow):
    with mlflow.start_run():
        first = fitproof.measure(ROWS, **ROLES, mlflow=True)
        second = fitproof.measure(ROWS.head(300), **ROLES, mlflow=True)
        (run,) = runs(mlflow)
        assert run.info.status == "RUNNING"
    assert run.data.metrics["roc_auc"] == first.estimate("roc_auc").value
    assert run.data.metrics["measure-2/roc_auc"] == second.estimate("roc_auc").value
    assert "300 rows" in report_of(run, "measure-2/fitproof-measure.html")


def test_the_settings_file_turns_it_on_and_a_failed_check_keeps_its_status(mlflow, project):
    project.write('target = "y"\nscore = "score"\nmlflow = true\n')
    ROWS.write_parquet("rows.parquet")
    assert main(["check", "rows.parquet", "--criteria", "roc_auc >= 0.99"]) == 1
    (run,) = runs(mlflow)
    tags = {name: run.data.tags[f"fitproof.{name}"] for name in ("tone", "exit_status")}
    assert tags == {"tone": "bad", "exit_status": "1"}
    assert "criterion-missed" in run.data.tags["fitproof.findings"]
    assert main(["history"]) == 0
    assert len(runs(mlflow)) == 2


def test_names_that_mlflow_refuses_stay_apart(mlflow):
    labels = ["a|b", "a&b", "a_b", "a/b", "a@b", "a_at_b", "..", "é:", "x" * 300, "x" * 301]
    rows = ROWS.with_columns(region=pl.Series(labels * 60))
    result = fitproof.measure(rows, **ROLES, by="region", mlflow=True)
    logged = result.estimates.filter(pl.col("slice").is_null() | (pl.col("model") == "score"))
    numbers = logged.select("value", "low", "high").unpivot(value_name="x")["x"].drop_nulls()
    assert sorted(runs(mlflow)[0].data.metrics.values()) == sorted(numbers)


def test_periods_are_steps(mlflow):
    rows = ROWS.with_columns(week=pl.int_range(pl.len()) // 200)
    result = fitproof.measure(rows, **ROLES, period="week", mlflow=True)
    logged = mlflow.MlflowClient().get_metric_history(
        runs(mlflow)[0].info.run_id, "by period/roc_auc"
    )
    expected = [result.estimate("roc_auc", period=str(week)).value for week in range(3)]
    assert sorted((each.step, each.value) for each in logged) == list(enumerate(expected))


def test_neither_rows_nor_long_lists_of_people_are_logged(mlflow):
    rows = ROWS.with_columns(
        id=pl.format("secret{}", "id"), who=pl.format("p{}", pl.row_index() // 4)
    )
    result = fitproof.evaluate(rows, **ROLES, by="who", examples=3, mlflow=True)
    (run,) = runs(mlflow)
    assert "secret" in result.to_html()
    assert "secret" not in report_of(run, "fitproof-evaluate.html")
    assert not [name for name in run.data.metrics if "who" in name]


def test_a_result_is_not_lost_when_logging_fails(mlflow, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_RUN_ID", "0" * 32)
    ROWS.write_parquet("rows.parquet")
    assert main(["check", "rows.parquet", "--mlflow", "--json", "out.json"]) == 0
    assert json.loads(Path("out.json").read_text())["verdict"]["headline"].startswith("Ready")
    assert "logging to MLflow failed" in caplog.text


def test_without_mlflow_it_is_refused_before_any_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    with pytest.raises(fitproof.InputError, match="pip install mlflow-skinny"):
        fitproof.measure("no such file.csv", mlflow=True)


# The guard blocks and records every look-up and connection. `elsewhere` is the test's own port.
GUARDED = """
import sys, threading

attempts, elsewhere = [], sys.argv[1]

def guard(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        attempts.append(arguments)
        raise OSError("blocked")

def settled():
    for thread in threading.enumerate():
        if thread.name == "GetTelemetryConfig":
            thread.join()
    return attempts

sys.addaudithook(guard)
import fitproof

def log():
    result = fitproof.measure(target=[0, 1, 1, 0], score=[0.1, 0.7, 0.4, 0.5], mlflow=True)
    assert result.notes[-1].startswith("Logged to the MLflow run"), result.notes

log()
assert not settled(), attempts

import mlflow  # from here on, as if the user had imported it first, with its telemetry on
mlflow.telemetry.utils.CONFIG_URL = elsewhere
with fitproof.io.mlflow.using_mlflow("This test"):
    remote = mlflow.create_experiment("files elsewhere", elsewhere)
mlflow.telemetry.set_telemetry_client()
log()
assert not settled(), attempts

import os
os.environ["MLFLOW_EXPERIMENT_ID"] = remote
log()
assert not settled(), attempts

mlflow.MlflowClient().create_run(remote)
assert settled(), "the guard should have seen MLflow's own telemetry"
"""


def test_nothing_but_the_tracking_store_is_contacted(mlflow, project):
    names = ("PATH", "PYTHONPATH", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_ID")
    # MLflow keeps quiet by itself where the environment shows a test or CI.
    bare = {name: os.environ[name] for name in names if name in os.environ}
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [sys.executable, "-c", GUARDED, f"http://127.0.0.1:{server.getsockname()[1]}"]
        env = bare | {"HOME": str(project.folder)}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("the report was not logged") == 1


def test_a_run_says_what_was_judged_and_leaves_out_baselines_in_segments(mlflow):
    ROWS.write_csv("rows.csv")
    result = fitproof.measure("rows.csv", **ROLES, by="region", mlflow=True)
    (run,) = runs(mlflow)
    assert "by='region'" in run.data.tags["fitproof.call"]
    fingerprint = result.about["origin"]["inputs"][0]["fingerprint"]
    assert f"rows.csv ({fingerprint})" in run.data.tags["fitproof.inputs"]
    of_baselines = [name for name in run.data.metrics if name.startswith("model/")]
    assert of_baselines
    assert not any("slice/" in name for name in of_baselines)
