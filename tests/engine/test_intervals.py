import numpy as np
import polars as pl
import pytest
from scipy import signal, stats
from scipy.special import expit, logit
from sklearn.metrics import f1_score, median_absolute_error

import fitproof
from tests.samples import codes, sample, subset
from tests.simulation import SETTINGS, coverage, short_window


def width(row):
    return row["high"] - row["low"]


@pytest.mark.parametrize("setting", SETTINGS)
def test_intervals_cover_and_are_no_wider_than_needed(setting):
    cases = coverage(setting, 2_000, runs=80, truth_rows=600_000).filter(pl.col("given") > 0.5)
    assert cases.height >= 9
    assert 0.91 < cases["covered"].mean() < 0.99
    assert cases["covered"].min() > 0.82
    assert cases["width"].median() < 1.3


def test_an_unweighted_share_gets_wilsons_interval():
    result = fitproof.measure(target=[1] * 19 + [0], prediction=[1] * 20, metric="accuracy")
    row = result.estimate("accuracy")
    assert row["method"] == "Wilson"
    assert (row["low"], row["high"]) == pytest.approx(
        stats.binomtest(19, 20).proportion_ci(method="wilson")
    )


def test_small_aucs_follow_delong_written_out_pair_by_pair():
    target, first = sample("binary", 120).values()
    second = first + np.random.default_rng(1).normal(0, 0.2, 120)

    def wins(score):
        return (1 + np.sign(score[target == 1, None] - score[target == 0])) / 2

    def error(pairs):
        return sum(pairs.mean(axis).var(ddof=1) / pairs.shape[1 - axis] for axis in (0, 1)) ** 0.5

    result = fitproof.measure(target=target, score={"a": first}, baseline={"b": second})
    own, gap = result.estimate("roc_auc"), result.estimate("roc_auc", against="b")
    auc, z = wins(first).mean(), stats.norm.ppf(0.975)
    assert own["method"] == "DeLong"
    assert own["high"] == pytest.approx(
        expit(logit(auc) + z * error(wins(first)) / auc / (1 - auc))
    )
    assert width(gap) == pytest.approx(2 * z * error(wins(first) - wins(second)))


def test_counts_narrow_an_interval_and_weights_do_not():
    roles, times = sample("regression", 300), np.full(300, 400)
    plain, weighted, counted = (
        width(fitproof.measure(**roles, **more).estimate("mae"))
        for more in ({}, {"weight": times}, {"count": times})
    )
    assert weighted == pytest.approx(plain)
    assert counted == pytest.approx(plain / 20, rel=0.25)


def test_a_confusion_table_with_counts_is_the_rows_it_stands_for():
    table = {"target": [1, 1, 0, 0], "prediction": [1, 0, 1, 0], "count": [300, 100, 200, 4000]}
    rows = {name: np.repeat(table[name], table["count"]) for name in ("target", "prediction")}
    short, long = fitproof.measure(**table), fitproof.measure(**rows)
    assert short.estimate("recall") == pytest.approx(long.estimate("recall"))
    assert width(short.estimate("f1")) == pytest.approx(width(long.estimate("f1")), rel=0.25)


def test_copies_within_a_unit_do_not_narrow_an_interval():
    roles, unit = sample("binary", 3_000), np.arange(3_000).repeat(10)
    once, copied = fitproof.measure(**roles), fitproof.measure(**subset(roles, unit), unit=unit)
    for metric in ("roc_auc", "accuracy", "log_loss"):
        expected = width(once.estimate(metric))
        assert width(copied.estimate(metric)) == pytest.approx(expected, rel=0.25)


def daily(days, shock, seed):
    random = np.random.default_rng(seed)
    day = np.arange(days).repeat(60)
    target = random.normal(size=len(day)) + shock * random.normal(size=days)[day]
    time = np.datetime64("2026-01-01") + day.astype("m8[D]")
    return {"target": target, "prediction": random.normal(0, 0.1, len(day)), "time": time}


