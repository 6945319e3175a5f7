"""Learners by kinds of column by sources: fitproof's predictions equal the library's own.

Run it with -s to see how many cells there are, and which are refused.
"""

import json
from collections import Counter
from io import StringIO
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
import statsmodels.formula.api as smf
import xgboost
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import fitproof
from fitproof.models.running import Running, load_and_run

ROWS = 240
_random = np.random.default_rng(0)
LEVEL = np.sort(_random.integers(0, 4, ROWS))  # so that no batch has every level
X = _random.normal(size=ROWS).round(3)
Y = (_random.random(ROWS) < 1 / (1 + np.exp(-np.array([-1, -3, 3, 1])[LEVEL] - X / 2))) * 1


def made(levels, dtype=None):
    """A column that the user made in pandas, and the text that pandas writes for it."""
    column = pd.Series([levels[at] for at in LEVEL], dtype=dtype)
    return column, pd.DataFrame({"g": column, "x": X, "y": Y}).to_csv(index=False)


def read(levels):
    """A file, and the column that pandas reads from it."""
    text = made(levels)[1]
    return pd.read_csv(StringIO(text))["g"], text


KINDS = {
    "text": made(["b", "a", "d", "c"]),
    "accents": made(["Zürich", "Genève", "Bern", "Sion"]),
    "text with NaN": made(["b", None, "d", "c"]),
    "text with None": made(["b", None, "d", "c"], object),
    "NA as a word": made(["EU", "NA", "None", "US"]),
    "NA as a gap": read(["Brick", "None", "Stone", "NA"]),
    "postcodes as text": made(["02134", "01002", "10001", "94110"]),
    "postcodes as integers": read(["02134", "01002", "10001", "94110"]),
    "true as text": made(["true", "true", "false", "false"]),
    "true as a boolean": read(["true", "true", "false", "false"]),
    "booleans with gaps": read(["true", None, "false", "false"]),
    "1.0 as text": made(["1.0", "2.0", "4.0", "3.0"]),
    "integers with gaps": read(["7", None, "30", "2"]),
    "nullable integers": made([7, None, 30, 2], "Int64"),
    "integers as objects": made([7, 5, 30, 2], object),
    "ordered category": made(list("smlx"), pd.CategoricalDtype(list("tsmlx"), ordered=True)),
    "integer category": made([7, None, 30, 2], pd.CategoricalDtype(np.array([30, 7, 2], "i4"))),
    "float32": made([0.1, 0.7, 0.3, 1.1], "float32"),
    "dates as text": made(["2026-01-05", "2026-02-01", "2025-12-24", "2026-01-06"]),
}


def one_hot(*before, columns=("g",)):
    encoder = make_pipeline(*before, OneHotEncoder(handle_unknown="ignore"))
    chosen = columns if callable(columns) else list(columns)
    steps = make_column_transformer((encoder, chosen), ("passthrough", ["x"]))
    return make_pipeline(steps, LogisticRegression())


def fitted(model, inputs):
    return inputs, model.fit(inputs, Y), model.predict_proba(inputs)[:, 1]


def saved(learner, name, save):
    def train(inputs):
        inputs, model, scores = learner(inputs)
        save(model, name)
        return inputs, name, scores

    return train


def categorised(inputs):
    return inputs.astype({"g": "category"})


def light():
    return lightgbm.LGBMClassifier(n_estimators=4, min_data_per_group=5, verbose=-1, n_jobs=1)


def with_lightgbm(inputs):
    return fitted(light(), categorised(inputs))


def with_xgboost(inputs):
    model = xgboost.XGBClassifier(n_estimators=4, enable_categorical=True, n_jobs=1)
    return fitted(model, categorised(inputs))


def as_before_3_1(model, name):
    """XGBoost stored no categories then."""
    stored = json.loads(model.get_booster().save_raw("json"))
    del stored["learner"]["gradient_booster"]["model"]["cats"]
    Path(name).write_text(json.dumps(stored))


def with_catboost(inputs):
    model = catboost.CatBoostClassifier(
        4, depth=3, cat_features=["g"], verbose=0, allow_writing_files=False, thread_count=1
    )
    return fitted(model, inputs)


def behind_a_transformer(inputs):
    first = make_column_transformer((SimpleImputer(), ["x"]), remainder="passthrough")
    model = make_pipeline(first.set_output(transform="pandas"), light())
    return fitted(model, categorised(inputs))


def with_formula(inputs):
    results = smf.logit("y ~ C(g) + x", inputs.assign(y=Y), missing="raise").fit(disp=0)
    return inputs, results, results.predict(inputs)


def with_onnx(inputs):
    from onnxruntime import InferenceSession

    inputs = inputs.astype({"x": "float32"})
    inputs = inputs.astype({"g": object}) if inputs.g.dtype == "str" else inputs
    _, model, scores = fitted(one_hot(), inputs)
    exported = to_onnx(model, inputs[:1]).SerializeToString()
    if InferenceSession(exported).get_inputs()[0].type != "tensor(string)" and inputs.g.hasnans:
        raise ValueError("an integer tensor has no gaps")
    Path("model.onnx").write_bytes(exported)
    return inputs, "model.onnx", scores


