"""Data that is already in Python: frames, Arrow streams, arrays and lists."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.io.parsing.labels import fold
from fitproof.io.parsing.zones import zone_name
from fitproof.io.sources.arrow import from_arrow, from_stream, plain, series_from_arrow
from fitproof.io.sources.part import Part, printable, unreadable
from fitproof.results.phrases import counted, quoted

NAME = "data"
GLANCE = 100  # rows, from which the length of cells is judged


def open_frame(source: Any) -> Part:
    if isinstance(source, pl.LazyFrame):
        with unreadable("the LazyFrame"):
            source = source.collect()  # once, as a query need not give its rows in one order
    if isinstance(source, pl.DataFrame):
        return _open_polars(source, name=NAME, library="polars")
    if isinstance(source, Mapping):
        return open_columns(source)
    if _is_pandas(source) and hasattr(source, "columns"):
        return _open_pandas(source)
    if is_spark(source):
        return Part.of(from_arrow(source.toArrow()), name=NAME)
    with unreadable("the Arrow data", TypeError, ValueError):
        if hasattr(source, "__arrow_c_stream__"):
            return Part.of(pl.concat(from_stream(source)), name=NAME)
        if hasattr(source, "__arrow_c_array__"):
            return _open_polars(pl.DataFrame(source), name=NAME)
    raise InputError(
        f"The data is of type {type(source).__name__}. Give a path, a Polars, pandas or Arrow "
        "frame or a dict of columns, or leave it out and give arrays for the roles."
    )


def _open_polars(frame: pl.DataFrame, **about: Any) -> Part:
    """Objects and extension types are converted when they are asked for."""

    def read(columns: list[str]) -> list[pl.Series]:
        return [to_series(column, frame.get_column(column)) for column in columns]

    return Part(columns=frame.columns, height=frame.height, read=read, **about)


def is_in_memory(source: Any) -> bool:
    """Whether something that offers an Arrow stream is a frame that has its rows already."""
    return (
        isinstance(source, pl.DataFrame | pl.Series)
        or _is_pandas(source)
        or hasattr(source, "nbytes")
    )


def is_spark(source: Any) -> bool:
    return type(source).__module__.startswith("pyspark.") and hasattr(source, "mapInArrow")


def numbered(
    frames: Iterable[pl.DataFrame], name: str, first_row: int = 1, **about: Any
) -> Iterator[Part]:
    """Consecutive frames as parts whose rows are numbered through."""
    with unreadable(name):
        for frame in frames:
            yield _open_polars(frame, name=name, first_row=first_row, **about)
            first_row += frame.height


def among(names: Iterable[str], wanted: Iterable[str] | None) -> list[str]:
    """The names that are wanted, however they are spelled; at least one. None wants all."""
    names, folded = list(names), set(map(fold, wanted or ()))
    return [name for name in names if wanted is None or fold(name) in folded] or names[:1]


def selected(query: pl.LazyFrame, columns: Iterable[str]) -> pl.LazyFrame:
    """By position, since a name may pass for a regular expression."""
    position = {name: at for at, name in enumerate(query.collect_schema())}
    return query.select(pl.nth([position[column] for column in columns]))


def varies_in_length(dtype: Any) -> bool:
    return dtype.is_nested() or dtype in (pl.String, pl.Binary, pl.Categorical)


def widths(frame: pl.DataFrame) -> dict[str, float]:
    """The mean length of each column's cells, in bytes."""
    return {column.name: column.estimated_size() / max(1, len(column)) for column in frame}


def open_columns(columns: Mapping[Any, Any]) -> Part:
    converted = [to_series(str(name), values) for name, values in columns.items()]
    for values in converted[1:]:
        check_length(values, len(converted[0]), quoted(converted[0].name))
    return Part.of(pl.DataFrame(converted), name=NAME)


def check_length(values: pl.Series, expected: int, other: str) -> None:
    if len(values) != expected:
        raise InputError(
            f"{quoted(values.name)} has {counted(len(values), 'value')}, but {other} has "
            f"{expected:,}. Give one value for each row."
        )


