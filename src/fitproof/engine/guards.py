"""The metrics that guard a model's whole job, whichever one is primary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fitproof.data.dataset import Model
from fitproof.engine.subjects import supports
from fitproof.stats.metrics import Metric, find
from fitproof.stats.metrics.declaration import Guard


@dataclass(frozen=True)
class Guards:
    """A part of the job that the model does not claim is left empty."""

    losses: tuple[Metric, ...] = ()  # judged against the model's lead over a constant
    money: Metric | None = None  # the same
    level: Metric | None = None  # actual over expected, which should be 1
    share: Metric | None = None  # the share of rows called positive
    class_shares: tuple[Metric, ...] = ()  # the same for each of several classes
    classes: tuple[Metric, ...] = ()  # how well each class is recognised

    def __iter__(self) -> Iterator[Metric]:
        overall = (self.money, *self.losses, self.level, self.share)
        return filter(None, (*overall, *self.class_shares, *self.classes))


def guards(metrics: Sequence[Metric], *models: Model, calibrated: bool = True) -> Guards:
    """The guards that all of `models` can be held to, among `choose_metrics(..., extend=True)`.

    Scores that only rank, or that the user says are not `calibrated`, are held to their ranking.
    Numbers that aim at a quantile, by pinball loss or uneven costs, are not held to the mean.
    """
    usable = [metric for metric in metrics if all(supports(model, metric) for model in models)]

    def guarding(*parts: Guard) -> tuple[Metric, ...]:
        return tuple(metric for part in parts for metric in usable if metric.guard == part)

    money = next((metric for metric in usable if metric.payoff is not None), None)
    if any(metric.best_constant not in (None, 0.5) for metric in usable):
        return Guards(guarding("quantile"), money)
    level, share = (next(iter(guarding(part)), None) for part in ("level", "share"))
    proper = guarding("loss", "squared loss") if calibrated else ()
    # Labels that come from a threshold are as good as the scores, once their share is guarded.
    labels = guarding("labels") if any(model.threshold is None for model in models) else ()
    by_class = guarding("class share"), guarding("class")
    if not proper:
        return Guards(guarding("ranking") + labels, money, None, share, *by_class)
    return Guards(proper + labels, money, level, share, *by_class)


def of_class(name: str, classes: Sequence[str], index: int, guard: Guard) -> Metric:
    """A textbook metric of one of several classes, as a metric of its own."""
    each = find(name).classwise
    assert each is not None
    axis = -2 if each.needs == "prediction" else -3  # of the classes in its tally
    return replace(
        each,
        name=f"{name} of {classes[index]}",
        title=f"{each.title} of {classes[index]}",
        guard=guard,
        formula=lambda tally: each.formula(tally.take(index, axis)),
        events=None,
    )
