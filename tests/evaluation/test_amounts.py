"""Counts and skewed amounts are judged by a deviance, against their mean."""

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_poisson_deviance, mean_tweedie_deviance

import fitproof
from tests.samples import codes
from tests.simulation import AMOUNTS

OUTCOMES = {
    "rare counts": (lambda random, n: random.poisson(0.03, n), "poisson_deviance"),
    "counts": (lambda random, n: random.poisson(6, n), "poisson_deviance"),
    "lognormal": (lambda random, n: random.lognormal(5, 0.7, n), "poisson_deviance"),
    "pareto": (lambda random, n: 1 + random.pareto(1.5, n), "poisson_deviance"),
    "many zeros": (
        lambda random, n: random.normal(90, 9, n) * (random.random(n) < 0.7),
        "poisson_deviance",
    ),
    "refunds": (lambda random, n: random.exponential(50, n) - (np.arange(n) < 5) * 900, "rmse"),
    "normal": (lambda random, n: random.normal(10, 2, n), "mae"),
    "centred": (lambda random, n: random.exponential(1, n) - 1, "mae"),
    "uniform": (lambda random, n: random.random(n), "mae"),
    "ratings": (lambda random, n: random.integers(1, 6, n) * 0.5 + 2, "mae"),
    "ages": (lambda random, n: random.integers(18, 80, n), "mae"),
}


@pytest.mark.parametrize("name", OUTCOMES)
def test_every_sample_of_an_outcome_gets_the_same_primary_metric(name):
    draw, expected = OUTCOMES[name]
    for seed in range(8):
        target = draw(np.random.default_rng(seed), 1000)
        result = fitproof.measure(target=target, prediction=target + 0.5, task="regression")
        assert result.about["metrics"][0] == expected


def amounts(kind, rows=4000):
    random = np.random.default_rng(0)
    features = random.normal(size=(rows, 2))
    mean = np.exp(features[:, 0] - 0.5)
    return features, mean, AMOUNTS[kind](mean, random)


@pytest.mark.parametrize("kind", AMOUNTS)
def test_the_true_mean_wins_and_a_fraction_of_it_does_not(kind):
    _, mean, target = amounts(kind)
    sound = fitproof.evaluate(target=target, prediction=mean)
    assert "beats always predicting the mean" in sound.verdict.headline
    assert sound.estimate("mae", "median")["value"] and sound.estimate("rmse")["value"]
    for little in (mean / 10, 0 * mean, -mean):
        result = fitproof.evaluate(target=target, prediction=little, task="regression")
        assert "below-baseline" in codes(result, "error")


@pytest.mark.parametrize("kind", ["counts", "zero-heavy"])
@pytest.mark.parametrize(
    "learner", [LinearRegression(), RandomForestRegressor(20, min_samples_leaf=10, random_state=0)]
)
def test_a_sound_model_that_predicts_zero_or_less_is_judged_and_passes(kind, learner):
    features, _, target = amounts(kind)
    prediction = learner.fit(features[2000:], target[2000:]).predict(features[:2000])
    assert prediction.min() <= 0
    result = fitproof.measure(target=target[:2000], prediction=prediction)
    assert result.estimate("poisson_deviance", against="mean")["high"] < 0
    assert any("predicts 0 or less" in note for note in result.notes)


@pytest.mark.parametrize("rate", [0.03, 1])
def test_a_wrong_total_is_a_warning_and_rare_events_are_not(rate):
    random = np.random.default_rng(0)
    mean = rate * random.lognormal(0, 1, 10_000)
    target = random.poisson(mean)
    assert not codes(fitproof.evaluate(target=target, prediction=mean), "warning", "error")
    low = fitproof.evaluate(target=target, prediction=0.6 * mean)
    assert "biased-predictions" in codes(low, "warning")


def test_a_refund_in_production_does_not_blind_the_monitor():
    _, mean, target = amounts("counts", 8000)
    period = np.arange(8000) // 800
    later = np.where(np.arange(8000) % 400, 3 * target, -1)
    data = pl.DataFrame(
        {"y": np.where(period < 6, target, later), "prediction": mean, "period": period}
    )
    assert "performance-drop" in codes(fitproof.monitor(data[:4800], data[4800:]))


def test_a_prediction_of_zero_or_less_is_scored_as_the_manual_says():
    roles = {"target": [0, 0, 4, 4], "prediction": [0, -0.5, -1, 3], "task": "regression"}
    row = fitproof.measure(**roles, metric="poisson_deviance").estimate("poisson_deviance")
    assert row["value"] == pytest.approx(mean_poisson_deviance([4, 4], [0.02, 3]) / 2 + 3 / 4)


@pytest.mark.parametrize("power", [0, 1, 1.5, 2, 3])
def test_every_power_matches_scikit_learn(power):
    _, mean, target = amounts("skewed", 200)
    roles = {"target": target, "prediction": mean, "metric": "tweedie_deviance"}
    row = fitproof.measure(**roles, tweedie_power=power).estimate("tweedie_deviance")
    assert row["value"] == pytest.approx(mean_tweedie_deviance(target, mean, power=power))


def test_an_impossible_outcome_or_power_is_named():
    roles = {"target": [0, 2.5], "prediction": [1, 2]}
    row = fitproof.measure(**roles, metric="gamma_deviance").estimate("gamma_deviance")
    assert (row["value"], row["note"]) == (None, "undefined: an outcome is 0 or below")
    with pytest.raises(fitproof.InputError, match=r"--tweedie-power cannot be 0\.5"):
        fitproof.measure(**roles, tweedie_power=0.5)
