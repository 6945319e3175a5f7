"""A data set's rows as the frame that a history stores, and back."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.io.hashing import stable_hash
from fitproof.stats.arrays import scramble
from fitproof.stats.rows import Array, Groups

_ARRAYS = ("weight", "count", "unit", "time")
_FEATURE, _SEGMENT = "feature ", "segment "


def to_frame(dataset: Dataset, features: list[str]) -> pl.DataFrame:
    model = dataset.models[0]
    arrays = {name: getattr(dataset, name) for name in _ARRAYS}
    arrays |= {"prediction": model.prediction, "score": model.score, "id": dataset.ids}
    for name, groups in dataset.segments.items():
        arrays[_SEGMENT + name] = pl.Series(groups.labels).gather(groups.codes)
    for values in dataset.features.select(pl.selectors.by_name(features, require_all=False)):
        is_level = values.dtype in (pl.Categorical, pl.Enum)
        arrays[_FEATURE + values.name] = values.cast(pl.String) if is_level else values
    frame = pl.DataFrame({name: own for name, own in arrays.items() if own is not None})
    return frame.with_columns(as_column(dataset.target))


def as_column(target: Array) -> pl.Series:
    """Outcomes, with null where there is none."""
    values = pl.Series("target", target)
    return values.fill_nan(None) if values.dtype.is_float() else values.set(values < 0, None)


def fingerprint(frame: pl.DataFrame) -> int:
    """The same for the same rows, in any order and with any outcomes."""
    return int(row_hashes(frame.drop("target")).sum() >> np.uint64(1))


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


def row_hashes(frame: pl.DataFrame) -> Array:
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
