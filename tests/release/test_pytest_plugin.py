import subprocess
import sys


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_each_gate_is_a_test_whose_failure_reads_like_a_finding(project):
    project.rows().write_parquet("data.parquet")
    project.write(
        'data = "data.parquet"\ncriteria = ["roc_auc >= 0.9", "f1 >= 0.9"]\n'
        'waive = { "criterion-missed: f1 >= 0.9" = "Not yet." }\n'
    )
    (project.folder / "test_own.py").write_text("def test_own(): pass")
    printed = run_pytest("--fitproof")
    assert "1 failed, 4 passed, 1 xfailed" in printed
    assert "FAILED fitproof.toml::criterion-missed[roc_auc >= 0.9]" in printed
    assert "must be at least 0.9. Improve the model" in printed
    assert "Traceback" not in printed
    assert not (project.folder / ".fitproof").exists()


def test_a_suite_that_does_not_ask_loads_nothing_heavy(project):
    (project.folder / "test_own.py").write_text(
        "import sys\n"
        "def test_own():\n"
        "    assert 'fitproof.pytest_plugin' in sys.modules\n"
        "    assert not {'numpy', 'polars', 'msgspec', 'rich'} & set(sys.modules)\n"
    )
    assert "1 passed in" in run_pytest()
