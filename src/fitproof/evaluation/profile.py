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
from fitproof.evaluation.outcome import OutcomeColumn, binned_outcome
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
    typed, mass = OutcomeColumn.of(dataset), take(dataset.mass, features.rows)
    outcome = typed and Association(typed, features.rows, mass)
    lines: list[dict[str, Any]] = []
    for column in dataset.features:
        feature, fault = features.every.get(column.name), features.left_out.get(column.name)
        line = _describe(column, feature, dataset.mass, mass) | {"role": fault or "feature"}
        lines.append(
            line | (outcome.relation(feature) if outcome and feature and not fault else {})
        )
    lines.sort(key=lambda line: -line.get("explains", -1))
    shown = {line["column"]: features.usable.get(line["column"]) for line in lines[:_DRAWN]}
    bars = {(name, "rows"): _shape(each, mass) for name, each in shown.items() if each}
    for line in lines[:_DRAWN]:
        each = shown[line["column"]]
        if each and outcome and outcome.has_order and line["explains"] >= _NOTABLE:
            bars[each.name, "outcome"] = outcome.along(each)
    if target := evaluation.once(binned_outcome):
        whole = pl.Series(target.name, dataset.target)
        lines.insert(0, _describe(whole, target, dataset.mass, mass) | {"role": "target"})
        bars[target.name, "rows"] = _shape(target, mass)
    if not lines:
        return Evidence()
    return COLUMNS.of(pl.DataFrame(lines, COLUMNS.schema)) + COLUMN_BARS.of(_long(bars))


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
    in_order = mass[known][np.argsort(feature.values[known])]
    return np.add.reduceat(in_order, feature.counts.cumsum() - feature.counts)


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


def _long(bars: dict[tuple[str, str], Array]) -> pl.DataFrame:
    lines = [(*key, height) for key, heights in bars.items() for height in heights.tolist()]
    return pl.DataFrame(lines, COLUMN_BARS.schema, orient="row").with_columns(
        pl.col("height").round_sig_figs(4)
    )


class Association:
    """The target of the sampled rows, summed over a feature's bins."""

    def __init__(self, outcome: OutcomeColumn, rows: Array | slice, mass: Array | None) -> None:
        self.mass, self.classes, self.has_order = mass, len(outcome.labels), outcome.ordered
        self.target = outcome.values[rows]
        self.level = np.average(self.target, weights=self.mass)
        self.centred = self.target - self.level
        self.variance = np.average(self.centred**2, weights=self.mass)
        self._sums: dict[str, tuple[Array, Array]] = {}

    def relation(self, feature: Feature) -> dict[str, Any]:
        """The share of the target's variation between the bins, less what chance would give."""
        sizes, totals = self.sums(feature)
        if self.has_order:
            share = np.nansum(divide(totals**2, sizes)) / sizes.sum() / (self.variance or np.inf)
        else:  # Goodman and Kruskal's tau
            cells = feature.codes.astype(np.intp) * self.classes + self.target
            table = np.bincount(cells, self.mass, len(feature) * self.classes) / sizes.sum()
            table = table.reshape(-1, self.classes)
            before = np.square(table.sum(0)).sum()
            after = np.nansum(divide(np.square(table).sum(1), table.sum(1)))
            share = (after - before) / max(1 - before, 1e-12)
        rows, bins = len(self.target), np.count_nonzero(sizes)
        explains = max(0.0, 1 - (1 - share) * (rows - 1) / (rows - bins)) if rows > bins else 0.0
        direction = None
        if feature.ordered and self.has_order and explains >= max(_NOTABLE, bins / rows):
            moves = np.diff(self.along(feature))
            if abs(moves.sum()) > 0.7 * np.abs(moves).sum():
                direction = "rises" if moves.sum() > 0 else "falls"
        return {"explains": explains, "direction": direction}

    def along(self, feature: Feature) -> Array:
        """The mean outcome along a number, or in the commonest levels."""
        sizes, totals = (sums[: feature.missing] for sums in self.sums(feature))
        if feature.ordered:
            step = runs(sizes)
            sizes, totals = np.bincount(step, sizes), np.bincount(step, totals)
        return (totals[sizes > 0] / sizes[sizes > 0] + self.level)[:_BARS]

    def sums(self, feature: Feature) -> tuple[Array, Array]:
        if feature.name not in self._sums:
            codes = feature.codes.astype(np.intp)
            self._sums[feature.name] = (
                np.bincount(codes, self.mass, len(feature)),
                np.bincount(codes, weighted(self.centred, self.mass), len(feature)),
            )
        return self._sums[feature.name]
