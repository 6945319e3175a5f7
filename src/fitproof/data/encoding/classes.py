"""The classes and their order, fixed once for a run."""

from collections.abc import Sequence

from fitproof.data.cells import Cells
from fitproof.data.encoding.positive import binary_task
from fitproof.data.labels import coder, distinct, refuse_strangers
from fitproof.data.roles import Roles
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.roles.values import is_matrix
from fitproof.data.task import Task, task_named
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.parsing.labels import in_natural_order
from fitproof.results.phrases import quoted, some


def fix_classes(cells: Cells, layout: Layout, roles: Roles) -> Task:
    """The task of a classifier, from the options and the labels of the rows in use."""
    target, outputs = layout.roles["target"], layout.models + layout.baselines
    classes = distinct(map(str, roles.classes)) or _found(cells, target, outputs)
    if roles.classes and len(classes) < max(2, len(roles.classes)):
        raise InputError(f"--classes is {some(classes)}. List two or more classes, each once.")
    _check_count(len(classes), "The data")
    # A sorted list that names a matrix's columns is an estimator's `classes_`, not a ranking.
    is_sorted = classes in (sorted(classes), in_natural_order(classes))
    ordered = bool(roles.classes) and not (is_matrix(roles.class_scores) and is_sorted)
    if len(classes) <= 2 and roles.task != "multiclass":
        return binary_task(cells, classes, outputs, roles.positive, ordered, target)
    _check_multiclass(cells, classes, target, outputs, roles)
    code = coder(cells.labels(target).labels)
    if 0 < len(unseen := [name for name in classes if code(name) < 0]) < len(classes):
        cells.notes.append(f"{quoted(target)} never holds the class {some(unseen, 'or')}.")
    if not roles.task:
        numeric = cells.table.kind(target) == "number" and not any(m.scores for m in outputs)
        hint = "; if its numbers are quantities, add --task regression" * numeric
        cells.notes.append(f"The task is multiclass, with {len(classes):,} classes{hint}.")
    return task_named("multiclass")(tuple(classes), ordered)


def _check_multiclass(
    cells: Cells, classes: list[str], target: str, outputs: Sequence[Outputs], roles: Roles
) -> None:
    """One stray label must not turn a binary task into another."""
    if len(classes) < 2:
        raise InputError(f"The only class is {some(classes)}. List them all in --classes.")
    outcomes = _labels(cells, target)
    if len(outcomes) == 2 and not (roles.classes or any(model.classes for model in outputs)):
        for model in outputs if roles.task != "multiclass" else ():
            refuse_strangers(cells, model.prediction, outcomes, "--task multiclass")
    binary_only = {
        "--score": any(model.score for model in outputs),
        "--task binary": roles.task == "binary",
        "--positive": roles.positive is not None,
        "--threshold": roles.threshold is not None,
    }
    for option in filter(binary_only.get, binary_only):
        raise InputError(
            f"{option} is for two classes, but this task is multiclass, with {some(classes)}. "
            "Correct the labels, or give --class-scores for many classes or --prediction alone "
            "for labels or numbers."
        )


def check_scored(model: Outputs, classes: Sequence[str]) -> None:
    """Check that a model's class scores leave out none of the classes."""
    code = coder(model.classes)
    if absent := [name for name in classes if code(name) < 0]:
        raise InputError(
            f"{quoted(model.name)} has scores for {some(model.classes)}, but none for "
            f"{some(absent)}. Give one column named for each class; in Python, classes= names the "
            "columns of an array."
        )


def _found(cells: Cells, target: str, outputs: Sequence[Outputs]) -> list[str]:
    """The labels of the target, and any others that a model predicts or scores."""
    classes = _labels(cells, target)
    for model in outputs:
        if model.classes:
            check_scored(model, cells.labels(target).labels)
            classes += _new(model.classes, classes)
        if (column := model.prediction) is None:
            continue
        fractions = cells.has_fractions(column) and not cells.has_fractions(target)
        predicted = [] if fractions else _labels(cells, column)
        new = _new(predicted, classes)
        if fractions or (len(new) == len(predicted) and len(classes) > 1):
            raise InputError(
                f"{quoted(column)} holds {some(predicted) or 'fractions'}, but the classes of "
                f"{quoted(target)} are {some(classes)}. Spell the labels alike, or pass scores as "
                "--score."
            )
        classes += new
    return in_natural_order(classes)


def _new(labels: Sequence[str], classes: Sequence[str]) -> list[str]:
    code = coder(classes)
    return [label for label in distinct(labels) if code(label) < 0]


def _labels(cells: Cells, column: str) -> list[str]:
    labels = cells.labels(column).labels
    _check_count(len(labels), f"Column {quoted(column)}")
    return distinct(labels)


def _check_count(classes: int, holder: str) -> None:
    if classes > limits.CLASSES:
        raise InputError(
            f"{holder} has {classes:,} different labels; the limit is {limits.CLASSES:,} classes. "
            "Scores go in --score, and predicted numbers in --prediction with --task regression."
        )
