"""Roles that were not given."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import fitproof
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.errors import InputError

Y, P, AGE = [0, 1, 1, 0], [0.1, 0.9, 0.5, 0.6], [30, 41, 52, 41]
DAYS = [date(2013, 4, day) for day in (1, 2, 3, 20)]


def loaded(columns, **roles):
    return load(pl.DataFrame(columns), Roles(**roles))


@pytest.mark.parametrize("target", ["target", "Label", "y", "y_true", "Ground Truth"])
@pytest.mark.parametrize("score", ["score", "y_proba", "score_v2", "predictedProbability", "pred"])
def test_conventional_names_are_inferred_and_printed(target, score):
    data = loaded({"age": AGE, target: Y, score: P})
    assert data.columns == {"target": target}
    assert data.models[0].score.tolist() == P
    assert f'Inferred score="{score}".' in data.notes
    assert data.features.columns == ["age"]


def test_a_coordinate_called_y_yields_to_a_target():
    data = loaded({"y": AGE, "target": P, "y_hat": P})
    assert (data.task.kind, data.features.columns) == ("regression", ["y"])


def test_a_score_and_its_labels_are_one_model():
    columns = {"target": Y, "score": P, "prediction": [0, 0, 0, 1]}
    assert loaded(columns).models[0].prediction.tolist() == [0, 0, 0, 1]
    assert loaded(columns, threshold=0.8).models[0].prediction.tolist() == [0, 1, 0, 0]


def test_class_scores_are_found_with_a_class_that_never_occurs():
    scores = {"p_c": [0.2] * 4, "p_a": [0.1] * 4, "p_d": [0.3] * 4, "p_b": [0.4] * 4}
    data = loaded({"label": list("abca"), **scores})
    assert data.models[0].score[0].tolist() == [0.1, 0.4, 0.2, 0.3]


def test_the_baseline_leaves_one_candidate():
    data = loaded({"label": Y, "score_new": P, "score_old": P}, baseline="score_old")
    assert data.models[0].name == "score_new"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"late": Y, "score": P}, "Add --target"),
        ({"label": Y, "outcome": Y, "score": P}, "--target label or --target outcome"),
        ({"y": Y, "score_a": P, "score_b": P}, "--score score_a or --score score_b"),
        ({"y": Y, "score_0": P, "score_1": P}, "--score score_0 or --score score_1"),
        ({"y": Y, "score_a": P, "pred_b": Y}, "--score score_a or --prediction pred_b"),
        ({"y": Y, "credit_score": AGE, "rain_probability": P}, "No predictions.*--model"),
    ],
)
def test_two_readings_or_none_stop_the_run(columns, message):
    with pytest.raises(InputError, match=message):
        loaded(columns)


def test_other_models_predictions_are_not_features():
    others = dict.fromkeys(["score_old", "xgb_proba", "pred_rule", "old_score"], P)
    data = loaded({"y": Y, "new_score": P, "credit_score": AGE, **others}, score="new_score")
    assert data.features.columns == ["credit_score"]
    assert any("score_old" in note for note in data.notes)


def test_weights_and_units_are_never_inferred():
    data = loaded({"y": Y, "score": P, "weight": AGE, "user_id": AGE, "id": [4, 3, 2, 1]})
    assert data.columns == {"target": "y", "id": "id"}
    assert data.features.columns == ["weight", "user_id"]


@pytest.mark.parametrize("features", [True, False])
def test_a_lone_column_of_dates_is_the_time(features, tmp_path):
    frame = pl.DataFrame({"y": Y, "score": P, "flown": DAYS, "birth_date": DAYS, "time": AGE})
    frame.write_csv(tmp_path / "a.csv")
    for source in (frame, tmp_path / "a.csv"):
        data = load(source, Roles(), features=features)
        assert data.time.astype("datetime64[D]").tolist() == DAYS


def test_among_several_the_one_called_date_is_the_time():
    assert loaded({"y": Y, "score": P, "joined": DAYS, "date": DAYS}).columns["time"] == "date"


@pytest.mark.parametrize(
    "dates",
    [[*DAYS[:3], None], ["03/04/2026"] * 4, ["2026-01-02", "2026-01-03", "soon", "2026-01-04"]],
)
def test_a_faulty_time_column_stops_only_a_run_that_needs_it(dates):
    columns = {"y": Y, "score": P, "date": dates}
    result = fitproof.measure(columns)
    assert result.estimate("roc_auc")["value"] == 0.75
    assert any("intervals do not allow for dependence along it" in note for note in result.notes)
    for needing in ({"time": "date"}, {"every": "day"}):
        with pytest.raises(InputError, match='Column "date"'):
            loaded(columns, **needing)
    train = load(columns, Roles(), like=loaded(columns | {"date": DAYS}), predictions="optional")
    assert (len(train), train.time) == (4, None)


def test_the_likeliest_of_several_dates_is_taken_and_the_others_are_named():
    joined = [date(year, 1, 1) for year in (2009, 2001, 2012, 2005)]
    columns = {"y": Y, "score": P, "exported": DAYS[:1] * 4, "joined": joined}
    for ordered in (DAYS, [DAYS[at] for at in (2, 0, 3, 1)]):
        data = loaded(columns | {"ordered": ordered})
        assert data.columns["time"] == "ordered"
        assert any('not along "joined" or "exported"' in note for note in data.notes)
    with pytest.raises(InputError, match="More than one column could be the time"):
        loaded(columns, every="day")


def test_several_ids_or_periods_stop_nothing():
    keys = dict.fromkeys(["id", "uuid", "period", "Period"], (1, 2, 3, 4))
    assert loaded({"y": Y, "score": P, **keys}).columns == {"target": "y"}


def test_a_mostly_empty_column_of_dates_is_a_feature():
    data = loaded({"y": Y, "score": P, "cancelled": [DAYS[0], None, None, None]})
    assert (data.time, data.features.columns) == (None, ["cancelled"])
    assert any("mostly empty" in note for note in data.notes)


def test_a_count_with_very_many_values_is_regression():
    prices = np.arange(150_000) * 3
    assert loaded({"target": prices, "prediction": prices + 0.5}).task.kind == "regression"


def test_a_late_word_among_very_many_numbers_is_named():
    outcomes = [*(f"{number}.5" for number in range(150_000)), "oops"]
    with pytest.raises(InputError, match="oops"):
        loaded({"target": outcomes, "prediction": np.arange(150_001) / 2})


def test_unix_timestamps_are_instants_and_steps_stay_numbers():
    seconds = [1_364_774_400 + day * 86_400 for day in (0, 1, 2, 19)]
    columns = {"y": Y, "score": P, "timestamp": seconds, "step": [1, 2, 3, 4]}
    assert loaded(columns).time.astype("datetime64[D]").tolist() == DAYS
    assert loaded(columns, time="step").time.tolist() == [1, 2, 3, 4]


def test_a_column_of_rounded_ids_is_not_taken_as_the_id():
    data = {"target": [0, 1, 1], "score": [0.1, 0.9, 0.6], "order_id": [1e18, 2e18, 3e18]}
    assert "id" not in load(data, Roles()).columns


def test_a_likely_weight_is_pointed_out_and_never_assumed():
    rows = np.arange(100)
    columns = {"y": rows % 2, "score": rows / 100, "weight": rows + 1, "caseid": rows // 2}
    data = loaded(columns)
    assert data.weight is None
    said = " ".join(data.notes)
    assert 'add weight="weight"' in said
    assert "add " not in " ".join(loaded(columns | {"caseid": rows}, weight="weight").notes)


def test_class_scores_as_a_pattern_which_is_also_what_is_suggested():
    scores = np.eye(4) * 0.6 + 0.1
    columns = {"y": list("abcd")}
    for model in ("new", "old"):
        columns |= {f"p_{model}_{name}": own for name, own in zip("abcd", scores, strict=True)}
    with pytest.raises(InputError, match=r'"p_new_\*" or --class-scores "p_old_\*"'):
        loaded(columns)
    data = loaded(columns, class_scores="p_new_*", baseline="p_old_*")
    np.testing.assert_array_equal(data.models[0].score, scores)
    np.testing.assert_array_equal(data.baselines[0].score, scores)


@pytest.mark.parametrize(
    ("dtype", "far"),
    [(pl.Date, 2**31 - 1), (pl.Date, -(2**30)), (pl.Datetime("ms", "Asia/Tokyo"), 2**62)],
)
def test_a_date_millions_of_years_away_is_text(dtype, far):
    columns = {"y": Y, "score": P, "date": pl.Series([1, far, 2, 3]).cast(dtype)}
    assert fitproof.evaluate(columns, by="date").estimate("roc_auc")["value"] == 0.75
    with pytest.raises(InputError, match="at row 2, which is not a date"):
        loaded(columns, time="date")
