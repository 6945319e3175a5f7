"""How close are `monitor`'s estimates to the realised metrics, and do its intervals hold them?

    python -m benchmarks.monitoring_accuracy

An error is the mean absolute error per period, as a geometric mean over ROC AUC, accuracy and F1,
or of MAE. It is given as a ratio to that of cbpe (dle for regression) without labels. In "time"
problems, auto gets each period's labels one period late, as does repeating the last value.
"""

import numpy as np
import polars as pl

import fitproof
from benchmarks.monitoring_data import problems

NEVER = 10_000


def scored(problem, **options):
    """Each metric's error and coverage, and the error of repeating the last realised value."""
    result = fitproof.monitor(problem.reference, problem.production, **problem.roles, **options)
    rows = result.estimates.filter(dataset="production")
    realised = rows.filter(basis="observed").select("period", "metric", realised="value")
    both = rows.filter(basis="estimated").join(
        realised, ["period", "metric"], maintain_order="left"
    )
    truth = pl.col("realised")
    return both.group_by("metric", maintain_order=True).agg(
        error=(pl.col("value") - truth).abs().mean(),
        repeating=truth.diff().abs().mean(),
        coverage=truth.is_between("low", "high").mean(),
    )


def ratio(errors, plain):
    return float(np.exp(np.log(errors / plain["error"]).mean()))


def main():
    print("| Problem | auto | Its coverage | Last value |\n|---|--:|--:|--:|")
    for problem in sorted(problems(), key=lambda problem: problem.name):
        timed = problem.name.startswith("time")
        method = "dle" if "prediction" in problem.roles else "cbpe"
        plain = scored(problem, method=method, label_delay=NEVER)
        auto = scored(problem, label_delay=1 if timed else NEVER)
        others = f"{ratio(auto['repeating'], plain):.2f}" * timed
        own = f"{ratio(auto['error'], plain):.2f} | {auto['coverage'].mean():.0%}"
        print(f"| {problem.name} | {own} | {others} |", flush=True)


if __name__ == "__main__":
    main()
