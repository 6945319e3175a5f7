"""The kinds of table that models take: pandas, Polars and NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.results.phrases import some
from fitproof.stats.rows import Array

FrameKind: TypeAlias = Literal["pandas", "polars", "numpy"]
Frame: TypeAlias = Any
"""A pandas or Polars frame."""
Column: TypeAlias = Any
"""A pandas or Polars series."""


def needed(module: str, purpose: str) -> Any:
    """Import an optional dependency."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise InputError(
            f"{purpose} needs {package} ({error}). Install it with: pip install {package}"
        ) from None


def import_pandas() -> Any:
    return needed("pandas", "This model")


def usual_library() -> FrameKind:
    return "pandas" if find_spec("pandas") else "polars"


def is_text(values: pl.Series) -> bool:
    return isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum)


def is_category(values: Column) -> bool:
    """Whether a column lists its categories, in an order."""
    return isinstance(values.dtype, pl.Enum) or getattr(values.dtype, "name", "") == "category"


def frame_of(columns: Sequence[Column]) -> Frame:
    """Named columns of one library, side by side."""
    if isinstance(columns[0], pl.Series):
        return pl.DataFrame(list(columns))
    by_name = {values.name: values.reset_index(drop=True) for values in columns}
    return import_pandas().DataFrame(by_name, copy=False).set_axis(columns[0].index)


def take_rows(frame: Frame, index: Array | slice | None) -> Frame:
    """Some rows, which a model may change without harm to the frame."""
    if index is None:
        return frame
    if isinstance(frame, pl.DataFrame):
        return frame[index]
    return frame.iloc[index].copy() if isinstance(index, slice) else frame.take(index)


def take_cells(values: Column, index: Array) -> Column:
    """Some cells. Polars' `gather` is slower, and takes a name like "^a$" for a pattern."""
    if isinstance(values, pl.Series):
        return values.to_frame()[index].to_series()
    return type(values)(values.array.take(index), None, values.dtype, values.name, copy=False)


def to_pandas(values: pl.Series) -> Column:
    """A Polars column in pandas' own types. Categories without an order get sorted."""
    pandas, name = import_pandas(), values.name
    if is_text(values):
        coded = values
        if values.dtype != pl.Enum:
            text = values.cast(pl.String)
            coded = text.cast(pl.Enum(text.drop_nulls().unique().sort()))
        codes = coded.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
        levels = pandas.Index(coded.dtype.categories.to_list(), dtype=str)  # type: ignore[attr-defined]
        column = pandas.Series(pandas.Categorical.from_codes(codes, levels), name=name)
        return column.astype(levels.dtype) if values.dtype == pl.String else column
    if zone := getattr(values.dtype, "time_zone", None):
        return pandas.Series(values.to_numpy(), name=name).dt.tz_localize("UTC").dt.tz_convert(zone)
    values = values.cast(pl.Float64) if values.dtype == pl.Decimal else values
    cells = values.to_numpy(writable=True)
    return pandas.Series(list(cells) if cells.ndim > 1 else cells, name=name, copy=False)


def texts_of(frame: Frame) -> list[str]:
    """The cells of a frame's one column, with an empty text for an empty cell."""
    (name,) = frame.columns
    return [cell if isinstance(cell, str) else "" for cell in frame[name]]


def dense(matrix: Any) -> Any:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def to_matrix(frame: Frame) -> Array:
    """Floats if every column is a number, and else objects."""
    if isinstance(frame, pl.DataFrame):
        times = [name for name, dtype in frame.schema.items() if dtype.is_temporal()]
        numeric = all(dtype.is_numeric() or dtype == pl.Boolean for dtype in frame.dtypes)
        single = all(dtype == pl.Float32 for dtype in frame.dtypes)
    else:
        times = [str(name) for name, dtype in frame.dtypes.items() if dtype.kind in "mM"]
        numeric = all(dtype.kind in "biuf" for dtype in frame.dtypes)
        single = all(dtype == np.float32 for dtype in frame.dtypes)
    if times:
        raise InputError(f"The model takes numbers, but {some(times)} holds times. Use --features.")
    if not numeric:
        cells = [np.asarray(frame[name].to_numpy(), object) for name in frame.columns]
        return np.column_stack(cells)
    if isinstance(frame, pl.DataFrame):
        return (frame if single else frame.cast(pl.Float64)).to_numpy(order="c", writable=True)
    return np.array(frame.to_numpy("f4" if single else "f8", na_value=np.nan), order="C")


@dataclass(frozen=True, eq=False)
class Form:
    """How a model is given a feature, so that values which fitproof varies reach it alike.

    `given` holds the model's form of each of the `distinct` values. Numbers need only its type.
    """

    distinct: pl.Series
    given: Column

    @classmethod
    def of(cls, feature: pl.Series, given: Column) -> "Form":
        if feature.dtype.is_nested() or (feature.dtype.is_numeric() and _is_numeric(given)):
            firsts = np.empty(0, int)
        else:
            firsts = feature.alias("").arg_unique().to_numpy()
        return cls(take_cells(feature, firsts).alias(""), take_cells(given, firsts))

    @property
    def is_unparsed_date(self) -> bool:
        return self.distinct.dtype.is_temporal() and any(isinstance(v, str) for v in self.given[:2])

    def float_type(self, values: pl.Series) -> str | None:
        """The NumPy type in which these values reach the model, if that is one of floats."""
        dtype = str(self.given.dtype)
        if isinstance(self.given, pl.Series) and not values.has_nulls():
            dtype = dtype.lower()
        return dtype if values.dtype.is_numeric() and dtype in ("float32", "float64") else None

    def apply(self, values: pl.Series) -> Column:
        given, values = self.given, values.alias("")
        if len(given) and values.dtype == self.distinct.dtype:
            places = values.replace_strict(self.distinct, np.arange(len(given)), default=None)
            if not places.has_nulls():
                return take_cells(given, places.to_numpy())
        keeps_type = values.dtype == self.distinct.dtype and _is_numeric(given)
        if isinstance(given, pl.Series):
            values = values.cast(given.dtype, strict=False) if keeps_type else values
            return values.alias(given.name)
        column = to_pandas(values).rename(given.name)
        if is_category(given):
            return column.astype("category")
        holds_gaps = not (isinstance(given.dtype, np.dtype) and given.dtype.kind in "iu")
        if keeps_type and values.dtype.is_numeric() and (holds_gaps or not values.has_nulls()):
            return column.astype(given.dtype)
        return column


def _is_numeric(values: Column) -> bool:
    if isinstance(values, pl.Series):
        return values.dtype.is_numeric()
    return values.dtype.kind in "iuf"
