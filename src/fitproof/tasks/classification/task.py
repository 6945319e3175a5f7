"""The binary and the multiclass task."""

from dataclasses import dataclass, field

import polars as pl

from fitproof.data.task import Task
from fitproof.stats.rows import Array


@dataclass(frozen=True)
class Classification(Task):
    """Outcomes and predicted labels are positions in `classes`, and -1 where unknown."""

    classes: tuple[str, ...] = ()
    ordered: bool = False

    def column(self, name: str, values: Array) -> pl.Series:
        labels = pl.Series(name, [None, *self.classes], pl.Enum(self.classes))
        return labels.gather(values.astype("int32") + 1)


@dataclass(frozen=True)
class Binary(Classification):
    """The positive class is the second, and a score is one number for each row."""

    kind: str = field(default="binary", init=False)


@dataclass(frozen=True)
class Multiclass(Classification):
    """Scores have shape (rows, classes)."""

    kind: str = field(default="multiclass", init=False)
