"""What all the stores share: format numbers, checksums, and one message for damage."""

import hashlib
import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import polars as pl

from fitproof.errors import InputError

Record = TypeVar("Record")
_CHECKSUM_DIGITS = 12


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_CHECKSUM_DIGITS]


def verified(content: bytes, expected: str | None) -> bytes:
    """Raises what `reading` reports. Stores from before checksums expect none."""
    if expected is not None and checksum(content) != expected:
        raise OSError("its checksum does not match")
    return content


def check_format(path: Path, version: Any, known: Collection[int]) -> None:
    if version not in known:
        raise InputError(
            f'"{path}" was written in format {version}, and this fitproof reads up to format '
            f"{max(known)}. Upgrade fitproof to open it."
        )


@contextmanager
def reading(path: Path, otherwise: str = "delete its folder") -> Iterator[None]:
    """Turn a missing or damaged file into one clear message."""
    try:
        yield
    except (OSError, UnicodeError, msgspec.MsgspecError, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(
            f'Cannot read "{path}", which is damaged or gone: {reason}. Restore it, or {otherwise}.'
        ) from None


def read_record(path: Path, kind: type[Record], version: int, otherwise: str) -> Record:
    """A JSON file of at most that format."""
    with reading(path, otherwise):
        stored = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        check_format(path, stored.get("format", 1), range(1, version + 1))
        return msgspec.convert(stored, kind)


def as_parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(content := io.BytesIO())
    return content.getvalue()


def read_parquet(path: Path, expected: str | None) -> pl.DataFrame:
    with reading(path):
        return pl.read_parquet(verified(path.read_bytes(), expected))
