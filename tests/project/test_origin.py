"""Every result says how to make it again, and what it was made from."""

import json
import subprocess
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fitproof
from fitproof.cli import main
from fitproof.project import digests

ODD = ["-a b", 'it\'s $(touch x) `y` "z" !;*', "two\nlines"]


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    score = random.random(300)
    frame = pl.DataFrame({"y": random.random(300) < score, "score": score})
    frame = frame.with_columns(pl.Series(name, random.choice(["a", "b"], 300)) for name in ODD)
    frame.write_parquet("my data.parquet")
    return frame


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert main([*arguments, "--no-report", "--json", "-"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def as_a_shell_reads(command):
    script = f"fitproof() {{ printf '%s\\0' \"$@\"; }}; {command}"
    return subprocess.check_output(["bash", "-c", script], text=True).split("\0")[:-1]


def fingerprints(result):
    return {each["name"]: each["fingerprint"] for each in result.about["origin"]["inputs"]}


def test_the_command_makes_the_same_result_even_after_settings_appear(run, tmp_path):
    by = [f"--by={name}" for name in ODD]
    first = run("measure", str(tmp_path / "my data.parquet"), "--target", "y", *by, "--seed", "3")
    command = first["about"]["origin"]["command"]
    assert command.isprintable()
    assert str(tmp_path) not in command
    Path("fitproof.toml").write_text("threshold = 0.9")
    assert run(*as_a_shell_reads(command)) == first


def test_a_page_carries_the_goal_the_version_and_each_files_hash(run):
    Path("fitproof.toml").write_text(
        'data = "my data.parquet"\ntarget = "y"\n[check]\ngoal = "Lose fewer customers."'
    )
    result = fitproof.Report.from_dict(run("measure"))
    hashes = [
        sha256(Path(f).read_bytes()).hexdigest() for f in ("my data.parquet", "fitproof.toml")
    ]
    expected = ["Lose fewer customers", fitproof.__version__, *(each[:16] for each in hashes)]
    for page in (result.to_html(), result.to_markdown()):
        assert all(part in page for part in [*expected, "fitproof measure --config fitproof.toml"])


def test_a_python_call_names_its_frames_and_arrays_and_runs_again(data):
    people = [f"kim{at}" for at in range(300)]
    given = {"score": data["score"].to_numpy(), "id": people, "by": ODD[:2], "cost": {"fp": 2}}
    result = fitproof.measure(data, target="y", threshold=np.float64(0.3), **given)
    call = result.about["origin"]["command"]
    assert "kim" not in call
    again = eval(call, {"fitproof": fitproof, "data": data, "score": given["score"], "id": people})
    assert again.to_json() == result.to_json()
    assert set(fingerprints(result)) == {"data", "score", "id"}


@pytest.mark.parametrize("library", [pl.DataFrame, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_a_frames_fingerprint_follows_its_cells(data, library):
    def fingerprint(frame):
        return fingerprints(fitproof.measure(frame, target="y", score="score"))["data"]

    assert fingerprint(library(data)) == fingerprint(data)
    for column, value in [("score", 0.123), (ODD[0], "c")]:
        changed = data.with_columns(data[column].clone().scatter(171, value))
        assert fingerprint(library(changed)) != fingerprint(data)


def test_odd_columns_have_a_fingerprint_and_a_query_says_that_it_has_none(data):
    odd = {"bytes": b"\xff", "span": pd.Timedelta(1), "vector": [[1.0, 2.0]] * 300}
    odd |= {"image": [{"bytes": b"\xff", "path": "a"}] * 300, "nothing": None}
    patterns = data.with_columns(pl.Series(name, range(300)) for name in ("*", "^a$"))
    assert fingerprints(fitproof.measure(patterns, target="y"))["data"]
    assert fingerprints(fitproof.measure(data.to_pandas().assign(**odd), target="y"))["data"]
    (query,) = fitproof.measure(data.lazy(), target="y").about["origin"]["inputs"]
    assert (query["fingerprint"], query["basis"][:9]) == ("", "not taken")


def test_large_inputs_are_sampled_and_say_so():
    large = Path("large")
    with large.open("wb") as file:
        file.truncate(10**10)  # sparse, and far too slow to read whole
    before = digests.digest_of_files([large])
    with large.open("r+b") as file:
        file.seek(-1, 2)
        file.write(b"x")
    assert digests.digest_of_files([large])["fingerprint"] != before["fingerprint"]
    assert before["basis"] == "a sample of 10,000,000,000 bytes"
    assert digests.digest_of_values(np.zeros(2 * 10**6))["basis"] == "a sample of 2,000,000 values"


def test_the_command_withholds_personal_values_and_keeps_others(data, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("work").mkdir()
    monkeypatch.chdir("work")
    rules = [f"{ODD[0]}: a|b|kim@example.org|Maria Garcia|123456789", "score: 0..10000000"]
    result = fitproof.inspect(tmp_path / "my data.parquet", target="y", rule=rules)
    shown = [f"{ODD[0]}: a|b" + "|(withheld)" * 3, rules[1]]
    expected = f"fitproof.inspect('~/my data.parquet', rule={shown}, target='y')"
    assert result.about["origin"]["command"] == expected
