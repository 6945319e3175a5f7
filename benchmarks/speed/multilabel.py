"""`measure` of tags beside scikit-learn."""

from benchmarks.speed.harness import Case
from benchmarks.speed.inputs import cached

ROWS, LABELS = 100_000, 50
AVERAGES = ("micro", "macro")


def tags():
    return cached("tags", _tags)


def _tags():
    import numpy as np
    import polars as pl
    from scipy.special import expit

    random = np.random.default_rng(0)
    score = expit(2 * random.normal(size=(ROWS, LABELS)) - np.linspace(2, 6, LABELS))
    return pl.DataFrame({"target": random.binomial(1, score), "score": score})


def _matrices(path):
    import polars as pl

    return [column.to_numpy() for column in pl.read_parquet(path)]


def measure(path):
    import fitproof

    target, score = _matrices(path)
    names = [f"{name}_{how}" for name in ("f1", "average_precision") for how in AVERAGES]
    return lambda: fitproof.measure(target=target, class_scores=score, metric=names)


def sklearn_values(path):
    from sklearn.metrics import average_precision_score, f1_score

    target, score = _matrices(path)

    def work():
        for how in AVERAGES:
            f1_score(target, score >= 0.5, average=how)
            average_precision_score(target, score, average=how)

    return work


CASES = [
    Case(
        "Tags: micro and macro F1 and average precision with intervals, 100,000 rows of 50 labels",
        3,
        tags,
        measure,
        sklearn_values,
        "scikit-learn",
    )
]
