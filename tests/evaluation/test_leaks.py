import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import fitproof
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.evaluation.leaks import find_leaks
from tests.planted import TASKS, clean, honest, leaks


def found(frame, unlabelled=False, **roles):
    roles = roles or {"target": "y"}
    return find_leaks(load(frame, Roles(**roles), predictions="none", unlabelled=unlabelled))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("rows", "clustered"), [(500, False), (3000, True), (70_000, False)])
def test_each_leak_is_found_and_no_honest_predictor(task, rows, clustered):
    random = np.random.default_rng(rows)
    frame, roles = clean(task, rows, random, clustered)
    planted = leaks(task, frame, random)
    strong = {f"honest {name}": x for name, x in honest(task, frame, random).items()}
    result = found(frame.with_columns(**planted, **strong).sort("a"), **roles)
    assert set(result) == set(planted)
    possible = {name for name, leak in result.items() if not leak.certain}
    assert possible == ({"band"} if task == "multiclass" else set())  # one class of three
    assert [result[name].form for name in ("copy", "missing")] == ["copy", "missing"]


@pytest.mark.parametrize("task", TASKS)
def test_a_file_sorted_by_its_target_hides_no_leak_and_invents_none(task):
    random = np.random.default_rng(1)
    frame, roles = clean(task, 2000, random)
    planted = leaks(task, frame, random)
    frame = frame.with_columns(**planted).sort("y").with_row_index()
    assert set(planted) - {"noisy copy", "rank"} <= set(found(frame, **roles)) <= set(planted)


def test_rare_positives_and_rows_without_an_outcome():
    random = np.random.default_rng(2)
    risk = random.normal(size=50_000)
    y = np.where(random.random(50_000) < 0.3, np.nan, risk > 3)
    refund = pl.Series([f"r{n}" if x > 3 else None for n, x in enumerate(risk)])
    columns = {"risk": risk, "refund": refund, "near": risk + random.normal(size=50_000)}
    assert set(found(pl.DataFrame(columns | {"y": y}), unlabelled=True)) == {"risk", "refund"}


def test_a_category_with_many_levels():
    random = np.random.default_rng(3)
    level = random.integers(0, 1000, 20_000)
    frame = pl.DataFrame({"text": pl.Series(level).cast(pl.String) + "x", "number": level})
    assert set(found(frame.with_columns(y=random.integers(0, 2, 1000)[level]))) == {
        "text",
        "number",
    }
    assert "text" in found(frame.with_columns(y=random.normal(size=1000)[level]))


@pytest.mark.parametrize("numeric", [False, True])
def test_what_is_constant_within_a_unit_does_not_give_its_outcome_away(numeric):
    random = np.random.default_rng(4)
    for units in (12, 40, 200):
        user = random.integers(0, units, 4000)
        y = random.normal(size=units) if numeric else np.arange(units) % 2
        columns = {f"x{n}": random.normal(size=units)[user] for n in range(10)}
        frame = pl.DataFrame(columns | {"user": user, "y": y[user]})
        assert not found(frame, target="y", unit="user")
        assert units < 20 or not found(frame.drop("user"))


def test_the_past_of_a_smooth_series_is_honest_and_its_present_is_not():
    y = pl.Series(np.random.default_rng(5).normal(size=20_000).cumsum())
    frame = pl.DataFrame(
        {"y": y, "lag": y.shift(), "mean": y.shift().rolling_mean(3), "now": 2 * y}
    )
    assert set(found(frame)) == {"now"}
    shuffled = frame.with_row_index("t").sample(fraction=1, shuffle=True, seed=0)
    assert set(found(shuffled, target="y", time="t")) == {"now"}
    assert set(found(shuffled.drop("t", "mean"))) == {"now"}


def test_clusters_far_apart_are_honest():
    random = np.random.default_rng(6)
    for rows in (300, 5000):
        kind, noise = random.random(rows) < 0.3, random.normal(size=rows)
        for y in (10 * kind + noise, np.exp(7 * kind + noise)):
            assert not found(pl.DataFrame({"kind": kind, "y": y}))


def test_an_easy_task_is_no_certain_leak_and_keeps_its_features():
    random = np.random.default_rng(9)
    y = random.random(2000) < 0.4
    columns = {
        "length": 9 * y + random.normal(size=2000),
        "width": 5 * y + random.normal(size=2000),
    }
    frame = pl.DataFrame(columns | {"y": y, "refund": y * random.lognormal(4, 1, 2000)})
    assert {name: leak.certain for name, leak in found(frame).items()} == {
        "length": False,
        "width": False,
        "refund": True,
    }
    result = fitproof.crossval(frame, target="y", model=GaussianNB())
    said = {tuple(f.columns): f.severity for f in result.findings if f.code == "leakage"}
    assert said == {("length", "width"): "warning", ("refund",): "warning"}
    assert result.estimate("roc_auc", model="GaussianNB")["value"] > 0.99


def test_a_flag_for_each_class_is_certain_and_a_trait_of_one_in_many_is_a_remark():
    random = np.random.default_rng(10)
    y = random.integers(0, 8, 1000)
    frame = pl.DataFrame({f"is_{code}": y == code for code in range(7)} | {"y": y})
    roles = {"target": "y", "task": "multiclass"}
    assert [leak.certain for leak in found(frame, **roles).values()] == [True] * 7
    guess = np.where(random.random(1000) < 0.1, 7, y)
    result = fitproof.evaluate(frame.select("y", "is_0"), **roles, prediction=guess)
    assert [f.severity for f in result.findings if f.code == "leakage"] == ["info"]


