"""What a model records of an input: its type, and the values that it knows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from fitproof.io.parsing.labels import TRUTHS


@dataclass(frozen=True, eq=False)
class Learnt:
    """`kind` is what the model takes.

    - number, text: just that.
    - parsed: whatever fitproof's own reader makes of it.
    - values: the `levels`. With object, they are Python objects even if they are numbers.
    - category: the `levels`, in pandas' category type.
    """

    kind: Literal["number", "text", "parsed", "values", "object", "category"]
    levels: tuple[Any, ...] = ()  # empty where it does not record them
    gaps: tuple[Any, ...] = ()  # the forms of a missing value that it knows: None, NaN
    complete: bool = False  # it takes no missing value
    # Behind a step that may change the values, the record is only a hint of what to give the model.
    # This then runs the steps before, from the model's inputs to the column that is encoded.
    reaching: Callable[[Any], Any] | None = None

    @classmethod
    def of(cls, kind: Any, values: Iterable[Any]) -> "Learnt":
        values = list(values)
        return cls(kind, tuple(v for v in values if not is_gap(v)), tuple(filter(is_gap, values)))

    @property
    def direct(self) -> bool:
        return self.reaching is None

    @cached_property
    def is_text(self) -> bool:
        if self.levels:
            return all(isinstance(level, str) for level in self.levels)
        return self.kind == "text"

    @cached_property
    def by_text(self) -> dict[str, Any]:
        return {str(level): level for level in self.levels}

    @cached_property
    def by_value(self) -> dict[Any, Any]:
        return {value_of(level): level for level in self.levels}


@dataclass(frozen=True)
class Seen:
    """An input as the data has it, for a model whose record is incomplete."""

    name: str
    distinct: list[Any]  # without missing values
    category: bool  # it has a category type
    untyped: bool  # it comes from a file that stores everything as text


Look: TypeAlias = Callable[[int], Seen | None]
"""The input at a position. None for one that an earlier step of the model makes."""


def is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def value_of(cell: Any) -> Any:
    """What a cell stands for, whatever type it was read in: "01", 1.0 and "True" are all 1."""
    if isinstance(cell, float) and cell % 1 and float(np.float32(cell)) == cell:
        cell = np.float32(cell)  # which is written with fewer digits
    text = str(cell).strip()
    try:
        number = Decimal(TRUTHS.get(text.lower(), text))
    except InvalidOperation:
        return text
    return number if number.is_finite() else text
