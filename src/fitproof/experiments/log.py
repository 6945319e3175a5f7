"""Reading a log of decisions: what `experiment` and `replay` share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.labels import amounts
from fitproof.data.roles import named_unit
from fitproof.data.roles.binding import Binder
from fitproof.data.roles.naming import RANDOMISED, plain
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import read_table
from fitproof.options import (
    OMITTED,
    Column,
    Given,
    Names,
    Source,
    flag,
    mention,
    option,
    positional,
)
from fitproof.progress import announce
from fitproof.project.command import Output
from fitproof.results.phrases import quoted
from fitproof.stats.rows import Array, Groups


@dataclass(frozen=True, kw_only=True)
class Logged(Reading, Output):
    """Columns of the log"""

    log: Given[Source] = field(
        default=OMITTED,
        kw_only=False,
        metadata=positional("a file, folder or glob of logged rows"),
    )
    outcome: Given[Column] = option(
        "what each row earned: a conversion or an amount", metavar="COLUMN"
    )
    better: Literal["higher", "lower"] = option("which way that column is better", "higher")
    probability: Given[Column] = option(
        "the logged chance of the arm or action that each row got", metavar="COLUMN"
    )
    unit: Given[Column] = option(
        "what was randomised, or rows repeat within: a user", metavar="COLUMN"
    )
    ignore: Names = option("columns to give no role", (), metavar="A,B", commas=True)
    drop_missing: bool = option("leave out, and count, rows with an empty cell in a role", False)
    seed: int = option("the seed of everything random", 0, between=(0, 2**32 - 1), metavar="N")

    def require(self, *roles: str) -> None:
        for role in roles:
            if getattr(self, role) is None:
                raise InputError(f"Which column is the {role}? Add {flag(role)}.")


class Log:
    """A table whose columns go by their roles. Check them all, then read them.

    Each column of a role that is `repeated` goes by the role and its name, as in "policy greedy".
    Any `further` columns are read with those of the roles, since each reading scans the file.
    """

    def __init__(
        self,
        options: Logged,
        roles: Sequence[str],
        further: Iterable[str],
        repeated: Sequence[str] = (),
    ) -> None:
        announce("Reading the log")
        binder = Binder(None if options.log is None else read_table(options.log, options), options)
        given = {"probability": options.probability, "unit": named_unit(options.unit)}
        given |= {role: getattr(options, role) for role in (*roles, *repeated)}
        self.columns: dict[str, str] = {}
        for role, value in given.items():
            if value is not None and role in repeated:
                self.columns |= {f"{role} {name}": c for name, c in binder.columns(value, role)}
            elif value is not None:
                self.columns[role] = binder.column(value, role)
        self.table = table = binder.finish()
        self.cells = Cells(table, options.drop_missing)
        table.prefetch([*self.columns.values(), *(c for c in further if c in table.columns)])
        self.ignored = tuple(table.find(name, "--ignore") for name in options.ignore)
        if options.unit is None:
            self.infer("unit", RANDOMISED)
        self.every_unit = self._read_units()  # also of the rows that are left out
        if column := self.columns.get("probability"):
            self.cells.require_numbers(column)
            chance = self.cells.numbers(column)
            advice = "What a row got had a chance above 0 and at most 1: check --probability."
            self.cells.refuse(column, (chance < 1e-12) | (chance > 1), advice)

    def infer(self, role: str, names: frozenset[str]) -> None:
        """Give a role that has no column the one that is named for it."""
        taken = {c for held, c in self.columns.items() if held != "per"}.union(self.ignored)
        named = [c for c in self.table.columns if c not in taken and plain(c) in names]
        if role in self.columns or not named:
            return
        if role == "period":  # the result holds without one, so take the finest that has no gaps
            whole = [c for c in named if not self.table.feature(c).has_nulls()]
            if not whole:
                return
            named = [max(whole, key=lambda column: self.table.feature(column).n_unique())]
        if len(named) > 1:
            choices = " or ".join(f"{flag(role)} {quoted(column)}" for column in named)
            raise InputError(f"More than one column could be the {role}. Add {choices}.")
        self.columns[role] = named[0]
        self.cells.notes.append(f"Inferred {mention(role, named[0])}.")

    def require_labels(self, column: str) -> None:
        if (codes := self.cells.labels(column).codes).min() < 0:
            self.cells.require(column, codes < 0)

    def require_amounts(self, column: str) -> None:
        values = amounts(self.cells, column)
        if not np.einsum("r,r", values, values) < 1e200:  # one pass, which NaN fails too
            self.cells.refuse(column, np.abs(values) >= 1e100, "Replace it with a finite number.")
            self.cells.require(column, np.isnan(values))

    def numbers(self, role: str) -> Array | None:
        return self.cells.numbers(self.columns[role]) if role in self.columns else None

    def labels(self, role: str) -> Groups:
        return self.cells.labels(self.columns[role])

    @property
    def units(self) -> Array | None:
        """A whole number for each row's unit."""
        return None if self.every_unit is None else self.cells.of(self.every_unit)

    @property
    def rows(self) -> dict[str, int]:
        return {"read": len(self.table), "used": len(self.cells), **self.cells.left_out}

    @property
    def notes(self) -> list[str]:
        notes = [*self.table.notes, *self.cells.notes]
        if self.every_unit is None:
            notes.append(f"Each row is taken as a unit of its own ({mention('unit')}).")
        return list(dict.fromkeys(notes))

    def _read_units(self) -> Array | None:
        if (column := self.columns.get("unit")) is None:
            return None
        ids = self.table.feature(column)
        whole = ids.dtype in (pl.Int32, pl.Int64, pl.UInt32, pl.UInt64)  # these need no hashing
        ids = ids if whole else self.table.hashes(column)
        if ids.has_nulls():
            self.cells.require(column, self.cells.of(ids.is_null().to_numpy()))
        return ids.fill_null(0).to_numpy().astype(np.int64, copy=False)
