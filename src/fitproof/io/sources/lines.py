"""Whether each line of CSV is one whole row, judged from its bytes.

Polars pads a short row, joins rows between stray quotes, and does not count cells that it skips.
"""

import numpy as np

from fitproof.io import limits
from fitproof.stats.rows import Array

FEED, RETURN, QUOTE = b'\n\r"'


def whole_rows(data: bytes, separator: str, width: int) -> tuple[Array, Array] | None:
    """The places of each line's first and last byte, if every line has `width` cells.

    The data has a line feed before each line, and none at its end.
    """
    codes = np.frombuffer(data, np.uint8)
    feeds = _positions(codes == FEED)
    lengths = np.diff(feeds, append=len(codes))
    if not data.startswith(b"\n") or lengths.max() > limits.CELL_CHARACTERS:
        return None
    lasts = feeds + lengths - 1
    if RETURN in data:
        lasts -= (returns := codes[lasts] == RETURN)
        if np.count_nonzero(codes == RETURN) > np.count_nonzero(returns):
            return None
    separators = codes == ord(separator)
    if QUOTE in data:
        quotes = codes == QUOTE
        outside = _after_even_number(quotes)
        bare = outside & ~(quotes | separators | (codes == FEED) | (codes == RETURN))
        stray = (quotes[1:] & bare[:-1]).any() or (quotes[:-1] & bare[1:]).any()
        if stray or not (outside[feeds].all() and outside[-1]):
            return None
        separators &= outside
    counts = np.add.reduceat(
        separators.view(np.uint8), feeds, dtype=np.min_scalar_type(lengths.max())
    )
    return (feeds + 1, lasts) if (counts == width - 1).all() else None


def _positions(marks: Array) -> Array:
    """`np.flatnonzero`, eight bytes at a time where no two marks lie that close."""
    words = marks[: len(marks) // 8 * 8].view("<u8")
    at = np.flatnonzero(words != 0)
    if len(at) < np.count_nonzero(marks):
        return np.flatnonzero(marks)
    return 8 * at + np.bitwise_count(words[at] - 1) // 8


def _after_even_number(marks: Array) -> Array:
    """`~np.logical_xor.accumulate(marks)`, 64 at a time (Langdale and Lemire, 2019)."""
    words = np.packbits(marks, bitorder="little")
    words = np.pad(words, (0, -len(words) % 8)).view("<u8")
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << shift
    words[1:] ^= -np.bitwise_xor.accumulate(words[:-1] >> 63)
    return np.unpackbits(~words.view(np.uint8), count=len(marks), bitorder="little").view(bool)
