"""Which files a path stands for."""

import glob
import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from fitproof.data.parsing.labels import natural
from fitproof.data.sources.file import FORMATS, File, suffix
from fitproof.data.sources.part import printable, unreadable
from fitproof.errors import InputError, suggestion
from fitproof.options import Source
from fitproof.results.phrases import counted, listing, quoted

_MAYBE_DATA = (".txt", ".json")  # in a folder, these count only if nothing else does


def paths_in(source: Source) -> list[str]:
    """The paths or patterns that a source gives, if it is one or a list of them."""
    items = source if isinstance(source, list | tuple) else [source]
    are_paths = all(isinstance(item, str | os.PathLike) for item in items)
    return list(map(os.fspath, items)) if are_paths else []


def find_files(paths: list[str]) -> tuple[str, list[File]]:
    """What to call the source, and its files in order. One that is named twice is read once."""
    found = list(map(_find, paths))
    if len(found) == 1:
        return found[0]
    files = list({file.path.resolve(): file for _, own in found for file in own}.values())
    if len({file.name for file in files}) < len(files):
        files = [replace(file, name=printable(file.path.as_posix())) for file in files]
    first, count = files[0].name, len(files)
    return (f"{first} + {counted(count - 1, 'more file')}" if count > 1 else first), files


def _find(written: str) -> tuple[str, list[File]]:
    path = Path(os.path.expanduser(written))  # noqa: PTH111  Path's raises for an unknown user
    with unreadable(quoted(written)):
        if path.is_file():
            name = printable(path.name)
            return name, [File(path, name)]
        files = _in_folder(path) if path.is_dir() else _matching(path, written)
    root = path if path.is_dir() else Path(*takewhile(_is_literal, path.parent.parts))
    found = []
    for file in sorted(files, key=lambda file: (natural(file.as_posix()), file)):
        folders = (name.partition("=") for name in file.parent.parts[len(root.parts) :])
        constants = {key: _partition(value) for key, equals, value in folders if key and equals}
        found.append(File(file, printable(file.relative_to(root).as_posix()), constants))
    return printable(path.resolve().name), found


def _is_literal(name: str) -> bool:
    return glob.escape(name) == name


def _partition(value: str) -> str:
    return "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)


def _visible(names: Iterable[str]) -> bool:
    """Not hidden, not a marker such as _SUCCESS, not the lock file of an open workbook."""
    return not any(name.startswith((".", "_", "~$")) for name in names)


def _in_folder(folder: Path) -> list[Path]:
    found = [f for f in folder.rglob("*") if _visible(f.relative_to(folder).parts) and f.is_file()]
    files = [f for f in found if suffix(f) in FORMATS]
    formats = sorted({FORMATS[suffix(file)] for file in files})
    if len(formats) > 1:
        raise InputError(
            f"The folder {quoted(folder)} holds {listing(formats)} files. Name those to read with "
            f'a pattern, such as "{folder / ("*" + min(files).suffix)}".'
        )
    if files := files or [f for f in found if suffix(f) in _MAYBE_DATA]:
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
    nearby = sorted(f.name for f in pattern.parent.glob("*") if suffix(f) in FORMATS)
    advice = suggestion(pattern.name, nearby) if nearby else "Check the path."
    raise InputError(f'There is no file "{written}". {advice}')
