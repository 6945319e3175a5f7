"""A period's rows as one frame that batches merge into, so that no row counts twice."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.hashing import stable_hash
from fitproof.stats.arrays import scramble
from fitproof.stats.rows import Array, Groups

_ARRAYS = ("weight", "count", "unit", "time")
_FEATURE, _SEGMENT = "feature ", "segment "
_DISTINCTIVE = 100  # so many rows that all differ are told apart by their values


def to_frame(dataset: Dataset, features: list[str]) -> pl.DataFrame:
    """`key` names a row: by its id and time, or else by its values."""
    model = dataset.models[0]
    arrays = {name: getattr(dataset, name) for name in _ARRAYS}
    arrays |= {"prediction": model.prediction, "score": model.score, "id": dataset.ids}
    for name, groups in dataset.segments.items():
        arrays[_SEGMENT + name] = pl.Series(groups.labels).gather(groups.codes)
    for values in dataset.features.select(pl.selectors.by_name(features, require_all=False)):
        is_level = values.dtype in (pl.Categorical, pl.Enum)
        arrays[_FEATURE + values.name] = values.cast(pl.String) if is_level else values
    frame = pl.DataFrame({name: own for name, own in arrays.items() if own is not None})
    naming = frame.select(pl.selectors.by_name("id", "time", require_all=False))
    return frame.with_columns(
        key=_row_hashes(naming if dataset.ids is not None else frame),
        target=pl.Series(dataset.target).set(pl.Series(~dataset.labelled), None),
    )


def fingerprint(frame: pl.DataFrame) -> int:
    """The same for the same rows, in any order and with any labels."""
    return int(frame["key"].to_numpy().sum() >> np.uint64(1))


def merged(stored: pl.DataFrame | None, new: pl.DataFrame) -> pl.DataFrame:
    """A row that is sent again replaces itself, and keeps its label unless it brings one."""
    batch = pl.lit(fingerprint(new), pl.Int64)
    new = new.with_columns(batch=batch, copy=pl.int_range(pl.len()).over("key"))
    if stored is not None:
        same = ["key", "copy"] if "id" in new or _overlap(stored, new) else ["key", "copy", "batch"]
        known = stored.select(*same, known="target").unique(same, keep="last", maintain_order=True)
        new = new.join(known, same, "left").with_columns(pl.coalesce("target", "known"))
        new = pl.concat([stored.join(new, same, "anti"), new.drop("known")], how="diagonal_relaxed")
    return new.sort("key", "copy", "batch")


def to_dataset(frames: dict[str, pl.DataFrame], like: Dataset) -> Dataset:
    """One data set of the periods' frames, which must have the same columns."""
    frame = pl.concat(frames.values(), how="diagonal_relaxed")
    codes = np.repeat(np.arange(len(frames)), [own.height for own in frames.values()])

    def array(name: str) -> Array | None:
        return frame[name].to_numpy() if name in frame and not frame[name].has_nulls() else None

    def named(prefix: str) -> list[pl.Series]:
        return [v.rename(v.name[len(prefix) :]) for v in frame if v.name.startswith(prefix)]

    def grouped(values: pl.Series) -> Groups:
        labels = values.unique().sort()  # the reference settles the order that is shown
        return Groups(labels.search_sorted(values).to_numpy(), tuple(map(str, labels)))

    prediction = frame["prediction"].to_numpy()
    return replace(
        like,
        target=frame["target"].fill_null(-1 if like.task.classes else np.nan).to_numpy(),
        models=(replace(like.models[0], prediction=prediction, score=array("score")),),
        **{name: array(name) for name in _ARRAYS},  # type: ignore[arg-type]
        series=None,
        ids=frame.get_column("id", default=None),
        periods=Groups(codes, tuple(frames)),
        segments={values.name: grouped(values) for values in named(_SEGMENT)},
        features=pl.DataFrame(named(_FEATURE)),
        position=None,
    )


def _overlap(stored: pl.DataFrame, new: pl.DataFrame) -> bool:
    """Whether rows without ids are plainly stored ones, as when a growing file is sent again."""
    fewer = min(stored.height, new.height)
    distinct = new["key"].n_unique() > 0.99 * new.height
    shared = stored["key"].is_in(new["key"].implode()).sum()
    return fewer >= _DISTINCTIVE and distinct and shared >= 0.9 * fewer


def _row_hashes(frame: pl.DataFrame) -> Array:
    hashes = np.zeros(frame.height, np.uint64)
    for values in frame:
        if values.dtype == pl.String:
            hashes = scramble(hashes ^ stable_hash(values.fill_null("")))
        elif values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.Boolean:
            numbers = values.to_physical().cast(pl.Float64).fill_null(-1.5e308).to_numpy()
            hashes = scramble(hashes ^ numbers.view(np.uint64))
        elif values.name == "score":
            hashes = scramble(hashes ^ values.to_numpy().max(1).view(np.uint64))
    return hashes
