import json
from threading import get_ident

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy import stats
from sklearn import model_selection as splitters
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import fitproof
from fitproof import InputError
from fitproof.cli import main
from fitproof.results.estimates import pick
from fitproof.validation import fitting
from tests.samples import codes

INPUTS = ["a", "b", "c"]


def rows(count=300, kind="binary", seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 3))
    signal = 2 * x[:, 0] - x[:, 1] + random.logistic(size=count)
    classes = np.array(["low", "mid", "high"])[np.digitize(signal, [-1, 1])]
    y = {"binary": (signal > 0.5).astype(int), "multiclass": classes, "regression": signal}[kind]
    return pl.DataFrame(x, INPUTS).with_columns(y=y)


def crossval(data, model=None, **options):
    model = LogisticRegression() if model is None else model
    return fitproof.crossval(data, target="y", model=model, **options)


def fold_values(result, metric, model=None):
    model = model or result.about["models"][0]
    return pick(result.estimates, model=model, metric=metric, fold=...)["value"].to_numpy()


SHUFFLED = {"shuffle": True, "random_state": 0}
BINARY = {"roc_auc": "roc_auc", "f1": "f1", "average_precision": "average_precision"}


@pytest.mark.parametrize(
    ("kind", "model", "options", "splitter", "metrics"),
    [
        ("binary", LogisticRegression(), {}, splitters.StratifiedKFold(**SHUFFLED), BINARY),
        ("binary", LinearSVC(), {"no_stratify": True}, splitters.KFold(**SHUFFLED), BINARY),
        (
            "binary",
            KNeighborsClassifier(4),  # with votes that tie
            {"folds": 3, "repeats": 2},
            splitters.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
            BINARY,
        ),
        (
            "multiclass",
            LogisticRegression(class_weight={"low": 3}),
            {},
            splitters.StratifiedKFold(**SHUFFLED),
            {"f1_macro": "f1_macro", "log_loss": "neg_log_loss", "roc_auc_macro": "roc_auc_ovr"},
        ),
        (
            "regression",
            Ridge(),
            {"unit": "ward"},
            splitters.GroupKFold(**SHUFFLED),
            {"r2": "r2", "mae": "neg_mean_absolute_error"},
        ),
        ("binary", LogisticRegression(), None, splitters.ShuffleSplit(4, random_state=1), BINARY),
    ],
)
def test_fold_scores_agree_with_scikit_learn(kind, model, options, splitter, metrics):
    data = rows(kind=kind).with_columns(ward=pl.int_range(300) * 7 % 40)
    options = {"splitter": splitter} if options is None else options
    result = crossval(data, model, features=INPUTS, **options)
    groups = data["ward"].to_numpy() if "unit" in options else None
    x, y = data[INPUTS].to_numpy(), np.array(data["y"].to_list())
    expected = splitters.cross_validate(model, x, y, groups=groups, cv=splitter, scoring=metrics)
    for metric in metrics:
        scores = np.abs(expected[f"test_{metric}"])
        assert fold_values(result, metric) == pytest.approx(scores)
        assert result.estimate(metric)["value"] == pytest.approx(scores.mean())
    assert not codes(result, "error")


def test_models_are_compared_with_the_corrected_test():
    models = {"line": LogisticRegression(), "tree": DecisionTreeClassifier(max_depth=1)}
    result = crossval(rows(), models, repeats=2)
    gaps = fold_values(result, "roc_auc", "line") - fold_values(result, "roc_auc", "tree")
    error = np.sqrt((1 / 10 + 1 / 4) * gaps.var(ddof=1))
    gap = result.estimate("roc_auc", against="tree")
    assert (gap["low"], gap["high"]) == pytest.approx(stats.t.interval(0.95, 9, gaps.mean(), error))
    test = result.details["corrected_tests"].filter(against="tree", metric="roc_auc")
    assert test["p"][0] == pytest.approx(2 * stats.t.sf(gaps.mean() / error, 9))
    assert '"line" is better than "tree" on ROC AUC.' in result.verdict.sentences
    assert [f.columns for f in result.findings if f.code == "worse-than-linear"] == [["tree"]]


