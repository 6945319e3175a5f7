"""A fitted reference and production's history, kept in a folder.

Each period's rows are a Parquet file that is never changed. One index, replaced last and at once,
names those files and holds the periods' summaries. So a crash leaves the old history or the new.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitproof.analyses.monitoring.late_labels import LateLabels
from fitproof.analyses.monitoring.summaries.reference import Reference
from fitproof.analyses.monitoring.summaries.summary import Summary
from fitproof.data.dataset import Dataset
from fitproof.data.encoding.periods import in_order
from fitproof.errors import InputError
from fitproof.files import locked, replacing
from fitproof.project.monitoring import batches
from fitproof.project.monitoring.packing import pack, unpack
from fitproof.stats.rows import Groups

_REFERENCE, _INDEX, _ROWS = "reference.msgpack", "history.msgpack", "periods"


@dataclass(frozen=True)
class Saved:
    reference: Reference
    settings: dict[str, Any]  # the options that shaped it
    fingerprint: int  # of the data


@dataclass
class _Index:
    summaries: list[Summary] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # by period
    batches: list[int] = field(default_factory=list)  # fingerprints of those that had no periods


def is_history(source: Any) -> bool:
    return isinstance(source, str) and os.path.isfile(Path(source) / _REFERENCE)  # noqa: PTH113


@contextmanager
def open_history(folder: str) -> Iterator["History"]:
    """Hold the folder against other runs."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f'Cannot keep a history in "{folder}": {error.strerror}.') from error
    with locked(Path(folder) / _INDEX):
        yield History(Path(folder))


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.saved = unpack(folder / _REFERENCE, Saved) if is_history(str(folder)) else None
        self._index = unpack(folder / _INDEX, _Index) if (folder / _INDEX).exists() else _Index()
        self._open: dict[str, pl.DataFrame] = {}  # the periods that this run has touched
        if self._index.files and self.saved is None:
            raise InputError(f'"{folder}" has lost its {_REFERENCE}. Restore it, or start anew.')

    @property
    def summaries(self) -> list[Summary]:
        return self._index.summaries

    @property
    def touched(self) -> list[str]:
        return list(self._open)

    def begin(self, saved: Saved) -> None:
        pack(self.folder / _REFERENCE, saved)
        self.saved = saved

    def add(self, batch: Dataset, features: list[str]) -> None:
        frame, periods = batches.to_frame(batch, features), batch.periods
        if periods is None:
            known, own = self._index.batches, batches.fingerprint(frame)
            known += [own] * (own not in known)
            periods = Groups(np.zeros(len(batch), int), (f"batch {known.index(own) + 1}",))
        for label, rows in zip(periods.labels, periods.members, strict=True):
            self._open[label] = batches.merged(self._read(label), frame[rows])

    def label(self, labels: LateLabels, like: Dataset) -> int:
        """Give stored rows their late outcomes, and count the ids that matched."""
        for period in self._index.files.keys() - self._open.keys():
            ids = self._scan(period, pl.selectors.by_name("id", require_all=False))
            if ids.width and ids["id"].is_in(labels.ids.implode()).any():
                self._open[period] = self._scan(period, pl.all())
        kept = pl.selectors.by_name("id", "target", "prediction", require_all=False)
        if not (frames := {period: own.select(kept) for period, own in self._open.items()}):
            return 0
        known, matched = labels.added_to(
            replace(batches.to_dataset(frames, like), name="the history")
        )
        target, start = pl.Series(known.target).set(pl.Series(~known.labelled), None), 0
        for period, frame in self._open.items():
            self._open[period] = frame.with_columns(target=target.slice(start, frame.height))
            start += frame.height
        return matched

    def commit(self, like: Dataset, summarise: Callable[[Dataset], list[Summary]]) -> None:
        """Summarise the touched periods anew, each on its own so that batching leaves no trace."""
        if not self._open:
            return
        summaries, files = {each.label: each for each in self.summaries}, self._index.files
        for period, frame in self._open.items():
            (summaries[period],) = summarise(batches.to_dataset({period: frame}, like))
            files[period] = f"{os.urandom(8).hex()}.parquet"
            with replacing(self.folder / _ROWS / files[period]) as draft:
                frame.write_parquet(draft)
        starts = np.array([each.start for each in summaries.values()], float)
        periods = Groups(np.arange(len(summaries)), tuple(summaries))
        order = in_order(periods, None if np.isnan(starts).any() else starts).labels
        self._index.summaries = [summaries[period] for period in order]
        pack(self.folder / _INDEX, self._index)
        for path in (self.folder / _ROWS).glob(f"{'[0-9a-f]' * 16}.parquet"):
            if path.name not in files.values():
                path.unlink()

    def _read(self, period: str) -> pl.DataFrame | None:
        return self._scan(period, pl.all()) if period in self._index.files else None

    def _scan(self, period: str, columns: pl.Expr) -> pl.DataFrame:
        path = self.folder / _ROWS / Path(self._index.files[period]).name
        try:
            return pl.scan_parquet(path, glob=False).select(columns).collect()
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f'"{path}" is damaged or gone. Restore it, or start anew.') from error
