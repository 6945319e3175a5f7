"""From what the user says that outcomes earn and cost to the `value` metric."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fitproof.data.dataset import Dataset
from fitproof.data.task import Input, Loss, Settings
from fitproof.errors import InputError
from fitproof.io.table import label_key
from fitproof.options import flag
from fitproof.results.phrases import quoted
from fitproof.stats.metrics.declaration import UNBOUNDED, Metric, minority
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums, Term

# Tables of amounts by outcome: under None a fixed one, and one for each unit of some columns.
Payoff: TypeAlias = dict[str | None, Array]

_KEY = "amount "  # before a column's name in `Rows.extra`
_GENERAL = ("right", "wrong")
_NO_NEGATIVE_COST = "Write costs as positive amounts, and earnings with --value."


class Entry(NamedTuple):
    """What an outcome earns or costs: an amount, or that many times a column."""

    outcome: str
    amount: float
    column: str | None
    earned: bool

    @property
    def flag(self) -> str:
        return "--value" if self.earned else "--cost"


def payoff_of(
    settings: Settings, task: str, places: dict[str, Any], classes: tuple[str, ...] = ()
) -> Payoff:
    """What the outcomes earn less what they cost. It is empty unless the user gave either.

    `places` has each outcome's index in a table of amounts. So has any pair of the `classes`.
    """
    if settings.value is None and settings.cost is None:
        return {}
    empty = np.zeros((len(classes),) * 2 if classes else len(places))
    earned, spent = (defaultdict[str | None, Array](empty.copy) for _ in range(2))
    for entry in sorted(entries(settings), key=lambda each: each.outcome.lower() not in _GENERAL):
        tables, place = earned if entry.earned else spent, _place(entry, task, places, classes)
        for table in tables.values():  # a particular outcome overrides a general one
            table[place] = 0
        tables[entry.column][place] = entry.amount
    return {column: earned[column] - spent[column] for column in [None, *earned, *spent]}


def earnings(payoff: Payoff, index: Any, rows: Rows) -> Array:
    """What each row earns from the outcome at `index`."""
    varying = (table[index] * rows.extra[_KEY + name] for name, table in payoff.items() if name)
    return sum(varying, payoff[None][index])


def value_metric(payoff: Payoff, earned: Term) -> Metric:
    """The mean of what each row `earned`. Without a payoff it can be described, but not used."""
    return Metric(
        "value",
        "Value per case",
        "the money earned per row, given what each outcome earns or costs",
        Sums((earned,)),
        range=UNBOUNDED,
        default=bool(payoff),
        events=minority,
        payoff=payoff.get(None),
    )


def require_amounts(data: Input) -> None:
    """Check the columns that --value and --cost name, which the first data set settles."""
    cells, layout = data.cells, data.layout
    named = {each.column: each for each in entries(data.options) if each.column is not None}
    if data.like is None:
        layout.amounts = {name: cells.table.find(name, each.flag) for name, each in named.items()}
    for column in layout.amounts.values():
        cells.require_numbers(column)
    for name, column in layout.amounts.items():
        if name in named and not named[name].earned:
            cells.refuse(column, cells.numbers(column) < 0, _NO_NEGATIVE_COST)


def read_amounts(data: Input) -> dict[str, Array]:
    """Those columns, as `earnings` reads them from `Rows.extra`."""
    return {_KEY + name: data.cells.numbers(column) for name, column in data.layout.amounts.items()}


def _place(entry: Entry, task: str, places: dict[str, Any], classes: tuple[str, ...]) -> Any:
    if (outcome := entry.outcome).lower() in places:
        return places[outcome.lower()]
    codes = {label_key(name): code for code, name in enumerate(classes)}
    pair = tuple(codes.get(label_key(side)) for side in outcome.split(">"))
    if len(pair) == 2 and None not in pair:
        return pair
    example = f", or actual>predicted as in {'>'.join(classes[:2])}" if classes else ""
    raise InputError(
        f"{entry.flag} names {quoted(outcome)}, which is no outcome of this {task} "
        f"task. Use {', '.join(places)}{example}."
    )


def entries(options: object) -> list[Entry]:
    """All that --value and then --cost state, among the options of a command."""
    return [each for key in ("value", "cost") for each in _parsed(getattr(options, key, None), key)]


def _parsed(given: Any, option: str) -> Iterator[Entry]:
    if isinstance(given, Mapping):
        names = (">".join(map(str, key)) if isinstance(key, tuple) else key for key in given)
        pairs = list(zip(names, given.values(), strict=True))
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
        yield Entry(str(outcome).strip(), amount, column, earned=option == "value")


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
