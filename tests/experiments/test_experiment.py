import json
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import precision_score, roc_auc_score

import fitproof
from fitproof import InputError
from fitproof.cli import main
from fitproof.results.estimates import one
from tests.trials import SETTINGS, Setting, daily_looks, ever_misses, run_bandit, simulate

RAMPS = [name for name in SETTINGS if name.startswith("ramp")]


def run(log, **options):
    return fitproof.experiment(log, **{"arm": "arm", "control": "old", "outcome": "y"} | options)


def two(old, new, **columns):
    arm = ["old"] * len(old) + ["new"] * len(new)
    return pl.DataFrame({"arm": arm, "y": np.concatenate([old, new]), **columns})


def gap(result, metric="mean", model="new"):
    row = one(result.estimates, model=model, against="old", metric=metric)
    return row["value"], row["low"], row["high"]


def status(result, code):
    return next(check.status for check in result.checks if check.code == code)


def action(result):
    return result.about["decision"]["action"]


@pytest.mark.parametrize(
    ("new", "old", "published"),
    [  # Newcombe (1998), Statistics in Medicine 17:873
        ((56, 70), (48, 80), (0.0524, 0.3339)),
        ((9, 10), (3, 10), (0.1705, 0.8090)),
        ((6, 7), (2, 7), (0.0582, 0.8062)),
        ((5, 56), (0, 29), (-0.0381, 0.1926)),
        ((0, 10), (0, 20), (-0.1611, 0.2775)),
        ((0, 10), (0, 10), (-0.2775, 0.2775)),
        ((10, 10), (0, 20), (0.6791, 1.0)),
    ],
)
def test_conversions_get_newcombes_interval(new, old, published):
    log = two(*(np.arange(rows) < events for events, rows in (old, new)))
    assert gap(run(log, fixed_horizon=True))[1:] == pytest.approx(published, abs=5e-5)


@pytest.mark.parametrize("centre", [0, 1e9])
def test_amounts_get_welchs_interval(centre):
    random = np.random.default_rng(0)
    old, new = centre + random.normal(5, 1, 40), centre + random.normal(6, 3, 15)
    expected = stats.ttest_ind(new, old, equal_var=False).confidence_interval()
    assert gap(run(two(old, new), fixed_horizon=True))[1:] == pytest.approx(expected, rel=1e-6)


def test_totals_per_unit_get_welchs_interval_of_those_totals():
    log = simulate(Setting(users=400, tail=1), 0, days=4).drop("day")
    totals = log.group_by("user", "arm").agg(pl.sum("y"))
    new, old = (totals.filter(arm=arm)["y"] for arm in ("new", "old"))
    expected = stats.ttest_ind(new, old, equal_var=False).confidence_interval()
    assert gap(run(log, per="user", fixed_horizon=True))[1:] == pytest.approx(expected)


