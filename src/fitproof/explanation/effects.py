"""Which profiles to draw, what they show, and whether they go the way that was stated."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from fitproof.data.features.values import kind_of
from fitproof.data.personal import is_personal
from fitproof.data.subsets import row_numbers
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.errors import InputError, suggestion
from fitproof.explanation.probe import MOST_FEATURES, Probe
from fitproof.explanation.profiles import (
    POINTS,
    ROWS,
    SURFACE_POINTS,
    Grid,
    curves,
    grid_of,
    profile_table,
    surface,
)
from fitproof.options import Given, Label, Names, mention, option
from fitproof.results.findings import DetailTable, Evidence, Finding
from fitproof.results.phrases import counted, number, percent, quoted
from fitproof.stats.rows import Array

WRONG_DIRECTION = "wrong-direction"
_POINT = {"feature": pl.String, "value": pl.String, "x": pl.Float64}
_NEAR = {"share": pl.Float64, "thin": pl.Boolean}
_MEAN = {"class": pl.String, "mean": pl.Float64}
PROFILES = DetailTable("profiles", _POINT | _NEAR | _MEAN | {"low": pl.Float64, "high": pl.Float64})
SURFACE = DetailTable(
    "surface", dict.fromkeys(("across", "down", "x", "y"), pl.String) | _NEAR | _MEAN
)
ROW_PROFILES = DetailTable("row_profiles", _POINT | _MEAN | {"own": pl.Boolean})
_NOTICEABLE = 0.1  # of the standard deviation of the predictions
_MANY_ROWS = 0.1
_MOST_CELLS, _FEWEST_ROWS = 60_000_000, 250  # a wide model is profiled on fewer rows


@dataclass(frozen=True, kw_only=True)
class Profiling:
    """Explanations"""

    profile: Names = option(
        f"the features to profile (default: the {MOST_FEATURES} most important)",
        (),
        metavar="A,B",
        commas=True,
    )
    surface: Names = option(
        "two features to vary together (default: the two strongest)", (), metavar="A,B", commas=True
    )
    row: Given[Label] = option(
        "explain one row: its --id, or else its number from 1. Its values go into the report",
        metavar="ID",
    )


def effects(
    evaluation: Evaluation, whole: Probe, ranked: list[str], options: Profiling
) -> Evidence:
    """Profile the features that were chosen, or else the first of those `ranked` by importance."""
    columns = whole.inputs.columns
    usable = evaluation.once(binned_features).usable  # no ids, which would be raw data
    default = [name for name in ranked or columns if name in usable][:MOST_FEATURES]
    stated = [name for name in whole.dataset.trends if name in columns]
    names = list(dict.fromkeys([*(options.profile or default), *stated]))
    probe = whole.sample(ROWS, POINTS * max(len(names), 1))
    unnamed = set(names) - {*options.profile, *options.surface}
    personal = {name for name in unnamed if is_personal(whole.inputs[name])}
    grids = [grid_of(probe.inputs[name], name in personal) for name in names]
    grids = [grid for grid in grids if len(grid.values)]
    if not grids:
        return _check_directions(probe, {})
    if not stated:  # whose check needs every row
        cells = POINTS * len(grids) * len(columns)
        probe = probe.sample(max(_MOST_CELLS // cells, _FEWEST_ROWS), 1)
    profiled = {g.name: (g, curve) for g, curve in zip(grids, curves(probe, grids), strict=True)}
    tables = [profile_table(probe, grid, curve) for grid, curve in profiled.values()]
    tables = tables if ranked or options.profile else sorted(tables, key=_swing, reverse=True)
    evidence = PROFILES.of(pl.concat(tables)) + Evidence(sentences=_strongest(tables[0]))
    order = [table["feature"][0] for table in tables]
    if len(pair := options.surface or order[:2]) == 2:
        sides = (grid_of(probe.inputs[name], name in personal, SURFACE_POINTS) for name in pair)
        evidence += SURFACE.of(surface(probe, *sides))
    if options.row is not None:
        grids = [profiled[name][0] for name in order]
        evidence += ROW_PROFILES.of(_one_row(whole, grids, options.row))
    return evidence + _check_directions(probe, profiled)


def check_choices(options: Profiling, probe: Probe) -> None:
    """Refuse a bad name before any work is done."""
    columns = probe.inputs.columns
    for flag, names in (("--profile", options.profile), ("--surface", options.surface)):
        for name in names:
            if name not in columns:
                raise InputError(
                    f"{flag}: the model has no input {quoted(name)}. {suggestion(name, columns)}"
                )
            if probe.inputs[name].null_count() == len(probe.inputs):
                raise InputError(f"{flag}: {quoted(name)} is empty. Choose another feature.")
    if options.surface and (len(options.surface), len(set(options.surface))) != (2, 2):
        raise InputError(f"--surface is {','.join(options.surface)}. Name two different features.")
    if options.row is not None:
        find_row(probe, options.row)


def _swing(table: pl.DataFrame) -> float:
    mean = pl.col("mean")
    return table.select((mean.max() - mean.min()).over("class").max()).item()


def _strongest(table: pl.DataFrame) -> list[str]:
    solid = table.filter(~pl.col("thin"))
    if solid.is_empty() or not _swing(solid) > 0:
        return []
    curve = max(solid.partition_by("class", maintain_order=True), key=_swing)
    low, high = (curve.sort("mean", maintain_order=True).row(at, named=True) for at in (0, -1))
    whose = f" for {quoted(low['class'])}" if low["class"] else ""
    return [
        f"With all else held fixed, the average prediction{whose} goes from {number(low['mean'])} "
        f"where {quoted(low['feature'])} is {low['value']} to {number(high['mean'])} where it is "
        f"{high['value']}."
    ]


def _one_row(whole: Probe, grids: list[Grid], wanted: object) -> pl.DataFrame:
    """One row's profiles, each passing through the row's own value."""
    probe = whole.take(np.array([find_row(whole, wanted)]))
    through = [_through(grid, probe.inputs[grid.name]) for grid in grids]
    table = pl.concat(map(partial(profile_table, probe), through, curves(probe, through)))
    return table.select("feature", "value", "x", "class", "mean", own=pl.col("share") > 0)


def _through(grid: Grid, cell: pl.Series) -> Grid:
    """The grid with one more value. The empty cell stays last."""
    cell, values = cell.alias(""), grid.values.alias("")
    values = pl.concat([values[: grid.filled], cell, values[grid.filled :]])
    values = values.unique(maintain_order=True)
    if not (grid.personal and kind_of(values) == "category"):  # those are numbered in their order
        values = values.sort(nulls_last=True)
    nearest = np.array([values.eq_missing(cell).arg_max()])
    return Grid(values.alias(grid.name), nearest, grid.personal)


def find_row(probe: Probe, wanted: object) -> int:
    dataset = probe.dataset
    if dataset.ids is not None:
        keys, advice = dataset.ids, f"Give a value of {quoted(dataset.columns['id'])}"
    else:
        keys = pl.Series(row_numbers(dataset, np.arange(len(dataset))))
        advice = f"Count the {counted(dataset.row_counts['read'], 'row')} from 1, or add --id"
    if (position := keys.cast(pl.String).index_of(str(wanted))) is None:
        raise InputError(f"--row is {quoted(wanted)}, which is none of the rows in use. {advice}.")
    return position


def _check_directions(probe: Probe, profiled: dict[str, tuple[Grid, Array]]) -> Evidence:
    """Whether the model moves the way that the rules say the outcome does."""
    trends = probe.dataset.trends
    if not trends:
        reason = f"no direction is stated ({mention('rule', 'price: increasing')})"
        return Evidence.skipped(WRONG_DIRECTION, reason, needs="rule")
    if not probe.response.ordered:
        reason = f"the classes have no order ({mention('classes')})"
        return Evidence.skipped(WRONG_DIRECTION, reason, needs="classes")
    usable = [n for n in trends if n in profiled and kind_of(profiled[n][0].values) != "category"]
    evidence = Evidence()
    if usable:
        findings = (_against(probe, *profiled[name], trends[name]) for name in usable)
        evidence = Evidence.checked(WRONG_DIRECTION, filter(None, findings))
    for name in trends:
        if name not in usable:
            evidence += Evidence.skipped(
                WRONG_DIRECTION, f"{quoted(name)} is no ordered input of the model"
            )
    return evidence


def _against(probe: Probe, grid: Grid, curve: Array, trend: str) -> Finding | None:
    """A finding if the profiles drop noticeably below their best so far, against the `trend`."""
    response, weight = probe.response, probe.dataset.weight
    least = max(_NOTICEABLE * response.level(response.values(probe.model)).std(), 1e-12)
    filled = curve[: grid.filled]  # the empty cell has no place in the order
    rising = response.level(filled) * (1 if trend == "increasing" else -1)
    setbacks = (np.maximum.accumulate(rising) - rising).max(0)
    share = float(np.average(setbacks > least, weights=weight))
    mean = np.average(rising, axis=1, weights=weight)
    end = int((np.maximum.accumulate(mean) - mean).argmax())
    start = int(mean[: end + 1].argmax())
    size, labels = float(mean[start] - mean[end]), grid.labels
    if size <= least and share < _MANY_ROWS:
        return None
    right, wrong = ("rise", "falls") if trend == "increasing" else ("fall", "rises")
    seen = f"somewhere along its range the prediction {wrong} for {percent(share)} of rows"
    if size > least:
        seen = f"from {labels[start]} to {labels[end]} their average {wrong} by {number(size)}"
    return Finding(
        WRONG_DIRECTION,
        "warning" if size > least else "info",
        f"Predictions should {right} with {quoted(grid.name)}, but {seen}.",
        "Look at its profile. If the rule is right, give the model a monotonic constraint, or "
        "look for a correlated feature that carries the effect instead.",
        columns=[grid.name],
        evidence={"setback": size, "share": share},
        headline=f"The prediction {wrong} with {quoted(grid.name)} where it should {right}. "
        "Constrain the model, or correct the rule.",
    )
