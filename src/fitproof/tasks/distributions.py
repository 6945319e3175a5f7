"""What the tasks share to describe predictions, in tables whose size the rows do not change.

Every table has a `model` column. `rows` is a weighted count, and a bin is `start <= x < end`.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from scipy.special import entr, rel_entr

from fitproof.data.dataset import Dataset, Model
from fitproof.data.features.values import DAY
from fitproof.report import charts, tables
from fitproof.report.charts import Axis
from fitproof.report.details import apart
from fitproof.report.document import Block, Chart, Detail, Section, Text
from fitproof.results.findings import DetailTable, Evidence
from fitproof.results.result import Result
from fitproof.stats.arrays import bucket, divide
from fitproof.stats.binning import landmark_cuts
from fitproof.stats.rows import Array, weighted

Columns: TypeAlias = dict[str, Any]
Named: TypeAlias = tuple[DetailTable, Columns]  # a declared table with its content

_MOST_MODELS = 8
_MOST_STEPS, _FEWEST_STEPS = 120, 5
ROWS, SHARE = Axis("rows", "Rows"), Axis("share", "Share of rows", percent=True)

OVER_TIME = DetailTable(
    "over_time",
    {"model": pl.String, "actual": pl.Float64, "predicted": pl.Float64},
    open_ended=True,
)
_DIVERGENCES = {
    "actual_entropy": "Entropy, actual",
    "predicted_entropy": "Entropy, predicted",
    "kl_actual_predicted": "KL(actual ‖ predicted)",
    "kl_predicted_actual": "KL(predicted ‖ actual)",
}
DIVERGENCE = DetailTable(
    "divergence", {"model": pl.String} | dict.fromkeys(_DIVERGENCES, pl.Float64)
)


def describe_models(
    dataset: Dataset, tables_of: Callable[[Dataset, Model], Iterable[Named]]
) -> Evidence:
    """The tables of each model and of the user's baselines. All rows must have labels."""
    parts: dict[str, tuple[DetailTable, list[pl.DataFrame]]] = {}
    for model in (dataset.models + dataset.baselines)[:_MOST_MODELS]:
        for declared, columns in tables_of(dataset, model):
            table = pl.DataFrame(columns, nan_to_null=True)
            if table.height:
                named = table.select(pl.lit(model.name).alias("model"), pl.all())
                parts.setdefault(declared.name, (declared, []))[1].append(named)
    return sum((table.of(pl.concat(frames)) for table, frames in parts.values()), Evidence())


def bins_of(values: Array, edges: Array) -> Array:
    return bucket(values, edges[1:-1])


def totals(bins: Array, size: int, weight: Array | None) -> Array:
    return np.bincount(bins, weight, size).astype(float)


def binned_means(bins: Array, weight: Array | None, **series: Array) -> Columns:
    """The `rows` in each bin that has any, and there the mean of each series."""
    mass = np.bincount(bins, weight).astype(float)
    sums = {name: np.bincount(bins, weighted(values, weight)) for name, values in series.items()}
    return {name: divide(sums[name], mass)[mass > 0] for name in sums} | {"rows": mass[mass > 0]}


def histogram_table(name: str, label: str) -> DetailTable:
    """The declaration of a table of several `histogram`s, which a `label` tells apart."""
    bars = dict.fromkeys(("start", "end", "rows", "share"), pl.Float64)
    return DetailTable(name, {"model": pl.String, label: pl.String} | bars)


def histogram(edges: Array, counts: Array, label: str, *names: str) -> Columns:
    """The bars of one histogram, or of several in turn, whose `names` go under a `label`."""
    counts = counts.reshape(len(names), -1)
    shares = divide(counts, counts.sum(1, keepdims=True))
    ends = {"start": np.tile(edges[:-1], len(names)), "end": np.tile(edges[1:], len(names))}
    bars = {"rows": counts.ravel(), "share": shares.ravel()}
    return {label: [name for name in names for _ in edges[1:]]} | ends | bars


def divergence(actual: Array, predicted: Array) -> Columns:
    """Entropies and Kullback-Leibler divergences in bits, from counts. Infinity becomes NaN."""
    p, q = actual / actual.sum(), predicted / predicted.sum()
    bits = np.sum([entr(p), entr(q), rel_entr(p, q), rel_entr(q, p)], 1, keepdims=True) / np.log(2)
    return dict(zip(_DIVERGENCES, np.where(np.isfinite(bits), bits, np.nan), strict=True))


def over_time(dataset: Dataset, predicted: Array, rows_per_step: int) -> Iterator[Named]:
    """The means in steps of about equally many rows, which are whole days over weeks or more."""
    if dataset.time is None:
        return
    dated = dataset.time.dtype.kind == "M"
    clock = dataset.time.view(np.int64) if dated else dataset.time
    steps = min(_MOST_STEPS, len(dataset) // rows_per_step)
    starts = np.append(clock.min(), landmark_cuts(clock, steps, None))
    daily = dated and np.ptp(clock) >= 20 * DAY
    starts = np.unique(starts // DAY * DAY if daily else starts)
    if len(starts) < _FEWEST_STEPS:
        return
    step = bucket(clock, starts[1:])
    means = binned_means(step, dataset.mass, actual=dataset.target, predicted=predicted)
    del means["rows"]
    start = pl.Series(starts[np.bincount(step, minlength=len(starts)) > 0])
    if dated:
        start = start.cast(pl.Int64).cast(pl.Datetime).dt.strftime("%F" if daily else "%F %T")
    yield OVER_TIME, {"start": start} | means


def over_time_section(result: Result, mean: Axis) -> Section:
    def chart(table: pl.DataFrame) -> Iterator[Block]:
        long = table.unpivot(["actual", "predicted"], index="start")
        spec = charts.lines(long, Axis("start", "From"), mean, series="variable")
        caption = "Each point is the mean of the rows from its time to the next point's."
        yield Chart("Actual and predicted over time", spec, caption, wide=True)

    blocks = [] if result.command == "compare" else apart(result, (OVER_TIME, chart))
    return Section("Over time", blocks)


def divergence_blocks(table: pl.DataFrame) -> Iterator[Block]:
    bits = tables.from_frame(table, {"model": "Model"} | _DIVERGENCES, missing="infinite")
    reading = (
        "In bits, over the classes or the bins. Entropy is higher where values are more spread "
        "out. KL divergence is 0 for equal distributions, and infinite where the first has values "
        "that the second never takes."
    )
    yield Detail("Entropy and KL divergence", [bits, Text(reading, quiet=True)])


def percentile_ranks(values: Array, among: Array) -> Array:
    """The share of `among` that lies below each value, with ties counting half."""
    ordered = np.sort(among)
    below, up_to = (np.searchsorted(ordered, values, side) for side in ("left", "right"))
    return (below + up_to) / (2 * len(ordered))
