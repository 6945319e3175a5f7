"""A data set's rows as the frame that a history stores, and which of them it has already.

A row is the same as a stored one if its id, its time and all its values are. Its outcome is left
out, since that may come later.
"""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from fitproof.data.content.content import Content
from fitproof.data.content.traits import SHIFT
from fitproof.data.dataset import Dataset
from fitproof.io.hashing import stable_hash
from fitproof.stats.arrays import scramble
from fitproof.stats.rows import Array, Groups
from fitproof.tasks.watching import watching

KEY = pl.selectors.by_name("id", "time", require_all=False)
_ARRAYS = ("weight", "count", "unit", "time")
_FEATURE, _SEGMENT = "feature ", "segment "
_EXTRA, _OUTPUT = "extra ", "output "  # the further arrays of a task, and of its model
JUDGED = "judged "  # those of the model's that come and go with the outcome
_NOT_VALUES = ("target", "batch", "key", "copy")  # 0.1.0 stored the last two
_ENOUGH_PAIRS = 1000  # if none of so many pairs of rows is alike, values tell rows apart
_STANDARD_ERRORS = 4
_DISTINCT = 0.9  # the share of rows with values of their own, below which values are coarse


def to_frame(dataset: Dataset, features: list[str]) -> pl.DataFrame:
    model = dataset.models[0]
    arrays = {name: getattr(dataset, name) for name in _ARRAYS}
    arrays |= {"prediction": model.prediction, "score": model.score, "id": dataset.ids}
    arrays |= {_EXTRA + name: values for name, values in dataset.extra.items()}
    for name, output in model.extra.items():
        prefix = JUDGED if watching(dataset.task).follows_outcome(name) else _OUTPUT
        arrays[prefix + name] = output
    for name, groups in dataset.segments.items():
        arrays[_SEGMENT + name] = pl.Series(groups.labels).gather(groups.codes)
    for values in dataset.described.select(pl.selectors.by_name(features, require_all=False)):
        is_level = values.dtype in (pl.Categorical, pl.Enum)
        arrays[_FEATURE + values.name] = values.cast(pl.String) if is_level else values
    frame = pl.DataFrame({name: values for name, values in arrays.items() if values is not None})
    return frame.with_columns(outcome_column(dataset))


def outcome_column(dataset: Dataset) -> pl.Series:
    """The target as it is stored, with null where there is no label."""
    target = dataset.target if dataset.task.has_target else np.zeros(len(dataset))
    stored = pl.when(pl.Series(dataset.labelled)).then(pl.Series(target))
    return pl.select(target=stored).to_series()


def fingerprint(frame: pl.DataFrame) -> int:
    """The same for the same rows, in any order and with any outcomes."""
    return int(row_hashes(frame.drop("target")).sum() >> np.uint64(1))


def to_dataset(frame: pl.DataFrame, period: str, like: Dataset) -> Dataset:
    """The stored rows of one period."""

    def array(name: str) -> Array | None:
        return frame[name].to_numpy() if name in frame and not frame[name].has_nulls() else None

    def named(prefix: str) -> list[pl.Series]:
        return [v.rename(v.name[len(prefix) :]) for v in frame if v.name.startswith(prefix)]

    def arrays(prefix: str) -> dict[str, Array]:
        return {values.name: values.to_numpy() for values in named(prefix)}

    def grouped(values: pl.Series) -> Groups:
        labels = values.unique().sort()  # the reference settles the order that is shown
        return Groups(labels.search_sorted(values).to_numpy(), tuple(map(str, labels)))

    prediction, target = frame["prediction"].to_numpy(), frame["target"].to_numpy()
    if not like.task.has_target:
        target = np.empty((frame.height, 0))
    elif like.target.dtype.kind == "i":  # nulls have become NaN
        target = np.nan_to_num(target, nan=-1).astype(like.target.dtype)
    outputs = arrays(_OUTPUT) | arrays(JUDGED)
    model = replace(like.models[0], prediction=prediction, score=array("score"), extra=outputs)
    return replace(
        like,
        target=target,
        models=(model,),
        extra=arrays(_EXTRA),
        **{name: array(name) for name in _ARRAYS},  # type: ignore[arg-type]
        series=None,
        ids=frame.get_column("id", default=None),
        periods=Groups(np.zeros(frame.height, int), (period,)),
        segments={values.name: grouped(values) for values in named(_SEGMENT)},
        features=pl.DataFrame(named(_FEATURE)),
        content=Content(),  # its traits are among the stored features
        position=None,
    )


def _row_hash(name: str, numbers: Array) -> Array:
    """Several numbers a row as one. Class scores go by their greatest, as in 0.1.0's hashes."""
    if name == "score":
        return numbers.max(1).view(np.uint64)
    hashes = np.zeros(len(numbers), np.uint64)
    for column in numbers.reshape(len(numbers), -1).T:
        hashes = scramble(hashes ^ column.view(np.uint64))
    return hashes


def row_hashes(frame: pl.DataFrame) -> Array:
    hashes = np.zeros(frame.height, np.uint64)
    for values in frame:
        if values.dtype == pl.String:
            hashes = scramble(hashes ^ stable_hash(values.fill_null("")))
        elif values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.Boolean:
            numbers = values.to_physical().cast(pl.Float64).fill_null(-1.5e308).to_numpy()
            hashes = scramble(hashes ^ numbers.view(np.uint64))
        elif values.dtype == pl.Array and not values.name.startswith(_FEATURE):
            numbers = np.nan_to_num(values.to_numpy().astype(float), nan=-1.5e308)
            hashes = scramble(hashes ^ _row_hash(values.name, numbers))
    return hashes


