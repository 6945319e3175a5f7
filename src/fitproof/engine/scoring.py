"""The options that say how a model is scored, and the metrics that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fitproof.data.dataset import Dataset, Model
from fitproof.data.task import Settings, Task, describe_metric
from fitproof.engine.subjects import supports
from fitproof.errors import InputError, suggestion
from fitproof.models.imports import import_named
from fitproof.options import Function, Given, Option, flag, option
from fitproof.results.phrases import quoted
from fitproof.stats.metrics.declaration import Declaration, Metric, listed, lookup

MARGIN = 0.02


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """Metrics"""

    metric: Option[Function | Metric | Sequence[Function | Metric], Sequence[Any]] = option(
        "a metric's name, or your own as file.py:name; repeatable; the first is the primary one",
        (),
        metavar="NAME",
        commas=True,
    )
    beta: float = option("how much more recall counts in fbeta", 2.0, between=(1e-3, 1e3))
    quantile: float = option("the quantile that pinball scores", 0.5, between=(0, 1))
    tweedie_power: float = option(
        "the power of tweedie_deviance: 1 is Poisson, 2 is gamma, and 0 is squared error", 1.5
    )
    value: Given[str | Sequence[str] | Mapping[Any, float | str]] = option(
        "what outcomes earn: tp=COLUMN,tn=1; for several classes right=2 or ACTUAL>PREDICTED=1",
        metavar="OUTCOME=X,...",
        repeat=True,
    )
    cost: Given[str | Sequence[str] | Mapping[Any, float | str]] = option(
        "what outcomes cost: fp=2,fn=0.6*COLUMN; wrong=3; over=1,under=4 per unit of error",
        metavar="OUTCOME=X,...",
        repeat=True,
    )
    horizon: str | int | None = option(
        "how far ahead the forecasts look, in steps or as 6h, 7d, 2w, 1mo; adds the last known "
        "value as a baseline",
        metavar="N",
    )
    margin: float | None = option(
        "the smallest difference that matters (default: 2% of the baseline's value)",
        between=(0, 1e300),
    )
    seed: int = option("the seed of everything random", 0, between=(0, 2**32 - 1), metavar="N")

    def margin_around(self, baseline: float) -> float:
        return MARGIN * abs(baseline) if self.margin is None else self.margin


def choose_metrics(dataset: Dataset, scoring: Scoring, *, extend: bool = False) -> list[Metric]:
    """The named metrics, primary first. The defaults stand in for them, or `extend` them."""
    task, power = dataset.task, scoring.tweedie_power
    if not (power == 0 or 1 <= power <= 10):
        raise InputError(f"--tweedie-power cannot be {power:g}. Give 0, or a power from 1 to 10.")
    settings = Settings(scoring.beta, scoring.quantile, power, scoring.value, scoring.cost)
    declared = task.metrics(settings)
    named = [_checked(_resolve(given, task, declared), dataset) for given in scoring.metric]
    usable = [
        replace(metric, one_sided=True) if metric.name in task.won_by_constants else metric
        for metric in listed(declared)
        if metric.default and any(supports(model, metric) for model in dataset.models)
    ]
    if (scoring.value or scoring.cost) and not lookup(declared, "value"):
        raise InputError(f"--value and --cost do not apply to a {task.kind} task. Leave them out.")
    everyone = (*dataset.models, *dataset.baselines)
    usable.sort(
        key=lambda metric: (
            not all(supports(model, metric) for model in everyone),
            _place(metric.name, task.primary),
        )
    )
    usable[1:] = sorted(usable[1:], key=lambda metric: _place(metric.name, task.headline))
    defaults = [m for m in usable if extend or not named or m.payoff is not None]
    unique: dict[str, Metric] = {}
    for metric in named + defaults:
        shown = not task.headline or metric.name in task.headline
        unique.setdefault(metric.name, replace(metric, headline=shown))
    for name in task.parity if dataset.protected else ():
        audited = lookup(declared, name)
        if audited and any(supports(model, audited) for model in dataset.models):
            unique.setdefault(name, audited)
    return list(unique.values())


def headline(metrics: Sequence[Metric], scoring: Scoring) -> list[str]:
    """The few metrics that a terminal has room for."""
    named = max(1, len(scoring.metric))
    return [metric.name for place, metric in enumerate(metrics) if place < named or metric.headline]


def _place(name: str, order: Sequence[str]) -> int:
    return order.index(name) if name in order else len(order)


def _resolve(given: Any, task: Task, declared: Sequence[Declaration]) -> Metric:
    if isinstance(given, str) and ":" not in given:
        return _named(given.strip().lower(), task, declared)
    metric = import_named(given, "--metric") if isinstance(given, str) else given
    if not isinstance(metric, Metric):
        raise InputError(
            f"{quoted(getattr(metric, '__name__', metric))} does not say which way is better. "
            'Wrap it: fitproof.metric(function, better="higher").'
        )
    return task.adopt(metric)


def _named(name: str, task: Task, declared: Sequence[Declaration]) -> Metric:
    if metric := lookup(declared, name):
        if metric.name == "value" and metric.payoff is None:
            raise InputError("The value metric needs amounts. Add --cost or --value.")
        return metric
    if foreign := describe_metric(name):
        fix = task.instead_of(foreign)
        raise InputError(f'"{name}" does not apply to a {task.kind} task. {fix}')
    hint = suggestion(name, (metric.name for metric in listed(declared)))
    raise InputError(f'There is no metric "{name}". {hint}')


def _checked(metric: Metric, dataset: Dataset) -> Metric:
    for model in dataset.models:
        if not supports(model, metric):
            raise InputError(f'"{metric.name}" needs {_lacking(model, metric, dataset.task)}')
    return metric


def _lacking(model: Model, metric: Metric, task: Task) -> str:
    name = quoted(model.name)
    if metric.needs == "prediction":
        return f"labels, and {name} holds scores that are not probabilities. Add --threshold."
    if metric.needs == "range":
        return f"ranges that {name} does not state. Add --interval, --quantiles or --samples."
    if model.score is not None:
        return f"probabilities, and {name} has scores outside 0 to 1. Use a ranking metric."
    if task.score_role is None:
        return f"scores, which a {task.kind} task does not have. Choose another metric."
    return f"scores, and {name} has only labels. Add {flag(task.score_role)}."
