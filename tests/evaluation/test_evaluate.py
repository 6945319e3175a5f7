import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import fitproof
from fitproof import InputError
from tests.samples import codes, sample


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_good_models_seldom_raise_a_warning(kind):
    results = [fitproof.evaluate(**sample(kind, 1_000, seed)) for seed in range(25)]
    assert sum(bool(codes(result, "warning", "error")) for result in results) <= 2
    assert sum(result.verdict.tone == "good" for result in results) >= 23


def test_a_model_without_skill_is_not_shown_to_beat_the_baseline():
    roles = sample("binary", 1_000)
    result = fitproof.evaluate(**roles | {"target": np.roll(roles["target"], 1)})
    assert "not-above-baseline" in codes(result)
    assert "is not shown to beat" in result.verdict.headline


def test_a_wrong_rate_is_named_in_percent():
    target, score = sample("binary", 4_000).values()
    result = fitproof.evaluate(target=target, score={"risk": score / 2})
    said, seen = f"{score.mean() / 2:.0%}", f"{target.mean():.0%}"
    expected = f'"risk" expects {said} of rows to be "target = 1", but {seen} are.'
    assert expected in [f.message for f in result.findings if f.code == "miscalibrated"]


def test_overconfidence_is_found_when_the_rate_is_right():
    random = np.random.default_rng(0)
    score = random.random(4_000)
    result = fitproof.evaluate(target=random.random(4_000) < 0.25 + score / 2, score=score)
    assert "miscalibrated" in codes(result, "warning")


@pytest.mark.parametrize(
    ("errors", "flagged"), [("lognormal", range(16, 21)), ("exponential", range(2))]
)
def test_heavy_tails_are_flagged(errors, flagged):
    def run(seed):
        error = getattr(np.random.default_rng(seed), errors)(size=2_000)
        return fitproof.measure(target=50 + error, prediction=np.full(2_000, 50.0), metric="mse")

    assert sum("heavy-tails" in codes(run(seed), "warning") for seed in range(20)) in flagged


@pytest.mark.parametrize(
    ("spread", "noise", "said"), [(0.3, 1, True), (1, 3, False), (1, 1, False)]
)
def test_r2_that_only_follows_the_variance_is_explained(spread, noise, said):
    random, second = np.random.default_rng(0), np.arange(2_000) >= 1_000
    signal = random.normal(size=2_000) * np.where(second, 3 * spread, 3)
    target = signal + random.normal(size=2_000) * np.where(second, noise, 1)
    result = fitproof.evaluate(target=target, prediction=signal, period=np.where(second, "b", "a"))
    assert ("r2-follows-variance" in codes(result)) == said


def test_value_is_counted_per_case_and_in_total_against_the_best_policy():
    outcomes = {"target": [1, 1, 0, 0], "prediction": [1, 0, 1, 0], "count": [30, 10, 20, 140]}
    result = fitproof.evaluate(**outcomes, value="tp=100", cost={"fp": 30, "fn": 5})
    assert result.estimate("value")["value"] == pytest.approx((3000 - 50 - 600) / 200)
    money = result.details["value"].row(named=True)
    assert (money["total"], money["gain"]) == pytest.approx((2350, 2350 + 200))
    assert any("2,550 better off" in sentence for sentence in result.verdict.sentences)


def test_regression_costs_are_set_against_the_best_constant():
    roles = sample("regression")
    result = fitproof.measure(**roles, cost="over=1,under=3", metric="value")
    miss = np.quantile(roles["target"], 0.75) - roles["target"]
    expected = -np.where(miss > 0, miss, -3 * miss).mean()
    assert result.estimate("value", "0.75 quantile")["value"] == pytest.approx(expected)


def test_the_threshold_for_value_is_near_the_bayes_one():
    result = fitproof.evaluate(**sample("binary", 40_000), cost="fp=1,fn=4")
    tuned = result.details["thresholds"]
    assert tuned["threshold"][0] == pytest.approx(0.2, abs=0.05)
    assert tuned["rows"][0] == pytest.approx(20_000, rel=0.05)


def test_a_required_precision_mostly_holds_on_other_rows():
    held = [
        fitproof.evaluate(**sample("binary", 4_000, seed), require="precision>=0.7")
        .details["thresholds"]
        .filter(metric="precision")["value"]
        .item()
        for seed in range(20)
    ]
    assert sum(precision >= 0.7 for precision in held) >= 13
    assert np.mean(held) < 0.76


def test_a_tuned_threshold_is_not_flattered_by_the_rows_that_chose_it():
    def tuned_mcc(seed):
        random = np.random.default_rng(seed)
        roles = {"target": random.random(200) < 0.5, "score": random.random(200)}
        return fitproof.evaluate(**roles, tune="mcc").details["thresholds"]["value"][0] or 0

    assert abs(np.mean([tuned_mcc(seed) for seed in range(30)])) < 0.06


def test_an_impossible_constraint_is_a_finding():
    result = fitproof.evaluate(**sample("binary"), require=["precision>=0.99", "recall>=0.99"])
    assert "no-threshold" in codes(result, "warning")


