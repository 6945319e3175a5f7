"""The loss to expect of each row, going by what the model says about it and nothing else.

A correct model errs more where it is unsure, near its decision boundary, or where the numbers are
large. Each is a smooth trend, fitted here with so few parameters that it cannot hide a slice.
"""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
from scipy import special

from fitproof.engine.diagnostics import Difficulty
from fitproof.evaluation.slices.rules import Scale
from fitproof.stats.arrays import divide
from fitproof.stats.rows import Array, weighted
from fitproof.stats.separation import ranks

_MOST_CLASSES, _MOST_DRIVERS, _STEPS = 8, 10, 30
_DRIVES = 4  # standard deviations beyond what a feature explains by chance
_FAITHFUL = 0.2  # the share of the labels' variance that a stand-in for the model must explain


def expected_loss(
    losses: Array, weight: Array | None, difficulty: Difficulty, scales: Sequence[Scale]
) -> Array:
    """The best of a few lines, through the losses of the rows that have the same label."""
    curves, labels = difficulty.curves, difficulty.labels
    if not curves and labels is not None:
        nearness = _nearness_to_boundary(labels, scales)
        curves = [nearness**power for power in (1, 2, 4, 6)]
    groups = np.zeros(len(losses), np.intp) if labels is None else labels.astype(np.intp)
    fits = [_line(curve, losses, groups, weight) for curve in curves or [np.zeros(len(losses))]]
    best = min(fits, key=lambda fit: weighted(np.square(losses - fit), weight).sum())
    return best.clip(min=0)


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
