from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import fitproof
from fitproof import testing

RULES = {"age": "not null, 0..120", "region": "north|south|east"}


def features(rows: pl.DataFrame):
    return rows.select(decades=pl.col("age") / 10, north=pl.col("region") == "north")


def features_in_pandas(rows: pd.DataFrame):
    decades = rows["age"].astype("float32") / 10
    return pd.DataFrame({"decades": decades, "north": rows["region"] == "north"})


def predict(rows: pl.DataFrame):
    return expit(rows["age"].to_numpy() / 10 - 4)


@pytest.fixture
def rows(project):
    rows = project.rows(400)
    outcomes = np.random.default_rng(1).random(400) < predict(rows)
    return rows.with_columns(score=predict(rows).round(3), y=outcomes)


def test_sound_serving_passes_even_against_rounded_predictions(project, rows):
    guard = fitproof.Guard(RULES, refuse="region = east and age > 50")
    gates = project.gates(
        rows,
        rule=RULES,
        refuse="region = east and age > 50",
        serve=lambda request: predict(guard(request)),
        training_features=features,
        serving_features=features_in_pandas,
    )
    assert {gate.status for gate in gates.values()} == {"passed"}
    assert "accepts-invalid: region = east and age > 50" in gates


def test_each_way_to_break_a_rule_is_tried(project, rows):
    gates = project.gates(rows, rule=RULES, refuse="age > 60", serve=predict)
    assert gates["accepts-invalid: age"].statement.endswith('"age" is -1.0 or is 132.0.')
    assert 'is missing or is "not a valid value"' in gates["accepts-invalid: region"].statement
    assert gates["accepts-invalid: age > 60"].status == "failed"


def test_serving_that_crashes_fails(project, rows):
    gate = project.gates(rows, serve=lambda request: request["absent"])["serving-fails: raw input"]
    assert gate.status == "failed"
    assert "ColumnNotFoundError" in gate.statement
    paths = {"training_features": features, "serving_features": lambda request: request["absent"]}
    assert project.stops(rows, **paths) == {"serving-mismatch: features": "error"}


@pytest.mark.parametrize(
    ("serve", "way"),
    [
        (lambda rows: rows["age"] - rows["age"].mean(), "one row at a time"),
        (lambda rows: np.random.default_rng().random(len(rows)), "the same input twice"),
    ],
)
def test_answers_must_not_depend_on_the_batch_or_on_chance(rows, serve, way):
    testing.assert_stable(predict, rows)
    with pytest.raises(AssertionError, match=f"Given {way}, serving changes"):
        testing.assert_stable(serve, rows)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda made: made.select("north", "decades"), "The order differs"),
        (lambda made: made.drop("north"), 'does not make "north"'),
        (lambda made: made.with_columns(extra=1), 'makes "extra"'),
        (
            lambda made: made.cast({"decades": pl.String}),
            "a number in training and text in serving",
        ),
        (lambda made: made.to_numpy()[:, :1], "makes 1 feature"),
    ],
)
def test_names_order_and_types_must_be_the_models(project, rows, change, said):
    def serving(request: pl.DataFrame):
        return change(features(request))

    model = LogisticRegression().fit(features(rows), rows["y"])
    gates = project.gates(
        rows, training_features=features, serving_features=serving, served_model=model
    )
    assert said in gates["serving-mismatch: features"].statement


def test_logged_tables_are_matched_by_id(project, rows):
    logged = features(rows).with_columns(rows["id"])
    logged.write_csv("training.csv")
    served = pl.concat([logged.reverse().head(50), logged.slice(7, 1), logged.slice(7, 1)])
    served.with_columns(at=date(2026, 1, 1)).write_parquet("served.parquet")
    paths = {"training_features": "training.csv", "serving_features": "served.parquet"}
    assert project.stops(rows, **paths) == {}
    served[51, "decades"] = None
    served.write_parquet("served.parquet")
    for training in ("training.csv", features):
        gate = project.gates(rows, **paths | {"training_features": training})
        assert gate["serving-skew: features"].statement == (
            f'"decades" differs in 1 of 52 rows: for id s0-7 it is {rows["age"][7] / 10:g} in '
            "training and empty in serving."
        )


def test_a_smoke_test_fails_when_serving_cannot_use_what_training_made(project, rows):
    def fit(train: pl.DataFrame, seed):
        return LogisticRegression().fit(features(train), train["y"])

    def serve(request: pl.DataFrame, model=None):
        return predict(request) if model is None else model.predict(request.select("age"))

    train = project.rows(400, sample=1).with_columns(pl.col("y") == 1)
    stops = project.stops(rows, train=train, fit=fit, serve=serve)
    assert stops == {"serving-fails: smoke test": "failed"}


