"""Scores, class scores and thresholds."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fitproof.data.encoding.predictions import model_from
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.errors import InputError
from fitproof.tasks.classification.task import Binary, Multiclass
from fitproof.tasks.regression.task import Regression

PETS = ["cat", "dog", "guinea pig"]
MATRIX = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.3, 0.5]])
SHUFFLED = {PETS[at]: MATRIX[:, at] for at in (2, 0, 1)}


def model(**roles):
    return load(None, Roles(**roles)).models[0]


@pytest.mark.parametrize("pattern", ["{}", "score_{}", "P({})", "{}_proba", "old.{}"])
def test_class_scores_are_matched_by_name(pattern):
    columns = {pattern.format(pet.replace(" ", "_")): values for pet, values in SHUFFLED.items()}
    frame = pl.DataFrame({"pet": PETS, **columns})
    for class_scores in (",".join(columns), [",".join(columns)], list(columns)):
        data = load(frame, Roles(target="pet", class_scores=class_scores))
        assert np.array_equal(data.models[0].score, MATRIX)
        assert data.models[0].prediction.tolist() == [0, 1, 2]


def test_classes_that_differ_by_a_sign_stay_apart():
    grades = ["A", "A+", "A-"]
    scores = {f"p_{grade}": column for grade, column in zip(grades, np.eye(3), strict=True)}
    assert model(target=grades, class_scores=scores).prediction.tolist() == [0, 1, 2]


@pytest.mark.parametrize("wrap", [dict, pd.DataFrame, pl.DataFrame])
def test_class_scores_as_values(wrap):
    assert np.array_equal(model(target=PETS, class_scores=wrap(SHUFFLED)).score, MATRIX)


@pytest.mark.parametrize("matrix", [MATRIX, MATRIX.tolist()])
def test_a_matrix_is_never_matched_by_position(matrix):
    for target in (PETS, [1, 2, 3]):
        with pytest.raises(InputError, match="classes= names the columns"):
            model(target=target, class_scores=matrix)
    assert np.array_equal(model(target=[0, 1, 2], class_scores=matrix).score, MATRIX)
    data = load(None, Roles(target=PETS, class_scores=matrix, classes=PETS))
    assert np.array_equal(data.models[0].score, MATRIX)
    assert not data.task.ordered


def test_class_scores_of_several_models():
    columns = {f"{name}_{pet}": v for name in ("new", "old") for pet, v in SHUFFLED.items()}
    frame, sets = pl.DataFrame({"pet": PETS, **columns}), [list(columns)[:3], list(columns)[3:]]
    for given in (sets, [",".join(names) for names in sets], {"new": SHUFFLED, "old": SHUFFLED}):
        data = load(frame, Roles(target="pet", class_scores=given))
        assert [m.name for m in data.models] == ["new", "old"]
        assert np.array_equal(data.models[1].score, MATRIX)
    data = load(None, Roles(target=[0, 1, 2], class_scores=[MATRIX, MATRIX[::-1]]))
    assert np.array_equal(data.models[1].score, MATRIX[::-1])


def test_a_scored_class_need_not_occur():
    data = load(None, Roles(target=["cat", "dog", "dog"], class_scores=SHUFFLED))
    assert data.task == Multiclass(tuple(PETS))


def test_two_class_scores_give_the_positive_one():
    scores = {"fraud": [0.8, 0.3], "ok": [0.2, 0.7]}
    found = model(target=["fraud", "ok"], class_scores=scores, positive="fraud")
    assert found.score.tolist() == [0.8, 0.3]


def test_rounding_is_accepted_and_nothing_is_rescaled():
    thirds = np.full((3, 3), 0.33)
    assert np.array_equal(model(target=[0, 1, 2], class_scores=thirds).score, thirds)
    with pytest.raises(InputError, match=r"sum to 0.9 at .*\d"):
        model(target=[0, 1, 2], class_scores=np.full((3, 3), 0.3))


def test_logits_of_classes_are_a_ranking():
    found = model(target=[0, 1, 2], class_scores=np.log(MATRIX))
    assert (found.probabilistic, found.prediction.tolist()) == (False, [0, 1, 2])


def test_float32_is_widened():
    found = model(target=[0, 1], score=np.array([0, 1.0000001], np.float32))
    assert (found.score.dtype, found.score.tolist()) == (np.float64, [0, 1])
    assert found.probabilistic


@pytest.mark.parametrize(
    ("score", "threshold", "used", "ranking_only"),
    [([-2, 1, 3], None, 0, True), ([300, 600, 800], None, 600, True), ([3, 6, 8], 4, 4, False)],
)
def test_scores_outside_0_to_1_are_a_ranking(score, threshold, used, ranking_only):
    data = load(None, Roles(target=[0, 1, 1], score=score, threshold=threshold))
    found = data.models[0]
    assert (found.probabilistic, found.threshold, found.ranking_only) == (False, used, ranking_only)
    assert found.prediction.tolist() == [0, 1, 1]
    assert any("not as probabilities" in note for note in data.notes)


def test_a_threshold_must_be_on_the_scale_of_the_scores():
    with pytest.raises(InputError, match="from 0 to 1"):
        model(target=[0, 1], score=[0.2, 0.7], threshold=50)


def test_what_a_model_returns_is_validated_alike():
    task = Multiclass(tuple(PETS))
    found, _ = model_from("forest", task, class_scores=SHUFFLED, prediction=PETS[::-1])
    assert np.array_equal(found.score, MATRIX)
    assert found.prediction.tolist() == [2, 1, 0]
    with pytest.raises(InputError, match='holds "fish"'):
        model_from("forest", task, prediction=["cat", "fish"])
    with pytest.raises(InputError, match="must predict every row"):
        model_from("line", Regression(), prediction=np.array([1, np.nan]))
    found, _ = model_from("svm", Binary(("0", "1")), score=[0.2, 0.4], threshold=0.3)
    assert found.prediction.tolist() == [0, 1]
