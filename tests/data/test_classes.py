"""The task, the classes and the positive class."""

import numpy as np
import polars as pl
import pytest

from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.errors import InputError

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(4, 500)


def given(**roles):
    return load(None, Roles(**roles))


@pytest.mark.parametrize(
    "pair",
    [(0, 1), (0.0, 1.0), (False, True), ("no", "yes"), ("N", "Y"), (-1, 1), ("FALSE", "TRUE")],
)
def test_conventional_labels_settle_the_positive_class(pair):
    data = given(target=pair[::-1], score=[0.9, 0.1])
    assert data.target.tolist() == [1, 0]
    assert any("positive class is" in note for note in data.notes)


@pytest.mark.parametrize("pair", [("fraud", "ok"), (1, 2)])
def test_other_labels_need_a_positive_class(pair):
    with pytest.raises(InputError, match="Add --positive"):
        given(target=pair, score=[0.9, 0.1])
    assert given(target=pair, score=[0.9, 0.1], positive=pair[0]).target.tolist() == [1, 0]


@pytest.mark.parametrize("name", ["fraud", "score_fraud", "Fraud Score", "P(fraud)", ".pred_fraud"])
def test_a_score_named_for_a_class_makes_it_positive(name):
    assert given(target=["fraud", "ok"], score={name: [0.9, 0.1]}).task.classes == ("ok", "fraud")


@pytest.mark.parametrize(
    ("target", "names"),
    [
        (["fraud", "ok"], ["not_fraud"]),
        ([1, 2], ["score_1", "score_2"]),
        ([1, 2], ["model_2"]),
        ([0, 1], ["prob_0"]),
    ],
)
def test_a_doubtful_name_settles_nothing(target, names):
    with pytest.raises(InputError, match="Add --positive"):
        given(target=target, score=dict.fromkeys(names, (0.9, 0.1)))


def test_an_inverted_score_is_never_flipped():
    data = given(target=[0, 1], score=[0.9, 0.1])
    assert (data.target.tolist(), data.models[0].score.tolist()) == ([0, 1], [0.9, 0.1])


@pytest.mark.parametrize("labels", [[1.0, 0.0], [True, False], ["TRUE", "false"], ["Yes ", "no"]])
def test_spellings_of_a_label_agree_between_columns(labels):
    assert given(target=[1, 0], prediction=labels).models[0].prediction.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("only", "positive", "code"),
    [(0, None, 0), (1, None, 1), ("No", None, 0), (True, None, 1), ("ok", "bad", 0), ("a", "a", 1)],
)
def test_one_class_alone_is_still_binary(only, positive, code):
    data = given(target=[only] * 2, score=[0.2, 0.7], positive=positive)
    assert (data.task.kind, data.target.tolist()) == ("binary", [code, code])


def test_classes_are_ordered_only_on_request():
    labels = {"target": ["low", "high", "mid"], "prediction": ["low", "mid", "mid"]}
    assert not given(**labels).task.ordered
    data = given(**labels, classes=["low", "mid", "high", "top"])
    assert (data.task.ordered, data.target.tolist()) == (True, [0, 2, 1])


def test_numbered_classes_sort_as_numbers():
    labels = ["c10", "c2", "c1"]
    assert given(target=labels, prediction=labels).task.classes == ("c1", "c2", "c10")


def test_a_predicted_class_that_never_occurs_is_a_class():
    data = given(target=list("abc"), prediction=list("abd"))
    assert data.task.classes == tuple("abcd")
    assert any('"d"' in note for note in data.notes)


def test_two_classes_may_be_treated_alike():
    assert (
        given(target=["a", "b"], prediction=["a", "a"], task="multiclass").task.kind == "multiclass"
    )


@pytest.mark.parametrize(
    ("target", "prediction", "kind"),
    [
        ([0, 1, 1], [0, 0, 1], "binary"),
        ([0, 1, 2], [0, 2, 2], "multiclass"),
        ([10, 20, 30], [10, 30, 30], "multiclass"),
        (np.arange(500) % 10, RANDOM.integers(0, 10, 500), "multiclass"),
        ([1, 2, 3], [1.2, 2.0, 2.9], "regression"),
        ([1.5, 2, 3], [1, 2, 3], "regression"),
        ([100, 200, 300], [110, 190, 310], "regression"),
    ],
)
def test_the_task_follows_from_the_values(target, prediction, kind):
    data = given(target=target, prediction=prediction)
    assert data.task.kind == kind
    assert any(f"The task is {kind}" in note for note in data.notes)


@pytest.mark.parametrize(
    ("target", "prediction"),
    [(COUNTS, abs(COUNTS + RANDOM.integers(-1, 2, 500))), (np.arange(500) % 100,) * 2],
)
def test_whole_numbers_that_could_be_counts_or_classes_stop_the_run(target, prediction):
    with pytest.raises(InputError, match="--task regression or --task multiclass"):
        given(target=target, prediction=prediction)
    for task in ("regression", "multiclass"):
        assert given(target=target, prediction=prediction, task=task).task.kind == task


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"target": [0, 1], "prediction": [0.2, 0.7]}, "as --score"),
        ({"target": [5, 5], "prediction": [5, 5]}, 'always "5".*--task regression'),
        ({"target": [1, 2, 3], "prediction": [2, 3, 4]}, "quantities or the codes"),
        ({"target": [0, 1], "class_scores": [[0.9, 0.1], [1.0]]}, "differ in length"),
        ({"target": ["a", "b"], "prediction": [0.2, 0.7]}, "as --score"),
        ({"target": list("abc"), "prediction": [0, 1, 2]}, "Spell the labels alike"),
        ({"target": [0, 1, 1], "prediction": [0, 1, 2]}, "--task multiclass"),
        ({"target": [0, 1, 2], "score": [0.1, 0.2, 0.3]}, "--score is for two classes"),
        ({"target": [0, 1], "score": [0.1, 0.2], "positive": 2}, 'Choose "0" or "1"'),
        ({"target": [0, 1], "score": [0.1, 0.2], "task": "regression"}, "does not apply"),
        ({"target": list("abc"), "prediction": list("abc"), "threshold": 0.3}, "--threshold"),
        ({"target": list("abc"), "prediction": list("aab"), "classes": list("abd")}, 'holds "c"'),
        ({"target": list("ab"), "prediction": list("ab"), "classes": list("aba")}, "each once"),
        ({"target": ["1.5", "2.5", "oops", "4"], "prediction": [1.1, 2, 3, 4]}, "oops"),
        (
            {"target": range(2001), "prediction": range(2001), "task": "multiclass"},
            "limit is 2,000",
        ),
    ],
)
def test_labels_that_do_not_fit_are_refused(roles, message):
    with pytest.raises(InputError, match=message):
        given(**roles)


def test_codes_hold_every_class():
    for classes in (127, 128, 129, 2000):
        labels = pl.Series([f"c{code}" for code in range(classes)]).reverse()
        data = given(target=labels, prediction=labels)
        assert data.target.tolist() == list(range(classes))[::-1]


@pytest.mark.parametrize("name", ["dead", "Is Dead"])
def test_the_class_that_the_target_is_named_for_is_positive(name):
    target = pl.Series(name, ["alive", "dead"])
    assert given(target=target, score=[0.9, 0.1]).task.classes == ("alive", "dead")
    scored = given(target=target, score=pl.Series("score_alive", [0.9, 0.1]))
    assert scored.task.classes == ("dead", "alive")