def test_bad_days_are_found_and_widen_the_interval():
    roles = daily(60, shock=0.5, seed=0)
    result = fitproof.measure(**roles, metric="bias")
    by_day = stats.sem((roles["prediction"] - roles["target"]).reshape(60, 60).mean(1))
    assert "dependent-rows" in codes(result)
    assert result.estimate("bias")["method"] == "jackknife over days"
    assert 0.8 < width(result.estimate("bias")) / (4 * by_day) < 1.6


def test_independent_rows_are_seldom_called_dependent():
    runs = (fitproof.measure(**daily(30, 0, seed), metric="mae") for seed in range(150))
    assert sum("dependent-rows" in codes(result) for result in runs) <= 4


def test_too_few_days_give_a_reason_instead_of_an_interval():
    result = fitproof.measure(**daily(3, shock=3, seed=1))
    row = result.estimate("mae")
    assert (row["low"], row["note"]) == (None, "no interval: too few days")
    assert "dependent-rows" in codes(result, "warning")


def wandering(seed, memory, days=127):
    random = np.random.default_rng(seed)
    level = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=days + 500))
    day = np.arange(days).repeat(10)
    target = random.normal(size=len(day)) + level[-days:][day]
    return {"target": target, "prediction": random.normal(0, 0.1, len(day)), "time": day}


def test_long_swings_widen_the_interval_enough_to_cover_mostly():
    runs = [fitproof.measure(**wandering(seed, 0.95), metric="bias") for seed in range(150)]
    assert (
        np.mean([r.estimate("bias")["low"] < 0 < r.estimate("bias")["high"] for r in runs]) > 0.85
    )


def test_a_wandering_rival_leaves_a_models_interval_as_it_is():
    roles = wandering(0, 0.5)
    old = roles["target"] + roles["time"] / 30
    alone, both = (fitproof.measure(**roles, **more) for more in ({}, {"baseline": {"old": old}}))
    assert both.estimate("mae") == alone.estimate("mae")


def test_a_swing_as_long_as_the_data_gets_an_interval_and_a_warning():
    roles = wandering(0, 0)
    result = fitproof.measure(**roles | {"target": roles["target"] + (roles["time"] / 30) ** 2})
    assert result.estimate("mae")["low"] is not None
    assert "dependent-rows" in codes(result, "warning")


def test_a_window_too_short_for_its_swings_covers_or_warns_and_a_long_one_seldom_warns():
    assert short_window(1, runs=60)["either"] >= 0.85
    assert max(short_window(swings, runs=60)["warned"] for swings in (30, np.inf)) <= 0.2


def test_a_model_that_follows_a_trend_is_shown_to_beat_the_constants():
    for seed in range(100, 120):
        sales = 500 + np.random.default_rng(seed).normal(0.5, 4, 366).cumsum()
        result = fitproof.measure(target=sales[1:], prediction=sales[:-1], time=np.arange(365))
        for metric, rival in (("mae", "median"), ("rmse", "mean")):
            assert result.estimate(metric, against=rival)["high"] < 0
        assert not codes(result, "warning")


def test_a_period_of_one_day_has_an_interval_over_its_rows():
    result = fitproof.measure(**daily(20, shock=1, seed=2), every="day", metric="mae")
    assert result.estimate("mae", period="2026-01-05")["method"] == "jackknife over rows"


def test_too_few_events_or_units_give_a_reason():
    rare = fitproof.measure(target=[1] * 3 + [0] * 200, score=np.linspace(1, 0.01, 203))
    assert rare.estimate("roc_auc")["note"] == "no interval: too few events"
    few = fitproof.measure(**sample("regression"), unit={"clinic": np.arange(400) % 3})
    assert few.estimate("mae")["note"] == "no interval: too few values of clinic"


