"""Outcomes and baselines from a second file, matched by id. A join never multiplies rows."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from fitproof.data.cells import Cells, recode
from fitproof.data.labels import coder
from fitproof.data.roles import Roles, inference
from fitproof.data.roles.binding import key_name, names_in
from fitproof.data.roles.features import looks_like_output
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.task import claimant
from fitproof.errors import InputError
from fitproof.io.parsing.words import spelled
from fitproof.io.table import Table, read_table
from fitproof.options import Given, Source, mention, option
from fitproof.results.notes import Note
from fitproof.results.phrases import counted, quoted, some
from fitproof.stats.rows import Array

# These may be columns of --labels.
_BORROWED = ("by", "protected", "weight", "count", "unit", "time", "period")


@dataclass(frozen=True, kw_only=True)
class Labelling(Roles):
    """Column roles"""

    labels: Given[Source] = option(
        "the outcomes, in a second file joined on --id; a column of DATA with the target's name "
        "is then the prediction",
        metavar="FILE",
    )


@dataclass(frozen=True, eq=False)
class Match:
    """How some ids met the rows of another table."""

    rows: Array  # for each id, the other table's row, or -1
    unused: int  # the other table's rows that no id asked for

    @property
    def unmatched(self) -> Array:
        return self.rows < 0

    def gather(self, values: pl.Series) -> pl.Series:
        """A column of the other table in the order of the ids, null where there is no match."""
        return values.gather(pl.Series(self.rows).replace(-1, None))


def match(ids: pl.Series, name: str, other: Table, column: str) -> Match:
    """Find each of `ids`, from the data called `name`, in `column` of `other`."""
    theirs = other.keys(other.find(column, f"--id, in {other.name}"))
    advice = "Give an --id that is unique in both."
    return match_keys(ids.to_frame(column), name, theirs.to_frame(column), other, advice)


def match_keys(
    ours: pl.DataFrame, name: str, theirs: pl.DataFrame, other: Table, advice: str
) -> Match:
    """Join on the frames' columns. A key with an empty cell matches nothing.

    A key is refused if it repeats in `other`, or repeats in our data and has a match.
    """
    title, key = " with ".join(map(quoted, ours.columns)), [f"key {at}" for at in range(ours.width)]
    ours, theirs = (
        frame.rename(dict(zip(frame.columns, key, strict=True))).with_row_index("row")
        for frame in (ours, theirs)
    )
    shared = ours.join(theirs, on=key, how="semi", maintain_order="left")
    for keys, holder in ((theirs.drop_nulls(), other.name), (shared, name)):
        if (repeated := keys.filter(keys.select(key).is_duplicated())).height:
            raise InputError(
                f"Column {title} of {holder} has {counted(repeated.n_unique(key), 'repeated id')}, "
                f"such as {quoted(repeated[key[0]][0])}, so a join would multiply rows "
                f"({len(shared):,} rows of {name} have a match, and {len(ours) - len(shared):,} "
                f"have none). {advice}"
            )
    joined = ours.join(theirs, on=key, how="left", maintain_order="left")["row_right"]
    rows = joined.cast(pl.Int64).fill_null(-1).to_numpy()
    return Match(rows, len(theirs) - len(shared))


def check_unmatched(cells: Cells, joined: Match, other: Table, key: str) -> None:
    """Refuse rows that only one side has, unless --drop-missing allows them."""
    unmatched = cells.of(joined.unmatched)
    matched = int((~joined.unmatched).sum())
    if not matched or ((unmatched.any() or joined.unused) and not cells.drop_missing):
        first = f" (first at {cells.where(unmatched)})" if unmatched.any() else ""
        advice = "Pass --drop-missing to use the rows that match" if matched else "Check --id"
        raise InputError(
            f"Joining on {quoted(key)} matched {counted(matched, 'row')}, leaving "
            f"{unmatched.sum():,} only in {cells.table.name}{first} and {joined.unused:,} only in "
            f"{other.name}. {advice}."
        )


def join_baseline(
    cells: Cells, layout: Layout, source: Source, roles: Roles, extra: list[str]
) -> Outputs:
    """Add another file's predictions to the table, row by row, and any of the `extra` columns."""
    other, key = read_table(source, roles), layout.roles.get("id")
    if key is None:
        raise InputError("--baseline is another data set. Add --id, the column to join it on.")
    joined = match(cells.table.keys(key), cells.table.name, other, key)
    check_unmatched(cells, joined, other, key)
    unmatched = cells.of(joined.unmatched)
    cells.leave_out(unmatched, "unmatched", f"whose {quoted(key)} is not in {other.name}")
    if joined.unused:
        sentence = f"No row matches {counted(joined.unused, 'row')} of {other.name}."
        cells.notes.append(Note(sentence, "unused", rows=joined.unused))
    if target := layout.roles.get("target"):
        _check_outcomes(cells, joined, other, target)
    name = Path(source).name.partition(".")[0] if isinstance(source, str | os.PathLike) else ""
    theirs = _outputs_in(other, layout)
    suffix = f" in {name or 'baseline'}"
    columns = [*theirs.columns, *filter(other.has, extra)]
    added = {column + suffix: joined.gather(other.feature(column)) for column in columns}
    layout.ignore += tuple(column + suffix for column in filter(other.has, extra))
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


def _check_outcomes(cells: Cells, joined: Match, other: Table, target: str) -> None:
    """Outcomes that differ between the files mean that their ids are not the same rows."""
    if not other.has(target) or cells.table.dtype(target).is_nested():
        return
    column, rows = other.find(target, "--target"), cells.of(joined.rows)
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


