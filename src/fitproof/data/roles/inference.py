"""Roles that were not given, inferred where only one reading makes sense."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.cells import FEW_VALUES, Cells
from fitproof.data.encoding.classes import MOST_CLASSES
from fitproof.data.encoding.periods import MOST_PERIODS
from fitproof.data.parsing.words import is_rounded
from fitproof.data.roles import Roles
from fitproof.data.roles.features import looks_like_output
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.roles.naming import (
    IDS,
    PREDICTION_WORDS,
    SCORE_WORDS,
    TARGETS,
    TIMES,
    UNITS,
    WEIGHTS,
    class_key,
    plain,
    shared_ends,
    shared_name,
    without_output_words,
    words,
)
from fitproof.data.table import Table
from fitproof.errors import InputError
from fitproof.options import flag
from fitproof.results.phrases import listing, quoted, some
from fitproof.stats.arrays import is_whole

_GLANCE = 50_000


def infer_target(cells: Cells, layout: Layout) -> None:
    free = _free(cells.table, layout)
    found = [column for column in free if plain(column) in TARGETS]
    _adopt(cells, layout, "target", found or [c for c in free if plain(c) in ("y", "class")])


def infer_id(cells: Cells, layout: Layout) -> None:
    """A column named as an id whose values are all there and all different."""
    table = cells.table
    named = [c for c in _free(table, layout) if plain(c) in IDS or words(c)[-1:] == ["id"]]
    unique = [column for column in named if _is_unique(table.feature(column).alias(""))]
    found = [column for column in unique if plain(column) in IDS] or unique
    if len(found) == 1:
        _adopt(cells, layout, "id", found)


def _is_unique(keys: pl.Series) -> bool:
    if keys.dtype.is_float() and is_rounded(keys).any():
        return False
    return not keys.has_nulls() and all(k.n_unique() == len(k) for k in (keys.head(2000), keys))


def hint_at_roles(cells: Cells, layout: Layout) -> None:
    """Name the columns that could have a role which changes the result, and is never guessed."""
    table = cells.table
    for column in _free(table, layout):
        name = plain(column)
        if name in WEIGHTS and "weight" not in layout.roles and table.kind(column) == "number":
            cells.notes.append(
                f"Rows are not weighted. If {quoted(column)} is a sampling weight, add "
                f"{_option('weight', column)}."
            )
        elif UNITS.fullmatch(name) and "unit" not in layout.roles:
            keys = table.feature(column).alias("").head(_GLANCE).drop_nulls()
            if FEW_VALUES < keys.n_unique() < len(keys):
                cells.notes.append(
                    f"{quoted(column)} repeats. If rows that share it are related, add "
                    f"{_option('unit', column)}: the intervals may be too narrow without it."
                )


def infer_period(cells: Cells, layout: Layout) -> None:
    found = [column for column in _free(cells.table, layout) if plain(column) == "period"]
    if len(found) != 1 or cells.table.feature(found[0]).has_nulls():
        return
    if not (cells.has_fractions(found[0]) or cells.has_more_values(found[0], MOST_PERIODS)):
        _adopt(cells, layout, "period", found)


def infer_time(cells: Cells, layout: Layout, needed: bool) -> None:
    """The lone column of dates, or among several the one that is plainly called the date."""
    table = cells.table
    shared = ("period", "id", "unit") if needed else ("period", "id")
    taken = layout.taken - {layout.roles.get(role) for role in shared}
    free = [column for column in table.columns if column not in taken]
    free = [column for column in free if not {"birth", "dob", "born"} & set(words(column))]
    found = [column for column in free if plain(column) in TIMES and _holds_times(table, column)]
    found = found or table.holding_times(free)
    for column in list(found):
        if table.feature(column).null_count() > len(table) / 2:
            found.remove(column)
            cells.notes.append(f"{quoted(column)} is mostly empty, so it is not taken as --time.")
    _adopt(cells, layout, "time", found)


def _holds_times(table: Table, column: str) -> bool:
    """Numbers called "time" may be durations. Text called "date" is read, to say what is amiss."""
    return table.kind(column) == "time" or plain(column) not in ("time", "ds", "ts")


def infer_models(cells: Cells, layout: Layout, roles: Roles, required: bool) -> None:
    readings = _readings(cells, layout, roles)
    options = [_as_options(cells.table, reading) for reading in readings]
    if len(readings) == 1:
        layout.models = (readings[0],)
        cells.notes.append(f"Inferred {options[0]}.")
    elif required and readings:
        raise InputError(
            "More than one column could hold the predictions. Add "
            f"{listing(options, joiner='or')}, or several of those."
        )
    elif required:
        free = _free(cells.table, layout)
        raise InputError(
            "No predictions were found. Add --score for a binary model's scores, --prediction for "
            "labels or numbers, or --class-scores."
            + (f" The other columns, from the last, are {some(free[::-1])}." if free else "")
        )


def _readings(cells: Cells, layout: Layout, roles: Roles) -> list[Outputs]:
    """Every model that the columns without a role could describe."""
    table, target = cells.table, layout.roles["target"]
    free = _free(table, layout)
    outcomes = _outcomes(cells, target, roles)
    binary = 0 < len(outcomes) <= 2 and roles.task != "multiclass"
    scored = _class_scores(cells, free, outcomes)
    free = [column for column in free if not any(column in model.scores for model in scored)]
    subjects = {class_key(target), "model", *map(class_key, outcomes[:2])}  # as in fraud_score
    labelled = []
    for column in free:
        says_score = bool(SCORE_WORDS & set(words(column)))
        named = says_score and class_key(without_output_words(column)) in subjects
        if not (named or looks_like_output(table, column)):
            continue
        if says_score:
            scored += [Outputs(column, score=column)] * binary
        elif binary and cells.has_fractions(column) and cells.is_within_0_and_1(column):
            scored.append(Outputs(column, score=column))
        else:
            labelled.append(Outputs(column, column))
    if roles.threshold is not None and scored:
        return scored
    if len(scored) == len(labelled) == 1 and _stem(labelled[0].name) in ("", _stem(scored[0].name)):
        return [replace(scored[0], prediction=labelled[0].name)]
    return scored + labelled


def set_class_scores_aside(cells: Cells, layout: Layout, roles: Roles) -> None:
    """Another model's probabilities for each class are no features."""
    outcomes = _outcomes(cells, layout.roles["target"], roles)
    for model in _class_scores(cells, _free(cells.table, layout), outcomes):
        layout.ignore += model.class_scores
        cells.notes.append(
            f"Left {some(model.class_scores)} out of the features: class scores (--features)."
        )


