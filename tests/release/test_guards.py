"""What `check` stops and lets through when no option says what to look at."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit, softmax

import fitproof

WORSE = "worse-than-benchmark"


def claims(sample=0, count=8000):
    random = np.random.default_rng(sample)
    premium = random.lognormal(4, 0.8, count)
    paid = random.gamma(random.poisson(0.4, count) + 1e-12, premium / 0.4).round(2)
    return pl.DataFrame({"y": paid, "prediction": premium})


def with_shops(rows, sample=0):
    """Each shop has about 3% of the rows."""
    shops = np.random.default_rng([sample, 7]).integers(0, 33, len(rows))
    return rows.with_columns(shop=pl.Series([f"shop {number}" for number in shops]))


def named_groups(result):
    return [f.evidence["slice"] for f in result.findings if f.code == "worse-segment"]


def on_logits(rows, change):
    return rows.with_columns(score=expit(change(logit(rows["score"].to_numpy()))))


@pytest.mark.parametrize("sample", [0, 1], ids=["same rows", "new holdout"])
@pytest.mark.parametrize(
    ("change", "guard"),
    [(lambda x: x - 1.6, "actual_to_expected"), (lambda x: 3 * x + 1.5, "log_loss")],
    ids=["too low", "overconfident"],
)
def test_probabilities_that_rank_as_before_are_still_judged(project, sample, change, guard):
    project.accept(project.rows())
    stops = project.stops(on_logits(project.rows(sample=sample), change))
    assert stops[f"{WORSE}: {guard}"] == "failed"
    assert f"{WORSE}: roc_auc" not in stops


def test_scores_that_only_rank_are_not_held_to_calibration(project):
    rows = project.rows()
    project.accept(rows)
    fifth, logits = (rows.with_columns(score=s) for s in (rows["score"] / 5, logit(rows["score"])))
    assert project.stops(logits) == {f"{WORSE}: probabilities": "failed"}
    assert project.stops(fifth, waive="miscalibrated=Only the order is used.") == {}
    project.accept(logits)
    assert project.stops(logits.with_columns(pl.col("score") * 5 + 2)) == {}


def test_a_threshold_that_flags_nobody_stops_the_release(project):
    project.accept(rows := project.rows(), threshold=0.3)
    assert project.stops(rows, threshold=0.85) == {f"{WORSE}: selection_rate": "failed"}
    assert project.stops(rows, threshold=0.32) == {}


def test_money_is_guarded_where_costs_are_given(project):
    options = {"cost": "fp=1,fn=4"}
    project.accept(rows := project.rows(), threshold=0.2, **options)
    assert project.stops(rows, threshold=0.3, **options)[f"{WORSE}: value"] == "failed"


def test_a_first_model_that_ranks_well_must_also_pay(project):
    rows, gate = project.rows(), "not-above-baseline: value"
    assert project.stops(rows, threshold=0.2, cost="fp=1,fn=4") == {}
    assert project.stops(rows, threshold=0.05, cost="fp=4,fn=1") == {gate: "failed"}
    assert project.stops(rows, threshold=0.9999, cost="fp=1,fn=4")[gate] != "passed"


def test_a_holdout_that_lost_its_hardest_rows_stops_the_release(project):
    rows = project.rows().with_columns(id=pl.int_range(pl.len()))
    project.accept(rows, id="id")
    easy = rows.filter((pl.col("y") - pl.col("score")).rank(descending=True) > 40)
    assert project.stops(easy, id="id") == {"missing-cases": "failed"}
    renumbered = project.rows(sample=1)[:-500].with_columns(id=pl.int_range(pl.len()))
    assert "missing-cases" not in project.stops(renumbered, id="id")


def test_a_class_that_is_no_longer_named_stops_the_release(project):
    random = np.random.default_rng(0)
    y = random.choice(3, 6000, p=[0.5, 0.47, 0.03])
    called = (np.eye(3)[y] * 3 + random.normal(size=(6000, 3)) + [1, 1, -1]).argmax(1)
    project.write('target = "y"\nprediction = "called"\nmetric = ["accuracy"]\ntask = "multiclass"')
    project.accept(rows := pl.DataFrame({"y": y, "called": called}))
    stops = project.stops(rows.with_columns(pl.col("called").replace(2, 0)))
    assert stops[f"{WORSE}: selection_rate of 2"] == "failed"


def test_class_probabilities_are_guarded(project):
    random = np.random.default_rng(0)
    logits = random.normal(size=(3000, 3))
    y = (logits + random.gumbel(size=logits.shape)).argmax(1)

    def rows(temperature):
        chances = softmax(logits / temperature, axis=1)
        return pl.DataFrame({"y": y} | {f"p_{k}": chances[:, k] for k in range(3)})

    project.write('target = "y"\nclass_scores = ["p_0", "p_1", "p_2"]')
    project.accept(rows(1))
    assert project.stops(rows(0.5)).keys() == {f"{WORSE}: log_loss", f"{WORSE}: brier"}


def test_a_change_that_helps_is_let_through(project):
    rows = project.rows()
    project.accept(on_logits(rows, lambda x: x + 2))
    assert project.stops(rows) == {}
    project.accept(project.rows(noise=2))
    assert project.stops(project.rows(noise=0)) == {}


def test_a_gain_that_comes_with_a_new_feature_is_doubted(project):
    project.accept(project.rows(noise=2))
    better = project.rows(noise=0).with_columns(refund=pl.col("age").reverse())
    assert '"refund"' in project.gates(better)["too-good: roc_auc"].advice


def test_a_first_model_must_predict_about_the_right_total(project):
    rows = project.rows()
    stops = project.stops(rows.with_columns(pl.col("score") / 5))
    assert stops == {"miscalibrated: actual_to_expected": "failed"}
    project.write('target = "y"\nprediction = "prediction"')
    assert project.stops(claims()) == {}
    low = claims().with_columns(pl.col("prediction") / 4)
    assert project.stops(low)["biased-predictions: actual_to_expected"] == "failed"


def test_a_quantile_is_not_held_to_the_mean(project):
    project.write('target = "y"\nprediction = "prediction"\nmetric = ["pinball"]\nquantile = 0.95')
    high = claims().with_columns(pl.col("prediction") * 5)
    assert project.stops(high) == {}
    project.accept(high.with_columns(pl.col("prediction") * 0.8))
    assert project.stops(high) == {}


def test_a_few_huge_errors_are_no_pass(project):
    random = np.random.default_rng(0)
    signal = random.normal(size=20_000)
    rows = pl.DataFrame({"y": signal + random.normal(size=20_000), "prediction": signal})
    project.write('target = "y"\nprediction = "prediction"')
    project.accept(rows)
    signal[:2] = 150
    assert project.stops(rows.with_columns(prediction=signal))[f"{WORSE}: mse"] == "inconclusive"


@pytest.mark.parametrize("seed", [0, 1], ids=["nothing else changed", "retrained"])
def test_a_broken_group_is_named_though_the_total_holds(project, seed):
    named = []
    for sample in range(5):
        project.accept(with_shops(project.rows(6000, sample)))
        rows = with_shops(project.rows(6000, sample, seed, noise=0.3))
        mixed = pl.when(shop="shop 5").then(pl.col("score").reverse()).otherwise("score")
        result = fitproof.check(rows.with_columns(score=mixed))
        named.append(named_groups(result) == ["shop = shop 5"] and result.exit_status == 1)
    assert sum(named) >= 4


def test_one_broken_unit_is_named(project):
    project.accept(rows := with_shops(project.rows(6000)), unit="shop", features="shop,age")
    turned = pl.when(shop="shop 5").then(1 - pl.col("score")).otherwise("score")
    result = fitproof.check(rows.with_columns(score=turned), unit="shop", features="shop,age")
    assert named_groups(result) == ["shop = shop 5"]


def test_a_broken_group_is_named_on_a_new_holdout(project):
    project.accept(with_shops(project.rows(12_000)))
    rows = with_shops(project.rows(12_000, sample=1), sample=1)
    assert fitproof.check(rows).exit_status == 0
    turned = pl.when(shop="shop 5").then(1 - pl.col("score")).otherwise("score")
    result = fitproof.check(rows.with_columns(score=turned))
    assert (named_groups(result), result.exit_status) == (["shop = shop 5"], 1)


def test_a_group_that_was_always_weak_or_is_mended_stops_nothing(project):
    turned = pl.when(shop="shop 5").then(1 - pl.col("score")).otherwise("score")
    project.accept(with_shops(project.rows(8000)).with_columns(score=turned))
    assert project.stops(with_shops(project.rows(8000))) == {}
    assert project.stops(with_shops(project.rows(8000, 1), 1).with_columns(score=turned)) == {}


def test_harmless_changes_are_seldom_stopped(project):
    stopped = []
    for sample in range(0, 20, 2):
        rows = with_shops(project.rows(2000, sample, intercept=-2))
        project.accept(rows.drop("id"))
        harmless = [
            project.rows(2000, sample, seed=1, intercept=-2).with_columns(rows["shop"]),
            with_shops(project.rows(2000, sample + 1, intercept=-2), 1),
            rows.reverse(),
            rows.cast({pl.Float64: pl.Float32}),
        ]
        stopped += [bool(project.stops(each.drop("id"), no_record=True)) for each in harmless]
    assert sum(stopped) <= 1


def test_a_comparison_that_could_hide_a_loss_says_so(project):
    project.write('target = "y"\nprediction = "prediction"')
    project.accept(claims())
    result = fitproof.check(claims(1))
    assert result.estimate("poisson_deviance", against="benchmark")["method"] == "unpaired"
    (doubt,) = [finding for finding in result.findings if finding.code == "not-judged"]
    assert (result.exit_status, doubt.severity) == (0, "warning")
    assert project.stops(claims(1), fail_on="not-judged") == {"not-judged": "failed"}


@pytest.mark.parametrize("criterion", ["calibration_error <= 5", "roc_auc >= 75", "recall >= 0"])
def test_a_criterion_outside_its_range_is_refused(project, criterion):
    with pytest.raises(fitproof.InputError, match="lies between 0 and 1"):
        fitproof.check(project.rows(300), criteria=criterion)


def test_a_regression_is_held_to_its_stated_range(project):
    project.write('target = "y"\nprediction = "mean"\n')
    mean, noise = np.random.default_rng(0).normal(size=(2, 2000))
    rows, stated = pl.DataFrame({"y": mean + noise, "mean": mean}), {"coverage": 0.8}
    project.accept(rows, interval=[mean - 1.28, mean + 1.28], **stated)
    assert not project.stops(rows, interval=[mean - 1.3, mean + 1.3], **stated)
    narrow = project.stops(rows, interval=[mean - 0.3, mean + 0.3], **stated)
    assert narrow == {f"{WORSE}: interval_score": "failed"}
    assert project.stops(rows) == {"missing-ranges": "failed"}


def test_a_first_model_must_roughly_keep_to_its_range(project):
    project.write('target = "y"\nprediction = "mean"\n')
    for seed in range(10):
        mean, noise = np.random.default_rng(seed).normal(size=(2, 200))
        rows = pl.DataFrame({"y": 5 * mean + noise, "mean": 5 * mean})
        for width, stops in [(1.28, {}), (0.3, {"inconsistent-predictions: coverage": "failed"})]:
            interval = [5 * mean - width, 5 * mean + width]
            assert project.stops(rows, interval=interval, coverage=0.8) == stops
