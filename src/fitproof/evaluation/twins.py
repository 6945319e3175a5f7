"""Rows as hashes, to find the same row twice and to tell that from a coincidence."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.data.features.bins import Feature
from fitproof.data.features.values import as_floats, kind_of
from fitproof.engine.features import Features
from fitproof.io.parsing.words import spelled
from fitproof.stats.arrays import scramble
from fitproof.stats.rows import Array

INDISTINCT = "the columns have too few values to tell a repeated row from a coincidence"
FIRST_LOOK = 4  # columns, in which most data already has no two rows alike
_SPARE = 0.02  # how often two rows may agree on all the columns that the key leaves out


@dataclass(frozen=True)
class Hashes:
    """Each hash covers more than the last: the most varied features, all of them, the target too.

    Where rows coincide by chance, more of them still share a `key` and differ in the rest.
    """

    key: Array
    inputs: Array
    whole: Array

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        key: list[str],
        spare: list[str],
        target: Array | None,
        *context: Array,
    ) -> "Hashes":
        """`context` is more that tells rows apart, such as their time."""
        main = hashed([*(frame[name] for name in key), *map(pl.Series, context)], frame.height)
        inputs = scramble(main) + hashed([frame[name] for name in spare], frame.height)
        outcome = [] if target is None else [pl.Series(target)]
        return cls(main, inputs, scramble(inputs) + hashed(outcome, frame.height))


def identifying(features: Features) -> tuple[list[str], list[str]]:
    """The columns of the key, most varied first, and the spare ones. Ids are in neither."""
    kept = [
        feature
        for name, feature in features.every.items()
        if name not in features.left_out
        or (features.left_out[name] in ("id", "content") and _is_prose(feature))
    ]
    clashes = {feature.name: _clash(feature) for feature in kept}
    names = sorted(clashes, key=clashes.__getitem__)
    spare: list[str] = []
    while len(names) > len(spare) + 1 and np.prod([clashes[name] for name in spare]) > _SPARE:
        spare.append(names.pop())
    return names, spare


def hashed(columns: list[pl.Series], rows: int) -> Array:
    """Only equality means anything: the hashes of text change with the version of Polars."""
    total = np.zeros(rows, np.uint64)
    for column in columns:
        total ^= total >> np.uint64(29)
        total *= np.uint64(0xBF58476D1CE4E5B9)
        total += column.alias("").hash().to_numpy()
    return total


def comparable(column: pl.Series, other: pl.Series) -> pl.Series:
    """A column in a type that it shares with another file's, whichever way each was saved."""
    if "category" in (kind_of(column), kind_of(other)):
        return spelled(column.alias(""))
    values = pl.Series(as_floats(column), nan_to_null=True)
    return values.cast(pl.Float32) if pl.Float32 in (column.dtype, other.dtype) else values


def among(hashes: Array, others: Array) -> Array:
    return pl.Series(hashes).is_in(pl.Series(others).implode()).to_numpy()


def divided(groups: Array, finer: Array) -> Array:
    """The `groups` that hold more than one value of a `finer` hash."""
    firsts = pl.Series(groups).filter(pl.Series(finer).is_first_distinct())
    return firsts.filter(firsts.is_duplicated()).to_numpy()


def balanced(chosen: Array, classes: Array | None) -> float:
    """The share of some rows, with each class counting equally: a rare one agrees with little."""
    if classes is None:
        return float(chosen.mean())
    sizes = np.bincount(classes)
    return float(np.mean(np.bincount(classes, chosen)[sizes > 0] / sizes[sizes > 0]))


def _clash(feature: Feature) -> float:
    """The chance that two rows have the same value."""
    rows = len(feature.codes)
    return float(feature.counts @ feature.counts + (rows - feature.counts.sum()) ** 2) / rows**2


def _is_prose(feature: Feature) -> bool:
    return feature.levels is not None and feature.levels.head(20).str.contains(" ").sum() > 10
