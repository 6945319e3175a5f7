"""The shares of the next period, by Thompson sampling."""

import math
from collections.abc import Sequence

import numpy as np

from fitproof.errors import InputError
from fitproof.experiments.decision import Standing
from fitproof.experiments.trial import Trial
from fitproof.stats.rows import Array

_DRAWS = 20_000


def thompson(trial: Trial, standings: Sequence[Standing], floor: float, seed: int) -> Array:
    """Each arm's share for the next period: the floor, and the rest by its chance of being best.

    An arm that breaks a guardrail cannot be best.
    """
    arms = len(trial.arms)
    if trial.steps is None and trial.probability is None:
        raise InputError(
            "A bandit's shares change over time. Add --time, --period or --probability."
        )
    if floor * arms > 1:
        problem = f"--floor is {floor:g}, more than each of {arms} arms can get"
        raise InputError(f"{problem}. Give a smaller one.")
    gain, error = np.zeros(arms), np.zeros(arms)
    for standing in standings:
        each = standing.outcome
        if not math.isfinite(each.gain[1]):
            return np.full(arms, 1 / arms)
        gain[each.arm] = -np.inf if standing.broken else each.gain[0]
        error[each.arm] = each.lift.errors[1]
    error[trial.control] = min(standing.outcome.lift.errors[0] for standing in standings)
    best = np.random.default_rng(seed).normal(gain, error, (_DRAWS, arms)).argmax(1)
    return (floor + (1 - arms * floor) * np.bincount(best, minlength=arms) / _DRAWS).round(12)
