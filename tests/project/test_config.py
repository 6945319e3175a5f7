import subprocess
import sys

import pytest

import fitproof
from fitproof.cli import main


@pytest.fixture(autouse=True)
def data(project):
    rows = project.rows(300)
    rows.with_columns(label=(rows["score"] > 0.3).cast(int)).write_csv("data.csv")


def metrics(result):
    return result.about["metrics"]


def test_given_options_override_a_commands_table_which_overrides_the_top(project):
    project.write('target = "y"\nscore = "score"\nmetric = "f1"\n[measure]\nmetric = "brier"\n')
    config = {"config": "fitproof.toml"}
    assert metrics(fitproof.evaluate("data.csv", **config))[0] == "f1"
    assert metrics(fitproof.measure("data.csv", **config)) == ["brier"]
    assert metrics(fitproof.measure("data.csv", metric="mcc", **config)) == ["mcc"]


def test_the_command_line_reads_it_unasked_and_says_so_but_python_does_not(project, capsys):
    project.write('data = "data.csv"\ntarget = "y"\nscore = "score"\nmetric = "mcc"\n')
    assert main(["measure"]) == 0
    assert "Read from fitproof.toml: DATA, --target" in capsys.readouterr().out
    assert main(["measure", "data.csv", "--score", "score", "--target", "y", "--no-config"]) == 0
    assert "fitproof.toml" not in capsys.readouterr().out
    assert len(metrics(fitproof.measure("data.csv", target="y", score="score"))) > 1


def test_a_given_prediction_replaces_the_files_score(project):
    result = fitproof.measure("data.csv", prediction="label", config="fitproof.toml")
    assert result.about["models"] == ["label"]
    assert "roc_auc" not in metrics(result)


def test_another_target_drops_the_files_positive_class(project):
    project.write('target = "region"\npositive = "north"\nscore = "score"\n')
    result = fitproof.measure("data.csv", target="y", config="fitproof.toml")
    assert result.about["classes"] == ["0", "1"]


def test_paths_start_at_the_file(project, monkeypatch, tmp_path_factory):
    (project.folder / "own_model.py").write_text("def half(rows):\n    return rows['score'] / 2\n")
    project.write(
        'data = "*.csv"\ntarget = "y"\nmodel = "own_model.py:half"\nreport = "out/page.md"\n'
        'features = "score"\ndrop-missing = true\n'
    )
    monkeypatch.chdir(elsewhere := tmp_path_factory.mktemp("elsewhere"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert main(["measure", "--config", str(project.folder / "fitproof.toml")]) == 0
    assert "half" in (project.folder / "out" / "page.md").read_text()
    assert not list(elsewhere.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('traget = "y"', 'unknown key, "traget". Did you mean "target"'),
        ('[measure]\nmetrc = "f1"', r'"metrc" in \[measure\]. Did you mean "metric"'),
        ('[measure]\ngoal = "x"', r'"goal" in \[measure\]'),
        ("[chek]\ngoal = 'x'", 'unknown key, "chek". Did you mean "check"'),
        ("seed = 'soon'", "In fitproof.toml: --seed cannot be"),
        ("target = ", "Cannot read"),
    ],
)
def test_a_mistake_is_an_error_with_a_suggestion(project, text, message):
    project.write(text)
    with pytest.raises(fitproof.InputError, match=message):
        fitproof.measure("data.csv", config="fitproof.toml")


def test_a_key_for_another_command_is_passed_over(project):
    project.write('target = "y"\nscore = "score"\nretrain = 3\n')
    assert fitproof.measure("data.csv", config="fitproof.toml").exit_status == 0


def test_an_error_names_the_file_that_may_have_caused_it(project, capsys):
    project.write('target = "gone"\n')
    assert main(["measure", "data.csv"]) == 2
    assert "--no-config ignores that file" in capsys.readouterr().err


def test_check_needs_the_file(project):
    (project.folder / "fitproof.toml").unlink()
    with pytest.raises(fitproof.InputError, match="fitproof init"):
        fitproof.check("data.csv")


def test_reading_it_loads_no_other_command(project):
    project.write('target = "y"\nscore = "score"\n[check]\ngoal = "x"\n')
    code = (
        "import sys, fitproof; fitproof.measure('data.csv', config='fitproof.toml');"
        "assert not {'fitproof.release.check', 'fitproof.evaluation.evaluate'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_accept_and_history_look_where_check_does(project):
    project.write('[check]\nstore = "runs"\nbenchmark = "best"\n')
    project.accept("data.csv", target="y", score="score")
    assert (project.folder / "best" / "benchmark.json").exists()
    assert fitproof.history().details["runs"]["benchmark"].to_list() == [True]
