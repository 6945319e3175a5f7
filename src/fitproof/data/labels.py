"""Labels as class codes, however they are spelt."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from fitproof.data.cells import Cells, recode
from fitproof.data.roles.naming import AMBIGUOUS_TARGETS, TARGETS, plain
from fitproof.data.task import Task
from fitproof.errors import CellError
from fitproof.io.table import label_key
from fitproof.results.phrases import quoted, some
from fitproof.stats.rows import Array

# Conventional labels, negative first. `label_key` already reads false and true as 0 and 1.
_ANSWERS = [("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"), ("f", "t")]
PAIRS = [*_ANSWERS, ("negative", "positive"), ("neg", "pos")]
SIDES = {label: side for pair in PAIRS for side, label in enumerate(pair)}


def coder(classes: Sequence[str]) -> Callable[[object], int]:
    """A function from a label, however it is spelt, to its position in `classes`, or -1."""
    codes = {label_key(name): code for code, name in enumerate(classes)}
    if len(codes) == 2 and {SIDES.get(key) for key in codes} == {0, 1}:  # "yes" is then 1, too
        by_side = {SIDES[key]: code for key, code in codes.items()}
        synonyms = ("0", "1", "no", "yes")
        codes |= {key: by_side[SIDES[key]] for key in synonyms}
    return lambda label: codes.get(label_key(label), -1)


def class_names(classes: Sequence[str], column: str) -> tuple[str, ...]:
    """The classes as sentences call them: 1 and 0 in a column "late" are "late" and "not late"."""
    keys = list(map(label_key, classes))
    if tuple(sorted(keys)) not in _ANSWERS:
        return tuple(classes)
    if plain(column) in TARGETS | AMBIGUOUS_TARGETS:
        return tuple(f"{column} = {label}" for label in classes)
    event = column.removeprefix("is_")
    return tuple(event if SIDES[key] else f"not {event}" for key in keys)


def encode(cells: Cells, column: str, task: Task) -> Array:
    """A column of labels as the task's class codes, with -1 for an empty cell."""
    refuse_strangers(cells, column, task.classes, "--classes")
    groups = cells.labels(column)
    return recode(groups.codes, list(map(coder(task.classes), groups.labels)))


def strangers(cells: Cells, column: str, classes: Sequence[str]) -> Array | None:
    """Which rows hold a label that is none of the classes, if any do."""
    groups, code = cells.labels(column), coder(classes)
    unknown = [code(label) < 0 for label in groups.labels]
    return np.array([*unknown, False])[groups.codes] if any(unknown) else None


def refuse_strangers(cells: Cells, column: str | None, classes: Sequence[str], option: str) -> None:
    if column is not None and (wrong := strangers(cells, column, classes)) is not None:
        groups = cells.labels(column)
        raise CellError(
            f"Column {quoted(column)} holds {quoted(groups.labels[groups.codes[wrong.argmax()]])} "
            f"at {cells.where(wrong)}, but the classes are {some(list(classes))}. Correct the "
            f"label or, if it is a class too, say so with {option}."
        )


def distinct(labels: Iterable[str]) -> list[str]:
    """The first spelling of each label."""
    spellings: dict[str, str] = {}
    for label in labels:
        spellings.setdefault(label_key(label), label)
    return list(spellings.values())


def amounts(cells: Cells, column: str) -> Array:
    """A column's numbers, with 1 for yes and 0 for no."""
    typed = cells.table.dtype(column).is_numeric()
    if not typed and cells.table.kind(column) == "text" and not cells.has_more_values(column, 10):
        answers = cells.labels(column)
        sides = [SIDES.get(label_key(label), -1) for label in answers.labels]
        if min(sides, default=-1) >= 0:
            return np.where(answers.codes < 0, np.nan, recode(answers.codes, sides))
    return cells.numbers(column)
