"""Which columns hold a model's predictions, where the user has not said."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from fitproof.data.cells import Cells
from fitproof.data.roles import Roles
from fitproof.data.roles.features import looks_like_output
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.roles.naming import (
    PREDICTION_WORDS,
    SCORE_WORDS,
    as_option,
    class_key,
    plain,
    shared_ends,
    shared_name,
    without_output_words,
    words,
)
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.table import Table
from fitproof.results.phrases import listing, some
from fitproof.stats.arrays import is_whole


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
        free = layout.free(cells.table.columns)
        raise InputError(
            "No predictions were found. Add --score for a binary model's scores, --prediction for "
            "labels or numbers, --class-scores, or --model with a saved model to run."
            + (f" The other columns, from the last, are {some(free[::-1])}." if free else "")
        )


def _readings(cells: Cells, layout: Layout, roles: Roles) -> list[Outputs]:
    """Every model that the columns without a role could describe."""
    table, target = cells.table, layout.roles["target"]
    free = layout.free(table.columns)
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
    for model in _class_scores(cells, layout.free(cells.table.columns), outcomes):
        layout.ignore += model.class_scores
        cells.notes.append(
            f"Left {some(model.class_scores)} out of the features: class scores (--features)."
        )


def _outcomes(cells: Cells, target: str, roles: Roles) -> tuple[str, ...]:
    """The target's values, if they could be classes."""
    numeric = roles.task == "regression" or cells.has_fractions(target)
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


def _as_options(table: Table, model: Outputs) -> str:
    given = {"score": model.score, "class_scores": ",".join(model.class_scores)}
    pattern = shared_ends(model.class_scores)[0] + "*"
    if len(model.class_scores) > 3 and set(table.matching(pattern)) == set(model.class_scores):
        given["class_scores"] = pattern
    given["prediction"] = model.prediction
    return " ".join(as_option(role, column) for role, column in given.items() if column)
