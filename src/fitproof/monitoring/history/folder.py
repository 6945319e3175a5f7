"""The files of a history. A crash leaves the old history or the new, and damage is never silent.

Each period's rows are a Parquet file that is never changed. One index, replaced last and at once,
names those files with their checksums, and holds the periods' summaries.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fitproof.data.task import Task, task_named
from fitproof.io.files import copying_from, ignore_in_git, locked, write_bytes, write_text, writing
from fitproof.io.store import as_parquet, check_format, checksum, read_parquet, reading, verified
from fitproof.models.running import without_predictors
from fitproof.monitoring.periods import Summary
from fitproof.monitoring.reference import Reference
from fitproof.progress import track
from fitproof.unlabelled.estimation import Estimation
from fitproof.unlabelled.reweighting import Reweighting

_REFERENCE, _INDEX, _ROWS, _JOURNAL = "reference.msgpack", "history.msgpack", "periods", ".journal"
_PERIOD_FILES = f"{_ROWS}/{'[0-9a-f]' * 16}.parquet"
_OTHERWISE = "start a new history"
FORMAT = 3  # 1 had no checksum; see `_upgrade_reference` and `_upgrade_index` for 2


@dataclass(frozen=True)
class _Kind:
    kind: str  # of the task


@dataclass(frozen=True)
class Saved(_Kind):
    reference: Reference
    settings: dict[str, Any]  # the options that shaped it
    fingerprint: int  # of the data
    indexed: bool = False  # an index was written before it, as 0.1.0 did not do


@dataclass
class _Index:
    summaries: list[Summary] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # by period
    checksums: dict[str, str] = field(default_factory=dict)  # by file, the reference's too
    sizes: dict[str, int] = field(default_factory=dict)  # of the periods' files
    timed: bool = True  # all are periods, and none is just a batch


def is_history(source: Any) -> bool:
    """Whether a folder holds a history, or what is left of one."""
    is_folder = isinstance(source, str) and os.path.isdir(source)  # noqa: PTH112 (never raises)
    return is_folder and any(any(Path(source).glob(n)) for n in (_REFERENCE, _INDEX, _PERIOD_FILES))


@contextmanager
def open_folder(name: str) -> Iterator["Folder"]:
    """Hold the folder against other runs."""
    path = Path(name)
    with locked(path / _INDEX), copying_from([path / _INDEX]):  # once private, it stays so
        yield Folder(path)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.saved = _read_saved(path / _REFERENCE) if (path / _REFERENCE).exists() else None
        needs_index = any(path.glob(_PERIOD_FILES)) or (self.saved and self.saved.indexed)
        has_index = needs_index or (path / _INDEX).exists()
        self.index = _read_index(path / _INDEX) if has_index else _Index()
        if self.index.files:
            self._verify(path / _REFERENCE)
        for file in map(self._file, self.index.files):
            with reading(file, _OTHERWISE):
                if file.stat().st_size != self.index.sizes.get(file.name):
                    self._verify(file)

    @property
    def strays(self) -> list[Path]:
        """Files of rows that the index does not know, as when it was restored from a backup."""
        known = {*self.index.files.values(), *self._journalled()}
        return sorted(file for file in self.path.glob(_PERIOD_FILES) if file.name not in known)

    def begin(self, saved: Saved) -> None:
        self._ignore_in_git()
        pack(self.path / _INDEX, self.index)
        reference = replace(saved.reference, like=without_predictors(saved.reference.like))
        pack(self.path / _REFERENCE, replace(saved, reference=reference, indexed=True))
        self.saved = saved

    def read(self, period: str) -> pl.DataFrame:
        file = self._file(period)
        return read_parquet(file, self.index.checksums.get(file.name))

    def write(self, frames: dict[str, pl.LazyFrame], summaries: list[Summary], timed: bool) -> None:
        """Replace some periods' rows, and all the summaries."""
        index = self.index
        self._ignore_in_git()
        self._tidy()
        if not (self.path / _INDEX).exists():
            pack(self.path / _INDEX, index)
        names = {period: f"{os.urandom(8).hex()}.parquet" for period in frames}
        replaced = [index.files[period] for period in frames if period in index.files]
        write_text(self.path / _JOURNAL, "\n".join([*names.values(), *replaced]))
        for period, frame in track(frames.items(), "Storing periods"):
            content = as_parquet(frame.collect())
            write_bytes(self.path / _ROWS / names[period], content, private=True)
        files, checksums, sizes = index.files | names, {}, {}
        for file in (self.path / _REFERENCE, *(self.path / _ROWS / n for n in files.values())):
            with reading(file, _OTHERWISE):
                checksums[file.name] = index.checksums.get(file.name) or checksum(file.read_bytes())
                sizes[file.name] = file.stat().st_size
        self.index = _Index(summaries, files, checksums, sizes, timed)
        pack(self.path / _INDEX, self.index)
        self._tidy()

    def _file(self, period: str) -> Path:
        return self.path / _ROWS / Path(self.index.files[period]).name

    def _verify(self, file: Path) -> None:
        with reading(file, _OTHERWISE):
            verified(file.read_bytes(), self.index.checksums.get(file.name))

    def _journalled(self) -> list[str]:
        """The files that the last write meant to add or replace, if it did not finish."""
        journal = self.path / _JOURNAL
        return journal.read_text(errors="replace").split() if journal.exists() else []

    def _tidy(self) -> None:
        """Delete only what a write has itself replaced or abandoned."""
        with writing(self.path):
            unwanted = set(self._journalled()) - set(self.index.files.values())
            for file in self.path.glob(f"{_ROWS}/*"):
                if file.name in unwanted or file.suffix == ".draft":
                    file.unlink()
            (self.path / _JOURNAL).unlink(missing_ok=True)

    def _ignore_in_git(self) -> None:
        names = (_REFERENCE, _INDEX, _ROWS, _JOURNAL, f".{_INDEX}.lock", ".*.draft")
        ignore_in_git(self.path, [f"/{name}" for name in names])


