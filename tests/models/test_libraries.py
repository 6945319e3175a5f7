"""Each library's outputs, files and oddities, against the library's own predictions."""

import json
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from scipy import stats
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn import ensemble, metrics, model_selection
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC

import fitproof
from fitproof import InputError

NUMBERS = ["b", "a"]
LIGHT = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5}


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    a, b, years = *random.normal(size=(2, 300)), random.uniform(1, 9, 300)
    shop = random.choice(list("pqrs"), 300)
    signal = 2 * a - b + 2 * (shop == "q") + random.normal(size=300)
    return pd.DataFrame({"a": a, "b": b, "years": years, "shop": shop}).assign(
        y=(signal > 0) * 1,
        kind=np.array(["low", "mid", "high"])[np.digitize(signal, [-1, 1])],
        claims=random.poisson(years * np.exp(a / 2 - 1)),
    )


def value(source, model, metric="roc_auc", target="y", **options):
    result = fitproof.measure(source, target=target, model=model, metric=metric, **options)
    return pytest.approx(result.estimates["value"][0], rel=1e-5)


def bare(name, inputs, y):
    if name == "lightgbm":
        model = lightgbm.train({"objective": "binary", **LIGHT}, lightgbm.Dataset(inputs, y), 5)
        return model, model.predict(inputs)
    if name in ("gbtree", "gblinear"):
        rows = xgboost.DMatrix(inputs, y)
        model = xgboost.train({"objective": "binary:logistic", "booster": name}, rows, 5)
        return model, model.predict(rows)
    design = sm.add_constant(inputs)
    fitted = sm.Logit(y, design) if name == "logit" else sm.GLM(y, design, sm.families.Binomial())
    results = fitted.fit(disp=0)
    return results, results.predict(design)


@pytest.mark.parametrize("name", ["lightgbm", "gbtree", "gblinear", "logit", "glm"])
def test_a_single_score_is_that_of_class_1_whichever_is_positive(data, name):
    model, scores = bare(name, data[NUMBERS], data.y)
    for positive in (0, 1):
        recall = metrics.recall_score(data.y, scores > 0.5, pos_label=positive)
        assert value(data, model, "recall", positive=positive) == recall
    worded = data.assign(y=np.where(data.y, "fraud", "ok"))
    auc = metrics.roc_auc_score(data.y, scores)
    assert value(worded, model, positive="fraud") == auc
    assert value(worded, model, positive="ok", classes=["ok", "fraud"]) == auc


def test_a_model_is_named_for_its_library_where_its_class_says_little(data):
    models = [bare(name, data[NUMBERS], data.y)[0] for name in ("lightgbm", "gbtree", "logit")]
    result = fitproof.measure(data, target="y", model=models)
    assert result.about["models"] == ["LightGBM", "XGBoost", "Logit"]


@pytest.mark.parametrize("objective", ["multi:softprob", "multi:softmax"])
def test_numbered_classes_of_a_bare_booster(data, objective):
    order = ["mid", "low", "high"]
    rows = xgboost.DMatrix(data[NUMBERS], codes := data.kind.map(order.index))
    model = xgboost.train({"objective": objective, "num_class": 3}, rows, 3)
    labels = model.predict(rows, output_margin=True).argmax(1)
    assert value(data, model, "accuracy", "kind", classes=order) == (labels == codes).mean()


def test_a_file_saved_after_early_stopping_predicts_as_its_estimator(data):
    model = xgboost.XGBClassifier(n_estimators=40, early_stopping_rounds=5, learning_rate=1)
    held = [(data[NUMBERS][200:], data.y[200:])]
    model.fit(data[NUMBERS][:200], data.y[:200], eval_set=held, verbose=False)
    model.save_model("model.json")
    expected = metrics.log_loss(data.y, model.predict_proba(data[NUMBERS]))
    assert value(data, "model.json", "log_loss") == expected
    result = fitproof.compare(data, target="y", model={"new": model}, baseline="model.json")
    assert result.estimate("roc_auc", "new", against="model")["value"] == pytest.approx(0)


