"""The metrics that guard a model's whole job, whichever one is primary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fitproof.data.dataset import Model
from fitproof.engine.subjects import supports
from fitproof.stats.metrics import Metric, find
from fitproof.stats.metrics.declaration import MULTICLASS

_PROPER_LOSSES = ("log_loss", "brier", "mse")
_RANKINGS = ("roc_auc", "roc_auc_macro")


@dataclass(frozen=True)
class Guards:
    """A part of the job that the model does not claim is left empty."""

    losses: tuple[Metric, ...] = ()  # judged against the model's lead over a constant
    money: Metric | None = None  # the same
    level: Metric | None = None  # actual over expected, which should be 1
    share: Metric | None = None  # the share of rows called positive
    class_shares: tuple[Metric, ...] = ()  # the same for each of several classes

    def __iter__(self) -> Iterator[Metric]:
        return filter(None, (self.money, *self.losses, self.level, self.share, *self.class_shares))


def guards(metrics: Sequence[Metric], *models: Model, calibrated: bool = True) -> Guards:
    """The guards that all of `models` can be held to, among `choose_metrics(..., extend=True)`.

    Scores that only rank, or that the user says are not `calibrated`, are held to their ranking.
    Numbers that aim at a quantile, by pinball loss or uneven costs, are not held to the mean.
    """
    usable = {
        metric.name: metric
        for metric in metrics
        if all(supports(model, metric) for model in models)
    }

    def named(*names: str) -> tuple[Metric, ...]:
        return tuple(usable[name] for name in names if name in usable)

    money, share = usable.get("value"), usable.get("selection_rate")
    if any(metric.best_constant not in (None, 0.5) for metric in usable.values()):
        return Guards(named("pinball"), money)
    proper = named(*_PROPER_LOSSES) if calibrated else ()
    # Labels that come from a threshold are as good as the scores, once their share is guarded.
    labels = named("accuracy") if any(model.threshold is None for model in models) else ()
    each = tuple(m for m in usable.values() if m.direction == "neither" and m.tasks == MULTICLASS)
    if not proper:
        return Guards(named(*_RANKINGS) + labels, money, None, share, each)
    return Guards(proper + labels, money, usable.get("actual_to_expected"), share, each)


def class_share(classes: Sequence[str], index: int) -> Metric:
    """The share of rows that are given one of several classes, as a metric of its own."""
    each = find("selection_rate").classwise
    assert each is not None
    return replace(
        each,
        name=f"selection_rate of {classes[index]}",
        title=f"Selection rate of {classes[index]}",
        tasks=MULTICLASS,
        formula=lambda counts: each.formula(counts)[..., index],
        events=None,
    )
