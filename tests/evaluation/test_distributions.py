import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn import metrics as sk

import fitproof
from fitproof.data.dataset import Dataset, Model
from fitproof.io import limits
from fitproof.tasks.classification.distributions import class_tables
from fitproof.tasks.classification.task import Binary, Multiclass
from fitproof.tasks.distributions import describe_models
from fitproof.tasks.regression.distributions import number_tables
from fitproof.tasks.regression.task import Regression

KINDS = ["binary", "multiclass", "regression"]


def describe(dataset):
    return describe_models(dataset, class_tables if dataset.task.classes else number_tables)


def simulated(kind, rows=600, classes=4, **more):
    rng = np.random.default_rng(0)
    if kind == "regression":
        truth = rng.normal(50, 10, rows)
        target, model = truth + rng.normal(0, 3, rows), Model("m", truth + 1)
        return Dataset(task=Regression(), target=target, models=(model,), **more)
    if kind == "binary":
        score = rng.beta(2, 3, rows)
        target = (rng.random(rows) < score).astype(np.int8)
        task, model = Binary(("no", "yes")), Model("m", score >= 0.5, score, True, 0.5)
    else:
        score = rng.dirichlet(np.full(classes, 0.5), rows)
        target = (score.cumsum(1) < rng.random((rows, 1))).sum(1)
        task = Multiclass(tuple(f"c{code}" for code in range(classes)), ordered=True)
        model = Model("m", score.argmax(1), score, True)
    return Dataset(task=task, target=target, models=(model,), **more)


@pytest.mark.parametrize("kind", KINDS)
def test_a_weight_of_two_equals_a_repeated_row(kind):
    weight = np.random.default_rng(1).integers(1, 4, 600)
    weighed = describe(simulated(kind, weight=weight * 1.0)).details
    repeated = describe(simulated(kind).take(np.repeat(np.arange(600), weight))).details
    assert weighed.keys() == repeated.keys()
    for name, table in weighed.items():
        assert_frame_equal(table, repeated[name])


@pytest.mark.parametrize("kind", KINDS)
def test_tables_stay_small_and_lose_no_row(kind):
    details = describe(simulated(kind, rows=100_000)).details
    assert sum(table.height for table in details.values()) < 1500
    whole = {"confusion", "score_histogram", "reliability", "predicted_actual", "residuals"}
    for name in whole & details.keys():
        assert details[name]["rows"].sum() == 100_000


def test_every_point_of_a_curve_matches_scikit_learn():
    dataset = simulated("binary")
    target, score = dataset.target, dataset.models[0].score
    curve = fitproof.evaluate(target=target, score=score).details["curves"]
    for point in curve.drop_nulls("threshold").gather_every(9).iter_rows(named=True):
        called = score >= point["threshold"]
        assert point["precision"] == pytest.approx(sk.precision_score(target, called))
        assert point["f1"] == pytest.approx(sk.f1_score(target, called))
        assert point["false_alarms"] == pytest.approx(called[target == 0].mean())
        assert point["lift"] == pytest.approx(target[called].mean() / target.mean())
    area = sk.auc(curve["false_alarms"], curve["recall"])
    assert area == pytest.approx(sk.roc_auc_score(target, score), abs=0.003)


def test_a_calibrated_model_lies_on_the_diagonal():
    for kind in ("binary", "multiclass"):
        bins = describe(simulated(kind, rows=100_000)).details["reliability"]
        assert bins["observed"].to_numpy() == pytest.approx(bins["predicted"], abs=0.025)


def test_multiclass_tables_match_scikit_learn_and_scipy():
    dataset = simulated("multiclass")
    target, model = dataset.target, dataset.models[0]
    details = describe(dataset).details
    matrix = sk.confusion_matrix(target, model.prediction)
    assert details["confusion"]["rows"].to_list() == matrix.ravel().tolist()
    assert details["confused_pairs"]["rows"][0] == (matrix - np.diag(matrix.diagonal())).max()
    one_too_high = details["class_steps"].filter(steps=1)["rows"].item()
    assert one_too_high == matrix.diagonal(1).sum()
    top_two = details["class_ranks"]["share"].head(2).sum()
    assert top_two == pytest.approx(sk.top_k_accuracy_score(target, model.score, k=2))
    actual, predicted = matrix.sum(1), matrix.sum(0)
    pairs = [(actual,), (predicted,), (actual, predicted), (predicted, actual)]
    expected = [stats.entropy(*pair, base=2) for pair in pairs]
    assert details["divergence"].row(0)[1:] == pytest.approx(expected)


def test_the_most_confused_pair_stands_out_among_the_most_classes():
    classes = limits.CLASSES
    target = np.tile(np.arange(classes), 5)
    prediction = np.where(target == 777, 123, target)
    task = Multiclass(tuple(map(str, range(classes))))
    details = describe(Dataset(task=task, target=target, models=(Model("m", prediction),))).details
    assert details["confused_pairs"].rows() == [("m", "777", "123", 5, 1, 1)]
    assert details["confusion"].height == 16**2
    assert details["confusion"].filter(actual="777", predicted="123")["rows"].item() == 5
    assert details["divergence"]["kl_actual_predicted"].item() is None


def test_mistakes_are_placed_by_their_distance_from_the_threshold():
    score, target = np.array([0.45, 0.1, 0.75, 0.9]), np.array([1, 1, 0, 1])
    model = Model("m", score >= 0.5, score, True, 0.5)
    dataset = Dataset(task=Binary(("no", "yes")), target=target, models=(model,))
    found = describe(dataset).details["mistake_distances"].filter(pl.col("rows") > 0)
    expected = [("false alarm", 0.24), ("missed", 0.04), ("missed", 0.38)]
    assert found.select("mistake", "start").rows() == expected


def test_rare_positives_keep_their_shape_in_the_histogram():
    rng = np.random.default_rng(0)
    target = (np.arange(50_000) < 100).astype(np.int8)
    score = np.where(target, rng.uniform(0.3, 1, 50_000), rng.uniform(0, 0.01, 50_000))
    model = Model("m", score >= 0.5, score, True, 0.5)
    dataset = Dataset(task=Binary(("no", "yes")), target=target, models=(model,))
    assert describe(dataset).details["score_histogram"].filter(side="yes")["share"].max() < 0.2


def test_residuals_show_the_bias_and_the_spread():
    residuals = describe(simulated("regression", rows=100_000)).details["residuals"]
    low, high = stats.norm(1, 3).ppf([0.1, 0.9])
    for column, expected in (("error", 1), ("low", low), ("high", high)):
        assert residuals[column].to_numpy() == pytest.approx(expected, abs=0.25)


@pytest.mark.parametrize("level", [0.0, 7.0, -0.3, 1e-12, 1e18])
def test_a_constant_perfect_regression_is_described(level):
    values = np.full(5, level)
    dataset = Dataset(task=Regression(), target=values, models=(Model("m", values),))
    cell = describe(dataset).details["predicted_actual"].row(0, named=True)
    assert cell["rows"] == 5
    assert cell["actual_start"] <= level <= cell["actual_end"]
