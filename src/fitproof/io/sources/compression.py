"""A file's content, unpacked if its first bytes say that it is gzip, bz2, xz, zstd or zip."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.sources import inspect_log
from fitproof.io.sources.part import unreadable
from fitproof.results.phrases import counted

ENDINGS = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip")
ZIP = b"PK\x03\x04"
_CHUNK = 1 << 20


@contextmanager
def opened(path: Path, name: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The content, and the file as it is stored. They are one unless it is packed."""
    errors = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
    with unreadable(name, *errors), path.open("rb") as stored, _unpacking(stored, name) as content:
        yield content, stored


def read(path: Path, name: str) -> bytes:
    with opened(path, name) as (content, stored):
        if content is stored:
            return content.read()
        data, packed = io.BytesIO(), path.stat().st_size
        while chunk := content.read(_CHUNK):
            data.write(chunk)
            limits.check_unpacked(name, packed, data.tell())
        return data.getvalue()


def head(path: Path, name: str, size: int) -> tuple[bytes, float]:
    """The content's first bytes, and about how many it has in all."""
    with opened(path, name) as (content, stored):
        start = content.read(size)
        length = len(start)
        # Unpacking reads ahead, so the ratio shows only after a while.
        while stored.tell() < _CHUNK and length < 64 * _CHUNK and (chunk := content.read(_CHUNK)):
            length += len(chunk)
        return start, length * path.stat().st_size / stored.tell() if content.read(1) else length


def _unpacking(stored: IO[bytes], name: str) -> Any:
    start = stored.read(10)
    stored.seek(0)
    if start.startswith(b"\x1f\x8b"):
        return gzip.open(stored)
    if re.match(rb"BZh[1-9](1AY&SY|\x17rE8P)", start):
        return bz2.open(stored)
    if start.startswith(b"\xfd7zXZ\0"):
        return lzma.open(stored)
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        from pyarrow import CompressedInputStream

        return io.BufferedReader(CompressedInputStream(stored, "zstd"))
    return _only_member(stored, name) if start.startswith(ZIP) else stored


def _only_member(stored: IO[bytes], name: str) -> IO[bytes]:
    """The one file in a zip archive. A workbook is such an archive too, and stays as it is."""
    archive = zipfile.ZipFile(stored)
    if any(member.startswith("xl/") for member in archive.namelist()):
        stored.seek(0)
        return stored
    if inspect_log.is_log(archive):
        return inspect_log.samples(archive, stored, name)
    members = [m for m in archive.namelist() if not re.search(r"(^|/)(\.[^./]|__MACOSX)|/$", m)]
    if len(members) != 1:
        raise InputError(
            f"{name} is a zip archive of {counted(len(members), 'file')}. Unpack it, and name "
            "the file or folder to read."
        )
    with unreadable(name, RuntimeError):  # a password, or an unknown method
        return archive.open(members[0])
