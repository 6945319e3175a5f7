"""Tallies that were collected apart, and may be added only if they were collected alike."""

from dataclasses import dataclass, fields
from hashlib import sha256
from typing import Any

import numpy as np

from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Cells, Tally


@dataclass(frozen=True)
class Spec:
    """What the cells of a tally mean."""

    kind: str
    fitted: str  # a digest of the bin edges, centres or terms
    classes: tuple[str, ...]  # in order, which also says which is the positive one
    groups: tuple[str, ...]
    blocks: int


@dataclass(frozen=True, eq=False)
class Tallied:
    spec: Spec
    cells: Array

    @classmethod
    def of(cls, tally: Tally, rows: Rows, cells: Cells) -> "Tallied":
        fitted = sha256(_as_bytes(tuple(vars(tally).values()))).hexdigest()
        spec = Spec(type(tally).__name__, fitted, rows.classes, cells.groups.labels, cells.width)
        return cls(spec, tally.collect(rows, cells))

    def __add__(self, other: "Tallied") -> "Tallied":
        for name in (field.name for field in fields(Spec)):
            if getattr(self.spec, name) != getattr(other.spec, name):
                raise ValueError(f"Tallies cannot merge: their specs differ in `{name}`.")
        return Tallied(self.spec, self.cells + other.cells)


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, tuple):
        return b"|".join(map(_as_bytes, value))
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return str(getattr(value, "__qualname__", value)).encode()


class Bundle(dict[Any, Any]):
    """Additive things by name."""

    def __add__(self, other: "Bundle") -> "Bundle":
        shared = {name: self[name] + other[name] for name in self.keys() & other.keys()}
        return Bundle({**self, **other, **shared})
