"""Metrics of scores: how well they rank, and how good they are as probabilities."""

import numpy as np

from fitproof.stats.arrays import divide
from fitproof.stats.metrics.declaration import (
    POSITIVE,
    Declaration,
    Family,
    Metric,
    minority,
    positive_class,
)
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Ranking, Reliability, Sums

CLIP = float(np.finfo(np.float64).eps)


def roc_auc(ranked: Array) -> Array:
    negatives, positives = ranked[..., 0, :], ranked[..., 1, :]
    beaten = negatives.cumsum(-1)
    wins = np.vecdot(positives, beaten) - np.vecdot(positives, negatives) / 2
    return divide(wins, positives.sum(-1) * beaten[..., -1])


def average_precision(ranked: Array) -> Array:
    negatives, positives = ranked[..., 0, ::-1], ranked[..., 1, ::-1]
    found, called = positives.cumsum(-1), negatives.cumsum(-1)
    called += found
    precision = np.divide(found, called, out=called, where=called > 0)
    return divide(np.einsum("...i,...i", positives, precision), found[..., -1])


def roc_auc_binning(ranked: Array, mixed: Array) -> Array:
    """A pair of rows in one bin counts as half won, and may be all won or all lost."""
    negatives, positives = ranked[..., 0, :], ranked[..., 1, :]
    return divide(np.vecdot(positives * mixed, negatives), 2 * ranked.sum(-1).prod(-1))


def _average_precision_binning(ranked: Array, mixed: Array) -> Array:
    """Within a bin, precision is highest if its positives come first, and lowest if last."""
    negatives, positives = ranked[..., 0, ::-1], ranked[..., 1, ::-1]
    found, false = positives.cumsum(-1), negatives.cumsum(-1)
    ends = ((found, false - negatives), (found - positives, false))
    highest, lowest = (np.nan_to_num(divide(right, right + wrong)) for right, wrong in ends)
    return divide(np.vecdot(positives * mixed[::-1], highest - lowest), found[..., -1])


def chance_of_outcome(rows: Rows) -> Array:
    """The score that each row gave to the class that came true."""
    assert rows.score is not None
    if rows.score.ndim == 1:
        chance = (rows.target == 0) - rows.score
        return np.abs(chance, out=chance)
    return rows.score[np.arange(len(rows)), rows.target]


def surprise(rows: Rows) -> Array:
    chance = chance_of_outcome(rows)
    np.log(chance.clip(CLIP, 1 - CLIP, out=chance), out=chance)
    return np.negative(chance, out=chance)


def squared_miss(rows: Rows) -> Array:
    assert rows.score is not None
    if rows.score.ndim == 1:
        miss = rows.score - rows.target
        return np.square(miss, out=miss)
    return np.einsum("ij,ij->i", rows.score, rows.score) - 2 * chance_of_outcome(rows) + 1


def calibration_gaps(bins: Array) -> Array:
    return divide(bins[..., 1, :], bins[..., 0, :].sum(-1, keepdims=True))


def _top_k(k: str) -> Metric:
    def credit(rows: Rows) -> Array:
        """Classes tied with the right one share the places that are left."""
        truth = chance_of_outcome(rows)[:, None]
        above, tied = (truth < rows.score).sum(1), (truth == rows.score).sum(1)
        return ((int(k) - above) / tied).clip(0, 1)

    about = f"the share of rows whose class is among the {k} highest scores"
    return Metric(
        f"top_{k}_accuracy",
        f"Top-{k} accuracy",
        about,
        Sums((credit,)),
        needs="score",
        proportion=True,
    )


METRICS: list[Declaration] = [
    positive_class(
        Metric(
            "roc_auc",
            "ROC AUC",
            "the chance that a positive row scores above a negative one",
            Ranking(),
            roc_auc,
            needs="score",
            undefined="there are no positive rows, or no negative ones",
            binning=roc_auc_binning,
            guard="ranking",
        )
    ),
    positive_class(
        Metric(
            "average_precision",
            "Average precision",
            "precision averaged over every level of recall",
            Ranking(),
            average_precision,
            needs="score",
            undefined="no row is positive",
            binning=_average_precision_binning,
        )
    ),
    Metric(
        "log_loss",
        "Log loss",
        "the mean of minus the log of the probability given to what happened",
        Sums((surprise,)),
        guard="loss",
        loss_name="log loss",
        direction="lower",
        range=POSITIVE,
        needs="probability",
        events=minority,
    ),
    Metric(
        "brier",
        "Brier score",
        "the mean squared gap between probability and outcome, summed over classes if several",
        Sums((squared_miss,)),
        guard="squared loss",
        direction="lower",
        range=(0, 2),
        needs="probability",
        events=minority,
    ),
    Metric(
        "calibration_error",
        "Calibration error",
        "the mean gap between probability and observed rate, over ten equal-width bins",
        Reliability(),
        lambda bins: np.abs(calibration_gaps(bins)).sum(-1),
        direction="lower",
        needs="probability",
        events=minority,
        one_sided=True,
        parts=calibration_gaps,
    ),
]
TOP_K = Family("top_2_accuracy", r"top_([1-9]\d*)_accuracy", _top_k)