@pytest.mark.parametrize("form", ["cbm", "json"])
def test_a_catboost_regressor_from_its_file(data, form):
    model = catboost.CatBoostRegressor(3, verbose=0, allow_writing_files=False, thread_count=1)
    model.fit(data[NUMBERS], data.claims).save_model(f"model.{form}", form)
    expected = metrics.mean_absolute_error(data.claims, model.predict(data[NUMBERS]))
    assert value(data, f"model.{form}", "mae", "claims") == expected


@pytest.mark.parametrize("name", ["lightgbm", "gbtree"])
def test_a_damaged_or_foreign_model_file_is_refused(data, name):
    path = Path("model.txt" if name == "lightgbm" else "model.json")
    bare(name, data[NUMBERS], data.y)[0].save_model(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="could not load"):
        value(data, path)
    path.write_text(json.dumps({"weights": [1]}))
    with pytest.raises(InputError, match="is no model of LightGBM"):
        value(data, path)


@pytest.mark.parametrize("declared", ["auto", ["code"], ["depot", "code"]])
def test_lightgbm_finds_its_category_columns_in_a_file(data, declared):
    size = pd.cut(data.a, [-9, -0.5, 0.5, 9], labels=["small", "medium", "large"])
    code = np.digitize(data.b, [-0.5, 0.5])
    depot = pd.Categorical(data.shop.map({"p": 30, "q": 10, "r": 20, "s": 40}))
    inputs = pd.DataFrame({"size": size, "code": code, "depot": depot})
    rows = lightgbm.Dataset(inputs, data.y, categorical_feature=declared)
    model = lightgbm.train({"objective": "binary", **LIGHT}, rows, 5)
    inputs.assign(y=data.y).to_csv("rows.csv", index=False)
    expected = metrics.log_loss(data.y, model.predict(inputs))
    assert value("rows.csv", model, "log_loss") == expected
    assert value(inputs.assign(y=data.y), model, "log_loss") == expected


@pytest.mark.parametrize("form", ["glm", "offset", "discrete", "formula", "formula with offset"])
def test_a_count_model_is_a_regressor_and_keeps_its_exposure(data, form):
    design, family = sm.add_constant(data[NUMBERS]), sm.families.Poisson()
    model = {
        "glm": lambda: sm.GLM(data.claims, design, family, exposure=data.years),
        "offset": lambda: sm.GLM(data.claims, design, family, offset=np.log(data.years)),
        "discrete": lambda: sm.Poisson(data.claims, design, exposure=data.years),
        "formula": lambda: smf.poisson("claims ~ a + C(shop)", data, exposure=data.years),
        "formula with offset": lambda: smf.poisson("claims ~ a", data, offset=np.log(data.years)),
    }[form]()
    results = model.fit(disp=0)
    result = fitproof.measure(data[100:], target="claims", model=results)
    expected = np.abs(results.predict() - data.claims)[100:].mean()
    assert result.estimate("mae")["value"] == pytest.approx(expected)
    with pytest.raises(InputError, match=r"was fitted with an|needs its inputs"):
        fitproof.measure(data.drop(columns="years"), target="claims", model=results)


def test_statsmodels_names_its_classes(data):
    results = sm.MNLogit(data.kind, sm.add_constant(data[NUMBERS])).fit(disp=0)
    assert value(data, results, "log_loss", "kind") == -results.llf / len(data)
    worded = data.assign(y=np.where(data.y, "yes", "no"))
    results = smf.glm("y ~ a + b", worded, family=sm.families.Binomial()).fit()
    assert value(worded, results, "log_loss") == -results.llf / len(data)


def test_statsmodels_fitted_on_an_array_gets_its_constant(data):
    results = sm.OLS(data.years, sm.add_constant(data[NUMBERS].to_numpy())).fit()
    assert value(data, results, "r2", "years", features=NUMBERS) == results.rsquared


