"""Predictions that need no model."""

from collections.abc import Sequence

from fitproof.data.task import Constant, task_named
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Groups, Rows


def constants(rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> list[Constant]:
    kind = "binary" if rows.has_positive else "multiclass" if rows.classes else "regression"
    return task_named(kind)().constants(rows, groups, metrics)
