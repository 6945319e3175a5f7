"""Real models of every kind, run through --model and checked against their own predictions."""

import sys
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC

import fitproof
from fitproof import InputError
from fitproof.models import adapter, frames
from fitproof.models.estimators import from_estimator

INPUTS = ["size", "colour", "shop", "member"]
NUMBERS = ["size", "age"]


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": random.normal(size=400),
            "size": random.normal(size=400),
            "colour": random.choice(["red", "green", "blue"], 400),
            "shop": random.choice(list("12345678"), 400),
            "member": random.choice(["true", "false"], 400),
        }
    )
    signal = frame["size"] + (frame.colour == "red") + (frame.shop < "4") - (frame.member == "true")
    signal += random.normal(size=400) / 2
    kind = np.array(["low", "mid", "high"])[np.digitize(signal, [0, 1])]
    return frame.assign(sold=(signal > 0.3) * 1, kind=kind, count=(signal * 2 + 9).round())


def pipeline(last=None):
    encoded = (OneHotEncoder(handle_unknown="ignore"), INPUTS[1:])
    steps = make_column_transformer(encoded, ("passthrough", ["size"]))
    return make_pipeline(steps, last or LogisticRegression())


def value(source, model, metric, target="sold", **options):
    result = fitproof.measure(source, target=target, model=model, metric=metric, **options)
    return result.estimates["value"][0]


def log_loss(model, inputs, outcomes):
    return pytest.approx(metrics.log_loss(outcomes, model.predict_proba(inputs)), rel=1e-5)


@pytest.mark.parametrize("target", ["sold", "kind"])
@pytest.mark.parametrize("form", ["pandas", "polars", "reversed", "csv"])
def test_a_pipeline_gets_its_columns_and_types_from_any_source(data, target, form, tmp_path):
    """In a CSV file, the shops look like numbers and the members like booleans."""
    model = pipeline().fit(data[INPUTS], data[target])
    data.to_csv(tmp_path / "data.csv", index=False)
    sources = {"pandas": data, "polars": pl.from_pandas(data), "csv": tmp_path / "data.csv"}
    source = sources.get(form, data[data.columns[::-1]])
    assert value(source, model, "log_loss", target) == log_loss(model, data, data[target])


