"""Training on folds, against scikit-learn's own cross-validation."""

import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fitproof
from fitproof.cli import main

FOLDS = KFold(3)


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    x, w, shop = (
        random.normal(size=300),
        random.choice([1.0, 50.0], 300),
        random.choice(list("pqr"), 300),
    )
    y = np.where(w > 1, 3, -3) * x + 4 * (shop == "q") + random.normal(size=300)
    return pd.DataFrame({"x": x, "shop": shop, "w": w, "farm": np.arange(300) // 10, "y": y})


def held_out(source, model, **options):
    options |= {"splitter": FOLDS, "no_linear_baseline": True, "out_of_fold": "held.parquet"}
    fitproof.crossval(source, target="y", model={"m": model}, **options)
    return pytest.approx(pl.read_parquet("held.parquet")["prediction_m"].to_numpy(), rel=1e-6)


def scaled():
    return make_pipeline(StandardScaler(), Ridge())


@pytest.mark.filterwarnings("ignore:.*sample_weight")
@pytest.mark.parametrize(
    ("model", "keyword"),
    [
        (scaled(), "ridge__sample_weight"),
        (GridSearchCV(Ridge(), {"alpha": [1, 1e4]}, cv=2), "sample_weight"),
        (GridSearchCV(scaled(), {"ridge__alpha": [1]}, cv=2), "ridge__sample_weight"),
        (VotingRegressor([("a", Ridge()), ("b", Ridge(9))]), "sample_weight"),
        (StackingRegressor([("a", Ridge())], Ridge(), cv=2), "sample_weight"),
        (TransformedTargetRegressor(Ridge()), "sample_weight"),
    ],
)
def test_weights_reach_meta_estimators(data, model, keyword):
    expected = cross_val_predict(model, data[["x"]], data.y, cv=FOLDS, params={keyword: data.w})
    assert expected == held_out(data, model, weight="w", features="x")


def test_weights_and_groups_follow_metadata_routing(data):
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        inner = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), ridge)
        model = GridSearchCV(inner, {"ridge__alpha": [1, 1e4]}, cv=GroupKFold(2))
        params = {"sample_weight": data.w, "groups": data.farm}
        expected = cross_val_predict(model, data[["x"]], data.y, cv=FOLDS, params=params)
        assert expected == held_out(data, model, weight="w", unit="farm", features="x")


def test_weights_that_routing_has_no_instruction_for_are_not_dropped(data):
    routing = sklearn.config_context(enable_metadata_routing=True)
    with routing, pytest.raises(fitproof.InputError, match="UnsetMetadataPassedError"):
        held_out(data, scaled(), weight="w", features="x")


def test_an_inner_splitter_gets_the_units(data):
    model = GridSearchCV(Ridge(), {"alpha": np.geomspace(1, 1e4, 5)}, cv=GroupKFold(3))
    expected = cross_val_predict(model, data[["x"]], data.y, cv=FOLDS, params={"groups": data.farm})
    assert expected == held_out(data, model, unit="farm", features="x")


def test_a_stack_with_its_default_last_step_can_be_trained(data):
    model = StackingRegressor([("a", Ridge())], cv=2)
    parts = [
        model.fit(data[["x"]].iloc[a], data.y[a]).predict(data[["x"]].iloc[b])
        for a, b in FOLDS.split(data)
    ]
    assert np.concatenate(parts) == held_out(
        data, StackingRegressor([("a", Ridge())], cv=2), features="x"
    )


def selecting(dtype):
    encoder = (OneHotEncoder(), make_column_selector(dtype_include=dtype))
    return make_pipeline(make_column_transformer(encoder, ("passthrough", ["x"])), Ridge())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", ["pandas", "polars", "rows.csv", "rows.parquet"])
