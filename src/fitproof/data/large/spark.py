"""Spark's partitions as streams of batches. Only what they are reduced to leaves the executors."""

import operator
import os
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from pickle import PicklingError, loads
from typing import Any

import polars as pl

from fitproof.data.large.batches import Batch, Batches, Summary, gathered
from fitproof.data.limits import Size
from fitproof.data.parsing.labels import fold as folded
from fitproof.data.sources.frames import is_spark
from fitproof.data.sources.part import Part
from fitproof.data.sources.paths import paths_in
from fitproof.errors import InputError
from fitproof.options import Source
from fitproof.progress import announce
from fitproof.results.phrases import quoted

_SUMMARIES = "stream long, summary binary"
_FAN_IN, _LEVELS = 16, 2


@contextmanager
def opened(source: Source, master: str | None) -> Iterator[Any]:
    """The source as a Spark DataFrame. A session that is started for it ends with it."""
    if is_spark(source):
        if master:
            raise InputError("A Spark DataFrame has its session already. Leave out --spark.")
        with _explained():
            yield source
        return
    if not (paths := paths_in(source)):
        raise InputError("--spark reads Parquet files. Give their path, or a Spark DataFrame.")
    with _explained(), _session(str(master)) as session:
        yield session.read.option("mergeSchema", True).parquet(*paths)


def size_of(frame: Any) -> Size:
    if not (rows := frame.count()):
        raise InputError("The Spark DataFrame has no rows. Check the query that made it.")
    return Size(rows, len(frame.columns))


@dataclass(frozen=True)
class Partitions(Batches):
    frame: Any

    def reduce(
        self, fold: Callable[[Iterator[Batch]], Summary], step: str, columns: Sequence[str] | None
    ) -> Summary:
        announce(f"{step} on Spark")
        frame, rows = self.frame, self.batch_rows
        if columns is not None:
            wanted = set(map(folded, columns))
            frame = frame.drop(*(name for name in frame.columns if folded(name) not in wanted))
        found = frame.mapInArrow(lambda arrow: _on_partition(arrow, fold, rows), _SUMMARIES)
        for _ in range(_LEVELS):
            found = found.groupBy((found.stream / _FAN_IN).cast("long").alias("node"))
            found = found.applyInArrow(_on_node, _SUMMARIES)
        summary = _merged(map(tuple, found.collect()))
        if isinstance(summary, InputError):
            raise summary
        return summary


def _on_partition(arrow: Iterator[Any], fold: Callable[..., Any], rows: int) -> Iterator[Any]:
    from pyspark import TaskContext

    stream = TaskContext.get().partitionId()  # type: ignore[union-attr, unused-ignore]
    try:
        summary = fold(gathered(_parts(arrow, f"partition {stream}", rows), rows, stream))
    except InputError as error:  # a failed task would be tried again, and its message buried
        summary = error
    yield from _packed(stream, summary).to_batches()


def _parts(arrow: Iterator[Any], name: str, rows: int) -> Iterator[Part]:
    """Spark's record batches are small, so several make a part."""
    held, first_row = pl.DataFrame(), 1
    for records in chain(arrow, [None]):
        held = held if records is None else held.vstack(pl.DataFrame(records))
        while held.height >= (1 if records is None else rows):
            yield Part.of(held.head(rows).rechunk(), name=name, first_row=first_row)
            held, first_row = held.slice(rows), first_row + rows


def _on_node(summaries: Any) -> Any:
    streams = summaries["stream"].to_pylist()
    summary = _merged(zip(streams, summaries["summary"].to_pylist(), strict=True))
    return _packed(streams[0] // _FAN_IN, summary)


def _merged(packed: Iterator[tuple[int, bytes]]) -> Any:
    """Added in the order of their partitions, so that rounding is the same on every run."""

    def add(one: Any, other: Any) -> Any:
        errors = [each for each in (one, other) if isinstance(each, InputError)]
        return errors[0] if errors else one + other

    ordered = sorted(packed, key=operator.itemgetter(0))
    return reduce(add, (loads(zlib.decompress(summary)) for _, summary in ordered))


def _packed(stream: int, summary: Any) -> Any:
    import pyarrow as pa
    from pyspark import cloudpickle

    pickled = cloudpickle.dumps(summary)  # type: ignore[no-untyped-call, unused-ignore]
    return pa.table({"stream": [stream], "summary": [zlib.compress(pickled, 1)]})


@contextmanager
def _session(master: str) -> Iterator[Any]:
    from pyspark.sql import SparkSession

    if running := SparkSession.getActiveSession():
        if running.conf.get("spark.master") != master:
            raise InputError(
                f"A Spark session is running on {quoted(running.conf.get('spark.master'))}. "
                "Name that in --spark, or give one of its DataFrames."
            )
        yield running
        return
    settings = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
    if master.startswith("local"):  # nothing need listen beyond this machine
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        settings |= {"spark.ui.enabled": "false"}
    builder = SparkSession.Builder().master(master).appName("fitproof")
    with builder.config(map=dict(settings)).getOrCreate() as session:
        yield session


@contextmanager
def _explained() -> Iterator[None]:
    """Turn Spark's failures, which come with pages of stack, into one message."""
    try:
        from py4j.protocol import Py4JJavaError
        from pyspark.errors import PySparkException, PythonException
    except ImportError:
        raise InputError('--spark needs PySpark: pip install "fitproof[spark]".') from None
    try:
        with warnings.catch_warnings():  # only Arrow is used here, whatever PySpark's pandas
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
            yield
    except (PySparkException, Py4JJavaError, PicklingError) as error:
        lines = str(getattr(error, "java_exception", error)).strip().splitlines()
        reason = lines[-1 if isinstance(error, PythonException) else 0][:300].rstrip(".")
        raise InputError(
            f"Spark failed: {reason}. It needs Java 17 or later, Parquet files, and fitproof and "
            "any model's code on every executor."
        ) from error