@pytest.mark.parametrize("shape", ["ovr", "ovo"])
@pytest.mark.parametrize("target", ["y", "kind"])
def test_support_vector_machines_also_in_onnx(data, target, shape):
    matrix = data[NUMBERS].to_numpy("float32")
    model = SVC(decision_function_shape=shape).fit(matrix, data[target])
    Path("m.onnx").write_bytes(to_onnx(model, matrix[:1]).SerializeToString())
    for given in (model, "m.onnx"):
        accuracy = value(data, given, "accuracy", target, features=NUMBERS)
        assert accuracy == model.score(matrix, data[target])
        if target == "y":
            auc = metrics.roc_auc_score(data.y, model.decision_function(matrix))
            assert value(data, given, features=NUMBERS) == auc
    if target == "kind":
        result = fitproof.measure(
            data, target=target, model=model, features=NUMBERS, metric="roc_auc_macro"
        )
        assert result.estimates["value"][0] > 0.85
    assert model.decision_function_shape == shape


@pytest.mark.parametrize("size", [1, 7])
def test_onnx_with_a_fixed_batch_size(data, size):
    model = LogisticRegression().fit(matrix := data[NUMBERS].to_numpy("float32"), data.y)
    exported = to_onnx(model, initial_types=[("X", FloatTensorType([size, 2]))])
    Path("m.onnx").write_bytes(exported.SerializeToString())
    expected = metrics.log_loss(data.y, model.predict_proba(matrix))
    assert value(data, "m.onnx", "log_loss", features=NUMBERS) == expected


def test_onnx_inputs_that_the_exporter_renamed(data):
    data = data.rename(columns={"a": "fare ($)", "b": "2nd.leg"})
    inputs = data[["fare ($)", "2nd.leg"]].astype("float32")
    first = make_column_transformer(("passthrough", [0, 1]))
    model = make_pipeline(first, LogisticRegression()).fit(inputs, data.y)
    Path("m.onnx").write_bytes(to_onnx(model, inputs[:1]).SerializeToString())
    assert value(data, "m.onnx", "log_loss") == metrics.log_loss(
        data.y, model.predict_proba(inputs)
    )


LINEAR = LogisticRegression()


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(
            make_column_transformer(
                (SimpleImputer(), make_column_selector(dtype_include=np.number))
            ),
            SelectKBest(k=1),
            LINEAR,
        ),
        model_selection.GridSearchCV(LINEAR, {"C": [1]}, cv=model_selection.KFold(2), scoring="f1"),
        model_selection.RandomizedSearchCV(LINEAR, {"C": stats.loguniform(1, 2)}, n_iter=1, cv=2),
        model_selection.TunedThresholdClassifierCV(LINEAR, cv=2),
        ensemble.VotingClassifier([("a", LINEAR)], voting="soft"),
        ensemble.StackingClassifier([("a", LINEAR)], cv=2),
        ensemble.GradientBoostingClassifier(n_estimators=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2),
    ],
)
def test_skops_loads_the_usual_models(data, model):
    skops.io.dump(model.fit(data[NUMBERS], data.y), "m.skops")
    expected = metrics.log_loss(data.y, model.predict_proba(data[NUMBERS]))
    assert value(data, "m.skops", "log_loss") == expected


def one_hot(data):
    first = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["shop"]))
    return make_pipeline(first, LogisticRegression()).fit(data[["shop"]], data.y)


def test_many_unknown_values_stop_the_run_and_a_few_are_noted(data):
    model, shouted = one_hot(data), data.assign(shop=data.shop.replace({"p": "P", "q": "Q"}))
    shouted.to_csv("rows.csv", index=False)
    for source in (shouted, "rows.csv"):
        with pytest.raises(InputError, match=r'does not know the value of "shop" in \d+% of'):
            value(source, model)
    expected = metrics.roc_auc_score(data.y, model.predict_proba(shouted)[:, 1])
    assert value(shouted, model, allow_unknown="shop") == expected
    few = fitproof.measure(
        pd.concat([data, shouted[shouted.shop == "P"][:3]]), target="y", model=model
    )
    assert any('never saw the "shop" of 3 rows' in note for note in few.notes)


