"""The two inputs, in memory or in batches, as a fitted reference and production's summaries."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.batches.batches import Batches
from fitproof.data.batches.opening import opened
from fitproof.data.dataset import Dataset
from fitproof.data.encoding.periods import cut
from fitproof.data.units import with_unit
from fitproof.drift.columns import Column
from fitproof.drift.histograms import Counting
from fitproof.engine.estimate import Request
from fitproof.engine.evaluation import Row
from fitproof.engine.large_survey import from_sample, survey_large
from fitproof.engine.passes import Large, refusal, study
from fitproof.errors import InputError
from fitproof.io.table import Table
from fitproof.models.running import load_and_run
from fitproof.monitoring.late_labels import LateLabels
from fitproof.monitoring.options import Monitoring
from fitproof.monitoring.periods import Summary
from fitproof.monitoring.reference import Reference, fit_reference, period_length, summarise
from fitproof.monitoring.watched import Watched, with_shifts, with_telling_terms
from fitproof.options import Source, mention
from fitproof.progress import announce
from fitproof.results.estimates import pick
from fitproof.results.phrases import quoted, some
from fitproof.stats.merging import Bundle
from fitproof.stats.rows import Groups, weighted


@dataclass(frozen=True, eq=False)
class Production:
    periods: list[Summary]
    timed: bool  # they are periods like the reference's, and not just batches
    batch: Dataset | None  # the rows that this run read, or their sample
    notes: list[str] = field(default_factory=list)
    news: int = 0  # the first period that this run touched


def learn(
    source: Source, options: Monitoring, saved: Reference | None = None
) -> tuple[Dataset, Reference]:
    """The reference's rows or their sample, and what is learnt from it, unless that was saved."""

    def in_batches(large: Large) -> tuple[Dataset, Reference]:
        large = replace(large, options=replace(options, every=period_length(large.known, options)))
        learnt = saved or whole_reference(large, fit_reference(large.known, options), options)
        return large.known.take(large.index), learnt

    with opened(source, options) as data:
        read = partial(_read_reference, options)
        if isinstance(data, Batches):
            return study(data, options, read, in_batches, options.seed, options.named_unit)
        return (dataset := read(data)), saved or fit_reference(dataset, options)


def watch(source: Source, reference: Reference, options: Monitoring) -> Production:
    """All of production at once."""
    options = replace(options, every=reference.every)

    def in_batches(large: Large) -> Production:
        periods = whole_production(large, reference, options)
        return Production(periods, large.known.periods is not None, large.sample())

    with opened(source, options) as data:
        read = partial(read_production, options, reference)
        if isinstance(data, Batches):
            if options.labels is not None:
                raise refusal("--labels", "Join them to production first")
            return study(data, options, read, in_batches, options.seed, options.named_unit, True)
        data = with_own_labels(data, options, reference)
        dataset, notes = read(data), []
    if options.labels is not None and not (data and data.roles):
        labels = LateLabels.read(options.labels, options, reference.like)
        dataset, matched = labels.added_to(dataset)
        notes.append(labels.note(matched))
    periods = summarise(reference, dataset, options)
    return Production(periods, dataset.periods is not None, dataset, notes)


def with_own_labels(data: Table | None, options: Monitoring, reference: Reference) -> Table | None:
    """The data with --labels, where the task joins those itself. It then has `roles`."""
    if data is None or options.labels is None:
        return data
    task, columns = reference.like.task, reference.like.columns
    named: dict[str, Any] = {role: columns.get(role) for role in (*task.roles, "target")}
    return task.join(data, replace(options, **named))


def read_production(options: Monitoring, reference: Reference, data: Table | None) -> Dataset:
    announce("Reading production")
    like = reference.like
    dataset = load_and_run(
        data, replace(options, every=reference.every), unlabelled=True, like=like
    )
    if not dataset.models:
        raise InputError("The reference's predictions came from a model. Give the same --model.")
    for role in ("weight", "count"):
        if role in like.columns and role not in dataset.columns:
            name = quoted(like.columns[role])
            raise InputError(f"{dataset.name} lacks the --{role} column {name}. Add it.")
    if absent := [name for name in like.segments if name not in dataset.segments]:
        if reference.segments:
            raise InputError(f"Weighting needs {some(absent)} in {dataset.name}. Add it.")
        note = f"{dataset.name} lacks {some(absent)} of {mention('by')}."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    return with_shifts(_one_model(dataset, like.models[0].name))


def _read_reference(options: Monitoring, data: Table | None) -> Dataset:
    announce("Reading the reference")
    dataset = with_unit(load_and_run(data, options), data, options)
    if len(dataset.models) > 1:
        names = some([model.name for model in dataset.models])
        raise InputError(f"monitor watches one model, and there are {names}. Name just one.")
    if dataset.periods is None and (every := period_length(dataset, options)):
        assert dataset.time is not None
        periods, in_part = cut(dataset.time, every, dataset.zone)
        notes = (*dataset.notes, f"The reference's span suggests {mention('every', every)}.")
        dataset = replace(dataset, periods=periods, partial_periods=in_part, notes=notes)
    dataset = _one_model(dataset, dataset.models[0].name)
    return with_telling_terms(with_shifts(dataset), options)


def _one_model(dataset: Dataset, name: str) -> Dataset:
    model = replace(dataset.models[0], name=name, predictive=None)
    layout = replace(dataset.layout, baselines=())
    return replace(
        dataset,
        models=(model,),
        baselines=(),
        task_baselines=(),
        layout=layout,
        padded=None,
        violations=(),
    )


def whole_reference(large: Large, reference: Reference, options: Monitoring) -> Reference:
    """A reference that was fitted on a sample, with the counts and metrics of all its rows."""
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
    """The estimates, with a note on those that rest on the sample of large data."""
    sampled = (pl.col("basis") == "estimated") | pl.col("slice").is_not_null()
    sampled &= pl.col("dataset") == "production"
    note = from_sample(estimates, sample)["note"]
    return estimates.with_columns(note=pl.when(sampled).then(note).otherwise("note"))


def _observed(large: Large, reference: Reference, options: Monitoring) -> pl.DataFrame:
    request = Request(reference.metrics(options).observed, baselines=False)
    return survey_large(large, request, None, options.seed)[2]


def _by(scope: str, table: pl.DataFrame) -> dict[Any, list[Row]]:
    parts = pick(table, **{scope: ...}).partition_by(scope, as_dict=True)
    return {label: rows.to_dicts() for (label,), rows in parts.items()}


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
    groups, watched = batch.periods or Groups.whole(len(batch)), Watched(with_shifts(batch))
    rows, labelled = groups.sum(batch.count), groups.sum(weighted(batch.labelled, batch.count))
    total, counting = Bundle(rows=rows, labelled=labelled), Counting.of(batch, groups)
    for n, (_, histograms) in enumerate(
        watched.each(columns, counting.histograms) if columns else ()
    ):
        total.update({(at, n): histograms[at] for at in np.flatnonzero(rows)})
    return total