@pytest.mark.parametrize("kind", ["lightgbm", "booster", "histogram"])
def test_boosters_get_their_categories_in_every_batch(data, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(adapter, "BATCH_CELLS", 120)
    data = data.assign(grade=(data["size"] * 2).round().astype(int) + 20).sort_values("colour")
    inputs = data[[*INPUTS, "grade"]].astype(dict.fromkeys([*INPUTS[1:], "grade"], "category"))
    model = lightgbm.LGBMClassifier(n_estimators=10, min_data_per_group=5, verbose=-1)
    model = HistGradientBoostingClassifier(max_iter=10) if kind == "histogram" else model
    model.fit(inputs, data.sold)
    joblib.dump(model.booster_ if kind == "booster" else model, tmp_path / "model.joblib")
    data.to_csv(tmp_path / "data.csv", index=False)
    found = value(tmp_path / "data.csv", tmp_path / "model.joblib", "log_loss")
    assert found == log_loss(model, inputs, data.sold)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("target", ["sold", "kind"])
def test_onnx_with_an_input_for_each_column(data, target, zipmap, tmp_path):
    from skl2onnx import to_onnx

    inputs = data[INPUTS].astype({"size": "float32"} | dict.fromkeys(INPUTS[1:], object))
    model = pipeline().fit(inputs, data[target])
    exported = to_onnx(model, inputs[:1], options={"zipmap": zipmap})
    (tmp_path / "m.onnx").write_bytes(exported.SerializeToString())
    assert value(data, tmp_path / "m.onnx", "log_loss", target) == log_loss(
        model, inputs, data[target]
    )


def test_onnx_with_one_matrix(data, tmp_path):
    from skl2onnx import to_onnx

    matrix = data[NUMBERS].to_numpy("float32")
    model = LinearRegression().fit(matrix, data["count"])
    (tmp_path / "m.onnx").write_bytes(to_onnx(model, matrix[:1]).SerializeToString())
    found = value(data, tmp_path / "m.onnx", "mae", "count", features=NUMBERS, task="regression")
    assert found == pytest.approx(np.abs(model.predict(matrix) - data["count"]).mean(), rel=1e-5)


def test_skops_loads_known_types_and_no_others(data, tmp_path):
    import skops.io

    model = pipeline().fit(data[INPUTS], data.sold)
    skops.io.dump(model, tmp_path / "m.skops")
    assert value(data, tmp_path / "m.skops", "log_loss") == log_loss(model, data, data.sold)
    skops.io.dump(make_pipeline(FunctionTransformer(joblib.hash), model), tmp_path / "m.skops")
    with pytest.raises(InputError, match=r"joblib\.hashing\.hash, which could run any code"):
        value(data, tmp_path / "m.skops", "log_loss")


def test_inputs_reach_the_model_whatever_their_role_or_name(data):
    data = data.rename(columns={"size": "score_old"})
    encoded = make_column_transformer(
        (OneHotEncoder(), ["shop", "colour"]), remainder="passthrough"
    )
    inputs = data[["shop", "colour", "score_old"]]
    model = make_pipeline(encoded, LogisticRegression()).fit(inputs, data.sold)
    found = value(data, model, "log_loss", unit="shop", by="colour")
    assert found == log_loss(model, inputs, data.sold)


def test_columns_that_a_pipeline_drops_need_not_be_there(data):
    model = GridSearchCV(pipeline(), {"logisticregression__C": [1]}, cv=2).fit(data, data.sold)
    assert value(data[[*INPUTS, "sold"]], model, "log_loss") == log_loss(model, data, data.sold)


def test_inputs_stay_with_their_rows_when_some_are_left_out(data):
    model = pipeline().fit(data[INPUTS], data.sold)
    gaps, kept = data.assign(sold=data.sold.where(data.age > 0)), data[data.age > 0]
    assert value(gaps, model, "log_loss", drop_missing=True) == log_loss(model, kept, kept.sold)


@pytest.mark.parametrize("last", [LogisticRegression(), LinearSVC()])
@pytest.mark.parametrize("positive", ["fraud", "ok"])
def test_class_order_comes_from_the_model(data, last, positive):
    data = data.assign(sold=np.where(data.sold, "fraud", "ok"))
    model = pipeline(last).fit(data[INPUTS], data.sold)
    auc = metrics.roc_auc_score(data.sold == "ok", model.decision_function(data))
    recall = metrics.recall_score(data.sold, model.predict(data), pos_label=positive)
    assert value(data, model, "roc_auc", positive=positive) == pytest.approx(auc)
    assert value(data, model, "recall", positive=positive) == pytest.approx(recall)


def test_a_class_that_the_data_lacks_is_still_a_class(data):
    model, some = pipeline().fit(data[INPUTS], data.kind), data[data.kind != "mid"]
    assert value(some, model, "accuracy", "kind") == pytest.approx(model.score(some, some.kind))


def test_numbered_classes_are_named_by_the_classes_option(data):
    order = ["mid", "low", "high"]
    codes = data.kind.map(order.index)
    model = pipeline().fit(data[INPUTS], codes)
    assert value(data, model, "log_loss", "kind", classes=order) == log_loss(model, data, codes)
    with pytest.raises(InputError, match="list them in its order with --classes"):
        value(data, model, "log_loss", "kind")


def test_a_models_own_threshold_is_kept_unless_one_is_given(data):
    model = FixedThresholdClassifier(pipeline(), threshold=0.2).fit(data[INPUTS], data.sold)
    usual = metrics.recall_score(data.sold, model.predict_proba(data)[:, 1] >= 0.5)
    own = metrics.recall_score(data.sold, model.predict(data))
    assert value(data, model, "recall") == pytest.approx(own) != usual
    assert value(data, model, "recall", threshold=0.5) == pytest.approx(usual)


def test_a_regressor_settles_the_task(data):
    model = pipeline(LinearRegression()).fit(data[INPUTS], data["count"])
    assert value(data, model, "r2", "count") == pytest.approx(model.score(data, data["count"]))


def as_polars(frame: pl.DataFrame):
    return frame.select(pl.col("size"))


def as_matrix(matrix: np.ndarray):
    assert isinstance(matrix, np.ndarray)
    return matrix[:, 0]


@pytest.mark.parametrize(
    "function",
    [
        lambda frame: frame.loc[:, "size"],
        as_polars,
        lambda frame: {"1": frame["size"], "0": -frame["size"]},
        as_matrix,
    ],
)
def test_a_function_gets_the_kind_of_frame_that_it_asks_for(data, function):
    found = value(data, function, "roc_auc", features=NUMBERS)
    assert found == pytest.approx(metrics.roc_auc_score(data.sold, data["size"]))


def test_compare_runs_a_function_from_a_file_as_the_baseline(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("old_rule.py").write_text("def large(frame):\n    return frame['size'] > 0\n")
    model = pipeline().fit(data[INPUTS], data.sold)
    roles = {"target": "sold", "metric": "accuracy", "baseline": "old_rule.py:large"}
    result = fitproof.compare(data, model={"new": model}, **roles)
    gain = model.score(data, data.sold) - ((data["size"] > 0) == data.sold).mean()
    assert result.estimate("accuracy", "new", against="large")["value"] == pytest.approx(gain)
    assert set(result.about["rows_per_second"]) == {"new", "large"}


def test_batches_are_bounded(data, monkeypatch):
    monkeypatch.setattr(adapter, "BATCH_CELLS", 300)
    sizes = []
    value(data, lambda f: sizes.append(len(f)) or f["size"], "roc_auc", features=NUMBERS)
    assert sizes == [150, 150, 100]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            lambda frame: 1 / 0,
            r"raised ZeroDivisionError: division by zero\. It was given 400 rows",
        ),
        (lambda frame: np.zeros(3), r"returned ndarray of shape \(3,\) for 400 rows"),
        (lambda frame: None, "returned NoneType for 400 rows"),
        (lambda frame: np.ones((len(frame), 3)), "returns 3 columns"),
        (lambda frame: frame["size"].where(frame["size"] > 0), "must predict every row"),
        (LogisticRegression(), "has not been fitted"),
        (LogisticRegression, "Give a fitted instance"),
        (3, "cannot predict"),
        ("absent.joblib", "there is no file"),
        ("model.h5", "Give module:name"),
        ("absent_module:model", "could not load"),
    ],
)
def test_a_model_that_fails_gets_a_clear_message(data, model, message):
    with pytest.raises(InputError, match=message):
        value(data, model, "roc_auc")


