"""What a model's own predictions claim about the outcomes.

Outcomes simulated from the predictions would have some statistics. Each statistic here is a mean
over rows, so what endless simulations would give is known exactly, row by row.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitproof.data.dataset import Dataset, Model, Predictive
from fitproof.engine.losses import class_chances
from fitproof.results.phrases import percent, quoted
from fitproof.stats.metrics.scores import chance_of_outcome
from fitproof.stats.rows import Array

_UNLIKELY = 0.05
_MOST_CLASSES = 10


@dataclass(frozen=True, eq=False)
class Claim:
    """`expected` is each row's mean of `observed`, if the model is right."""

    statistic: str
    observed: Array
    expected: Array
    strictly: Array | None = None  # `observed` without the outcomes that tie with a bound
    share: bool = True
    safe: int = 0  # 1 if more than expected is the cautious side, and -1 if fewer is


def claims(dataset: Dataset, model: Model) -> list[Claim]:
    if model.predictive is not None:
        return list(_of_numbers(dataset.target, model.predictive))
    return list(_of_classes(dataset, model)) if model.probabilistic else []


def _of_classes(dataset: Dataset, model: Model) -> Iterator[Claim]:
    assert model.score is not None
    target, binary = dataset.target, model.score.ndim == 1
    chances = class_chances(model.score)
    common = np.argsort(-np.bincount(target), kind="stable")[:_MOST_CLASSES]
    for code in [1] if binary else sorted(common):
        label = quoted(dataset.task.classes[code])
        yield Claim(f"outcomes that are {label}", target == code, chances[code])
    given, first = chance_of_outcome(dataset.rows(model)), chances.argmax(0)
    likeliest = chances[first, np.arange(len(first))]
    yield Claim("outcomes other than the likeliest class", target != first, 1 - likeliest, safe=-1)
    if (rare := (chances * (chances < _UNLIKELY)).sum(0)).any() or given.min() < _UNLIKELY:
        statistic = f"outcomes given under a {_UNLIKELY:.0%} chance"
        yield Claim(statistic, given < _UNLIKELY, rare, safe=-1)


def _of_numbers(target: Array, stated: Predictive) -> Iterator[Claim]:
    if stated.mean is not None:
        yield Claim("the mean outcome", target, stated.mean, share=False)
    bounds = list(zip(stated.levels, stated.values.T, strict=True))
    for level, low in bounds:
        for upper, high in bounds:
            if level < upper and np.isclose(level + upper, 1):
                yield Claim(
                    f"outcomes inside the {percent(upper - level)} interval",
                    (low <= target) & (target <= high),
                    np.full(len(target), upper - level),
                    (low < target) & (target < high),
                    safe=1,
                )
    for level, bound in [] if stated.interval_only else bounds:
        side, beyond = ("below", bound - target) if level <= 0.5 else ("above", target - bound)
        yield Claim(
            f"outcomes at or {side} the {percent(level)} quantile",
            beyond >= 0,
            np.full(len(target), min(level, 1 - level)),
            beyond > 0,
            safe=0 if level == 0.5 else -1,
        )
