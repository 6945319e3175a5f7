"""The whole estimate table of a data set: overall, by segment, by period and by horizon."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.encoding.periods import earlier, parse_horizon
from fitproof.engine.design import Design
from fitproof.engine.estimate import Request, estimate
from fitproof.engine.subjects import supports
from fitproof.errors import InputError
from fitproof.progress import announce
from fitproof.results.phrases import counted
from fitproof.stats.rows import Array, Groups

LAST_VALUE = "last value"


def survey(
    dataset: Dataset, design: Design, request: Request, horizon: str | int | None = None
) -> pl.DataFrame:
    """The estimates of every scope, and those against the value known a `horizon` earlier."""
    tables = list(_tables(dataset, design, replace(request, classwise=True)))
    return pl.concat(tables + against_partial(dataset, design, request, horizon))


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


def _tables(dataset: Dataset, design: Design, request: Request) -> Iterator[pl.DataFrame]:
    for scope, groups in scopes(dataset):
        announce(f"Measuring {counted(len(groups), scope)}" if scope else "Measuring")
        yield estimate(dataset, design, for_scope(request, scope), groups, scope)


def against_partial(
    dataset: Dataset, design: Design, request: Request, horizon: str | int | None
) -> list[pl.DataFrame]:
    """The estimates of the baselines that only some rows have, and the models' differences."""
    rivals = [known_rows(dataset, model) for model in dataset.task_baselines if model.partial]
    if horizon is not None and not (dataset.task.in_series and dataset.time is not None):
        rivals.append(_with_last_value(dataset, horizon))
    return [t for known, rows in rivals for t in _against(known, design.take(rows), request)]


def known_rows(dataset: Dataset, baseline: Model) -> tuple[Dataset, Array]:
    """The rows that a baseline predicts, with that as their only baseline, and their index."""
    index = np.flatnonzero(~np.isnan(baseline.prediction))
    bare = replace(dataset, baselines=(baseline,), task_baselines=(), features=pl.DataFrame())
    return bare.take(index), index


def _against(known: Dataset, design: Design, request: Request) -> list[pl.DataFrame]:
    metrics = [metric for metric in request.metrics if metric.needs == "prediction"]
    models = tuple(model for model in known.models if metrics and supports(model, metrics[0]))
    if not (models and len(known)):
        return []
    name = known.baselines[0].name
    note = f"on the {counted(len(known), 'row')} that had an earlier value"
    wanted = (pl.col("model") == name) | (pl.col("against") == name)
    return [
        table.filter(wanted).with_columns(pl.col("note").fill_null(note))
        for table in _tables(replace(known, models=models), design, Request(metrics, False))
    ]


def _with_last_value(dataset: Dataset, horizon: str | int) -> tuple[Dataset, Array]:
    """The rows that had a known value, with that as their only baseline, and their index."""
    clock, made = _clocks(dataset, horizon)
    series = np.zeros(len(dataset), np.uint64) if dataset.series is None else dataset.series
    rows = pl.DataFrame({"series": series, "time": clock, "made": made}).with_row_index()
    if rows.select("series", "time").is_duplicated().any():
        raise InputError(
            "Several rows share a time, so --horizon cannot tell which value came before which. "
            "Name the column that tells the series apart with --series."
        )
    known = rows.select("series", made="time", source="index").sort("made")
    joined = rows.sort("made").join_asof(known, on="made", by="series", check_sortedness=False)
    joined = joined.drop_nulls("source").sort("index")
    if not joined.height:
        raise InputError(f"No row has a value from {horizon} earlier. Give a shorter --horizon.")
    index = joined["index"].to_numpy()
    last = Model(LAST_VALUE, dataset.target[joined["source"].to_numpy()])
    return replace(dataset.take(index), baselines=(last,)), index


def _clocks(dataset: Dataset, horizon: str | int) -> tuple[pl.Series, pl.Series]:
    """When each row happened, and when its forecast was made."""
    if dataset.time is None and dataset.periods is None:
        raise InputError("--horizon needs to know the order of the rows. Add --time.")
    clock = pl.Series(
        dataset.periods.codes if dataset.time is None and dataset.periods else dataset.time
    )
    steps, unit = parse_horizon(horizon, clock.to_numpy())
    if unit:
        return clock, pl.Series(earlier(clock.to_numpy(), f"{steps}{unit}", dataset.zone))
    step = clock.rank("dense").cast(pl.Int64)
    return step, step - steps