@pytest.mark.parametrize(
    ("model", "dtype"),
    [
        (selecting("category"), "category"),
        (selecting("str"), "str"),
        (selecting(object), object),
        (HistGradientBoostingRegressor(max_iter=3), "category"),
        (
            GridSearchCV(lightgbm.LGBMRegressor(verbose=-1, n_jobs=1), {"n_estimators": [3]}, cv=2),
            "category",
        ),
        (xgboost.XGBRegressor(n_estimators=3, enable_categorical=True, n_jobs=1), "category"),
    ],
)
def test_each_source_trains_as_the_frame_does(data, model, dtype, source):
    rows = data[["x", "shop", "y"]].astype({"shop": dtype})
    rows.to_csv("rows.csv", index=False)
    rows.to_parquet("rows.parquet")
    expected = cross_val_predict(model, rows[["x", "shop"]], rows.y, cv=FOLDS)
    given = {"pandas": rows, "polars": pl.from_pandas(rows)}.get(source, source)
    assert expected == held_out(given, model)


def with_formula(rows):
    return smf.wls("y ~ x + shop", rows, weights=rows.w).fit()


def with_design(rows):
    return sm.OLS(rows.y, sm.add_constant(rows[["x"]])).fit()


def with_early_stopping(rows):
    inputs = rows[["x", "shop"]].astype({"shop": "category"})
    known, held = (lightgbm.Dataset(inputs[part], rows.y[part]) for part in np.s_[:150, 150:])
    settings = {"verbose": -1, "num_threads": 1, "early_stopping_round": 2}
    return lightgbm.train(settings, known, 20, [held])


def with_a_function(rows):
    means = rows.groupby("shop").y.mean()
    return lambda new: new.shop.map(means) if "y" not in new else 1 / 0


@pytest.mark.parametrize("fit", [with_formula, with_design, with_early_stopping, with_a_function])
def test_a_function_trains_on_each_folds_rows(data, fit):
    def predict(model, rows):
        if fit is with_a_function:
            return model(rows.drop(columns="y"))
        if fit is with_early_stopping:
            return model.predict(rows[["x", "shop"]].astype({"shop": "category"}))
        return model.predict(sm.add_constant(rows[["x"]]) if fit is with_design else rows)

    parts = [predict(fit(data.iloc[train]), data.iloc[test]) for train, test in FOLDS.split(data)]
    data.to_csv("rows.csv", index=False)
    for source in (data, "rows.csv"):
        assert np.concatenate(parts) == held_out(source, fit, weight="w")


def test_a_function_is_given_the_shuffled_outcomes_of_a_control(data):
    rows = data[["shop"]].assign(y=np.where(data.y > 1, "yes", "no"))

    def fit(known):
        return smf.glm("y ~ shop", known, family=sm.families.Binomial()).fit()

    result = fitproof.crossval(rows, target="y", model=fit, shuffled=True, cleaner=rows[::-1])
    assert result.estimate("roc_auc", "fit")["value"] > 0.65
    shuffled = result.details["controls"].filter(pl.col("control").str.contains("shuffled"))
    assert shuffled["value"].max() < 0.6


def test_backtest_takes_a_function_from_the_command_line(data, monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", list(sys.path))
    days = pd.date_range("2026-01-01", periods=len(data))
    data.assign(day=days).to_csv("rows.csv", index=False)
    Path("shop_means.py").write_text(
        "def fit(rows):\n"
        "    def predict(new):\n"
        "        assert rows.day.max() < new.day.min()\n"
        "        return new.shop.map(rows.groupby('shop').y.mean())\n"
        "    return predict\n"
    )
    arguments = "backtest rows.csv --target y --time day --every month --model shop_means.py:fit"
    assert main(arguments.split()) == 0
    assert "fit" in capsys.readouterr().out


def test_a_fitted_model_that_reads_the_outcome_is_refused(data):
    with pytest.raises(fitproof.InputError, match="takes the outcome"):
        held_out(data, lambda rows: Ridge().fit(rows[["x", "y"]], rows.y))