def on_polars(inputs):
    _, model, scores = fitted(one_hot(), frame := pl.from_pandas(inputs))
    return frame, model, scores


def search():
    return GridSearchCV(one_hot(), {"logisticregression__C": [1]}, cv=[(np.arange(ROWS),) * 2])


IMPUTER = SimpleImputer(strategy="most_frequent")
LEARNERS = {
    "one-hot": lambda inputs: fitted(one_hot(), inputs),
    "trained on Polars": on_polars,
    "imputer": lambda inputs: fitted(one_hot(IMPUTER), inputs),
    "own step": lambda inputs: fitted(
        make_pipeline(FunctionTransformer(lambda f: f[["x", "g"]]), one_hot()), inputs
    ),
    "histogram": lambda inputs: fitted(
        HistGradientBoostingClassifier(max_iter=4), categorised(inputs)
    ),
    "voting": lambda inputs: fitted(
        VotingClassifier([("a", one_hot()), ("b", light())], voting="soft"), categorised(inputs)
    ),
    "calibrated": lambda inputs: fitted(
        CalibratedClassifierCV(one_hot(), cv=2, ensemble=False), inputs
    ),
    "search in skops": saved(lambda inputs: fitted(search(), inputs), "m.skops", skops.io.dump),
    "selector in skops": saved(
        lambda inputs: fitted(one_hot(IMPUTER, columns=make_column_selector("g")), inputs),
        "m.skops",
        skops.io.dump,
    ),
    "LightGBM": with_lightgbm,
    "LightGBM file": saved(with_lightgbm, "m.txt", lambda m, name: m.booster_.save_model(name)),
    "LightGBM behind a transformer": behind_a_transformer,
    "XGBoost": with_xgboost,
    "XGBoost file": saved(with_xgboost, "m.ubj", lambda m, name: m.save_model(name)),
    "XGBoost before 3.1": saved(with_xgboost, "m.json", as_before_3_1),
    "CatBoost": with_catboost,
    "CatBoost file": saved(with_catboost, "m.cbm", lambda m, name: m.save_model(name)),
    "statsmodels": with_formula,
    "ONNX": with_onnx,
}


UNTRAINABLE = {
    "imputer": 1,
    "selector": 1,
    "XGBoost": 5,
    "CatBoost": 8,
    "statsmodels": 7,
    "ONNX": 5,
}


def sources(inputs, text):
    """Each source of the rows, and the size of its batches."""
    Path("rows.csv").write_text(text, encoding="utf-8")
    if isinstance(inputs, pl.DataFrame):
        own = polars = inputs.with_columns(y=Y)
        own.write_parquet("rows.parquet")
    else:
        own = inputs.assign(y=Y)
        polars = pl.from_pandas(own)
        own.to_parquet("rows.parquet")
        yield "pandas", own, None
    yield from [
        ("Polars", polars, None),
        ("CSV", "rows.csv", None),
        ("Parquet", "rows.parquet", None),
    ]
    yield from [("frame in batches", own, 130), ("CSV in batches", "rows.csv", 130)]


def agrees(source, model, batch_rows, expected):
    if batch_rows:
        result = fitproof.measure(
            source, target="y", model=model, metric="log_loss", batch_rows=batch_rows
        )
        return result.estimates["value"][0] == pytest.approx(log_loss(Y, expected), rel=1e-5)
    scores = load_and_run(source, Running(target="y", model=model)).models[0].score
    return np.allclose(scores, expected, rtol=0, atol=1e-5)


def cannot_be_known(learner, source, inputs):
    """Where XGBoost stored no categories, only a pandas frame or its Parquet file has them."""
    if learner != "XGBoost before 3.1":
        return False
    kept = source == "Parquet" and inputs.g.cat.categories.inferred_type == "string"
    return not (kept or source in ("pandas", "frame in batches"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("learner", LEARNERS)
def test_predictions_equal_the_librarys_own(learner):
    cells, untrainable = Counter(), []
    for kind, (column, text) in KINDS.items():
        try:
            inputs, model, expected = LEARNERS[learner](pd.DataFrame({"g": column, "x": X}))
        except Exception:  # the library itself refuses such a column
            untrainable.append(kind)
            continue
        for name, source, batch_rows in sources(inputs, text):
            if cannot_be_known(learner, name, inputs):
                with pytest.raises(fitproof.InputError, match='learnt "g" as a category'):
                    agrees(source, model, batch_rows, expected)
                cells["refused"] += 1
            else:
                assert agrees(source, model, batch_rows, expected), (kind, name)
                cells["equal"] += 1
    print(learner, dict(cells))
    assert len(untrainable) <= UNTRAINABLE.get(learner.split()[0], 0), untrainable
