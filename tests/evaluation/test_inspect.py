import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import fitproof


def applications(rows=1500, seed=0, slope=1.0):
    random = np.random.default_rng(seed)
    debt = random.normal(size=rows)
    columns = {
        "debt": debt,
        "income": random.normal(60_000, 12_000, rows),
        "humidity": random.uniform(20, 99, rows),
        "region": random.choice(["north", "south"], rows),
        "date": np.datetime64("2025-01-01") + np.arange(rows) * 360 // rows,
        "y": random.binomial(1, expit(slope * debt)),
    }
    return pl.DataFrame(columns)


def codes(result):
    return {finding.code: finding.severity for finding in result.findings}


def test_sound_data_gets_its_baselines():
    rows = applications()
    result = fitproof.inspect(rows, metric="roc_auc")
    assert (result.verdict.tone, codes(result)) == ("good", {})
    best = roc_auc_score(rows["y"], rows["debt"])
    assert result.estimate("roc_auc", "linear baseline").value == pytest.approx(best, abs=0.01)
    assert result.estimate("roc_auc", "constant probability").value == 0.5
    assert "What a model has to beat" in result.to_html()


def test_the_linear_model_is_judged_on_rows_that_it_has_not_seen():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 60)))
    result = fitproof.inspect(noise.with_columns(y=pl.int_range(200) % 2), metric="roc_auc")
    assert result.estimate("roc_auc", "linear baseline").value < 0.6


def test_the_smallest_gain_is_that_of_the_mann_whitney_test():
    result = fitproof.inspect(applications(2000, slope=0).drop("date"), metric="roc_auc")
    error = (2001 / (12 * 1000 * 1000)) ** 0.5
    expected = (norm.ppf(0.975) + norm.ppf(0.8)) * error
    assert result.details["smallest_gains"]["gain"][0] == pytest.approx(expected, rel=0.15)


def test_faults_are_found_without_a_model():
    rows = applications().with_columns(
        repaid=pl.col("y") * 3,
        income=pl.when(pl.int_range(pl.len()) % 30 == 0).then(-999).otherwise("income"),
        region=pl.when(pl.col("debt") > 1).then(pl.lit("North")).otherwise("region"),
        source=pl.lit("web"),
    )
    result = fitproof.inspect(pl.concat([rows, rows[:100]]), rule="humidity: 0..90")
    expected = {"placeholder-values", "inconsistent-categories", "constant-column", "rule-broken"}
    assert codes(result).keys() >= expected | {"duplicate-rows"}
    assert (codes(result)["leakage"], result.verdict.tone) == ("error", "bad")
    assert result.estimate("roc_auc", "linear baseline").value < 0.8


def test_a_trend_in_time_is_found():
    late = pl.col("date") > pl.date(2025, 11, 30)
    rows = applications().with_columns(y=pl.when(late).then(0).otherwise("y"))
    rows = rows.with_columns(pl.col("income") + 20 * pl.int_range(pl.len()))
    trends = [f for f in fitproof.inspect(rows).findings if f.code == "time-trend"]
    assert [(f.severity, f.columns) for f in trends] == [("warning", ["y"]), ("info", ["income"])]


def test_steady_data_seldom_has_a_trend():
    runs = (fitproof.inspect(applications(200, seed), metric="accuracy") for seed in range(30))
    assert sum("time-trend" in codes(result) for result in runs) <= 2


def test_rows_of_one_customer_are_kept_together():
    random = np.random.default_rng(0)
    customer = np.arange(1200) % 120
    y = random.normal(size=120)[customer] + random.normal(size=1200)
    rows = pl.DataFrame({"customer_id": customer, "x": random.normal(size=1200), "y": y})
    assert 'each "customer_id" together' in fitproof.inspect(rows).verdict.sentences[-1]


@pytest.mark.parametrize("rows", [applications(300).drop("y"), applications(8)])
def test_unchecked_leaks_are_no_pass(rows):
    result = fitproof.inspect(rows)
    assert result.verdict.tone == "unsure"
    assert "humidity" in result.to_html()


def test_proposed_ranges_stop_at_natural_ends_whatever_the_names():
    rows = applications().rename({"income": "a", "humidity": "b"})
    rows = rows.with_columns(c=pl.when(pl.col("debt") > 1).then(-1).otherwise("a"))
    expected = dict(fitproof.inspect(rows).details["proposed_rules"]["column", "expected"].rows())
    assert "at least 0 and" in expected["a"]
    assert "at least 0 and at most 100" in expected["b"]
    assert "at least -1 and" in expected["c"]


def test_evaluate_points_here():
    with pytest.raises(fitproof.InputError, match="fitproof inspect"):
        fitproof.evaluate(applications(100))
