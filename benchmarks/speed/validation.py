"""`crossval` beside scikit-learn's `cross_validate`, each as a whole process."""

from functools import partial

from benchmarks.speed.harness import Case
from benchmarks.speed.inputs import cached

EIGHT_METRICS = [
    *("roc_auc", "average_precision", "neg_log_loss", "neg_brier_score"),
    *("accuracy", "precision", "recall", "f1"),
]


def features():
    """A million rows of ten numbers and an outcome."""
    from benchmarks.surface import table

    return table(10**6, "binary", 10, 2, 1, seed=1).select("^x.*$", "y")


def crossval(path):
    return ["crossval", path, "--target", "y", "--model", "sklearn.naive_bayes:GaussianNB"]


def sklearn_folds(path):
    import pandas as pd
    from sklearn.model_selection import cross_validate
    from sklearn.naive_bayes import GaussianNB

    inputs = pd.read_parquet(path)
    target = inputs.pop("y")
    cross_validate(GaussianNB(), inputs, target, scoring=EIGHT_METRICS)


CASES = [
    Case(
        "`crossval` with its report, naive Bayes, 1M rows of 10 features",
        1.2,
        partial(cached, "features", features),
        crossval,
        sklearn_folds,
        "scikit-learn",
        whole_process=True,
    )
]
