"""Where runs are kept: every run in a local store, and the accepted one in a folder to commit."""

import hashlib
import io
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import msgspec
import polars as pl

from fitproof.errors import InputError
from fitproof.files import locked, replacing, write_text
from fitproof.options import option
from fitproof.project.runs.run import Run, damaged
from fitproof.render.report import Report

_ABANDONED = 86_400  # seconds after which a draft belongs to no living run


@dataclass(kw_only=True)
class Records:
    """Recorded runs"""

    reads_config: ClassVar[Literal["always", "on the command line", "never"]] = "always"

    store: str | None = option(
        "where runs are recorded (default: .fitproof/runs beside fitproof.toml)", metavar="FOLDER"
    )
    benchmark: str | None = option(
        "where the accepted run is kept; once named, it must exist (default: fitproof-benchmark "
        "beside fitproof.toml)",
        metavar="FOLDER",
    )

    def places(self, folder: Path) -> tuple["Store", "Benchmark"]:
        store = Store(Path(self.store or folder / ".fitproof" / "runs"))
        return store, Benchmark(Path(self.benchmark or folder / "fitproof-benchmark"))


@dataclass(frozen=True)
class Store:
    """A numbered folder for each run. It appears whole, by one rename, and never changes."""

    folder: Path

    def numbers(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdecimal())

    def read(self, number: int | None = None) -> Run:
        """A run, by default the latest."""
        if number is None or not self._place(number).is_dir():
            if not (known := self.numbers()):
                raise InputError(f'There are no runs in "{self.folder}". Run `fitproof check`.')
            if number is not None:
                raise InputError(f"There is no run {number}. Choose {known[0]} to {known[-1]}.")
            number = known[-1]
        return Run.read(self._place(number) / "run.json")

    def predictions(self, run: Run) -> pl.DataFrame:
        return _read_predictions(self._place(run.number), run)

    def result(self, run: Run) -> Report:
        path = self._place(run.number) / "result.json"
        try:
            return Report.from_dict(msgspec.json.decode(path.read_bytes()))
        except (OSError, msgspec.MsgspecError) as error:
            raise damaged(path, error) from None

    def record(self, run: Run, predictions: pl.DataFrame, result: Report) -> int:
        """Add a run under the next free number, and return that."""
        with self._draft() as draft:
            with replacing(draft / run.predictions) as file:
                predictions.write_parquet(file)
            write_text(draft / "result.json", result.to_json())
            while True:
                number = max(self.numbers(), default=0) + 1
                write_text(
                    draft / "run.json", msgspec.structs.replace(run, number=number).to_json()
                )
                try:
                    draft.rename(self._place(number))
                except OSError:
                    if not self._place(number).exists():  # else another run took it first
                        raise
                else:
                    return number

    def _place(self, number: int) -> Path:
        return self.folder / f"{number:05}"

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        draft = self.folder / f".{os.urandom(6).hex()}.run"
        try:
            if not self.folder.exists():
                write_text(self.folder / ".gitignore", "*\n")
            for old in self.folder.glob(".*.run"):
                if _age(old) > _ABANDONED:
                    shutil.rmtree(old, ignore_errors=True)
            yield draft
        except OSError as error:
            problem = f'Cannot record the run in "{self.folder}": {error.strerror}'
            raise InputError(f"{problem}. Name another --store, or add --no-record.") from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@dataclass(frozen=True)
class Benchmark:
    """benchmark.json names its predictions by their content, so replacing it is one step."""

    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / "benchmark.json"

    def read(self) -> Run | None:
        return Run.read(self.path) if self.path.exists() else None

    def predictions(self, run: Run) -> pl.DataFrame:
        return _read_predictions(self.folder, run)

    def write(self, run: Run, predictions: pl.DataFrame, store: Store) -> None:
        predictions.write_parquet(packed := io.BytesIO())
        name = f"predictions-{hashlib.sha256(packed.getvalue()).hexdigest()[:12]}.parquet"
        with locked(store.folder / "accept"):
            with replacing(self.folder / name) as file:
                file.write_bytes(packed.getvalue())
            write_text(self.path, msgspec.structs.replace(run, predictions=name).to_json())
            for old in self.folder.glob(f"predictions-{'[0-9a-f]' * 12}.parquet"):
                if old.name != name:
                    old.unlink()


def _read_predictions(folder: Path, run: Run) -> pl.DataFrame:
    path = folder / Path(run.predictions).name
    try:
        return pl.read_parquet(path.read_bytes())
    except (OSError, pl.exceptions.PolarsError) as error:
        raise damaged(path, error) from None


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:  # its run has just finished
        return 0.0
