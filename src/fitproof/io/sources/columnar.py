"""Parquet, Feather and Delta Lake: typed tables whose columns can be read one by one."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.sources import frames
from fitproof.io.sources.arrow import from_arrow, is_readable, plain_frame, regrouped
from fitproof.io.sources.part import LONG, Part, printable, unreadable

_BUFFER = 1 << 20
_LONG_ROW = 100  # bytes of text and lists


class Columnar(ABC):
    about: Mapping[str, Any] = {}  # further fields of its parts

    def __init__(self, name: str, schema: dict[str, Any], height: int) -> None:
        self.name, self.schema, self.height = name, schema, height

    @abstractmethod
    def batches(self, columns: list[str], rows: int) -> Iterator[pl.DataFrame]: ...

    @abstractmethod
    def read(self, columns: list[str]) -> pl.DataFrame: ...

    def head(self, columns: list[str], rows: int) -> pl.DataFrame:
        return next(regrouped(self.batches(columns, rows), rows))

    def is_long(self, columns: list[str]) -> bool:
        """Whether rows are too long for Polars, which reads several whole row groups ahead."""
        return sum(self.widths.get(name, 0) for name in columns) > _LONG_ROW

    @cached_property
    def widths(self) -> dict[str, float]:
        """The mean length in bytes of the cells of each column of text or lists."""
        varying = [name for name, dtype in self.schema.items() if frames.varies_in_length(dtype)]
        return frames.widths(self.head(varying, frames.GLANCE)) if varying and self.height else {}

    @property
    def size(self) -> limits.Size:
        widths = [width for column, width in self.widths.items() if column in self.schema]
        return limits.Size.of(self.height, len(self.schema), widths)

    def turns(self, columns: list[str]) -> list[list[str]]:
        """The columns to read together."""
        return [columns]

    def parts(self, columns: list[str], rows: int) -> Iterator[Part]:
        return frames.numbered(self.batches(columns, rows), self.name, **self.about)

    def part(self) -> Part:
        def read(wanted: list[str], rows: int | None = None) -> Iterable[pl.Series]:
            with unreadable(self.name, ValueError, NotImplementedError):
                for some in [wanted] if rows else self.turns(wanted):
                    frame = self.head(some, rows) if rows else self.read(some)
                    yield from map(frame.get_column, some)
                    del frame

        about = {"name": self.name, "read": read, "read_head": read, **self.about}
        return Part(columns=list(self.schema), height=self.height, **about)


class Parquet(Columnar):
    """Read by Polars, which is faster, unless its types or the length of its rows need pyarrow."""

    def __init__(self, source: Path | bytes, name: str) -> None:
        self.source = source
        with self._opened() as file:
            self.metadata, schema = file.metadata, file.schema_arrow
        super().__init__(name, _schema(name, schema), self.metadata.num_rows)
        path = str(source.resolve()) if isinstance(source, Path) else None
        self.scan = None
        if path and printable(path) == path and all(map(is_readable, schema.types)):
            self.scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)

    def head(self, columns: list[str], rows: int) -> pl.DataFrame:
        if self.scan is None or rows <= frames.GLANCE or self.is_long(columns):
            return next(regrouped(self.streamed(columns, rows), rows))
        return plain_frame(frames.selected(self.scan, columns).head(rows).collect())

    @cached_property
    def widths(self) -> dict[str, float]:
        """The first rows may be untypical, and the stored sizes are those of dictionary codes."""
        if not (head := super().widths):
            return {}
        stored, rows, groups = Counter[str](), 0, self.metadata.num_row_groups
        for group in map(self.metadata.row_group, range(0, groups, groups // 20 + 1)):
            rows += group.num_rows
            for chunk in map(group.column, range(group.num_columns)):
                path = chunk.path_in_schema
                column = path if path in head else path.partition(".")[0]
                stored[column] += chunk.total_uncompressed_size
        return {
            name: max(width, stored[name] / max(rows, frames.GLANCE))
            for name, width in head.items()
        }

    def turns(self, columns: list[str]) -> list[list[str]]:
        """Long columns take turns, so that each uses the memory that the last one gave up."""
        return [[column] for column in columns] if self.height >= LONG else [columns]

    def read(self, columns: list[str]) -> pl.DataFrame:
        if self.scan is not None:
            return plain_frame(frames.selected(self.scan, columns).collect())
        with self._opened() as file:
            return from_arrow(file.read(columns).select(columns))

    def batches(self, columns: list[str], rows: int) -> Iterator[pl.DataFrame]:
        if self.scan is None or self.is_long(columns):
            return self.streamed(columns, rows)
        return iter(frames.selected(self.scan, columns).collect_batches(chunk_size=rows))

    def streamed(self, columns: list[str], rows: int) -> Iterator[pl.DataFrame]:
        with self._opened() as file:
            for batch in file.iter_batches(rows, columns=columns, use_threads=False):
                yield from_arrow(batch.select(columns))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        with _binary(self.source) as file:
            yield ParquetFile(file, buffer_size=_BUFFER, pre_buffer=False)


class Feather(Columnar):
    """Arrow's own format, as a file or as a stream."""

    def __init__(self, source: Path | bytes, name: str) -> None:
        self.source = source
        with self._opened([]) as (schema, _):
            fields, self.names = _schema(name, schema), schema.names
        with self._opened([0]) as (_, batches):
            super().__init__(name, fields, sum(map(len, batches)))

    def read(self, columns: list[str]) -> pl.DataFrame:
        return pl.concat(self._frames(columns))

    def batches(self, columns: list[str], rows: int) -> Iterator[pl.DataFrame]:
        return (some for frame in self._frames(columns) for some in frame.iter_slices(rows))

    def _frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        with self._opened(list(map(self.names.index, columns))) as (_, batches):
            yield from map(from_arrow, batches)

    @contextmanager
    def _opened(self, fields: list[int]) -> Iterator[tuple[Any, Iterator[Any]]]:
        from pyarrow import ipc, system_memory_pool

        options = ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        how = {"options": options, "memory_pool": system_memory_pool()}  # it frees at once
        with _binary(self.source) as file:
            is_stream = file.read(6) != b"ARROW1"
            file.seek(0)
            if is_stream:
                reader = ipc.open_stream(file, **how)
                yield reader.schema, reader
            else:
                reader = ipc.open_file(file, **how)
                yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))