def test_ranking_is_never_pooled_across_folds():
    data = rows(40).with_columns(side=pl.int_range(40) % 2)
    alone = crossval(data, DummyClassifier(), leave_one_out=True, by="side")
    ranked = alone.estimates.filter(pl.col("metric").is_in(["roc_auc", "average_precision"]))
    assert ranked["value"].is_null().all()
    assert alone.about["metrics"][0] == "f1"
    assert "curves" not in alone.details
    few = crossval(data, DummyClassifier(), folds=4, no_stratify=True, by="side")
    assert set(pick(few.estimates, metric="roc_auc", model="DummyClassifier")["value"]) == {0.5}
    assert few.estimate("roc_auc", slice="side = 0")["value"] == 0.5


def test_leave_one_out_agrees_with_scikit_learn():
    data = rows(30)
    x, y, cv = data[INPUTS].to_numpy(), data["y"].to_numpy(), splitters.LeaveOneOut()
    expected = splitters.cross_val_score(LogisticRegression(), x, y, cv=cv).mean()
    assert crossval(data, leave_one_out=True).estimate("accuracy")["value"] == expected


def test_text_columns_of_a_pandas_frame_reach_a_pipeline_and_lightgbm():
    shop = pl.when(pl.col("a") > 0).then(pl.lit("north")).otherwise(pl.lit("south"))
    data = rows().with_columns(shop=shop).drop("a").to_pandas()
    encoded = make_column_transformer((OneHotEncoder(), ["shop"]), remainder=StandardScaler())
    boosted = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1)
    result = crossval(data, [make_pipeline(encoded, LogisticRegression()), boosted], folds=3)
    assert all(result.estimate("roc_auc", m)["value"] > 0.75 for m in result.about["models"])


def test_ids_and_leaks_stay_out_unless_they_are_named():
    data = rows().with_columns(number=pl.int_range(300), refund=pl.col("y") * 9.5)
    result = crossval(data)
    assert fold_values(result, "roc_auc") == pytest.approx(fold_values(crossval(rows()), "roc_auc"))
    assert codes(result, "warning", "error") == ["leakage"]
    assert "leakage" in codes(crossval(data, features=["a", "refund"]), "error")


def test_a_class_that_a_fold_lacks_gets_no_probability():
    data = rows(90, "multiclass")
    data[0, "y"] = "unique"
    assert "certain-and-wrong" in codes(crossval(data))


def test_weights_reach_the_fit():
    data = rows().with_columns(w=1.0 + 9 * pl.col("y"))
    weighted, plain = crossval(data, weight="w"), crossval(data.drop("w"))
    assert weighted.estimate("recall")["value"] > plain.estimate("recall")["value"] + 0.1


