"""fitproof.toml: any option of any command, written down once.

A key at the top level goes to every command that takes it, a command's own table overrides that,
and options that are given override both.
"""

import codecs
import dataclasses
import datetime
import glob
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from fitproof.commands import COMMANDS
from fitproof.errors import InputError, suggestion
from fitproof.io.files import write_bytes
from fitproof.options import FilePath

# Options that answer one question together. Whoever gives one of them has answered it afresh:
# --prediction must not become the labels of the file's score.
_ALTERNATIVES = (
    {"score", "prediction", "class_scores", "model"},
    {"every", "period"},
    {"report", "no_report"},
)
_OF_THE_TARGET = {"positive", "classes", "task"}
_PLACES = {"PATH", "FILE", "FOLDER"}


@dataclass(frozen=True)
class Config:
    path: Path
    shared: dict[str, Any]
    tables: dict[str, dict[str, Any]]

    @classmethod
    def read(cls, path: FilePath) -> "Config":
        try:
            document = _spelled(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except FileNotFoundError:
            raise InputError(
                f'There is no "{path}". Write it with `fitproof init DATA`, or name another with '
                "--config."
            ) from None
        except (OSError, ValueError) as error:
            raise InputError(f'Cannot read "{path}": {error}. Correct the file.') from None
        named = [key for key in document if key in COMMANDS and isinstance(document[key], dict)]
        tables = {command: _spelled(document.pop(command)) for command in named}
        if any("unseal" in table for table in (document, *tables.values())):
            raise InputError(
                f'{path} has "unseal", which would open sealed rows on every run. Remove it, and '
                "give --unseal to the one command that should."
            )
        return cls(Path(path), document, tables)

    def values(self, command: str) -> dict[str, Any]:
        """All that the file says to a command, as it is written."""
        specific = self.tables.get(command, {})
        if command in ("accept", "history"):  # they must look where `check` does
            checking = self.tables.get("check", {})
            specific = {k: v for k, v in checking.items() if k in ("store", "benchmark")} | specific
        shared = surviving(self.shared, specific)
        if command == "monitor" and "data" in self.shared:  # those outcomes are not production's
            shared.pop("labels", None)
        return shared | specific

    def check_keys(self, command: str, kind: type) -> None:
        """Refuse a key in the command's table that it lacks, or a shared one that all lack."""
        known, problem = _fields(kind), f"{self.path} has an unknown key"
        for key in self.tables.get(command, {}).keys() - known:
            raise InputError(f'{problem}, "{key}" in [{command}]. {suggestion(key, known)}')
        for name in ("evaluate", "check", *COMMANDS):  # loaded only until every key is known
            if self.shared.keys() - known:
                module = import_module(f"fitproof.{COMMANDS[name].package}.{name}")
                known |= _fields(getattr(module, name).options)
        for key in sorted(self.shared.keys() - known):
            raise InputError(f'{problem}, "{key}". {suggestion(key, sorted({*known, *COMMANDS}))}')

    def options(self, command: str, kind: type) -> dict[str, Any]:
        """The options that a command takes, with paths that hold from the current folder."""
        return relocated(self.values(command), kind, self.path.parent)


def require_benchmark(path: Path, folder: str) -> None:
    """Name the benchmark on the file's first lines, where a key belongs to no table."""
    setting = f'# Without this folder, `fitproof check` fails.\nbenchmark = "{folder}"\n\n'
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    newline = "\r\n" if b"\r\n" in content else "\n"
    write_bytes(path, setting.replace("\n", newline).encode() + content)


def relocated(
    values: Mapping[str, Any], kind: type, root: Path, to: Path | None = None
) -> dict[str, Any]:
    """A command's options, whose paths start at `root`, as seen from where `to` leads to it."""
    fields = _fields(kind)
    taken = (key for key in values if key in fields)
    return {key: _placed(values[key], fields[key], root, to or root) for key in taken}


def _placed(value: Any, field: dataclasses.Field[Any], root: Path, to: Path) -> Any:
    if isinstance(value, list):
        return [_placed(item, field, root, to) for item in value]
    if isinstance(value, datetime.date):
        return value.isoformat()
    if not isinstance(value, str) or value == "-" or to == Path():
        return value
    kinds = set((field.metadata.get("metavar") or "").split("|"))
    place, _, name = value.rpartition(":")
    if name.isidentifier() and _exists(root, script := place.removesuffix(".py") + ".py"):
        return f"{to / script}:{name}"
    may_be_file = kinds & {*_PLACES, "MODEL"} and _exists(root, value)
    is_file = kinds <= _PLACES or not field.kw_only or may_be_file
    return str(to / Path(value).expanduser()) if is_file else value


def surviving(weaker: Mapping[str, Any], stronger: Mapping[str, Any]) -> dict[str, Any]:
    """The options of `weaker` that `stronger` neither replaces nor makes meaningless."""
    gone = set(stronger).union(*(group for group in _ALTERNATIVES if group & stronger.keys()))
    old, new = weaker.get("target"), stronger.get("target")
    if old is not None and isinstance(new, str) and new != old:
        gone |= _OF_THE_TARGET
    return {key: value for key, value in weaker.items() if key not in gone}


def _spelled(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in table.items()}


def _fields(kind: type) -> dict[str, dataclasses.Field[Any]]:
    fields = dataclasses.fields(kind)
    return {field.name: field for field in fields if field.name not in ("config", "no_config")}


def _exists(folder: Path, pattern: str) -> bool:
    return any(glob.iglob(pattern, root_dir=folder))  # noqa: PTH207 (the pattern may be absolute)
