"""Is a source too large for memory, and if so, how is it read?"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.batches.batches import Batches, Local
from fitproof.data.roles import Roles
from fitproof.data.roles.binding import has_values, names_in
from fitproof.data.roles.inference import likely_columns
from fitproof.data.roles.layout import Layout
from fitproof.data.roles.naming import TARGETS, names_an_output
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.files import writing
from fitproof.io.parsing.labels import fold
from fitproof.io.sources import frames
from fitproof.io.sources.arrow import from_stream, regrouped
from fitproof.io.sources.file import File, Narrowing
from fitproof.io.sources.part import Part, unreadable
from fitproof.io.sources.paths import find_files, paths_in
from fitproof.io.table import Table, read_table
from fitproof.options import Source, flag, option
from fitproof.progress import announce

_BATCH_ROWS, _BATCH_MEMORY = 400_000, 80_000_000
_SAMPLE_ROWS, _SAMPLE_MEMORY = 300_000, 150_000_000


@dataclass(frozen=True, kw_only=True)
class Scaling(Roles):
    """Large data"""

    batch_rows: int | None = option(
        "read this many rows at a time (default: only data that needs over 1 GB is read so)",
        between=(1, 2**31),
        metavar="N",
    )
    sample_rows: int | None = option(
        f"the most rows that analyses of large data look at (default: up to {_SAMPLE_ROWS:,})",
        between=(100, 2**31),
        metavar="N",
    )
    in_memory: bool = option("read the data whole, however large it is", False)
    spark: str | None = option(
        "read Parquet on this Spark master, such as local[*] or yarn", metavar="MASTER"
    )

    def rows_of_batch(self, size: limits.Size) -> int:
        return self.batch_rows or min(_BATCH_ROWS, size.rows_within(_BATCH_MEMORY))

    def rows_of_sample(self, size: limits.Size) -> int:
        return self.sample_rows or min(_SAMPLE_ROWS, size.rows_within(_SAMPLE_MEMORY))


@contextmanager
def opened(
    source: Source | Table | None, options: Scaling, features: bool = True, nested: bool = True
) -> Iterator[Batches | Table | None]:
    """The source's `Batches` if it is large, else its table, and None where there is no source.

    Without `features`, columns that no option names need not be read. Without `nested`, which
    only models and users' functions can use, neither need lists and records among the features.
    """
    named = {fold(name) for value in vars(options).values() for name in names_in(value)}
    named |= TARGETS  # which may be inferred

    def needed(schema: dict[str, Any]) -> dict[str, Any]:
        return {c: t for c, t in schema.items() if not t.is_nested() or fold(c) in named} or schema

    kept: Narrowing = dict if features else needed
    asked = [flag(name) for name in ("spark", "batch_rows") if getattr(options, name)]
    on_spark = bool(options.spark) or frames.is_spark(source)
    if options.in_memory and asked:
        raise InputError(f"--in-memory and {asked[0]} exclude each other. Give one of them.")
    whole = has_values(options)
    if (source is None or whole) and (asked or on_spark):
        raise InputError("Data in batches needs its roles as columns' names, not values.")
    announce("Reading the data")
    with ExitStack() as stack:
        if on_spark:
            yield _on_spark(source, options, kept, stack)
        elif source is None or whole or options.in_memory or isinstance(source, Table):
            yield None if source is None else read_table(source, options)
        elif paths := paths_in(source):
            yield _files(*find_files(paths, options), options, kept, features)
        elif isinstance(source, pl.LazyFrame):
            yield _query(source, options, kept, dict if nested else needed)
        elif hasattr(source, "__arrow_c_stream__") and not frames.is_in_memory(source):
            yield _stream(source, options, stack)
        elif asked:
            yield _frame(frames.open_frame(source), options)
        else:
            yield read_table(source, options)


def _on_spark(source: Any, options: Scaling, kept: Narrowing, stack: ExitStack) -> Batches | Table:
    from fitproof.data.batches import spark

    frame = stack.enter_context(spark.opened(source, options.spark))
    name = frames.NAME if frame is source else Path(paths_in(source)[0]).name
    partitions = spark.partitions(name, frame, options, kept)
    if options.in_memory:
        return Table(frames.NAME, [partitions.collected()], options)
    return partitions


def _files(
    name: str, files: list[File], options: Scaling, kept: Narrowing, features: bool
) -> Batches | Table:
    for file in files:
        file.narrow(kept)
    size = limits.Size.total([file.size for file in files])
    if not options.batch_rows and (
        size.memory <= limits.MEMORY if features else _roles_fit(name, files, size, options)
    ):
        return Table.from_files(name, files, options)

    def read(rows: int, columns: Sequence[str] | None) -> Iterator[Part]:
        return chain.from_iterable(file.parts(rows, columns) for file in files)

    return Local(name, size, options.rows_of_batch(size), read)


def _roles_fit(name: str, files: list[File], size: limits.Size, options: Scaling) -> bool:
    """Whether the columns that have a role, or may be given one, fit in memory."""
    if replace(size, long=0).memory <= limits.MEMORY:
        return True
    if size.memory_for(2) > limits.MEMORY or not all(file.columnar for file in files):
        return False
    table = Table.from_files(name, files, options)
    used = set(likely_columns(table, Layout()))
    if not (options.score or options.prediction or any(map(names_an_output, used))):
        used = set(table.columns)  # class scores may be called anything
    for given in (name for value in vars(options).values() for name in names_in(value)):
        used.update(filter(table.has, table.matching(given.rpartition("=")[2].strip())))
    return size.memory_for(len(used)) <= limits.MEMORY


def _query(
    query: pl.LazyFrame, options: Scaling, kept: Narrowing, read: Narrowing
) -> Batches | Table:
    """Columns that are `kept` but not `read` are empty, since Polars decodes whole row groups."""
    with unreadable("the LazyFrame"):
        schema = kept(dict(query.collect_schema()))
        unread = (pl.lit(None, pl.List(pl.Null)).alias(c) for c in schema.keys() - read(schema))
        query = frames.selected(query, schema).with_columns(unread)
        size = _size_of(query)
        most = size.rows_within(limits.MEMORY)
        if not options.batch_rows and len(head := query.head(most + 1).collect()) <= most:
            return read_table(head, options)

    def rerun(rows: int, columns: Sequence[str] | None) -> Iterator[Part]:
        wanted = frames.selected(query, frames.among(schema, columns))
        batches = wanted.collect_batches(chunk_size=rows)
        return frames.numbered(batches, frames.NAME, library="polars")

    return Local(frames.NAME, size, options.rows_of_batch(size), rerun)


def _size_of(query: pl.LazyFrame) -> limits.Size:
    """That of one row, judged from the first."""
    schema = query.collect_schema()
    varying = [name for name, dtype in schema.items() if frames.varies_in_length(dtype)]
    head = frames.selected(query, varying).head(frames.GLANCE if varying else 0).collect()
    return limits.Size.of(1, len(schema), frames.widths(head).values())


def _stream(stream: Any, options: Scaling, stack: ExitStack) -> Batches | Table:
    """A stream can be read only once, so a large one is kept in temporary files."""
    with unreadable("the Arrow data", TypeError, ValueError):
        coming, held, memory = from_stream(stream), list[pl.DataFrame](), 0
        for frame in coming:
            held.append(frame)
            memory += limits.Size.of(*frame.shape, frames.widths(frame).values()).memory
            if memory > (0 if options.batch_rows else limits.MEMORY):
                break
        else:
            return Table(frames.NAME, [Part.of(pl.concat(held), name=frames.NAME)], options)
        folder, files = stack.enter_context(TemporaryDirectory(prefix="fitproof-")), list[Path]()
        rows = options.rows_of_batch(size := _size_of(frame.lazy()))
        for frame in regrouped(chain((held.pop(0) for _ in range(len(held))), coming), rows):
            files.append(Path(folder, f"{len(files)}.parquet"))
            frame.write_parquet(content := BytesIO(), compression="lz4", statistics=False)
            with writing(files[-1]):
                files[-1].write_bytes(content.getbuffer())

    def read(rows: int, columns: Sequence[str] | None) -> Iterator[Part]:
        names = frames.among(frame.columns, columns)
        scans = (pl.scan_parquet(file, glob=False) for file in files)
        return frames.numbered((frames.selected(s, names).collect() for s in scans), frames.NAME)

    return Local(frames.NAME, size, rows, read)


def _frame(whole: Part, options: Scaling) -> Batches:
    def read(rows: int, columns: Sequence[str] | None) -> Iterator[Part]:
        return map(whole.take, np.split(np.arange(whole.height), range(rows, whole.height, rows)))

    size = limits.Size(1, len(whole.columns))
    return Local(frames.NAME, size, options.rows_of_batch(size), read)