def test_random_folds_on_time_or_units_are_findings():
    random = np.random.default_rng(0)
    timed = rows().with_columns(step=pl.int_range(300) // 3)
    assert "random-split-on-time" in codes(crossval(timed, time="step"))
    ordered = crossval(timed, time="step", splitter=splitters.TimeSeriesSplit(3))
    assert "random-split-on-time" not in codes(ordered)
    assert ordered.rows == {"read": 300, "used": 225, "never_tested": 75}
    grouped = rows().with_columns(patient=pl.int_range(300) // 6)
    assert not codes(crossval(grouped), "warning", "error")
    grouped = grouped.with_columns(y=np.repeat(random.random(50), 6) > random.random(300))
    assert "random-split-on-units" in codes(crossval(grouped, splitter=splitters.KFold(5)))
    assert "random-split-on-units" not in codes(crossval(grouped, unit="patient"))


def test_shuffled_outcomes_expose_a_step_fitted_beforehand_and_copies():
    code, data = "skill-on-shuffled-target", rows()
    assert code not in codes(crossval(data, shuffled=True))
    seen = FrozenEstimator(RandomForestClassifier(10).fit(data[INPUTS].to_pandas(), data["y"]))
    assert code in codes(crossval(data, seen, shuffled=True))
    assert code in codes(crossval(pl.concat([data] * 3), KNeighborsClassifier(1), shuffled=True))


def test_cleaner_data_tells_a_bad_model_from_bad_data():
    code = "fails-on-cleaner-data"
    noise = rows().with_columns(pl.col("y").shuffle(0))
    assert code not in codes(crossval(noise, cleaner="synthetic"))
    assert code not in codes(crossval(noise, cleaner=rows(seed=1)))
    assert code in codes(crossval(rows(), DummyClassifier(), cleaner="synthetic"))
    assert code in codes(crossval(rows(), DummyClassifier(), cleaner=rows(seed=1)))


def test_the_command_line_in_parallel_gives_what_python_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    rows().write_csv("data.csv")
    (tmp_path / "recipe.py").write_text(
        "from sklearn.ensemble import RandomForestClassifier\n"
        "def forest(): return RandomForestClassifier(5)"
    )
    options = "--target y --model recipe.py:forest --jobs 2 --out-of-fold held.csv --json -"
    assert main(["crossval", "data.csv", *options.split()]) == 0
    expected = crossval("data.csv", {"forest": RandomForestClassifier(5)})
    assert json.loads(capsys.readouterr().out)["estimates"] == expected.to_dict()["estimates"]
    assert "By fold" in (tmp_path / "fitproof-crossval.html").read_text(encoding="utf-8")
    held = pl.read_csv("held.csv")
    assert held["y"].equals(rows()["y"])
    right = (held["y"] == held["prediction_forest"]).mean()
    assert right == pytest.approx(expected.estimate("accuracy")["value"])


@pytest.mark.parametrize(
    ("model", "threaded"),
    [(RandomForestClassifier(3), True), (LogisticRegression(solver="liblinear"), False)],
)
def test_threads_change_no_number_and_spare_what_shares_a_seed(monkeypatch, model, threaded):
    monkeypatch.setattr(fitting, "_WORTH_THREADS", 0)
    monkeypatch.setattr(fitting, "_WORTH_WORKERS", np.inf)
    monkeypatch.setattr(fitting, "_BUSY_CORES", np.inf)
    monkeypatch.setattr(fitting, "cpu_count", lambda: 2)
    threads, fit = set(), fitting._fit
    monkeypatch.setattr(fitting, "_fit", lambda *job: threads.add(get_ident()) or fit(*job))
    assert crossval(rows(), model).estimates.equals(crossval(rows(), model, jobs=1).estimates)
    assert (len(threads) > 1) == threaded


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": lambda frame: frame}, "returned is of type DataFrame, which cannot predict"),
        ({"model": TargetEncoder()}, "cannot be trained"),
        ({"model": LogisticRegression(C=-1)}, "Training .* raised"),
        ({"folds": 400}, "cannot fill"),
        ({"folds": 3, "leave_one_out": True}, "one of them"),
        ({"splitter": splitters.GroupKFold()}, "needs --unit"),
        ({"splitter": [(range(200), range(150, 300))] * 2}, "trains on"),
        ({"out_of_fold": "held.doc", "model": LogisticRegression(C=-1)}, "Cannot write"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        crossval(rows(), **options)


def test_evaluate_fits_the_linear_baseline_on_the_training_rows():
    train, test = rows(), rows(600, seed=1)
    line = LogisticRegression().fit(train[INPUTS].to_pandas(), train["y"])
    roles = {"target": "y", "score": test["b"].to_numpy() / -20 + 0.5, "train": train}
    result = fitproof.evaluate(test, **roles)
    expected = fitproof.measure(test, target="y", model=line).estimate("roc_auc")["value"]
    found = result.estimate("roc_auc", "linear baseline")["value"]
    assert found == pytest.approx(expected, abs=0.002)
    assert "worse-than-linear" in codes(result, "warning")
    assert "Against a linear model" in result.to_html()
    without = fitproof.evaluate(test, no_linear_baseline=True, **roles)
    assert "linear baseline" not in without.estimates["model"]


def test_an_interval_near_a_perfect_score_stays_near_the_corrected_one():
    random = np.random.default_rng(3)
    x = random.normal(size=(100, 2))
    data = pl.DataFrame(x, ["a", "b"]).with_columns(y=x.sum(1) + random.normal(0, 0.2, 100) > 0)
    result = fitproof.crossval(data, target="y", model=LogisticRegression(), metric="accuracy")
    folds = result.estimates.filter(model="LogisticRegression", metric="accuracy")
    scores = folds.filter(pl.col("against").is_null()).drop_nulls("fold")["value"]
    least = scores.mean() - 2.776 * scores.std() * (1 / 5 + 1 / 4) ** 0.5
    assert least - 0.03 < result.estimate("accuracy")["low"] <= least + 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_the_lead_over_a_constant_is_as_uncertain_as_the_score(seed):
    x = np.random.default_rng(seed).normal(size=(500, 2))
    result = fitproof.crossval(
        pl.DataFrame({"a": x[:, 0], "y": x.sum(1) > 0}), target="y", model=LogisticRegression()
    )
    own, lead = (result.estimate("roc_auc", against=a) for a in (None, "constant probability"))
    assert lead["high"] - lead["low"] > 0.9 * (own["high"] - own["low"])


def test_an_easy_task_keeps_its_best_features():
    iris = load_iris(as_frame=True)
    model, folds = LogisticRegression(max_iter=500), splitters.StratifiedKFold(**SHUFFLED)
    for y in (iris.target, (iris.target == 0).astype(int)):
        result = crossval(iris.data.assign(y=y), model, metric="log_loss")
        expected = splitters.cross_val_score(model, iris.data, y, cv=folds, scoring="neg_log_loss")
        assert result.estimate("log_loss")["value"] == pytest.approx(-expected.mean(), rel=1e-3)


def test_a_pipeline_that_names_its_columns_is_matched_on_those_alone():
    model = make_pipeline(make_column_transformer((StandardScaler(), ["b"])), LogisticRegression())
    result = crossval(rows(), model)
    assert '"LogisticRegression" was trained on "b".' in result.notes
    assert result.details["linear_weights"]["term"].to_list() == ["b"]
    assert "worse-than-linear" not in codes(result)


def test_other_models_predictions_under_any_name():
    data, code = rows(2000), "prediction-as-feature"
    scored = data.with_columns(v2=1 / (1 + (0.5 - 2 * pl.col("a") + pl.col("b")).exp()))
    assert code in codes(crossval(scored), "warning")
    assert code not in codes(crossval(scored, features=[*INPUTS, "v2"]))
    assert code not in codes(crossval(data.with_columns(share=pl.col("c").rank() / 2001)))
    three = rows(kind="multiclass").with_columns(low=0.2, mid=0.3, high=0.5)
    assert '"LogisticRegression" was trained on "a", "b" and "c".' in crossval(three).notes


@pytest.mark.parametrize("classes", [["low", "mid"], ["low", "mid", "high"]])
def test_margins_of_a_fold_that_lacks_a_class_are_still_scores(classes):
    data = rows(150, "multiclass").filter(pl.col("y").is_in(classes))
    data[0, "y"] = "unique"
    x, y = data[INPUTS].to_numpy(), np.array(data["y"].to_list())
    folds = splitters.KFold(**SHUFFLED)
    expected = splitters.cross_val_score(LinearSVC(), x, y, cv=folds)
    found = fold_values(crossval(data, LinearSVC(), splitter=folds), "accuracy")
    assert found == pytest.approx(expected)
