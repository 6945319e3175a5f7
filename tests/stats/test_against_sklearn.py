from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.preprocessing import label_binarize

import fitproof
from tests.samples import CLASSES, sample

OF_LABELS = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "mcc": sk.matthews_corrcoef,
    "kappa": sk.cohen_kappa_score,
}
BY_CLASS = {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "f0.5": partial(sk.fbeta_score, beta=0.5),
    "fbeta": partial(sk.fbeta_score, beta=2),
}
RANKING = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
OF_PROBABILITIES = {"log_loss": sk.log_loss, "brier": sk.brier_score_loss}
OF_NUMBERS = {
    "mae": sk.mean_absolute_error,
    "mse": sk.mean_squared_error,
    "rmse": sk.root_mean_squared_error,
    "median_ae": sk.median_absolute_error,
    "mape": sk.mean_absolute_percentage_error,
    "r2": sk.r2_score,
    "pinball": partial(sk.mean_pinball_loss, alpha=0.8),
    "poisson_deviance": sk.mean_poisson_deviance,
    "gamma_deviance": sk.mean_gamma_deviance,
    "tweedie_deviance": partial(sk.mean_tweedie_deviance, power=1.3),
}
pytestmark = pytest.mark.parametrize("rows", [300, 30_000])


@pytest.fixture(params=["plain", "weighted"])
def weight(request, rows):
    return np.random.default_rng(5).random(rows) + 0.1 if request.param == "weighted" else None


def agree(roles, expected, **options):
    result = fitproof.measure(**roles, metric=list(expected), **options)
    found = {name: result.estimate(name)["value"] for name in expected}
    assert found == pytest.approx(expected, abs=1e-9, rel=0)
    return result


def scored(functions, *arrays, weight):
    return {name: function(*arrays, sample_weight=weight) for name, function in functions.items()}


def test_binary(rows, weight):
    roles = sample("binary", rows)
    target, score = roles.values()
    flipped = {
        "specificity": partial(sk.recall_score, pos_label=0),
        "npv": partial(sk.precision_score, pos_label=0),
    }
    expected = scored(OF_LABELS | BY_CLASS | flipped, target, score >= 0.5, weight=weight)
    expected |= scored(RANKING | OF_PROBABILITIES, target, score, weight=weight)
    expected["actual_to_expected"] = np.divide(*np.average([target, score], 1, weight))
    expected["selection_rate"] = np.average(score >= 0.5, weights=weight)
    agree(roles, expected, weight=weight)


def test_multiclass(rows, weight):
    roles = sample("multiclass", rows)
    target, score = roles["target"], np.column_stack(list(roles["class_scores"].values()))
    label, indicators = np.array(CLASSES)[score.argmax(1)], label_binarize(target, classes=CLASSES)
    expected = scored(OF_LABELS, target, label, weight=weight)
    top = {"top_3_accuracy": partial(sk.top_k_accuracy_score, k=3)}
    expected |= scored(OF_PROBABILITIES | top, target, score, weight=weight)
    for how in ("macro", "weighted", "micro"):
        for functions, arrays in ((BY_CLASS, (target, label)), (RANKING, (indicators, score))):
            averaged = {f"{name}_{how}": partial(f, average=how) for name, f in functions.items()}
            expected |= scored(averaged, *arrays, weight=weight)
    result = agree(roles, expected, weight=weight)

    recalls = [result.estimate("recall", class_=name)["value"] for name in CLASSES]
    assert recalls == pytest.approx(
        sk.recall_score(target, label, average=None, sample_weight=weight)
    )


def test_regression(rows, weight):
    roles = sample("regression", rows)
    target, prediction = roles.values()
    miss = prediction - target
    expected = scored(OF_NUMBERS, target, prediction, weight=weight) | {
        "actual_to_expected": np.divide(*np.average([target, prediction], 1, weight)),
        "bias": np.average(miss, weights=weight),
        "wape": np.average(abs(miss), weights=weight) / np.average(abs(target), weights=weight),
        "within_5pct": np.average(abs(miss / target) <= 0.05, weights=weight),
        "median_se": sk.median_absolute_error(miss**2, 0 * miss, sample_weight=weight),
    }
    agree(roles, expected, weight=weight, quantile=0.8, tweedie_power=1.3)


def test_baselines_are_sklearns_dummies(rows, weight):
    from sklearn.dummy import DummyClassifier, DummyRegressor

    roles, blank = sample("multiclass", rows), np.zeros((rows, 1))
    result, target = fitproof.measure(**roles, weight=weight), roles["target"]
    prior = DummyClassifier(strategy="prior").fit(blank, target, sample_weight=weight)
    assert result.estimate("accuracy", "majority class")["value"] == pytest.approx(
        prior.score(blank, target, sample_weight=weight)
    )
    assert result.estimate("log_loss", "constant probability")["value"] == pytest.approx(
        sk.log_loss(target, prior.predict_proba(blank), sample_weight=weight)
    )
    guessing = result.estimate("accuracy", "random guesser")["value"]
    assert guessing == pytest.approx((prior.class_prior_**2).sum())

    roles = sample("regression", rows)
    result, target = fitproof.measure(**roles, weight=weight), roles["target"]
    for strategy in ("mean", "median"):
        constant = DummyRegressor(strategy=strategy).fit(blank, target, weight).predict(blank)
        expected = sk.mean_absolute_error(target, constant, sample_weight=weight)
        assert result.estimate("mae", strategy)["value"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_a_class_that_does_not_occur_is_left_out_of_averages(rows):
    random = np.random.default_rng(0)
    target, score = random.integers(0, 3, rows), random.dirichlet([3, 3, 3, 2, 1e-6], rows)
    called, names = score.argmax(1), np.array(list("abcde"))
    assert set(called) == {0, 1, 2, 3}
    expected = {
        "f1_macro": sk.f1_score(target, called, average="macro"),
        "balanced_accuracy": sk.balanced_accuracy_score(target, called),
        "roc_auc_macro": np.mean([sk.roc_auc_score(target == c, score[:, c]) for c in range(3)]),
    }
    data = dict(zip("abcde", score.T, strict=True)) | {"y": names[target]}
    result = fitproof.measure(data, target="y", class_scores=list("abcde"), metric=list(expected))
    for name, value in expected.items():
        row = result.estimate(name)
        assert row["low"] < row["value"] == pytest.approx(value)
        assert "left out" in row["note"]
