"""Coverage and false alarms of crossval and backtest: `python -m benchmarks.validation [RUNS]`."""

import sys

import numpy as np
import polars as pl
from scipy import signal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import fitproof
from fitproof.stats.intervals import critical
from fitproof.stats.time_series import serial_error

QUICK = {"jobs": 1, "no_linear_baseline": True}
MODELS = {"line": LogisticRegression(), "tree": DecisionTreeClassifier(max_depth=3, random_state=0)}


def draw(rows, random):
    x = random.normal(size=(rows, 4))
    return x, x[:, 0] - x[:, 1] + x[:, 0] * x[:, 2] + random.logistic(size=rows)


def true_auc(model, random):
    """What training on four folds of 300 rows gives on new ones, on average."""
    scores = []
    for _ in range(200):
        (x, y), (new, truth) = draw(240, random), draw(3000, random)
        scores.append(roc_auc_score(truth > 0, model.fit(x, y > 0).predict_proba(new)[:, 1]))
    return np.mean(scores)


def crossval_run(random, truth):
    x, y = draw(300, random)
    data = pl.DataFrame(x, list("abcd")).with_columns(y=y > 0)
    result = fitproof.crossval(data, target="y", model=MODELS, shuffled=True, **QUICK)
    own, gap = result.estimate("roc_auc"), result.estimate("roc_auc", against="tree")
    return {
        "a model's AUC is covered": own["low"] <= truth[0] <= own["high"],
        "the difference is covered": gap["low"] <= truth[0] - truth[1] <= gap["high"],
        "false skill-on-shuffled-target": _found(result, "skill-on-shuffled-target"),
    }


def backtest_run(random):
    """Nothing changes over the twelve periods, so an old model is as good as a fresh one."""
    x, y = draw(1200, random)
    data = pl.DataFrame(x, list("abcd")).with_columns(y=y, period=np.arange(1200) // 100)
    result = fitproof.backtest(data, target="y", model=Ridge(), window=2, **QUICK)
    loss = result.details["decay"].filter(age=2).row(0, named=True)
    return {
        "the loss at age 2 is covered": loss["low"] <= 0 <= loss["high"],
        "false model-decay": _found(result, "model-decay"),
    }


def serial_coverage(periods, link, random):
    """Of the interval that decay has, for the mean of an AR(1) series."""
    series = signal.lfilter([1], [1, -link], random.normal(size=(30_000, periods + 30)))[:, 30:]
    error, freedom = np.transpose([serial_error(own) for own in series])
    return np.mean(np.abs(series.mean(1)) < critical(freedom) * error)


def _found(result, code):
    return any(finding.code == code for finding in result.findings)


if __name__ == "__main__":
    runs, random = int(sys.argv[1]) if sys.argv[1:] else 100, np.random.default_rng(0)
    truth = [true_auc(model, random) for model in MODELS.values()]
    outcomes = pl.DataFrame(
        [crossval_run(random, truth) | backtest_run(random) for _ in range(runs)]
    )
    for column in outcomes:
        print(f"{column.name}: {column.sum()} of {runs}")
    for periods in (5, 10, 30):
        shares = (serial_coverage(periods, link, random) for link in (0, 0.4, 0.6, 0.8))
        print(f"| {periods} |", " | ".join(f"{share:.0%}" for share in shares), "|")