def test_two_series_that_only_grow_are_no_certain_leak():
    random = np.random.default_rng(11)
    gdp, people = random.normal(1, 1, (2, 200)).cumsum(1) + 100
    leaks = found(pl.DataFrame({"y": gdp, "people": people, "log": np.log(gdp)}))
    assert {name: leak.certain for name, leak in leaks.items()} == {"people": False, "log": True}


def test_a_flag_for_an_outcome_above_zero_may_be_a_leak():
    random = np.random.default_rng(12)
    bought = random.random(1000) < 0.3
    leaks = found(pl.DataFrame({"y": bought * random.lognormal(3, 1, 1000), "bought": bought}))
    assert not leaks["bought"].certain


def test_a_noisy_leak_stands_far_above_the_other_columns():
    random = np.random.default_rng(13)
    frame, roles = clean("binary", 5000, random)
    frame = frame.with_columns(y=pl.col("p") > 0.9)
    wrong = random.random(5000) < np.where(frame["y"], 0.06, 0.002)
    grade = np.where(frame["y"].to_numpy() ^ wrong, 4, random.integers(0, 4, 5000))
    leak = found(frame.with_columns(grade=grade), **roles)["grade"]
    assert (leak.form, leak.certain) == ("dominant", False)


@pytest.mark.parametrize("rows", [100, 500, 5000])
def test_a_lone_strong_predictor_does_not_stand_out(rows):
    random, alarms = np.random.default_rng(rows), 0
    for share in (0.5, 0.2, 0.05) * 10:
        y = random.random(rows) < share
        columns = {f"x{n}": random.normal(size=rows) for n in range(5)}
        alarms += len(
            found(pl.DataFrame(columns | {"y": y, "x": 3 * y + random.normal(size=rows)}))
        )
    assert alarms <= 1  # of 30, at an AUC of 0.98


def test_a_model_is_accused_only_of_the_columns_that_it_reads():
    random = np.random.default_rng(14)
    x = random.normal(size=1000)
    y = x + random.normal(size=1000) / 8 > 0
    frame = pl.DataFrame({"x": x, "copy": y * 1.0, "same": 1, "y": y})
    for inputs, said in ((["x"], {"info"}), (["x", "copy"], {"error"})):
        model = LogisticRegression().fit(frame.select(inputs), y)
        result = fitproof.evaluate(frame, target="y", model=model, train=frame[:500].sample(500))
        assert {f.severity for f in result.findings if f.columns == ["copy"]} == said
        assert "constant-column" not in [f.code for f in result.findings]
        assert set(result.details["linear_weights"]["term"]) == set(inputs)
        assert any("about as good as a linear" in line for line in result.verdict.sentences)


def test_small_samples_of_a_strong_predictor_are_seldom_called_leaks():
    random, alarms = np.random.default_rng(7), 0
    for rows, share in [(40, 0.5), (100, 0.5), (500, 0.02)] * 10:
        y = random.permutation(rows) < share * rows
        columns = {f"x{n}": 3 * y + random.normal(size=rows) for n in range(20)}
        alarms += len(found(pl.DataFrame(columns | {"y": y})))
    assert alarms <= 3  # of 600


@pytest.mark.parametrize("task", TASKS)
def test_the_finding_says_whether_the_model_uses_the_leak(task):
    random = np.random.default_rng(8)
    frame, roles = clean(task, 2000, random)
    frame = frame.with_columns(**leaks(task, frame, random))
    noise = random.normal(size=2000) / 10
    if task == "multiclass":
        using = {f"p_{c}": (pl.col("y") == c) * 0.97 + 0.01 for c in "ABC"}
    else:
        y = frame["y"].to_numpy()
        using = {"p": y + noise if task == "regression" else expit(8 * y - 4 + noise)}
    for outputs, severity in (({}, "warning"), (using, "error")):
        result = fitproof.evaluate(frame.with_columns(**outputs), **roles)
        severities = {f.columns[0]: f.severity for f in result.findings if f.code == "leakage"}
        severities.pop("partly missing", None)
        if task == "multiclass":
            assert severities.pop("band") == "warning"
        assert set(severities.values()) == {severity}
    assert result.verdict.tone == "bad"


@pytest.mark.parametrize("rows", [40, 300, 5000])
@pytest.mark.parametrize("growth", [1.0, 1.03])
def test_last_years_value_is_no_certain_leak_and_this_years_in_other_units_is(rows, growth):
    random = np.random.default_rng(rows)
    before = random.lognormal(10, 1.5, rows)
    y = before * random.normal(growth, 0.02, rows)
    leaks = found(pl.DataFrame({"y": y, "before": before, "in euros": 0.9 * y}))
    assert [name for name, leak in leaks.items() if leak.certain] == ["in euros"]


@pytest.mark.parametrize("name", ["x", "predicted_churn", "score_old"])
def test_no_name_clears_a_leak(name):
    frame, roles = clean("binary", 1000, random := np.random.default_rng(0))
    leaky = frame.with_columns((pl.col("y") + pl.Series(random.random(1000) / 9)).alias(name))
    honest = frame.with_columns((pl.col("p") ** 2).alias(name))
    for data, expected in ((leaky, [[name]]), (honest, [])):
        findings = fitproof.evaluate(data, **roles).findings
        assert [
            f.columns for f in findings if f.code == "leakage" and f.severity != "info"
        ] == expected
