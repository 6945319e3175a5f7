"""Measured models and baselines become an estimate table, with the differences between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.data.dataset import Model
from fitproof.engine.methods import (
    Interval,
    Sampling,
    beside_constant,
    difference,
    interval,
    within_ends,
)
from fitproof.engine.replicates import Replicates
from fitproof.results.estimates import SCHEMA
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array


@dataclass(frozen=True)
class Subject:
    """A model or a baseline, measured. `counts` is its unweighted confusion tally."""

    name: str
    replicates: Sequence[Replicates]
    counts: Array | None
    built_in: bool = False


@dataclass(frozen=True)
class Entry:
    """One metric of a model, or of its difference from another, in every group."""

    model: str
    against: str | None
    metric: str
    interval: Interval


def supports(model: Model, metric: Metric) -> bool:
    """Whether the model gives the kind of output that the metric needs."""
    has = {
        "prediction": not model.ranking_only,
        "score": model.score is not None,
        "probability": model.probabilistic,
        "range": model.predictive is not None and metric.name in model.predictive.terms,
    }
    return has[metric.needs]


def entries(
    subjects: Sequence[Subject], pairs: Sequence[tuple[Subject, Subject]], sampling: Sampling
) -> Iterator[Entry]:
    """Each subject's intervals, and then those of each pair's differences."""
    intervals = {}
    for subject in subjects:
        for replicates in subject.replicates:
            intervals[replicates] = interval(replicates, sampling, subject.counts, subject.built_in)
            yield Entry(subject.name, None, replicates.metric.name, intervals[replicates])
    for new, old in pairs:
        by_metric = {replicates.metric.name: replicates for replicates in old.replicates}
        for first in new.replicates:
            if (second := by_metric.get(first.metric.name)) is None:
                continue
            gap = difference(first.minus(second), sampling, new.counts, old.counts)
            gap = within_ends(gap, intervals[first], intervals[second])
            if old.built_in:  # a constant's bias is fitted, and does not vary with the rows
                fixed = (intervals[second].error == 0) | (first.metric.ideal is not None)
                gap = beside_constant(gap, intervals[first], fixed)
            yield Entry(new.name, old.name, first.metric.name, gap)


def tabulate(
    entries: Sequence[Entry],
    sizes: Array,
    classes: Sequence[str],
    scope: str | None,
    labels: Sequence[str],
) -> pl.DataFrame:
    """One row for each entry, group and class, ordered by group. `scope` takes the labels."""
    widths = np.array([entry.interval.value.shape[1] for entry in entries])
    entry = np.tile(np.repeat(np.arange(len(entries)), widths), len(sizes))
    group = np.repeat(np.arange(len(sizes)), widths.sum())
    class_names = [name for width in widths for name in (classes if width > 1 else [None])]

    def text(values: Sequence[str | None], index: Array) -> pl.Series:
        return pl.Series(values, dtype=pl.String).gather(index)

    def joined(field: str) -> Array:
        return np.concatenate([getattr(each.interval, field) for each in entries], axis=1).ravel()

    numbers = {name: joined(name) for name in ("value", "low", "high", "error", "dof")}
    numbers["value"] = np.where(np.isfinite(numbers["value"]), numbers["value"], np.nan)
    columns = {name: pl.Series(values + 0.0, nan_to_null=True) for name, values in numbers.items()}
    for name in ("model", "against", "metric"):
        columns[name] = text([getattr(each, name) for each in entries], entry)
    for name in ("method", "note"):
        phrases = [words or None for words in joined(name).tolist()]
        columns[name] = pl.Series(phrases, dtype=pl.String)
    columns["class"] = text(class_names, np.tile(np.arange(widths.sum()), len(sizes)))
    columns["rows"] = pl.Series(sizes.round().astype(np.int64)[group])
    columns["basis"] = text(["observed"], 0 * group)
    if scope:
        columns[scope] = text(labels, group)
    absent = text([None], 0 * group)
    return pl.DataFrame({name: columns.get(name, absent) for name in (*SCHEMA, "error", "dof")})
