"""What an auditor asks of a result: its goal, its inputs, the version and how to make it again."""

import dataclasses
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, get_args

import polars as pl

import fitproof
from fitproof.data.personal import WITHHELD, describes_people, public_label
from fitproof.errors import InputError
from fitproof.io.files import files_in
from fitproof.io.sources.part import printable
from fitproof.io.sources.paths import find_files, paths_in
from fitproof.options import Frame, accepted_type, flag, is_in_shell, names_columns
from fitproof.project.config import Config
from fitproof.project.digests import digest_of_files, digest_of_values
from fitproof.project.outputs import Paths
from fitproof.results.result import Origin

Field: TypeAlias = dataclasses.Field[Any]

PRESENTATION = {"report", "no_report", "json", "junit", "summary", "mlflow"}  # change no result
_ONE_CELL, _CONDITIONS = {"row", "reference_group"}, {"rule", "criteria", "refuse", "slice"}
_LISTED_CELL = re.compile(r"((?<![<>])[=:|]\s*)(.+?)(?=\s*(?:[|,<>=]| and | or |$))")
_SECRET = re.compile(r"(?<=://)[^/]*(?=@)|(?<=[?;])\w+=.*")  # in an address


class _Variable(str):
    """Stands in a call for a frame, an array or an object, none of which is ever quoted."""

    def __repr__(self) -> str:
        return str(self)


def origin_of(name: str, options: Any, given: Mapping[str, Any], rows: float) -> Origin:
    """`options` are as they were settled, and `given` as the user gave them.

    A list that is as long as the data's `rows` is taken for cells, and is never quoted.
    """
    fields = sorted(dataclasses.fields(options), key=lambda field: bool(field.kw_only))
    # Where ./fitproof.toml would be read unasked, the command says whether it was.
    given = {**given, "config": options.config, "no_config": is_in_shell() and not options.config}
    arguments = {
        field: _shown(field, value, rows)
        for field in fields
        if (value := given.get(field.name)) is not None
        and value is not False
        and field.name not in PRESENTATION
    }
    typed = is_in_shell() and not any(isinstance(v, _Variable | dict) for v in arguments.values())
    used = (field for field in fields if getattr(options, field.name) is not field.default)
    inputs = (_input(field, options, arguments.get(field)) for field in used)
    return Origin(
        version=fitproof.__version__,
        goal=_goal(options),
        inputs=[*filter(None, inputs), *_registered(options)],
        command=" ".join(_words(name, arguments)) if typed else _call(name, arguments),
    )


def _goal(options: Any) -> str | None:
    goal = getattr(options, "goal", None)
    if not goal and options.config:
        goal = Config.read(options.config).values("check").get("goal")
    return printable(goal) if isinstance(goal, str) else None


def _input(field: Field, options: Any, shown: Any) -> dict[str, str] | None:
    """The fingerprint of the rows, the model or the settings that an option gives, if any."""
    value = getattr(options, field.name)
    with suppress(InputError, OSError):  # a store, such as a history, is no table
        if isinstance(shown, _Variable):
            return {"name": field.name, **digest_of_values(value)} if _takes_rows(field) else None
        paths = Paths.named_by(type(options), {field.name: value})
        if _takes_rows(field) and paths.data:
            name, sources = find_files(paths.data, options)
            files = [path for file in sources for path in _stored_in(file.path)]
        elif files := [Path(path) for path in paths.others if Path(path).is_file()]:
            name = ", ".join(printable(file.name) for file in files)
        if files and field.name != "out":
            return {"name": f"{field.name}: {name}", **digest_of_files(files)}
    return None


def _registered(options: Any) -> Iterator[dict[str, str]]:
    """The version of each model from MLflow's registry, since an alias moves on."""
    for option in ("model", "baseline"):
        given = getattr(options, option, None)
        given = list(given.values()) if isinstance(given, Mapping) else given
        for uri in given if isinstance(given, list | tuple) else [given]:
            if isinstance(uri, str) and re.match("models:/[^/]", uri):
                from fitproof.models.mlflow import registered_version

                if version := registered_version(uri):
                    name = f"{option}: {printable(uri)}"
                    yield {"name": name, "fingerprint": version, "basis": "MLflow's registry"}


