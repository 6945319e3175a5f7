"""Match rows to those of another table by id. A join never multiplies rows."""

from dataclasses import dataclass

import polars as pl

from fitproof.data.cells import Cells
from fitproof.errors import InputError
from fitproof.io.table import Table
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
    """Find each of `ids`, from the data called `name`, in `column` of `other`."""
    theirs = other.keys(other.find(column, f"--id, in {other.name}"))
    advice = "Give an --id that is unique in both."
    return match_keys(ids.to_frame(column), name, theirs.to_frame(column), other, advice)


def match_keys(
    ours: pl.DataFrame, name: str, theirs: pl.DataFrame, other: Table, advice: str
) -> Match:
    """Join on the frames' columns. A key with an empty cell matches nothing.

    A key is refused if it repeats in `other`, or repeats in our data and has a match.
    """
    title, key = " with ".join(map(quoted, ours.columns)), [f"key {at}" for at in range(ours.width)]
    ours, theirs = (
        frame.rename(dict(zip(frame.columns, key, strict=True))).with_row_index("row")
        for frame in (ours, theirs)
    )
    shared = ours.join(theirs, on=key, how="semi", maintain_order="left")
    for keys, holder in ((theirs.drop_nulls(), other.name), (shared, name)):
        if (repeated := keys.filter(keys.select(key).is_duplicated())).height:
            raise InputError(
                f"Column {title} of {holder} has {counted(repeated.n_unique(key), 'repeated id')}, "
                f"such as {quoted(repeated[key[0]][0])}, so a join would multiply rows "
                f"({len(shared):,} rows of {name} have a match, and {len(ours) - len(shared):,} "
                f"have none). {advice}"
            )
    joined = ours.join(theirs, on=key, how="left", maintain_order="left")["row_right"]
    rows = joined.cast(pl.Int64).fill_null(-1).to_numpy()
    return Match(rows, len(theirs) - len(shared))


def check_unmatched(cells: Cells, joined: Match, other: Table, key: str) -> None:
    """Refuse rows that only one side has, unless --drop-missing allows them."""
    unmatched = cells.of(joined.unmatched)
    matched = int((~joined.unmatched).sum())
    if not matched or ((unmatched.any() or joined.unused) and not cells.drop_missing):
        first = f" (first at {cells.where(unmatched)})" if unmatched.any() else ""
        advice = "Pass --drop-missing to use the rows that match" if matched else "Check --id"
        raise InputError(
            f"Joining on {quoted(key)} matched {counted(matched, 'row')}, leaving "
            f"{unmatched.sum():,} only in {cells.table.name}{first} and {joined.unused:,} only in "
            f"{other.name}. {advice}."
        )
