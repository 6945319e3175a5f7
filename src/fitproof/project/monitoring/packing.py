"""Dataclasses of arrays and frames as MessagePack. Reading builds only the types asked for."""

import io
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from fitproof.errors import InputError
from fitproof.files import replacing

FORMAT = 1
T = TypeVar("T")


def pack(path: Path, value: object) -> None:
    with replacing(path) as draft:
        draft.write_bytes(msgspec.msgpack.encode((FORMAT, value), enc_hook=_plain))


def unpack(path: Path, kind: type[T]) -> T:
    try:
        version, body = msgspec.msgpack.decode(path.read_bytes(), type=tuple[int, msgspec.Raw])
        if version == FORMAT:
            return msgspec.msgpack.decode(body, type=kind, dec_hook=_built)
    except (OSError, msgspec.DecodeError, pl.exceptions.PolarsError) as error:
        raise InputError(f'"{path}" is damaged ({error}). Restore it, or start anew.') from error
    raise InputError(
        f'"{path}" has format {version}, and this fitproof reads format {FORMAT}. '
        "Use the fitproof that wrote it, or start anew."
    )


def _plain(value: Any) -> Any:
    if isinstance(value, pl.DataFrame | pl.Series):
        pl.DataFrame(value).write_ipc(stored := io.BytesIO())
        return stored.getvalue()
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    return value.item()  # NumPy's numbers


def _built(kind: Any, value: Any) -> Any:
    if kind in (pl.DataFrame, pl.Series):
        frame = pl.read_ipc(io.BytesIO(value))
        return frame if kind is pl.DataFrame else frame.to_series()
    dtype, shape, cells = value
    return np.frombuffer(cells, dtype).reshape(shape)
