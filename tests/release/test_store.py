import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import fitproof
from fitproof.cli import main
from fitproof.release.runs import Benchmark, Store

STORE, HOME = Store(Path(".fitproof/runs")), Benchmark(Path("fitproof-benchmark"))

# Writes run 1 again, in a child that dies before its first, second, third ... change to the disk.
DYING = """
import os, signal, sys
from pathlib import Path
from fitproof.release.runs import Benchmark, Store

store, home = Store(Path(".fitproof/runs")), Benchmark(Path("fitproof-benchmark"))
run = store.read(1)
result, predictions, left = store.result(run), store.predictions(run), int(sys.argv[1])

def die(event, arguments):
    global left
    if event in ("os.rename", "os.remove") and ".draft" not in str(arguments[-2]):
        if (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(die)
store.record(run, predictions, result)
home.write(run, predictions, store)
"""


def assert_whole():
    for number in STORE.numbers():
        run = STORE.read(number)
        assert run.number == number
        assert STORE.result(run).rows["used"] == STORE.predictions(run).height == run.rows
    assert HOME.predictions(run := HOME.read()).height == run.rows


def git(*arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    done = subprocess.run(["git", *who, *arguments], capture_output=True, text=True, check=True)
    return done.stdout.strip()


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
@pytest.mark.parametrize("steps", [1, 3, 5, 6])
def test_a_kill_in_the_middle_of_writing_leaves_the_store_whole(project, steps):
    fitproof.check(project.rows(200))
    project.accept(project.rows(300))
    assert subprocess.run([sys.executable, "-c", DYING, str(steps)]).returncode == -9
    assert_whole()
    assert STORE.numbers() == ([1, 2] if steps < 4 else [1, 2, 3])
    assert HOME.read().rows == (300 if steps < 6 else 200)
    project.accept(project.rows(250))
    assert len(list(HOME.folder.glob("*.parquet"))) == 1


def test_runs_at_once_each_get_a_number_of_their_own(project):
    project.accept(project.rows(200))
    run = STORE.read()
    result, predictions = STORE.result(run), STORE.predictions(run)

    def write(seed):
        HOME.write(run, predictions.sample(fraction=1, shuffle=True, seed=seed), STORE)
        return STORE.record(run, predictions, result)

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(write, range(24))) == list(range(2, 26))
    assert_whole()


@pytest.mark.parametrize("file", [".fitproof/runs/00001/run.json", HOME.path])
@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 2, "rows": "new"}', "format 2.*Upgrade fitproof"), ("<<<<<<<", "Cannot read")],
)
def test_a_newer_or_damaged_file_gets_a_clear_message(project, file, text, message):
    project.accept(project.rows(200))
    Path(file).write_text(text)
    with pytest.raises(fitproof.InputError, match=message):
        fitproof.history()


def test_the_benchmark_is_small_and_holds_no_row(project):
    rows = project.rows(60_000).with_columns(
        name=pl.format("person {}", pl.int_range(pl.len()) // 3),
        region=pl.when(pl.int_range(pl.len()) == 7).then(pl.lit("Atlantis")).otherwise("region"),
    )
    project.accept(rows)
    text = HOME.path.read_text()
    assert not any(word in text for word in ("person ", "Atlantis", "s0-"))
    assert len(text) < 10_000
    kept = HOME.predictions(HOME.read())
    assert (kept.columns, kept.height) == (["key", "prediction", "score"], 50_000)
    change = fitproof.check(rows.reverse()).estimate("roc_auc", against="benchmark")
    assert (change["method"], change["value"]) == ("paired", 0)


def test_history_names_the_commit_at_which_a_metric_moved(project):
    git("init")
    git("add", "fitproof.toml")
    commits = []
    for seed, noise in enumerate([0.3, 0.3, 1.5, 1.5]):
        git("commit", "--allow-empty", "-m", f"Change {seed}")
        commits.append(git("rev-parse", "HEAD"))
        fitproof.check(project.rows(seed=min(seed, 2), noise=noise))
    (moved,) = fitproof.history().findings
    assert moved.evidence["commit"] == commits[2]
    assert moved.message.startswith("ROC AUC fell from")
    assert f"git diff {commits[1][:7]} {commits[2][:7]}" in moved.advice
    assert git("status", "--short") == ""


def test_new_samples_alone_are_no_move(project):
    for number in range(6):
        fitproof.check(project.rows(500, sample=number))
    assert fitproof.history().findings == []


def test_two_runs_stand_side_by_side_with_their_data(project):
    fitproof.check(rows := project.rows(500))
    fitproof.check(rows.with_columns(pl.col("age") * 12), threshold=0.3)
    result = fitproof.history(compare=[1, 2])
    assert result.details["settings"].rows() == [("threshold", "", "0.3")]
    ages = result.details["columns"].filter(column="age").row(0)
    assert f"mean {rows['age'].mean():.1f}" in ages[1]
    assert f"mean {12 * rows['age'].mean():.0f}" in ages[2]
    assert "different data" in repr(result)


def test_an_old_report_is_rebuilt_as_it_was(project, capsys):
    first = fitproof.check(project.rows(500), criteria="roc_auc >= 0.95", by="region")
    fitproof.check(project.rows(600))
    assert main(["history", "1", "--json", "-"]) == 0
    again = json.loads(capsys.readouterr().out)
    for key in ("verdict", "estimates", "findings", "details"):
        assert again[key] == first.to_dict()[key]
    assert "Do not release" in Path("fitproof-history.html").read_text(encoding="utf-8")
    with pytest.raises(fitproof.InputError, match="There is no run 9"):
        fitproof.history(9)


def test_a_return_from_rejected_runs_is_no_move(project):
    project.accept(rows := project.rows())
    for threshold in (0.3, 0.4):
        assert fitproof.check(project.rows(noise=3), threshold=threshold).exit_status
    fitproof.check(rows)
    result = fitproof.history()
    (moved,) = result.findings
    assert moved.message.endswith("at run 2, where threshold= changed.")
    assert result.verdict.headline.endswith("got worse at run 2, which failed its gates.")
    assert result.verdict.sentences == ["Run 4 passed its gates."]


def test_the_swings_of_rejected_runs_do_not_hide_a_move(project):
    project.accept(project.rows())
    for noise in (3, 1.5, 4, 1.5, 4, 1.5):
        assert fitproof.check(project.rows(noise=noise)).exit_status
    assert "run 2" in [finding.period for finding in fitproof.history().findings]


def test_history_claims_no_steadiness_that_it_did_not_test(project):
    fitproof.check(project.rows(500))
    alone = fitproof.history()
    assert alone.verdict.headline == "No trend can be shown yet: there is only one run."
    fitproof.check(project.rows(500), metric="precision@100")  # which run 1 did not measure
    assert fitproof.history().verdict.headline.startswith("No trend can be shown")
    assert [check.status for check in fitproof.history().checks] == ["skipped"]
    steady = fitproof.history(metric="roc_auc,precision@100")
    assert steady.verdict.headline == "Over 2 runs, no change in ROC AUC stands out."


def test_runs_go_from_the_earliest_to_the_latest_everywhere(project):
    for noise in (0.3, 2, 0.3):
        fitproof.check(project.rows(1000, noise=noise))
    result = fitproof.history()
    assert [finding.period for finding in result.findings] == ["run 2", "run 3"]
    lines = [line[2] for line in result.to_markdown().splitlines() if line[2:3].isdigit()]
    assert lines == ["1", "2", "3"]
    assert fitproof.history(compare=[3, 1]).details["runs"]["run"].to_list() == ["run 1", "run 3"]
