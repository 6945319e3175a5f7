"""Production's rows by period, as batches and late labels change them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.encoding.periods import in_order
from fitproof.errors import InputError
from fitproof.monitoring.history import batches
from fitproof.monitoring.history.batches import (
    OnConflict,
    Overlap,
    all_but,
    in_fixed_order,
    stamped,
)
from fitproof.monitoring.history.folder import Folder
from fitproof.monitoring.late_labels import LateLabels
from fitproof.monitoring.periods import Summary
from fitproof.options import mention
from fitproof.results.phrases import counted, quoted
from fitproof.stats.rows import Array, Groups

# What can happen to a row, other than being added as a new one.
_EVENTS = {
    "resent": "Sent again, and counted once: {rows}.",
    "replaced": "Put in the place of a stored row with the same id: {rows}.",
    "sharing": "Added as new, though a stored row with other values has the same id: {rows}.",
    "repeated": "Kept, though another row of this batch has the same id and time: {rows}.",
    "lookalikes": "Added as new, though like a stored row, as chance explains ({id} tells): "
    "{rows}.",
    "relabelled": "Given another outcome than the stored one: {rows}.",
}


class History:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.touched: dict[str, pl.DataFrame] = {}  # by period, with this run's changes
        self.timed = folder.timed  # every batch came in periods
        self._events: Counter[str] = Counter()

    @property
    def notes(self) -> list[str]:
        events = (+self._events).items()
        notes = [
            _EVENTS[event].format(rows=counted(count, "row"), id=mention("id"))
            for event, count in events
        ]
        if strays := self.folder.strays:
            notes.append(
                f"The history's index does not name {counted(len(strays), 'file')} of rows, such "
                f"as {quoted(strays[0])}. Those rows are kept but not counted: send them again."
            )
        return notes

    def add(self, batch: Dataset, features: list[str], on_conflict: OnConflict | None) -> None:
        """Rows are sought in their own period, or in all if they have none."""
        frame, known = batches.to_frame(batch, features), self.folder.periods
        if batch.periods is None:
            self._merge(frame, f"batch {len(known) + 1}", known, on_conflict, False)
            self.timed = self.timed and not self.touched.keys() - set(known)
            return
        for period, rows in zip(batch.periods.labels, batch.periods.members, strict=True):
            self._merge(frame[rows], period, [period] if period in known else [], on_conflict, True)

    def label(self, labels: LateLabels, like: Dataset) -> str:
        """Give stored rows their late outcomes, and say how many matched."""
        frames = {}
        for period in dict.fromkeys([*self.folder.periods, *self.touched]):
            frame = self._rows(period)
            if "id" in frame and frame["id"].is_in(labels.ids.implode()).any():
                frames[period] = frame
        if not frames:
            return labels.note(0)
        rows = _stacked(frames)
        time = rows.get_column("time", default=None)
        joined = labels.join(rows["id"], time, rows["period"], "the history")
        matched = np.flatnonzero(~joined.unmatched)
        outcomes = batches.outcome_column(
            replace(like, target=labels.outcomes[joined.rows[matched]])
        )
        self._replace(frames, matched, outcomes.to_frame())
        return labels.note(len(matched))

    def commit(self, like: Dataset, summarise: Callable[[Dataset], list[Summary]]) -> None:
        """Summarise the touched periods anew, each on its own so that batching leaves no trace."""
        if not self.touched:
            return
        frames = {period: in_fixed_order(frame) for period, frame in self.touched.items()}
        summaries = {summary.label: summary for summary in self.folder.summaries}
        for period, frame in frames.items():
            (summaries[period],) = summarise(batches.to_dataset({period: frame}, like))
        starts = np.array([summary.start for summary in summaries.values()], float)
        periods = Groups(np.arange(len(summaries)), tuple(summaries))
        order = in_order(periods, None if np.isnan(starts).any() else starts).labels
        self.folder.write(frames, [summaries[period] for period in order], self.timed)

    def _rows(self, period: str) -> pl.DataFrame:
        return self.touched[period] if period in self.touched else self.folder.read(period)

    def _merge(
        self,
        new: pl.DataFrame,
        period: str,
        searched: list[str],
        on_conflict: OnConflict | None,
        in_periods: bool,
    ) -> None:
        new, timed = stamped(new), in_periods or "time" in new
        if "id" in new:
            names = new.select(pl.selectors.by_name("id", "time", require_all=False))
            self._events["repeated"] += new.height - names.n_unique()
        if frames := {name: self._rows(name) for name in searched}:
            overlap = Overlap.of(_stacked(frames).drop("period"), new)
            matches = self._settle(overlap, on_conflict, timed)
            known = matches >= 0
            self._replace(frames, matches[known], new.filter(known))
            new = new.filter(~known)
        if new.height:
            earlier = [self._rows(period)] if period in searched else []
            self.touched[period] = pl.concat([*earlier, new], how="diagonal_relaxed")

    def _settle(self, overlap: Overlap, on_conflict: OnConflict | None, timed: bool) -> Array:
        """For each new row, the stored row whose place it takes, or -1."""
        resent, conflicts = int((overlap.resent >= 0).sum()), int((overlap.conflicting >= 0).sum())
        if conflicts and not on_conflict and (timed or resent):
            raise InputError(
                f"The history already has the id{' and time' if timed else ''} of "
                f"{counted(conflicts, 'row')} or more of this batch, with other values. Nothing "
                "was stored. If they are different rows, add --on-conflict add; if they correct "
                "the stored ones, --on-conflict replace."
            )
        if on_conflict == "replace":
            self._events.update(resent=resent, replaced=conflicts, lookalikes=overlap.lookalikes)
            return np.maximum(overlap.resent, overlap.conflicting)
        if conflicts and (overlap.coarse or not timed):  # so equal values prove nothing
            self._events.update(sharing=conflicts + resent)
            return np.full(len(overlap.resent), -1)
        self._events.update(resent=resent, sharing=conflicts, lookalikes=overlap.lookalikes)
        return overlap.resent

    def _replace(self, frames: dict[str, pl.DataFrame], rows: Array, new: pl.DataFrame) -> None:
        """Put new values in some of the frames' rows. An empty outcome leaves the stored one."""
        start = 0
        for period, frame in frames.items():
            inside = (start <= rows) & (rows < start + frame.height)
            if inside.any():
                at, values = rows[inside] - start, new.filter(inside).drop("batch", strict=False)
                old = frame[at]
                self._events["relabelled"] += int((values["target"] != old["target"]).sum())
                values = values.with_columns(pl.col("target").fill_null(old["target"]))
                rest = frame[all_but(frame.height, at)]
                updated = old.with_columns(values.get_columns())
                self.touched[period] = pl.concat([rest, updated], how="diagonal_relaxed")
            start += frame.height


def _stacked(frames: dict[str, pl.DataFrame]) -> pl.DataFrame:
    named = (frame.with_columns(period=pl.lit(period)) for period, frame in frames.items())
    return pl.concat(named, how="diagonal_relaxed")
