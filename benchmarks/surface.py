"""Times every command on each task, size and shape: `python -m benchmarks.surface [COMMAND ...]`.

A cell is one run of the whole process with its report, in seconds. The same call from Python, with
everything imported, follows in brackets. `--input` keeps the inputs whose title holds some text.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, softmax

import fitproof
from fitproof.cli.parser import parse

TASKS = ("binary", "multiclass", "regression", "forecast", "ranking", "graded", "tags")
TABLES = (
    {task.capitalize(): {"task": task} for task in TASKS},
    {
        "1,000 rows": {"rows": 1_000},
        "CSV": {"suffix": "csv"},
        "500 columns": {"features": 500},
        "100 classes": {"task": "multiclass", "classes": 100},
        "2,000 segments": {"segments": 2_000},
    },
    {
        **{f"{task.capitalize()}, 1M": {"task": task, "rows": 10**6} for task in TASKS[3:]},
        "Binary, 10M": {"rows": 10**7},
        "CSV, 10M": {"suffix": "csv", "rows": 10**7},
    },
)
ROLES = {
    "binary": "--target y --score new",
    "multiclass": "--target y --class-scores {classes}",
    "regression": "--target y --prediction new",
    "forecast": "--target y --prediction new --series product --time day --cutoff cutoff",
    "ranking": "--target y --score new --query search --item page",
    "graded": "--grade new",
    "tags": "--target y_* --class-scores new_*",
}
BASELINES = {"graded": "--grade old", "tags": "--class-scores old_*"}
ANY_TASK = ("measure", "evaluate", "compare", "monitor", "init", "check", "accept", "history")
MODELS = """
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
import polars as pl

learner = {learner}()
rows = pl.scan_{suffix}("data.{suffix}").head(5_000).collect()
trained = {learner}().fit(rows.select("^x.*$"), rows["y"])
"""
COMMANDS = {
    "measure": "{data} {scored} --by shop",
    "evaluate": "{data} {scored} --by shop",
    "compare": "{data} {scored} --by shop {baseline}",
    "explain": "{data} --target y --model {models}:trained",
    "crossval": "{data} --target y --model {models}:learner --features {features}",
    "backtest": "{data} --target y --model {models}:learner --features {features} --every month",
    "monitor": "reference.parquet {data} {scored} --every week",
    "experiment": "{data} --arm arm --control a --outcome won",
    "replay": "{data} --action arm --probability chance --outcome won --policy rule",
    "init": "{data} {scored} --by shop {criteria}",
    "check": "",
    "accept": "--reason timing",
    "history": "",
    "split": "{data} --target y",
}
AGAIN = {"init": {"out": "again.toml"}, "split": {"overwrite": True}}  # what a second run needs


def table(rows, task, features, classes, segments, seed):
    """Predictions of a well-calibrated model, and every column that some command needs."""
    random = np.random.default_rng(seed)
    inputs = random.standard_normal((features, rows), np.float32).round(3)
    signal = inputs[0] + inputs[1] / 2
    row, first_day = np.arange(rows), np.datetime64("2026-01-01") + 120 * seed
    case = row  # rows of one case share their shop and day
    if task in ("regression", "forecast"):
        outputs = {"y": signal + random.normal(size=rows), "new": signal, "old": inputs[0] * 0.9}
    elif task in ("binary", "ranking"):
        score = expit(signal - 1)
        outputs = {"y": random.random(rows) < score, "new": score, "old": expit(inputs[0] - 1)}
    elif task == "graded":
        outputs = {"new": random.logistic(signal + 1) > 0, "old": random.logistic(signal) > 0}
    elif task == "tags":
        outputs = {}
        for tag in range(20):
            score = expit(signal * np.cos(tag) + random.normal(size=rows) - 2)
            outputs |= {f"y_{tag}": random.random(rows) < score, f"new_{tag}": score}
            outputs[f"old_{tag}"] = score**1.2
    else:
        logits = np.outer(signal, np.linspace(-2, 2, classes))
        names = pl.Series([f"c{code}" for code in range(classes)])
        outputs = dict(zip(names, softmax(logits, 1).T, strict=True))
        outputs["y"] = names.gather((logits + random.gumbel(size=logits.shape)).argmax(1))
        outputs["old"] = names.gather(np.where(inputs[0] > 0, classes - 1, 0))
    if task == "ranking":
        case = row // 20 * 20
        outputs |= {"search": row // 20 + seed * rows, "page": (row * 7) % 5_003}
    elapsed = case * 120 // rows
    if task == "forecast":  # every product is forecast ten days ahead, every ten days
        products = rows // 120
        elapsed = row // products
        outputs |= {"product": row % products, "cutoff": first_day + elapsed // 10 * 10 - 1}
        case = row % products
    arms = pl.Series(["a", "b"])
    context = {
        "shop": pl.Series([f"s{n}" for n in range(segments)]).gather(
            random.integers(0, segments, rows)[case]
        ),
        "day": first_day + elapsed,
        "arm": arms.gather(random.integers(0, 2, rows)),
        "rule": arms.gather(random.integers(0, 2, rows)),
        "chance": np.full(rows, 0.5),
        "won": random.random(rows) < 0.1,
    }
    return pl.DataFrame({f"x{n}": column for n, column in enumerate(inputs)} | outputs | context)


def timings(
    commands, rows=100_000, task="binary", suffix="parquet", features=10, classes=5, segments=10
):
    shape = (task, features, classes, segments)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        getattr(table(rows, *shape, seed=1), f"write_{suffix}")(f"data.{suffix}")
        table(min(rows, 100_000), *shape, seed=0).write_parquet("reference.parquet")
        models = Path(f"{Path(folder).name}.py")
        learner = "Ridge" if task == "regression" else "GaussianNB"
        models.write_text(MODELS.format(learner=learner, suffix=suffix))
        words = {
            "data": f"data.{suffix}",
            "scored": ROLES[task].format(classes=",".join(f"c{code}" for code in range(classes))),
            "baseline": BASELINES.get(task, "--baseline old"),
            "criteria": "--criteria mean>=0.5" if task == "graded" else "",  # it has no baseline
            "models": models,
            "features": ",".join(f"x{n}" for n in range(features)),
        }
        return [
            timed([name, *COMMANDS[name].format(**words).split()])
            if name in ANY_TASK or task in TASKS[:3]
            else ""
            for name in commands
        ]


def timed(arguments):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "fitproof", *arguments], capture_output=True)
    cell = f"{time.perf_counter() - start:.1f}"
    if done.returncode in (2, 4):
        print(arguments[0], done.stderr.decode()[-400:], file=sys.stderr)
        return "refused" if done.returncode == 2 else "failed"
    name, given = parse(arguments)
    start = time.perf_counter()
    getattr(fitproof, name)(**given | AGAIN.get(name, {}))
    seconds = time.perf_counter() - start
    return f"{cell} ({seconds:.{2 if seconds < 1 else 1}f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=list(COMMANDS))
    parser.add_argument("--input", default="")
    given = parser.parse_args()
    timings(given.commands, 1_000)  # warms the caches and the imports
    for inputs in TABLES:
        titles = [title for title in inputs if given.input in title]
        columns = [timings(given.commands, **inputs[title]) for title in titles]
        if titles:
            print("\n| Command |", " | ".join(titles), "|\n|---|" + "--:|" * len(titles))
            for name, *cells in zip(given.commands, *columns, strict=True):
                print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
