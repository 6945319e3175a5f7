"""Production's rows by period, as batches and late labels change them.

Only one period need be in memory at a time. The others wait in temporary files.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import uuid4

import numpy as np
import polars as pl

from fitproof.data.batches.batches import Local
from fitproof.data.dataset import Dataset
from fitproof.data.encoding.periods import cut, in_order
from fitproof.engine.passes import Large, refusal
from fitproof.errors import InputError
from fitproof.io import limits
from fitproof.io.files import writing
from fitproof.monitoring.history import batches
from fitproof.monitoring.history.batches import OnConflict, Overlap
from fitproof.monitoring.history.folder import Folder
from fitproof.monitoring.late_labels import LateLabels
from fitproof.monitoring.options import Monitoring
from fitproof.monitoring.periods import Summary
from fitproof.monitoring.reference import Reference, summarise
from fitproof.monitoring.watched import with_shifts
from fitproof.options import mention
from fitproof.progress import track
from fitproof.results.notes import notes_without
from fitproof.results.phrases import counted, quoted
from fitproof.stats.merging import Bundle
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


@dataclass(eq=False)
class History:
    folder: Folder
    scratch: Path
    reference: Reference
    options: Monitoring
    on_conflict: OnConflict | None = None
    touched: dict[str, pl.LazyFrame] = field(default_factory=dict)  # with this run's changes
    room: float = limits.MEMORY  # the bytes of rows that may still wait in memory

    def __post_init__(self) -> None:
        self.timed = self.folder.index.timed  # every batch came in periods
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

    def split(self, batch: Dataset) -> Bundle:
        """A list of frames for each period, or for "" if there are no periods."""
        features = [column.name for column in self.reference.columns if column.role == "feature"]
        stored = self.reference.like.described.columns if self.options.slice else features
        frame, groups = batches.to_frame(batch, stored), batch.periods or Groups.whole(len(batch))
        parts = zip(groups.labels, (frame[rows] for rows in groups.members), strict=True)
        return Bundle({period: [self._kept(rows)] for period, rows in parts if rows.height})

    def add(self, frames: Bundle) -> None:
        """Rows are sought in their own period, or in all if they have none."""
        known = list(self.folder.index.files)
        for period, parts in track(frames.items(), "Adding periods"):
            new = pl.concat(parts, how="diagonal_relaxed").collect()
            if period:
                self._merge(new, period, [period] if period in known else [], True)
            else:
                self._merge(new, f"batch {len(known) + 1}", known, "time" in new)
                self.timed = self.timed and not self.touched.keys() - set(known)

    def add_batches(self, large: Large) -> Dataset:
        """Add more rows than fit in memory, and return a sample that knows their number."""
        known, self.room = large.known, 0
        if not isinstance(large.batches, Local):
            raise refusal("On Spark, --history or --labels", "Give the Parquet files without Spark")
        if known.periods is None:
            raise refusal("Without periods, --history or --labels", "Add --time or --period")
        self.add(large.reduce(lambda rows: self.split(with_shifts(rows)), "Sorting", features=True))
        return replace(large.sample(), notes=tuple(notes_without(known.notes, "left_out")))

    def label(self, labels: LateLabels) -> str:
        """Give stored rows their late outcomes, and say how many matched."""
        frames, keys = {}, []
        for period in track(dict.fromkeys([*self.folder.index.files, *self.touched]), "Labelling"):
            frame = self._rows(period)
            if "id" in frame and frame["id"].is_in(labels.ids.implode()).any():
                is_kept = period in self.touched
                frames[period] = self.touched[period] if is_kept else self._kept(frame)
                keys.append(frame.select(batches.KEY, period=pl.lit(period, pl.Categorical)))
        if not frames:
            return labels.note(0)
        rows = pl.concat(keys, how="diagonal_relaxed")
        time, periods = rows.get_column("time", default=None), rows["period"].cast(pl.String)
        joined = labels.join(rows["id"], time, periods, "the history")
        matched = np.flatnonzero(~joined.unmatched)
        late = replace(self.reference.like, target=labels.outcomes[joined.rows[matched]])
        self._replace(frames, matched, batches.outcome_column(late).to_frame())
        return labels.note(len(matched))

    def summarise(self) -> list[Summary]:
        """Every period in order. Each is summarised alone, so that batching leaves no trace."""
        reference, like = self.reference, self.reference.like
        summaries = {summary.label: summary for summary in self.folder.index.summaries}
        for period in track(self.touched, "Measuring periods"):
            frame = batches.in_fixed_order(self._rows(period))
            self.touched[period], rows = self._kept(frame), batches.to_dataset(frame, period, like)
            if reference.every and rows.time is not None:
                rows = replace(rows, partial_periods=cut(rows.time, reference.every, like.zone)[1])
            (summaries[period],) = summarise(reference, rows, self.options)
        starts = np.array([summary.start for summary in summaries.values()], float)
        periods = Groups(np.arange(len(summaries)), tuple(summaries))
        dated = starts.size and not np.isnan(starts).any()
        order = in_order(periods, starts if dated else None).labels
        for period in order[1:-1]:  # only the two ends can be covered in part
            summaries[period] = replace(summaries[period], partial=False)
        return [summaries[period] for period in order]

    def _kept(self, frame: pl.DataFrame) -> pl.LazyFrame:
        """The rows in memory while there is room, and after that in a temporary file."""
        self.room -= frame.estimated_size()
        if self.room > 0:
            return frame.lazy()
        with writing(path := self.scratch / uuid4().hex):
            frame.write_ipc(path, compression="lz4")
        return pl.scan_ipc(path, glob=False)

    def _rows(self, period: str) -> pl.DataFrame:
        if period in self.touched:
            return self.touched[period].collect()
        return self.folder.read(period)

    def _merge(self, new: pl.DataFrame, period: str, searched: list[str], timed: bool) -> None:
        new = new.with_columns(batch=pl.lit(batches.fingerprint(new), pl.Int64))
        if "id" in new:
            self._events["repeated"] += new.height - new.select(batches.KEY).n_unique()
        frames = {name: self._rows(name).lazy() for name in searched}
        if frames:
            stored = pl.concat(frames.values(), how="diagonal_relaxed").collect()
            matches = self._settle(Overlap.of(stored, new), timed)
            known = matches >= 0
            self._replace(frames, matches[known], new.filter(known))
            new = new.filter(~known)
        if new.height:
            earlier = [self._rows(period)] if period in searched else []
            self.touched[period] = self._kept(pl.concat([*earlier, new], how="diagonal_relaxed"))

    def _settle(self, overlap: Overlap, timed: bool) -> Array:
        """For each new row, the stored row whose place it takes, or -1."""
        resent, conflicts = int((overlap.resent >= 0).sum()), int((overlap.conflicting >= 0).sum())
        if conflicts and not self.on_conflict and (timed or resent):
            raise InputError(
                f"The history already has the id{' and time' if timed else ''} of "
                f"{counted(conflicts, 'row')} or more of this batch, with other values. Nothing "
                "was stored. If they are different rows, add --on-conflict add; if they correct "
                "the stored ones, --on-conflict replace."
            )
        if self.on_conflict == "replace":
            self._events.update(resent=resent, replaced=conflicts, lookalikes=overlap.lookalikes)
            return np.maximum(overlap.resent, overlap.conflicting)
        if conflicts and (overlap.coarse or not timed):  # so equal values prove nothing
            self._events.update(sharing=conflicts + resent)
            return np.full(len(overlap.resent), -1)
        self._events.update(resent=resent, sharing=conflicts, lookalikes=overlap.lookalikes)
        return overlap.resent

    def _replace(self, frames: dict[str, pl.LazyFrame], rows: Array, new: pl.DataFrame) -> None:
        """Put new values in some of the frames' rows. An empty outcome leaves the stored one."""
        start = 0
        for period, frame in zip(frames, map(pl.LazyFrame.collect, frames.values()), strict=True):
            inside = (start <= rows) & (rows < start + frame.height)
            if inside.any():
                at, values = rows[inside] - start, new.filter(inside).drop("batch", strict=False)
                old = frame[at]
                self._events["relabelled"] += int((values["target"] != old["target"]).sum())
                outcomes = values.select("target", pl.selectors.starts_with(batches.JUDGED))
                labelled = values["target"].is_not_null()
                values = values.with_columns(v.zip_with(labelled, old[v.name]) for v in outcomes)
                parts = frame[batches.all_but(frame.height, at)], old.with_columns(*values)
                self.touched[period] = self._kept(pl.concat(parts, how="diagonal_relaxed"))
            start += frame.height
