"""Writing a frame for the user, in the format that its name asks for."""

import io
import os
from pathlib import Path
from typing import Literal

import polars as pl

from fitproof.errors import InputError
from fitproof.io.files import write_bytes
from fitproof.results.phrases import listing

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, ".parquet", ".jsonl", ".ndjson")
_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_HARMLESS = r"^[+-]([0-9]*[.,]?[0-9]*([eE][+-]?[0-9]+)?%?)$"  # a number, or a sign alone


def is_table(path: str | os.PathLike[str]) -> bool:
    return Path(path).name.lower().removesuffix(".gz").endswith(_SUFFIXES)


def table_format(path: str | os.PathLike[str]) -> tuple[str, bool]:
    """The suffix of a path, if it names a format, and whether it asks for gzip."""
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    packed = name.endswith(".gz")
    if suffix not in _SUFFIXES or (packed and suffix == ".parquet"):
        raise InputError(
            f'Cannot write "{path}". End its name in {listing(_SUFFIXES, joiner="or")}.'
        )
    return suffix, packed


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write rows as privately as their source. In CSV and TSV no cell can act as a formula."""
    suffix, packed = table_format(path)
    compression: Literal["gzip", "uncompressed"] = "gzip" if packed else "uncompressed"
    content = io.BytesIO()
    try:
        if suffix == ".parquet":
            frame.write_parquet(content)
        elif suffix in _SEPARATORS:
            guarded = pl.DataFrame([_guarded(column) for column in frame])
            guarded.write_csv(content, separator=_SEPARATORS[suffix], compression=compression)
        else:
            frame.write_ndjson(content, compression=compression)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f'Cannot write "{path}": {reason}. Write .parquet instead.') from error
    write_bytes(path, content.getbuffer(), private=True)


def write_as_read(frame: pl.DataFrame, path: Path, separator: str) -> None:
    """Cells that came from delimited text go back unchanged: they can do nothing new there."""
    frame.write_csv(content := io.BytesIO(), separator=separator)
    write_bytes(path, content.getbuffer(), private=True)


def _guarded(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = _as_inert(column.alias("").cast(pl.String)).alias(column.name)
    return column.alias(_as_inert(pl.Series([column.name])).item())


def _as_inert(text: pl.Series) -> pl.Series:
    """A leading apostrophe is how a spreadsheet marks a cell as text."""
    live = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(live.fill_null(False), text)
