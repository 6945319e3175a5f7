import json
import subprocess
import sys

import polars as pl
import pytest

import fitproof
from fitproof.cli import main
from fitproof.cli.parser import parse
from fitproof.commands import COMMANDS
from fitproof.options import in_shell
from tests.samples import sample


@pytest.fixture(autouse=True)
def predictions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(sample("binary")).write_csv("data.csv")


def written(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != "data.csv")


def test_evaluate_prints_the_verdict_and_its_inferences_and_writes_a_page(tmp_path, capsys):
    assert main(["evaluate", "data.csv"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith('"score" beats a constant probability')
    assert "--target" in printed
    assert written(tmp_path) == ["fitproof-evaluate.html"]


def test_python_and_measure_write_nothing_until_asked(tmp_path):
    fitproof.evaluate("data.csv")
    assert main(["measure", "data.csv"]) == main(["evaluate", "data.csv", "--no-report"]) == 0
    assert written(tmp_path) == []
    fitproof.evaluate("data.csv", report="out.md", json="out.json")
    assert written(tmp_path) == ["out.json", "out.md"]


def test_options_are_named_as_the_user_would_write_them(capsys):
    frame = pl.DataFrame({"y": ["--unit", "b"] * 20, "score": [0.7, 0.4] * 20})
    frame.write_csv("odd.csv")
    assert main(["measure", "odd.csv", "--target", "y", "--positive=--unit", "--json", "-"]) == 0
    in_the_shell = " ".join(json.loads(capsys.readouterr().out)["notes"])
    in_python = " ".join(fitproof.measure(frame, target="y", positive="--unit").notes)
    assert "Inferred --score score." in in_the_shell
    assert 'Inferred score="score".' in in_python
    assert 'class is "--unit"' in in_python


def test_json_alone_goes_to_standard_output_and_equals_pythons(capsys):
    assert main(["measure", "data.csv", "--metric", "f1", "--threshold", "0.3", "--json", "-"]) == 0
    printed = json.loads(capsys.readouterr().out)
    with in_shell():  # which only words the options as flags
        assert printed == fitproof.measure("data.csv", metric="f1", threshold=0.3).to_dict()
    assert (printed["format"], printed["rows"]) == (1, {"read": 400, "used": 400})


def test_a_users_metric_is_loaded_from_a_file(tmp_path, capsys):
    (tmp_path / "own_metrics.py").write_text(
        "import fitproof\n"
        "share = fitproof.metric(lambda y, p: y.mean(), better='higher', name='share')"
    )
    assert main(["measure", "data.csv", "--metric", "own_metrics.py:share", "--json", "-"]) == 0
    first = json.loads(capsys.readouterr().out)["estimates"][0]
    assert (first["metric"], first["value"]) == ("share", sample("binary")["target"].mean())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evalute data.csv", 'Did you mean "evaluate"'),
        ("evaluate data.csv --targt y", 'Did you mean "--target"'),
        ("evaluate data.csv --target", "expected one argument"),
        ("evaluate absent.csv", "absent.csv"),
        ("evaluate data.csv --threshold high", "--threshold"),
        ("evaluate data.csv --every aeon", "Choose from: hour, day, week, month"),
        ("evaluate data.csv --report out.pdf", "out.pdf"),
        ("evaluate data.csv --report data.csv/out.html", "Cannot write"),
        ("evaluate data.csv --json data.csv", "data.csv"),
        ("evaluate", "data"),
    ],
)
def test_bad_usage_exits_2_with_one_line(arguments, message, capsys):
    assert main(arguments.split()) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)


def test_a_fault_of_ours_exits_4(monkeypatch, capsys):
    monkeypatch.setattr("fitproof.evaluation.measure.essentials", lambda evaluation: 1 / 0)
    assert main(["measure", "data.csv"]) == 4
    assert "a fault in fitproof" in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert "--json" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["--help"], {"numpy", "polars"}),
        (["evaluate", "data.csv"], {"sklearn", "scipy.stats", "pandas"}),
    ],
)
def test_heavy_libraries_stay_unloaded(arguments, heavy):
    command = [sys.executable, "-X", "importtime", "-m", "fitproof", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not heavy & {line.rpartition("|")[2].strip() for line in log.splitlines()}


def help_of(capsys, *words):
    with pytest.raises(SystemExit, match="0"):
        main(words)
    return capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_short(command, capsys):
    assert help_of(capsys, command, "--help").count("\n") < 60


def test_help_leads_to_every_kind_of_task_and_names_the_other_subjects(capsys):
    shown = help_of(capsys, "evaluate", "--help")
    assert shown.count("\n") < 50
    assert all(word in shown for word in ("--cutoff", "--query", "--grade", "fairness;"))
    assert "--na-values" not in shown
    assert "--na-values A,B" in help_of(capsys, "evaluate", "--help", "all")


@pytest.mark.parametrize("subject", [["Reading", "files"], ["na-values"]])
def test_help_on_a_subject_gives_its_options_alone(subject, capsys):
    shown = help_of(capsys, "evaluate", "-h", *subject)
    assert "--na-values A,B" in shown
    assert "--target" not in shown


def test_help_before_other_words_gives_the_main_options(capsys):
    assert "Main options" in help_of(capsys, "evaluate", "--help", "data.csv", "--target", "y")


def test_the_terminal_names_once_an_option_that_several_checks_lack(capsys):
    assert main(["evaluate", "data.csv", "--no-report"]) == 0
    assert capsys.readouterr().out.count("--train") == 1


def test_bad_input_in_python_comes_without_fitproofs_frames():
    with pytest.raises(fitproof.InputError) as caught:
        fitproof.evaluate("data.csv", target="absent")
    assert len(caught.traceback) <= 2


def test_an_option_given_twice_is_refused_rather_than_half_ignored(capsys):
    assert main(["measure", "data.csv", "--unit", "name", "--unit", "year"]) == 2
    assert '"name" and "year"' in capsys.readouterr().err


def test_several_files_as_a_shell_expands_a_glob_are_one_table(capsys):
    rows = pl.read_csv("data.csv")
    rows.write_csv("more.csv")
    assert main(["measure", "--json", "-", "data.csv", "more.csv"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"]["used"] == 2 * rows.height


def test_python_is_told_how_it_spells_the_options_in_a_message():
    with pytest.raises(fitproof.InputError) as caught:
        fitproof.measure("data.csv", config="a.toml", no_config=True)
    assert caught.value.__notes__ == ["In Python, write config=..., no_config=True"]


def test_an_option_may_stand_between_two_arguments():
    _, given = parse(["monitor", "old.csv", "--target", "y", "new.csv"])
    assert given == {"reference": "old.csv", "target": "y", "production": "new.csv"}
