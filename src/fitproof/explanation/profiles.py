"""Ceteris paribus profiles: a row's prediction as one feature varies. Their mean is the partial
dependence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from fitproof.data.encoding.segments import MISSING
from fitproof.data.features.values import as_floats, kind_of, show
from fitproof.data.personal import masked_labels, public_labels
from fitproof.explanation.probe import Probe
from fitproof.models.frames import take_cells
from fitproof.stats.arrays import bucket, quantiles
from fitproof.stats.rows import Array

ROWS, POINTS = 1_000, 20
_SURFACE_ROWS, SURFACE_POINTS = 250, 8
_THIN_SHARE, _THIN_ROWS = 0.005, 5


@dataclass(frozen=True, eq=False)
class Grid:
    """Values of a feature that really occur, in its own type.

    `nearest` is each row's closest one: -1 for a category that was left off. Where empty cells
    are common the last value is one, and otherwise they too are -1.
    """

    values: pl.Series
    nearest: Array
    personal: bool = False

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def labels(self) -> list[str]:
        filled = self.values.alias("").drop_nulls()
        return [*self._written(filled), *[MISSING] * self.values.null_count()]

    @property
    def filled(self) -> int:
        """How many values come before the empty cell."""
        return len(self.values) - self.values.null_count()

    def _written(self, values: pl.Series) -> list[str]:
        if (kind := kind_of(values)) == "category":
            return public_labels(values.cast(pl.String), self.personal)
        if self.personal:
            return masked_labels(as_floats(values))
        exact = as_floats(values).tolist()
        short = [float(f"{value:.4g}") if value % 1 else value for value in exact]
        return [show(value, kind) for value in (short if len(set(short)) == len(exact) else exact)]

    def at(self, place: int) -> dict[str, pl.Series]:
        return {self.name: self.values.slice(place, 1)}


def grid_of(column: pl.Series, personal: bool = False, points: int = POINTS) -> Grid:
    """Some of a column's values, and the empty cell unless hardly a row has one."""
    grid, empty = _filled_grid(column, personal, points), column.alias("").is_null().to_numpy()
    if empty.all() or empty.sum() < max(_THIN_ROWS, _THIN_SHARE * len(column)):
        return Grid(grid.values, grid.nearest, personal)
    values = pl.concat([grid.values, column.clear(1)])
    return Grid(values, np.where(empty, len(grid.values), grid.nearest), personal)


def _filled_grid(column: pl.Series, personal: bool, points: int) -> Grid:
    """Every value if there are few. Else half follow the rows and half are evenly spaced."""
    if kind_of(column) == "category":
        counts = column.drop_nulls().rename("value").value_counts()
        values = counts.sort("count", "value", descending=[True, False])["value"].head(points)
        values = values if personal else values.sort()  # those withheld are numbered by size
        codes = column.cast(pl.String).cast(pl.Enum(values.cast(pl.String)), strict=False)
        nearest = codes.to_physical().cast(int).fill_null(-1).to_numpy()
        return Grid(values.rename(column.name), nearest)
    numbers = as_floats(column)
    known = np.flatnonzero(np.isfinite(numbers))
    distinct, first = np.unique(numbers[known], return_index=True)
    chosen = np.arange(len(distinct))
    if len(distinct) > points:
        common = quantiles(numbers[known], np.linspace(0.01, 0.99, points // 2 + 1))
        even = np.linspace(common[0], common[-1], points // 2 + 1)
        chosen = np.unique(_nearest(np.append(common, even[1:-1]), distinct))
        chosen = np.array([0, len(distinct) - 1]) if len(chosen) == 1 else chosen
    nearest = np.full(len(numbers), -1)
    nearest[known] = _nearest(numbers[known], distinct[chosen])
    return Grid(take_cells(column, known[first[chosen]]), nearest)


def curves(probe: Probe, grids: Sequence[Grid]) -> list[Array]:
    """For each grid, every row's profile: an array of (points, rows, outputs)."""
    variants = [grid.at(place) for grid in grids for place in range(len(grid.values))]
    responses = [probe.response.values(model) for model in probe.vary(variants, "Profiling")]
    return np.split(np.stack(responses), np.cumsum([len(grid.values) for grid in grids])[:-1])


def profile_table(probe: Probe, grid: Grid, curve: Array) -> pl.DataFrame:
    """The mean profile, the range of the middle 80% of rows, and how many rows lie near."""
    weight, curve = probe.dataset.weight, curve[..., probe.shown]
    ends = np.quantile(curve, [0.1, 0.9], axis=1, weights=weight, method="inverted_cdf")
    near = np.bincount(grid.nearest + 1, minlength=len(grid.values) + 1)[1:]
    # A few numbers read best as labels.
    numeric = kind_of(grid.values) == "number" and grid.filled > 3 and not grid.personal
    x = as_floats(grid.values) if numeric else np.full(len(near), np.nan)
    by_point = pl.DataFrame(
        {
            "feature": grid.name,
            "value": grid.labels,
            "x": pl.Series(x, nan_to_null=True),
            "share": near / len(grid.nearest),
            "thin": near < max(_THIN_ROWS, _THIN_SHARE * len(grid.nearest)),
        }
    )
    mean = np.average(curve, axis=1, weights=weight)
    return _by_class(by_point, probe, mean=mean, low=ends[0], high=ends[1])


def surface(probe: Probe, first: Grid, second: Grid) -> pl.DataFrame:
    """The mean prediction as two features vary together, and how many rows lie near each pair."""
    places = list(product(range(len(first.values)), range(len(second.values))))
    probe = probe.sample(_SURFACE_ROWS, len(places))
    varied = probe.vary([first.at(a) | second.at(b) for a, b in places], "Profiling a pair")
    means = [np.average(probe.response.values(m), 0, probe.dataset.weight) for m in varied]
    cells = first.nearest * len(second.values) + second.nearest
    near = np.bincount(cells[(first.nearest >= 0) & (second.nearest >= 0)], minlength=len(places))
    labels = list(zip(*product(first.labels, second.labels), strict=True))
    by_pair = pl.DataFrame(
        {
            "across": first.name,
            "down": second.name,
            "x": labels[0],
            "y": labels[1],
            "share": near / len(cells),
            "thin": near < _THIN_ROWS,
        }
    )
    return _by_class(by_pair, probe, mean=np.array(means)[:, probe.shown])


def _by_class(points: pl.DataFrame, probe: Probe, **values: Array) -> pl.DataFrame:
    classes = [probe.response.outputs[at] for at in probe.shown]
    names = pl.Series("class", classes, pl.String).to_frame()
    table = points.join(names, how="cross", maintain_order="left_right")
    return table.with_columns(pl.Series(name, each.ravel()) for name, each in values.items())


def _nearest(values: Array, points: Array) -> Array:
    return bucket(values, points[:-1] / 2 + points[1:] / 2)
