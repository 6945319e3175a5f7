"""The two inputs, in memory or in batches, as a fitted reference and production's summaries."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
import polars as pl

from fitproof.data.batches.batches import Batches
from fitproof.data.batches.opening import opened
from fitproof.data.dataset import Dataset
from fitproof.data.encoding.periods import cut
from fitproof.data.units import with_unit
from fitproof.drift.columns import Column
from fitproof.engine.estimate import Request
from fitproof.engine.evaluation import Row
from fitproof.engine.large_cases import case_role, read_cases
from fitproof.engine.large_survey import survey_large
from fitproof.engine.passes import Large, study
from fitproof.errors import InputError
from fitproof.io.table import Table
from fitproof.models.running import load_and_run
from fitproof.monitoring.history.folder import Folder
from fitproof.monitoring.history.stored_rows import History
from fitproof.monitoring.late_labels import late_labels
from fitproof.monitoring.options import Monitoring
from fitproof.monitoring.periods import UNTIMED, Summary
from fitproof.monitoring.reference import Reference, fit_reference, period_length, summarise
from fitproof.monitoring.watched import Watched, with_shifts, with_telling_terms
from fitproof.options import Source, mention
from fitproof.progress import announce
from fitproof.results.estimates import pick
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.merging import Bundle
from fitproof.stats.rows import Groups, weighted

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Production:
    periods: list[Summary]
    timed: bool  # they are periods like the reference's, and not just batches
    batch: Dataset | None  # the rows that this run read, or their sample
    notes: list[str] = field(default_factory=list)
    news: int = 0  # the first period that this run touched
    sampled: bool = False  # estimates and segments rest on that sample


def learn(
    source: Source, options: Monitoring, saved: Reference | None = None
) -> tuple[Dataset, Reference]:
    """The reference's rows or their sample, and what is learnt from it, unless that was saved."""
    options = replace(options, labels=None)  # those are production's
    load = partial(load_and_run, options=options)

    def read(data: Table | None) -> Dataset:
        announce("Reading the reference")
        return _as_reference(with_unit(load(data), data, options), options)

    def in_batches(large: Large) -> tuple[Dataset, Reference]:
        large = replace(large, options=replace(options, every=period_length(large.known, options)))
        learnt = saved or _whole_reference(large, fit_reference(large.known, options), options)
        return large.known.take(large.index), learnt

    with opened(source, options) as data:
        if not isinstance(data, Batches):
            dataset = read(data)
        elif role := case_role(data, options):
            dataset = _as_reference(read_cases(data, options, role, load), options)
        else:
            return study(data, options, read, in_batches, options.seed, options.named_unit)
    return dataset, saved or fit_reference(dataset, options)


def watch(source: Source, reference: Reference, options: Monitoring) -> Production:
    """All of production at once."""
    like, labels = reference.like, late_labels(options, reference.like, with_rows=True)

    def in_batches(large: Large) -> Production:
        timed = large.known.periods is not None
        if not labels:
            periods = _whole_production(large, reference, options)
            return Production(periods, timed, large.sample(), sampled=True)
        with TemporaryDirectory(prefix="fitproof-") as scratch:
            history = History(Folder(Path(scratch)), Path(scratch), reference, options)
            batch, note = history.add_batches(large), history.label(labels)
            return Production(history.summarise(), timed, batch, [note])

    if options.id is None and not labels:  # an inferred id is of no use, and may have gaps
        roles = {role: column for role, column in like.layout.roles.items() if role != "id"}
        like = replace(like, layout=replace(like.layout, roles=roles))
    read = read_production(source, replace(reference, like=like), options, in_batches, mend=True)
    if isinstance(read, Production):
        return read
    dataset = labels.added_to(read) if labels else read
    return Production(summarise(reference, dataset, options), read.periods is not None, dataset)


