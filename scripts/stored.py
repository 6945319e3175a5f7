"""Write one of everything that fitproof stores, for the tests of later versions to open.

Run it at each release, with that release installed:  python scripts/stored.py tests/stored
"""

import contextlib
import shutil
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, softmax

import fitproof

ROLES = {
    "binary": {"target": "y", "score": "score"},
    "regression": {"target": "y", "prediction": "forecast"},
    "multiclass": {"target": "y", "class_scores": ["p_a", "p_b", "p_c"]},
}


def rows(task, count, first_week, weeks=1, *, seed):
    """Predictions of a sound model over some weeks of 2026. Each seed has ids of its own."""
    random = np.random.default_rng(seed)
    x = random.normal(size=count).round(2)
    start = date(2026, 1, 5) + timedelta(weeks=first_week)
    columns = {
        "id": np.arange(count) + 10_000 * seed,
        "date": [start + timedelta(days=row * 7 * weeks // count) for row in range(count)],
        "x": x,
        "region": random.choice(["north", "south"], count),
    }
    if task == "binary":
        score = expit(2 * x).round(3)
        columns |= {"score": score, "y": (random.random(count) < score).astype(int)}
    elif task == "regression":
        columns |= {"forecast": (20 + 3 * x).round(2), "y": random.normal(20 + 3 * x).round(2)}
    else:
        a, b, _ = softmax(np.outer(x, [-2, 0, 2]), axis=1).round(3).T * 0.99
        draw = random.random(count)
        y = np.select([draw < a, draw < a + b], ["a", "b"], "c")
        columns |= {"p_a": a.round(5), "p_b": b.round(5), "p_c": (1 - a - b).round(5), "y": y}
    return pl.DataFrame(columns)


def write_project(task):
    roles = ROLES[task]
    rows(task, 600, 0, 6, seed=1).write_parquet("holdout.parquet")
    fitproof.evaluate("holdout.parquet", **roles, by="region", json="result.json")
    fitproof.init("holdout.parquet", **roles, id="id", by="region")
    fitproof.check()
    fitproof.accept(reason="The first model.")
    fitproof.check()

    fitproof.monitor("holdout.parquet", **roles, id="id", every="week", history="history")
    weeks = pl.concat([rows(task, 150, 6, seed=2), rows(task, 150, 7, seed=3)])
    weeks.write_parquet("production.parquet")
    fitproof.monitor("history", weeks.drop("y"))
    fitproof.monitor("history", labels=weeks.head(150).select("id", "y"), json="monitor.json")

    if task == "binary":
        plain = ["x", "score", "y"]  # neither ids nor times
        fitproof.monitor(rows(task, 400, 0, seed=1).select(plain), **roles, history="batches")
        fitproof.monitor("batches", weeks.head(150).select(plain))

        rows(task, 300, 0, seed=4).drop("date").write_csv("all.csv")
        fitproof.split("all.csv", target="y")
        fitproof.measure("split/sealed.csv", **roles, unseal=True)


def main(destination):
    for task in ROLES:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            write_project(task)
            for seal in Path().rglob("seals/*.json"):  # as if the project came from elsewhere
                seal.write_text(seal.read_text().replace(str(Path.cwd()), "/elsewhere/project"))
            unwanted = shutil.ignore_patterns("*.lock", ".gitignore")
            shutil.copytree(".", destination / fitproof.__version__ / task, ignore=unwanted)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
