"""The positive class of a binary task. It is never chosen by what makes a model look good."""

from collections.abc import Sequence

from fitproof.data.cells import Cells
from fitproof.data.labels import PAIRS, SIDES, coder, distinct
from fitproof.data.roles.layout import Outputs
from fitproof.data.roles.naming import class_key, plain, without_output_words
from fitproof.data.task import Task, task_named
from fitproof.errors import InputError
from fitproof.io.table import label_key
from fitproof.results.phrases import quoted, some


def binary_task(
    cells: Cells,
    classes: list[str],
    outputs: Sequence[Outputs],
    given: object,
    ordered: bool,
    target: str,
) -> Task:
    seen = classes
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
    return task_named("binary")((classes[1 - code], classes[code]))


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
        votes[1] = ", the last of --classes"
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
