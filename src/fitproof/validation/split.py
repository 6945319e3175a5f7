"""The `split` command, which writes the parts and seals the last."""

import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from fitproof.data.roles import Roles
from fitproof.data.subsets import rows_of
from fitproof.errors import InputError
from fitproof.evaluation.verdict import led_by, worst_finding
from fitproof.io.export import is_table, write_as_read, write_table
from fitproof.io.files import copying_from, locked, writing
from fitproof.io.reading import Reading
from fitproof.io.table import Table, read_table
from fitproof.options import (
    OMITTED,
    Column,
    FilePath,
    Given,
    Names,
    Option,
    Source,
    mention,
    option,
    positional,
)
from fitproof.progress import announce
from fitproof.project.command import Output, command
from fitproof.project.fingerprints import Fingerprint
from fitproof.project.seal import seal_part
from fitproof.report.report import Report
from fitproof.results.phrases import counted, listing, quoted, some
from fitproof.results.result import Verdict
from fitproof.stats.rows import Array
from fitproof.validation.parts import Method, Population, deal, describe_parts


@dataclass(frozen=True, kw_only=True)
class SplitOptions(Reading, Output):
    """Splitting"""

    reports_by_default: ClassVar[bool] = False

    data: Given[Source] = field(
        default=OMITTED, kw_only=False, metadata=positional("a file, folder or glob to split")
    )
    out: Option[FilePath, str] = option("where to write the parts", "split", metavar="FOLDER")
    shares: Option[float | str | Sequence[float], Sequence[float]] = option(
        "the sizes of train, test and sealed, or of train and sealed (default: 60,20,20)",
        (),
        metavar="A,B,C",
        commas=True,
    )
    method: Method | None = option(
        "how to deal the rows (default: by --time, else by --unit, else stratified by --target)"
    )
    target: Given[Column] = option(
        "the outcome, which every part gets in like shares", metavar="COLUMN"
    )
    unit: Given[Column] = option("what rows belong together: a user, a patient", metavar="COLUMN")
    query: Given[Column] = option("a ranking's query, which is the default unit", metavar="COLUMN")
    time: Given[Column] = option(
        "a timestamp; the latest rows are sealed (default: the column of dates)", metavar="COLUMN"
    )
    ignore: Names = option(
        "columns that are neither time nor target; they stay in the parts",
        (),
        metavar="A,B",
        commas=True,
    )
    drop_missing: bool = option("leave out, and count, rows without a unit or time", False)
    overwrite: bool = option("replace parts that are already there", False)
    seed: int = option("the seed of the deal", 0, between=(0, 2**32 - 1), metavar="N")


class Split(Report):
    __slots__ = ("_dealt",)  # which keeps it out of the JSON
    _dealt: tuple[Table, dict[str, Array]]

    @property
    def parts(self) -> dict[str, pl.DataFrame]:
        """Each part as a Polars frame. The seal holds for a frame too."""
        table, rows = self._dealt
        typed = pl.DataFrame([table.feature(column) for column in table.columns])
        return {name: rows_of(typed, index) for name, index in rows.items()}