def test_a_perfect_score_is_not_a_certain_one():
    result = fitproof.measure(target=[0, 1] * 15, score=[0.1, 0.9] * 15)
    for metric in ("roc_auc", "f1", "accuracy", "mcc"):
        assert 0.5 < result.estimate(metric)["low"] < 0.9


def test_a_calibrated_model_has_zero_in_its_calibration_interval():
    rows = [
        fitproof.measure(**sample("binary", 500, seed)).estimate("calibration_error")
        for seed in range(40)
    ]
    assert np.mean([row["value"] for row in rows]) > 0.03
    assert sum(row["low"] > 0 for row in rows) <= 3
    assert "noise alone" in rows[0]["note"]


@pytest.mark.parametrize(
    ("kind", "name", "function", "better"),
    [
        ("binary", "f1", f1_score, "higher"),
        ("regression", "median_ae", median_absolute_error, "lower"),
    ],
)
def test_a_users_function_matches_the_built_in_metric(kind, name, function, better):
    own = fitproof.metric(function, better=better, name="own")
    result = fitproof.measure(**sample(kind, 3_000), metric=[own, name])
    theirs, ours = result.estimate("own"), result.estimate(name)
    assert theirs["value"] == pytest.approx(ours["value"])
    assert width(theirs) == pytest.approx(width(ours), rel=0.3)


def test_a_users_function_gets_an_interval_that_covers():
    spread = fitproof.metric(lambda y, p: np.quantile(y - p, 0.75), better="lower", name="q")
    runs = (
        fitproof.measure(**sample("regression", 300, seed), metric=spread) for seed in range(40)
    )
    rows = [result.estimate("q") for result in runs]
    assert sum(row["low"] < stats.norm.ppf(0.75) < row["high"] for row in rows) >= 35


def test_many_groups_are_each_right_and_add_up():
    roles, shop = sample("binary", 40_000), np.arange(40_000) % 2_000
    result = fitproof.measure(**roles, by={"shop": [f"s{n}" for n in shop]}, metric="brier")
    shops = result.estimates.filter(pl.col("slice").is_not_null(), model=result.about["models"][0])
    expected = np.mean((roles["score"] - roles["target"])[shop == 1_999] ** 2)
    assert (shops.height, shops["rows"].sum()) == (2_000, 40_000)
    assert shops.filter(slice="shop = s1999")["value"].item() == pytest.approx(expected)


def test_a_difference_of_shares_stays_within_one():
    roles = {"target": [1] * 12 + [0] * 12, "prediction": [1] + [0] * 23}
    result = fitproof.measure(**roles, baseline={"eager": [1] * 24})
    assert -1 <= result.estimate("recall", against="eager")["low"] < -0.98
    assert result.estimate("recall", against="always positive")["low"] >= -1


def test_a_macro_average_covers_when_some_classes_have_a_row_or_two():
    shares = np.array([0.4, 0.3, 0.15, 0.136, 0.008, 0.006])
    random, covered = np.random.default_rng(0), []
    for _ in range(100):  # every class has a recall of 0.5
        target = random.choice(6, 500, p=shares)
        called = (target + (random.random(500) < 0.5) * random.integers(1, 6, 500)) % 6
        roles = {"target": target, "prediction": called, "task": "multiclass"}
        row = fitproof.measure(**roles, metric="balanced_accuracy").estimate("balanced_accuracy")
        covered += [] if row["low"] is None else [row["low"] < 0.5 < row["high"]]
    assert len(covered) > 30
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize(
    ("task", "metric", "constant"),
    [("binary", "roc_auc", "constant probability"), ("regression", "bias", "mean")],
)
def test_a_lead_over_a_fixed_value_has_the_models_own_interval(task, metric, constant):
    result = fitproof.measure(**sample(task))
    own, gap = result.estimate(metric), result.estimate(metric, against=constant)
    fixed = result.estimate(metric, constant)["value"]
    assert (gap["low"], gap["high"]) == pytest.approx((own["low"] - fixed, own["high"] - fixed))
