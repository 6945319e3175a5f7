"""Users' code: importing what they name as module:name or file.py:name, and its failures."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from fitproof.errors import InputError


@contextmanager
def reporting(problem: str, advice: str) -> Iterator[None]:
    """Turn an exception from the user's code or files into an InputError that quotes it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:500].rstrip('. ')}"
        raise InputError(f"{problem} {cause}. {advice}") from error


def import_named(reference: str, option: str) -> Any:
    place, _, name = reference.rpartition(":")
    advice = "Name it as module:name or file.py:name."
    with reporting(f'{option} could not load "{reference}":', advice):
        if place.endswith(".py"):
            module = _from_file(Path(place))
        else:
            _search(Path.cwd())
            module = importlib.import_module(place)
        return reduce(getattr, name.split("."), module)


def _from_file(path: Path) -> ModuleType:
    path = path.expanduser().resolve(strict=True)
    loaded = sys.modules.get(path.stem)
    if loaded and getattr(loaded, "__file__", None) == str(path):
        return loaded
    _search(path.parent)  # so that it finds its neighbours, as it would when run
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