def _stored_in(path: Path) -> list[Path]:
    return sorted(files_in(path)) if path.is_dir() else [path]


def _takes_rows(field: Field) -> bool:
    return Frame in get_args(accepted_type(field))


def _shown(field: Field, value: Any, rows: float) -> Any:
    """A value as plain text, numbers, lists and dicts, or else the variable that holds it."""
    with suppress(TypeError):
        if not _holds_cells(field, value, rows):
            return _literal(field.name, value)
    return _Variable(field.name)


def _holds_cells(field: Field, value: Any, rows: float) -> bool:
    """Whether a value holds the data's cells, rather than naming files or columns."""
    if not _takes_rows(field):
        return False
    if isinstance(value, Mapping):
        return not all(isinstance(item, str) for item in value.values())
    if not isinstance(value, list | tuple):
        return not isinstance(value, str | int | os.PathLike)
    if not names_columns(field):
        return not paths_in(value)
    if not field.metadata["repeat"] or len(value) >= rows:
        return True
    return not all(isinstance(item, str) for item in value) or len(set(value)) < len(value)


def _literal(option: str, value: Any, nested: bool = False) -> Any:
    match value:
        case Mapping():
            return {_literal("", key): _literal(option, item, True) for key, item in value.items()}
        case list() | tuple():
            return [_literal(option, item, nested) for item in value]
        case str() | os.PathLike():
            return _public(option, str(os.fspath(value)), nested)
        case None | int() | float() if option not in _ONE_CELL:
            return float(value) if isinstance(value, float) else value  # NumPy's are floats too
        case int():
            return value if _public(option, str(value), nested) != WITHHELD else WITHHELD
    raise TypeError


def _public(option: str, text: str, nested: bool) -> str:
    """Text without personal cells, passwords, or the name of the user's home folder."""
    if option in _ONE_CELL or (option in _CONDITIONS and nested):
        column, equals, cell = text.rpartition("=")
        return column + equals + _public_cell(cell)
    if option in _CONDITIONS:
        return _LISTED_CELL.sub(lambda match: match[1] + _public_cell(match[2]), text)
    if "://" in text:
        return _SECRET.sub(WITHHELD, text)
    for folder, short in ((Path.cwd(), ""), (Path.home(), f"~{os.sep}")):
        if text.startswith(start := f"{folder}{os.sep}"):
            return short + text.removeprefix(start)
    return text


def _public_cell(cell: str) -> str:
    if re.fullmatch(r"[-\d.e]*\.\.[-\d.e]*", cell):  # a range
        return cell
    return public_label(cell, personal=" " in cell and describes_people(pl.Series([cell])))


def _call(name: str, arguments: Mapping[Field, Any]) -> str:
    written = [f"{field.name}={value!r}" for field, value in arguments.items()]
    if (first := next(iter(arguments), None)) and first.name in ("data", "log", "reference"):
        written[0] = repr(arguments[first])
    return f"fitproof.{name}({', '.join(written)})"


def _words(name: str, arguments: Mapping[Field, Any]) -> Iterator[str]:
    yield from ("fitproof", name)
    for field, value in arguments.items():
        for text in map(str, value if isinstance(value, list) else [value]):
            if not field.kw_only:
                yield _quoted(f"./{text}" if text.startswith("-") else text)
            elif value is True:
                yield flag(field.name)
            else:
                yield flag(field.name) + ("=" if text.startswith("-") else " ") + _quoted(text)


def _quoted(text: str) -> str:
    """One word for a shell. What cannot be printed is escaped, as Bash and Zsh read it."""
    if not text.isprintable():
        return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(text)) + "'"
    return f"~/{shlex.quote(text[2:])}" if text.startswith("~/") else shlex.quote(text)
