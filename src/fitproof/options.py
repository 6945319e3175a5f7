"""Options are declared once, as dataclass fields beside the code that reads them.

A command's options are frozen, and inherit from the groups it needs. Its Python signature and
types, its command line and its keys in fitproof.toml all follow from those fields.
"""

import dataclasses
import inspect
import json
import math
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from numbers import Integral
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    Protocol,
    SupportsFloat,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
)

import msgspec

from fitproof.errors import InputError, suggestion

Options = TypeVar("Options")
T = TypeVar("T")
Held = TypeVar("Held")


class Frame(Protocol):
    """A table of Polars, pandas, Arrow, DuckDB or Spark."""

    @property
    def columns(self) -> Any: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None, /) -> Any: ...


class Predicts(Protocol):
    @property
    def predict(self) -> object: ...


class PredictsProbabilities(Protocol):
    @property
    def predict_proba(self) -> object: ...


FilePath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = FilePath | Frame | ArrowStream | Collection[Any]
"""A file, folder or glob, or several; a frame; or columns or rows in a dict, list or array."""
Column: TypeAlias = str | int | Collection[Any] | Frame
"""A column's name or its values, or several of them where the role repeats."""
Label: TypeAlias = str | SupportsFloat
Function: TypeAlias = str | Callable[..., Any]
"""A function, or where it is: module:name or file.py:name."""
ModelSource: TypeAlias = FilePath | Function | Predicts | PredictsProbabilities


class Option(Generic[T, Held]):
    """The type of an option that accepts a `T`, which `build` converts to what it holds.

    Type checkers read it as a descriptor, so that callers see the one and commands the other.
    Where a field is inherited, mypy takes it to hold what it accepts.
    """

    if TYPE_CHECKING:

        def __get__(self, options: object, owner: object) -> Held: ...
        def __set__(self, options: object, value: T | None) -> None: ...


Given: TypeAlias = Option[T, Any]
"""An option that is held as it was given, for the code that reads it to make sense of."""
PathOption: TypeAlias = Option[FilePath, str | None]
Names: TypeAlias = Option[Collection[str | int], Sequence[str]]
"""One name or several, in a list or as the `columns` of a frame."""

OMITTED: Any = None  # the default of a positional option, whatever its type

_in_shell = False  # true of the whole process, so that worker threads word things alike


def option(
    help: str,
    default: Any = None,
    *,
    metavar: str | None = None,
    repeat: bool = False,
    commas: bool = False,
    between: tuple[float, float] | None = None,
    writes: bool = False,
) -> Any:
    """Declare an option.

    One that may `repeat`, or holds a list split at `commas`, reaches the command as a list when it
    is annotated as a `Sequence`, and as the user gave it otherwise. `between` is inclusive. A
    file that an option `writes` may not be one that another option names.
    """
    about = {"help": help, "metavar": metavar, "commas": commas, "between": between}
    about |= {"repeat": repeat or commas, "writes": writes}
    return dataclasses.field(default=default, metadata=about)


def positional(help: str) -> dict[str, str]:
    """The metadata of an argument: `field(default=OMITTED, kw_only=False, metadata=...)`.

    Type checkers know that an option is positional only from `field` itself.
    """
    return {"help": help}


def accepted_type(field: dataclasses.Field[Any]) -> Any:
    """What a caller may give for an option."""
    return get_args(field.type)[0] if get_origin(field.type) is Option else field.type


def names_columns(field: dataclasses.Field[Any]) -> bool:
    return accepted_type(field) in (Column, Column | Source)


def group_of(options: object, group: type[Options]) -> Options:
    """One group of a command's options, which the command must have."""
    if not isinstance(options, group):
        raise TypeError(f"{type(options).__name__} must inherit from {group.__name__}.")
    return options


def flag(name: str) -> str:
    """An option as the command line spells it."""
    return "--" + name.replace("_", "-")


@contextmanager
def in_shell() -> Iterator[None]:
    """Word options and commands for the command line, instead of for Python."""
    global _in_shell
    before, _in_shell = _in_shell, True
    try:
        yield
    finally:
        _in_shell = before


def is_in_shell() -> bool:
    return _in_shell