def test_a_ratio_and_its_relative_lift_cover():
    covered = []
    for seed in range(200):
        random = np.random.default_rng(seed)
        views = 1 + random.poisson(random.gamma(2, 4, 600))
        clicks = random.binomial(views, random.beta(2, 8, 600) * np.repeat([0.5, 0.6], 300))
        result = run(two(clicks[:300], clicks[300:], views=views), per="views", fixed_horizon=True)
        ends = gap(result)[1:], gap(result, "mean_relative")[1:]
        covered.append([low < x < high for x, (low, high) in zip((0.02, 0.2), ends, strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.035)


@pytest.mark.parametrize("name", SETTINGS)
def test_daily_looks_name_no_false_winner(name):
    assert sum(ever_misses(SETTINGS[name], seed, days=15) for seed in range(40)) <= 2


def test_daily_looks_at_a_fixed_horizon_test_do():
    assert sum(ever_misses(Setting(), seed, always=False) for seed in range(40)) >= 6


@pytest.mark.parametrize("name", RAMPS)
@pytest.mark.parametrize("logged", [None, "chance"])
def test_a_ramp_makes_no_paradox(name, logged):
    log = simulate(replace(SETTINGS[name], rows=3000), 1)
    result = run(log, probability=logged, split=None if logged else "old=1,new=1")
    assert gap(result)[1] < 0 < gap(result)[2]
    assert [finding.code for finding in result.findings] == ["split-changed"]
    pooled = dict(log.group_by("arm").agg(pl.mean("y")).rows())
    assert pooled["new"] - pooled["old"] > 0.015


def test_a_ramp_at_noon_is_seen_and_rows_before_the_launch_change_nothing():
    random = np.random.default_rng(0)
    hour = np.sort(random.uniform(0, 48, 200_000))
    new = random.random(len(hour)) < np.select([hour < 24, hour < 36], [0, 0.05], 0.5)
    log = pl.DataFrame(
        {
            "arm": np.where(new, "new", "old"),
            "y": random.random(len(hour)) < np.where(hour < 36, 0.1, 0.4),
            "at": np.datetime64(datetime(2026, 3, 1)) + (hour * 3.6e9).astype("m8[us]"),
        }
    )
    result = run(log)
    assert gap(result)[1] < 0 < gap(result)[2]
    assert result.details["phases"]["from"][-1][:12] == "2026-03-02 1"
    assert result.rows["one_arm_only"] == pytest.approx(100_000, rel=0.02)
    assert gap(run(log.filter(hour >= 24))) == pytest.approx(gap(result), abs=1e-3)


def test_arms_that_never_ran_together_are_refused_unless_days_were_randomised():
    log = simulate(Setting(), 0).with_columns(
        arm=pl.Series(["old", "new"]).gather(np.arange(15_000) // 500 % 2)
    )
    with pytest.raises(InputError, match="same time"):
        run(log)
    assert run(log, unit="day", period="day").about["units"] == {"old": 15, "new": 15}


def test_none_against_all_is_a_win():
    assert action(run(two(np.zeros(200), np.ones(200)))) == "ramp up"


def test_an_arm_that_was_dropped_does_not_cut_the_others_short():
    random = np.random.default_rng(0)
    day = np.repeat(np.arange(10), 3000)
    arm = np.array(["old", "new", "gone"])[random.integers(0, np.where(day < 1, 3, 2))]
    log = pl.DataFrame({"day": day, "arm": arm, "y": random.normal(day + 0.1 * (arm == "new"))})
    result = run(log)
    assert np.ptp(gap(result)[1:]) < 0.3
    assert gap(result, model="gone")[1] < 0 < gap(result, model="gone")[2]


@pytest.mark.parametrize(
    ("old", "new", "key", "published"),  # Fabijan et al., KDD 2019
    [(821_588, 815_482, "chi_square", 22.8), (600, 400, "p", 2.54e-10)],
)
def test_sample_ratio_mismatch(old, new, key, published):
    result = run(two(np.arange(old) % 2, np.arange(new) % 2), split="old=50%,new=50%")
    assert result.findings[0].code == "sample-ratio-mismatch"
    assert result.findings[0].evidence[key] == pytest.approx(published, rel=2e-3)
    assert action(result) == "fix"


def test_an_uneven_split_is_not_judged_without_a_plan():
    log = simulate(Setting(ramp=(0.1,)), 0)
    assert status(run(log), "sample-ratio-mismatch") == "skipped"
    assert status(run(log, split={"old": 9, "new": 1}), "sample-ratio-mismatch") == "passed"


def test_lost_units_show_against_logged_probabilities():
    log = simulate(SETTINGS["ramp, moving base rate"], 0)
    lossy = log.filter((pl.col("arm") == "old") | (pl.col("user") % 5 > 0))
    assert status(run(lossy, probability="chance"), "sample-ratio-mismatch") == "flagged"


def test_clean_experiments_give_no_findings():
    logs = (simulate(SETTINGS["clustered rows"], seed) for seed in range(30))
    assert not [finding for log in logs for finding in run(log, split="old=1,new=1").findings]


@pytest.mark.parametrize("name", ["clustered rows", "ramp that moves users"])
def test_units_in_two_arms(name):
    log = simulate(SETTINGS[name], 0)
    astray = pl.when(pl.int_range(pl.len()) % 30 == 0).then(pl.lit("old")).otherwise("arm")
    result = run(log.with_columns(arm=astray))
    assert (status(result, "units-in-two-arms"), action(result)) == ("flagged", "fix")


@pytest.mark.parametrize(
    ("setting", "options", "expected"),
    [
        (Setting(2000, (0.1,), lift=0.04), {}, {"action": "ramp up", "share": 0.25}),
        (Setting(2000, lift=0.04), {}, {"action": "ramp up", "share": 1.0}),
        (Setting(2000, lift=-0.04), {}, {"action": "roll back"}),
        (Setting(2000, lift=-0.04), {"better": "lower"}, {"action": "ramp up"}),
        (Setting(), {}, {"action": "keep going"}),
        (Setting(), {"margin": 0.05}, {"action": "stop"}),
    ],
)
def test_decisions(setting, options, expected):
    assert run(simulate(setting, 0), **options).about["decision"].items() >= expected.items()


def test_the_extra_units_settle_it():
    def log(rows):
        return two(np.arange(rows) % 100 < 10, np.arange(rows) % 100 < 11)

    needed = 2000 + run(log(2000)).about["decision"]["more_units"] // 2
    assert action(run(log(int(1.1 * needed)))) == "ramp up"
    assert action(run(log(int(0.9 * needed)))) == "keep going"


@pytest.mark.parametrize(
    ("slower", "limit", "expected"),
    [
        (0, "+5%", "ramp up"),
        (10, "+5%", "roll back"),
        (10, "-5%", "ramp up"),
        (0, "+0.01", "keep going"),
    ],
)
def test_guardrails(slower, limit, expected):
    log = simulate(Setting(lift=0.05), 0)
    noise = np.random.default_rng(0).normal(100, 20, len(log))
    log = log.with_columns(ms=slower * (pl.col("arm") == "new") + pl.Series(noise))
    assert action(run(log, guardrail=f"ms={limit}")) == expected


def test_a_covariate_narrows_the_interval_which_still_covers():
    covered = []
    for seed in range(150):
        random = np.random.default_rng(seed)
        before = random.normal(10, 3, 400)
        y = before + random.normal(0, 1, 400)
        log = two(y[:200], y[200:] + 0.3, before=np.where(np.arange(400) % 50, before, np.nan))
        _, low, high = gap(run(log, covariate="before", fixed_horizon=True))
        covered.append(low < 0.3 < high)
    assert 0.91 <= np.mean(covered) <= 0.99
    assert high - low < 0.4 * np.ptp(gap(run(log, fixed_horizon=True))[1:])


def test_a_covariate_that_the_arm_changed_is_not_used():
    log = simulate(Setting(lift=0.05), 0).with_columns(after="y")
    result = run(log, covariate="after")
    assert (status(result, "covariate-imbalance"), gap(result)) == ("flagged", gap(run(log)))


def scored(name, seed, rows=1000):
    log = simulate(replace(SETTINGS[name], rows=rows), seed, days=9)
    return log.with_columns(
        p=0.3 * pl.col("y") + 0.7 * pl.Series(np.random.default_rng(seed).random(len(log)))
    )


def test_model_metrics_per_arm_are_scikit_learns():
    log = scored("conversions", 0)
    log = log.with_columns(pl.when(pl.col("user") > 4).then("p"))
    result = run(
        log, outcome="precision", target="y", score="p", guardrail="roc_auc", drop_missing=True
    )
    new = log.drop_nulls().filter(arm="new")
    for metric, expected in (
        ("precision", precision_score(new["y"], new["p"] >= 0.5)),
        ("roc_auc", roc_auc_score(new["y"], new["p"])),
    ):
        assert one(result.estimates, model="new", metric=metric)["value"] == pytest.approx(expected)
    assert result.rows == {"read": 9000, "used": 8995, "missing": 5}


def test_a_model_metric_covers_across_a_ramp():
    options = {"outcome": "precision", "target": "y", "score": "p", "fixed_horizon": True}
    gaps = [gap(run(scored(RAMPS[1], seed), **options), "precision") for seed in range(60)]
    assert np.mean([low < 0 < high for _, low, high in gaps]) >= 0.9


def test_the_history_is_what_each_day_showed():
    log = simulate(SETTINGS["clustered rows"], 0)
    history = run(log).details["history"].select("low", "high").to_numpy()
    shown = np.array(list(daily_looks(log)))
    assert history.mean(1) == pytest.approx(shown.mean(1))
    assert np.diff(history) == pytest.approx(np.diff(shown), rel=0.25)


def test_the_bandit_regrets_little_and_its_log_is_analysed_validly():
    runs = [run_bandit((0.1, 0.11, 0.13), seed, drift=0.1) for seed in range(25)]
    regret, missed = np.mean(runs, axis=0)
    assert regret < 0.5
    assert missed <= 0.08


def test_the_bandit_keeps_a_floor():
    result = run(simulate(Setting(lift=0.1), 0), bandit=True, floor=0.1)
    assert result.about["decision"]["next_shares"] == pytest.approx({"old": 0.1, "new": 0.9})


def test_the_bandit_does_not_favour_an_arm_that_breaks_a_guardrail():
    result = run(simulate(Setting(lift=0.1), 0), bandit=True, guardrail="y=+5%")
    assert result.about["decision"]["next_shares"] == {"old": 0.95, "new": 0.05}


def planned(**options):
    return fitproof.experiment(**options).details["plan"].row(0, named=True)


def test_plans_match_the_textbook_and_each_other():
    per_arm = 2 * (stats.norm.ppf(0.975) + stats.norm.ppf(0.8)) ** 2 * (10 / 2) ** 2
    assert planned(base=50, deviation=10, effect=2, fixed_horizon=True)["units"] == np.ceil(
        2 * per_arm
    )
    units = int(planned(base=0.1, effect="5%", split="a=9,b=1")["units"])
    assert planned(base=0.1, units=units, split="a=9,b=1")["effect"] == pytest.approx(0.005, 1e-4)


def test_a_plan_has_its_power():
    setting = Setting(int(planned(base=0.1, effect=0.04)["units"]), lift=0.04)
    wins = [next(daily_looks(simulate(setting, seed, days=1)))[0] > 0 for seed in range(300)]
    assert np.mean(wins) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(
    "y", [[0, 1], [1.5, 2.5], [3, 3, 3, 3], [0, 0, 0, 0], ["no", "yes", "no", "no"]]
)
def test_tiny_logs_decide_nothing(y):
    result = fitproof.experiment(arm=["control", "new"] * (len(y) // 2), outcome=y)
    assert action(result) == "keep going"
    assert result.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": "olde"}, 'no arm "olde"'),
        ({"control": None}, "Which is the control"),
        ({"arm": "user"}, "2 to 50 arms"),
        ({"outcome": "why"}, 'no column "why"'),
        ({"guardrail": "chance"}, "how far"),
        ({"guardrail": "chance=5%"}, "with a sign"),
        ({"split": "50,50"}, "old=90,new=10"),
        ({"split": "old=1,neu=1"}, "share for each arm"),
        ({"probability": "day"}, "chance above 0"),
        ({"effect": 0.1}, "plan a test"),
        ({"outcome": [None, *[1] * 999]}, "1 empty cell"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        run(simulate(Setting(), 0, days=2), **options)


def test_from_the_command_line(tmp_path, monkeypatch, capsys, browse):
    monkeypatch.chdir(tmp_path)
    log = simulate(replace(SETTINGS[RAMPS[0]], lift=0.05), 0)
    log.with_columns(pl.col("arm").replace("new", "<b>new")).write_csv("log.csv")
    assert (
        main(["experiment", "log.csv", "--arm=arm", "--control=old", "--outcome=y", "--json=-"])
        == 0
    )
    assert json.loads(capsys.readouterr().out)["about"]["decision"]["arm"] == "<b>new"
    page = browse((tmp_path / "fitproof-experiment.html").read_text())
    assert page.locator(".plot").count() == 1


def test_units_that_each_have_one_row_are_in_one_arm():
    log = {"user": np.arange(400), "arm": ["control", "new"] * 200, "y": np.arange(400) % 7}
    statuses = [
        {check.code: check.status for check in fitproof.experiment(log, **given).checks}
        for ignore in ([], ["user"])
        for given in [{"arm": "arm", "outcome": "y", "ignore": ignore}]
    ]
    assert [each["units-in-two-arms"] for each in statuses] == ["passed", "skipped"]


def with_cities(seed, lifts, rows=6000):
    random = np.random.default_rng(seed)
    city, new = random.integers(0, len(lifts), rows), random.random(rows) < 0.5
    y = random.normal(5 + city + new * np.array(lifts)[city])
    return pl.DataFrame({"arm": np.where(new, "new", "old"), "y": y, "city": city})


@pytest.mark.parametrize("cities", [2, 7])
def test_lifts_in_segments_are_welchs_and_hold_together(cities):
    log = with_cities(0, [0.1] * cities)
    result = run(log, by="city", fixed_horizon=True)
    for city in range(cities):
        new, old = (log.filter(city=city, arm=arm)["y"] for arm in ("new", "old"))
        expected = stats.ttest_ind(new, old, equal_var=False).confidence_interval(1 - 0.05 / cities)
        found = result.estimate("mean", against="old", slice=f"city = {city}")
        assert (found["low"], found["high"]) == pytest.approx(expected)
        assert found["rows"] == len(new) + len(old)


def test_a_win_that_harms_a_segment_says_so_and_no_effect_harms_none():
    result = run(with_cities(0, [0.8, 0.8, -0.5]), by="city")
    assert [found.evidence["slice"] for found in result.findings] == ["city = 2"]
    assert (action(result), result.verdict.tone) == ("ramp up", "unsure")
    clean = (run(with_cities(seed, [0] * 10), by="city", fixed_horizon=True) for seed in range(40))
    assert sum(bool(each.findings) for each in clean) <= 2


@pytest.mark.parametrize("name", RAMPS)
def test_a_ramp_makes_no_paradox_in_a_segment(name):
    log = simulate(SETTINGS[name], 0).with_columns(half=pl.col("user") % 2)
    lifts = run(log, by="half").estimates.filter(against="old", metric="mean")
    assert len(lifts) == 3
    assert (lifts["low"] < 0).all() and (lifts["high"] > 0).all()


def test_segments_of_a_metric_and_segments_with_one_arm():
    log = with_cities(0, [0, 0]).with_columns(ill=pl.col("y") > 5.5, risk=pl.col("y") / 20 + 0.1)
    log = log.filter((pl.col("city") == 0) | (pl.col("arm") == "old"))
    for options in ({}, {"outcome": "accuracy", "target": "ill", "score": "risk"}):
        result = run(log, by="city", **options)
        metric = options.get("outcome", "mean")
        assert result.estimate(metric, against="old", slice="city = 0")["low"] is not None
        assert result.estimate(metric, against="old", slice="city = 1")["value"] is None


def test_empty_outcomes_that_fall_on_one_arm_are_a_warning():
    def losing(seed, old, new):
        log = with_cities(seed, [1.0], 2000)
        lost = np.random.default_rng([seed, 1]).random(2000) < np.where(
            log["arm"] == "old", old, new
        )
        return run(log.with_columns(y=pl.when(pl.Series(~lost)).then("y")), drop_missing=True)

    result = losing(0, 0.08, 0.005)
    assert (status(result, "uneven-loss"), result.verdict.tone) == ("flagged", "unsure")
    assert {status(losing(seed, 0.1, 0.1), "uneven-loss") for seed in range(30)} == {"passed"}


@pytest.mark.parametrize(("arms", "control"), [([0, 1], "0"), (["yes", "no"], "no")])
def test_the_untreated_arm_is_the_control(arms, control):
    result = fitproof.experiment(arm=arms * 20, outcome=np.arange(40.0))
    assert result.about["control"] == control
    assert f'Inferred control="{control}".' in result.notes


def test_a_lift_in_conversions_stays_within_what_they_allow():
    assert gap(run(two([0, 1, 0], [1, 1, 0])))[1:] == (-1, 1)


def decided(log, **options):
    return fitproof.experiment(log, arm="arm", **options).about["decision"]["action"]


@pytest.mark.parametrize("fixed_horizon", [False, True])
def test_rounding_noise_decides_nothing(fixed_horizon):
    random = np.random.default_rng(0)
    for price in (19.99, 0.07, 1234.56, 1 / 3):
        items = random.poisson(0.7, 3000)
        arm = random.choice(["control", "new"], 3000, p=[0.7, 0.3])
        log = pl.DataFrame({"arm": arm, "items": items, "paid": items * price, "fee": price})
        for outcome in ({"outcome": "paid", "per": "items"}, {"outcome": "fee"}):
            assert decided(log, fixed_horizon=fixed_horizon, **outcome) in ("keep going", "stop")


def test_an_arm_without_orders_is_a_fault_unless_chance_explains_it():
    random = np.random.default_rng(0)
    arm = random.choice(["control", "new"], 4000)
    orders = (random.random(4000) < 0.03) * (arm == "control")
    paid = orders * random.lognormal(3, 2.5, 4000)
    log = pl.DataFrame({"arm": arm, "orders": orders * 1, "paid": paid})
    result = fitproof.experiment(log, arm="arm", outcome="paid", per="orders")
    assert [found.code for found in result.findings] == ["arm-without-outcomes"]
    assert result.about["decision"]["action"] == "fix"
    assert decided(log, outcome="paid") in ("fix", "roll back")
    assert decided(log, outcome="paid", per="orders", control="new") == "fix"
    early = fitproof.experiment(log.head(200), arm="arm", outcome="paid", per="orders")
    assert "cannot be compared yet" in early.verdict.headline


@pytest.mark.parametrize("logged", [["control", "a"], ["a", "b"], ["control"], ["b"]])
def test_an_arm_without_units_is_a_finding(logged, tmp_path):
    arms = np.resize(["control", "a", "b"], 900)
    log = pl.DataFrame({"arm": arms, "won": np.resize([0.0, 1, 0, 0], 900)})
    present = pl.col("arm").is_in(logged)
    for data, options in (
        (log.filter(present), {"split": "control=1,a=1,b=1"}),
        (log.with_columns(pl.when(present).then("won")), {"drop_missing": True}),
    ):
        result = fitproof.experiment(data, arm="arm", outcome="won", **options)
        absent = {found.evidence["arm"] for found in result.findings if found.code == "empty-arm"}
        assert absent == {"control", "a", "b"} - set(logged)
        assert result.about["decision"]["action"] == "fix"
        result.save(tmp_path / "report.html")


def test_one_look_at_a_small_arm_of_heavy_tailed_amounts_holds_its_false_alarms():
    random = np.random.default_rng(0)

    def run(lift):
        new = random.random(8000) < 0.05
        paid = (random.random(8000) < 0.1) * random.lognormal(3, 1.5, 8000) + lift * new
        log = pl.DataFrame({"arm": np.where(new, "new", "control"), "paid": paid})
        return decided(log, outcome="paid", fixed_horizon=True)

    assert sum(run(0) in ("ramp up", "roll back") for _ in range(200)) <= 12
    assert sum(run(-20) == "roll back" for _ in range(20)) >= 18


def test_several_columns_that_could_be_the_period_stop_nothing():
    outcomes, day = np.random.default_rng(0).normal(size=(2, 280)), np.arange(560) % 14
    log = two(*outcomes, week=day // 7, day=day, batch=[None, *range(559)])
    result = run(log)
    assert 'Inferred period="day".' in result.notes
    assert gap(result) == gap(run(log, period="day"))
