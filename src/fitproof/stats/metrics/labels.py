"""Metrics of predicted labels, as formulas over confusion counts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fitproof.stats.arrays import divide
from fitproof.stats.metrics.declaration import (
    Declaration,
    Family,
    Formula,
    Metric,
    average,
    every_class,
    minority,
    positive_class,
)
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Confusion

TP, FP, FN, TN = range(4)


def wrong_label(rows: Rows) -> Array:
    return rows.prediction != rows.target


def _label_metric(name: str, title: str, about: str, formula: Formula, **more: Any) -> Metric:
    return Metric(name, title, about, Confusion(), formula, **more)


def _share(name: str, title: str, about: str, right: int, wrong: int, **more: Any) -> Metric:
    def cases(counts: Array) -> Array:
        return counts[..., right] + counts[..., wrong]

    def share(counts: Array) -> Array:
        return divide(counts[..., right], cases(counts))

    traits = {"events": cases, "proportion": True, "one_sided": True}
    return positive_class(_label_metric(name, title, about, share, **traits, **more))


def _margins(counts: Array) -> tuple[Array, Array, Array]:
    """The share that is right, and each class's share of outcomes and of predictions."""
    actual, called = Confusion.support(counts), counts[..., TP] + counts[..., FP]
    return (
        divide(counts[..., TP].sum(-1), actual.sum(-1)),
        divide(actual, actual.sum(-1, keepdims=True)),
        divide(called, called.sum(-1, keepdims=True)),
    )


def accuracy(counts: Array) -> Array:
    return _margins(counts)[0]


def balanced_accuracy(counts: Array) -> Array:
    support = Confusion.support(counts)
    occurs = support > 0
    balanced = average(divide(counts[..., TP], support), occurs)
    return np.where(occurs.sum(-1) > 1, balanced, np.nan)


def _beyond_chance(counts: Array) -> Array:
    right, actual, called = _margins(counts)
    excess = right - (actual * called).sum(-1)
    return np.where(np.abs(excess) < 1e-14, 0, excess)  # chance itself scores exactly 0


def mcc(counts: Array) -> Array:
    _, actual, called = _margins(counts)
    spread = (actual * (1 - actual)).sum(-1) * (called * (1 - called)).sum(-1)
    return divide(_beyond_chance(counts), np.sqrt(spread.clip(min=0)))


def kappa(counts: Array) -> Array:
    _, actual, called = _margins(counts)
    return divide(_beyond_chance(counts), 1 - (actual * called).sum(-1))


def _f_score(beta: float) -> Callable[[Array], Array]:
    def formula(counts: Array) -> Array:
        hits = (1 + beta**2) * counts[..., TP]
        return divide(hits, hits + beta**2 * counts[..., FN] + counts[..., FP])

    return formula


def _both_minorities(counts: Array) -> Array:
    return np.minimum(minority(counts), minority(counts[..., [TP, FN, FP, TN]]))


def f_metric(name: str, beta: float, note: str = "") -> Metric:
    """Its title and meaning give beta only if its name does, as a stored result has no more."""
    title, times = (f"F{beta:g}", f"{beta:g}") if name[-1].isdigit() else ("F-beta", "beta")
    weighing = "" if times == "1" else f", with recall {times} times as important"
    each = _label_metric(
        name,
        title,
        f"the harmonic mean of precision and recall{weighing}",
        _f_score(beta),
        undefined="no row is positive or predicted positive",
        default=name == "f1",
        note=note,
    )
    return positive_class(each)


def favourable_rate(code: int | None) -> Metric:
    """The share of rows that get one class, which is undefined until the class is known."""

    def share(counts: Array) -> Array:
        if code is None:
            return np.full(counts.shape[:-2], np.nan)
        wanted = counts[..., code, :]
        return divide(wanted[..., TP] + wanted[..., FP], wanted.sum(-1))

    return _label_metric(
        "favourable_rate",
        "Favourable rate",
        "the share of rows that get the favourable decision",
        share,
        direction="neither",
        needs_labels=False,
        undefined="no class is named as favourable",
        default=False,
        proportion=True,
        one_sided=True,
    )


METRICS: list[Declaration] = [
    _label_metric(
        "accuracy",
        "Accuracy",
        "the share of rows labelled correctly",
        accuracy,
        proportion=True,
        guard="labels",
    ),
    _label_metric(
        "balanced_accuracy",
        "Balanced accuracy",
        "recall averaged over classes, so that each class counts the same",
        balanced_accuracy,
        undefined="the outcomes are all one class",
        events=every_class,
    ),
    _share(
        "precision",
        "Precision",
        "of the rows called positive, the share that are",
        *(TP, FP),
        undefined="no row is predicted positive",
    ),
    _share(
        "recall",
        "Recall",
        "of the positive rows, the share that are found",
        *(TP, FN),
        undefined="no row is positive",
    ),
    _share(
        "specificity",
        "Specificity",
        "of the negative rows, the share called negative",
        *(TN, FP),
        undefined="no row is negative",
    ),
    _share(
        "npv",
        "NPV",
        "of the rows called negative, the share that are",
        *(TN, FN),
        undefined="no row is predicted negative",
    ),
    _share(
        "false_positive_rate",
        "False positive rate",
        "of the negative rows, the share called positive",
        *(FP, TN),
        direction="lower",
        undefined="no row is negative",
        default=False,
    ),
    _share(
        "false_negative_rate",
        "False negative rate",
        "of the positive rows, the share that are missed",
        *(FN, TP),
        direction="lower",
        undefined="no row is positive",
        default=False,
    ),
    positive_class(
        _label_metric(
            "selection_rate",
            "Selection rate",
            "the share of rows called positive",
            lambda counts: divide(counts[..., TP] + counts[..., FP], counts.sum(-1)),
            direction="neither",
            needs_labels=False,
            guard="share",
            events=lambda counts: counts.sum(-1),
            proportion=True,
            one_sided=True,
        )
    ),
    Family("f1", r"f(\d+(?:\.\d+)?)", lambda beta: f_metric(f"f{beta}", float(beta))),
    _label_metric(
        "mcc",
        "MCC",
        "the correlation between predicted and actual labels",
        mcc,
        range=(-1, 1),
        undefined="the outcomes or the predictions are all one class",
        events=_both_minorities,
    ),
    _label_metric(
        "kappa",
        "Cohen's kappa",
        "agreement with the outcomes beyond what chance gives",
        kappa,
        range=(-1, 1),
        undefined="the outcomes and the predictions are all one class",
        events=_both_minorities,
    ),
]
