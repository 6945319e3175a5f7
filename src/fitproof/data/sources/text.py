"""A text file as UTF-8, left on disk if it already is that."""

import codecs
import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, cast

import numpy as np

from fitproof.data import limits
from fitproof.data.sources.part import for_polars, unreadable
from fitproof.errors import InputError

_CHUNK, _HEAD = 1 << 18, 1 << 16
_BARE_RETURN = re.compile(rb"\r[^\n]")


@dataclass(frozen=True)
class Text:
    name: str
    source: Path | bytes  # UTF-8
    notes: tuple[str, ...] = ()
    lines_before: int = 0  # where this is one block of a file
    last: bool = True

    def open(self) -> io.TextIOWrapper:
        raw = io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")
        return io.TextIOWrapper(raw, "utf-8-sig", newline="")

    def chunks(self) -> Iterator[bytes]:
        with self.open() as file:
            while chunk := file.buffer.read(_CHUNK):
                yield bytes(chunk)

    def count_lines(self) -> int | None:
        """How many lines there are, or None if some end in a carriage return alone."""
        count, last = 0, b"\n"
        for chunk in self.chunks():
            if _BARE_RETURN.match(last + chunk[:1]) or (
                b"\r" in chunk and _BARE_RETURN.search(chunk)
            ):
                return None
            count += _count(chunk, "\n")
            last = chunk[-1:]
        return count + (last != b"\n")

    def lines(self) -> Iterator[str]:
        """Each line with its end, whichever of the three kinds that is."""
        with self.open() as file:
            for number, line in enumerate(
                iter(lambda: file.readline(limits.LINE_CHARACTERS), ""), self.lines_before + 1
            ):
                if len(line) == limits.LINE_CHARACTERS:
                    raise InputError(
                        f"Line {number:,} of {self.name} reaches the limit of "
                        f"{limits.LINE_CHARACTERS:,} characters. Write one row on each line."
                    )
                yield line


def is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def head(path: Path, name: str) -> tuple[bytes, float]:
    """A file's first bytes, and about how many it has in all. Both are as unpacked."""
    size = path.stat().st_size
    with unreadable(name, zlib.error), path.open("rb") as file:
        start = file.read(_HEAD)
        if not is_packed(path):
            return start, size
        unpacked = zlib.decompressobj(wbits=31).decompress(start)
    return unpacked[:_HEAD], size * len(unpacked) / len(start)


def blocks(path: Path, name: str, size: int | None) -> Iterator[Text]:
    """The file in blocks of whole rows and about `size` bytes, or without a size in one."""
    if size is None:
        yield _as_utf8(Text(name, _unpacked(path, name) if is_packed(path) else for_polars(path)))
        return
    size, lines = max(size, _HEAD), 0
    opened = gzip.open if is_packed(path) else open
    with unreadable(name, EOFError, zlib.error), opened(path, "rb") as file:
        block = _block(cast(IO[bytes], file), size)
        while block:
            following = _block(cast(IO[bytes], file), size)
            if len(following) < _HEAD:  # too little to tell a row of totals from the data
                block, following = block + following, b""
            yield _as_utf8(Text(name, block, (), lines, last=not following))
            lines, block = lines + _count(block, "\n"), following


def _block(file: IO[bytes], size: int) -> bytes:
    """Up to a line end outside quotes. A quote that stays open for too long is a stray one."""
    pieces = [file.read(size), file.readline(limits.LINE_CHARACTERS)]
    quotes, room = sum(_count(piece, '"') for piece in pieces), limits.CELL_CHARACTERS
    while quotes % 2 and room > 0 and pieces[-1]:
        pieces.append(line := file.readline(limits.LINE_CHARACTERS))
        quotes, room = quotes + line.count(b'"'), room - len(line)
    return b"".join(pieces)


def _count(data: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _as_utf8(text: Text) -> Text:
    if _is_utf8(text):
        return text
    from charset_normalizer import from_bytes

    name, data = text.name, b"".join(text.chunks())
    # Tables are not prose: with the usual threshold, a few accents among digits pass for noise.
    match = from_bytes(data, cp_isolation=["utf_16", "cp1252"], threshold=math.inf).best()
    if match is None:
        raise not_text(name)
    notes = (f"{name} is read as Windows-1252.",) if match.encoding == "cp1252" else ()
    return replace(text, source=str(match).encode(), notes=notes)


def not_text(name: str) -> InputError:
    return InputError(
        f"{name} is not Parquet, xlsx, or text in UTF-8, UTF-16 or Windows-1252. "
        "Save it as one of these."
    )


def _is_utf8(text: Text) -> bool:
    try:
        for _ in codecs.iterdecode(text.chunks(), "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _unpacked(path: Path, name: str) -> bytes:
    data, packed = io.BytesIO(), path.stat().st_size
    with unreadable(name, EOFError, zlib.error), gzip.open(path) as file:
        while chunk := file.read(_CHUNK):
            data.write(chunk)
            limits.check_unpacked(name, packed, data.tell())
    return data.getvalue()
