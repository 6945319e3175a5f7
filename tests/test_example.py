"""The example project passes as it is, and each planted fault fails it for the right reason."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fitproof
from fitproof.results.gates import gates_in

EXAMPLE = Path(__file__).parents[1] / "examples" / "airfares"
MODULES = ("routes", "train", "serve")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Copy the example, make edits of (file, old text, new text), and train."""
    folder = tmp_path / "airfares"
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("build", ".*", "__pycache__"))
    monkeypatch.syspath_prepend(folder)

    def build(*edits):
        for name, old, new in edits:
            text = (folder / name).read_text()
            assert text.count(old) == 1
            (folder / name).write_text(text.replace(old, new))
        runpy.run_path(str(folder / "train.py"), run_name="__main__")
        return folder

    yield build
    for name in MODULES:
        sys.modules.pop(name, None)


def failures(folder):
    result = fitproof.check(config=folder / "fitproof.toml")
    assert result.exit_status == 1
    gates = gates_in(result.details["gates"])
    return {gate.name: gate for gate in gates if gate.stops}, result


def test_it_passes_with_its_own_tests(project):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest"]
    done = subprocess.run(command, cwd=project(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 50  # the gates ran too


def test_a_target_whose_mean_halves(project):
    halved = ("routes.py", 'passengers=pl.col("passen"),', 'passengers=pl.col("passen") // 2,')
    failed, _ = failures(project(halved))
    assert "averages 335, against 671" in failed["target-drift: mean of passengers"].statement
    assert failed["target-drift: passengers in training"].status == "failed"


def test_a_leaked_feature(project):
    failed, _ = failures(
        project(
            ("routes.py", 'year="year",', 'year="year", tickets=pl.col("passen") * 365,'),
            (
                "train.py",
                '"distance",\n',
                '"distance", sold=pl.col("tickets") / pl.col("last_passengers"),',
            ),
            (
                "serve.py",
                '"distance"],\n            "l',
                '"distance"], "sold": rows["tickets"] / rows["last_passengers"], "l',
            ),
        )
    )
    assert '"tickets" gives "passengers" away' in failed["leakage"].statement
    assert failed["too-good: mae"].status == "failed"
    assert failed.keys() == {"leakage", "too-good: mae"}


def test_a_worse_segment_under_a_better_total(project):
    failed, result = failures(
        project(
            ("train.py", "min_samples_leaf=100", "min_samples_leaf=10"),
            ("train.py", "(rows), growth)", '(rows), growth + 0.15 * (rows["haul"] == "long"))'),
        )
    )
    assert result.estimate("mae", against="benchmark")["value"] < 0
    assert failed.keys() == {"worse-than-benchmark: mae where haul = long"}


def test_a_scaling_bug_in_serving_only(project):
    cents = (
        "serve.py",
        'rows["price"] / rows["distance"]',
        '100 * rows["price"] / rows["distance"]',
    )
    failed, _ = failures(project(cents))
    assert failed.keys() == {"serving-skew: features", "serving-skew: predictions"}
    assert failed["serving-skew: features"].statement == (
        '"price_per_mile" differs in 1,149 of 1,149 rows: for row 1 it is 0.2329545 in '
        "training and 23.29545 in serving."
    )


def test_a_feature_added_to_training_only(project):
    added = ("train.py", '"distance",\n', '"distance", last_price="last_price",')
    failed, _ = failures(project(added))
    assert {gate.code for gate in failed.values()} == {"serving-mismatch", "serving-fails"}
    assert 'Serving does not make "last_price"' in failed["serving-mismatch: features"].statement


def test_a_pipeline_that_accepts_a_negative_price(project):
    lenient = ("serve.py", "guard(rows)", 'guard(rows.assign(price=rows["price"].abs()))')
    failed, _ = failures(project(lenient))
    assert failed.keys() == {"accepts-invalid: price"}
    assert failed["accepts-invalid: price"].statement == (
        'Serving gives a prediction when "price" is -1.'
    )
