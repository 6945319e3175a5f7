"""The record of a run, the local store of all runs, and the benchmark folder to commit."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import msgspec
import polars as pl

from fitproof.data.content.traits import Description
from fitproof.errors import InputError
from fitproof.io.files import ignore_in_git, locked, write_bytes, write_text
from fitproof.io.store import as_parquet, checksum, read_parquet, read_record, reading
from fitproof.options import PathOption, option
from fitproof.project.command import Configured
from fitproof.release.codes import Subject
from fitproof.release.summaries import Summary
from fitproof.report.report import Report
from fitproof.results.estimates import estimate_table

FORMAT = 1
BENCHMARK = "fitproof-benchmark"


class Measured(msgspec.Struct, frozen=True, omit_defaults=True):
    """One metric of the model, overall or in a segment."""

    metric: str
    slice: str | None
    rows: int
    value: float | None = None
    low: float | None = None
    high: float | None = None
    error: float | None = None
    dof: float | None = msgspec.field(default=None, name="freedom")  # None is infinite
    lead: float | None = None  # over the best constant; known for all rows, not for segments
    lead_error: float | None = None
    repeats: tuple[float, ...] = ()  # the value in other runs of the same training

    @property
    def key(self) -> Subject:
        return Subject(self.metric, self.slice)


class BinLosses(msgspec.Struct, frozen=True):
    """The `metric`'s loss in those `bins` of the column's summary that are large enough."""

    column: str
    metric: str
    rows: int  # in all bins
    bins: tuple[int, ...]
    means: tuple[float, ...]
    errors: tuple[float, ...]  # of the means, were the rows independent


class Kept(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the kept predictions are, and how well they agreed with their cases' outcomes."""

    probabilistic: bool
    ranking_only: bool
    agreement: float | None
    metric: str | None = None  # that of the agreement, where the task names none