def read_production(
    source: Source,
    reference: Reference,
    options: Monitoring,
    in_batches: Callable[[Large], T],
    mend: bool = False,
) -> Dataset | T:
    """Its cases, or what `in_batches` makes of more than fit. It may `mend` an inferred time."""
    like, options = reference.like, replace(options, every=reference.every)
    named: dict[str, Any] = {role: like.columns.get(role) for role in (*like.task.roles, "target")}

    def read(data: Table | None) -> Dataset:
        if data and options.labels is not None and not data.roles:
            data = like.task.join(data, replace(options, **named))
        return _as_production(data, reference, options)

    with opened(source, options) as data:
        if not isinstance(data, Batches):
            return read(_without_gaps(data, like, options) if data and mend else data)
        if role := like.task.case_role:
            return read_cases(data, replace(options, **named), role, read, like)
        keyed = replace(options, id=like.layout.roles.get("id"))  # so that batches read it
        return study(data, keyed, read, in_batches, options.seed, options.named_unit, True)


def _without_gaps(data: Table, like: Dataset, options: Monitoring) -> Table:
    """A row that lacks a time or period which was only inferred takes that of its neighbour."""
    inferred = (role for role in ("time", "period") if getattr(options, role) is None)
    for name in filter(None, map(like.columns.get, inferred)):
        if options.drop_missing or like.task.in_series or not data.has(name):
            continue
        empty = data.feature(column := data.find(name, "--time")).is_null()
        if 0 < (gaps := int(empty.sum())) < len(data):
            rows = pl.int_range(len(data), eager=True).set(empty, None).forward_fill()
            data = data.with_columns({column: data.raw(column).gather(rows.backward_fill())})
            data.notes.append(
                f"{quoted(column)} is empty in {counted(gaps, 'row')} of {data.name}. Each "
                f"counts in the period of the row before it ({mention('drop_missing')})."
            )
    return data


def _as_production(data: Table | None, reference: Reference, options: Monitoring) -> Dataset:
    announce("Reading production")
    like = reference.like
    dataset = load_and_run(data, options, unlabelled=True, like=like)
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
    return with_shifts(_one_model(replace(dataset, task_baselines=()), like.models[0].name))


def _as_reference(dataset: Dataset, options: Monitoring) -> Dataset:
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
    bare = replace(dataset, models=(model,), baselines=(), padded=None, violations=())
    return replace(bare, layout=replace(dataset.layout, baselines=()))


def _whole_reference(large: Large, reference: Reference, options: Monitoring) -> Reference:
    """A reference that was fitted on a sample, with the counts and metrics of all its rows."""
    table = _observed(large, reference, options)
    observed, segments = _by("period", table), _by("slice", table)

    def whole(period: Summary) -> Summary:
        rows = max(row["rows"] for row in observed[period.label])
        return replace(period, rows=rows, labelled=rows, observed=observed[period.label])

    return replace(
        reference,
        like=replace(reference.like, notes=large.sample().notes),
        periods=list(map(whole, reference.periods)) if reference.timed else reference.periods,
        observed=pick(table).to_dicts(),
        followed={name: row | segments[name][0] for name, row in reference.followed.items()},
    )


def _whole_production(large: Large, reference: Reference, options: Monitoring) -> list[Summary]:
    """The sample's summaries, with the counts, histograms and metrics of all the rows."""
    total = large.reduce(partial(_count, reference.columns), "Counting", features=True)
    observed = {}
    if large.known.labelled.any():
        table = _observed(large, reference, options)
        observed = _by("period", table) or {UNTIMED: pick(table).to_dicts()}
    return [
        replace(
            period,
            rows=round(total["rows"][at]),
            labelled=round(total["labelled"][at]),
            histograms=[total[at, n] for n in range(len(reference.columns))],
            observed=observed.get(period.label, []),
        )
        for at, period in enumerate(summarise(reference, large.known, options))
    ]


def _observed(large: Large, reference: Reference, options: Monitoring) -> pl.DataFrame:
    request = Request(reference.metrics(options).observed, baselines=False)
    return survey_large(large, request, options.seed)[2]


def _by(scope: str, table: pl.DataFrame) -> dict[Any, list[Row]]:
    return pick(table, **{scope: ...}).rows_by_key(scope, named=True, include_key=True)


def _count(columns: list[Column], batch: Dataset) -> Bundle:
    groups, watched = batch.periods or Groups.whole(len(batch)), Watched(with_shifts(batch))
    rows, labelled = groups.sum(batch.count), groups.sum(weighted(batch.labelled, batch.count))
    histograms = watched.count(columns, groups)[1]
    filled = {(at, n): each for at in np.flatnonzero(rows) for n, each in enumerate(histograms[at])}
    return Bundle(filled) + Bundle(rows=rows, labelled=labelled)
