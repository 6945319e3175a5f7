"""Writing files so that a reader, or a crash, never meets half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fitproof.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` once the block ends well."""
    final = Path(path).resolve()
    draft = final.with_name(f".{os.urandom(6).hex()}.draft")
    try:
        if final.exists() and not final.is_file():
            raise InputError(f'Cannot write "{path}": it is not a regular file. Name another.')
        final.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f'Cannot write "{path}": {error.strerror}. Name another place.') from error


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Wait until no other process is changing `path`. A killed holder lets go."""
    from filelock import FileLock

    lock = FileLock(Path(path).with_name(f".{Path(path).name}.lock"))
    try:
        lock.acquire()
    except OSError as error:
        raise InputError(f'Cannot write "{path}": {error.strerror}. Name another place.') from error
    try:
        yield
    finally:
        lock.release()
