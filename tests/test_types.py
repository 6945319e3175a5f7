"""mypy and pyright accept the manual's examples, and refuse misspelt calls."""

import json
import re
import subprocess
import sys

import pytest

from tests.test_docs import BLOCK, PAGES, ROOT

CALLS = """
from pathlib import Path

import numpy as np
import polars as pl

import fitproof
from fitproof import Estimate, Result

result: Result = fitproof.evaluate("x.csv", target="y")
mine = fitproof.metric(lambda y, p: 0.0, better="lower")
fitproof.evaluate(Path("x.csv"), target="y", metric=mine, report=Path("x.html"))
fitproof.measure(pl.DataFrame(), target=np.ones(2), score=pl.Series([1]), metric=["f1", mine])
fitproof.monitor("a.csv", pl.LazyFrame(), history=Path("history"), by=["a", "b"])
estimate: Estimate = result.estimate("f1")
low: float | None = estimate.low
"""
MISTAKES = [
    'fitproof.evaluat("x.csv")',
    'fitproof.evaluate("x.csv", traget="y")',
    'fitproof.evaluate("x.csv", "y")',
    "fitproof.evaluate(3)",
    'fitproof.evaluate("x.csv", target=print)',
    'fitproof.evaluate("x.csv", report=3)',
    'fitproof.evaluate("x.csv", metric=3)',
    'fitproof.evaluate("x.csv", every="fortnite")',
    'fitproof.evaluate("x.csv").estimate("f1").valeu',
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
        code = "\n".join(code for language, code in blocks if language == "python")
        name = re.sub(r"\W", "_", str(page.relative_to(ROOT)))
        (folder / f"{name}.py").write_text(code, encoding="utf-8")
    (folder / "calls.py").write_text(CALLS)
    (folder / "mistakes.py").write_text("\n".join(["import fitproof", *MISTAKES]))
    return folder


def run(folder, *arguments):
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def mypy(folder):
    """The file, line and message of each error."""
    settings = [f"mypy_path = {ROOT / 'src'}", f"cache_dir = {ROOT / '.mypy_cache' / 'examples'}"]
    settings += ["ignore_missing_imports = true", "follow_imports = silent"]
    (folder / "mypy.ini").write_text("\n".join(["[mypy]", *settings]))
    lines = run(folder, "mypy", "--output=json", ".").splitlines()
    errors = [json.loads(line) for line in lines if line]
    return [(e["file"], e["line"], e["message"]) for e in errors if e["severity"] == "error"]


def pyright(folder):
    settings = {"typeCheckingMode": "standard", "extraPaths": [str(ROOT / "src")]}
    settings["reportMissingImports"] = False  # of the modules that a page writes in a shell block
    settings["useLibraryCodeForTypes"] = False  # like mypy, guess no types for untyped packages
    (folder / "pyrightconfig.json").write_text(json.dumps(settings))
    output = run(folder, "basedpyright", "--outputjson", "--pythonpath", sys.executable)
    errors = [e for e in json.loads(output)["generalDiagnostics"] if e["severity"] == "error"]
    return [(e["file"], e["range"]["start"]["line"] + 1, e["message"]) for e in errors]


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_only_the_mistakes_are_refused(checker, folder):
    errors = checker(folder)
    refused = {MISTAKES[line - 2] for file, line, _ in errors if file.endswith("mistakes.py")}
    assert [error for error in errors if not error[0].endswith("mistakes.py")] == []
    assert refused == set(MISTAKES)