def test_a_gap_in_another_form_than_the_model_learnt_stops_the_run(data):
    gaps = data.assign(shop=data.shop.where(data.shop != "q"))
    model = one_hot(
        pl.from_pandas(gaps).to_pandas().astype({"shop": object}).replace({np.nan: None})
    )
    with pytest.raises(InputError, match="with None for an empty cell"):
        value(gaps, model)


def test_a_function_gets_the_users_own_frame_once(data):
    own = data.assign(
        shop=pd.Categorical(data.shop, list("srqp"), ordered=True), b=[1, None, "x"] * 100
    )
    own.index, calls = own.index[::-1], []

    def model(rows):
        calls.append(rows)
        raise KeyError("its own fault")

    with pytest.raises(InputError, match="its own fault") as raised:
        value(own, model, features=["shop", "b"])
    assert isinstance(raised.value.__cause__, KeyError)
    (given,) = calls
    pd.testing.assert_frame_equal(given, own[["shop", "b"]])


@pytest.mark.parametrize("library", [pd, pl])
def test_a_function_gets_what_its_librarys_reader_gives(library):
    Path("rows.csv").write_text("code,day,price,y\n" + "007,2026-01-05,$3,0\nNA,2026-01-06,$4,1\n")
    calls = []
    value(
        "rows.csv",
        lambda rows: calls.append(rows) or [0.2, 0.7],
        frame=library.__name__,
        features=["code", "day", "price"],
    )
    assert calls[0].equals(library.read_csv("rows.csv")[["code", "day", "price"]])


def test_explain_varies_the_values_that_the_model_learnt(data):
    data = data.assign(shop=data.shop.map({"p": "01", "q": "02", "r": "NA", "s": "10"}))
    data.to_csv("rows.csv", index=False)
    read = pd.read_csv("rows.csv")
    model = one_hot(read)
    results = [
        fitproof.explain(s, target="y", model=model, only="importance") for s in (read, "rows.csv")
    ]
    ours, theirs = (result.details["importance"]["value"][0] for result in results)
    assert ours == pytest.approx(theirs) and ours > 0.05


@pytest.mark.parametrize("per_row", [False, True])
def test_a_metric_that_refuses_a_constant_is_undefined_for_the_baselines(data, per_row):
    def slope(y, p):
        if not np.ptp(p):
            raise ValueError("all predictions are the same")
        return y * p if per_row else np.polyfit(p, y, 1)[0]

    own = fitproof.metric(slope, better="higher", per_row=per_row)
    result = fitproof.evaluate(target=data.years, prediction=data.years + data.a, metric=own)
    assert result.estimate("slope")["value"] == pytest.approx(
        np.mean(slope(data.years, data.years + data.a))
    )
    assert result.estimate("slope", "mean")["value"] is None
    with pytest.raises(InputError, match="all predictions are the same"):
        fitproof.measure(target=data.years, prediction=np.full(300, 2.5), metric=own)


def test_values_are_checked_where_they_reach_the_encoder(data):
    lower = FunctionTransformer(lambda rows: np.char.lower(np.asarray(rows, str)))
    encoder = make_pipeline(lower, OneHotEncoder(handle_unknown="ignore"))
    model = make_pipeline(make_column_transformer((encoder, ["shop"])), LogisticRegression())
    expected = metrics.roc_auc_score(data.y, model.fit(data, data.y).predict_proba(data)[:, 1])
    assert value(data.assign(shop=data.shop.str.upper()), model) == expected
    with pytest.raises(InputError, match='does not know the value of "shop" in 100%'):
        value(data.assign(shop="shop " + data.shop), model)


def test_an_exposure_on_another_scale_than_its_column_is_refused(data):
    family, months = sm.families.Poisson(), data.years * 12
    results = sm.GLM(data.claims, data[NUMBERS], family, exposure=months).fit()
    with pytest.raises(InputError, match="was fitted with an exposure"):
        value(data, results, "mae", "claims")
