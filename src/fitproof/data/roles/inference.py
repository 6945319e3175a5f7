"""Roles that were not given, inferred from the names and values of the columns."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.roles import Roles
from fitproof.data.roles.features import looks_like_output
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.roles.naming import (
    AMBIGUOUS_TARGETS,
    AMBIGUOUS_TIMES,
    BIRTH_WORDS,
    FILLER_WORDS,
    IDS,
    PREDICTION_WORDS,
    SCORE_WORDS,
    TARGETS,
    TIMES,
    WEIGHTS,
    as_option,
    class_key,
    names_an_output,
    plain,
    shared_ends,
    shared_name,
    without_output_words,
    words,
)
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.parsing.words import is_rounded
from fitproof.io.table import Table
from fitproof.options import mention
from fitproof.results.phrases import counted, listing, quoted, some
from fitproof.stats.arrays import is_whole
from fitproof.stats.rows import Array


def likely_columns(table: Table, layout: Layout) -> list[str]:
    """The columns that inference will probably look at whole, so that they can be read together."""
    free, likely = layout.free(table.columns), list[str]()
    if "target" not in layout.roles:
        likely += [column for column in free if plain(column) in TARGETS | AMBIGUOUS_TARGETS]
    if not layout.models:
        likely += filter(names_an_output, free)
    if "time" not in layout.roles:
        likely += [c for c in free if plain(c) in TIMES] or table.may_hold_times(free)
    return likely


def infer_target(cells: Cells, layout: Layout) -> None:
    free = layout.free(cells.table.columns)
    named = [column for column in free if plain(column) in TARGETS]
    _adopt(cells, layout, "target", named or [c for c in free if plain(c) in AMBIGUOUS_TARGETS])


def infer_models(cells: Cells, layout: Layout, roles: Roles, required: bool) -> None:
    readings = _readings(cells, layout, roles)
    options = [_as_options(cells.table, reading, as_option) for reading in readings]
    if len(readings) == 1:
        layout.models = (readings[0],)
        cells.notes.append(f"Inferred {_as_options(cells.table, readings[0], mention)}.")
    elif required and readings:
        raise InputError(
            "More than one column could hold the predictions. Add "
            f"{listing(options, joiner='or')}, or several of those."
        )
    elif required:
        free = layout.free(cells.table.columns)
        raise InputError(
            "No predictions were found. Add --score for a binary model's scores, --prediction for "
            "labels or numbers, --class-scores, or --model with a saved model to run. "
            "Before there is a model, `fitproof inspect` checks the data."
            + (f" The other columns, from the last, are {some(free[::-1])}." if free else "")
        )


def infer_id(cells: Cells, layout: Layout) -> None:
    """A column named as an id whose values are all there and all different."""
    table = cells.table
    named = [c for c in layout.free(table.columns) if plain(c) in IDS or words(c)[-1:] == ["id"]]
    unique = [column for column in named if _is_unique(table.feature(column).alias(""))]
    best = [column for column in unique if plain(column) in IDS] or unique
    if len(best) == 1:
        _adopt(cells, layout, "id", best)


def infer_period(cells: Cells, layout: Layout) -> None:
    named = [column for column in layout.free(cells.table.columns) if plain(column) == "period"]
    if len(named) != 1 or cells.table.feature(named[0]).has_nulls():
        return
    if not (cells.has_fractions(named[0]) or cells.has_more_values(named[0], limits.PERIODS)):
        _adopt(cells, layout, "period", named)


def infer_time(cells: Cells, layout: Layout, needed: bool) -> None:
    """The column that is called the date, or else one that holds dates.

    Unless the time is `needed`, a faulty column is passed over and the likeliest of several taken.
    """
    table = cells.table
    shared = ("period", "id", "unit") if needed else ("period", "id")
    taken = layout.taken - {layout.roles.get(role) for role in shared}
    free = [c for c in table.columns if c not in taken and not BIRTH_WORDS & set(words(c))]
    named = [column for column in free if plain(column) in TIMES and _holds_times(table, column)]
    candidates = []
    for column in named or [c for c in table.may_hold_times(free) if table.kind(c) == "time"]:
        if table.feature(column).null_count() > len(table) / 2:
            cells.notes.append(f"{quoted(column)} is mostly empty, so it is not taken as the time.")
        elif needed or can_be_time(cells, column):
            candidates.append(column)
    if needed or len(candidates) < 2:
        _adopt(cells, layout, "time", candidates)
        return
    best, *others = sorted(candidates, key=lambda column: _time_rank(cells, column))
    _adopt(cells, layout, "time", [best])
    cells.notes.append(
        f"Dependence in time was checked along {quoted(best)}, and not along "
        f"{some(others, 'or')} ({mention('time')})."
    )


def _is_unique(keys: pl.Series) -> bool:
    if keys.dtype.is_float() and is_rounded(keys).any():
        return False
    return not keys.has_nulls() and all(k.n_unique() == len(k) for k in (keys.head(2000), keys))


def hint_at_roles(cells: Cells, layout: Layout) -> None:
    """Name the columns that could have a role which changes the result, and is never guessed."""
    table = cells.table
    for column in layout.free(table.columns):
        name = plain(column)
        if name in WEIGHTS and "weight" not in layout.roles and table.kind(column) == "number":
            cells.notes.append(
                f"Rows are not weighted. If {quoted(column)} is a sampling weight, add "
                f"{mention('weight', column)}."
            )


def can_be_time(cells: Cells, column: str) -> bool:
    """Whether every row's time can be read. If not, a note says what is amiss."""
    try:
        empty = np.isnan(_times(cells, column))
    except InputError:  # its message quotes a cell, which a note must not
        fault = "has cells that cannot be read as dates in just one way"
    else:
        if cells.drop_missing or not empty.any():
            return True
        fault = f"has {counted(int(empty.sum()), 'empty cell')}"
    cells.notes.append(
        f"{quoted(column)} {fault}, so it is not taken as the time, and intervals do not allow for "
        f"dependence along it. To see what to mend, add {mention('time', column)}."
    )
    return False


