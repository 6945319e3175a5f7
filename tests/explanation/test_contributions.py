from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy.special import expit, logit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, PolynomialFeatures, StandardScaler
from xgboost import XGBClassifier

import fitproof


def numbers(rows, width):
    values = np.random.default_rng(0).normal(size=(rows, width))
    return pd.DataFrame(values, columns=list("abcdefghij")[:width])


def tangled(values):
    slopes = np.linspace(0.3, 1, values.shape[1])
    return expit(values @ slopes + values[:, 0] * np.abs(values[:, -1]))


def by_definition(predict, rows, background):
    """Shapley's sum over every set of features."""
    width, worth = rows.shape[1], {}
    for size in range(width + 1):
        for kept in combinations(range(width), size):
            mixed = np.where(np.isin(range(width), kept), rows[:, None], background)
            worth[frozenset(kept)] = (
                predict(mixed.reshape(-1, width)).reshape(len(rows), -1).mean(1)
            )
    values = np.zeros(rows.shape)
    for kept in worth:
        for new in set(range(width)) - kept:
            weight = factorial(len(kept)) * factorial(width - len(kept) - 1) / factorial(width)
            values[:, new] += weight * (worth[kept | {new}] - worth[kept])
    return values


@pytest.fixture
def explained(tmp_path):
    def run(data, model, **options):
        path = tmp_path / "parts.parquet"
        result = fitproof.explain(
            data, model=model, contributions=path, only="contributions", **options
        )
        table = pd.read_parquet(path)
        total = table.loc[:, "base":].iloc[:, :-1].sum(axis=1)
        np.testing.assert_allclose(total, table["prediction"], atol=1e-9)
        return table, result

    return run


def function(frame: pd.DataFrame):
    return tangled(frame.to_numpy())


@pytest.mark.parametrize("width", [1, 2, 5])
def test_few_features_are_enumerated(explained, width):
    rows = numbers(30, width)
    table, result = explained(rows, function)
    expected = by_definition(tangled, rows.to_numpy(), rows.to_numpy())
    np.testing.assert_allclose(table[rows.columns], expected, atol=1e-12)
    assert result.details["contributions"]["error"].count() == 0


def test_sampled_values_lie_within_their_stated_error(explained):
    rows = numbers(60, 8)
    exact = by_definition(tangled, rows.to_numpy(), rows.to_numpy())
    table, result = explained(rows, function)
    np.testing.assert_allclose(table["prediction"], function(rows))
    stated = result.details["contributions"]["error"].pow(2).mean() ** 0.5
    assert np.mean((table[rows.columns] - exact) ** 2) ** 0.5 == pytest.approx(stated, rel=0.25)
    covered = []
    for row in range(40):
        one = fitproof.explain(rows, model=function, row=row + 1, only="contributions", seed=row)
        reasons = one.details["reasons"].sort("feature")
        covered += list(abs(reasons["contribution"] - exact[row]) <= 1.96 * reasons["error"])
    assert 0.9 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("dtype", [float, int])
def test_mixtures_that_repeat_are_not_predicted_again(explained, dtype):
    rows, slopes, sizes = (numbers(30, 8) > 1).astype(dtype), np.arange(8.0), []

    def pairwise(cells):
        return cells @ slopes + 3 * cells[:, 0] * cells[:, 7]

    table = explained(rows, lambda frame: sizes.append(len(frame)) or pairwise(frame.to_numpy()))[0]
    expected = by_definition(pairwise, rows.to_numpy(), rows.to_numpy())
    np.testing.assert_allclose(table[rows.columns], expected, atol=1e-12)
    assert sum(sizes) < 0.45 * 30 * 30 * 4 * 7


def test_a_row_has_the_values_of_the_file_and_its_reasons_in_words(explained):
    rows = numbers(150, 7).assign(id=[f"case {n}" for n in range(150)])
    rows.loc[3, "g"] = -4
    table, result = explained(rows, function, row="case 3")
    reasons = result.details["reasons"]
    assert table.loc[3, "id"] == "case 3"
    assert list(table.loc[3, reasons["feature"]]) == pytest.approx(list(reasons["contribution"]))
    assert 'lowered most by "g" being -4 (' in result.verdict.sentences[1]
    assert "Reasons for this row" in result.to_html()


@pytest.fixture(scope="module")
def loans():
    rows = numbers(300, 3).assign(kind=["x", "y", "z"] * 100)
    chance = expit(rows["a"] - rows["b"] * rows["c"] + (rows["kind"] == "y"))
    return rows.assign(y=np.random.default_rng(1).binomial(1, chance))


