"""What the names of columns and labels say by convention."""

import re
from collections.abc import Collection, Sequence
from os.path import commonprefix

from fitproof.data.table import fold, label_key

TARGETS = frozenset(
    {"target", "label", "labels", "y_true", "ytrue", "y_test", "actual", "actuals", "outcome"}
    | {"truth", "ground_truth", "true_label", "true_class", "observed"}
)
IDS = frozenset({"id", "row_id", "rowid", "uuid", "guid"})
TIMES = frozenset({"date", "datetime", "date_time", "timestamp", "time", "ds", "ts"})
SCORE_WORDS = frozenset({"score", "scores", "proba", "probas", "prob", "probs", "probability"})
PREDICTION_WORDS = frozenset(
    {"prediction", "predictions", "pred", "preds", "predicted", "forecast", "yhat", "ypred"}
)
_OUTPUT_WORDS = "|".join(sorted(SCORE_WORDS | PREDICTION_WORDS | {"p", "pr", "y", "class"}))
_GAPS = " _.:()[]"
_AFFIXES = re.compile(rf"^\.?(?:(?:{_OUTPUT_WORDS})[ _.:(\[]+)+|[ _.](?:{_OUTPUT_WORDS})$|[)\]]$")


def words(column: str) -> list[str]:
    """A name in snake case, camel case or plain words, as its lower-case words."""
    return re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)))


def plain(column: str) -> str:
    return "_".join(words(column)).replace("y_hat", "yhat")


def class_key(label: object) -> str:
    """A label as it would be spelt within a column's name."""
    return label_key(label).replace("_", " ").replace("-", " ").rstrip() or str(label)


def without_output_words(column: str) -> str:
    """What is left of "score_cat", "cat_proba" or "P(cat)": "cat"."""
    return _AFFIXES.sub("", fold(column))


def shared_name(columns: Sequence[str]) -> str:
    """The whole words with which all the columns begin, or else end: "old" of "old_cat"."""
    start = commonprefix(list(columns))
    end = commonprefix([column[::-1] for column in columns])[::-1]
    start = start[: max(map(start.rfind, _GAPS)) + 1]
    end = end[next((at for at, mark in enumerate(end) if mark in _GAPS), len(end)) :]
    return start.strip(_GAPS) or end.strip(_GAPS)


def classes_named(columns: Sequence[str], labels: Collection[str]) -> tuple[str, ...]:
    """The class that each column is named for, cutting off whatever matches the most labels."""
    known = {class_key(label): label for label in labels}
    start = len(commonprefix(list(columns)))
    end = len(commonprefix([column[::-1] for column in columns]))
    readings = [
        [column[left : len(column) - right] for column in columns]
        for left in range(start + 1)
        for right in range(end + 1)
    ]
    readings.append([without_output_words(column) for column in columns])
    best = max(readings, key=lambda names: len(known.keys() & set(map(class_key, names))))
    return tuple(known.get(class_key(name), name) for name in best)


def natural(text: str) -> list[tuple[float, str]]:
    """A sort key under which "week 2" precedes "week 10", and -1 precedes 0.5."""
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return [(float(text), "")]
    parts = re.findall(r"(\d+)|(\D+)", fold(text))
    return [(float(digits or "inf"), letters) for digits, letters in parts]