class Run(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    number: int = 0  # its folder in the store
    version: str
    recorded: str
    commit: str | None
    status: str
    reason: str | None = None  # why it was accepted
    settings: dict[str, Any]
    fingerprint: str
    rows: int
    task: str
    classes: list[str]
    unit: str | None = None  # the column, whether named or inferred
    metrics: list[str]  # those that were asked for, primary first
    directions: dict[str, str]
    estimates: list[Measured]
    summaries: list[Summary]
    losses: list[BinLosses] = []
    description: Description = Description()  # in whose terms texts and embeddings were summarised
    kept: Kept
    predictions: str = "predictions.parquet"
    checksum: str | None = None  # of that file

    @property
    def label(self) -> str:
        return f"run {self.number}"

    @property
    def short_commit(self) -> str | None:
        if self.commit and self.commit.endswith("-dirty"):
            return f"{self.commit[:7]}-dirty"
        return self.commit and self.commit[:7]

    @property
    def title(self) -> str:
        return f"{self.label} (commit {self.short_commit})" if self.commit else self.label

    def estimates_of(self, metrics: Iterable[str]) -> pl.DataFrame:
        """Its rows of the estimate table, with the run as the model."""
        chosen = (each for name in metrics for each in self.estimates if each.metric == name)
        return estimate_table(msgspec.structs.asdict(row) | {"model": self.label} for row in chosen)

    def with_repeats(self, repeats: Iterable[list[Measured]]) -> "Run":
        """This run, with the values that each estimate had in other runs of the same training."""
        others = [{each.key: each.value for each in repeat} for repeat in repeats]
        estimates = []
        for each in self.estimates:
            values = tuple(value for run in others if (value := run.get(each.key)) is not None)
            estimates.append(msgspec.structs.replace(each, repeats=values))
        return msgspec.structs.replace(self, estimates=estimates)

    def to_json(self) -> str:
        """A line for each field, estimate and column, so that a change can be reviewed."""

        def text(value: Any) -> str:
            return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()

        lines = []
        for key, value in msgspec.structs.asdict(self).items():
            if key in ("estimates", "summaries", "losses"):
                shown = "[" + ",".join(f"\n  {text(item)}" for item in value) + "\n ]"
            else:
                shown = text(value)
            lines.append(f' "{key}": {shown}')
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def read(cls, path: Path) -> "Run":
        return read_record(path, cls, FORMAT, "delete its folder")


@dataclass(frozen=True, kw_only=True)
class Records(Configured):
    """Recorded runs"""

    reads_config: ClassVar[Literal["always", "on the command line", "never"]] = "always"

    store: PathOption = option(
        "where runs are recorded (default: .fitproof/runs beside fitproof.toml)", metavar="FOLDER"
    )
    benchmark: PathOption = option(
        "where the accepted run is kept; once named, it must exist (default: fitproof-benchmark "
        "beside fitproof.toml)",
        metavar="FOLDER",
    )

    def places(self) -> tuple["Store", "Benchmark"]:
        store = Store(Path(self.store or self.folder / ".fitproof" / "runs"))
        home = Path(self.benchmark or self.folder / BENCHMARK)
        accepted = any(store.folder.glob("*accept*"))  # the mark, or the lock that 0.1.0 left
        return store, Benchmark(home, bool(self.benchmark) or home.exists() or accepted)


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
        return read_parquet(self._place(run.number) / Path(run.predictions).name, run.checksum)

    def result(self, run: Run) -> Report:
        path = self._place(run.number) / "result.json"
        with reading(path):
            return Report.from_dict(msgspec.json.decode(path.read_bytes()))

    def record(self, run: Run, predictions: pl.DataFrame, result: Report) -> int:
        """Add a run under the next free number, and return that."""
        content = as_parquet(predictions)
        run = msgspec.structs.replace(run, checksum=checksum(content))
        draft = self.folder / f".{os.urandom(6).hex()}.run"
        try:
            ignore_in_git(self.folder, ["/[0-9][0-9][0-9][0-9][0-9]*/", "/.*.run/", "/*accept*"])
            write_bytes(draft / run.predictions, content, private=True)
            write_text(draft / "result.json", result.to_json(), private=True)
            return self._publish(draft, run)
        except OSError as error:
            problem = f'Cannot record the run in "{self.folder}": {error.strerror}'
            raise InputError(f"{problem}. Name another --store, or add --no-record.") from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _publish(self, draft: Path, run: Run) -> int:
        while True:
            run = msgspec.structs.replace(run, number=max(self.numbers(), default=0) + 1)
            write_text(draft / "run.json", run.to_json(), private=True)
            try:
                draft.rename(self._place(run.number))
                return run.number
            except OSError:
                if not self._place(run.number).exists():  # else another run took it first
                    raise

    def _place(self, number: int) -> Path:
        return self.folder / f"{number:05}"


@dataclass(frozen=True)
class Benchmark:
    """benchmark.json names its predictions by their content, so replacing it is one step."""

    folder: Path
    expected: bool = False  # the project has accepted a run, so its absence is a loss

    @property
    def path(self) -> Path:
        return self.folder / "benchmark.json"

    def read(self) -> Run | None:
        return Run.read(self.path) if self.path.exists() else None

    def predictions(self, run: Run) -> pl.DataFrame:
        name = Path(run.predictions)
        return read_parquet(self.folder / name.name, name.stem.removeprefix("predictions-"))

    def write(self, run: Run, predictions: pl.DataFrame, store: Store) -> None:
        content = as_parquet(predictions)
        name = f"predictions-{checksum(content)}.parquet"
        run = msgspec.structs.replace(run, predictions=name, checksum=checksum(content))
        with locked(store.folder / "accept"):
            write_bytes(self.folder / name, content)
            write_text(self.path, run.to_json())
            write_text(store.folder / "accepted", f"{run.number}\n")
            for old in self.folder.glob(f"predictions-{'[0-9a-f]' * 12}.parquet"):
                if old.name != name:
                    old.unlink()
