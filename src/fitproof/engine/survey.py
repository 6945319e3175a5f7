"""The whole estimate table of a data set: overall, by segment and by period."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.engine.design import Design
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.horizon import LAST_VALUE, with_last_value
from fitproof.engine.subjects import supports
from fitproof.progress import announce
from fitproof.results.phrases import counted
from fitproof.stats.rows import Groups


def survey(
    dataset: Dataset, design: Design, request: Request, horizon: str | int | None = None
) -> pl.DataFrame:
    tables = list(_scopes(dataset, design, replace(request, classwise=True)))
    return pl.concat(tables + against_last_value(dataset, design, request, horizon))


def against_last_value(
    dataset: Dataset, design: Design, request: Request, horizon: str | int | None
) -> list[pl.DataFrame]:
    if horizon is None:
        return []
    of_labels = [metric for metric in request.metrics if metric.needs == "prediction"]
    known, index = with_last_value(dataset, horizon)
    models = tuple(m for m in known.models if of_labels and supports(m, of_labels[0]))
    only_last = Request(of_labels, baselines=False)
    note = f"on the {counted(len(known), 'row')} that had an earlier value"
    scopes = _scopes(replace(known, models=models), design.take(index), only_last)
    return [
        table.filter(
            (pl.col("model") == LAST_VALUE) | (pl.col("against") == LAST_VALUE)
        ).with_columns(pl.col("note").fill_null(note))
        for table in (scopes if models else ())
    ]


def groupings(dataset: Dataset) -> Iterator[tuple[str, Groups]]:
    """Each way that the user asked to cut the rows, with the column that its labels go into."""
    for column, groups in dataset.segments.items():
        yield "slice", Groups(groups.codes, tuple(f"{column} = {label}" for label in groups.labels))
    if dataset.periods:
        yield "period", dataset.periods


def _scopes(dataset: Dataset, design: Design, request: Request) -> Iterator[pl.DataFrame]:
    announce("Measuring")
    yield estimate(dataset, design, request)
    for scope, groups in groupings(dataset):
        announce(f"Measuring {counted(len(groups), scope)}")
        yield estimate(dataset, design, replace(request, against_baselines=False), groups, scope)