def mention(name: str, value: str | float | None = None) -> str:
    """An option as its reader would write it: `unit="user"` in Python, `--unit user` in a shell.

    Without a value it is `unit=` or `--unit`. The value of a switch is True.
    """
    if not _in_shell:
        spelt = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else value
        return f"{name}=" if value is None else f"{name}={spelt}"
    if value is None or value is True:
        return flag(name)
    text = str(value)
    if not re.fullmatch(r"[\w@%+=:,./-]+", text):
        text = shlex.quote(text) if set(text) & set('"$`\\!') else f'"{text}"'
    return f"{flag(name)} {text}"


def mention_command(name: str, **options: str | float) -> str:
    """A command as its reader would run it: `fitproof.check()` or `fitproof check`."""
    words = [mention(option, value) for option, value in options.items()]
    if _in_shell:
        return f"`{' '.join(['fitproof', name, *words])}`"
    return f"`fitproof.{name}({', '.join(words)})`"


def as_keywords(kind: type, message: str) -> str:
    """The options that a message names by their flags, as Python spells them."""
    fields = {flag(field.name): field for field in dataclasses.fields(kind)}
    named = (fields[word] for word in re.findall(r"--[a-z-]+", message) if word in fields)
    keywords = (f"{field.name}={'True' if field.type is bool else '...'}" for field in named)
    return ", ".join(dict.fromkeys(keywords))


def groups(kind: type) -> dict[str, list[dataclasses.Field[Any]]]:
    """A command's options under the title, which is the docstring, of the class declaring each."""
    fields = {field.name: field for field in dataclasses.fields(kind)}
    titled: dict[str, list[dataclasses.Field[Any]]] = {}
    for base in kind.__mro__:
        own = [name for name in inspect.get_annotations(base) if name in fields]
        if own:
            title = (base.__doc__ or "").partition("\n")[0]
            titled.setdefault(title, []).extend(fields.pop(name) for name in own)
    return titled


def choices(field: dataclasses.Field[Any]) -> list[str]:
    """The values of an option that allows only a few."""
    kinds = (field.type, *get_args(field.type))
    return [str(value) for kind in kinds if get_origin(kind) is Literal for value in get_args(kind)]


def build(kind: type[Options], given: Mapping[str, Any]) -> Options:
    """Check what the user gave, in text or as Python values, and fill in the defaults."""
    fields = {field.name: field for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    values = {}
    for name, value in given.items():
        if name not in fields:
            raise InputError(f'There is no option "{name}" here. {suggestion(name, fields)}')
        if value is not None:
            values[name] = _convert(fields[name], value)
    return kind(**values)


def _convert(field: dataclasses.Field[Any], value: Any) -> Any:
    annotation = get_args(field.type)[1] if get_origin(field.type) is Option else field.type
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, Integral) and names_columns(field):  # as in a frame made from an array
        return str(value)
    if annotation is Any:
        return value
    if isinstance(value, timedelta):
        value = f"{value.total_seconds():.0f}s"
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        value = value.tolist()
    if get_origin(annotation) is Sequence:
        value = list(value) if isinstance(value, list | tuple) else [value]
        if field.metadata["commas"]:
            value = [part for item in value for part in _split(item)]
        if get_args(annotation) == (str,):  # columns may be numbered
            value = [str(item) if type(item) is int else item for item in value]
    try:
        value = msgspec.convert(value, annotation, strict=False)
    except msgspec.ValidationError:
        problem = f"{flag(field.name)} cannot be {value!r}"
        if allowed := choices(field):
            raise InputError(f"{problem}. Choose from: {', '.join(allowed)}.") from None
        raise InputError(f"{problem}. It takes: {field.metadata['help']}.") from None
    low, high = field.metadata.get("between") or (-math.inf, math.inf)
    if isinstance(value, int | float) and not low <= value <= high:
        raise InputError(f"{flag(field.name)} is {value}. Give a number from {low:g} to {high:g}.")
    return value


def _split(item: Any) -> list[Any]:
    if not isinstance(item, str):
        return [item]
    return [part.strip() for part in item.split(",") if part.strip()]
