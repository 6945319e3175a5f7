"""`evaluate` and `measure` beside skore, scikit-learn, rapidstats and fairlearn."""

from pathlib import Path

from benchmarks.speed.harness import Case
from benchmarks.speed.inputs import april, million

TEN_METRICS = {
    "roc_auc": "roc_auc_score",
    "average_precision": "average_precision_score",
    "log_loss": "log_loss",
    "brier": "brier_score_loss",
    "accuracy": "accuracy_score",
    "balanced_accuracy": "balanced_accuracy_score",
    "precision": "precision_score",
    "recall": "recall_score",
    "f1": "f1_score",
    "mcc": "matthews_corrcoef",
}


def _arrays(path, *more):
    import polars as pl

    return [c.to_numpy() for c in pl.read_parquet(path).select("late", "score_boosted", *more)]


def evaluate(path):
    return ["evaluate", path, "--target", "late", "--score", "score_boosted"]


def skore_report(path):
    import numpy as np
    import pandas as pd
    import skore
    from sklearn.base import BaseEstimator, ClassifierMixin

    class Stored(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_ = np.array([0, 1])
            return self

        def predict_proba(self, X):
            return np.column_stack([1 - X["score_boosted"], X["score_boosted"]])

        def predict(self, X):
            return (X["score_boosted"] >= 0.5).to_numpy(int)

    features = pd.read_parquet(path)
    target = features.pop("late")
    report = skore.evaluate(Stored().fit(features, target), features, target, splitter="prefit")
    Path("report.html").write_text(report._repr_html_())


def measure(path):
    import fitproof

    target, score = _arrays(path)
    return lambda: fitproof.measure(target=target, score=score, metric=list(TEN_METRICS))


def sklearn_values(path):
    from sklearn import metrics

    target, score = _arrays(path)

    def work():
        given = [score] * 4 + [(score >= 0.5).astype(int)] * 6
        for name, values in zip(TEN_METRICS.values(), given, strict=True):
            getattr(metrics, name)(target, values)

    return work


def auc(path):
    import fitproof

    target, score = _arrays(path)
    return lambda: fitproof.measure(target=target, score=score, metric="roc_auc")


def rapidstats_auc(path):
    import rapidstats

    target, score = _arrays(path)
    bootstrap = rapidstats.Bootstrap(iterations=100, sampling_method="poisson", seed=0)
    return lambda: bootstrap.roc_auc(target, score)


def by_group(path):
    import polars as pl

    import fitproof

    frame = pl.read_parquet(path).select("late", "score_boosted", "carrier")
    roles = {"target": "late", "score": "score_boosted", "by": "carrier"}
    return lambda: fitproof.measure(frame, **roles, metric="accuracy")


def fairlearn_groups(path):
    from fairlearn.metrics import MetricFrame
    from sklearn.metrics import accuracy_score

    target, score, carrier = _arrays(path, "carrier")
    return lambda: (
        MetricFrame(
            metrics=accuracy_score,
            y_true=target,
            y_pred=(score >= 0.5).astype(int),
            sensitive_features=carrier,
            n_boot=100,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        ).by_group_ci
    )


_SKORE = {"requirements": ("skore==0.28.0", "pyarrow"), "whole_process": True}
CASES = [
    Case(
        "`evaluate` with its report, 27,564 rows",
        2.5,
        april,
        evaluate,
        skore_report,
        "skore",
        **_SKORE,
    ),
    Case(
        "`evaluate` with its report, 1M rows", 4, million, evaluate, skore_report, "skore", **_SKORE
    ),
    Case(
        "`measure`, ten metrics with intervals, 1M rows",
        10,
        million,
        measure,
        sklearn_values,
        "scikit-learn",
    ),
    Case(
        "AUC with an interval, 1M rows",
        50,
        million,
        auc,
        rapidstats_auc,
        "rapidstats",
        ("rapidstats==0.4.2", "numpy", "polars", "pyarrow"),
    ),
    Case(
        "Accuracy with intervals by 16 groups, 27,564 rows",
        200,
        april,
        by_group,
        fairlearn_groups,
        "fairlearn",
        ("fairlearn==0.15.0", "polars", "pyarrow"),
    ),
]
