"""Spark's partitions as streams of batches. Only what they are reduced to leaves the executors."""

import operator
import os
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from pickle import PicklingError, loads
from typing import Any

import polars as pl

from fitproof.data.batches.batches import Batch, Batches, Summary, gathered
from fitproof.data.batches.opening import Scaling
from fitproof.data.roles.binding import names_in
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.parsing.labels import fold as folded
from fitproof.io.parsing.labels import label_key
from fitproof.io.reading import Reading
from fitproof.io.sources.arrow import from_arrow, regrouped
from fitproof.io.sources.file import Narrowing
from fitproof.io.sources.frames import GLANCE, among, is_spark, numbered, widths
from fitproof.io.sources.part import Part
from fitproof.io.sources.paths import paths_in, refuse_versioned
from fitproof.io.table import Table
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
    for path in filter(os.path.isdir, paths):  # Spark would read a table's old files too
        refuse_versioned([Path(path, "_")])
    with _explained(), _session(str(master)) as session:
        yield session.read.option("mergeSchema", True).parquet(*paths)


def partitions(name: str, frame: Any, options: Scaling, kept: Narrowing) -> "Partitions":
    """The columns are renamed by position, since Spark takes a dot in a name for a path."""
    if not (rows := frame.count()):
        raise InputError("The Spark DataFrame has no rows. Check the query that made it.")
    limits.check_names(name, frame.columns)
    names, frame = frame.columns, frame.toDF(*map(str, range(len(frame.columns))))
    columns = dict(_without_vectors(frame, names, options))
    frame = frame.select(*(column.alias(str(at)) for at, column in enumerate(columns.values())))
    head = _converted(frame.limit(GLANCE).toArrow(), list(columns))
    wanted = list(kept(dict(head.schema)))
    size = limits.Size.of(rows, len(wanted), (widths(head)[column] for column in wanted))
    places = {column: head.get_column_index(column) for column in wanted}
    return Partitions(name, size, options.rows_of_batch(size), frame, places)


def _without_vectors(frame: Any, names: list[str], options: Scaling) -> Iterator[tuple[str, Any]]:
    """MLlib's vectors as lists, and its class probabilities as a score or a column for each."""
    scores, class_scores = (
        set(map(folded, names_in(o))) for o in (options.score, options.class_scores)
    )
    for name, field in zip(names, frame.schema, strict=True):
        column = frame[field.name]
        if field.dataType.simpleString() != "vector":
            yield name, column
            continue
        from pyspark.ml.functions import vector_to_array

        if folded(name) not in {"probability", *scores, *class_scores}:
            yield name, vector_to_array(column)
            continue
        first = frame.select(vector_to_array(column)).where(column.isNotNull()).head()
        each = [vector_to_array(column)[code] for code in range(len(first[0]) if first else 2)]
        if len(each) == 2 and folded(name) not in class_scores:
            yield name, each[0 if label_key(str(options.positive)) == label_key("0") else 1]
        else:
            yield from ((f"{name}_{code}", values) for code, values in enumerate(each))


def _converted(records: Any, names: list[str]) -> pl.DataFrame:
    """Spark's instants have no zone of their own: the session's is only for showing them."""
    frame = from_arrow(records)
    frame = frame.with_columns(pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC"))
    frame.columns = names
    return frame


@dataclass(frozen=True)
class Partitions(Batches):
    frame: Any
    places: dict[str, int]  # of the columns in the frame

    def collected(self) -> Part:
        frame, names = self._selected(None)
        return Part.of(_converted(frame.toArrow(), names), name=self.name)

    def head(self) -> Part:
        """As many of the first rows as make a batch."""
        return replace(self, frame=self.frame.limit(self.batch_rows)).collected()

    def grouped(self, key: tuple[str, str], reading: Reading, stack: ExitStack) -> "Partitions":
        """Each partition becomes one batch. A key's spaces are trimmed, as when it is read."""
        from pyspark.sql.functions import trim

        names = pl.DataFrame(dict.fromkeys(self.places, (0,)))
        table = Table(self.name, [Part.of(names, name=self.name)], reading)
        columns = table.key_columns(column := table.find(*key)) or [column]
        keys = (trim(self.frame[str(self.places[each])].cast("string")) for each in columns)
        frame = self.frame.repartition(-(-self.size.rows // self.batch_rows), *keys)
        return replace(self, frame=frame, batch_rows=2 * self.size.rows)

    def _selected(self, columns: Sequence[str] | None) -> tuple[Any, list[str]]:
        names = among(self.places, columns)
        return self.frame.select(*(str(self.places[name]) for name in names)), names

    def reduce(
        self, fold: Callable[[Iterator[Batch]], Summary], step: str, columns: Sequence[str] | None
    ) -> Summary:
        announce(f"{step} on Spark")
        (frame, names), rows = self._selected(columns), self.batch_rows
        summaries = frame.mapInArrow(
            lambda arrow: _on_partition(arrow, names, fold, rows), _SUMMARIES
        )
        for _ in range(_LEVELS):
            summaries = summaries.groupBy((summaries.stream / _FAN_IN).cast("long").alias("node"))
            summaries = summaries.applyInArrow(_on_node, _SUMMARIES)
        summary = _merged(map(tuple, summaries.collect()))
        if isinstance(summary, InputError):
            raise summary
        return summary


def _on_partition(
    arrow: Iterator[Any], names: list[str], fold: Callable[..., Any], rows: int
) -> Iterator[Any]:
    from pyspark import TaskContext

    stream = TaskContext.get().partitionId()  # type: ignore[union-attr, unused-ignore]
    frames = regrouped((_converted(records, names) for records in arrow), rows)
    try:
        summary = fold(gathered(numbered(frames, f"partition {stream}"), rows, stream))
    except InputError as error:  # a failed task would be tried again, and its message buried
        summary = error
    yield from _packed(stream, summary).to_batches()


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
        from pyspark.errors import PySparkException, PythonException
    except ImportError:
        raise InputError("--spark needs PySpark: pip install pyspark pandas.") from None
    failures: list[type[Exception]] = [PySparkException, PicklingError]
    with suppress(ImportError):  # pyspark-client has no Java side
        from py4j.protocol import Py4JJavaError

        failures.append(Py4JJavaError)
    try:
        with warnings.catch_warnings():  # only Arrow is used here, whatever PySpark's pandas
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
            yield
    except tuple(failures) as error:
        lines = str(getattr(error, "java_exception", error)).strip().splitlines()
        reason = lines[-1 if isinstance(error, PythonException) else 0][:300].rstrip(".")
        raise InputError(
            f"Spark failed: {reason}. It needs Java 17 or later, Parquet files, and fitproof and "
            "any model's code on every executor."
        ) from error
