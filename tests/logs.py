"""Prediction logs, and the comparison of a result in batches with the same one in memory."""

import numpy as np
import polars as pl

KEYS = ["model", "against", "slice", "period", "class", "metric"]


def log(rows=12_000, seed=0, rate=0.3, daily=0.0):
    """Rows in time order over 60 days, with a binary, a multiclass and a numeric outcome."""
    random = np.random.default_rng(seed)
    day = np.sort(random.integers(0, 60, rows))
    signal = random.normal(size=rows)
    odds = signal + np.log(rate / (1 - rate))
    actual = odds + daily * random.normal(size=60)[day]
    chances = random.dirichlet([1, 1, 1], rows)
    amount = 50 + 10 * signal + random.normal(size=rows) * 5
    return pl.DataFrame(
        {
            "late": (random.random(rows) < 1 / (1 + np.exp(-actual))).astype(np.int8),
            "new": 1 / (1 + np.exp(-odds)),
            "old": 1 / (1 + np.exp(-odds - random.normal(size=rows))),
            "animal": np.array(["cat", "dog", "fox"])[
                (random.random((rows, 1)) > chances.cumsum(1)).sum(1)
            ],
            **dict(zip(["cat", "dog", "fox"], chances.T, strict=True)),
            "amount": amount.round(),
            "guess": 50 + 10 * signal,
            "region": random.choice(["EU", "NA", "US"], rows),
            "user": random.integers(0, rows // 8, rows),
            "importance": random.gamma(4, size=rows),
            "copies": random.integers(1, 4, rows),
            "date": np.datetime64("2026-01-01") + day.astype("m8[D]"),
        }
    )


def side_by_side(batched, whole):
    """Both results' estimates, which must be of the same things in the same order."""
    assert batched.rows == whole.rows
    assert batched.estimates.select(KEYS).equals(whole.estimates.select(KEYS))
    exact = whole.estimates.drop(KEYS).select(pl.all().name.prefix("exact_"))
    return batched.estimates.hstack(exact)


def stated_error(table):
    return table["note"].str.extract(r"within ([\d.]+) of exact").cast(float).fill_null(0)


def assert_alike(batched, whole):
    """Counts and sums are equal, binned values within their bound, and intervals within noise."""
    both = side_by_side(batched, whole)
    both = both.filter(~pl.col("note").str.contains("from a sample").fill_null(False))
    assert both["rows"].equals(both["exact_rows"], check_names=False)
    assert both["method"].equals(both["exact_method"], check_names=False)
    assert (both["value"].is_null() == both["exact_value"].is_null()).all()
    missed = (both["value"] - both["exact_value"]).abs()
    assert (missed <= stated_error(both) + 1e-9 * (1 + both["value"].abs())).all()
    both = both.filter(pl.col("exact_high") - pl.col("exact_low") > 1e-9)
    widths = (both["high"] - both["low"]) / (both["exact_high"] - both["exact_low"])
    assert widths.is_between(0.6, 1.6).all()
    assert 0.9 < widths.median() < 1.1
