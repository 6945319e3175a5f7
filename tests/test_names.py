"""A column's name may suggest a role. Once roles are given, names change no number."""

import tomllib

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import fitproof

ROLES = {"target": "y", "score": "s", "time": "t"}
SUGGESTIVE = [
    ["tax_year", "store_id", "zip", "month", "weekday", "age", "size"],
    ["product_code", "key", "latitude", "season", "hour", "count", "email"],
]
PLAIN = [f"c{at}" for at in range(7)]


def rows(names, count=2000, days=(0, 120)):
    random = np.random.default_rng(days[0])
    day = np.sort(random.integers(*days, count))
    x, shop = random.normal(size=count), random.integers(0, 150, count) * 7
    values = [
        random.integers(0, 2000, count),
        random.integers(0, 10**5, count),
        random.integers(0, 80, count),
        1 + day // 31,
        day % 7,
        x + 5,
        shop,
    ]
    outcome = random.random(count) < expit(x + 2 * np.sin(shop) + (values[2] > 60))
    roles = {"y": outcome * 1, "s": expit(x), "t": np.datetime64("2026-01-05") + day}
    return pl.DataFrame(dict(zip(names, values, strict=True)) | roles)


def results(names, folder):
    data, later = rows(names), rows(names, 1000, (120, 149))
    unscored = data.drop("s", "t")
    model = LogisticRegression(solver="liblinear")
    fitproof.init(data, out=str(folder / f"{names[0]}.toml"), **ROLES)
    rules = tomllib.loads((folder / f"{names[0]}.toml").read_text())["check"]["rule"]
    return list(rules.values()), [
        fitproof.evaluate(data, by=names[:3], **ROLES),
        fitproof.monitor(data, later, every="week", **ROLES),
        fitproof.crossval(unscored, target="y", model=model, folds=2),
    ]


@pytest.mark.parametrize("names", SUGGESTIVE)
def test_renaming_columns_changes_no_number_and_no_check(names, tmp_path):
    (rules, plain), (renamed_rules, renamed) = (results(n, tmp_path) for n in (PLAIN, names))
    assert rules == renamed_rules
    numbers = pl.selectors.numeric()
    for one, other in zip(plain, renamed, strict=True):
        assert_frame_equal(one.estimates.select(numbers), other.estimates.select(numbers))
        assert [(c.code, c.status) for c in one.checks] == [
            (c.code, c.status) for c in other.checks
        ]
        assert sorted((f.code, f.severity) for f in one.findings) == sorted(
            (f.code, f.severity) for f in other.findings
        )


@pytest.mark.parametrize("first", [0, 2001, 45_000, 20_260_101, 1_767_225_600])
def test_the_name_of_a_numeric_time_does_not_say_how_it_is_read(first):
    data = rows(PLAIN, 400).with_columns(t=first + pl.int_range(400) // 20)
    step, date = (
        fitproof.evaluate(data.rename({"t": name}), target="y", score="s", time=name)
        for name in ("step", "timestamp")
    )
    assert_frame_equal(step.estimates, date.estimates)
    assert_frame_equal(step.details["over_time"], date.details["over_time"])
