"""Dataclasses of arrays and frames as MessagePack. Reading builds only the types asked for."""

import io
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from fitproof.data.task import Task, task_named
from fitproof.io.files import write_bytes
from fitproof.io.store import check_format, checksum, reading, verified

FORMAT = 2  # 1 had no checksum
T = TypeVar("T")


def pack(path: Path, value: object) -> None:
    body = msgspec.msgpack.encode(value, enc_hook=_plain)
    write_bytes(path, msgspec.msgpack.encode((FORMAT, (checksum(body), body))), private=True)


def unpack(path: Path, kind: type[T]) -> T:
    with reading(path, "start a new history"):
        version, raw = msgspec.msgpack.decode(path.read_bytes(), type=tuple[int, msgspec.Raw])
        check_format(path, version, (1, FORMAT))
        body = bytes(raw)
        if version > 1:
            expected, body = msgspec.msgpack.decode(body, type=tuple[str, bytes])
            verified(body, expected)
        return msgspec.msgpack.decode(body, type=kind, dec_hook=_built)


def _plain(value: Any) -> Any:
    if isinstance(value, pl.DataFrame | pl.Series):
        pl.DataFrame(value).write_ipc(stored := io.BytesIO())
        return stored.getvalue()
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    return value.item()  # NumPy's numbers


def _built(kind: Any, value: Any) -> Any:
    if kind is Task:
        return msgspec.convert(value, task_named(value["kind"]))
    if kind in (pl.DataFrame, pl.Series):
        frame = pl.read_ipc(io.BytesIO(value))
        return frame if kind is pl.DataFrame else frame.to_series()
    dtype, shape, cells = value
    return np.frombuffer(cells, dtype).reshape(shape)
