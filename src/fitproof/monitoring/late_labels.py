"""Outcomes that arrive in a file of their own, joined on the id and, if it has one, the time."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset
from fitproof.data.joins import Match, match_keys
from fitproof.errors import InputError
from fitproof.io.table import Table, read_table
from fitproof.monitoring.options import Monitoring
from fitproof.options import mention
from fitproof.results.phrases import counted, quoted
from fitproof.stats.rows import Array, Groups


@dataclass(frozen=True, eq=False)
class LateLabels:
    table: Table
    columns: dict[str, str]  # the reference's, by role
    ids: pl.Series
    outcomes: Array  # coded as a data set's target is
    zone: str

    def note(self, matched: int) -> str:
        rows = counted(len(self.table), "row")
        note = f"Of {rows} in {mention('labels')}, {matched:,} matched an id."
        if unused := len(self.table) - matched:
            note += f" The other {unused:,} went unused: give them again once their rows are there."
        return note

    def added_to(self, dataset: Dataset) -> Dataset:
        """The data set with these outcomes in place of its own."""
        if dataset.ids is None:
            key = quoted(self.columns["id"])
            raise InputError(f"--labels needs the column {key} in {dataset.name}. Add it.")
        time = None if dataset.time is None else pl.Series(dataset.time)
        periods = None if dataset.periods is None else _texts(dataset.periods)
        rows = self.join(dataset.ids, time, periods, dataset.name).rows
        late = replace(dataset, target=self.outcomes[rows])
        target = np.where((rows >= 0) & late.labelled, late.target.T, dataset.target.T).T
        notes = (*dataset.notes, self.note(int((rows >= 0).sum())))
        return replace(dataset, target=target, notes=notes)

    def join(
        self, ids: pl.Series, time: pl.Series | None, periods: pl.Series | None, name: str
    ) -> Match:
        """Find the label of each row of the data called `name`."""
        table, key = self.table, self.columns["id"]
        ours, theirs = {key: ids}, {key: self.ids}
        time_column, period_column = self.columns.get("time"), self.columns.get("period")
        if time is not None and time_column and table.has(time_column):
            column = table.find(time_column, "--labels")
            read = table.times(column, self.zone).to_numpy() if time.dtype.is_temporal() else None
            values = pl.Series(table.numbers(column) if read is None else read)
            ours[column], theirs[column] = time, values.cast(time.dtype)
        elif periods is not None and period_column and table.has(period_column):
            column = table.find(period_column, "--labels")
            ours[column], theirs[column] = periods, _texts(table.categories(column))
        advice = "Give each row an --id of its own, or send the rows again with their outcomes."
        if len(ours) == 1 and (when := time_column or period_column) not in (None, key):
            advice = f"Add the column {quoted(when)} to --labels, to say which row is meant."
        joined = match_keys(pl.DataFrame(ours), name, pl.DataFrame(theirs), table, advice)
        self._check_times(ids, joined, list(ours)[-1])
        return joined

    def _check_times(self, ids: pl.Series, joined: Match, column: str) -> None:
        """Ids that meet at other times may be the same rows, dated by outcome, or other rows."""
        shared = ids.filter(ids.is_in(self.ids.implode()))
        once_each = shared.is_unique().all() and self.ids.drop_nulls().is_unique().all()
        matched = int((~joined.unmatched).sum())
        if matched < len(shared) and (once_each or not matched):
            raise InputError(
                f"For {counted(len(shared) - matched, 'row')}, --labels has the id but another "
                f"{quoted(column)}. If that column says when the outcome came, rename it. "
                "Otherwise send those labels once their own rows are there."
            )


def late_labels(options: Monitoring, like: Dataset, with_rows: bool) -> LateLabels | None:
    """Any --labels, unless they come `with_rows` to which the task joins them itself."""
    if options.labels is None or (with_rows and like.task.case_role):
        return None
    if like.task.case_role or not like.task.has_target:
        raise InputError(
            f"--labels takes one outcome for each id, which a {like.task.kind} task lacks. "
            "Send the rows again with their outcomes."
        )
    if "id" not in like.columns:
        time = like.columns.get("time")
        hint = f" If no two rows share a time, --id {quoted(time)} will do." if time else ""
        raise InputError(f"--labels are joined on a key. Add --id with its column.{hint}")
    table = read_table(options.labels, options)
    key, target = (table.find(like.columns[role], "--labels") for role in ("id", "target"))
    cells = Cells(table)
    if like.target.dtype.kind == "f":
        cells.require_numbers(target, gaps=True)
    outcomes = like.task.read_outcomes(cells, target)
    return LateLabels(table, like.columns, table.keys(key), outcomes, like.zone)


def _texts(groups: Groups) -> pl.Series:
    return pl.Series([*groups.labels, None], dtype=pl.String).gather(groups.codes.astype(np.int64))
