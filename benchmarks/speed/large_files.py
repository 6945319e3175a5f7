"""`measure` on ten million rows of 13 columns, beside Polars and scikit-learn."""

from functools import partial

from benchmarks.speed.harness import Case
from benchmarks.speed.inputs import cached

ROWS = 10_000_000


def _log():
    """A year of predictions: an id, a date, a region, eight features, the outcome and a score."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    inputs = random.standard_normal((8, ROWS)).round(4)
    score = 1 / (1 + np.exp(1 - inputs[0] - inputs[1] / 2))
    return pl.DataFrame(
        {
            "id": np.arange(ROWS),
            "date": np.datetime64("2026-01-01") + (np.arange(ROWS) * 365 // ROWS).astype("m8[D]"),
            "region": pl.Series(["north", "south", "east"]).gather(random.integers(0, 3, ROWS)),
            **{f"x{n}": column for n, column in enumerate(inputs)},
            "target": (random.random(ROWS) < score).astype(np.int64),
            "score": score,
        }
    )


def measure(path):
    return ["measure", path, "--target", "target", "--score", "score"]


def polars_and_sklearn(path):
    import polars as pl
    from sklearn.metrics import roc_auc_score

    read = pl.read_csv if path.endswith(".csv") else pl.read_parquet
    rows = read(path, columns=["target", "score"])
    roc_auc_score(rows["target"], rows["score"])


CASES = [
    Case(
        f"`measure`, 10M rows of 13 columns, {name}",
        target,
        partial(cached, "log", _log, name.lower()),
        measure,
        polars_and_sklearn,
        "Polars and scikit-learn",
        whole_process=True,
    )
    for name, target in (("CSV", 3), ("Parquet", 5))
]
