"""How often `explain`'s intervals cover and its findings fire: `python -m benchmarks.explanations`.

The outcome is a + b/2 + noise, and the model knows that. With independent standard normal features,
shuffling one of coefficient c raises the mean squared error by exactly 2c².
"""

import sys

import numpy as np
import polars as pl

import fitproof

TRUTH = {"a": 2.0, "b": 0.5}
SETTINGS = {
    "200 rows": (200, None),
    "20,000 rows": (20_000, None),
    "60 units of 20 rows": (1_200, "unit"),
    "60 days of 20 rows": (1_200, "time"),
}


def draw(rows, role, seed):
    """Within a unit or a day, half of the variance of each feature and of the noise is shared."""
    random = np.random.default_rng(seed)
    group = np.arange(rows) // (20 if role else 1)
    a, b, c, noise = (
        random.normal(size=(4, rows)) + random.normal(size=(4, rows))[:, group]
    ) / 2**0.5
    frame = pl.DataFrame({"a": a, "b": b, "c": c, "y": a + b / 2 + noise})
    roles = {"target": "y", "metric": "mse"} | ({role: "group"} if role else {})
    return (frame.with_columns(group=group) if role else frame), roles


def model(frame: pl.DataFrame):
    return frame["a"] + frame["b"] / 2


def importance_coverage(rows, role, runs):
    covered = []
    for seed in range(runs):
        frame, roles = draw(rows, role, seed)
        result = fitproof.explain(frame, **roles, model=model, only="importance", seed=seed)
        for row in result.details["importance"].drop_nulls().iter_rows(named=True):
            if row["feature"] in TRUTH:
                covered.append(row["low"] <= TRUTH[row["feature"]] <= row["high"])
    return np.mean(covered)


def cost_of_one_shuffle(runs):
    """How much wider an interval on 20,000 rows is than five shuffles would make it."""
    frame, roles = draw(20_000, None, 0)
    found = pl.concat(
        fitproof.explain(frame, **roles, model=model, only="importance", seed=seed)
        .details["importance"]
        .filter(feature="a")
        for seed in range(runs)
    )
    whole = ((found["high"] - found["low"]).mean() / (2 * 1.96)) ** 2
    return (whole / (whole - found["value"].var() * 4 / 5)) ** 0.5 - 1


def error_model(rows, role, runs, missed=0.0):
    """How often the error model's interval holds 0, and how often it reports missed structure."""
    covered, flagged = [], []
    for seed in range(runs):
        frame, roles = draw(rows, role, seed)
        frame = frame.with_columns(prediction=model(frame) - missed * frame["c"])
        result = fitproof.explain(frame, **roles, prediction="prediction", only="errors")
        row = result.estimates.filter(model="error direction").row(0, named=True)
        covered += [row["low"] <= 0 <= row["high"]] if row["low"] is not None else []
        flagged.append(any(finding.code == "missed-structure" for finding in result.findings))
    return np.mean(covered), np.mean(flagged)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    print("| Data | Importance covers | Correlation covers | False alarms | Missed feature found |")
    print("|---|--:|--:|--:|--:|")
    for name, (rows, role) in SETTINGS.items():
        shares = [importance_coverage(rows, role, runs), *error_model(rows, role, runs)]
        shares.append(error_model(rows, role, runs // 8, missed=0.5)[1])
        print(f"| {name} | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)
    print(f"One shuffle for five widens an interval by {cost_of_one_shuffle(runs // 8):.0%}.")
