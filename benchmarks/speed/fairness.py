"""Rates by group and their gaps, with intervals, beside fairlearn."""

from benchmarks.speed.harness import Case
from benchmarks.speed.inputs import cached, year

RATES = ["selection_rate", "recall", "false_positive_rate"]


def decisions():
    year()
    return cached("decisions", _decisions)


def _decisions():
    import polars as pl

    flights = pl.read_parquet(year()).with_columns(pl.col("carrier").cast(pl.String))
    largest = flights["carrier"].value_counts(sort=True)["carrier"][:6].to_list()
    flights = flights.filter(pl.col("carrier").is_in(largest)).sample(100_000, seed=0)
    called = (pl.col("score_boosted") >= 0.3).cast(pl.Int64)
    return flights.select("carrier", pl.col("late").cast(pl.Int64), called=called)


def audit(path):
    """It also gives false negatives, precision, ratios and findings."""
    import polars as pl

    import fitproof

    frame = pl.read_parquet(path)
    roles = {"target": "late", "prediction": "called", "protected": "carrier"}
    return lambda: fitproof.measure(frame, **roles, metric=RATES)


def fairlearn_audit(path):
    """With 20 resamples, far fewer than a 95% interval needs."""
    import pandas as pd
    from fairlearn import metrics

    frame = pd.read_parquet(path)
    rates = [metrics.selection_rate, metrics.true_positive_rate, metrics.false_positive_rate]
    return lambda: metrics.MetricFrame(
        metrics=dict(zip(RATES, rates, strict=True)),
        y_true=frame["late"],
        y_pred=frame["called"],
        sensitive_features=frame["carrier"],
        n_boot=20,
        ci_quantiles=[0.025, 0.975],
        random_state=0,
    ).difference_ci()


CASES = [
    Case(
        "Three rates and their gaps, 100,000 rows, 6 groups",
        200,
        decisions,
        audit,
        fairlearn_audit,
        "fairlearn",
        ("fairlearn==0.15.0", "polars", "pyarrow"),
    )
]