def to_series(name: str, values: Any) -> pl.Series:
    """Any one-dimensional collection as a Series, without a copy where that can be done."""
    if isinstance(values, pl.Series):
        return (
            from_objects(name, values.to_list())
            if values.dtype == pl.Object
            else plain(values).alias(name)
        )
    if _is_pandas(values) and values.ndim == 1:
        return _from_pandas(name, values)
    if type(values).__module__.startswith("pyarrow."):
        return series_from_arrow(name, values)
    if hasattr(values, "__arrow_c_array__"):
        return pl.Series(name, values)
    if hasattr(values, "__array__"):
        return _from_numpy(name, np.asanyarray(values))
    if isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Iterable):
        raise InputError(
            f"{quoted(name)} is of type {type(values).__name__}. Give a list or an array, with "
            "one value for each row."
        )
    return from_objects(name, list(values))


def from_objects(name: str, values: list[Any]) -> pl.Series:
    """Python values in the type that they share, or as text if they share none."""
    types = set(map(type, values)) - {type(None)}
    if not (len(types) == 1 and types <= {str, float, int, bool}):
        values = list(map(_plain, values))
        types = set(map(type, values)) - {type(None)}
    if types == {int, float} and all(abs(v) < 2**53 for v in values if type(v) is int):
        return pl.Series(name, values, pl.Float64, strict=False)
    if len(types) <= 1:
        try:
            series = pl.Series(name, values, strict=types != {int})
        except (TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError):
            pass
        else:
            if series.dtype != pl.Object and series.null_count() == values.count(None):
                return series
    texts = [None if v is None else printable(str(v)) for v in values]
    return pl.Series(name, texts, pl.String)


def _plain(value: Any) -> Any:
    """NumPy's scalars as Python's, and every library's missing value as None."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Decimal) and not value.is_finite():
        return None if value.is_nan() else float(value)
    if isinstance(value, float):
        return None if value != value else value
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def _from_numpy(name: str, array: Any) -> pl.Series:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(
            f"{quoted(name)} has the shape {array.shape}. Give one value for each row, such as "
            "scores[:, 1] for the positive class."
        )
    if isinstance(array, np.ma.MaskedArray):
        return from_objects(name, array.tolist())
    kind = array.dtype.kind
    if kind in "biuf" and array.dtype.itemsize <= 8:
        return pl.Series(name, array.astype(array.dtype.newbyteorder("="), copy=False))
    if kind in "mM":
        daily = array.dtype == "datetime64[D]"
        return pl.Series(name, array if daily else array.astype(f"{kind}8[us]"))
    return from_objects(name, (array.astype(str) if kind == "S" else array).tolist())


def _is_pandas(value: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == "pandas" for kind in type(value).__mro__)


def _open_pandas(frame: Any) -> Part:
    """Columns are converted when they are asked for. A named index counts among them."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named:
        frame = frame.reset_index(named)
    columns = [
        " ".join(map(str, c)).strip() if isinstance(c, tuple) else str(c) for c in frame.columns
    ]
    position = {column: at for at, column in enumerate(columns)}

    def read(wanted: list[str], rows: int | None = None) -> list[pl.Series]:
        return [_from_pandas(c, frame.iloc[:rows, position[c]]).alias(c) for c in wanted]

    return Part(
        name=NAME,
        columns=columns,
        height=len(frame),
        read=read,
        read_head=read,
        library="pandas",
        pandas=frame,
    )


def _from_pandas(name: str, values: Any) -> pl.Series:
    """Unlike Polars' own conversion, this takes mixed objects and keeps the order of levels."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(name, values.to_numpy())
    array = getattr(values, "array", values)
    if dtype.name == "category":
        levels = _from_pandas(name, dtype.categories)
        codes = pl.Series(array.codes).cast(pl.Int64).replace(-1, None)
        return (levels.cast(pl.Enum(levels)) if levels.dtype == pl.String else levels).gather(codes)
    if zone := getattr(dtype, "tz", None):
        instants = _from_numpy(name, array.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
        # pytz and zoneinfo print their name, a fixed offset "UTC+05:30", and dateutil a path.
        return instants.dt.convert_time_zone(
            zone_name(str(zone).split("zoneinfo/")[-1].rstrip("')"))
        )
    if getattr(dtype, "storage", None) == "pyarrow":
        return series_from_arrow(name, array.__arrow_array__())
    return from_objects(name, array.to_numpy(object, na_value=None).tolist())
