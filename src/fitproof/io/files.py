"""Writing files whole or not at all, and no more readable than what they were made from."""

import glob
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

from fitproof.errors import InputError

Place: TypeAlias = str | os.PathLike[str]
STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2

# For each source: the permissions that it allows a copy, given the copy's folder and group.
_sources: ContextVar[tuple[Callable[[Path, int], int], ...]] = ContextVar("sources", default=())


def write_text(path: Place, text: str, *, private: bool = False) -> None:
    write_bytes(path, text.encode(), private=private)


def write_bytes(path: Place, content: bytes | memoryview, *, private: bool = False) -> None:
    """Replace a file in one step, keeping its permissions, or add to a stream such as /dev/stdout.

    A `private` file holds raw rows: only those who can read all the sources can read it.
    """
    with writing(path):
        if (descriptor := descriptor_of(path)) is not None:
            with suppress(BrokenPipeError), open(descriptor, "wb", closefd=False) as stream:
                stream.write(content)
        elif Path(path).is_char_device():
            Path(path).write_bytes(content)
        elif Path(path).exists() and not Path(path).is_file():
            raise InputError(f'Cannot write "{path}": it is not a regular file. Name another.')
        else:
            _replace(Path(path).resolve(), content, private)


def show(text: str) -> None:
    """Print to standard output. A reader that has left, as `head` does, is no error."""
    with writing("standard output"), suppress(BrokenPipeError):
        try:
            print(text, end="", flush=True)
        except OSError:  # Python would fail again on what is left in the buffer, as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise


def descriptor_of(path: Place) -> int | None:
    """The open stream that a path such as /dev/stdout or /dev/fd/3 stands for."""
    name = Path(path).name
    for descriptor in [int(name)] if name.isdecimal() else [STANDARD_OUTPUT, _STANDARD_ERROR]:
        with suppress(OSError, OverflowError):
            if os.path.samestat(Path(path).stat(), os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def writing(path: Place) -> Iterator[None]:
    """Turn a failure to write into one clear message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f'Cannot write "{path}": {error.strerror or error}. Put that right, or name another '
            "place."
        ) from error


@contextmanager
def copying_from(sources: Iterable[Place]) -> Iterator[None]:
    """Add files, folders or globs to the sources of the private files written in the block."""
    limits = (cache(partial(_allowed, source)) for source in sources)
    token = _sources.set((*_sources.get(), *limits))
    try:
        yield
    finally:
        _sources.reset(token)


def files_in(source: Place) -> list[Path]:
    """Every file that a path or glob covers, with the contents of folders and their links."""
    return list(filter(os.path.isfile, _contents(source)))


def would_cover(source: Place, path: Path) -> bool:
    """Whether a file written to `path` would belong to a folder or glob, by way of links too."""
    pattern = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises for an unknown user)
    for spell in (os.path.abspath, os.path.realpath):
        place, spelled = spell(pattern), Path(spell(path))
        if spelled.is_relative_to(place) or spelled.match(place):
            return True
    real = Path(os.path.realpath(path))
    if any(real.is_relative_to(os.path.realpath(entry)) for entry in _contents(source)):
        return True
    folders = map(os.path.realpath, _matches(pattern.parent))
    return str(real.parent) in folders and fnmatch(real.name, pattern.name)


def _matches(source: Place) -> list[str]:
    name = os.path.expanduser(source)  # noqa: PTH111
    return [name] if os.path.exists(name) else glob.glob(name, recursive=True)  # noqa: PTH110, PTH207


def _contents(source: Place) -> list[Path]:
    """The files and folders under a path or glob. Links are followed, each folder once."""
    waiting, seen, entries = list(map(Path, _matches(source))), set(), []
    while waiting:
        entries.append(path := waiting.pop())
        with suppress(OSError):  # what cannot be reached is no input
            if path.is_dir() and path.resolve() not in seen:
                seen.add(path.resolve())
                waiting += path.iterdir()
    return entries


def ignore_in_git(folder: Path, patterns: Iterable[str]) -> None:
    """Add any of the patterns that the folder's .gitignore lacks."""
    path = folder / ".gitignore"
    with writing(path):
        lines = path.read_bytes().splitlines() if path.exists() else [b"/.gitignore"]
    if missing := [line for line in map(str.encode, patterns) if line not in lines]:
        write_bytes(path, b"\n".join([*lines, *missing, b""]))


@contextmanager
def locked(path: Place) -> Iterator[None]:
    """Wait until no other process is changing `path`. A killed holder lets go."""
    from filelock import FileLock

    lock = FileLock(Path(path).with_name(f".{Path(path).name}.lock"))
    with writing(path):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _replace(final: Path, content: bytes | memoryview, private: bool) -> None:
    final.parent.mkdir(parents=True, exist_ok=True)
    draft = final.with_name(f".{os.urandom(6).hex()}.draft")
    draft.touch()  # shows the mode and group that a new file gets here
    usual = draft.stat()
    draft.unlink()
    try:
        draft.touch(0o600, exist_ok=False)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        limits = list(_sources.get()) if private else []
        if final.exists():
            usual = final.stat()
            limits.append(partial(_allowed, final))
            with suppress(OSError, AttributeError):  # not our group, or a system without groups
                os.chown(draft, -1, usual.st_gid)
        mode = stat.S_IMODE(usual.st_mode)
        for limit in limits:
            mode &= limit(final.parent, draft.stat().st_gid)
        with suppress(OSError):  # some file systems have no permissions
            draft.chmod(mode)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def _allowed(source: Place, folder: Path, group: int) -> int:
    """The permission bits that let nobody read a copy in `folder` who cannot read the source."""
    files = [file.resolve() for file in files_in(source) if file.suffix != ".draft"]
    parents = {parent for file in files for parent in file.parents} - {folder, *folder.parents}
    needs = [(file, stat.S_IRGRP, stat.S_IROTH) for file in files]
    needs += [(parent, stat.S_IXGRP, stat.S_IXOTH) for parent in parents]
    allowed = 0o777
    for path, of_group, of_others in needs:
        status = path.stat()
        if not status.st_mode & of_others:
            same_readers = status.st_mode & of_group and status.st_gid == group
            allowed &= 0o770 if same_readers else 0o700
    return allowed