def _outcomes(cells: Cells, target: str, roles: Roles) -> tuple[str, ...]:
    """The target's values, if they could be classes."""
    numeric = roles.task == "regression" or cells.has_fractions(target)
    many = numeric or cells.has_more_values(target, MOST_CLASSES)
    return () if many else cells.labels(target).labels


def _class_scores(cells: Cells, free: list[str], outcomes: tuple[str, ...]) -> list[Outputs]:
    """Sets of columns that differ only in the class that each is named for."""
    if not 2 <= len(outcomes) <= len(free):
        return []
    keys = set(map(class_key, outcomes))
    sets: dict[str, dict[str, str]] = defaultdict(dict)  # by what comes before the class
    for column in free:
        for at in [0, *(at + 1 for at, mark in enumerate(column) if mark in " _.:")]:
            sets[column[:at]][class_key(column[at:])] = column
        sets["*"][class_key(without_output_words(column))] = column
    found: dict[frozenset[str], Outputs] = {}
    for start, by_class in sets.items():
        if keys <= by_class.keys():
            matched = [column for key, column in by_class.items() if key in keys]
            wider = list(by_class.values()) if start not in ("", "*") else matched
            columns = next((c for c in (matched, wider) if _sum_to_one(cells, c)), None)
            if columns:
                name = shared_name(columns) or "model"
                both = tuple(columns)  # each column's name also names its class
                found[frozenset(columns)] = Outputs(name, class_scores=both, classes=both)
    return list(found.values())


def _sum_to_one(cells: Cells, columns: list[str]) -> bool:
    """Whether most rows look like probabilities, which indicator columns do not."""
    if any(cells.table.kind(column) != "number" for column in columns):
        return False
    head = np.column_stack([cells.numbers(column)[:1000] for column in columns])
    certain = is_whole(head.ravel()) and not SCORE_WORDS & set(words(columns[0]))
    return not certain and bool((np.abs(head.sum(1) - 1) < 0.03).mean() > 0.5)


def _stem(column: str) -> str:
    """What tells one model's columns from another's: "old" of "score_old" and "old_pred"."""
    common = SCORE_WORDS | PREDICTION_WORDS | {"y", "label", "class", "model"}
    return "_".join(word for word in plain(column).split("_") if word not in common)


def _free(table: Table, layout: Layout) -> list[str]:
    taken = {*layout.taken, *layout.features, *layout.by}
    return [column for column in table.columns if column not in taken]


def _adopt(cells: Cells, layout: Layout, role: str, candidates: list[str]) -> None:
    if len(candidates) > 1:
        options = listing((_option(role, column) for column in candidates), joiner="or")
        neither = ", or --ignore them" if role == "time" else ""
        raise InputError(f"More than one column could be the {role}. Add {options}{neither}.")
    for column in candidates:
        layout.roles[role] = column
        cells.notes.append(f"Inferred {_option(role, column)}.")


def _as_options(table: Table, model: Outputs) -> str:
    given = {"score": model.score, "class_scores": ",".join(model.class_scores)}
    pattern = shared_ends(model.class_scores)[0] + "*"
    if len(model.class_scores) > 3 and set(table.matching(pattern)) == set(model.class_scores):
        given["class_scores"] = pattern
    given["prediction"] = model.prediction
    return " ".join(_option(role, column) for role, column in given.items() if column)


def _option(role: str, column: str) -> str:
    is_one_word = column.replace(",", "_").replace(".", "_").isidentifier()
    return f"{flag(role)} {column}" if is_one_word else f'{flag(role)} "{column}"'
