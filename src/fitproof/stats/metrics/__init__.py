"""Every metric, found by name. Importing a module of declarations registers them."""

from fitproof.errors import InputError, suggestion
from fitproof.stats.metrics import labels, means, money, regression, scores  # noqa: F401
from fitproof.stats.metrics.declaration import DECLARED, Metric, Settings, averaged

__all__ = ["Metric", "Settings", "declared", "find", "title"]

AVERAGES = ("macro", "weighted", "micro")


def declared(settings: Settings | None = None) -> list[Metric]:
    """All metrics, with one example of each that takes a parameter in its name."""
    metrics = []
    for name in DECLARED:
        metrics.append(metric := find(name, settings))
        if metric.classwise and metric.directed:
            metrics += [averaged(metric.classwise, how) for how in AVERAGES]
    return metrics


def find(name: str, settings: Settings | None = None) -> Metric:
    if metric := _lookup(name, settings or Settings()):
        return metric
    hint = suggestion(name, (known.name for known in declared()))
    raise InputError(f'There is no metric "{name}". {hint}')


def title(name: str) -> str:
    """How a metric is called in a report. A user's own goes by its name."""
    metric = _lookup(name, Settings())
    return "F-beta" if name == "fbeta" else metric.title if metric else name


def _lookup(name: str, settings: Settings) -> Metric | None:
    for pattern, factory in DECLARED.values():
        if match := pattern.fullmatch(name):
            return factory(settings, *match.groups())
    stem, _, how = name.rpartition("_")
    base = _lookup(stem, settings) if how in AVERAGES else None
    if base and base.classwise and base.name == base.classwise.name:
        return averaged(base.classwise, how)
    return None
