"""The whole estimate table of a data set: overall, by segment and by period."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.design import Design
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.subjects import supports
from fitproof.progress import announce
from fitproof.results.phrases import counted
from fitproof.stats.rows import Groups


@dataclass(frozen=True, eq=False)
class Subset:
    """All the rows, or those that a task's `baseline` predicts, with what to estimate on them."""

    request: Request
    baseline: str | None = None

    def of(self, dataset: Dataset, design: Design) -> tuple[Dataset, Design]:
        """The subset's rows. A `baseline` becomes their only one."""
        if self.baseline is None:
            return dataset, design
        baselines = tuple(each for each in dataset.task_baselines if each.name == self.baseline)
        index = np.flatnonzero(dataset.task.known(baselines[0].prediction) if baselines else [])
        bare = replace(dataset, baselines=baselines, task_baselines=(), features=pl.DataFrame())
        return bare.take(index), design.take(index)

    def survey(self, dataset: Dataset, design: Design) -> pl.DataFrame:
        """The estimates of every scope."""
        dataset, design = self.of(dataset, design)
        tables = []
        for scope, groups in scopes(dataset):
            announce(f"Measuring {counted(len(groups), scope)}" if scope else "Measuring")
            tables.append(estimate(dataset, design, for_scope(self.request, scope), groups, scope))
        return self.joined(tables)

    def joined(self, tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """The scopes' estimates together. With a `baseline`, only those that concern it."""
        table = pl.concat(tables)
        if self.baseline is None:
            return table
        note = f"on the {counted(table['rows'][0], 'row')} that had an earlier value"
        wanted = (pl.col("model") == self.baseline) | (pl.col("against") == self.baseline)
        return table.filter(wanted).with_columns(pl.col("note").fill_null(note))


def survey(
    dataset: Dataset, design: Design, request: Request, horizon: object = None
) -> pl.DataFrame:
    """The estimates of every scope, and then those against each partial baseline."""
    return pl.concat(subset.survey(dataset, design) for subset in subsets(dataset, request))


def subsets(dataset: Dataset, request: Request) -> Iterator[Subset]:
    yield Subset(replace(request, classwise=True))
    for baseline in dataset.task_baselines if request.baselines else ():
        shared = [
            metric
            for metric in request.metrics
            if supports(baseline, metric) and any(supports(each, metric) for each in dataset.models)
        ]
        if baseline.partial and shared and dataset.task.known(baseline.prediction).any():
            yield Subset(Request(shared, baselines=False), baseline.name)


def groupings(dataset: Dataset) -> Iterator[tuple[str, Groups]]:
    """Each way that the user asked to cut the rows, with the column that its labels go into."""
    for column, groups in dataset.segments.items():
        yield "slice", Groups(groups.codes, tuple(f"{column} = {label}" for label in groups.labels))
    if dataset.periods:
        yield "period", dataset.periods


def scopes(dataset: Dataset) -> list[tuple[str | None, Groups]]:
    """The whole, which has no column of labels, and then the `groupings`."""
    return [(None, Groups.whole(len(dataset))), *groupings(dataset)]


def for_scope(request: Request, scope: str | None) -> Request:
    """Only the whole gets differences from the built-in baselines."""
    return replace(request, against_baselines=False) if scope else request