def labelled_table(source: Source, options: Labelling) -> Table:
    """The data, with the outcomes of any --labels. Its `roles` name the columns of the join."""
    table = read_table(source, options)
    if not table.roles and (kind := claimant(table, options)):
        table = kind.join(table, options)
    if options.labels is None or table.roles:
        return table
    labels = read_table(options.labels, options)
    key = _key(table, labels, options)
    target = outcome_column(table, labels, key, options)
    labels.inspect(target)
    joined = match(table.keys(key), table.name, labels, key)
    check_unmatched(Cells(table, options.drop_missing), joined, labels, key)

    named = (name for role in _BORROWED for name in names_in(getattr(options, role, None)))
    borrowed = [labels.find(n, "--labels") for n in named if labels.has(n) and not table.has(n)]
    parts = labels.key_columns(target)
    if shared := list(filter(table.has, parts)):
        raise InputError(
            f"{table.name} and --labels both have {some(shared)}. Rename those of one."
        )
    names = (*borrowed, *(parts or [target]))
    columns = {name: joined.gather(labels.feature(name)) for name in names}
    roles = {"id": key, "target": target}
    if table.has(target):
        roles["target"] = spelling = table.find(target, "--target")
        roles["prediction"] = f"predicted {spelling}"
        columns |= {spelling: columns.pop(target), roles["prediction"]: table.feature(spelling)}
    table = table.with_columns(columns)
    table.roles = roles
    said = f"The outcome is {quoted(target)} of {labels.name}, joined on {quoted(key)}."
    if joined.unused or joined.unmatched.any():
        said += (
            f" There is no label for {counted(int(joined.unmatched.sum()), 'row')}, and no row for "
            f"{counted(joined.unused, 'label')}."
        )
    table.notes += [*labels.notes, said]
    return table


def adopt_join(cells: Cells, layout: Layout, roles: Roles, predicts: bool) -> None:
    """Give the columns of a join their roles. `predicts` is whether the data holds the model's."""
    table = cells.table
    target, predicted = table.roles["target"], table.roles.get("prediction")
    layout.roles |= {role: table.roles[role] for role in ("id", "target") if role in table.roles}
    if predicted is None:
        return
    if predicts and not layout.models:
        layout.models = (_submitted(cells, layout, roles, predicted),)

    def renamed(column: str | None) -> str | None:
        return predicted if column == target else column

    layout.models, layout.baselines = (
        tuple(replace(m, prediction=renamed(m.prediction), score=renamed(m.score)) for m in models)
        for models in (layout.models, layout.baselines)
    )
    if predicted not in layout.outputs:
        layout.ignore += (predicted,)
        cells.notes.append(
            f"{quoted(target)} of {table.name} gave way to that of {mention('labels')}."
        )


def _submitted(cells: Cells, layout: Layout, roles: Roles, predicted: str) -> Outputs:
    """The data's column with the target's name, as scores or as predictions."""
    table, target = cells.table, layout.roles["target"]
    others = [
        c for c in layout.free(table.columns) if c != predicted and looks_like_output(table, c)
    ]
    both = [table.feature(column) for column in (predicted, target)]
    nested = any(values.dtype.is_nested() for values in both)
    submitted, outcomes = (pl.Series(map(str, v.to_list())) if nested else spelled(v) for v in both)
    if others and not (submitted != outcomes).any():
        raise InputError(
            f"{quoted(target)} is the same in {table.name} as in --labels, so it is hardly a "
            f"prediction. Name {some(others, 'or')} with --score or --prediction."
        )
    binary = roles.allows_score and not nested and not cells.has_more_values(target, 2)
    role = "prediction"
    if binary and holds_scores(cells, predicted, cells.labels(target).labels):
        role = "score"
    cells.notes.append(f"{quoted(target)} of {table.name} is the {role}.")
    return Outputs(predicted, score=predicted) if role == "score" else Outputs(predicted, predicted)


def _key(table: Table, labels: Table, options: Roles) -> str:
    if options.id is not None:
        if (name := key_name(options.id)) is None:
            raise InputError("With --labels, --id is the name of a column that both files have.")
        return table.find(name, "--id")
    layout = Layout(ignore=tuple(column for column in labels.columns if not table.has(column)))
    inference.infer_id(Cells(labels), layout)
    if "id" not in layout.roles:
        raise InputError(
            f"--labels are joined on a key that is unique in {labels.name}. Add --id with its "
            "column, or several as in shop,day."
        )
    return table.find(layout.roles["id"], "--id")


def outcome_column(table: Table, labels: Table, key: str, options: Roles) -> str:
    """The column that is named, or called like an outcome, or the only one that it could be."""
    if isinstance(options.target, str):
        return labels.find(",".join(labels.matching(options.target)), f"--target, in {labels.name}")
    if options.target is not None:
        raise InputError("--target holds the outcomes, and so does --labels. Give one of them.")
    keys = labels.key_columns(key) or [labels.find(key, f"--id, in {labels.name}")]
    inference.infer_target(Cells(labels), layout := Layout(ignore=tuple(keys)))
    if "target" in layout.roles:
        return layout.roles["target"]
    free = layout.free(labels.columns)
    likely = free if len(free) == 1 else list(filter(table.has, free))
    if len(likely) != 1:
        raise InputError(
            f"Which column of {labels.name} is the outcome? Add --target. The columns are "
            f"{some(labels.columns)}."
        )
    return likely[0]
