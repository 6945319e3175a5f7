"""Which files a path stands for, and which reader each of them needs."""

import glob
import os
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from fitproof.data.parsing.labels import natural
from fitproof.data.reading import Reading
from fitproof.data.sources import delimited, records, text, workbook
from fitproof.data.sources.part import Part, for_polars, printable, unreadable
from fitproof.errors import InputError, suggestion
from fitproof.results.phrases import listing, quoted

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "CSV"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".jsonl", ".ndjson"), "JSON Lines"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
}
_MAYBE_DATA = (".txt", ".json")  # in a folder, these count only if nothing else does


def open_path(written: str, reading: Reading) -> tuple[str, list[Part]]:
    path = Path(os.path.expanduser(written))  # noqa: PTH111  Path's raises for an unknown user
    with unreadable(quoted(written)):
        if path.is_file():
            name = printable(path.name)
            return name, [_open_file(path, name, reading)]
        files = _in_folder(path) if path.is_dir() else _matching(path, written)
    root = path if path.is_dir() else Path(*takewhile(_is_literal, path.parent.parts))
    parts = []
    for file in sorted(files, key=lambda file: (natural(file.as_posix()), file)):
        part = _open_file(file, printable(file.relative_to(root).as_posix()), reading)
        folders = (name.partition("=") for name in file.parent.parts[len(root.parts) :])
        part.constants = {
            key: _partition(value)
            for key, equals, value in folders
            if key and equals and key not in part.columns
        }
        parts.append(part)
    return printable(path.resolve().name), parts


def _is_literal(name: str) -> bool:
    return glob.escape(name) == name


def _partition(value: str) -> str:
    return "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)


def _suffix(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def _visible(names: Iterable[str]) -> bool:
    """Not hidden, not a marker such as _SUCCESS, not the lock file of an open workbook."""
    return not any(name.startswith((".", "_", "~$")) for name in names)


def _in_folder(folder: Path) -> list[Path]:
    found = [f for f in folder.rglob("*") if _visible(f.relative_to(folder).parts) and f.is_file()]
    files = [f for f in found if _suffix(f) in _FORMATS]
    formats = sorted({_FORMATS[_suffix(file)] for file in files})
    if len(formats) > 1:
        raise InputError(
            f"The folder {quoted(folder)} holds {listing(formats)} files. Name those to read with "
            f'a pattern, such as "{folder / ("*" + min(files).suffix)}".'
        )
    if files := files or [f for f in found if _suffix(f) in _MAYBE_DATA]:
        return files
    raise InputError(
        f"The folder {quoted(folder)} holds no CSV, Parquet, JSON Lines or xlsx file. Name another."
    )


def _matching(pattern: Path, written: str) -> list[Path]:
    if pattern.exists():
        raise InputError(f"{quoted(written)} is not a regular file. Save the data to one first.")
    if "://" in written:
        raise InputError(f"{quoted(written)} is not on this machine. Download it first.")
    found = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207  may be absolute
    if files := [file for file in found if file.is_file() and _visible([file.name])]:
        return files
    if "*" in written or "?" in written:
        raise InputError(f"No file matches {quoted(written)}. Check the pattern.")
    nearby = sorted(f.name for f in pattern.parent.glob("*") if _suffix(f) in _FORMATS)
    advice = suggestion(pattern.name, nearby) if nearby else "Check the path."
    raise InputError(f'There is no file "{written}". {advice}')


def _open_file(path: Path, name: str, reading: Reading) -> Part:
    part = _by_format(path, name, reading)
    part.file = path
    return part


def _by_format(path: Path, name: str, reading: Reading) -> Part:
    """A file's first bytes say more about its format than its name does."""
    with unreadable(name):
        with path.open("rb") as file:
            start = file.read(8)
        if not start:
            return Part.of(pl.DataFrame(), name=name)
        if start.startswith(b"PAR1") or _FORMATS.get(path.suffix.lower()) == "Parquet":
            return _open_parquet(path, name)
        if start.startswith(b"PK\x03\x04"):
            return workbook.open_workbook(path, name, reading)
        content = text.utf8(path, name)
        if _suffix(path) in (".jsonl", ".ndjson", ".json") or start.startswith(b'{"'):
            return records.open_records(content)
        return delimited.open_delimited(content, reading)


def _open_parquet(path: Path, name: str) -> Part:
    scan = pl.scan_parquet(for_polars(path), glob=False, hive_partitioning=False)
    columns = scan.collect_schema().names()
    position = {column: at for at, column in enumerate(columns)}  # a name could pass for a regex

    def read(wanted: list[str]) -> list[pl.Series]:
        with unreadable(name):
            return scan.select(pl.nth([position[c] for c in wanted])).collect().get_columns()

    return Part(
        name=name, columns=columns, height=scan.select(pl.len()).collect().item(), read=read
    )
