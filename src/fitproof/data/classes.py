"""The classes, their order and the positive one, fixed once for a run."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from fitproof.data.binding import is_matrix
from fitproof.data.cells import Cells, recode, some
from fitproof.data.layout import Layout, Outputs
from fitproof.data.naming import class_key, natural, without_output_words
from fitproof.data.roles import Roles
from fitproof.data.table import label_key
from fitproof.errors import InputError
from fitproof.results.phrases import counted, quoted
from fitproof.stats.rows import Array, Task

MOST_CLASSES = 2_000

_PAIRS = [("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"), ("f", "t")]
_PAIRS += [("negative", "positive"), ("neg", "pos")]
_SIDES = {label: side for pair in _PAIRS for side, label in enumerate(pair)}


def fix_classes(cells: Cells, layout: Layout, roles: Roles) -> Task:
    target = layout.roles["target"]
    outputs = layout.models + layout.baselines
    scored = next((model.score for model in outputs if model.score), None)
    outcomes = _labels(cells, target)
    classes = _distinct(map(str, roles.classes)) or _found(cells, target, outcomes, outputs)
    if roles.classes and len(classes) < max(2, len(roles.classes)):
        raise InputError(f"--classes is {some(classes)}. List two or more classes, each once.")
    _check_count(len(classes), "The data")
    # A sorted list that names a matrix's columns is an estimator's `classes_`, not a ranking.
    lookup = is_matrix(roles.class_scores) and list(roles.classes) == sorted(roles.classes)
    ordered = bool(roles.classes) and not lookup
    binary_only = [f"--score {scored}"] * bool(scored) + ["--task binary"] * (
        roles.task == "binary"
    )
    binary_only += [f"--{o}" for o in ("positive", "threshold") if getattr(roles, o) is not None]
    if len(classes) <= 2 and roles.task != "multiclass":
        return _binary(cells, classes, outputs, roles.positive, ordered, target)
    if len(outcomes) == 2 < len(classes) and not (roles.task or roles.classes):
        for model in outputs:
            if not model.class_scores:
                _refuse_strangers(cells, model.prediction, outcomes, "--task multiclass")
    if binary_only:
        raise InputError(
            f"{binary_only[0]} is for a binary task, but this one is multiclass, with "
            f"{counted(len(classes), 'class', 'classes')}: {some(classes)}. Correct the labels, or "
            "give --class-scores for many classes or --prediction for numbers."
        )
    if len(classes) < 2:
        raise InputError(f"The only class is {some(classes)}. List them all in --classes.")
    if unseen := [name for name in classes if coder(outcomes)(name) < 0] if outcomes else []:
        cells.notes.append(f"{quoted(target)} never holds {some(unseen)}, counted as classes too.")
    if not roles.task:
        numeric = cells.table.kind(target) == "number" and not any(m.scores for m in outputs)
        hint = "; if its numbers are quantities, add --task regression" * numeric
        cells.notes.append(f"The task is multiclass, with {len(classes):,} classes{hint}.")
    return Task("multiclass", tuple(classes), ordered)


def coder(classes: Sequence[str]) -> Callable[[object], int]:
    """A function from a label, however it is spelt, to its position in `classes`, or -1."""
    codes = {label_key(name): code for code, name in enumerate(classes)}
    if len(codes) == 2 and {_SIDES.get(key) for key in codes} == {0, 1}:  # "yes" is then 1, too
        by_side = {_SIDES[key]: code for key, code in codes.items()}
        synonyms = ("0", "1", "no", "yes")
        codes |= {key: by_side[_SIDES[key]] for key in synonyms}
    return lambda label: codes.get(label_key(label), -1)


def encode(cells: Cells, column: str, task: Task) -> Array:
    """A column of labels as the task's class codes, with -1 for an empty cell."""
    _refuse_strangers(cells, column, task.classes, "--classes")
    groups = cells.labels(column)
    return recode(groups.codes, list(map(coder(task.classes), groups.labels)))


def strangers(cells: Cells, column: str, classes: Sequence[str]) -> Array | None:
    """Which rows hold a label that is none of the classes, if any do."""
    groups, code = cells.labels(column), coder(classes)
    unknown = [code(label) < 0 for label in groups.labels]
    return np.array([*unknown, False])[groups.codes] if any(unknown) else None