def _read_saved(path: Path) -> Saved:
    """The reference, whose task and estimator are of the types that its `kind` names."""
    with reading(path, _OTHERWISE):
        body = unpack(path, _upgrade_reference)
        task = task_named(msgspec.msgpack.decode(body, type=_Kind).kind)
        built = partial(_built, task)
        saved = msgspec.msgpack.decode(body, type=Saved, dec_hook=built)
        reference = saved.reference
        if reference.estimator is not None:
            kinds = Estimation.require(reference.like.task).stored_as | Reweighting
            estimator = msgspec.convert(reference.estimator, kinds, dec_hook=built)
            reference = replace(reference, estimator=estimator)
    return replace(saved, reference=reference)


def _read_index(path: Path) -> _Index:
    with reading(path, _OTHERWISE):
        body = unpack(path, _upgrade_index)
        return msgspec.msgpack.decode(body, type=_Index, dec_hook=partial(_built, Task))


def _upgrade_reference(saved: dict[str, Any]) -> None:
    saved["kind"] = saved["reference"]["like"]["task"]["kind"]
    saved["reference"]["every"] = saved["settings"]["every"]
    _upgrade_summaries(saved["reference"]["periods"])
    _upgrade_rows(saved["reference"])


def _upgrade_rows(part: dict[str, Any]) -> None:
    """Rows held their task, of which they now keep the classes."""
    if "task" in part and "prediction" in part:
        stored = part.pop("task")
        task = msgspec.convert(stored, task_named(stored["kind"]))
        part.update(classes=task.classes, has_positive=task.has_positive)
    for inner in part.values():
        if isinstance(inner, dict):
            _upgrade_rows(inner)


def _upgrade_index(index: dict[str, Any]) -> None:
    index["timed"] = not any(label.startswith("batch ") for label in index["files"])
    _upgrade_summaries(index["summaries"])


def _upgrade_summaries(summaries: list[dict[str, Any]]) -> None:
    for summary in summaries:
        for histogram in summary["histograms"]:
            histogram["extremes"] = histogram.pop("reach")


def pack(path: Path, value: object) -> None:
    """Write dataclasses of arrays and frames as MessagePack."""
    body = msgspec.msgpack.encode(value, enc_hook=_plain)
    write_bytes(path, msgspec.msgpack.encode((FORMAT, (checksum(body), body))), private=True)


def unpack(path: Path, upgrade: Callable[[dict[str, Any]], None]) -> bytes:
    """The verified body of a file, in the present format."""
    version, raw = msgspec.msgpack.decode(path.read_bytes(), type=tuple[int, msgspec.Raw])
    check_format(path, version, range(1, FORMAT + 1))
    body = bytes(raw)
    if version > 1:
        expected, body = msgspec.msgpack.decode(body, type=tuple[str, bytes])
        verified(body, expected)
    if version == FORMAT:
        return body
    try:
        upgrade(fields := msgspec.msgpack.decode(body))
    except (LookupError, TypeError, AttributeError):  # format 1 has no checksum to tell
        raise OSError("it lacks some of its parts") from None
    return msgspec.msgpack.encode(fields)


def _plain(value: Any) -> Any:
    if isinstance(value, pl.DataFrame | pl.Series):
        pl.DataFrame(value).write_ipc(stored := io.BytesIO())
        return stored.getvalue()
    if isinstance(value, str):  # a note
        return str(value)
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    return value.item()  # NumPy's numbers


def _built(task: type[Task], kind: Any, value: Any) -> Any:
    if kind is Task:
        return msgspec.convert(value, task)
    if kind in (pl.DataFrame, pl.Series):
        frame = pl.read_ipc(io.BytesIO(value))
        return frame if kind is pl.DataFrame else frame.to_series()
    dtype, shape, cells = value
    return np.frombuffer(cells, dtype).reshape(shape)
