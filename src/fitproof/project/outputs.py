"""The files that a command's options name: no output replaces an input, or outlives its truth."""

import dataclasses
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

from fitproof.errors import InputError
from fitproof.io.export import is_table
from fitproof.io.files import copying_from, descriptor_of, files_in, would_cover, write_text
from fitproof.options import flag
from fitproof.report.junit import to_junit
from fitproof.results.gates import EXIT_STATUS, GATES, Gate, gate_table
from fitproof.results.result import Result, Verdict

_DECISIONS = ("check", "monitor", "experiment")  # other programs act on their files
_MOST_PATHS = 10_000  # a longer list holds a column's values


@dataclass
class Paths:
    outputs: dict[str, str] = field(default_factory=dict)  # by option
    data: list[str] = field(default_factory=list)  # files, folders and globs of rows
    others: list[str] = field(default_factory=list)  # models, code, settings and stores

    @classmethod
    def named_by(cls, kind: type, values: Mapping[str, Any]) -> "Paths":
        paths = cls()
        for option in dataclasses.fields(kind):
            named = _paths_in(values.get(option.name))
            takes = set((option.metadata.get("metavar") or "").split("|"))
            if option.name == "report" and values.get("no_report"):
                continue
            if option.metadata.get("writes"):
                paths.outputs.update((option.name, path) for path in filter(_is_no_stream, named))
            elif not option.kw_only or "FILE" in takes:
                paths.data += named
            elif takes & {"PATH", "FOLDER"}:
                paths.others += named
            else:
                scripts = [path.rpartition(":")[0] for path in named]
                paths.others += filter(os.path.isfile, named + scripts)
        return paths

    def check(self) -> None:
        """Refuse, before any work is done, outputs that would spoil an input or each other."""
        for (name, path), (other, same) in combinations(self.outputs.items(), 2):
            if Path(path).resolve() == Path(same).resolve():
                raise InputError(f'{flag(name)} and {flag(other)} are both "{path}". Change one.')
        for name, path in self.outputs.items():
            if source := self._spoilt_by(Path(path)):
                raise InputError(
                    f'{flag(name)} "{path}" would overwrite or add to the input "{source}". '
                    "Name another file."
                )

    @contextmanager
    def guarding(self, command: str) -> Iterator[None]:
        """While a command runs, and if it fails, its files hold no verdict."""
        self.withdraw(command)
        try:
            self.check()
            with copying_from(self.data):
                yield
        except BaseException:
            self.withdraw(command)
            raise

    def withdraw(self, command: str) -> None:
        """Replace the verdicts in the outputs of a decision, or on a full disk delete them."""
        for path in map(Path, self.outputs.values() if command in _DECISIONS else ()):
            with suppress(OSError):
                if file_format := _format_of(path):
                    try:
                        write_text(path, _unfinished(command, file_format))
                    except InputError:
                        path.resolve().unlink()

    def _spoilt_by(self, output: Path) -> str | None:
        """An earlier result may be replaced where it lies, and any other file of an input not."""
        if os.path.isfile(output) and not _format_of(output):  # noqa: PTH113 (never raises)
            for source in self.data + self.others:
                if any(map(output.samefile, files_in(source))):
                    return source
        elif is_table(output):  # the next run would read these rows too
            return next((source for source in self.data if would_cover(source, output)), None)
        return None


def _paths_in(value: Any) -> list[str]:
    items = list(value.values()) if isinstance(value, Mapping) else value
    listed = items if isinstance(items, list | tuple) and len(items) <= _MOST_PATHS else [value]
    return [os.fspath(item) for item in listed if isinstance(item, str | os.PathLike) and item]


def _is_no_stream(path: str) -> bool:
    return path not in ("-", os.devnull) and descriptor_of(path) is None


_STARTS = {
    "json": rb'\{\s*"format": \d+,\s*"command"',
    "junit": rb"<testsuites>",
    "html": rb'<!doctype html>\s*<html lang="en">',
    "markdown": rb"(?s)## .*<sub>fitproof ",
}


def _format_of(path: Path) -> str | None:
    """The format of a file, if it is a result as fitproof writes them."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(1_000_000)
    return next((name for name, pattern in _STARTS.items() if re.match(pattern, start)), None)


def _unfinished(command: str, file_format: str) -> str:
    """It leaves out the error's message, which may quote a cell."""
    headline = f"No verdict: fitproof {command} has not finished."
    advice = "It is still running, or it stopped. Its log says why."
    gates = gate_table([Gate("unfinished", "", "error", headline, advice)])
    result = Result.of(
        GATES.of(gates),
        command=command,
        rows={},
        verdict=Verdict("bad", headline, [advice]),
        exit_status=EXIT_STATUS["error"],
    )
    return {
        "json": result.to_json(),
        "junit": to_junit(result),
        "html": f'<!doctype html>\n<html lang="en"><title>{headline}</title>\n'
        f"<h1>{headline}</h1>\n<p>{advice}</p>\n</html>\n",
        "markdown": f"## ❌ {headline}\n\n{advice}\n\n<sub>fitproof {command}</sub>\n",
    }[file_format]