@pytest.mark.parametrize("horizon", [2, "2d"])
def test_the_last_value_comes_from_the_same_series_a_horizon_earlier(horizon):
    steps = np.tile(np.arange(30), 2)
    frame = pl.DataFrame(
        {
            "day": np.datetime64("2026-03-01") + steps.astype("m8[D]"),
            "shop": np.repeat(["a", "b"], 30),
            "sales": steps * np.repeat([1.5, 3.5], 30),
        }
    ).sample(fraction=1, shuffle=True, seed=0)
    roles = {"target": "sales", "prediction": frame["sales"].to_numpy() + 6, "series": "shop"}
    result = fitproof.evaluate(frame, **roles, horizon=horizon)
    last = result.estimate("mae", "last value")
    assert (last["value"], last["rows"]) == (5, 56)
    assert result.about["best_baselines"]["mae"] == "last value"
    assert "last value" not in fitproof.measure(frame, **roles).estimates["model"]
    with pytest.raises(InputError, match="--series"):
        fitproof.measure(frame, **roles | {"series": None}, horizon=horizon)


def test_a_per_row_loss_gets_segments_and_baselines():
    roles = sample("regression")
    over = fitproof.metric(lambda y, p: (p - y).clip(0), better="lower", per_row=True, name="over")
    result = fitproof.evaluate(**roles, metric=over, by={"half": np.repeat(["a", "b"], 200)})
    expected = (roles["prediction"] - roles["target"]).clip(0)[:200].mean()
    assert result.estimate("over", slice="half = a")["value"] == pytest.approx(expected)
    assert result.estimate("over", against="mean")["high"] < 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "roc_uac"}, 'Did you mean "roc_auc"'),
        ({"metric": "f1_macro"}, "Use f1"),
        ({"metric": "value"}, "Add --cost"),
        ({"metric": len}, "which way is better"),
        ({"cost": "fq=1"}, "no outcome"),
        ({"cost": "fp=lots"}, 'no column "lots"'),
        ({"require": "precision"}, "precision>=0.9"),
        ({"tune": "roc_auc"}, "No threshold changes"),
        ({"horizon": 1}, "Add --time"),
        ({"treshold": 0.4}, 'Did you mean "threshold"'),
        ({"seed": -1}, "from 0 to"),
        (
            {
                "metric": fitproof.metric(lambda y, p: 1, better="lower"),
                "weight": np.arange(400) + 1,
            },
            "sample_weight",
        ),
    ],
)
def test_bad_options_name_the_next_step(options, message):
    with pytest.raises(InputError, match=message):
        fitproof.evaluate(**sample("binary"), **options)


def rare_positives(rows=4_000):
    random = np.random.default_rng(0)
    chance = random.beta(1, 15, rows)
    return pl.DataFrame({"y": random.random(rows) < chance, "p_new": chance, "p_old": chance**0.9})


def test_a_threshold_that_misses_the_positives_is_named_as_the_fault():
    result = fitproof.evaluate(rare_positives(), score="p_new", cost="fp=1,fn=10")
    found = {finding.code: finding for finding in result.findings}
    assert "finds only" in found["unbalanced-classes"].message
    assert "Move the threshold from 0.5 to 0.07" in found["not-above-baseline"].advice
    on_f1 = fitproof.evaluate(rare_positives(), score="p_new", metric="f1")
    assert on_f1.verdict.headline.endswith('0.5: try `fitproof.evaluate(tune="f1")`.')


def test_row_numbers_raise_no_finding_and_a_sibling_score_is_no_feature():
    data = rare_positives().with_row_index("Unnamed: 0")
    result = fitproof.evaluate(data, score="p_new")
    assert "id-column" not in codes(result)
    assert any('Left "p_old" out' in note for note in result.notes)
    assert "id-column" in codes(fitproof.evaluate(data.rename({"Unnamed: 0": "n"}), score="p_new"))


