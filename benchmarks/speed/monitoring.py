"""`monitor` beside NannyML: April and May are the reference, and the rest has no labels."""

from pathlib import Path

from benchmarks.speed.harness import Case
from benchmarks.speed.inputs import NOT_FEATURES, cached, million

PRODUCTION = "monitor-production"


def inputs():
    million()
    cached(PRODUCTION, _production)
    return cached("monitor-reference", _reference)


def _months(*months):
    import polars as pl

    return pl.read_parquet(million()).filter(pl.col("date").dt.month().is_in(months)).sort("date")


def _reference():
    return _months(4, 5)


def _production():
    return _months(*range(6, 13)).drop("late")


def default(path):
    roles = ["--target", "late", "--score", "score_boosted", "--time", "date", "--every", "week"]
    return ["monitor", path, str(Path(path).with_stem(PRODUCTION)), *roles]


def cbpe(path):
    return [*default(path), "--method", "cbpe"]


def nannyml_estimates_and_drift(path):
    import nannyml
    import pandas as pd

    reference, production = map(pd.read_parquet, (path, Path(path).with_stem(PRODUCTION)))
    features = [column for column in reference if column not in NOT_FEATURES]
    for frame in (reference, production):
        frame["called"] = (frame["score_boosted"] >= 0.5).astype(int)
    weekly = {"timestamp_column_name": "date", "chunk_period": "W"}
    estimator = nannyml.CBPE(
        y_pred_proba="score_boosted",
        y_pred="called",
        y_true="late",
        metrics=["roc_auc", "accuracy", "f1"],
        problem_type="classification_binary",
        **weekly,
    )
    drift = nannyml.UnivariateDriftCalculator(column_names=features, **weekly)
    for calculator in (estimator, drift):
        calculator.fit(reference)
    estimator.estimate(production).to_df()
    drift.calculate(production).to_df()


_NANNYML = {
    "peer": nannyml_estimates_and_drift,
    "peer_name": "NannyML",
    "requirements": ("nannyml==0.13.1", "statsmodels"),
    "whole_process": True,
}
CASES = [
    Case("`monitor --method cbpe` with drift and its report, 1M rows", 3, inputs, cbpe, **_NANNYML),
    Case("`monitor` with its default method, the same input", 1, inputs, default, **_NANNYML),
]
