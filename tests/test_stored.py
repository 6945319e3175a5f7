"""What earlier releases stored opens whole and goes on working. scripts/stored.py wrote it."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import accuracy_score, mean_absolute_error, roc_auc_score

import fitproof
from fitproof.report.report import Report
from fitproof.results.gates import gates_in
from scripts.stored import ROLES, rows

PROJECTS = sorted((Path(__file__).parent / "stored").glob("*/*"))
every_project = pytest.mark.parametrize("task", PROJECTS, indirect=True, ids=lambda p: p.name)
binary_project = pytest.mark.parametrize(
    "task", [p for p in PROJECTS if p.name == "binary"], indirect=True, ids=lambda p: p.name
)


@pytest.fixture
def task(request, tmp_path, monkeypatch):
    """Work in a copy of a stored project, and return the kind of its task."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "project"))
    return request.param.name


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def observed(result, metric):
    """Each production period's value of a metric, from its labels."""
    table = result.estimates.filter(dataset="production", basis="observed", metric=metric)
    return dict(table.filter(pl.col("slice").is_null()).select("period", "value").rows())


def independently(task, data):
    if task == "binary":
        return "roc_auc", roc_auc_score(data["y"], data["score"])
    if task == "regression":
        return "mae", mean_absolute_error(data["y"], data["forecast"])
    best = data.select("p_a", "p_b", "p_c").to_numpy().argmax(1)
    return "accuracy", accuracy_score(data["y"], ["abc"[at] for at in best])


def stored_rows(folder):
    return sum(pl.read_parquet(file).height for file in Path(folder).glob("periods/*.parquet"))


@every_project
@pytest.mark.parametrize("name", ["result.json", "monitor.json"])
def test_a_result_opens_whole(task, name):
    stored = read_json(name)
    result = Report.from_dict(stored)
    again = result.to_dict()
    for key in ("command", "rows", "verdict", "notes", "about", "details", "exit_status"):
        assert again[key] == stored[key]
    for key in ("estimates", "findings", "checks"):
        for old, new in zip(stored[key], again[key], strict=True):
            assert old.items() <= new.items()
    assert "<html" in result.to_html()
    assert result.to_markdown()


@every_project
def test_a_check_is_compared_with_the_old_benchmark(task):
    result = fitproof.check()
    assert result.about["run"] == 3
    gates = gates_in(result.details["gates"])
    assert {"rule-broken", "worse-than-benchmark", "drift"} <= {gate.code for gate in gates}
    assert result.exit_status == 0, [gate for gate in gates if gate.stops]
    changes = result.estimates.filter(against="benchmark")["value"]
    assert changes.len() > 0
    assert changes.abs().max() == pytest.approx(0, abs=1e-5)


@every_project
def test_the_old_benchmark_stops_a_worse_model(task):
    outputs = pl.selectors.by_name("score", "forecast", "p_a", "p_b", "p_c", require_all=False)
    holdout = pl.read_parquet("holdout.parquet")
    worse = holdout.with_columns(
        pl.when(pl.col("id") % 3 == 0).then(outputs.reverse()).otherwise(outputs).name.keep()
    )
    gates = gates_in(fitproof.check(worse).details["gates"])
    assert "failed" in {gate.status for gate in gates if gate.code == "worse-than-benchmark"}


@every_project
def test_old_runs_can_be_looked_at_and_accepted(task):
    stored = read_json(".fitproof/runs/00001/result.json")
    assert fitproof.history(1).to_dict()["verdict"] == stored["verdict"]
    fitproof.check()
    assert fitproof.history().estimates["model"].n_unique() == 3
    assert fitproof.history(compare=[1, 3]).to_markdown()
    fitproof.accept(2)
    assert fitproof.check().exit_status == 0


@every_project
def test_a_history_takes_batches_and_late_labels(task):
    production = pl.read_parquet("production.parquet")
    metric, first = independently(task, production.head(150))
    assert observed(fitproof.monitor("history"), metric) == pytest.approx({"2026-W08": first})

    later = rows(task, 150, 8, seed=5)
    fitproof.monitor("history", pl.concat([production, later]).drop("y"))
    assert stored_rows("history") == 450
    labels = pl.concat([production.tail(150), later]).select("id", "y")
    result = fitproof.monitor("history", labels=labels)
    assert observed(result, metric) == pytest.approx(
        {
            "2026-W08": first,
            "2026-W09": independently(task, production.tail(150))[1],
            "2026-W10": independently(task, later)[1],
        }
    )


@every_project
def test_a_history_knows_its_reference_again(task):
    options = ROLES[task] | {"id": "id", "every": "week", "history": "history"}
    assert fitproof.monitor("holdout.parquet", **options).estimates.height
    with pytest.raises(fitproof.InputError, match="another reference"):
        fitproof.monitor(rows(task, 600, 0, 6, seed=9), **options)


@binary_project
def test_a_history_without_ids_or_times_knows_a_batch_again(task):
    production = pl.read_parquet("production.parquet").select("x", "score", "y")
    fitproof.monitor("batches", production.head(150))
    assert stored_rows("batches") == 150
    fitproof.monitor("batches", production.tail(150))
    assert stored_rows("batches") == 300


@binary_project
def test_a_seal_still_guards_and_remembers(task):
    for file in ("split/sealed.csv", "all.csv"):
        with pytest.raises(fitproof.InputError, match="--unseal"):
            fitproof.measure(file, **ROLES[task])
    assert fitproof.measure("split/train.csv", **ROLES[task]).rows["used"] == 180
    result = fitproof.measure("split/sealed.csv", **ROLES[task], unseal=True)
    (finding,) = (each for each in result.findings if each.code == "seal-reopened")
    assert len(finding.evidence["openings"]) == 2
