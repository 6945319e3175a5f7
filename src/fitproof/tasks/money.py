"""From what the user says that outcomes earn and cost to the `value` metric."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.data.task import Input, Loss, Settings
from fitproof.errors import InputError
from fitproof.io.table import label_key
from fitproof.options import flag
from fitproof.results.phrases import quoted
from fitproof.stats.metrics.declaration import UNBOUNDED, Metric, minority
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums

_KEY = "amount "  # before a column's name in `Rows.extra`
_NO_NEGATIVE_COST = "Write costs as positive amounts, and earnings with --value."


@dataclass(frozen=True)
class Outcomes:
    """What a task lets the user put a price on."""

    task: str
    shape: tuple[int, ...]  # of the table of amounts
    places: dict[str, Any]  # each outcome's index in that table
    classes: tuple[str, ...] = ()  # any pair of these is an outcome too, as in actual>predicted


class Entry(NamedTuple):
    """What an outcome earns or costs: an amount, or that many times a column."""

    outcome: str
    amount: float
    column: str | None = None


@dataclass(frozen=True, eq=False)
class Payoff:
    """Earnings less costs by outcome: a `fixed` table, plus one for each unit of some columns."""

    fixed: Array
    by_column: dict[str, Array]

    def at(self, index: Any, rows: Rows) -> Array:
        """What each row earns from the outcome at `index`."""
        varying = (table[index] * rows.extra[_KEY + name] for name, table in self.by_column.items())
        return sum(varying, self.fixed[index])


def value_metric(payoff: Payoff | None, earned: Callable[[Payoff, Rows], Array]) -> Metric:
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
        payoff=None if payoff is None else payoff.fixed,
    )


def payoff_of(settings: Settings, outcomes: Outcomes) -> Payoff | None:
    """What the outcomes earn and cost, if the user gave either."""
    if settings.value is None and settings.cost is None:
        return None
    earned, spent = (
        _tables(outcomes, settings.value, "value"),
        _tables(outcomes, settings.cost, "cost"),
    )
    net = {column: earned[column] - spent[column] for column in [None, *earned, *spent]}
    return Payoff(net[None], {column: net[column] for column in net if column is not None})


def require_amounts(data: Input) -> None:
    """Check the columns that --value and --cost name, which the first data set settles."""
    cells, layout = data.cells, data.layout
    named = [
        (option, entry.column)
        for option in ("value", "cost")
        for entry in entries(getattr(data.options, option, None), option)
        if entry.column is not None
    ]
    if data.like is None:
        layout.amounts = {name: cells.table.find(name, flag(option)) for option, name in named}
    for column in layout.amounts.values():
        cells.require_numbers(column)
    for name, column in layout.amounts.items():
        if ("cost", name) in named:
            cells.refuse(column, cells.numbers(column) < 0, _NO_NEGATIVE_COST)


def read_amounts(data: Input) -> dict[str, Array]:
    """Those columns, as a `Payoff` reads them from `Rows.extra`."""
    return {_KEY + name: data.cells.numbers(column) for name, column in data.layout.amounts.items()}


def _tables(outcomes: Outcomes, given: Any, option: str) -> defaultdict[str | None, Array]:
    """A table of amounts for each column, and under None the fixed one."""
    tables = defaultdict[str | None, Array](lambda: np.zeros(outcomes.shape))
    stated = entries(given, option)
    for entry in sorted(stated, key=lambda entry: entry.outcome.lower() not in ("right", "wrong")):
        place = _place(outcomes, entry.outcome, option)
        for table in tables.values():  # a particular outcome overrides a general one
            table[place] = 0
        tables[entry.column][place] = entry.amount
    return tables


def _place(outcomes: Outcomes, outcome: str, option: str) -> Any:
    places, classes = outcomes.places, outcomes.classes
    if outcome.lower() in places:
        return places[outcome.lower()]
    codes = {label_key(name): code for code, name in enumerate(classes)}
    pair = tuple(codes.get(label_key(side)) for side in outcome.split(">"))
    if len(pair) == 2 and None not in pair:
        return pair
    example = f", or actual>predicted as in {'>'.join(classes[:2])}" if classes else ""
    raise InputError(
        f"{flag(option)} names {quoted(outcome)}, which is no outcome of this {outcomes.task} "
        f"task. Use {', '.join(places)}{example}."
    )


def entries(given: Any, option: str) -> Iterator[Entry]:
    if isinstance(given, Mapping):
        pairs = [
            (">".join(map(str, k)) if isinstance(k, tuple) else k, v) for k, v in given.items()
        ]
    else:
        texts = given if isinstance(given, list | tuple) else [] if given is None else [given]
        pairs = [part.rpartition("=")[::2] for text in texts for part in str(text).split(",")]
    for outcome, text in pairs:
        amount, column = _amount(text)
        if not outcome or not math.isfinite(amount):
            raise InputError(
                f"{flag(option)} has {quoted(text)} where an outcome and its amount belong. Write "
                f"it as in {flag(option)} fp=2,fn=5, or name a column as in fn=0.6*balance."
            )
        if option == "cost" and amount < 0:
            raise InputError(
                f"--cost gives {outcome} a negative cost, {amount:g}. {_NO_NEGATIVE_COST}"
            )
        yield Entry(str(outcome).strip(), amount, column)


def _amount(text: Any) -> tuple[float, str | None]:
    """The number and the column in "5", "balance" or "0.6*balance". NaN stands for neither."""
    with suppress(TypeError, ValueError):
        return float(text), None
    if not isinstance(text, str) or not text.strip():
        return math.nan, None
    factor, _, column = text.partition("*")
    with suppress(ValueError):
        return float(factor), column.strip()
    return 1.0, text.strip()


def cases_in(dataset: Dataset) -> float:
    """The weighted number of cases, which turns money per case into a total."""
    if dataset.whole:
        return dataset.whole.mass
    return len(dataset) if dataset.mass is None else float(dataset.mass.sum())


def lost_value(rows: Rows, metric: Metric) -> Iterator[Loss]:
    """What each row earns less than a perfect prediction would, for a mean that is a gain."""
    gains = metric.direction == "higher" and metric.needs == "prediction" and not metric.proportion
    if gains and isinstance(metric.tally, Sums):
        earned = metric.tally.terms[0]

        def lost(rows: Rows) -> Array:
            return earned(replace(rows, prediction=rows.target)) - earned(rows)

        yield Loss.of("lost value", lost, rows)
