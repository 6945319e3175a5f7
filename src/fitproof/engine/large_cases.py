"""Large data whose cases are groups of rows, which may lie anywhere in it.

The rows are dealt by their case, to temporary files or to Spark's partitions, and read in parts of
whole cases. Only the cases are kept, so every analysis sees all of them.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.batches.batches import Batch, Batches, Local
from fitproof.data.batches.dealing import Dealt, spans
from fitproof.data.batches.opening import opened
from fitproof.data.batches.spark import Partitions
from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset, Model
from fitproof.data.encoding.context import Context
from fitproof.data.joins import labelled_table
from fitproof.data.roles.binding import Binder
from fitproof.data.roles.features import read_features
from fitproof.data.task import claimant
from fitproof.engine.passes import for_reading, refusal
from fitproof.io.sources.part import Part
from fitproof.io.table import Table
from fitproof.models.running import load_and_run, without_models, without_predictors
from fitproof.options import flag
from fitproof.progress import track
from fitproof.results.notes import Note, notes_without
from fitproof.results.phrases import counted

PART_ROWS = 1_000_000


def case_role(batches: Batches, options: Any) -> str | None:
    """The role whose rows make one case, if the task has one. With --labels, a file may tell."""
    head = None
    if options.labels is not None and isinstance(batches, Local):
        head = Table(batches.name, [next(iter(batches.read(1, None)))], options)
    kind = claimant(head, options)
    return kind.case_role if kind else None


def read_cases(
    batches: Batches,
    options: Any,
    role: str,
    read: Callable[[Table], Dataset],
    like: Dataset | None = None,
) -> Dataset:
    """All the cases. The first part is `read` and the others follow it, unless all are `read`
    to be `like` an earlier data set."""
    for name in ("treated", "worst_rows", "rule"):
        if getattr(options, name, None):
            raise refusal(flag(name))
    datasets, leaders = list[Dataset](), list[Part]()
    with ExitStack() as stack:
        if isinstance(batches, Partitions):
            datasets, leaders = _on_spark(batches, options, role, read, like is not None, stack)
        elif isinstance(batches, Local):
            for table in _parts(batches, options, role, stack):
                if datasets and like is None:
                    datasets.append(load_and_run(table, options, features=False, like=datasets[0]))
                else:
                    datasets.append(read(table))
                leaders.append(_leading_rows(table, datasets[-1], datasets[0]))
    note = Note(
        f"Read {batches.name} in {counted(len(leaders), 'part')}, each of whole cases, one for "
        f"each {role}. Every count of rows is a count of those.",
        "parts",
        parts=len(leaders),
    )
    return _together(datasets, Table(batches.name, leaders, options), options, note, like)


def _on_spark(
    batches: Partitions,
    options: Any,
    role: str,
    read: Callable[[Table], Dataset],
    unlabelled: bool,
    stack: ExitStack,
) -> tuple[list[Dataset], list[Part]]:
    """The first data set has no cases: its rows only settled how all the others are read."""
    key, name = (getattr(options, role) or role, flag(role)), batches.name
    grouped = batches.grouped(key, options, stack)
    head = Table(name, [replace(grouped, batch_rows=batches.batch_rows).head()], options)
    if options.labels is not None or _rivals(head, options):
        raise refusal("On Spark, a second file", "Join it to the data first")
    first = read(head)
    reading = type(options)(**vars(for_reading(options)), metric=options.metric)

    def fold(stream: Iterator[Batch]) -> list[tuple[Dataset, Part]]:
        parts = []
        for table in (Table(name, batch.parts, reading) for batch in stream):
            cases = load_and_run(table, reading, features=False, unlabelled=unlabelled, like=first)
            parts.append((without_predictors(cases), _leading_rows(table, cases, first)))
        return parts

    datasets, leaders = zip(*grouped.reduce(fold, "Reading cases", None), strict=True)
    return [replace(first.take(np.arange(0)), left_out={}), *datasets], list(leaders)


def _rivals(table: Table, options: Any) -> list[Any]:
    """The baselines that are other files."""
    return Binder(table, without_models(options)).baselines(())[1]


def _leading_rows(table: Table, cases: Dataset, first: Dataset) -> Part:
    columns = [*first.layout.roles.values(), *first.layout.by, *first.features.columns]
    return table.excerpt(cases.places, dict.fromkeys(columns))


def _together(
    datasets: list[Dataset], leaders: Table, options: Any, note: str, like: Dataset | None
) -> Dataset:
    """Periods, segments and features are read afresh, from the first row of every case."""
    first, cells = datasets[0], Cells(leaders)
    reasons = dict.fromkeys(reason for dataset in datasets for reason in dataset.left_out)
    fields = Context(cells, first.layout, options, like).fields()
    for kind in ("models", "baselines", "task_baselines"):
        parts = zip(*(getattr(dataset, kind) for dataset in datasets), strict=True)
        fields[kind] = tuple(map(_end_to_end, parts))
    fields["ids"] = pl.concat([dataset.ids for dataset in datasets if dataset.ids is not None])
    notes = [*notes_without(first.notes, "left_out", "cases"), *cells.notes, note]
    return replace(
        first,
        **fields,
        target=np.concatenate([dataset.target for dataset in datasets]),
        extra={name: np.concatenate([d.extra[name] for d in datasets]) for name in first.extra},
        features=read_features(cells, first.features.columns),
        position=None,
        left_out={why: sum(d.left_out.get(why, 0) for d in datasets) for why in reasons},
        notes=tuple(dict.fromkeys(notes)),
    )


def _end_to_end(parts: tuple[Model, ...]) -> Model:
    extra = {name: np.concatenate([part.extra[name] for part in parts]) for name in parts[0].extra}
    prediction = np.concatenate([part.prediction for part in parts])
    return replace(parts[0], prediction=prediction, extra=extra)


def _parts(batches: Local, options: Any, role: str, stack: ExitStack) -> Iterator[Table]:
    """Each is joined to the rows that any --labels and --baseline files have for its cases."""
    key = getattr(options, role) or role

    def dealt(source: Any) -> Dealt:
        data = source if source is batches else stack.enter_context(opened(source, options))
        if isinstance(data, Local):
            parts = data.read(data.batch_rows, None)
        elif isinstance(data, Table):
            parts = [replace(data.excerpt(np.arange(len(data)), data.columns), notes=data.notes)]
        else:
            raise refusal("A second data set on Spark", "Give it as a file")
        return Dealt.of(data.name, parts, options, (key, flag(role)), stack)

    main = dealt(batches)
    rivals = _rivals(replace(main, pieces=main.pieces[:1]).table(slice(None)), options)
    given = {"labels": options.labels, "baseline": options.baseline if rivals else None}
    others = {name: dealt(source) for name, source in given.items() if source is not None}
    cuts = spans([main, *others.values()], PART_ROWS)
    for span in track(cuts, "Reading cases", len(cuts)):
        narrowed = replace(options, **{name: other.table(span) for name, other in others.items()})
        yield labelled_table(main.table(span), narrowed)
