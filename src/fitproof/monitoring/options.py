"""The options of monitoring."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from fitproof.data.batches.opening import Scaling
from fitproof.data.dataset import Dataset
from fitproof.engine.guards import Guards, guards
from fitproof.engine.scoring import Scoring, choose_metrics, headline
from fitproof.errors import InputError
from fitproof.models.running import Running
from fitproof.options import Source, option
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.declaration import every_class
from fitproof.stats.tallies import Cells

_COMPLETE = 0.75  # the share of periods that must hold every class for a macro average to lead


@dataclass(kw_only=True)
class Monitoring(Running, Scoring, Scaling):
    """Monitoring"""

    labels: Source = option("production's outcomes, joined on --id", metavar="FILE")
    method: Literal["auto", "cbpe", "dle", "weighting", "mandoline"] | None = option(
        "how to estimate performance without labels (default: auto)"
    )
    weigh_by: Literal["segments", "density"] | None = option(
        "for weighting: the segments of --by, or found ones (default); or a density ratio"
    )
    slice: Sequence[Any] = option(
        'for mandoline: a column of truths, a condition such as "age > 60" or '
        "\"text ~ 'refund'\", or file.py:name; repeatable",
        (),
        metavar="SLICE",
        repeat=True,
    )
    slice_noise: Sequence[float] = option(
        "how often the slices are wrong: one rate, or one for each", (), metavar="X,Y", commas=True
    )
    categorical: Sequence[str] = option(
        "columns of numbers to watch as categories", (), metavar="A,B", commas=True
    )
    continuous: Sequence[str] = option(
        "columns of codes to watch as numbers", (), metavar="A,B", commas=True
    )
    label_delay: int | None = option(
        "replay history as if each period's labels had come N periods late",
        metavar="N",
        between=(0, 10_000),
    )


def watched_metrics(dataset: Dataset, options: Monitoring) -> list[Metric]:
    """Those that were named, or else the few that a terminal has room for. The primary is first."""
    metrics = choose_metrics(dataset, options)
    shown = [metric for metric in metrics if metric.name in headline(metrics, options)]
    primary = next((metric for metric in shown if metric.directed), shown[0])
    return sorted(shown, key=lambda metric: metric is not primary)


def watched_guards(dataset: Dataset, options: Monitoring) -> Guards:
    return guards(choose_metrics(dataset, options, extend=True), dataset.models[0])


def observed_metrics(dataset: Dataset, options: Monitoring) -> list[Metric]:
    """The watched metrics, then the guards that need labels."""
    guarded = replace(watched_guards(dataset, options), share=None)
    metrics = {metric.name: metric for metric in (*watched_metrics(dataset, options), *guarded)}
    return list(metrics.values())


def suit_metrics(reference: Dataset, options: Monitoring) -> list[str]:
    """Lead with accuracy where periods lack classes, unless a metric was named. Returns a note."""
    if reference.task.kind != "multiclass" or reference.periods is None:
        return []
    metrics, classes = watched_metrics(reference, options), len(reference.task.classes)
    held = Cells(reference.periods).histogram(reference.target, classes, None)[:, 0] > 0
    complete = (held == held.any(0)).all(1)
    if metrics[0].events is not every_class or complete.mean() >= _COMPLETE:
        return []
    why = f"Periods often lack a class, so their {metrics[0].name} is not comparable"
    if options.metric:
        return [f"{why}. Consider --metric accuracy, or longer periods."]
    options.metric = ["accuracy", *(m.name for m in metrics if m.name != "accuracy")]
    return [f"{why}, and the primary metric is accuracy (--metric)."]


def check_method(options: Monitoring, dataset: Dataset) -> None:
    method, regression = options.method, dataset.task.kind == "regression"
    if method == "cbpe" and (regression or dataset.models[0].score is None):
        fix = "Use --method dle or auto" if regression else "Add scores, or use --method auto"
        raise InputError(f"--method cbpe needs a classifier's scores. {fix}.")
    if method == "dle" and not regression:
        raise InputError("--method dle is for regression. Use --method cbpe or auto.")
    if (method == "mandoline") != bool(options.slice):
        raise InputError("--method mandoline and --slice go together. Give both, or neither.")
    if options.weigh_by and method != "weighting":
        raise InputError("--weigh-by applies only to --method weighting. Add that.")
    noise = options.slice_noise
    if noise and (len(noise) not in (1, len(options.slice)) or not options.slice):
        raise InputError("--slice-noise takes one rate, or one for each --slice.")
    if not all(0 <= rate < 0.5 for rate in noise):
        raise InputError("--slice-noise takes rates from 0 to under 0.5. At 0.5 a slice is a coin.")
