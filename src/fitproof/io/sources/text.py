"""A text file as UTF-8, whole or in blocks of rows."""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.sources import compression

_CHUNK, _HEAD = 1 << 20, 1 << 16
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Text:
    name: str
    data: bytes  # UTF-8
    notes: tuple[str, ...] = ()
    lines_before: int = 0  # where this is one block of a file
    last: bool = True

    @cached_property
    def line_feeds(self) -> int:
        return _count(self.data, b"\n")

    def count_lines(self) -> int | None:
        """How many lines there are, or None if some end in a carriage return alone."""
        if b"\r" in self.data and re.search(rb"\r[^\n]", self.data):
            return None
        return self.line_feeds + (not self.data.endswith(b"\n"))

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(self.runs(_HEAD))

    def runs(self, characters: int) -> Iterator[list[str]]:
        """Some lines at a time, each with its end, whichever of the three kinds that is."""
        before = self.lines_before
        with io.TextIOWrapper(io.BytesIO(self.data), "utf-8-sig", newline="") as file:
            while lines := file.readlines(characters):
                before += len(lines)
                if len(lines[-1]) >= limits.LINE_CHARACTERS:
                    raise InputError(
                        f"Line {before:,} of {self.name} reaches the limit of "
                        f"{limits.LINE_CHARACTERS:,} characters. Write one row on each line."
                    )
                yield lines


def blocks(path: Path, name: str, size: int | None) -> Iterator[Text]:
    """The file in blocks of whole rows and about `size` bytes, or without a size in one."""
    if size is None:
        yield _decoded(name, compression.read(path, name))
        return
    size, lines = max(size, _HEAD), 0
    with compression.opened(path, name) as (file, _):
        block = _block(file, size)
        while block:
            following = _block(file, size)
            if len(following) < _HEAD:  # too little to tell a row of totals from the data
                block, following = block + following, b""
            yield (text := _decoded(name, block, lines, last=not following))
            lines, block = lines + text.line_feeds, following


def _block(file: IO[bytes], size: int) -> bytes:
    """Up to a line end outside quotes. A quote that stays open for too long is a stray one."""
    pieces = [file.read(size), file.readline(limits.LINE_CHARACTERS)]
    quotes, room = sum(_count(piece, b'"') for piece in pieces), limits.CELL_CHARACTERS
    while quotes % 2 and room > 0 and pieces[-1]:
        pieces.append(line := file.readline(limits.LINE_CHARACTERS))
        quotes, room = quotes + line.count(b'"'), room - len(line)
    return b"".join(pieces)


def _count(data: bytes, character: bytes) -> int:
    """As `data.count`, several times faster."""
    codes = np.frombuffer(data, np.uint8)
    starts = range(0, len(data), _CHUNK) if character in data else ()
    return sum(int(np.count_nonzero(codes[at : at + _CHUNK] == ord(character))) for at in starts)


def _decoded(name: str, data: bytes, lines_before: int = 0, last: bool = True) -> Text:
    from charset_normalizer import from_bytes

    # Tables are not prose, so nothing is judged by its looks: the first encoding that fits wins.
    match = from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise not_text(name)
    notes = (f"{name} is read as Windows-1252.",) if match.encoding == "cp1252" else ()
    utf8 = data if match.encoding == "utf_8" else str(match).encode()
    return Text(name, utf8, notes, lines_before, last)


def not_text(name: str) -> InputError:
    return InputError(
        f"{name} is not Parquet, xlsx, or text in UTF-8, UTF-16 or Windows-1252. "
        "Save it as one of these."
    )
