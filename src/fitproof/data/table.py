"""A user's data as named columns, each read in the type that its role asks for."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.data.reading import Reading
from fitproof.errors import InputError, suggestion
from fitproof.options import Source
from fitproof.stats.rows import Array, Groups

Kind: TypeAlias = Literal["number", "time", "boolean", "text", "other"]


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def label_key(text: object) -> str:
    key = fold(str(text))
    key = {"true": "1", "false": "0"}.get(key, key)
    return key.removesuffix(".0")


def read_table(source: Source, reading: Reading) -> "Table":
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if not path.exists():
            raise InputError(f'There is no file "{path}". Check the path.')
        read: Any = pl.read_parquet if path.suffix == ".parquet" else pl.read_csv
        return Table(read(path), path.name, reading)
    frame = source.collect() if isinstance(source, pl.LazyFrame) else pl.DataFrame(source)
    return Table(frame, "data", reading)


class Table:
    def __init__(self, frame: pl.DataFrame, name: str, reading: Reading) -> None:
        self._frame, self.name, self.reading = frame, name, reading
        self.columns: list[str] = frame.columns
        self.notes: list[str] = []

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any], reading: Reading) -> "Table":
        return cls(pl.DataFrame(dict(columns)), "data", reading)

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        added = [pl.Series(name, values) for name, values in columns.items()]
        return Table(self._frame.with_columns(added), self.name, self.reading)

    def __len__(self) -> int:
        return self._frame.height

    def prefetch(self, columns: Iterable[str]) -> None:
        """Read several columns in one go."""

    def has(self, name: str) -> bool:
        return fold(name) in map(fold, self.columns)

    def find(self, name: str, option: str) -> str:
        for column in self.columns:
            if fold(column) == fold(name):
                return column
        raise InputError(f'{option}: there is no column "{name}". {suggestion(name, self.columns)}')

    def where(self, index: int) -> str:
        return f"row {index + 2}"

    def numbers(self, column: str) -> Array:
        return self._frame[column].cast(pl.Float64).to_numpy()

    def categories(self, column: str) -> Groups:
        values = self.feature(column)
        codes = (values.rank("dense").cast(pl.Int64) - 1).fill_null(-1).to_numpy()
        return Groups(np.asarray(codes), tuple(values.drop_nulls().unique().sort().cast(pl.String)))

    def keys(self, column: str) -> pl.Series:
        return self._frame[column].cast(pl.String)

    def times(self, column: str) -> pl.Series:
        values = self._frame[column]
        values = values.str.to_datetime() if values.dtype == pl.String else values
        return values.cast(pl.Datetime("us")).dt.replace_time_zone(self.reading.timezone)

    def kind(self, column: str) -> Kind:
        dtype = self._frame[column].dtype
        if dtype.is_numeric():
            return "number"
        return "time" if dtype.is_temporal() else "boolean" if dtype == pl.Boolean else "text"

    def feature(self, column: str) -> pl.Series:
        values = self._frame[column]
        return values.fill_nan(None) if values.dtype.is_float() else values
