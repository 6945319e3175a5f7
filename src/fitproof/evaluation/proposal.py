"""Rules that a data set keeps, with room for the next one to differ."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.features.values import kind_of
from fitproof.data.personal import is_personal, public_labels
from fitproof.data.rules import Rule
from fitproof.engine.features import bin_features
from fitproof.io.table import Table, fold

_FEW_VALUES = 20
_ROWS_A_VALUE = 20  # with fewer, more values are likely to turn up
_TOLERANCE = 0.01
_UNSEEN_ROWS = 7  # a sample misses what it should have this many of once in a thousand times
_PILED = 0.05  # so large a share of zeros, with nothing below them, is a floor
_LONG_TAIL = 6  # standard deviations
_NEARLY_100 = 90
_CALENDARS = ("jan feb mar apr may jun jul aug sep oct nov dec", "mon tue wed thu fri sat sun")


def propose_rules(dataset: Dataset, table: Table, inputs: Sequence[str]) -> Iterator[Rule]:
    """Rules for the id, the target and the inputs, except serial numbers, which outgrow a range."""
    if (key := dataset.columns.get("id")) and table.hashes(key).n_unique() == len(table):
        yield Rule(key, not_null=True, unique=True)
    target, outcome = dataset.columns.get("target"), dataset.outcome
    left_out = bin_features(dataset).left_out
    inputs = [name for name in inputs if left_out.get(name) not in ("id", "content")]
    for name in dict.fromkeys([target, *inputs] if target and table.has(target) else inputs):
        column = table.feature(name)
        if column.dtype.is_nested() or column.null_count() == len(column):
            continue
        exact = name == target and outcome is not None and outcome.dtype == pl.Enum
        stated = _values(column, exact) if exact or kind_of(column) == "category" else {}
        stated = stated or _type_and_range(column, table, tolerant=name != target)
        if name != target:
            stated.setdefault("tolerate", _unseen_share(len(column)))
        if stated.keys() - {"tolerate"} or not column.has_nulls():
            yield Rule(name, not_null=not column.has_nulls(), **stated)


def _unseen_share(rows: int) -> float:
    """How common a kind of row can be, though so many rows had none of it."""
    return min(_TOLERANCE, float(f"{_UNSEEN_ROWS / rows:.1g}"))


def _values(column: pl.Series, exact: bool) -> dict[str, Any]:
    if column.head(1000).n_unique() > _FEW_VALUES + 1:  # which spares counting them all
        return {}
    counts = column.drop_nulls().rename("value").value_counts().sort("value")
    if len(counts) > min(_FEW_VALUES, math.inf if exact else len(column) / _ROWS_A_VALUE):
        return {}
    starts = {fold(str(value))[:3] for value in counts["value"]}
    if not exact and any(starts < set(names.split()) for names in _CALENDARS):
        return {}  # the other months or weekdays will come
    values = counts["value"] if column.dtype.is_numeric() else counts["value"].cast(pl.String)
    if not exact and public_labels(values, is_personal(column)) != list(values):
        return {}
    # A rare value suggests others that have not been seen yet.
    rare = not exact and (counts["count"] < _ROWS_A_VALUE).any()
    return {"values": tuple(values)} | ({"tolerate": _TOLERANCE} if rare else {})


def _type_and_range(column: pl.Series, table: Table, tolerant: bool) -> dict[str, Any]:
    """The range reaches well beyond the data, but not past a natural end such as zero.

    A rule that is `tolerant` of a few exceptions needs less room, and less evidence of such an end.
    """
    if table.kind(column.name) == "text" or column.dtype == pl.String:
        return {}
    if kind_of(column) != "number":
        return {"type": "date" if kind_of(column) == "time" else "boolean"}
    if not (column.dtype.is_numeric() and (values := column.cast(pl.Float64)).is_finite().all()):
        return {}
    facts: list[Any] = [values.min(), values.max(), values.mean(), values.std(0)]
    low, high, mean, spread = facts
    if not 1e-9 * max(abs(low), abs(high)) < high - low < 1e100:
        return {"type": "number"}
    if low >= 0 and 0.5 < high <= 1:  # a share
        return {"type": "number", "min": 0, "max": 1}
    long_below, long_above = (tail > _LONG_TAIL * spread for tail in (mean - low, high - mean))
    least = _beyond(low, (low - high) * (10 if long_below and not tolerant else 1))
    most = _beyond(high, (high - low) * (10 if long_above and not tolerant else 1))
    if low >= 0 and (high == 100 or (tolerant and _NEARLY_100 < high < 100)):  # a percentage
        return {"type": "number", "min": max(least, 0), "max": 100}
    if low < 0 and (negative := values.filter(values < 0)).n_unique() == 1 < len(negative):
        least = low  # a code, such as -1 for unknown, and no tail
    if least >= 0 or low < 0:
        return {"type": "number", "min": least, "max": most}
    piled = (values == 0).sum() > _PILED * values.count()
    counted = (values % 1 == 0).all()
    skewed = high - mean > 2 * (mean - low)
    is_amount = piled or counted or skewed or (tolerant and (low == 0 or long_above or high > 100))
    # Other numbers may be levels, such as temperatures, whose floor the data does not show.
    return {"type": "number", "min": 0 if is_amount else None, "max": most}


def _beyond(end: float, room: float) -> float:
    """A round number that is at least the signed `room` further than an end."""
    step = math.copysign(10.0 ** math.floor(math.log10(abs(room) / 2)), room)
    return float(f"{math.ceil((end + room) / step) * step:z.12g}")
