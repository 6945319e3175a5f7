"""The options that say how a model is scored, and the metrics that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fitproof.data.dataset import Dataset, Model
from fitproof.engine.payoff import payoff_of
from fitproof.engine.subjects import supports
from fitproof.errors import InputError
from fitproof.models.imports import import_named
from fitproof.options import option
from fitproof.results.phrases import quoted
from fitproof.stats.metrics import Metric, Settings, declared, find

MARGIN = 0.02
_PRIMARY = ("roc_auc", "f1", "f1_macro", "mae")
_PRIMARY_IF_SKEWED = ("poisson_deviance", "rmse")  # both are least at the true mean
_LEAST_AT_MEDIAN = ("mae", "wape", "mape", "median_ae", "within_10pct")
_HEADLINE = (
    *("roc_auc", "roc_auc_macro", "average_precision", "log_loss", "accuracy", "precision"),
    *("recall", "f1", "f1_macro", "mae", "rmse", "wape", "bias", "r2", "value"),
    "poisson_deviance",
)


@dataclass(kw_only=True)
class Scoring:
    """Metrics"""

    metric: Sequence[Any] = option(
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
    value: Any = option(
        "what outcomes earn: tp=9,tn=1; for several classes right=2 or ACTUAL>PREDICTED=1",
        metavar="OUTCOME=X,...",
        repeat=True,
    )
    cost: Any = option(
        "what outcomes cost: fp=2,fn=5; wrong=3; over=1,under=4 per unit of a predicted number",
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
    payoff = payoff_of(task, scoring.value, scoring.cost)
    settings = Settings(scoring.beta, scoring.quantile, payoff, power, task)
    named = [_checked(_resolve(given, settings), dataset) for given in scoring.metric]
    usable = [
        metric
        for metric in declared(settings)
        if metric.default
        and task.kind in metric.tasks
        and any(supports(model, metric) for model in dataset.models)
    ]
    if task.skewed:  # the median wins on these without predicting anything
        usable = [replace(m, one_sided=True) if m.name in _LEAST_AT_MEDIAN else m for m in usable]
    everyone = (*dataset.models, *dataset.baselines)
    usable.sort(
        key=lambda metric: (
            not all(supports(model, metric) for model in everyone),
            _place(metric.name, _PRIMARY_IF_SKEWED if task.skewed else _PRIMARY),
        )
    )
    usable[1:] = sorted(usable[1:], key=lambda metric: _place(metric.name, _HEADLINE))
    defaults = [m for m in usable if extend or not named or m.payoff is not None]
    unique: dict[str, Metric] = {}
    for metric in named + defaults:
        unique.setdefault(metric.name, metric)
    return list(unique.values())


def headline(metrics: Sequence[Metric], scoring: Scoring) -> list[str]:
    """The few metrics that a terminal has room for."""
    named = max(1, len(scoring.metric))
    return [m.name for place, m in enumerate(metrics) if place < named or m.name in _HEADLINE]


def _place(name: str, order: Sequence[str]) -> int:
    return order.index(name) if name in order else len(order)


def _resolve(given: Any, settings: Settings) -> Metric:
    if isinstance(given, str) and ":" not in given:
        metric = find(given.strip().lower(), settings)
        if metric.name == "value" and settings.payoff is None:
            raise InputError("The value metric needs amounts. Add --cost or --value.")
        return metric
    own = import_named(given, "--metric") if isinstance(given, str) else given
    if not isinstance(own, Metric):
        raise InputError(
            f"{quoted(getattr(own, '__name__', own))} does not say which way is better. "
            'Wrap it: fitproof.metric(function, better="higher").'
        )
    return own


def _checked(metric: Metric, dataset: Dataset) -> Metric:
    kind = dataset.task.kind
    if kind not in metric.tasks:
        if kind == "multiclass" and metric.classwise:
            fix = f"Name an average: {metric.name}_macro, _weighted or _micro."
        elif kind == "binary" and metric.classwise:
            fix = f"Use {metric.classwise.name}."
        else:
            fix = "Choose another metric, or correct --task."
        raise InputError(f'"{metric.name}" does not apply to a {kind} task. {fix}')
    for model in dataset.models:
        if not supports(model, metric):
            raise InputError(f'"{metric.name}" needs {_lacking(model, metric, kind)}')
    return metric


def _lacking(model: Model, metric: Metric, kind: str) -> str:
    name = quoted(model.name)
    if metric.needs == "prediction":
        return f"labels, and {name} holds scores that are not probabilities. Add --threshold."
    if model.score is not None:
        return f"probabilities, and {name} has scores outside 0 to 1. Use a ranking metric."
    role = "--score" if kind == "binary" else "--class-scores"
    return f"scores, and {name} has only labels. Add {role}."
