"""Gini, KS, metrics at a capacity and partial credit, against peers and known truths."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics

import fitproof
from fitproof.errors import InputError
from tests.samples import sample

OF_SCORES = ["gini", "ks", "lift@10%", "precision@100", "recall@5%"]


def values(names, **roles):
    result = fitproof.measure(**roles, metric=names)
    return [result.estimate(name)["value"] for name in names]


def scores(rows, seed, strength=1.2):
    random = np.random.default_rng(seed)
    signal = random.normal(size=rows)
    target = random.random(rows) < expit(strength * signal - 1.5)
    return {"target": target * 1, "score": expit(signal - 1.5)}


def counts(rows, seed):
    random = np.random.default_rng(seed)
    mean = random.lognormal(-0.5, 0.8, rows)
    return {"target": random.poisson(mean), "prediction": mean}


def grades(rows, seed):
    random = np.random.default_rng(seed)
    target = random.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1])
    prediction = np.rint(target + random.normal(0, 0.9, rows)).clip(0, 3).astype(int)
    return {"target": target, "prediction": prediction, "classes": [0, 1, 2, 3]}


def test_metrics_of_scores_match_their_definitions():
    roles = scores(1000, 0)
    y, score = roles.values()
    best = y[np.argsort(-score)]
    expected = [
        2 * metrics.roc_auc_score(y, score) - 1,
        stats.ks_2samp(score[y == 1], score[y == 0]).statistic,
        best[:100].mean() / y.mean(),
        best[:100].mean(),
        best[:50].sum() / y.sum(),
    ]
    assert values(OF_SCORES, **roles) == pytest.approx(expected)


def test_tied_scores_give_the_mean_over_their_orders():
    tied = [1, 0, 0, 1]
    expected = np.mean([(1 + sum(order[:2])) / 3 for order in permutations(tied)])
    roles = {"target": [1, *tied, 0], "score": [0.9, 0.5, 0.5, 0.5, 0.5, 0.1]}
    assert values(["precision@3", "precision@50%"], **roles) == pytest.approx([expected] * 2)


def test_scores_that_run_the_wrong_way_have_no_ks():
    roles = scores(2000, 1)
    assert values(["ks"], target=roles["target"], score=1 - roles["score"])[0] < 0.02


def test_gini_of_amounts_is_twice_the_area_over_the_lorenz_curve():
    roles = counts(500, 0)
    y, predicted = roles.values()

    def area(order):
        return 1 - 2 * metrics.auc(
            np.linspace(0, 1, 501), np.append(0, y[order].cumsum()) / y.sum()
        )

    gini, best = area(np.argsort(predicted)), area(np.argsort(y))
    rmsle = metrics.root_mean_squared_log_error(y, predicted)
    names = ["gini", "gini_normalised", "rmsle"]
    assert values(names, **roles) == pytest.approx([gini, gini / best, rmsle])


def test_normalised_gini_of_two_outcomes_is_that_of_scores():
    y, score = sample("binary").values()
    as_amounts = values(["gini_normalised"], target=y, prediction=score, task="regression")
    assert as_amounts == pytest.approx([2 * metrics.roc_auc_score(y, score) - 1])


def test_partial_credit_follows_the_given_order():
    y, predicted, _ = grades(500, 0).values()
    names = np.array(["poor", "fair", "good", "best"])
    roles = {"target": names[y], "prediction": names[predicted]}
    kappa = metrics.cohen_kappa_score(y, predicted, weights="quadratic")
    got = values(["kappa_quadratic", "class_mae"], **roles, classes=list(names))
    assert got == pytest.approx([kappa, np.abs(y - predicted).mean()])
    with pytest.raises(InputError, match="--classes"):
        values(["class_mae"], **roles)


@pytest.mark.parametrize(
    ("draw", "names"),
    [
        (scores, ["gini", "ks", "lift@10%", "precision@10%", "recall@5%"]),
        (lambda rows, seed: scores(rows, seed, 0), ["ks", "lift@10%"]),
        (counts, ["gini", "gini_normalised", "rmsle"]),
        (grades, ["kappa_quadratic", "class_mae"]),
    ],
)
def test_intervals_cover(draw, names):
    truths, runs, rows = values(names, **draw(400_000, 0)), 300, 800
    run = {"run": np.arange(runs * rows) % runs}
    table = fitproof.measure(**draw(runs * rows, 1), by=run, metric=names).estimates
    table = table.filter(pl.col("slice").is_not_null(), pl.col("model") == table["model"][0])
    for name, truth in zip(names, truths, strict=True):
        each = table.filter(metric=name)
        covered = ((each["low"] <= truth) & (truth <= each["high"])).fill_null(False).mean()
        assert 0.91 <= covered < 1, (name, covered)


def test_a_small_capacity_in_many_rows_is_as_unsure_as_its_few_rows():
    row = fitproof.measure(**scores(200_000, 0, 0.5), metric="precision@100").estimate(
        "precision@100"
    )
    binomial = np.sqrt(row["value"] * (1 - row["value"]) / 100)
    assert row["high"] - row["low"] == pytest.approx(4 * binomial, rel=0.3)


def test_a_count_is_not_monitored():
    reference, production = (pl.DataFrame(scores(600, seed)) for seed in (0, 1))
    with pytest.raises(InputError, match="share of the rows"):
        fitproof.monitor(reference, production, metric="precision@100")


def test_a_capacity_that_the_sample_of_large_data_misses_has_no_interval(tmp_path):
    roles, names = scores(200_000, 0), ["precision@20", "precision@2000"]
    pl.DataFrame(roles).write_parquet(path := tmp_path / "rows.parquet")
    result = fitproof.measure(path, metric=names, batch_rows=80_000, sample_rows=1000)
    few, many = (result.estimate(name) for name in names)
    assert [few["value"], many["value"]] == pytest.approx(values(names, **roles), abs=0.01)
    assert few["low"] is None
    assert many["low"] < many["value"] < many["high"]
