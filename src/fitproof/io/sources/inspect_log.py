"""An .eval log of Inspect: a zip archive, one of whose files summarises every sample."""

import io
import json
import struct
import zipfile
from typing import IO

from fitproof.errors import InputError
from fitproof.io.sources.part import unreadable

_START, _HEADER, _SAMPLES = "_journal/start.json", "header.json", "summaries.json"
_ZSTANDARD = 93  # a zip method that Python reads only from 3.14
_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of two fields that follow it
_LONGEST_HEADER = 1 << 26


def is_log(archive: zipfile.ZipFile) -> bool:
    names = set(archive.namelist())
    return _START in names or {_HEADER, _SAMPLES} <= names


def samples(archive: zipfile.ZipFile, stored: IO[bytes], name: str) -> IO[bytes]:
    """A JSON array with an object for each sample. A run that did not finish lacks some."""
    with unreadable(name, ValueError, AttributeError):
        finished = {_HEADER, _SAMPLES} <= set(archive.namelist())
        header = _member(archive, stored, _HEADER).read(_LONGEST_HEADER) if finished else b"{}"
        if json.loads(header).get("status") != "success":
            raise InputError(
                f"{name} is the log of a run that did not finish, so it lacks samples. Complete "
                "it with `inspect eval-retry`."
            )
    return _member(archive, stored, _SAMPLES)


def _member(archive: zipfile.ZipFile, stored: IO[bytes], member: str) -> IO[bytes]:
    entry = archive.getinfo(member)
    if entry.compress_type != _ZSTANDARD:
        return archive.open(entry)
    from pyarrow import CompressedInputStream

    stored.seek(entry.header_offset)
    stored.seek(sum(_LOCAL_HEADER.unpack(stored.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
    packed = io.BytesIO(stored.read(entry.compress_size))
    return io.BufferedReader(CompressedInputStream(packed, "zstd"))
