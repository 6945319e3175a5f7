"""The options of monitoring, and the metrics that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from fitproof.data.batches.opening import Scaling
from fitproof.data.dataset import Dataset
from fitproof.data.protected import Protecting
from fitproof.engine.guards import Guards, guards
from fitproof.engine.scoring import Scoring, choose_metrics, headline
from fitproof.errors import InputError
from fitproof.evaluation.training import Training
from fitproof.models.running import Running
from fitproof.options import Function, Given, Names, Option, Source, option
from fitproof.stats.metrics import Metric
from fitproof.stats.metrics.concentration import varies_with_size
from fitproof.tasks.gating import Gating
from fitproof.tasks.options import TaskOptions
from fitproof.unlabelled.estimation import Estimation


@dataclass(frozen=True, kw_only=True)
class Monitoring(Running, Scoring, Protecting, Scaling, Training, TaskOptions):
    """Monitoring"""

    labels: Given[Source] = option("production's outcomes, joined on --id", metavar="FILE")
    method: Literal["auto", "cbpe", "dle", "weighting", "mandoline"] | None = option(
        "how to estimate performance without labels (default: auto)"
    )
    weigh_by: Literal["segments", "density"] | None = option(
        "for weighting: the segments of --by, or found ones (default); or a density ratio"
    )
    slice: Option[Function | Sequence[Function], Sequence[Any]] = option(
        'for mandoline: a column of truths, a condition such as "age > 60" or '
        "\"text ~ 'refund'\", or file.py:name; repeatable",
        (),
        metavar="SLICE",
        repeat=True,
    )
    slice_noise: Option[float | str | Sequence[float], Sequence[float]] = option(
        "how often the slices are wrong: one rate, or one for each", (), metavar="X,Y", commas=True
    )
    categorical: Names = option(
        "columns of numbers to watch as categories", (), metavar="A,B", commas=True
    )
    continuous: Names = option(
        "columns of codes to watch as numbers", (), metavar="A,B", commas=True
    )
    label_delay: int | None = option(
        "replay history as if each period's labels had come N periods late",
        metavar="N",
        between=(0, 10_000),
    )


@dataclass(frozen=True)
class WatchedMetrics:
    shown: list[Metric]  # those named, or else the few that fit a terminal; the primary is first
    guards: Guards
    audited: list[Metric]  # of the protected groups, if there are any

    @classmethod
    def of(cls, dataset: Dataset, options: Monitoring, primary: str | None = None) -> Self:
        """`primary` names a metric to lead in place of the task's usual one."""
        metrics = choose_metrics(dataset, options)
        if sized := next(filter(varies_with_size, metrics), None):
            raise InputError(
                f"{sized.name} changes with the number of rows, so a period cannot be held to the "
                "reference on it. Give a share of the rows, as in precision@5%."
            )
        shown = [metric for metric in metrics if metric.name in headline(metrics, options)]
        primary = primary or next((metric for metric in shown if metric.directed), shown[0]).name
        further = Gating.or_default(dataset.task).further_guards(dataset)
        losses = [metric for metric in further if metric.guard == "loss"]
        return cls(
            sorted(shown, key=lambda metric: metric.name != primary),
            guards(choose_metrics(dataset, options, extend=True) + losses, dataset.models[0]),
            _audited(dataset, options) if dataset.protected else [],
        )

    @property
    def observed(self) -> list[Metric]:
        """The shown metrics, then the guards that need labels."""
        metrics = (*self.shown, *replace(self.guards, share=None))
        return list({metric.name: metric for metric in metrics}.values())


def _audited(dataset: Dataset, options: Monitoring) -> list[Metric]:
    """The metrics on which protected groups are compared, the chief one first."""
    metrics = {metric.name: metric for metric in choose_metrics(dataset, options)}
    return [metrics[name] for name in dataset.task.parity or [*metrics][:1] if name in metrics]


def check_method(options: Monitoring, dataset: Dataset) -> None:
    if method := options.method:
        Estimation.require(dataset.task).check_method(method, dataset.models[0])
    if (method == "mandoline") != bool(options.slice):
        raise InputError("--method mandoline and --slice go together. Give both, or neither.")
    if options.weigh_by and method != "weighting":
        raise InputError("--weigh-by applies only to --method weighting. Add that.")
    noise = options.slice_noise
    if noise and (len(noise) not in (1, len(options.slice)) or not options.slice):
        raise InputError("--slice-noise takes one rate, or one for each --slice.")
    if not all(0 <= rate < 0.5 for rate in noise):
        raise InputError("--slice-noise takes rates from 0 to under 0.5. At 0.5 a slice is a coin.")
