"""The loss to expect of each row, going by what the model says about it and nothing else.

A correct model errs more where it is unsure, near its decision boundary, or where the numbers are
large. Each is a smooth trend, fitted here with so few parameters that it cannot hide a slice.
"""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
from scipy import special

from fitproof.data.dataset import Model
from fitproof.engine.losses import class_chances
from fitproof.evaluation.slices.rules import Scale
from fitproof.stats.arrays import divide
from fitproof.stats.metrics.scores import chance_of_outcome
from fitproof.stats.rows import Array, Rows, weighted
from fitproof.stats.separation import ranks

_MOST_CLASSES, _MOST_DRIVERS, _STEPS = 8, 10, 30
_RELATIVE = ("mean relative error", "miss rate")  # these may fall as the numbers grow
_DRIVES = 4  # standard deviations beyond what a feature explains by chance
_FAITHFUL = 0.2  # the share of the labels' variance that a stand-in for the model must explain


def states_uncertainty(rows: Rows, model: Model) -> bool:
    scored = rows.score is not None and (model.probabilistic or rows.score.ndim == 1)
    return scored or _width(model) is not None


def expected_loss(
    losses: Array, name: str, rows: Rows, model: Model, scales: Sequence[Scale]
) -> Array:
    """The best of a few lines, through the losses of the rows that have the same label."""
    regression = rows.task.kind == "regression"
    if regression:
        width = _width(model)
        size = np.abs(rows.prediction) if width is None else width
        size = size / (size.mean() or 1) + 0.01
        curves = [np.sqrt(size), size, size**2]
        if name in _RELATIVE:
            curves.append(1 / np.sqrt(size))
    elif states_uncertainty(rows, model):
        curves = [_doubt(rows, name)]
    else:
        nearness = _nearness_to_boundary(rows.prediction, scales)
        curves = [nearness**power for power in (1, 2, 4, 6)]
    labels = np.zeros(len(rows), np.intp) if regression else rows.prediction.astype(np.intp)
    fits = [_line(curve, losses, labels, rows.weight) for curve in curves]
    best = min(fits, key=lambda fit: weighted(np.square(losses - fit), rows.weight).sum())
    return best.clip(min=0)


def _width(model: Model) -> Array | None:
    stated = model.predictive
    return stated.width if stated and len(stated.levels) > 1 else None


def _doubt(rows: Rows, name: str) -> Array:
    """The loss that the model's own probabilities expect, up to a scale."""
    assert rows.score is not None
    chances = class_chances(rows.score)
    if name == "log loss":
        return special.entr(chances).sum(0)
    if name == "Brier score":
        return 1 - np.square(chances).sum(0)
    return 1 - chance_of_outcome(Rows(rows.task, rows.prediction, rows.prediction, rows.score))


def _nearness_to_boundary(labels: Array, scales: Sequence[Scale]) -> Array:
    """From 0 to 1, by the margin of an additive stand-in for a model that gives labels alone."""
    counts = np.bincount(labels)
    common = np.argsort(-counts, kind="stable")[: min(_MOST_CLASSES, np.count_nonzero(counts))]
    if len(common) < 2:
        return np.zeros(len(labels))
    called = labels == common[:, None]
    odds = np.array([_log_odds(one, scales) for one in called[: 1 if len(common) == 2 else None]])
    if np.square(called[0] - special.expit(odds[0])).mean() > (1 - _FAITHFUL) * called[0].var():
        return np.zeros(len(labels))
    second, first = np.sort(odds, axis=0)[-2:] if len(odds) > 1 else (0, np.abs(odds[0]))
    return ranks(second - first)


def _log_odds(called: Array, scales: Sequence[Scale]) -> Array:
    """A logistic regression on the bins of the features that matter, fitted one at a time."""
    centred = (called - called.mean()) / called.std()
    strengths = np.array([scale.explains([centred]) for scale in scales])
    drivers = [at for at in np.argsort(-strengths)[:_MOST_DRIVERS] if strengths[at] > _DRIVES]
    odds = np.full(len(called), special.logit(called.mean()), np.float32)
    for codes in islice(cycle(scales[at].codes.astype(np.intp) for at in drivers), _STEPS):
        chance = 0.5 + 0.5 * np.tanh(odds / 2)
        gradient_sum, curvature_sum = (
            np.bincount(codes, v) for v in (called - chance, chance * (1 - chance))
        )
        odds += (gradient_sum / (curvature_sum + 1)).clip(-2, 2)[codes]
    return odds


def _line(x: Array, y: Array, groups: Array, weight: Array | None) -> Array:
    """Least squares within each group, with a slope that is never negative."""
    sizes = np.bincount(groups, weight)

    def mean(values: Array) -> Array:
        return divide(np.bincount(groups, weighted(values, weight)), sizes)

    offset = x - mean(x)[groups]
    slope = np.nan_to_num(divide(mean(offset * y), mean(offset**2) + 1e-12)).clip(min=0)
    return mean(y)[groups] + slope[groups] * offset
