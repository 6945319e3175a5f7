"""Arrow data as Polars frames, whatever its types. Polars alone refuses some, or panics."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from fitproof.io.parsing.words import spelled
from fitproof.io.parsing.zones import zone_name

_DECIMAL_DIGITS = 38  # the most that Polars holds


def from_arrow(table: Any) -> pl.DataFrame:
    """An Arrow table or record batch."""
    if not all(is_readable(field.type) for field in table.schema):
        for at, field in enumerate(table.schema):
            if not is_readable(field.type):
                table = table.set_column(at, field.name, _readable(table.column(at)))
    return plain_frame(pl.DataFrame(table))


def series_from_arrow(name: str, array: Any) -> pl.Series:
    return plain(pl.Series(name, array if is_readable(array.type) else _readable(array)))


def from_stream(stream: Any) -> Iterator[pl.DataFrame]:
    """The frames of an Arrow stream. The first has its columns and no rows."""
    import pyarrow as pa

    with pa.RecordBatchReader.from_stream(stream) as reader:
        yield from_arrow(pa.Table.from_batches([], reader.schema))
        yield from map(from_arrow, reader)


def regrouped(frames: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """The same rows, this many at a time."""
    held = pl.DataFrame()
    for frame in frames:
        held = pl.concat([held, frame], how="vertical_relaxed") if held.height else frame
        while held.height >= rows:
            yield held.head(rows).rechunk()
            held = held.slice(rows)
    if held.height:
        yield held.rechunk()


def is_readable(dtype: Any) -> bool:
    """Whether Polars takes an Arrow type as it is."""
    from pyarrow import types

    dtype = getattr(dtype, "storage_type", dtype)
    if types.is_timestamp(dtype):
        return dtype.tz is None or zone_name(dtype.tz) == dtype.tz
    if types.is_decimal(dtype) and dtype.scale < 0:
        return False
    if types.is_dictionary(dtype):
        return is_readable(dtype.value_type)
    foreign = (
        *(types.is_decimal256, types.is_interval, types.is_union, types.is_run_end_encoded),
        *(types.is_list_view, types.is_large_list_view),
    )
    children = (dtype.field(at).type for at in range(dtype.num_fields))
    return not any(test(dtype) for test in foreign) and all(map(is_readable, children))


def _readable(array: Any) -> Any:
    """The nearest type that Polars takes, or else text."""
    import pyarrow as pa
    import pyarrow.compute as pc

    dtype = array.type
    if pa.types.is_timestamp(dtype):
        return array.cast(pa.timestamp(dtype.unit, zone_name(dtype.tz)))
    if pa.types.is_decimal(dtype):
        if 0 <= dtype.scale <= dtype.precision <= _DECIMAL_DIGITS:
            return array.cast(pa.decimal128(dtype.precision, dtype.scale))
        digits = array.cast(pa.string())  # whole numbers may be ids, which floats would round
        return digits.cast(pa.float64()) if dtype.scale else digits
    if pa.types.is_dictionary(dtype) or pa.types.is_run_end_encoded(dtype):
        encoded = pa.types.is_dictionary(dtype)
        decoded = array.cast(dtype.value_type) if encoded else pc.run_end_decode(array)
        return decoded if is_readable(decoded.type) else _readable(decoded)
    texts = [None if value is None else str(value) for value in array.to_pylist()]
    return pa.array(texts, pa.large_string())


def plain_frame(frame: pl.DataFrame) -> pl.DataFrame:
    extended = any(isinstance(dtype, pl.BaseExtension) for dtype in frame.dtypes)
    return pl.DataFrame(list(map(plain, frame))) if extended else frame


def plain(values: pl.Series) -> pl.Series:
    """A column of an extension type in an ordinary one. Periods are spelled as pandas does."""
    dtype = values.dtype
    if not isinstance(dtype, pl.BaseExtension):
        return values
    stored, extension = values.alias("").ext.storage(), dtype.ext_name()
    if extension == "arrow.bool8":
        stored = stored != 0
    elif extension == "pandas.period":
        stored = _periods(stored, json.loads(dtype.ext_metadata() or "")["freq"])
    elif extension == "pandas.interval":
        stored = _intervals(stored, json.loads(dtype.ext_metadata() or "")["closed"])
    return stored.alias(values.name)


def _periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    distinct = ordinals.drop_nulls().unique().to_list()
    labels = [f"period {ordinal}" for ordinal in distinct]
    with suppress(ImportError, ValueError):  # only pandas knows its calendars
        import pandas as pd

        labels = list(map(str, pd.PeriodIndex.from_ordinals(distinct, freq=frequency)))
    return ordinals.replace_strict(distinct, labels, default=None, return_dtype=pl.String)


def _intervals(ends: pl.Series, closed: str) -> pl.Series:
    start = "[" if closed in ("left", "both") else "("
    stop = "]" if closed in ("right", "both") else ")"
    left, right = (spelled(end) for end in ends.struct.unnest())
    return start + left + ", " + right + stop