def test_inputs_that_do_not_fit_get_a_clear_message(data):
    with pytest.raises(InputError, match=r'needs its inputs from data: there is no column "size"'):
        value(data.drop(columns="size"), pipeline().fit(data[INPUTS], data.sold), "roc_auc")
    with pytest.raises(InputError, match="takes 2 unnamed inputs, but the data has 7 features"):
        value(data, LogisticRegression().fit(data[NUMBERS].to_numpy(), data.sold), "roc_auc")
    with pytest.raises(InputError, match="takes the outcome"):
        value(data, LogisticRegression().fit(data[["sold"]], data.sold), "roc_auc")


@pytest.mark.parametrize(
    ("file", "module", "message"),
    [
        ("m.onnx", "onnxruntime", "pip install onnxruntime"),
        ("m.skops", "skops.io", "pip install skops"),
        ("m.onnx", "none", "could not load"),
        ("m.joblib", "none", "could not load"),
    ],
)
def test_a_missing_extra_or_a_damaged_file_is_named(
    data, tmp_path, monkeypatch, file, module, message
):
    (tmp_path / file).write_text("damaged")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=message):
        value(data, tmp_path / file, "roc_auc")


def test_without_pandas_a_pipeline_gets_polars_from_a_file(data, monkeypatch, tmp_path):
    model = pipeline().fit(data[INPUTS], data.sold)
    expected = log_loss(model, data, data.sold)
    data.to_csv(path := tmp_path / "data.csv", index=False)
    monkeypatch.setattr(frames, "find_spec", lambda name: None)
    assert value(path, model, "log_loss") == expected
    trained = fitproof.crossval(path, target="sold", model={"m": pipeline()})
    assert trained.estimate("roc_auc", "m")["value"] > 0.85
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(InputError, match="pip install pandas"):
        value(path, lambda frame: frame.loc[:, "size"], "roc_auc", frame="pandas")


