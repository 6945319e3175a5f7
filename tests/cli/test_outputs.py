"""Outputs spoil no input, keep no stale verdict, and are as private as the rows in them."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

import fitproof
from fitproof import InputError
from fitproof.cli import main
from tests.monitoring.test_history_rows import Killed, killed_after, zero_a_block
from tests.projects import Project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses modes, pipes and /dev/full")
OUTPUTS = {"summary": "out.md", "junit": "out.xml", "json": "out.json", "report": "out.html"}
CHECK = ["check", *(word for name, path in OUTPUTS.items() for word in (f"--{name}", path))]
SETTINGS = 'data = "rows.csv"\ntarget = "y"\nscore = "score"\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Project(tmp_path).write(SETTINGS)
    Project.rows(1000).write_csv("rows.csv")
    umask = os.umask(0o022)
    yield
    os.umask(umask)


def shell(line):
    """-B, since a limit on the size of files would cut Python's cached bytecode short."""
    line = line.replace("fitproof", f"{sys.executable} -B -m fitproof")
    return subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True)


def mode(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.parametrize(
    "data", ["parts", "parts/*.csv", "**/a.csv", ["parts/a.csv"], "link", "table"]
)
@pytest.mark.parametrize("option", ["worst_rows", "json"])
def test_no_output_replaces_a_file_of_the_input(data, option):
    Path("parts").mkdir()
    Path("link").symlink_to("parts")
    Path("table").mkdir()
    Path("table/year=2026").symlink_to("../parts")
    shutil.copy("rows.csv", "parts/a.csv")
    with pytest.raises(InputError, match="would overwrite"):
        fitproof.evaluate(data, target="y", **{option: "parts/a.csv"})
    assert Path("parts/a.csv").read_bytes() == Path("rows.csv").read_bytes()


@pytest.mark.parametrize("data", ["table", "table/*/*.csv", "table/**/*.csv"])
def test_no_rows_are_added_to_a_linked_partition(data):
    Path("parts").mkdir()
    Path("table").mkdir()
    Path("table/year=2026").symlink_to("../parts")
    shutil.copy("rows.csv", "parts/a.csv")
    for output in ("parts/worst.csv", "table/year=2026/worst.csv"):
        with pytest.raises(InputError, match="add to the input"):
            fitproof.evaluate(data, target="y", worst_rows=output)
    assert not Path("parts/worst.csv").exists()


def test_results_may_lie_in_an_input_folder_and_rows_may_not():
    for _ in range(2):
        fitproof.measure(".", target="y", json="result.json", report="result.md")
    for data in (".", "*.csv"):
        with pytest.raises(InputError, match="add to the input"):
            fitproof.evaluate(data, target="y", worst_rows="worst.csv")
    with pytest.raises(InputError, match="are both"):
        fitproof.check(json="out", junit="./out")


def test_json_to_a_stream_keeps_what_the_stream_held():
    Path("log").write_text("earlier\n")
    assert shell("fitproof measure --json /dev/stdout >> log").returncode == 0
    earlier, result = Path("log").read_text().split("\n", 1)
    assert (earlier, json.loads(result)["rows"]["used"]) == ("earlier", 1000)
    with Path("log").open("w") as log:
        print("earlier", file=log, flush=True)
        fitproof.measure("rows.csv", target="y", json=f"/dev/fd/{log.fileno()}")
    assert Path("log").read_text().startswith("earlier\n{")


@pytest.mark.parametrize("output", ["", "--json -"])
def test_a_failed_check_keeps_its_status_when_its_reader_leaves(output):
    done = shell(f"fitproof check --criteria 'roc_auc >= 0.99' {output} | true")
    assert (done.returncode, done.stderr) == (1, "")
    assert "Do not release" in Path("fitproof-check.html").read_text()


@pytest.mark.parametrize(
    "fault", ["data", "settings", "option", "flag", "bug", "interrupt", "output"]
)
def test_after_an_error_no_file_says_that_the_check_passed(fault, monkeypatch):
    assert main(CHECK) == 0
    arguments = CHECK + {
        "option": ["--seed", "x"],
        "flag": ["--typo"],
        "output": ["--store", "rows.csv"],
    }.get(fault, [])
    if fault == "data":
        Path("rows.csv").unlink()
    elif fault == "settings":
        Path("fitproof.toml").write_text("[[[")
    elif fault in ("bug", "interrupt"):

        def fail(evaluation):
            assert "No verdict" in Path("out.md").read_text()  # so a kill leaves none either
            raise KeyboardInterrupt if fault == "interrupt" else ZeroDivisionError

        monkeypatch.setattr("fitproof.release.check.examine", fail)
    assert main(arguments) in (2, 4, 130)
    assert all("No verdict" in Path(path).read_text() for path in OUTPUTS.values())
    assert json.loads(Path("out.json").read_text())["exit_status"] == 2
    assert 'errors="1"' in Path("out.xml").read_text()


def test_outputs_that_faulty_settings_name_lose_their_verdict_and_other_files_stay():
    Path("fitproof.toml").write_text(SETTINGS + '[check]\nsummary = "out.md"\n')
    fitproof.check()
    Path("fitproof.toml").write_text(SETTINGS + '[check]\nsummary = "out.md"\ntypo = 1\n')
    assert main(["check", "--json", "rows.csv"]) == 2
    assert "No verdict" in Path("out.md").read_text()
    assert pl.read_csv("rows.csv").height == 1000


@pytest.mark.parametrize(
    "line",
    [
        "fitproof measure > /dev/full",
        "ulimit -f 1; fitproof split rows.csv --no-config",
        "ulimit -f 1; fitproof check",
    ],
)
def test_a_full_disk_gets_one_line(line):
    done = shell(line)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr or "File too large" in done.stderr
    assert not [*Path().rglob("*.draft"), *Path().glob("split/*.csv")]


def test_a_lost_benchmark_is_an_error():
    fitproof.check()
    fitproof.accept()
    assert fitproof.check().exit_status == 0
    shutil.rmtree("fitproof-benchmark")
    accepted = Path("fitproof.toml").read_text()
    Path("fitproof.toml").write_text(SETTINGS)
    assert fitproof.check().exit_status == 2  # the store remembers
    shutil.rmtree(".fitproof")
    Path("fitproof.toml").write_text(accepted)
    assert fitproof.check().exit_status == 2  # and so does a fresh checkout
    fitproof.accept(reason="A new start.")
    assert Path("fitproof.toml").read_text() == accepted
    assert fitproof.check().exit_status == 0


def test_damaged_predictions_are_neither_accepted_nor_compared_with():
    fitproof.check()
    fitproof.accept()
    for file in Path().rglob("predictions*.parquet"):
        zero_a_block(file)
    for command in (fitproof.accept, fitproof.check):
        with pytest.raises(InputError, match="checksum"):
            command()


@pytest.mark.parametrize("changes", range(0, 22, 2))
def test_a_split_that_is_killed_mixes_no_parts_and_leaves_none_unsealed(changes):
    fitproof.split("rows.csv", target="y")
    with suppress(Killed), killed_after(changes):
        fitproof.split("rows.csv", target="y", seed=1, overwrite=True)
    ids = [key for part in Path("split").glob("*.csv") for key in pl.read_csv(part)["id"]]
    assert len(set(ids)) == len(ids)
    for file in ("rows.csv", *Path("split").glob("sealed.csv")):
        with pytest.raises(InputError, match="--unseal"):
            fitproof.measure(file, target="y")
    fitproof.split("rows.csv", target="y", seed=1, overwrite=True)
    assert fitproof.measure("split/t*.csv", target="y").rows["used"] == 800


@pytest.mark.parametrize(
    ("folder", "file", "copy"),
    [(0o755, 0o644, 0o644), (0o755, 0o640, 0o640), (0o755, 0o400, 0o600), (0o700, 0o644, 0o600)],
)
def test_copies_of_rows_are_as_private_as_their_source(folder, file, copy):
    Path("source").mkdir(folder)
    (source := Path("rows.csv").rename("source/rows.csv")).chmod(file)
    fitproof.check(source, worst_rows="worst.csv", examples=1, report="examples.html")
    fitproof.monitor(source, source, target="y", history="history")
    fitproof.monitor("history", Project.rows(100, sample=1))
    fitproof.split(source)
    patterns = (
        "worst.csv",
        "examples.html",
        ".fitproof/runs/0*/*",
        "split/*.csv",
        "history/[!.]*.*",
    )
    for pattern in (*patterns, "history/periods/*"):
        assert {mode(path) for path in Path().glob(pattern)} == {copy}, pattern


def test_a_replaced_output_keeps_its_permissions():
    for permissions in (0o600, 0o664):
        Path("out.json").touch()
        Path("out.json").chmod(permissions)
        fitproof.measure("rows.csv", target="y", json="out.json")
        assert mode("out.json") == permissions
