"""The classes, their order and the positive one, which is never chosen by what looks good."""

from collections.abc import Sequence, Set

from fitproof.data.cells import Cells
from fitproof.data.labels import PAIRS, SIDES, coder, distinct, refuse_strangers
from fitproof.data.roles import Roles
from fitproof.data.roles.binding import is_matrix
from fitproof.data.roles.layout import Layout, Outputs
from fitproof.data.roles.naming import class_key, plain, without_output_words
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.parsing.labels import in_natural_order
from fitproof.io.table import label_key
from fitproof.options import mention
from fitproof.results.phrases import quoted, some


def fix_classes(cells: Cells, layout: Layout, roles: Roles) -> tuple[tuple[str, ...], bool, bool]:
    """The classes of the rows in use, whether the task is binary, and whether they are in order."""
    target, outputs = layout.roles["target"], layout.models + layout.baselines
    classes = distinct(map(str, roles.classes)) or _seen(cells, target, outputs)
    if roles.classes and len(classes) < max(2, len(roles.classes)):
        raise InputError(f"--classes is {some(classes)}. List two or more classes, each once.")
    _check_count(len(classes), "The data")
    # A sorted list that names a matrix's columns is an estimator's `classes_`, not a ranking.
    is_sorted = classes in (sorted(classes), in_natural_order(classes))
    listed = bool(roles.classes) and not isinstance(roles.classes, Set)
    ordered = listed and not (is_matrix(roles.class_scores) and is_sorted)
    if len(classes) <= 2 and roles.task != "multiclass":
        return _two_classes(cells, classes, layout, roles.positive, ordered), True, False
    _check_multiclass(cells, classes, target, outputs, roles)
    code = coder(cells.labels(target).labels)
    if 0 < len(unseen := [name for name in classes if code(name) < 0]) < len(classes):
        cells.notes.append(f"{quoted(target)} never holds the class {some(unseen, 'or')}.")
    if not roles.task:
        numeric = cells.table.kind(target) == "number" and not any(m.scores for m in outputs)
        hint = f"; if its numbers are quantities, add {mention('task', 'regression')}"
        hint = hint if numeric and cells.labels(target).labels else ""
        cells.notes.append(f"The task is multiclass, with {len(classes):,} classes{hint}.")
    return tuple(classes), False, ordered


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
            "for labels or numbers. If the labels are grades of relevance, add --query."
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


def _seen(cells: Cells, target: str, outputs: Sequence[Outputs]) -> list[str]:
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


def _two_classes(
    cells: Cells, seen: list[str], layout: Layout, given: object, ordered: bool
) -> tuple[str, str]:
    """The negative class and the positive one."""
    classes, target, outputs = seen, layout.roles["target"], layout.models + layout.baselines
    if len(classes) < 2:
        cells.notes.append(f"{quoted(target)} holds fewer than two classes.")
        classes = _completed(classes, given)
    if given is not None:
        code, why = coder(classes)(given), ""
        if code < 0:
            raise InputError(f"--positive is {quoted(given)}. Choose {some(classes, 'or')}.")
    else:
        votes = _votes(classes, outputs, ordered) or _named_for(classes, target)
        if len(votes) != 1:
            raise _undecided(target, seen, any(model.scores for model in outputs))
        code, why = votes.popitem()
    cells.notes.append(
        f"The task is binary, and the positive class is {quoted(classes[code])}{why}."
    )
    return classes[1 - code], classes[code]


def _undecided(target: str, classes: list[str], scored: bool) -> InputError:
    meant = "that the scores are for" if scored else "that you want to detect"
    if len(classes) == 2:
        problem = f"{quoted(target)} holds {some(classes)}, and either could be the positive class"
        return InputError(f"{problem}. Add --positive with the one {meant}.")
    otherwise = "" if scored else ", or --task regression if it is a quantity"
    problem = f"{quoted(target)} is always {some(classes)}"
    return InputError(f"{problem}. Add --positive with the class {meant}{otherwise}.")


def _votes(classes: list[str], outputs: Sequence[Outputs], ordered: bool) -> dict[int, str]:
    """The classes that convention, the scores' names or an order make positive, and why."""
    keys = [class_key(name) for name in classes]
    scores = [model.score for model in outputs if model.score]
    stems = {class_key(without_output_words(score)): score for score in scores}
    named = {keys.index(stem): score for stem, score in stems.items() if stem in keys}
    # Beside "score_2" or "score_new", "score_1" is the name of a model and not of a class.
    if len(named) > 1 or (len(stems) > 1 and all(keys[code].isdigit() for code in named)):
        named = {}
    votes = {code: f", which {quoted(score)} is named for" for code, score in named.items()}
    sides = [SIDES.get(label_key(name)) for name in classes]
    if set(sides) == {0, 1}:
        votes[sides.index(1)] = ""
    if ordered and not votes:
        votes[1] = ", the last of " + mention("classes")
    return votes


def _named_for(classes: list[str], target: str) -> dict[int, str]:
    """A column called "is_fraud" that holds "fraud" and "ok" says which class it is about."""
    subject = plain(target).removeprefix("is_").removeprefix("has_")
    why = f", which {quoted(target)} is named for"
    return {code: why for code, name in enumerate(classes) if subject and plain(name) == subject}


def _completed(classes: list[str], positive: object) -> list[str]:
    """Two classes, where the data shows fewer."""
    both = distinct([*classes, *([] if positive is None else [str(positive)])]) or ["1"]
    if len(both) == 2:
        return both
    only = both[0]
    pairs = [("false", "true"), *PAIRS]
    pair = next((pair for pair in pairs if only.casefold() in pair), None)
    pair = pair or next((pair for pair in PAIRS if label_key(only) in pair), None)
    if pair is None:
        return [f"not {only}", only]
    return [only if label_key(name) == label_key(only) else name for name in pair]
