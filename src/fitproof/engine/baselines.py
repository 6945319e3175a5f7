"""Predictions that need no model. Each is fitted within the group that it is shown beside."""

from collections.abc import Sequence

import numpy as np

from fitproof.data.task import Constant as Constant
from fitproof.data.task import Task as Plain
from fitproof.data.task import task_named
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups, Rows, Task
from fitproof.stats.tallies import Cells

RANDOM_GUESSER = "random guesser"


def collapsed(task: Task, totals: Array, labels: tuple[str, ...]) -> tuple[Rows, Cells]:
    """One weighted row for each class in each cell: to a constant, the rest are all alike."""
    group, block, target = np.nonzero(totals)
    few = Rows(task, target, target, None, totals[group, block, target])
    return few, Cells(Groups(group, labels), block, totals.shape[1])


def constants(rows: Rows, groups: Groups, metrics: Sequence[Metric]) -> list[Constant]:
    task = task_named(rows.task.kind)() if rows.task.kind else Plain()
    return task.constants(rows, groups, metrics)
