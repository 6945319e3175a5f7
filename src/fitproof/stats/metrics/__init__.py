"""The textbook metrics, which tasks choose from and add to."""

from fitproof.errors import InputError, suggestion
from fitproof.stats.metrics import labels, regression, scores
from fitproof.stats.metrics.declaration import Family, Metric, listed, lookup

__all__ = ["Family", "Metric", "find"]


def find(name: str) -> Metric:
    """A textbook metric, for an analysis that needs that one whatever the task is."""
    declarations = [*labels.METRICS, *scores.METRICS, *regression.METRICS]
    if metric := lookup(declarations, name):
        return metric
    hint = suggestion(name, (known.name for known in listed(declarations)))
    raise InputError(f'There is no metric "{name}". {hint}')
