"""What the predictions and their errors look like, as tables whose size the rows do not change.

Every table has a `model` column. `rows` is a weighted count, and a bin is `start <= x < end`.
"""

from collections.abc import Iterator

import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.evaluation.performance.distributions import labels, numbers, scores, timeline
from fitproof.evaluation.performance.distributions.binning import Named
from fitproof.results.findings import Evidence

_MOST_MODELS = 8


def describe(dataset: Dataset) -> Evidence:
    """The tables of each model and of the user's baselines. All rows must have labels."""
    found: dict[str, list[pl.DataFrame]] = {}
    for model in (dataset.models + dataset.baselines)[:_MOST_MODELS]:
        for name, columns in _tables(dataset, model):
            table = pl.DataFrame(columns, nan_to_null=True)
            if table.height:
                named = table.insert_column(0, pl.Series("model", [model.name] * table.height))
                found.setdefault(name, []).append(named)
    return Evidence(details={name: pl.concat(parts) for name, parts in found.items()})


def _tables(dataset: Dataset, model: Model) -> Iterator[Named]:
    yield from timeline.tables(dataset, model)
    rows = dataset.rows(model)
    if rows.task.kind == "regression":
        yield from numbers.tables(rows)
        return
    yield from labels.tables(dataset.whole.labels.get(model.name, rows) if dataset.whole else rows)
    if rows.score is not None:
        yield from scores.tables(rows, model)
