"""Loading as a whole: the forms a role may take, rows left out, and second data sets."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.errors import InputError

Y, P, Q = [0, 1, 1, 0], [0.1, 0.9, 0.5, 0.6], [0.2, 0.3, 0.8, 0.1]
FRAME = pl.DataFrame({"late": Y, "new": P, "old": Q, "age": [30, 40, 50, 60], "city": list("abab")})


def names(dataset):
    return [model.name for model in dataset.models]


@pytest.mark.parametrize("wrap", [list, tuple, np.array, pd.Series, pl.Series])
def test_roles_may_be_values(wrap):
    data = load(None, Roles(target=wrap(Y), score=wrap(P), by=wrap(list("abab"))))
    assert data.target.tolist() == Y
    assert data.target.itemsize == 1
    assert data.models[0].score.tolist() == P
    assert data.models[0].prediction.tolist() == [0, 1, 1, 1]
    assert data.segments["by"].labels == ("a", "b")


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        (["new", "old"], ["new", "old"]),
        ({"a": P, "b": "old"}, ["a", "b"]),
        ([np.array(P), np.array(Q)], ["model_1", "model_2"]),
        ([P, Q], ["model_1", "model_2"]),
        ([FRAME["new"], pd.Series(Q, name="mine")], ["new", "mine"]),
        (FRAME.select("new", "old"), ["new", "old"]),
    ],
)
def test_several_models(score, expected):
    data = load(FRAME, Roles(target="late", score=score))
    assert names(data) == expected
    assert [model.score.tolist() for model in data.models] == [P, Q]


def test_labels_given_with_scores_belong_to_the_same_model():
    roles = Roles(target=Y, score={"a": P, "b": Q}, prediction={"b": [1] * 4, "a": [0] * 4})
    a, b = load(None, roles).models
    assert (a.name, a.prediction.sum(), a.threshold, b.prediction.sum()) == ("a", 0, None, 4)


def test_a_derived_series_does_not_overwrite_a_column_in_use():
    roles = Roles(target="late", score=1 - FRAME["old"], baseline="old", by=FRAME["age"] > 45)
    data = load(FRAME, roles)
    assert data.baselines[0].score.tolist() == Q
    assert data.models[0].score == pytest.approx(1 - np.array(Q))
    assert data.features["age"].to_list() == [30, 40, 50, 60]


@pytest.mark.parametrize("target", [FRAME["late"], FRAME["late"] == 1, np.array(Y), Y])
def test_the_column_that_outcomes_came_from_is_no_feature(target):
    assert "late" not in load(FRAME, Roles(target=target, score="new")).features.columns


@pytest.mark.parametrize(
    ("source", "roles", "message"),
    [
        (None, {}, "There is no data"),
        (None, {"target": "late"}, "no data was given"),
        (None, {"target": Y, "score": P[:3]}, "3 values, but the data has 4 rows"),
        (None, {"target": [], "score": np.empty(0)}, "no rows"),
        (None, {"target": Y, "score": np.ones((4, 2))}, "class_scores="),
        (None, {"target": Y, "score": P, "weight": 2.5}, "Give a column's name or values"),
        (FRAME, {"target": "lat", "score": "new"}, 'Did you mean "late"'),
        (FRAME, {"target": "late", "score": ["new", "old"], "prediction": "late"}, "paired"),
        (FRAME, {"target": "late", "score": "new", "features": ["late"]}, "includes the target"),
        (FRAME, {"target": "late", "score": "new", "every": "day"}, "Add --time"),
    ],
)
def test_bad_usage_is_explained(source, roles, message):
    with pytest.raises(InputError, match=message):
        load(source, Roles(**roles))


@pytest.mark.parametrize("role", ["target", "score", "baseline", "weight", "unit", "id", "period"])
def test_empty_cells_are_refused_or_counted(role):
    values = {"target": Y, "score": P, "baseline": Q}
    values[role] = [None if at == 1 else v for at, v in enumerate(values.get(role, [1, 2, 3, 4]))]
    with pytest.raises(InputError, match=r"1 empty cell \(first at .*--drop-missing"):
        load(None, Roles(**values))
    data = load(None, Roles(**values, drop_missing=True))
    assert data.row_counts == {"read": 4, "used": 3, "missing": 1}
    assert data.position.tolist() == [0, 2, 3]
    assert data.models[0].score.tolist() == [0.1, 0.5, 0.6]


def test_everything_stays_aligned_when_rows_leave_for_several_reasons():
    frame = FRAME.with_columns(w=pl.Series([0, 1, 2, 3]), new=pl.Series([None, 0.9, None, 0.6]))
    roles = Roles(target="late", score="new", weight="w", by="city", id="age", drop_missing=True)
    data = load(frame, roles)
    assert data.left_out == {"zero_weight": 1, "missing": 1}
    assert data.weight.tolist() == [1, 3]
    assert data.ids.to_list() == ["40", "60"]
    assert data.features["old"].to_list() == [0.3, 0.1]
    assert data.segments["city"].labels == ("b",)


def test_a_row_of_weight_zero_is_a_deleted_row():
    roles = Roles(target=[0, 1, 7], score=[0.2, 0.8, 55], weight=[1, 2, 0])
    data = load(None, roles)
    assert data.task.classes == ("0", "1")
    assert data.models[0].probabilistic


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"weight": [1, -2, 1, 1]}, "holds -2 at .* cannot be negative"),
        ({"weight": [0, 0, 0, 0]}, "No rows are left"),
        ({"weight": [1, np.inf, 1, 1]}, "holds inf"),
        ({"count": [1, 1.5, 1, 1]}, "whole number"),
        ({"baseline": [0.1, -np.inf, 0.2, 0.3], "drop_missing": True}, "holds -inf"),
    ],
)
def test_impossible_numbers_are_refused(roles, message):
    with pytest.raises(InputError, match=message):
        load(None, Roles(target=Y, score=P, **roles))


def test_counts_and_weights_multiply():
    data = load(None, Roles(target=Y, score=P, weight=[1, 2, 3, 4], count=[2, 2, 0, 1]))
    assert data.mass.tolist() == [2, 4, 4]
    assert data.left_out == {"zero_count": 1}


def test_features_are_the_columns_without_a_role():
    roles = {"target": "late", "score": "new", "unit": "age", "by": "city"}
    assert load(FRAME, Roles(**roles)).features.columns == ["old", "city"]
    assert load(FRAME, Roles(**roles, ignore=["old"])).features.columns == ["city"]
    assert load(FRAME, Roles(**roles, features=["age"])).features.columns == ["age"]
    assert load(FRAME, Roles(**roles), features=False).features.width == 0


def test_predictions_may_be_unwanted():
    data = load(FRAME, Roles(target="late", score="new"), predictions="none")
    assert (data.models, data.features.columns) == ((), ["old", "age", "city"])
    assert load(FRAME, Roles(target="late"), predictions="optional").models == ()


def test_a_second_data_set_follows_the_first():
    roles = Roles(target="late", score="new", positive=0, by="city")
    first = load(FRAME, roles)
    later = FRAME.drop("late", "old").rename({"age": "AGE"}).with_columns(extra=1)
    second = load(later, roles, like=first, unlabelled=True)
    assert second.task == first.task
    assert not second.labelled.any()
    assert second.features.columns == ["age", "city"]
    partly = load(
        later.with_columns(late=pl.Series([0, None, 0, 0])), roles, like=first, unlabelled=True
    )
    assert partly.target.tolist() == [1, -1, 1, 1]
    with pytest.raises(InputError, match="late"):
        load(later, roles, like=first)
    with pytest.raises(InputError, match="new"):
        load(FRAME.drop("new"), roles, like=first)
    assert load(FRAME.drop("new"), roles, like=first, predictions="optional").models == ()


def test_regression_outcomes_may_be_absent():
    roles = Roles(target="old", prediction="new")
    second = load(FRAME.drop("old"), roles, like=load(FRAME, roles), unlabelled=True)
    assert np.isnan(second.target).all()


def test_a_second_data_set_keeps_the_scale_of_the_scores():
    roles = Roles(target="late", score="new")
    scaled = FRAME.with_columns(pl.col("new") * 100)
    with pytest.raises(InputError, match="held probabilities before"):
        load(scaled, roles, like=load(FRAME, roles))
    ranked = load(FRAME, roles, like=load(scaled, roles)).models[0]
    assert (ranked.probabilistic, ranked.threshold) == (False, pytest.approx(55))


def test_training_rows_of_a_class_that_the_test_set_lacks_are_counted():
    first = load(pl.DataFrame({"label": list("abc"), "pred": list("abb")}), Roles())
    train = pl.DataFrame({"label": list("cbad")})
    data = load(train, Roles(), like=first, predictions="optional")
    assert (data.target.tolist(), data.left_out) == ([2, 1, 0], {"new_class": 1})
    with pytest.raises(InputError, match='holds "d"'):
        load(train, Roles(), like=first, predictions="optional", unlabelled=True)


@pytest.mark.parametrize(
    ("role", "values", "column"),
    [
        ("target", np.array(Y, bool), "late"),
        ("score", np.array(P, np.float32), "new"),
        ("baseline", np.array(Q), "old"),
        ("weight", np.array([30.0, 40, 50, 60]), "age"),
        ("unit", np.array(list("abab")), "city"),
    ],
)
def test_an_array_taken_from_a_column_does_not_leave_it_a_feature(role, values, column):
    named = {"target": "late", "score": "new"}
    given, expected = (load(FRAME, Roles(**named | {role: how})) for how in (values, column))
    assert given.features.columns == expected.features.columns
    assert any(f'Left "{column}" out of the features' in note for note in given.notes)
