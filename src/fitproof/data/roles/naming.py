"""What the names of columns and labels say by convention."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import count, takewhile

from fitproof.io.table import fold, label_key
from fitproof.options import flag

TARGETS = frozenset(
    {"target", "label", "labels", "y_true", "ytrue", "y_test", "actual", "actuals", "outcome"}
    | {"truth", "ground_truth", "true_label", "true_class", "observed"}
)
AMBIGUOUS_TARGETS = frozenset({"y", "class"})  # these count only where no other name does
IDS = frozenset({"id", "row_id", "rowid", "uuid", "guid"})
ROW_NUMBERS = frozenset(
    {"", "index", "row", "rownames", "row_number", "unnamed_0", "index_level_0"}
)
TIMES = frozenset({"date", "datetime", "date_time", "timestamp", "time", "ds", "ts"})
AMBIGUOUS_TIMES = frozenset({"time", "ds", "ts"})  # these may be durations or other things
BIRTH_WORDS = frozenset({"birth", "dob", "born"})  # dates that are not the row's time
PERIODS = frozenset({"period", "day", "week", "batch"})  # in an experiment's log
RANDOMISED = frozenset(
    name + suffix
    for name in ("unit", "user", "customer", "visitor", "account", "patient")
    for suffix in ("", "_id", "id")
)
WEIGHTS = frozenset(
    {"weight", "weights", "wt", "sample_weight", "sampling_weight", "survey_weight"}
)
_UNITS = re.compile(
    "(.*_)?(user|customer|client|patient|subject|participant|person|student|member|account|household"
    "|session|speaker|author|case)(_?(id|uuid))?"
)
SCORE_WORDS = frozenset({"score", "scores", "proba", "probas", "prob", "probs", "probability"})
PREDICTION_WORDS = frozenset(
    {"prediction", "predictions", "pred", "preds", "predicted", "forecast", "yhat", "ypred"}
)
# Last words that features have too: credit_score, rain_probability, wind_forecast.
EVERYDAY_WORDS = frozenset({"score", "scores", "prob", "probability", "forecast"})
FILLER_WORDS = frozenset({"y", "label", "class", "model"})  # they tell no model from another
SCORE_PREFIXES = frozenset({"p", "pr", "model"})  # as in p_old beside p_new
_OUTPUT_WORDS = "|".join(sorted(SCORE_WORDS | PREDICTION_WORDS | {"p", "pr", "y", "class"}))
_GAPS = " _.:()[]"
_AFFIXES = re.compile(rf"^\.?(?:(?:{_OUTPUT_WORDS})[ _.:(\[]+)+|[ _.](?:{_OUTPUT_WORDS})$|[)\]]$")


def words(column: str) -> list[str]:
    """A name in snake case, camel case or plain words, as its lower-case words."""
    return re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)))


def names_a_unit(column: str) -> bool:
    return bool(_UNITS.fullmatch(plain(column)))


def names_an_output(column: str) -> bool:
    return not (SCORE_WORDS | PREDICTION_WORDS).isdisjoint(words(column))


def plain(column: str) -> str:
    return "_".join(words(column)).replace("y_hat", "yhat")


def class_key(label: object) -> str:
    """A label as it would be spelt within a column's name."""
    return re.sub(r"(?<=\w)[_-](?=\w)", " ", label_key(label))


def without_output_words(column: str) -> str:
    """What is left of "score_cat", "cat_proba" or "P(cat)": "cat"."""
    return _AFFIXES.sub("", fold(column))


def shared_name(columns: Sequence[str]) -> str:
    """The whole words with which all the columns begin, or else end: "old" of "old_cat"."""
    start, end = shared_ends(columns)
    start = start[: max(map(start.rfind, _GAPS)) + 1]
    end = end[next((at for at, mark in enumerate(end) if mark in _GAPS), len(end)) :]
    return start.strip(_GAPS) or end.strip(_GAPS)


def classes_named(columns: Sequence[str], labels: Collection[str]) -> tuple[str, ...]:
    """The class that each column is named for, cutting off whatever matches the most labels."""
    known = {key(label): label for key in (class_key, label_key) for label in labels}
    start, end = map(len, shared_ends(columns))
    readings = [
        [column[left : len(column) - right] for column in columns]
        for left in range(start + 1)
        for right in range(end + 1)
    ]
    readings.append([without_output_words(column) for column in columns])

    def label(name: str) -> str | None:
        return known.get(label_key(name)) or known.get(class_key(name))

    best = max(readings, key=lambda names: len(set(map(label, names)) - {None}))
    return tuple(label(name) or name for name in best)


def shared_ends(names: Sequence[str]) -> tuple[str, str]:
    """The letters with which all the names begin, and those with which they end."""

    def start(texts: Sequence[str]) -> str:
        letters = takewhile(lambda aligned: len(set(aligned)) == 1, zip(*texts, strict=False))
        return "".join(aligned[0] for aligned in letters)

    return start(names), start([name[::-1] for name in names])[::-1]


def numbered(name: str) -> Iterator[str]:
    """Names to try until one is free: "old", "old (2)", "old (3)" and so on."""
    yield name
    yield from (f"{name} ({copy})" for copy in count(2))


def as_option(role: str, column: str) -> str:
    """A role and its column, ready to paste into a command."""
    is_one_word = column.replace(",", "_").replace(".", "_").isidentifier()
    return f"{flag(role)} {column}" if is_one_word else f'{flag(role)} "{column}"'
