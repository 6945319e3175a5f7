from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import fitproof
from fitproof.data.features.bins import BINS, bin_column
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.engine.features import bin_features

ROWS = 3000
RANDOM = np.random.default_rng(0)
NORMAL = RANDOM.normal(size=ROWS)
NUMBERS = {
    "normal": NORMAL,
    "tiny": NORMAL * 1e-200,
    "huge": NORMAL * 1e200,
    "narrow": 1e9 + NORMAL * 1e-3,
    "skewed": np.exp(5 * NORMAL),
    "mostly zero": np.where(NORMAL < 2, 0, NORMAL),
    "capped": np.minimum(NORMAL, -2),
    "infinite": np.where(np.abs(NORMAL) > 1, NORMAL * np.inf, NORMAL),
    "whole": RANDOM.integers(0, 50, ROWS),
    "few": RANDOM.integers(0, 5, ROWS),
}


def dataset(columns, **roles):
    rows = len(next(iter(columns.values())))
    frame = pl.DataFrame({"y": np.arange(rows) % 2, "p": np.linspace(0, 1, rows)} | columns)
    return load(frame, Roles(target="y", score="p", **roles))


@pytest.mark.parametrize("name", NUMBERS)
def test_numbers_fall_between_their_edges_and_no_bin_is_empty(name):
    values = NUMBERS[name]
    feature = bin_column(pl.Series(name, values).extend_constant(None, 7))
    assert np.array_equal(feature.codes[:ROWS], np.digitize(values, feature.edges))
    assert set(feature.codes[ROWS:]) == {feature.missing}
    assert feature.groups.sum().min() > 0
    assert 3 <= len(feature) == len(set(feature.labels)) <= BINS + 1


def test_ranges_are_even_and_round():
    feature = bin_column(pl.Series("x", 50 + 10 * NORMAL))
    assert feature.groups.sum().max() <= 1.5 * ROWS / BINS + 1
    assert np.array_equal(feature.edges, feature.edges.round(1))


def test_rare_levels_share_a_bin():
    levels = [f"level {n}" for n in range(40) for _ in range(40 - n)]
    feature = bin_column(pl.Series("c", [*levels, None]))
    assert feature.labels[:2] + feature.labels[-2:] == (
        "level 0",
        "level 1",
        "(other)",
        "(missing)",
    )
    assert feature.groups.sum()[[0, feature.other, feature.missing]].tolist() == [40, 45, 1]
    assert not feature.ordered


def test_coarse_bins_are_few_and_in_reading_order():
    days = pl.Series("day", ["Sunday"] * 3 + ["Tuesday"] * 2 + ["Monday", None])
    groups = bin_column(days).coarse()
    assert groups.labels == ("Monday", "Tuesday", "Sunday", "(missing)")
    assert groups.sum().tolist() == [1, 2, 3, 1]
    groups = bin_column(pl.Series("x", np.arange(1000.0) / 10)).coarse()
    assert (len(groups), groups.labels[0]) == (10, f"under {groups.sum()[0] / 10:g}")
    assert bin_column(pl.Series("c", [f"c{n % 20}" for n in range(99)])).coarse().sum()[-1] == 44


def test_ids_and_constants_are_left_out_but_amounts_are_not():
    columns = {
        "number": RANDOM.permutation(ROWS),
        "ref": [f"r{n}" for n in range(ROWS)],
        "same": ["a"] * ROWS,
        "none": [None] * ROWS,
        "list": [[1]] * ROWS,
        "price": RANDOM.choice(10**9, ROWS, replace=False),
        "postcode": 10_000 + 997 * RANDOM.integers(0, 90, ROWS),
    }
    features = bin_features(dataset(columns))
    assert list(features.left_out.values()) == ["id", "id", "constant", "empty", "nested"]
    assert {name: each.ordered for name, each in features.usable.items()} == {
        "price": True,
        "postcode": False,
    }


def test_a_large_sample_is_of_whole_units_and_the_same_each_time():
    user, x = np.arange(200_000) // 20, RANDOM.normal(size=200_000)
    data = dataset({"user": user, "x": x}, unit="user")
    features = bin_features(data)
    assert 50_000 < len(features.rows) < 70_000
    assert set(np.bincount(user[features.rows])) == {0, 20}
    assert np.array_equal(features.usable["x"].values, x[bin_features(data).rows])


@pytest.mark.parametrize("rows", [3, 200])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_type_of_column_is_profiled_and_matched(rows, weighted):
    steps = RANDOM.permutation(rows).tolist()
    columns = {
        name: values[:rows] for name, values in NUMBERS.items() if name not in ("tiny", "huge")
    } | {
        "born": [date(1990, 1, 1) + timedelta(n * 9) for n in steps],
        "seen": pl.Series(
            [datetime(2024, 1, 1) + timedelta(0, n) for n in steps]
        ).dt.replace_time_zone("Asia/Tokyo"),
        "wait": [timedelta(0, n) for n in steps],
        "clock": [time(n % 5) for n in steps],
        "money": [Decimal(n) / 4 for n in steps],
        "^kind.*$": pl.Series(["ab"[n % 2] for n in steps], dtype=pl.Categorical),
        "bytes": [b"\xff"] * rows,
        "struct": [{"a": n} for n in steps],
        "large": pl.Series([2**64 - 1 - n for n in steps], dtype=pl.UInt64),
    }
    frame = pl.DataFrame(columns | {"y": RANDOM.normal(size=rows), "p": RANDOM.normal(size=rows)})
    weight = RANDOM.random(rows) + 0.1 if weighted else None
    result = fitproof.evaluate(frame, target="y", prediction="p", weight=weight, train=frame)
    assert set(result.details["columns"]["column"]) == {"y", *columns} - {"seen"}  # the time
    assert "1990-01-01 to" in result.to_markdown()
    assert "train-test-overlap" in [finding.code for finding in result.findings]
