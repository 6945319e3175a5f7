"""Some of a data set's rows: drawing them, taking them and naming them to the user."""

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.stats.arrays import sample_rows, scramble
from fitproof.stats.rows import Array


def sample_units(dataset: Dataset, most: int, seed: int = 0) -> Array | slice:
    """About `most` rows: whole units, unless that would leave too few of them to stand for all."""
    if dataset.unit is not None and len(dataset) > most:
        lot = scramble(np.arange(65_521), seed) < np.uint64(most / len(dataset) * 2**64)
        slot = (dataset.unit % 65_521).astype(np.intp)
        rows = np.flatnonzero(lot[slot])
        if len(rows) < 2 * most and np.count_nonzero(np.bincount(slot[rows])) >= 500:
            return rows
    return sample_rows(len(dataset), most, seed)


def rows_of(frame: pl.DataFrame, rows: Array) -> pl.DataFrame:
    """Rows in rising order. A mask takes them from a frame in chunks faster than an index."""
    if not frame.width:
        return frame
    mask = np.zeros(frame.height, bool)
    mask[rows] = True
    return frame.filter(mask)


def row_numbers(dataset: Dataset, index: Array) -> Array:
    """As the user counts the rows of the input."""
    return 1 + (index if dataset.position is None else dataset.position[index])
