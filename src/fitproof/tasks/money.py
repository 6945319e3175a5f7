"""From what the user says that outcomes earn and cost to the `value` metric."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitproof.data.task import Loss, Settings
from fitproof.errors import InputError
from fitproof.io.table import label_key
from fitproof.results.phrases import quoted
from fitproof.stats.metrics.declaration import UNBOUNDED, Metric, minority
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums


@dataclass(frozen=True)
class Outcomes:
    """What a task lets the user put a price on."""

    task: str
    shape: tuple[int, ...]  # of the table of amounts
    places: dict[str, Any]  # each outcome's index in that table
    classes: tuple[str, ...] = ()  # any pair of these is an outcome too, as in actual>predicted


def value_metric(payoff: Array | None, earned: Callable[[Array, Rows], Array]) -> Metric:
    """The mean of what each row `earned`. Without a payoff it can be described, but not used."""

    def term(rows: Rows) -> Array:
        assert payoff is not None
        return earned(payoff, rows)

    return Metric(
        "value",
        "Value per case",
        "the money earned per row, given what each outcome earns or costs",
        Sums((term,)),
        range=UNBOUNDED,
        default=payoff is not None,
        events=minority,
        payoff=payoff,
    )


def payoff_of(settings: Settings, outcomes: Outcomes) -> Array | None:
    """The table of earnings less costs, if the user gave either."""
    if settings.value is None and settings.cost is None:
        return None
    return _table(outcomes, settings.value, "--value") - _table(outcomes, settings.cost, "--cost")


def _table(outcomes: Outcomes, given: Any, option: str) -> Array:
    table, places, classes = np.zeros(outcomes.shape), outcomes.places, outcomes.classes
    codes = {label_key(name): code for code, name in enumerate(classes)}
    general_first = sorted(
        _entries(given, option), key=lambda entry: entry[0].lower() not in ("right", "wrong")
    )
    for outcome, amount in general_first:
        pair = tuple(codes.get(label_key(side)) for side in outcome.split(">"))
        if outcome.lower() in places:
            table[places[outcome.lower()]] = amount
        elif len(pair) == 2 and None not in pair:
            table[pair] = amount
        else:
            example = f", or actual>predicted as in {'>'.join(classes[:2])}" if classes else ""
            raise InputError(
                f"{option} names {quoted(outcome)}, which is no outcome of this {outcomes.task} "
                f"task. Use {', '.join(places)}{example}."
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


def lost_value(rows: Rows, metric: Metric) -> Iterator[Loss]:
    """What each row earns less than a perfect prediction would, for a mean that is a gain."""
    gains = metric.direction == "higher" and metric.needs == "prediction" and not metric.proportion
    if gains and isinstance(metric.tally, Sums):
        earned = metric.tally.terms[0]

        def lost(rows: Rows) -> Array:
            return earned(replace(rows, prediction=rows.target)) - earned(rows)

        yield Loss.of("lost value", lost, rows)
