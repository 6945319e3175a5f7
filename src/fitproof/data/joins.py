"""Match rows to those of another table by id. A join never multiplies rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.data.table import Table
from fitproof.errors import InputError
from fitproof.results.phrases import counted, quoted
from fitproof.stats.rows import Array


@dataclass(frozen=True, eq=False)
class Match:
    """How some ids met the rows of another table."""

    rows: Array  # for each id, the other table's row, or -1
    unused: int  # the other table's rows that no id asked for

    @property
    def unmatched(self) -> Array:
        return self.rows < 0

    def gather(self, values: pl.Series) -> pl.Series:
        """A column of the other table in the order of the ids, null where there is no match."""
        return values.gather(pl.Series(self.rows).replace(-1, None))


def match(ids: pl.Series, name: str, other: Table, column: str) -> Match:
    """Find each of `ids`, from the data called `name`, in `column` of `other`.

    An id that repeats on either side is refused. An empty one matches nothing.
    """
    theirs = other.keys(other.find(column, f"--id, in {other.name}"))
    for keys, holder in ((ids, name), (theirs, other.name)):
        known = keys.drop_nulls()
        if known.n_unique() < len(known):
            repeated = known.filter(known.is_duplicated())
            shared = int(ids.is_in(theirs.implode()).sum())
            raise InputError(
                f"Column {quoted(column)} of {holder} has "
                f"{counted(repeated.n_unique(), 'repeated id')}, such as {quoted(repeated[0])}, "
                f"so a join would multiply rows ({shared:,} rows of {name} have a match, and "
                f"{len(ids) - shared:,} have none). Give an --id that is unique in both."
            )
    lookup = theirs.to_frame("id").with_row_index("row")
    found = ids.to_frame("id").join(lookup, on="id", how="left", maintain_order="left")["row"]
    rows = found.cast(pl.Int64).fill_null(-1).to_numpy()
    return Match(rows, len(theirs) - int(np.count_nonzero(rows >= 0)))
