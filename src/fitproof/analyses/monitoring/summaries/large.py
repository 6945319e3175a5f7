"""Summaries of a sample, corrected with all that can be counted over every row of large data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitproof.analyses.drift.columns import Column
from fitproof.analyses.monitoring.summaries.reference import Reference
from fitproof.analyses.monitoring.summaries.summary import Summary
from fitproof.analyses.monitoring.summaries.watch import Watched
from fitproof.data.dataset import Dataset
from fitproof.engine.estimate import Request
from fitproof.engine.large.passes import Large
from fitproof.engine.large.survey import from_sample, survey_large
from fitproof.results.estimates import pick
from fitproof.stats.merging import Bundle
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Groups, weighted


def whole_reference(
    large: Large, reference: Reference, metrics: list[Metric], seed: int
) -> Reference:
    """Its bins and its estimator remain the sample's, as if the reference were no larger."""
    observed = _observed(large, metrics, seed)
    periods = _recounted(large, reference.periods, []) if reference.timed else reference.periods
    return replace(
        reference,
        like=replace(reference.like, notes=large.sample().notes),
        periods=[replace(p, observed=observed.get(p.label, p.observed)) for p in periods],
        observed=observed[None],
    )


def whole_production(
    large: Large, reference: Reference, periods: list[Summary], metrics: list[Metric], seed: int
) -> list[Summary]:
    periods = _recounted(large, periods, reference.columns)
    observed = _observed(large, metrics, seed) if large.known.labelled.any() else {}
    if large.known.periods is None and observed:
        observed[periods[0].label] = [row | {"period": periods[0].label} for row in observed[None]]
    return [replace(period, observed=observed.get(period.label, [])) for period in periods]


def marked(estimates: pl.DataFrame, sample: Dataset) -> pl.DataFrame:
    """Estimates without labels need the rows."""
    sampled = (pl.col("basis") == "estimated") & (pl.col("dataset") == "production")
    note = from_sample(estimates, sample)["note"]
    return estimates.with_columns(note=pl.when(sampled).then(note).otherwise("note"))


def _observed(large: Large, metrics: list[Metric], seed: int) -> dict[Any, list[dict[str, Any]]]:
    """The realised metrics by period, and under None for the whole."""
    table = survey_large(large, Request(metrics, baselines=False), None, seed)[2]
    rows = pl.concat([pick(table), pick(table, period=...)])
    return {
        key: own.to_dicts() for (key,), own in rows.partition_by("period", as_dict=True).items()
    }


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
    total, counting = Bundle(rows=rows, labelled=labelled), watched.counting(groups)
    for n, (_, own) in enumerate(watched.each(columns, counting.histograms) if columns else ()):
        total.update({(at, n): own[at] for at in np.flatnonzero(rows)})
    return total
