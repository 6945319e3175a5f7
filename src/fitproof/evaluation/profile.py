"""What each column looks like, and how much it says about the target on its own."""

import math
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.features.bins import Feature, runs
from fitproof.data.features.values import as_floats
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.evaluation.detail_tables import COLUMN_BARS, COLUMNS
from fitproof.evaluation.outcome import binned_outcome, has_order
from fitproof.results.findings import Evidence
from fitproof.stats.arrays import divide
from fitproof.stats.binning import BULK, round_edges
from fitproof.stats.rows import Array, take, weighted

_DRAWN = 100  # columns that get charts
_BARS = 20
_FENCE = 3  # interquartile ranges beyond a quartile: Tukey's "far out"
_NOTABLE = 0.002


def profile(evaluation: Evaluation) -> Evidence:
    """`columns`, most telling first, and `column_bars`: their shapes, and the outcome along them.

    Ranges, means and missing shares come from every row, and the rest from the binned sample.
    """
    dataset, features = evaluation.dataset, evaluation.once(binned_features)
    mass = take(dataset.mass, features.rows)
    lines: list[dict[str, Any]] = [
        _describe(column, features.every.get(column.name), dataset.mass, mass)
        | {"role": features.left_out.get(column.name, "feature")}
        for column in dataset.features
    ]
    if dataset.outcome is not None:
        outcome = Association(dataset.target[features.rows], has_order(dataset), mass)
        for line in (line for line in lines if line["role"] == "feature"):
            line |= outcome.relation(features.usable[line["column"]])
    lines.sort(key=lambda line: -line.get("explains", -1))
    drawn = [line for line in lines[:_DRAWN] if line["role"] == "feature"]
    bars = [(x["column"], "rows", _shape(features.usable[x["column"]], mass)) for x in drawn]
    bars += [(line["column"], "outcome", line["along"]) for line in drawn if "along" in line]
    if target := evaluation.once(binned_outcome):
        whole = pl.Series(target.name, dataset.target)
        lines.insert(0, _describe(whole, target, dataset.mass, mass) | {"role": "target"})
        bars.append((target.name, "rows", _shape(target, mass)))
    if not lines:
        return Evidence()
    rows = [(*key, height) for *key, heights in bars for height in heights.tolist()]
    long = pl.DataFrame(rows, COLUMN_BARS.schema, orient="row")
    long = long.with_columns(pl.col("height").round_sig_figs(4))
    return COLUMNS.of(pl.DataFrame(lines, COLUMNS.schema)) + COLUMN_BARS.of(long)


def _describe(
    column: pl.Series, feature: Feature | None, mass: Array | None, sampled: Array | None
) -> dict[str, Any]:
    name, column = column.name, column.alias("")
    missing = column.null_count() / len(column)
    if mass is not None and missing:
        missing = mass @ column.is_null().to_numpy() / mass.sum()
    line = {"column": name, "kind": feature and feature.kind, "missing": missing}
    if feature is None:
        return line
    counts = _counts(feature, sampled)
    if feature.levels is not None:
        more = "+" if len(feature.codes) < len(column) and feature.counts[-1] < 3 else ""
        noun = "levels" if len(counts) > 1 else "level"
        return line | {"values": f"{len(feature.levels):,}{more} {noun}"}
    if not column.dtype.is_numeric() or column.dtype.is_decimal():
        column = pl.Series(as_floats(column), nan_to_null=True)
    low, high, mean = (float(x) for x in (column.min(), column.max(), column.mean()))  # type: ignore[arg-type]
    if mass is not None:
        with np.errstate(invalid="ignore"):  # infinities of both signs have no mean
            mean = as_floats(column.fill_null(0)) @ mass / mass.sum() / (1 - missing)
    ends = dict.fromkeys(feature.show(end, brief=True) for end in (low, high))
    line["values"] = " to ".join(ends)
    if feature.kind == "time" or feature.personal:
        return line
    first, third = _quantiles(feature, counts, (0.25, 0.75))
    if 0 < (fence := _FENCE * (third - first)) < math.inf:
        far = (feature.distinct < first - fence) | (feature.distinct > third + fence)
        line["outliers"] = counts[far].sum() / counts.sum()
    return line | {"min": low, "max": high, "mean": mean}


def _counts(feature: Feature, mass: Array | None) -> Array:
    if mass is None:
        return feature.counts
    known = feature.known
    return np.bincount(np.unique(feature.values[known], return_inverse=True)[1], mass[known])


def _quantiles(feature: Feature, counts: Array, shares: tuple[float, ...]) -> list[float]:
    running = counts.cumsum()
    return feature.distinct[np.searchsorted(running, np.multiply(shares, running[-1]))].tolist()


def _shape(feature: Feature, mass: Array | None) -> Array:
    """The share of rows in each of a few bins of even width, or with each value."""
    counts = _counts(feature, mass)
    if not feature.ordered or feature.points is not None:
        return counts[: None if feature.ordered else _BARS] / counts.sum()
    finite = feature.distinct[np.abs(feature.distinct) < 1e300]
    low, high = np.clip(_quantiles(feature, counts, BULK), finite[0], finite[-1])
    starts = np.searchsorted(feature.distinct, round_edges(low, high, _BARS)[1:-1])
    return np.diff(np.append(0, counts.cumsum())[[0, *starts, -1]]) / counts.sum()


class Association:
    """How a target, which holds numbers or the codes of classes, varies between bins."""

    def __init__(self, target: Array, ordered: bool, mass: Array | None = None) -> None:
        self.target, self.ordered, self.mass = target, ordered, mass
        self.level = np.average(target, weights=mass)
        self.centred = weighted(target - self.level, mass)
        self.variance = np.average((target - self.level) ** 2, weights=mass)

    def relation(self, feature: Feature) -> dict[str, Any]:
        """The share of the variation that a feature `explains`, less what chance would give.

        Where that is notable, `along` has the mean along a number or in the commonest levels.
        """
        codes = feature.codes.astype(np.intp)
        sizes, totals = (np.bincount(codes, x, len(feature)) for x in (self.mass, self.centred))
        if self.ordered:
            share = np.nansum(divide(totals**2, sizes)) / sizes.sum() / (self.variance or np.inf)
        else:  # Goodman and Kruskal's tau
            classes = int(self.target.max()) + 1
            table = np.bincount(codes * classes + self.target, self.mass, len(feature) * classes)
            table = table.reshape(-1, classes) / sizes.sum()
            before = np.square(table.sum(0)).sum()
            after = np.nansum(divide(np.square(table).sum(1), table.sum(1)))
            share = (after - before) / max(1 - before, 1e-12)
        rows, bins = len(self.target), np.count_nonzero(sizes)
        explains = max(0.0, 1 - (1 - share) * (rows - 1) / (rows - bins)) if rows > bins else 0.0
        if not self.ordered or explains < _NOTABLE:
            return {"explains": explains}
        step = runs(sizes[: feature.named]) if feature.ordered else np.arange(feature.named)
        sizes, totals = (np.bincount(step, sums[: feature.named]) for sums in (sizes, totals))
        along = (totals[sizes > 0] / sizes[sizes > 0] + self.level)[:_BARS]
        rise, direction = along[-1] - along[0], None
        steady = abs(rise) > 0.7 * np.abs(np.diff(along)).sum()
        if feature.ordered and steady and explains >= bins / rows:
            direction = "rises" if rise > 0 else "falls"
        return {"explains": explains, "along": along, "direction": direction}
