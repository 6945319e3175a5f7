"""A Polars frame as the kind of table that a model takes."""

from collections.abc import Collection
from importlib import import_module
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.results.phrases import some

FrameKind: TypeAlias = Literal["pandas", "polars", "numpy"]
_NUMBERS = (pl.Float64, pl.Float32, pl.Int64, pl.Int32)


def needed(module: str, extra: str, purpose: str) -> Any:
    """Import an optional dependency."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module.partition('.')[0]} ({error}). Install it with: "
            f'pip install "fitproof[{extra}]"'
        ) from None


def convert(frame: pl.DataFrame, kind: FrameKind, categorical: Collection[str] = ()) -> Any:
    """In pandas, Enum columns and those named in `categorical` get the category type."""
    if kind == "polars":
        return frame
    if kind == "numpy":
        return _matrix(frame)
    pandas = needed("pandas", "pandas", "This model")
    if not categorical and len(set(frame.dtypes)) == 1 and all(map(is_plain, frame.get_columns())):
        # One block, which an estimator takes without another copy.
        return pandas.DataFrame(frame.to_numpy(writable=True), columns=frame.columns, copy=False)
    columns = {v.name: _column(pandas, v, v.name in categorical) for v in frame.iter_columns()}
    return pandas.DataFrame(columns, copy=False)


def is_plain(values: pl.Series) -> bool:
    """Whether a column goes to NumPy and back unchanged."""
    return isinstance(values.dtype, _NUMBERS) and not values.has_nulls()


def is_text(values: pl.Series) -> bool:
    return isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum)


def with_levels(values: pl.Series) -> pl.Series:
    """Text as an Enum, so that any of its rows code a category alike. Others are unchanged."""
    if not is_text(values) or values.dtype == pl.Enum:
        return values
    text = values.cast(pl.String)
    return text.cast(pl.Enum(text.drop_nulls().unique().sort()))


def _matrix(frame: pl.DataFrame) -> Any:
    if any(map(is_text, frame.iter_columns())):
        return np.column_stack([_cells(values).astype(object) for values in frame.iter_columns()])
    if times := [name for name, dtype in frame.schema.items() if dtype.is_temporal()]:
        raise InputError(f"The model takes numbers, but {some(times)} holds times. Use --features.")
    return frame.cast(pl.Float64).to_numpy(order="c", writable=True)


def _column(pandas: Any, values: pl.Series, categorical: bool) -> Any:
    """Polars' own conversion needs pyarrow, and is slower on repeated text."""
    if isinstance(values.dtype, pl.Enum) or (categorical and is_text(values)):
        codes, levels = _coded(values)
        return pandas.Categorical.from_codes(codes, levels, validate=False)
    if categorical:
        return pandas.Categorical(_cells(values))
    if zone := getattr(values.dtype, "time_zone", None):
        return pandas.Series(values.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(zone)
    cells = _cells(values)
    return pandas.Series(cells, dtype=object, copy=False) if cells.dtype == object else cells


def _cells(values: pl.Series) -> Any:
    """A column as NumPy holds it, with NaN for missing as pandas would have read it."""
    if is_text(values):
        codes, levels = _coded(values)
        return np.array([*levels, np.nan], object)[codes]
    if values.dtype == pl.Decimal or (values.dtype == pl.Boolean and values.has_nulls()):
        values = values.cast(pl.Float64)
    return values.to_numpy(writable=True)


def _coded(values: pl.Series) -> tuple[Any, list[str]]:
    values = with_levels(values)
    codes = values.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
    return codes, values.dtype.categories.to_list()  # type: ignore[attr-defined]