OnConflict: TypeAlias = Literal["add", "replace"]


@dataclass(frozen=True, eq=False)
class Overlap:
    """For each new row, the position of the stored row that it matches, or -1."""

    resent: Array  # it is that row
    conflicting: Array  # it has the id and time of that row, which is not resent, and other values
    lookalikes: int = 0  # new rows without an id that are like stored ones, as chance explains
    coarse: bool = False  # there are conflicts, and rows often have the same values

    @classmethod
    def of(cls, stored: pl.DataFrame, new: pl.DataFrame) -> "Overlap":
        shared = [name for name in new.columns if name in stored and _is_value(name)]
        both = pl.concat([stored.select(shared), new.select(shared)], how="vertical_relaxed")
        old, fresh = np.split(row_hashes(_rounded(both)), [stored.height])
        resent = _paired(old, fresh, stored["target"], new["target"])
        none = np.full(new.height, -1)
        if "id" in shared:
            old_keys, new_keys = np.split(row_hashes(both.select(KEY)), [stored.height])
            conflicting = _pair_rest(old_keys, new_keys, resent)
            values = both.drop("id").head(stored.height)
            coarse = (conflicting >= 0).any() and values.n_unique() < _DISTINCT * stored.height
            return cls(resent, conflicting, coarse=bool(coarse))
        if _is_beyond_chance(old, fresh):
            return cls(resent, none)
        whole = _whole_batches(old, fresh, stored, new["target"])
        return cls(whole, none, int((resent >= 0).sum() - (whole >= 0).sum()))


def all_but(count: int, rows: Array) -> Array:
    return np.delete(np.arange(count), rows)


def _is_value(column: str) -> bool:
    """Whether a stored column belongs to the row alone, and not to the batch that it came in."""
    patterns = (*_NOT_VALUES, JUDGED + "*", _FEATURE + SHIFT.format("*"))
    return not any(fnmatchcase(column, pattern) for pattern in patterns)


def in_fixed_order(frame: pl.DataFrame) -> pl.DataFrame:
    """An order that does not depend on how the rows were batched."""
    values = frame.drop(_NOT_VALUES, strict=False)
    return frame.drop("key", "copy", strict=False)[pl.Series(row_hashes(values)).arg_sort()]


def _rounded(frame: pl.DataFrame) -> pl.DataFrame:
    """Fractions in single precision, since another file type or machine changes later digits."""
    columns = []
    for values in frame:
        if values.dtype == pl.Array:
            single = pl.Array(pl.Float32, values.to_numpy().shape[1:])
            values = values.cast(single).cast(values.dtype)
        elif values.dtype.is_float() and values.name != "time":
            rounded = values.cast(pl.Float32).cast(values.dtype)
            values = values.zip_with(values == values.floor(), rounded).fill_nan(None)
        columns.append(values)
    return pl.DataFrame(columns)


def _paired(old: Array, new: Array, old_target: pl.Series, new_target: pl.Series) -> Array:
    """For each new hash, the position of an equal old one or -1. Equal outcomes pair first."""
    old_outcomes, new_outcomes = (row_hashes(t.to_frame()) for t in (old_target, new_target))
    exact = _pair_rest(old ^ old_outcomes, new ^ new_outcomes, np.full(len(new), -1))
    return np.maximum(exact, _pair_rest(old, new, exact))


def _pair_rest(old: Array, new: Array, earlier: Array) -> Array:
    """Pair equal hashes, each once, among the rows that an earlier pairing has left."""
    free, waiting = all_but(len(old), earlier[earlier >= 0]), np.flatnonzero(earlier < 0)
    free, waiting = free[old[free].argsort()], waiting[new[waiting].argsort()]
    theirs, ours = old[free], new[waiting]
    copy = np.arange(len(ours)) - ours.searchsorted(ours)
    position = theirs.searchsorted(ours) + copy
    matched = position < theirs.searchsorted(ours, "right")
    paired = np.full(len(new), -1)
    paired[waiting[matched]] = free[position[matched]]
    return paired


def _is_beyond_chance(old: Array, new: Array) -> bool:
    """Whether stored and new rows are alike more often than the rows within either are."""

    def alike(hashes: Array) -> float:
        counts = np.unique(hashes, return_counts=True)[1].astype(float)
        return float((counts * (counts - 1)).sum() / 2)

    within = alike(old) + alike(new)
    pairs = (len(old) * (len(old) - 1) + len(new) * (len(new) - 1)) / 2
    if not within:
        return pairs >= _ENOUGH_PAIRS
    ratio = len(old) * len(new) / pairs
    across = alike(np.concatenate([old, new])) - within
    expected = within * ratio
    return across > 2 * expected + _STANDARD_ERRORS * np.sqrt(expected * (1 + ratio))


def _whole_batches(old: Array, new: Array, stored: pl.DataFrame, target: pl.Series) -> Array:
    """Pair rows only if they are an earlier batch, or a file that has grown from all of those."""
    batches = stored["batch"].to_numpy()
    marks, sizes = np.unique(batches, return_counts=True)
    candidates = [np.flatnonzero(batches == mark) for mark in marks[sizes == len(new)]]
    paired = np.full(len(new), -1)
    for rows in [np.arange(len(old)), *candidates]:
        head = slice(len(rows))
        if np.array_equal(np.sort(old[rows]), np.sort(new[head])):
            paired[head] = rows[_paired(old[rows], new[head], stored["target"][rows], target[head])]
            break
    return paired
