"""From what the user says that outcomes earn and cost to a table of amounts."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fitproof.errors import InputError
from fitproof.io.table import label_key
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array, Task

_OUTCOMES: dict[str, dict[str, Any]] = {
    "binary": {"tp": (1, 1), "fp": (0, 1), "fn": (1, 0), "tn": (0, 0)},
    "multiclass": {},
    "regression": {"over": 0, "under": 1},
}


def payoff_of(task: Task, value: Any, cost: Any) -> Array | None:
    """Earnings less costs by [actual, predicted] class, or per unit of [over, under]-prediction."""
    if value is None and cost is None:
        return None
    return _table(task, value, "--value") - _table(task, cost, "--cost")


def _table(task: Task, given: Any, option: str) -> Array:
    size = len(task.classes)
    table = np.zeros((size, size) if size else 2)
    general = (
        {"right": np.eye(size, dtype=bool), "wrong": ~np.eye(size, dtype=bool)} if size else {}
    )
    places = general | _OUTCOMES[task.kind]
    codes = {label_key(name): code for code, name in enumerate(task.classes)}
    entries = sorted(_entries(given, option), key=lambda entry: entry[0].lower() not in general)
    for outcome, amount in entries:
        pair = tuple(codes.get(label_key(side)) for side in outcome.split(">"))
        if outcome.lower() in places:
            table[places[outcome.lower()]] = amount
        elif len(pair) == 2 and None not in pair:
            table[pair] = amount
        else:
            example = f", or actual>predicted as in {'>'.join(task.classes[:2])}" if size else ""
            raise InputError(
                f"{option} names {quoted(outcome)}, which is no outcome of this {task.kind} task. "
                f"Use {', '.join(places)}{example}."
            )
    return table


def _entries(given: Any, option: str) -> Iterator[tuple[str, float]]:
    if isinstance(given, Mapping):
        pairs = [
            (">".join(map(str, k)) if isinstance(k, tuple) else k, v) for k, v in given.items()
        ]
    else:
        texts = given if isinstance(given, list | tuple) else [] if given is None else [given]
        pairs = [part.rpartition("=")[::2] for text in texts for part in str(text).split(",")]
    for outcome, text in pairs:
        try:
            amount = float(text)
        except (TypeError, ValueError):
            amount = math.nan
        if not outcome or not math.isfinite(amount):
            raise InputError(
                f"{option} has {quoted(text)} where an outcome and its amount belong. "
                f"Write it as in {option} fp=2,fn=5."
            )
        if option == "--cost" and amount < 0:
            raise InputError(
                f"--cost gives {outcome} a negative cost, {amount:g}. Write costs as positive "
                "amounts, and earnings with --value."
            )
        yield str(outcome).strip(), amount
