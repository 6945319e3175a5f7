"""The last value that was known when each forecast was made."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset, Model
from fitproof.data.encoding.periods import SPAN, earlier
from fitproof.errors import InputError
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array

LAST_VALUE = "last value"


def with_last_value(dataset: Dataset, horizon: str | int) -> tuple[Dataset, Array]:
    """The rows that had a known value, with that as their only baseline, and their index."""
    clock, made = _clocks(dataset, horizon)
    series = np.zeros(len(dataset), np.uint64) if dataset.series is None else dataset.series
    rows = pl.DataFrame({"series": series, "time": clock, "made": made}).with_row_index()
    if rows.select("series", "time").is_duplicated().any():
        raise InputError(
            "Several rows share a time, so --horizon cannot tell which value came before which. "
            "Name the column that tells the series apart with --series."
        )
    known = rows.select("series", made="time", source="index").sort("made")
    found = rows.sort("made").join_asof(known, on="made", by="series", check_sortedness=False)
    found = found.drop_nulls("source").sort("index")
    if not found.height:
        raise InputError(f"No row has a value from {horizon} earlier. Give a shorter --horizon.")
    index = found["index"].to_numpy()
    last = Model(LAST_VALUE, dataset.target[found["source"].to_numpy()])
    return replace(dataset.take(index), baselines=(last,)), index


def _clocks(dataset: Dataset, horizon: str | int) -> tuple[pl.Series, pl.Series]:
    """When each row happened, and when its forecast was made."""
    match = SPAN.fullmatch(str(horizon).strip().lower())
    if not match or match[1].startswith("0"):
        raise InputError(f"--horizon is {quoted(horizon)}. Give steps, or a span such as 6h or 7d.")
    if dataset.time is None and dataset.periods is None:
        raise InputError("--horizon needs to know the order of the rows. Add --time.")
    steps, unit = match.groups()
    clock = pl.Series(
        dataset.periods.codes if dataset.time is None and dataset.periods else dataset.time
    )
    if unit and not clock.dtype.is_temporal():
        raise InputError(f"--horizon is {quoted(horizon)}, but time is a plain number. Give steps.")
    if unit:
        return clock, pl.Series(earlier(clock.to_numpy(), steps + unit, dataset.zone))
    step = clock.rank("dense").cast(pl.Int64)
    return step, step - int(steps)
