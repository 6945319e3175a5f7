"""Faults that users of other tools have met, each with its right answer."""

import json

import numpy as np
import pytest

import fitproof
from fitproof import InputError
from tests.samples import codes, sample


def value(result, metric, model=None, **where):
    return result.estimate(metric, model, **where)["value"]


def test_a_segment_that_lacks_a_class_loses_only_the_metrics_that_need_it():
    result = fitproof.measure(
        target=[0, 0, 1, 0], score=[0.2, 0.7, 0.9, 0.1], by={"side": ["a", "a", "b", "b"]}
    )
    auc = result.estimate("roc_auc", slice="side = a")
    assert auc["value"] is None
    assert "no positive rows" in auc["note"]
    assert value(result, "accuracy", slice="side = a") == 0.5


def test_ties_get_half_credit():
    result = fitproof.measure(target=[0, 1, 0, 1], score=[0.2, 0.2, 0.1, 0.9])
    assert value(result, "roc_auc") == 3.5 / 4


def test_a_constant_score_has_the_base_rate_as_average_precision():
    result = fitproof.measure(target=[1] + [0] * 99, score=[0.3] * 100)
    assert value(result, "average_precision") == pytest.approx(0.01)


def test_uniform_scores_have_a_top_k_of_k_over_classes():
    uniform = {name: [0.2] * 5 for name in "abcde"}
    result = fitproof.measure(target=list("abcde"), class_scores=uniform)
    assert value(result, "top_2_accuracy") == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("metric", "target", "prediction", "reason"),
    [
        ("precision", [0, 1, 1], [0, 0, 0], "no row is predicted positive"),
        ("r2", [0.1, 0.1, 0.1], [0.1, 0.1, 0.1], "constant"),
        ("mape", [0.0, 1.5, 2.5], [0.1, 1.4, 2.4], "wape"),
    ],
)
def test_undefined_stays_undefined(metric, target, prediction, reason):
    result = fitproof.evaluate(target=target, prediction=prediction, metric=metric)
    row = result.estimate(metric)
    assert row["value"] is None
    assert reason in row["note"]
    json.loads(result.to_json(), parse_constant=pytest.fail)


def test_r2_keeps_its_digits_beside_a_huge_mean():
    roles = sample("regression")
    shifted = {name: values + np.repeat([0, 1e9], 200) for name, values in roles.items()}
    side = {"side": np.repeat(["a", "b"], 200)}
    plain, far = (fitproof.measure(**r, by=side) for r in (roles, shifted))
    assert value(far, "r2", slice="side = a") == pytest.approx(value(plain, "r2", slice="side = a"))


def test_certain_float32_scores_are_clipped_and_counted():
    result = fitproof.measure(target=[1, 0, 1, 0], score=np.array([0, 1, 1, 0], np.float32))
    assert value(result, "log_loss") == pytest.approx(-np.log(np.finfo(float).eps) / 2)
    (clipped,) = [f for f in result.findings if f.code == "certain-and-wrong"]
    assert clipped.evidence["clipped_rows"] == 2
    assert "certain-and-wrong" not in codes(fitproof.measure(target=[1, 0], score=[1.0, 0.0]))


def test_scores_beyond_probabilities_get_ranking_metrics_only():
    roles = {"target": [0, 1, 0, 1], "score": [-3.0, 2.0, 0.4, 7.0]}
    assert fitproof.measure(**roles).about["metrics"] == ["roc_auc", "average_precision"]
    with pytest.raises(InputError, match="needs probabilities"):
        fitproof.measure(**roles, metric="log_loss")


def test_the_model_is_judged_against_the_majority_not_the_random_guesser():
    target = np.repeat([0, 1], [720, 280])
    prediction = np.where(np.arange(1000) % 3 == 0, 1 - target, target)
    result = fitproof.evaluate(target=target, prediction=prediction, metric="accuracy")
    assert value(result, "accuracy", "random guesser") == pytest.approx(0.72**2 + 0.28**2)
    assert result.about["best_baselines"]["accuracy"] == "majority class"
    assert "below-baseline" in codes(result, "error")
    assert "unbalanced-classes" in codes(result, "warning")


def test_a_model_named_like_a_baseline_is_not_taken_for_it():
    target, prediction = sample("regression").values()
    result = fitproof.evaluate(target=target, prediction={"median": prediction})
    assert value(result, "mae", "median") < 1 < value(result, "mae", "median (built in)")


def test_the_same_input_gives_the_same_output():
    first, second = (fitproof.evaluate(**sample("binary", 5_000)).to_json() for _ in range(2))
    assert first == second