@command(SplitOptions)
def split(options: SplitOptions) -> Split:
    """Which rows are for training, for testing, and sealed until the end?

    The parts are written to the folder `out`, and are the `parts` of the result.
    """
    shares = _shares(options.shares)
    if options.data is None:
        raise InputError("There is no data to split. Give a file or a frame.")
    announce("Reading the data")
    table = read_table(options.data, options)
    files = _files(table, list(shares), options)
    roles = Roles(
        target=options.target,
        unit=options.query if options.unit is None else options.unit,
        time=options.time,
        ignore=options.ignore,
        drop_missing=options.drop_missing,
        timezone=options.timezone,
    )
    population = Population.of(table, roles, options.method)
    method = options.method or population.method
    announce("Splitting the rows")
    parts = deal(population, method, shares, options.seed)
    kept = population.cells.of(np.arange(len(table)))
    rows = {name: kept[index] for name, index in parts.items()}
    paths = {name: file.as_posix() for name, file in files.items()}
    evidence = describe_parts(population, method, parts, paths)

    announce("Writing the parts")
    target = population.columns.get("target")
    fingerprint = Fingerprint.of(population.cells.table, rows["sealed"], target)
    cells = pl.DataFrame({name: table.raw(name) for name in table.columns})
    with _drafts(files) as drafts:
        for name, draft in drafts.items():
            with copying_from([files[name]]):
                _write(table, rows_of(cells, rows[name]), draft)
        for file in files.values():  # old parts and new ones overlap, so they never lie together
            file.resolve().unlink(missing_ok=True)
        evidence += seal_part(table, fingerprint, files["sealed"], options.folder)
        for name, draft in drafts.items():
            shutil.move(draft, files[name].resolve())
    sizes = listing(f"{len(index):,} {name}" for name, index in rows.items())
    sentences = [
        f"From now on, work with {some([*paths.values()][:-1])}. Commands refuse the sealed rows, "
        f"in the original file too, until you add {mention('unseal', True)}, which is recorded."
    ]
    if method == "time" and options.time is None:
        stratified = mention("method", "stratified")
        sentences.append(f"If the order in time does not matter, add {stratified} or random.")
    used = len(population.cells)
    headline = f"Split {counted(used, 'row')} {population.how(method)}: {sizes}."
    verdict = led_by(worst_finding(evidence.findings), Verdict("good", headline, sentences))
    result = Split.of(
        evidence,
        command="split",
        rows={"read": len(table), "used": used, **population.cells.left_out},
        verdict=verdict,
        notes=[*table.notes, *population.cells.notes],
        about={"data": table.name, "method": method, "seed": options.seed, "files": paths},
    )
    result._dealt = table, rows
    return result


def _shares(given: Sequence[float]) -> dict[str, float]:
    shares = list(given or (60, 20, 20))
    whole = any(math.isclose(sum(shares), total, rel_tol=0.011) for total in (1, 100))
    if len(shares) not in (2, 3) or not whole or min(shares) <= 0:
        raise InputError(
            f"--shares is {','.join(f'{share:g}' for share in shares)}. Give two or three positive "
            "numbers that add up to 100, such as 60,20,20."
        )
    return dict(zip([*["train", "test"][: len(shares) - 1], "sealed"], shares, strict=True))


def _files(table: Table, names: list[str], options: SplitOptions) -> dict[str, Path]:
    folder = Path(options.out).expanduser()
    suffix = _suffix(table)
    files = {name: folder / f"{name}{suffix}" for name in names}
    inputs = {file.resolve() for file in table.files}
    for file in files.values():
        if file.resolve() in inputs:
            raise InputError(f"{quoted(file)} is being split. Name another folder with --out.")
        if file.exists() and not options.overwrite:
            raise InputError(
                f"{quoted(file)} already exists. Name another folder (--out), or add --overwrite."
            )
    others = (file for name in ("train", "test", "sealed") for file in folder.glob(f"{name}.*"))
    for stale in others:
        is_part = is_table(stale) and len(stale.suffixes) == 1 and stale.resolve() not in inputs
        if is_part and stale not in files.values():
            raise InputError(
                f"{quoted(stale)} would overlap the new parts. Delete it, or use --out."
            )
    return files


@contextmanager
def _drafts(files: dict[str, Path]) -> Iterator[dict[str, Path]]:
    """A hidden place for each part, while no other split writes to their folder."""
    folder = files["sealed"].parent
    hidden = folder / ".fitproof" / "drafts"
    with writing(folder), locked(hidden):
        try:
            yield {name: hidden / file.name for name, file in files.items()}
        finally:
            shutil.rmtree(hidden, ignore_errors=True)


def _suffix(table: Table) -> str:
    """Cells that were read as text go into text files, and typed ones into Parquet."""
    if not table.separators:
        return ".parquet"
    if all({".jsonl", ".ndjson", ".json"} & set(file.suffixes) for file in table.files):
        return ".jsonl"
    return ".tsv" if table.separators == {"\t"} else ".csv"


def _write(table: Table, frame: pl.DataFrame, file: Path) -> None:
    if table.separators and None not in table.separators:
        write_as_read(frame, file, min(filter(None, table.separators)))
    else:
        write_table(frame, file)
