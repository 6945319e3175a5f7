"""What every kind of model looks like from here on."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import polars as pl
from numpy.typing import ArrayLike


@runtime_checkable
class Predictor(Protocol):
    """Any object with these three members can be a `model`. It need not inherit from this."""

    @property
    def inputs(self) -> Sequence[str]:
        """The columns that it reads, in order. If empty, it gets all the features."""

    @property
    def classes(self) -> Sequence[object]:
        """The class of each column of its scores. If empty, it predicts a number."""

    def __call__(self, frame: pl.DataFrame, /) -> ArrayLike:
        """One number or label for each row, or one score for each row and class."""
