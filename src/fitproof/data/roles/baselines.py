"""The user's baselines: joined from other files, and read in the candidate's role."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from fitproof.data.cells import Cells, recode
from fitproof.data.joins import Match, check_unmatched, match
from fitproof.data.labels import coder
from fitproof.data.roles import Roles
from fitproof.data.roles.binding import as_table
from fitproof.data.roles.features import looks_like_output
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.errors import InputError
from fitproof.io.table import Table
from fitproof.options import Source
from fitproof.results.phrases import counted, quoted, some


def join_baseline(cells: Cells, layout: Layout, source: Source, roles: Roles) -> Outputs:
    """Add another file's predictions to the table, row by row."""
    other, key = as_table(source, roles), layout.roles.get("id")
    if key is None:
        raise InputError("--baseline is another data set. Add --id, the column to join it on.")
    found = match(cells.table.keys(key), cells.table.name, other, key)
    check_unmatched(cells, found, other, key)
    unmatched = cells.of(found.unmatched)
    cells.leave_out(unmatched, "unmatched", f"whose {quoted(key)} is not in {other.name}")
    if found.unused:
        cells.notes.append(f"No row matches {counted(found.unused, 'row')} of {other.name}.")
    _check_outcomes(cells, found, other, layout.roles["target"])
    name = Path(source).name.partition(".")[0] if isinstance(source, str | os.PathLike) else ""
    theirs = _outputs_in(other, layout)
    suffix = f" in {name or 'baseline'}"
    added = {column + suffix: found.gather(other.feature(column)) for column in theirs.columns}
    cells.table = cells.table.with_columns(added)
    cells.notes += other.notes
    cells.notes.append(
        f"The baseline is {some(theirs.columns)} of {other.name}, joined on {quoted(key)}."
    )
    return Outputs(
        name or "baseline",
        theirs.prediction and theirs.prediction + suffix,
        theirs.score and theirs.score + suffix,
        tuple(column + suffix for column in theirs.class_scores),
        theirs.class_scores,
    )


def in_role(cells: Cells, baseline: Outputs, layout: Layout) -> Outputs:
    """A classifier's baseline as scores, if the candidate gives those and it holds no labels."""
    column = baseline.prediction
    scored = not layout.models or any(model.scores for model in layout.models)
    if column is None or baseline.scores or not scored:
        return baseline
    outcomes = cells.labels(layout.roles["target"]).labels
    if len(outcomes) > 2 or not holds_scores(cells, column, outcomes):
        cells.notes.append(f"The baseline {quoted(baseline.name)} is read as predicted labels.")
        return baseline
    return replace(baseline, prediction=None, score=column)


def holds_scores(cells: Cells, column: str, outcomes: tuple[str, ...]) -> bool:
    if cells.table.kind(column) != "number":
        return cells.has_stray_words(column)
    if cells.has_fractions(column) or cells.has_more_values(column, 2):
        return True
    code = coder(outcomes)
    return sum(code(label) < 0 for label in cells.labels(column).labels) + len(outcomes) > 2


def _check_outcomes(cells: Cells, found: Match, other: Table, target: str) -> None:
    """Outcomes that differ between the files mean that their ids are not the same rows."""
    if not other.has(target):
        return
    column, rows = other.find(target, "--target"), cells.of(found.rows)
    if cells.table.kind(target) == other.kind(column) == "number":
        ours, theirs = cells.numbers(target), other.numbers(column)[rows]
        differ = ~np.isclose(ours, theirs, rtol=1e-3, atol=0.005) & ~np.isnan(ours + theirs)
    else:
        mine, yours = cells.labels(target), other.categories(column)
        code = coder(mine.labels)
        ours = recode(mine.codes, list(map(code, mine.labels)))
        theirs = recode(yours.codes[rows], list(map(code, yours.labels)))
        differ = (ours != theirs) & (ours >= 0) & (theirs >= 0)
    if differ.any():
        raise InputError(
            f"{quoted(target)} differs between {cells.table.name} and {other.name} in "
            f"{counted(int(differ.sum()), 'joined row')} (first at {cells.where(differ)}). Check "
            f"that --id names the same rows in both, or remove that column from {other.name}."
        )


def _outputs_in(other: Table, layout: Layout) -> Outputs:
    """The candidate's columns in the other table, or else its one column of predictions."""

    def there(column: str | None) -> str | None:
        return other.find(column, "--baseline") if column and other.has(column) else None

    for model in layout.models:
        if model.scores and all(map(other.has, model.scores)):
            per_class = tuple(filter(None, map(there, model.class_scores)))
            return Outputs("", there(model.prediction), there(model.score), per_class)
        if there(model.prediction):
            return Outputs("", there(model.prediction))
    taken = set(map(there, [*layout.roles.values(), *layout.by]))
    taken.update(other.key_columns(layout.roles["id"]))
    free = [column for column in other.columns if column not in taken]
    likely = free if len(free) == 1 else [c for c in free if looks_like_output(other, c)]
    if len(likely) == 1:
        return Outputs("", likely[0])
    wanted = some(layout.models[0].columns) if layout.models else '"prediction"'
    raise InputError(
        f"It is not clear which column of {other.name} is the baseline"
        f"{': ' + some(likely or free, 'or') if free else ''}. Name it {wanted}, or keep it alone "
        "beside the id."
    )
