"""A hash of keys that depends on their text alone: not on a library's version or a file's type."""

import numpy as np
import polars as pl

from fitproof.stats.arrays import scramble
from fitproof.stats.rows import Array

_MASKS = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)
_BATCH = 1 << 15  # keys whose working arrays fit in the processor's cache


def stable_hash(keys: pl.Series) -> Array:
    """A uint64 for each text key: its length, mixed with its UTF-8 bytes eight at a time."""
    keys = keys.alias("")  # Polars takes some names for patterns
    batches = [_hash(keys.slice(start, _BATCH)) for start in range(0, len(keys), _BATCH)]
    return np.concatenate([np.empty(0, np.uint64), *batches])


def _hash(keys: pl.Series) -> Array:
    left = keys.str.len_bytes().to_numpy().astype(np.intp)
    text = keys.str.join("").item().encode() + bytes(8)
    word_at: Array = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
    at = left.cumsum() - left
    hashes = scramble(left)
    rows = np.arange(len(keys))  # those with bytes left
    while len(left):
        hashes[rows] = scramble(hashes[rows] ^ (word_at[at] & _MASKS[np.minimum(left, 8)]))
        if not (longer := left > 8).all():
            rows, at, left = rows[longer], at[longer], left[longer]
        at, left = at + 8, left - 8
    return hashes