@pytest.mark.parametrize(("metric", "task"), [("mae", "regression"), ("f1_macro", "multiclass")])
def test_a_metric_settles_whether_whole_numbers_are_classes(metric, task):
    target = np.arange(600) % 12
    roles = {"target": target, "prediction": (target + np.arange(600) % 5 // 3).clip(0, 11)}
    with pytest.raises(InputError, match="--task"):
        fitproof.measure(**roles)
    assert fitproof.measure(**roles, metric=metric).about["task"] == task


@pytest.mark.parametrize("spelling", ["^{}.*$", "*"])
def test_names_that_polars_takes_for_patterns_are_plain_names(spelling):
    data = pl.DataFrame(sample("binary")).with_columns(unit=pl.int_range(400) // 2, x=0.5)
    unit, feature = f"^{spelling.format('u')}$", spelling.format("x")
    odd = pl.DataFrame([*data[:, :2], data["unit"].alias(unit), data["x"].alias(feature)])
    result = fitproof.evaluate(odd, unit=unit, examples=1)
    assert result.estimate("roc_auc") == fitproof.evaluate(data, unit="unit").estimate(
        "roc_auc"
    ) | {"method": result.estimate("roc_auc")["method"]}
    assert feature in result.to_html()


def test_predictions_that_are_too_high_as_a_rule_are_flagged_unless_that_is_meant():
    roles = sample("regression", 1_000)
    roles["prediction"] += 1
    assert codes(fitproof.evaluate(**roles), "warning") == ["biased-predictions"]
    assert not codes(fitproof.evaluate(**roles, cost="over=1,under=5"), "warning")


def test_the_median_of_a_skewed_outcome_is_not_called_biased():
    random = np.random.default_rng(0)
    median = random.uniform(1, 5, 5_000)
    target = median * random.lognormal(0, 1.5, 5_000)
    result = fitproof.evaluate(target=target, prediction=median, metric="mae")
    assert "biased-predictions" not in codes(result)


def test_misscaled_predictions_are_not_searched_for_slices():
    data = pl.DataFrame(sample("regression", 2_000)).with_columns(x=pl.col("prediction") ** 2)
    result = fitproof.evaluate(data.with_columns(pl.col("prediction") * 1_000))
    assert "predictions-out-of-range" in codes(result)
    assert "weak-slice" not in codes(result)


def test_a_single_class_is_not_judged_against_baselines():
    result = fitproof.evaluate(target=[0] * 30, score=np.linspace(0.01, 0.2, 30))
    assert (codes(result), result.verdict.tone) == ([], "unsure")


def test_another_models_class_scores_are_no_features():
    roles = sample("multiclass")
    data = pl.DataFrame(roles["class_scores"]).with_columns(y=roles["target"], old=pl.lit("ant"))
    result = fitproof.evaluate(data, prediction="old")
    assert any(note.endswith("class scores (features=).") for note in result.notes)


def test_series_whose_indexes_disagree_on_the_order_are_refused():
    frame = pl.DataFrame(sample("regression")).to_pandas()
    with pytest.raises(InputError, match="another order"):
        fitproof.measure(target=frame.target[::-1], prediction=frame.prediction)
    tail = frame[100:]
    paired = fitproof.measure(target=tail.target, prediction=tail.prediction.reset_index(drop=True))
    assert paired.estimate("mae") == fitproof.measure(tail).estimate("mae")


def test_a_recommended_threshold_stands_beside_a_baseline():
    result = fitproof.evaluate(rare_positives(), score="p_new", tune="f1")
    assert result.verdict.sentences[-1].endswith('0.105 for calling every row "y = true".')


def test_r2_is_not_explained_where_many_segments_differ_by_chance():
    roles = sample("regression", 30_000)
    roles["target"] += np.random.default_rng(1).normal(size=30_000)
    assert "r2-follows-variance" not in codes(
        fitproof.evaluate(**roles, by=[f"s{row % 500}" for row in range(30_000)])
    )


def slow_series(seed, scale=1.0):
    """Days whose level and errors wander so slowly that there are few time blocks."""
    random = np.random.default_rng(seed)
    level, error = (lfilter([0.2], [1, -0.98], random.normal(size=1_000)) for _ in range(2))
    guess = scale * (10 + level)
    dates = np.datetime64("2020-01-01") + (np.arange(1_000) + 1_000 * seed).astype("m8[D]")
    return pl.DataFrame({"date": dates, "y": guess + scale * error, "pred": guess})


def test_gross_faults_do_not_pass_for_want_of_time_blocks():
    found = []
    for seed in range(1, 7):
        data = slow_series(seed, 0.6).with_columns(
            low=pl.col("pred") - 0.4, high=pl.col("pred") + 0.4
        )
        result = fitproof.evaluate(data, interval="low,high", coverage=0.9, train=slow_series(0))
        status = {check.code: check.status for check in result.checks}
        found += [status["inconsistent-predictions"], status["target-shift"]]
    assert found.count("passed") <= 1


def test_a_series_is_drawn_over_time_and_told_of_the_forecast_baseline():
    random = np.random.default_rng(0)
    level = np.sin(np.arange(1_200) / 8) + random.normal(0, 0.1, 1_200)
    roles = {"target": level, "prediction": level + random.normal(0, 0.1, 1_200)}
    result = fitproof.evaluate(**roles, time=np.arange(1_200))
    drawn = result.details["over_time"]
    assert drawn["actual"].to_numpy() == pytest.approx(level.reshape(120, 10).mean(1))
    assert "Actual and predicted over time" in result.to_html()
    assert "horizon=" in result.verdict.sentences[-1]
    told = fitproof.evaluate(**roles, time=np.arange(1_200), horizon=1)
    assert "horizon=" not in told.verdict.sentences[-1]


def test_the_headline_counts_only_the_findings_of_the_model_it_judges():
    target, score = sample("binary", 4_000).values()
    result = fitproof.evaluate(target=target, score={"new": score, "old": np.roll(score, 1)})
    assert codes(result, "warning")
    assert result.verdict.headline.endswith("only other models raised a warning.")