@pytest.mark.parametrize("columns", [1, 2])
def test_an_own_predictor_gets_its_inputs_and_names_its_classes(data, columns):
    class Own:
        inputs, classes = ("size", "age"), ("yes", "no")

        def __call__(self, frame):
            assert (type(frame), frame.columns) == (pl.DataFrame, ["size", "age"])
            no = 1 / (1 + np.exp(frame["size"].to_numpy()))
            return no if columns == 1 else np.column_stack([1 - no, no])

    sold = data.assign(sold=np.where(data.sold, "yes", "no"))
    found = fitproof.measure(sold, target="sold", model=Own()).estimate("roc_auc")["value"]
    assert found == pytest.approx(metrics.roc_auc_score(data.sold, data["size"]))
    assert isinstance(
        from_estimator(pipeline().fit(data[INPUTS], data.sold), ""), fitproof.Predictor
    )


@pytest.mark.parametrize("command", [fitproof.evaluate, fitproof.explain, fitproof.monitor])
def test_only_the_speed_differs_between_runs(data, command):
    model = LogisticRegression().fit(data[NUMBERS], data.sold)
    given = [data] * (2 if command is fitproof.monitor else 1)
    runs = [command(*given, target="sold", model=model) for _ in range(2)]
    assert "rows a second" in runs[0].to_html()
    assert len({run.about.pop("rows_per_second")["LogisticRegression"] for run in runs}) == 2
    assert runs[0].to_json() == runs[1].to_json()


def test_a_multiclass_model_is_monitored_without_labels(data):
    model = LogisticRegression().fit(data[NUMBERS], data.kind)
    rows = data[[*NUMBERS, "kind"]]
    result = fitproof.monitor(rows, rows[NUMBERS], target="kind", model=model)
    assert "estimated" in result.estimates["basis"]


def test_a_class_that_the_model_never_saw_is_scored_as_wrong(data):
    data = data.assign(kind=np.array(list("abcd"))[np.digitize(data["size"], [-0.5, 0.3, 1.5])])
    seen = data[data.kind != "d"]
    model = LogisticRegression().fit(seen[NUMBERS], seen.kind)
    result = fitproof.measure(data, target="kind", model=model)
    expected = model.score(data[NUMBERS], data.kind)
    assert result.estimate("accuracy")["value"] == pytest.approx(expected)
    (found,) = [finding for finding in result.findings if finding.code == "unknown-class"]
    assert found.evidence == {"classes": ["d"], "rows": len(data) - len(seen)}


def test_classes_numbered_from_another_start_are_not_taken_for_new_ones(data):
    codes = np.digitize(data["size"], [-0.5, 0.5])
    model = LogisticRegression().fit(data[NUMBERS], codes)
    with pytest.raises(InputError, match="--classes"):
        fitproof.measure(data.assign(kind=codes + 1), target="kind", model=model)


def test_a_function_without_arguments_makes_the_model(data):
    def untrained():
        return LogisticRegression()

    model = untrained().fit(data[NUMBERS], data.sold)
    assert value(data, lambda: model, "roc_auc") == value(data, model, "roc_auc")
    with pytest.raises(InputError, match="has not been fitted"):
        value(data, untrained, "roc_auc")
