"""Which files a path stands for."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fitproof.errors import InputError, suggestion
from fitproof.io.parsing.labels import natural
from fitproof.io.reading import Reading
from fitproof.io.sources.file import FORMATS, File, suffix
from fitproof.io.sources.part import printable, unreadable
from fitproof.options import Source
from fitproof.results.phrases import counted, listing, quoted

_MAYBE_DATA = (".txt", ".json")  # in a folder, these count only if nothing else does
_DELTA_LOG = "_delta_log"
_VERSIONED = {  # tables that keep superseded files, by what marks their folders
    f"{_DELTA_LOG}/": "a Delta Lake",
    "metadata/[v0-9][0-9]*.metadata.json*": "an Iceberg",
    ".hoodie/": "a Hudi",
    "manifest/manifest-list-*": "a Paimon",
    "ducklake-*.parquet": "a DuckLake",
}


def paths_in(source: Source) -> list[str]:
    """The paths or patterns that a source gives, if it is one or a list of them."""
    items: Any = source if isinstance(source, list | tuple) else [source]
    are_paths = all(isinstance(item, str | os.PathLike) for item in items)
    return list(map(os.fspath, items)) if are_paths else []


def find_files(paths: list[str], reading: Reading) -> tuple[str, list[File]]:
    """What to call the source, and its files in order. One that is named twice is read once."""
    sources = [_find(path, reading) for path in paths]
    if len(sources) == 1:
        return sources[0]
    files = list({file.path.resolve(): file for _, listed in sources for file in listed}.values())
    refuse_versioned(file.path for file in files)
    if len({file.name for file in files}) < len(files):
        files = [replace(file, name=printable(file.path.as_posix())) for file in files]
    first, count = files[0].name, len(files)
    return (f"{first} + {counted(count - 1, 'more file')}" if count > 1 else first), files


def _find(written: str, reading: Reading) -> tuple[str, list[File]]:
    path = Path(os.path.expanduser(written))  # noqa: PTH111  Path's raises for an unknown user
    with unreadable(quoted(written)):
        if path.is_file() or (path / _DELTA_LOG).is_dir():
            name = printable((path if path.is_file() else path.resolve()).name)
            return name, [File(path, name, reading=reading)]
        root = path if path.is_dir() else Path(*takewhile(_is_literal, path.parent.parts))
        files = _in_folder(path) if path.is_dir() else _matching(path, written)
        refuse_versioned(files)
    named = []
    for file in sorted(_once_each(files), key=lambda file: (natural(file.as_posix()), file)):
        folders = (name.partition("=") for name in file.parent.parts[len(root.parts) :])
        constants = {key: _partition(value) for key, equals, value in folders if key and equals}
        named.append(File(file, printable(file.relative_to(root).as_posix()), constants, reading))
    return printable(path.resolve().name), named


def _is_literal(name: str) -> bool:
    return glob.escape(name) == name


def _partition(value: str) -> str:
    return "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)


def _is_visible(name: str) -> bool:
    """Not hidden, not a marker such as _SUCCESS, not the lock file of an open workbook."""
    return not name.startswith((".", "_", "~$")) or (name.startswith("_") and "=" in name)


def _once_each(files: list[Path]) -> Iterable[Path]:
    """Where links lead to a file by several paths, the one that says most of its partition."""
    ranked = sorted(files, key=lambda f: (str(f).count("="), f.absolute() == f.resolve(), f))
    return {file.resolve(): file for file in ranked}.values()


def refuse_versioned(files: Iterable[Path]) -> None:
    parents = {file.parent for file in files if suffix(file) in (".parquet", "")}
    for folder in sorted({up for parent in parents for up in (parent / "_").resolve().parents}):
        for marker, table in _VERSIONED.items():
            if any(folder.glob(marker)):
                advice = "Name that folder alone" if _DELTA_LOG in marker else "Export it first"
                raise InputError(
                    f'"{printable(str(folder))}" is {table} table, whose files include those of '
                    f"old versions. {advice}, or pass a frame from the table's own library."
                )


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The visible files, through links too. A broken link counts, so that it is not missed."""
    if (real := folder.resolve()) not in above:
        for entry in folder.iterdir():
            if _is_visible(entry.name):
                if entry.is_dir():
                    yield from _walk(entry, (*above, real))
                elif entry.is_file() or not entry.exists():
                    yield entry


def _in_folder(folder: Path) -> list[Path]:
    entries = list(_walk(folder))
    files = [file for file in entries if suffix(file) in FORMATS]
    unnamed = [file for file in entries if _is_part(file)]
    formats = {FORMATS[suffix(file)] for file in files}
    formats |= {kind for f in unnamed if (kind := File(f, printable(f.name)).format)}
    if len(formats) > 1:
        refuse_versioned(files)
        pattern = folder / ("*" + min(files or unnamed).suffix)
        raise InputError(
            f"The folder {quoted(folder)} holds {listing(sorted(formats))} files. Name those to "
            f'read with a pattern, such as "{pattern}".'
        )
    if files := files + unnamed or [file for file in entries if suffix(file) in _MAYBE_DATA]:
        return files
    raise InputError(
        f"The folder {quoted(folder)} holds no CSV, Parquet, Feather, JSON Lines or xlsx file. "
        "Name another."
    )


def _is_part(file: Path) -> bool:
    """Whether a file without an ending is numbered, as in part-00000, and so is no README."""
    return not suffix(file) and any(map(str.isdigit, file.name))


def _matching(pattern: Path, written: str) -> list[Path]:
    if pattern.exists():
        raise InputError(f"{quoted(written)} is not a regular file. Save the data to one first.")
    if "://" in written:
        raise InputError(f"{quoted(written)} is not on this machine. Download it first.")
    matches = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207  may be absolute
    spelled_out = set(pattern.parts)
    shown = (file for file in matches if all(map(_is_visible, set(file.parts) - spelled_out)))
    if files := [file for file in shown if not file.is_dir()]:
        return files
    if "*" in written or "?" in written:
        raise InputError(f"No file matches {quoted(written)}. Check the pattern.")
    nearby = sorted(f.name for f in pattern.parent.glob("*") if suffix(f) in FORMATS)
    advice = suggestion(pattern.name, nearby) if nearby else "Check the path."
    raise InputError(f'There is no file "{written}". {advice}')