@pytest.mark.parametrize(("positive", "sign"), [(1, 1), (0, -1)])
def test_a_linear_pipeline_is_exact_in_log_odds(explained, loans, positive, sign):
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    features = loans.drop(columns="y")
    model = make_pipeline(encode, LogisticRegression()).fit(features, loans["y"])
    table, result = explained(loans, model, target="y", positive=positive)

    def margin(cells):
        return sign * model.decision_function(pd.DataFrame(cells, columns=features.columns))

    expected = by_definition(margin, features.to_numpy()[:5], features.to_numpy())
    np.testing.assert_allclose(table[features.columns][:5], expected, atol=1e-9)
    assert "log-odds" in result.verdict.sentences[1]


def test_interactions_in_a_linear_pipeline_are_shared_out(explained):
    rows = numbers(50, 3)
    model = make_pipeline(PolynomialFeatures(), LinearRegression()).fit(rows, rows["a"] * rows["b"])
    expected = by_definition(lambda x: x[:, 0] * x[:, 1], rows.to_numpy(), rows.to_numpy())
    np.testing.assert_allclose(explained(rows, model)[0][rows.columns], expected, atol=1e-9)


def test_a_log_link_adds_up_in_logarithms(explained, loans):
    rows = loans[["a", "b"]]
    model = PoissonRegressor().fit(rows, loans["y"])
    np.testing.assert_allclose(np.exp(explained(rows, model)[0]["prediction"]), model.predict(rows))


BOOSTERS = {
    "lightgbm": lambda: LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
    "xgboost": lambda: XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1),
    "catboost": lambda: CatBoostClassifier(
        10, verbose=0, cat_features=["kind"], allow_writing_files=False, thread_count=1
    ),
}


@pytest.mark.parametrize("library", BOOSTERS)
@pytest.mark.parametrize("classes", [2, 3])
def test_boosters_give_their_own(explained, loans, library, classes):
    rows = loans.drop(columns="y").astype({"kind": "category"})
    target = loans["y"] + (classes == 3) * (loans["c"] > 0)
    model = BOOSTERS[library]().fit(rows, target)
    table, result = explained(rows.assign(y=target), model, target="y")
    assert "own trees" in result.verdict.sentences[1]
    chances = model.predict_proba(rows)
    if classes == 2:
        np.testing.assert_allclose(table["prediction"], logit(chances[:, 1]), atol=1e-4)
    else:
        assert list(table["class"].astype(int)) == list(chances.argmax(1))


def test_a_boosters_values_follow_a_pipeline_that_reorders_columns(explained, loans):
    rows = loans.drop(columns="y")
    encode = make_column_transformer((OrdinalEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(encode, BOOSTERS["lightgbm"]()).fit(rows, loans["y"])
    expected = model[-1].booster_.predict(encode.transform(rows), pred_contrib=True)
    table = explained(loans, model, target="y")[0]
    np.testing.assert_allclose(table[["kind", "a", "b", "c", "base"]], expected)


def test_one_applicant_is_compared_with_the_training_rows(explained):
    rows = numbers(40, 3).assign(y=np.arange(40) / 7)
    with pytest.raises(fitproof.InputError, match="--train"):
        explained(rows[:1].drop(columns="y"), function)
    alone = fitproof.explain(rows[:1].drop(columns="y"), model=function, row=1)
    assert "typical ones" in alone.verdict.sentences[1]
    model = LinearRegression().fit(rows[["a", "b", "c"]], rows["y"])
    table = explained(rows[:1].drop(columns="y"), model, train=rows.drop(columns="y"))[0]
    assert table["base"][0] == pytest.approx(rows["y"].mean())
    assert table["a"][0] == pytest.approx(model.coef_[0] * (rows["a"][0] - rows["a"].mean()))


def test_weights_count_and_no_name_is_overwritten(explained):
    rows = numbers(20, 2).set_axis(["base", "b"], axis=1).assign(w=np.arange(1.0, 21))
    table = explained(rows, function, weight="w")[0]
    mean = np.average(function(rows[["base", "b"]]), weights=rows["w"])
    assert table["base"][0] == pytest.approx(mean)
    assert len(table.columns) == 4


def test_it_needs_a_model_and_rows(tmp_path):
    rows = pl.DataFrame({"y": [0, 1], "score": [0.2, 0.7], "x": [1, 2]})
    with pytest.raises(fitproof.InputError, match="--contributions needs the model"):
        fitproof.explain(rows, contributions=tmp_path / "parts.csv")
    with pytest.raises(fitproof.InputError, match="Add --contributions or --row"):
        fitproof.explain(rows, model=function, only="contributions")
