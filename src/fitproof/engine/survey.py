"""The whole estimate table of a data set: overall, by segment and by period."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.series import predicting
from fitproof.engine.design import Design
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.subjects import supports
from fitproof.progress import announce
from fitproof.results.phrases import counted
from fitproof.stats.rows import Groups


@dataclass(frozen=True, eq=False)
class Subset:
    """All the rows, or those that some of a task's `baselines` predict, and what to estimate."""

    request: Request
    baselines: tuple[str, ...] = ()

    def of(self, dataset: Dataset, design: Design) -> tuple[Dataset, Design]:
        """The subset's rows. Any `baselines` become their only ones."""
        if not self.baselines:
            return dataset, design
        baselines = tuple(each for each in dataset.task_baselines if each.name in self.baselines)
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
        """The scopes' estimates together. With `baselines`, only those that concern each."""
        table = pl.concat(tables)
        if not self.baselines:
            return table
        note = f"on the {counted(table['rows'][0], 'row')} that had an earlier value"
        table = table.with_columns(pl.col("note").fill_null(note))
        concerned = pl.coalesce("against", "model")
        return pl.concat(table.filter(concerned == name) for name in self.baselines)


def survey(dataset: Dataset, design: Design, request: Request) -> pl.DataFrame:
    """The estimates of every scope, and then those against each partial baseline."""
    if request.baselines:  # these may be some of the rows that were read, with fewer gaps
        dataset = replace(dataset, task_baselines=predicting(dataset, dataset.task_baselines))
    return pl.concat(each.survey(dataset, design) for each in subsets(dataset, request, True))


def subsets(dataset: Dataset, request: Request, complete: bool) -> Iterator[Subset]:
    """Where the data set is `complete`, baselines that lack the same rows share a subset."""
    yield Subset(replace(request, classwise=True))

    def gaps(baseline: Model) -> bytes | str:
        return dataset.task.known(baseline.prediction).tobytes() if complete else baseline.name

    partial = [each for each in dataset.task_baselines if each.partial and request.baselines]
    for _, run in groupby(partial, gaps):
        baselines = list(run)
        shared = [
            metric
            for metric in request.metrics
            if all(any(supports(m, metric) for m in side) for side in (baselines, dataset.models))
        ]
        if shared:
            yield Subset(Request(shared, baselines=False), tuple(each.name for each in baselines))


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
