"""Short hashes of a run's inputs, by which a reader can tell whether two runs saw the same.

A large input is sampled, so that the cost does not grow with it, and its digest says so.
"""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from fitproof.io.sources import frames
from fitproof.io.sources.part import unreadable

_WHOLE_BYTES, _BLOCKS, _BLOCK = 32_000_000, 64, 1 << 16
_WHOLE_ROWS, _WHOLE_CELLS, _SAMPLED_CELLS = 100_000, 1_000_000, 50_000
_DIGITS = 16


def digest_of_files(files: Sequence[Path]) -> dict[str, str]:
    """For small files, what `cat FILES | sha256sum` starts with."""
    sizes = [file.stat().st_size for file in files]
    if sum(sizes) <= _WHOLE_BYTES:
        return _described(sha256(b"".join(map(Path.read_bytes, files))), "every byte")
    digest = sha256(repr(sizes).encode())
    chosen = list(zip(files, sizes, strict=True))[:: _step(len(files), _BLOCKS // 2)]
    blocks = _BLOCKS // len(chosen)
    for file, size in chosen:
        with file.open("rb") as opened:
            for block in range(blocks):  # from its first bytes to its last
                opened.seek(max(size - _BLOCK, 0) * block // (blocks - 1))
                digest.update(opened.read(_BLOCK))
    return _described(digest, f"a sample of {sum(sizes):,} bytes")


def digest_of_values(values: Any) -> dict[str, str]:
    """Of a frame or an array, or of several in a dict or a list."""
    parts = list(_parts(values))
    if not all(frames.is_in_memory(part) or isinstance(part, list | tuple) for part in parts):
        return {"fingerprint": "", "basis": "not taken: a query, a stream or the like"}
    cells = sum(len(part) * _width(part) for part in parts)
    small = cells <= _WHOLE_CELLS and all(len(part) <= _WHOLE_ROWS for part in parts)
    step = 1 if small else _step(cells, _SAMPLED_CELLS)
    digest, sampled = sha256(repr(list(map(len, parts))).encode()), step > 1
    with unreadable("the data", TypeError, ValueError, NotImplementedError):
        for column in (column for part in parts for column in _columns(part, step)):
            further = _step(int(column.estimated_size()), _WHOLE_BYTES // 4)  # texts or vectors
            digest.update(_content(column.gather_every(further)))
            sampled |= further > 1
    return _described(digest, f"a sample of {cells:,} values" if sampled else "every value")


def _described(digest: Any, basis: str) -> dict[str, str]:
    return {"fingerprint": digest.hexdigest()[:_DIGITS], "basis": basis}


def _step(count: int, most: int) -> int:
    return max(-(-count // most), 1)


def _parts(values: Any) -> Iterator[Any]:
    if isinstance(values, Mapping):
        yield list(map(str, values))
        for part in values.values():
            yield from _parts([part] if isinstance(part, str) else part)
    elif isinstance(values, list | tuple) and len(values) < _BLOCKS and any(map(_is_array, values)):
        yield from filter(_is_array, values)
    else:
        yield list(values) if isinstance(values, range) else values


def _is_array(value: Any) -> bool:
    return frames.is_in_memory(value) and getattr(value, "shape", None) != ()


def _width(part: Any) -> int:
    shape: Sequence[int] = getattr(part, "shape", ())
    return int(shape[1]) if len(shape) > 1 else 1


def _columns(part: Any, step: int) -> Iterator[pl.Series]:
    if not hasattr(part, "columns"):
        sample = part[::step]
        yield frames.to_series("", sample.ravel() if getattr(part, "ndim", 1) > 1 else sample)
        return
    if isinstance(part, pl.DataFrame):  # its slices take a name such as * for a pattern
        frame = frames.open_columns({column.name: column.alias("")[::step] for column in part})
    else:
        frame = frames.open_frame(part[::step])
    yield pl.Series(frame.columns)
    yield from (column.alias("") for column in frame.read(frame.columns))


def _content(column: pl.Series) -> bytes:
    dtype = column.dtype
    if dtype == pl.Struct:
        return b"".join(_content(field.alias("")) for field in column.struct.unnest())
    if dtype.is_nested():
        return _content(column.explode())
    if dtype.is_float():
        return column.cast(pl.Float64).to_numpy().tobytes()
    if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean:
        whole = column.to_physical().cast(pl.Int64, wrap_numerical=True)
        return whole.fill_null(-(2**63)).to_numpy().tobytes()
    text = column.bin.encode("hex") if dtype == pl.Binary else column.cast(pl.String)
    return str(text.fill_null("\1").str.join("\0").item()).encode()