def _times(cells: Cells, column: str) -> Array:
    return cells.times(column, cells.table.zone(column), None)


def _time_rank(cells: Cells, column: str) -> tuple[bool, bool, float]:
    """Lowest for a column that varies, then for one that orders the rows, then for a short span.

    The dates of events lie closer together than those of signing up or of manufacture.
    """
    times = _times(cells, column)
    times = times[~np.isnan(times)].astype(float)
    span, steps = float(np.ptp(times)), np.diff(times)
    return span == 0, bool((steps < 0).any() and (steps > 0).any()), span


def _holds_times(table: Table, column: str) -> bool:
    """Numbers called "time" may be durations. Text called "date" is read, to say what is amiss."""
    return table.kind(column) == "time" or plain(column) not in AMBIGUOUS_TIMES


def _adopt(cells: Cells, layout: Layout, role: str, candidates: list[str]) -> None:
    if len(candidates) > 1:
        options = listing((as_option(role, column) for column in candidates), joiner="or")
        raise InputError(f"More than one column could be the {role}. Add {options}.")
    for column in candidates:
        layout.roles[role] = column
        cells.notes.append(f"Inferred {mention(role, column)}.")


def _readings(cells: Cells, layout: Layout, roles: Roles) -> list[Outputs]:
    """Every model that the columns without a role could describe."""
    table, target = cells.table, layout.roles["target"]
    free = layout.free(table.columns)
    outcomes = _outcomes(cells, target, roles)
    binary = 0 < len(outcomes) <= 2 and roles.allows_score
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
            if binary:
                scored.append(Outputs(column, score=column))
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
    for model in _class_scores(cells, layout.free(cells.table.columns), outcomes):
        layout.ignore += model.class_scores
        cells.notes.append(
            f"Left {some(model.class_scores)} out of the features: class scores "
            f"({mention('features')})."
        )


def _outcomes(cells: Cells, target: str, roles: Roles) -> tuple[str, ...]:
    """The target's values, if they could be classes."""
    if cells.table.key_columns(target) or cells.table.dtype(target).is_nested():
        return ()
    numeric = not roles.allows_classes or cells.has_fractions(target)
    many = numeric or cells.has_more_values(target, limits.CLASSES)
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
    models: dict[frozenset[str], Outputs] = {}
    for start, by_class in sets.items():
        if keys <= by_class.keys():
            matched = [column for key, column in by_class.items() if key in keys]
            wider = list(by_class.values()) if start not in ("", "*") else matched
            columns = next((c for c in (matched, wider) if _sum_to_one(cells, c)), None)
            if columns:
                name = shared_name(columns) or "model"
                both = tuple(columns)  # each column's name also names its class
                models[frozenset(columns)] = Outputs(name, class_scores=both, classes=both)
    return list(models.values())


def _sum_to_one(cells: Cells, columns: list[str]) -> bool:
    """Whether most rows look like probabilities, which indicator columns do not."""
    if any(cells.table.kind(column) != "number" for column in columns):
        return False
    head = np.column_stack([cells.numbers(column)[:1000] for column in columns])
    certain = is_whole(head.ravel()) and not SCORE_WORDS & set(words(columns[0]))
    return not certain and bool((np.abs(head.sum(1) - 1) < 0.03).mean() > 0.5)


def _stem(column: str) -> str:
    """What tells one model's columns from another's: "old" of "score_old" and "old_pred"."""
    common = SCORE_WORDS | PREDICTION_WORDS | FILLER_WORDS
    return "_".join(word for word in plain(column).split("_") if word not in common)


def _as_options(table: Table, model: Outputs, spell: Callable[[str, str], str]) -> str:
    given = {"score": model.score, "class_scores": ",".join(model.class_scores)}
    pattern = shared_ends(model.class_scores)[0] + "*"
    if len(model.class_scores) > 3 and set(table.matching(pattern)) == set(model.class_scores):
        given["class_scores"] = pattern
    given["prediction"] = model.prediction
    return " ".join(spell(role, column) for role, column in given.items() if column)
