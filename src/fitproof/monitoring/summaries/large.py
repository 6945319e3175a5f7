"""Summaries of a sample, corrected with all that can be counted over every row of large data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.drift.columns import Column
from fitproof.drift.counting import Counting
from fitproof.engine.estimate import Request
from fitproof.engine.evaluation import Row
from fitproof.engine.large.passes import Large
from fitproof.engine.large.survey import from_sample, survey_large
from fitproof.monitoring.options import Monitoring, observed_metrics
from fitproof.monitoring.summaries.production import summarise
from fitproof.monitoring.summaries.reference import Reference
from fitproof.monitoring.summaries.summary import Summary
from fitproof.monitoring.summaries.watch import Watched
from fitproof.results.estimates import pick
from fitproof.stats.merging import Bundle
from fitproof.stats.rows import Groups, weighted


def whole_reference(large: Large, reference: Reference, options: Monitoring) -> Reference:
    """Its bins and its estimator remain the sample's, as if the reference were no larger."""
    table = _observed(large, reference, options)
    periods = _recounted(large, reference.periods, []) if reference.timed else reference.periods
    observed, segments = _by("period", table), _by("slice", table)
    return replace(
        reference,
        like=replace(reference.like, notes=large.sample().notes),
        periods=[replace(p, observed=observed.get(p.label, p.observed)) for p in periods],
        observed=pick(table).to_dicts(),
        followed={name: row | segments[name][0] for name, row in reference.followed.items()},
    )


def whole_production(large: Large, reference: Reference, options: Monitoring) -> list[Summary]:
    periods = _recounted(large, summarise(reference, large.known, options), reference.columns)
    if not large.known.labelled.any():
        return periods
    table = _observed(large, reference, options)
    if large.known.periods is None:
        table = pick(table).with_columns(period=pl.lit(periods[0].label))
    observed = _by("period", table)
    return [replace(period, observed=observed.get(period.label, [])) for period in periods]


def marked(estimates: pl.DataFrame, sample: Dataset) -> pl.DataFrame:
    """Estimates without labels, and those of a segment in a period, need the rows."""
    sampled = (pl.col("basis") == "estimated") | pl.col("slice").is_not_null()
    sampled &= pl.col("dataset") == "production"
    note = from_sample(estimates, sample)["note"]
    return estimates.with_columns(note=pl.when(sampled).then(note).otherwise("note"))


def _observed(large: Large, reference: Reference, options: Monitoring) -> pl.DataFrame:
    request = Request(observed_metrics(reference.like, options), baselines=False)
    return survey_large(large, request, None, options.seed)[2]


def _by(scope: str, table: pl.DataFrame) -> dict[Any, list[Row]]:
    parts = pick(table, **{scope: ...}).partition_by(scope, as_dict=True)
    return {label: own.to_dicts() for (label,), own in parts.items()}


def _recounted(large: Large, periods: list[Summary], columns: list[Column]) -> list[Summary]:
    how = {"features": bool(columns), "run_models": bool(columns)}
    total = large.reduce(partial(_count, columns), "Counting", **how)
    return [
        replace(
            period,
            rows=round(total["rows"][at]),
            labelled=round(total["labelled"][at]),
            histograms=[total[at, n] for n in range(len(columns))] or period.histograms,
        )
        for at, period in enumerate(periods)
    ]


def _count(columns: list[Column], batch: Dataset) -> Bundle:
    groups, watched = batch.periods or Groups.whole(len(batch)), Watched(batch)
    rows, labelled = groups.sum(batch.count), groups.sum(weighted(batch.labelled, batch.count))
    total, counting = Bundle(rows=rows, labelled=labelled), Counting.of(batch, groups)
    for n, (_, own) in enumerate(watched.each(columns, counting.histograms) if columns else ()):
        total.update({(at, n): own[at] for at in np.flatnonzero(rows)})
    return total