def _refuse_strangers(
    cells: Cells, column: str | None, classes: Sequence[str], option: str
) -> None:
    if column is not None and (wrong := strangers(cells, column, classes)) is not None:
        groups = cells.labels(column)
        raise InputError(
            f"Column {quoted(column)} holds {quoted(groups.labels[groups.codes[wrong.argmax()]])} "
            f"at {cells.where(wrong)}, but the classes are {some(list(classes))}. Correct the "
            f"label or, if it is a class too, say so with {option}."
        )


def _found(cells: Cells, target: str, outcomes: list[str], outputs: Sequence[Outputs]) -> list[str]:
    """The labels of the target, and any others that a model predicts or scores."""
    classes = list(outcomes)
    for model in outputs:
        classes += [name for name in _distinct(model.classes) if _is_new(name, classes)]
        if model.prediction is None:
            continue
        predicted, code = _labels(cells, model.prediction), coder(classes)
        new = [label for label in predicted if code(label) < 0]
        if len(new) == len(predicted) and len(classes) > 1:
            raise InputError(
                f"{quoted(model.prediction)} holds {some(predicted)}, but {quoted(target)} holds "
                f"{some(outcomes)}. Spell the labels alike, or pass scores as --score."
            )
        classes += new
    return sorted(classes, key=natural)


def _is_new(label: str, classes: Sequence[str]) -> bool:
    return label not in classes and coder(classes)(label) < 0


def _binary(
    cells: Cells,
    classes: list[str],
    outputs: Sequence[Outputs],
    given: object,
    ordered: bool,
    target: str,
) -> Task:
    if len(classes) < 2:
        cells.notes.append(f"{quoted(target)} holds fewer than two classes.")
        classes = _completed(classes, given)
    if given is not None:
        code, why = coder(classes)(given), ""
        if code < 0:
            raise InputError(f"--positive is {quoted(given)}. Choose {some(classes, 'or')}.")
    else:
        code, why = _positive(classes, outputs, ordered, target)
    cells.notes.append(
        f"The task is binary, and the positive class is {quoted(classes[code])}{why}."
    )
    return Task("binary", (classes[1 - code], classes[code]))


def _positive(
    classes: list[str], outputs: Sequence[Outputs], ordered: bool, target: str
) -> tuple[int, str]:
    """The positive class and the reason, where convention and the scores' names agree on one."""
    keys = [class_key(name) for name in classes]
    scores = [model.score for model in outputs if model.score]
    stems = {class_key(without_output_words(score)): score for score in scores}
    named = {keys.index(stem): score for stem, score in stems.items() if stem in keys}
    # Beside "score_2" or "score_new", "score_1" is the name of a model and not of a class.
    if len(named) > 1 or (len(stems) > 1 and all(keys[code].isdigit() for code in named)):
        named = {}
    votes = {code: f", which {quoted(score)} is named for" for code, score in named.items()}
    sides = [_SIDES.get(label_key(name)) for name in classes]
    if set(sides) == {0, 1}:
        votes[sides.index(1)] = ""
    if ordered and not votes:
        votes[1] = ", the last of --classes"
    if len(votes) == 1:
        return votes.popitem()
    meant = "the scores are for" if scores else "you want to detect"
    raise InputError(
        f"{quoted(target)} holds {some(classes)}, and either could be the positive class. Add "
        f"--positive with the one that {meant}."
    )


def _completed(classes: list[str], positive: object) -> list[str]:
    """Two classes, where the data shows fewer."""
    both = _distinct([*classes, *([] if positive is None else [str(positive)])]) or ["1"]
    if len(both) == 2:
        return both
    only = both[0]
    pairs = [("false", "true"), *_PAIRS]
    pair = next((pair for pair in pairs if only.casefold() in pair), None)
    pair = pair or next((pair for pair in _PAIRS if label_key(only) in pair), None)
    if pair is None:
        return [f"not {only}", only]
    return [only if label_key(name) == label_key(only) else name for name in pair]


def _labels(cells: Cells, column: str) -> list[str]:
    labels = cells.labels(column).labels
    _check_count(len(labels), f"Column {quoted(column)}")
    return _distinct(labels)


def _distinct(labels: Iterable[str]) -> list[str]:
    """The first spelling of each label."""
    spellings: dict[str, str] = {}
    for label in labels:
        spellings.setdefault(label_key(label), label)
    return list(spellings.values())


def _check_count(classes: int, holder: str) -> None:
    if classes > MOST_CLASSES:
        raise InputError(
            f"{holder} has {classes:,} different labels; the limit is {MOST_CLASSES:,} classes. "
            "Scores go in --score, and predicted numbers in --prediction with --task regression."
        )