class Delta(Columnar):
    """The current version of a Delta Lake table."""

    def __init__(self, folder: Path, name: str) -> None:
        try:
            from deltalake import DeltaTable
            from deltalake.exceptions import DeltaError
        except ImportError:
            raise InputError(
                f"{name} is a Delta Lake table, whose folder also holds the files of old "
                "versions. To read the current one: pip install deltalake."
            ) from None
        with unreadable(name, DeltaError):
            table = DeltaTable(folder.resolve())
            if any("://" in uri.removeprefix("file://") for uri in table.file_uris()):
                raise InputError(f"{name} has files that are not on this machine. Copy it whole.")
            self.folder, self.table, self.scan = folder, table, pl.scan_delta(table)
            # Without deletion vectors or renamed columns, the rows are just those of its files.
            protocol = table.protocol()
            features = set(protocol.reader_features or ()) - {"timestampNtz"}
            self.is_plain = protocol.min_reader_version != 2 and not features
            height = self.scan.select(pl.len()).collect().item()
            super().__init__(name, dict(self.scan.collect_schema()), height)

    def read(self, columns: list[str]) -> pl.DataFrame:
        return frames.selected(self.scan, columns).collect()

    def batches(self, columns: list[str], rows: int) -> Iterator[pl.DataFrame]:
        if self.is_plain and self.is_long(columns):
            return self._streamed(columns, rows)
        return iter(frames.selected(self.scan, columns).collect_batches(chunk_size=rows))

    def head(self, columns: list[str], rows: int) -> pl.DataFrame:
        if not self.is_plain:
            return frames.selected(self.scan, columns).head(rows).collect()
        return next(regrouped(self._streamed(columns, rows), rows))

    def _streamed(self, columns: list[str], rows: int) -> Iterator[pl.DataFrame]:
        """A column that a file lacks is a partition's, or was added to the table later."""
        for entry in pl.DataFrame(self.table.get_add_actions(flatten=True)).iter_rows(named=True):
            file = Parquet(self.folder / unquote(entry["path"]), self.name)
            absent = {c: entry.get(f"partition.{c}") for c in columns if c not in file.schema}
            for frame in file.streamed(frames.among(file.schema, columns), rows):
                frame = frame.with_columns(pl.lit(v).alias(c) for c, v in absent.items())
                yield pl.DataFrame([frame[c].cast(self.schema[c]) for c in columns])


def _schema(name: str, schema: Any) -> dict[str, Any]:
    """The Polars types of an Arrow schema's columns."""
    import pyarrow as pa

    limits.check_names(name, schema.names)
    return dict(from_arrow(pa.Table.from_batches([], schema)).schema)


def _binary(source: Path | bytes) -> Any:
    import pyarrow as pa

    return pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(bytes(source))
