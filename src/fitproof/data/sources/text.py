"""A text file as UTF-8, left on disk if it already is that."""

import codecs
import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fitproof.data import limits
from fitproof.data.sources.part import for_polars, unreadable
from fitproof.errors import InputError

_CHUNK = 1 << 18
_BARE_RETURN = re.compile(rb"\r[^\n]")


@dataclass(frozen=True)
class Text:
    name: str
    source: Path | bytes  # UTF-8
    notes: tuple[str, ...] = ()

    def open(self) -> io.TextIOWrapper:
        raw = io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")
        return io.TextIOWrapper(raw, "utf-8-sig", newline="")

    def chunks(self) -> Iterator[bytes]:
        with self.open() as file:
            yield from iter(lambda: file.buffer.read(_CHUNK), b"")

    def count_lines(self) -> int | None:
        """How many lines there are, or None if some end in a carriage return alone."""
        count, last = 0, b"\n"
        for chunk in self.chunks():
            if _BARE_RETURN.match(last + chunk[:1]) or (
                b"\r" in chunk and _BARE_RETURN.search(chunk)
            ):
                return None
            count += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            last = chunk[-1:]
        return count + (last != b"\n")

    def lines(self) -> Iterator[str]:
        """Each line with its end, whichever of the three kinds that is."""
        with self.open() as file:
            for number, line in enumerate(
                iter(lambda: file.readline(limits.LINE_CHARACTERS), ""), 1
            ):
                if len(line) == limits.LINE_CHARACTERS:
                    raise InputError(
                        f"Line {number:,} of {self.name} reaches the limit of "
                        f"{limits.LINE_CHARACTERS:,} characters. Write one row on each line."
                    )
                yield line


def utf8(path: Path, name: str) -> Text:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    text = Text(name, _unpacked(path, name) if packed else for_polars(path))
    if _is_utf8(text):
        return text
    from charset_normalizer import from_bytes

    data = text.source if isinstance(text.source, bytes) else path.read_bytes()
    # Tables are not prose: with the usual threshold, a few accents among digits pass for noise.
    match = from_bytes(data, cp_isolation=["utf_16", "cp1252"], threshold=math.inf).best()
    if match is None:
        raise not_text(name)
    notes = (f"{name} is read as Windows-1252.",) if match.encoding == "cp1252" else ()
    return Text(name, str(match).encode(), notes)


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
