"""Which profiles to draw, and what they show."""

import numpy as np
import polars as pl

from fitproof.data.features.values import kind_of
from fitproof.data.personal import is_personal
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.features import binned_features
from fitproof.errors import InputError, suggestion
from fitproof.explanation.directions import check_directions
from fitproof.explanation.options import MOST_FEATURES, Explaining
from fitproof.explanation.probe import Probe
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
from fitproof.results.findings import Evidence
from fitproof.results.phrases import counted, number, quoted


def effects(evaluation: Evaluation, whole: Probe, ranked: list[str]) -> Evidence:
    """`ranked` lists the features by importance, if that is known."""
    options, columns = evaluation.chosen(Explaining), whole.inputs.columns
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
        return check_directions(probe, {})
    found = list(zip(grids, curves(probe, grids), strict=True))
    tables = [profile_table(probe, grid, curve) for grid, curve in found]
    tables = tables if ranked or options.profile else sorted(tables, key=_swing, reverse=True)
    evidence = Evidence(details={"profiles": pl.concat(tables)}, sentences=_strongest(tables[0]))
    pair = options.surface or [table["feature"][0] for table in tables[:2]]
    if len(pair) == 2:
        sides = (grid_of(probe.inputs[name], name in personal, SURFACE_POINTS) for name in pair)
        evidence.details["surface"] = surface(probe, *sides)
    if options.row is not None:
        order = [table["feature"][0] for table in tables]
        grids.sort(key=lambda grid: order.index(grid.name))
        evidence.details["row_profiles"] = _one_row(whole, grids, options.row)
    return evidence + check_directions(probe, {grid.name: (grid, curve) for grid, curve in found})


def check_choices(options: Explaining, probe: Probe) -> None:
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
        _find_row(probe, options.row)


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
    probe = whole.take(np.array([_find_row(whole, wanted)]))
    own = [_through(grid, probe.inputs[grid.name]) for grid in grids]
    tables = [profile_table(probe, *each) for each in zip(own, curves(probe, own), strict=True)]
    return pl.concat(tables).select(
        "feature", "value", "x", "class", "mean", own=pl.col("share") > 0
    )


def _through(grid: Grid, cell: pl.Series) -> Grid:
    cell = cell.alias("")
    values = pl.concat([grid.values.alias(""), cell]).unique(maintain_order=True)
    numbered = grid.personal and kind_of(values) == "category"  # these keep their order
    values = (
        values.sort(nulls_last=True)
        if not numbered
        else pl.concat([values.drop_nulls(), values.clear(values.null_count())])
    )
    own = np.array([values.eq_missing(cell).arg_max()])
    return Grid(values.alias(grid.name), own, grid.personal)


def _find_row(probe: Probe, wanted: object) -> int:
    dataset = probe.dataset
    if dataset.ids is not None:
        keys, advice = dataset.ids, f"Give a value of {quoted(dataset.columns['id'])}"
    else:
        places = np.arange(len(dataset)) if dataset.position is None else dataset.position
        keys = pl.Series(places + 1)
        advice = f"Count the {counted(dataset.row_counts['read'], 'row')} from 1, or add --id"
    if (found := keys.cast(pl.String).index_of(str(wanted))) is None:
        raise InputError(f"--row is {quoted(wanted)}, which is none of the rows in use. {advice}.")
    return found