def test_a_serving_option_that_would_test_nothing_is_refused(rows):
    for lone in ("training_features", "serving_features", "served_model", "fit"):
        with pytest.raises(fitproof.InputError, match="--"):
            fitproof.check(rows, **{lone: features})


@pytest.mark.parametrize("form", [lambda r: r, lambda r: [r, r], lambda r: pd.DataFrame([r])])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"age": -3}, 'at least 0 and at most 120.*"-3"'),
        ({"age": None}, "filled in"),
        ({"age": float("nan")}, "filled in"),
        ({"age": "old"}, "age"),
        ({"region": "west"}, "west"),
        ({"region": "east", "age": 70}, "not trusted where region = east and age > 50"),
    ],
)
def test_the_guard_applies_the_files_rules_to_every_request(project, form, change, said):
    project.write(
        'target = "y"\n[check]\nrefuse = "region = east and age > 50"\n[check.rule]\n'
        'y = "not null"\nage = "not null, unique, 0..120, tolerate 99%"\nregion = "north|east"\n'
    )
    guard, record = fitproof.guard(), {"age": 30, "region": "east"}
    assert guard(request := form(record)) is request
    with pytest.raises(fitproof.Refused, match=said):
        guard(form(record | change))
    with pytest.raises(fitproof.Refused, match='no column "age"'):
        guard(form({"region": "east"}))


def test_the_guard_needs_rules_and_opens_no_file(project, rows):
    with pytest.raises(fitproof.InputError, match="no rules"):
        fitproof.guard()
    rows.write_csv("data.csv")
    for request in ("data.csv", ["data.csv"], ("data.csv",), b"data.csv", "", None, []):
        with pytest.raises(fitproof.Refused):
            fitproof.Guard(RULES)(request)


def test_assertions_read_like_findings(rows):
    roles, guard = {"target": "y", "score": "score"}, fitproof.Guard(RULES)
    leaked = rows.with_columns(paid=pl.col("y"))
    cases = [
        (lambda bar: testing.assert_meets(bar, rows, **roles), "roc_auc >= 0.6", "roc_auc >= 0.9"),
        (lambda rule: testing.assert_keeps_rules(rows, rule), RULES, "age: < 50"),
        (lambda other: testing.assert_no_skew(rows, features, other), features, lambda r: r),
        (
            lambda serve: testing.assert_refuses_invalid(serve, rows, RULES),
            lambda request: predict(guard(request)),
            predict,
        ),
        (
            lambda data: testing.assert_no_findings(fitproof.evaluate(data, **roles), "leakage"),
            rows,
            leaked,
        ),
        (lambda bar: testing.assert_passes(fitproof.check(rows, criteria=bar)), [], "f1 > 0.9"),
    ]
    for assertion, sound, faulty in cases:
        assertion(sound)
        with pytest.raises(AssertionError, match=r"\. \[[a-z-]+\]$"):
            assertion(faulty)


@pytest.mark.parametrize(
    "rule",
    ["not null", "0..10", "> 0.1, < 10", "integer, not null", "number", "text", "boolean", "0|1|a"],
)
def test_a_small_request_is_judged_as_a_large_one_is(rule):
    def passes(guard, request):
        try:
            guard(request)
        except fitproof.Refused:
            return False
        return True

    numbers = [0, 1, -1, 0.1, 0.1000000001, 2.5, 10, 10.0, 11, 2**60, float("inf"), float("nan")]
    for guard in (fitproof.Guard({"x": rule}), fitproof.Guard(refuse="x > 0.1 and x <= 10")):
        for cell in [*numbers, None, True, "a", "b", "5", "", " ", "NA"]:
            for form in (list, pl.DataFrame, pd.DataFrame):
                small, large = (passes(guard, form([{"x": cell}] * rows)) for rows in (1, 20))
                assert small == large, (cell, form)


def test_a_plain_request_builds_no_table(monkeypatch):
    guard, record = (
        fitproof.Guard(RULES, "region = east and age > 50"),
        {"age": 30, "region": "east"},
    )
    monkeypatch.setattr("fitproof.release.guard.read_table", None)
    for request in (record, [record], pl.DataFrame([record]), pd.DataFrame([record])):
        assert guard(request) is request


def test_text_in_place_of_a_number_is_blamed_on_the_input(project, rows):
    with pytest.raises(fitproof.Refused, match='"age" should be a number'):
        fitproof.Guard(RULES)({"age": "old", "region": "east"})
    rule = {"age": "number, 0..120"}
    assert project.stops(rows.with_columns(age=pl.lit("old")), rule=rule) == {
        "rule-broken: age": "failed"
    }


def test_serving_that_gives_other_labels_fails_its_gate(project):
    gates = project.gates(project.rows(300), serve=lambda rows: np.zeros(len(rows)))
    assert 'it gives "0", not "1"' in gates["serving-skew: predictions"].statement
