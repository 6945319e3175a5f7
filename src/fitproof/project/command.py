"""What turns `def run(options)` into a public function whose keywords are the options."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Literal, ParamSpec, TypeVar, cast

from fitproof.commands import COMMANDS
from fitproof.data.roles import Roles
from fitproof.errors import InputError
from fitproof.io.files import show, write_text
from fitproof.options import PathOption, accepted_type, as_keywords, build, mention, option
from fitproof.project.outputs import Paths
from fitproof.project.seal import Keeper
from fitproof.report.report import Report, report_format
from fitproof.results.phrases import listing

CONFIG = "fitproof.toml"


@dataclass(kw_only=True)
class Configured:
    """Settings file"""

    # Whether ./fitproof.toml is read without being named.
    reads_config: ClassVar[Literal["always", "on the command line", "never"]] = (
        "on the command line"
    )

    config: PathOption = option(
        f"the file of options to start from (default on the command line: ./{CONFIG})",
        metavar="PATH",
    )
    no_config: bool = option("read no such file", False)

    @property
    def folder(self) -> Path:
        """The project's folder, where its records are kept."""
        return Path(self.config).parent if self.config else Path()


@dataclass(kw_only=True)
class Output(Configured):
    """Output"""

    reports_by_default: ClassVar[bool] = True  # on the command line; Python writes when asked

    report: PathOption = option(
        "where to write the report: .html or .md", metavar="PATH", writes=True
    )
    no_report: bool = option("write no report", False)
    json: PathOption = option(
        "write the result as JSON; - is standard output", metavar="PATH", writes=True
    )

    @cached_property
    def when_final(self) -> list[Callable[[], None]]:
        """A command's own writing, which waits until nothing more is added to its result."""
        return []


Keywords = ParamSpec("Keywords")
Options = TypeVar("Options", bound=Output)
Made = TypeVar("Made", bound=Report)


def command(
    declared: Callable[Keywords, Options],
) -> Callable[[Callable[[Options], Made]], Callable[Keywords, Made]]:
    """Give a command the signature of its options, which the function keeps as `.options`.

    The command line calls its `.execute`, which also returns the options as they were settled.
    """
    kind = cast(type[Options], declared)
    fields = sorted(dataclasses.fields(kind), key=lambda field: bool(field.kw_only))
    positional = [field.name for field in fields if not field.kw_only]

    def publish(run: Callable[[Options], Made]) -> Callable[Keywords, Made]:
        name = run.__name__

        def default_report(command_line: bool) -> str | None:
            return f"fitproof-{name}.html" if command_line and kind.reports_by_default else None

        def withdraw(given: dict[str, Any], command_line: bool) -> None:
            """Take old verdicts out of the outputs, as far as faulty options name them."""
            written = _written(name, kind, given, command_line)
            values = {"report": default_report(command_line)} | written | given
            _paths(kind, values).withdraw(name)

        def execute(given: dict[str, Any], command_line: bool) -> tuple[Made, Options]:
            try:
                options, inherited = settle(name, kind, given, command_line)
            except InputError:
                withdraw(given, command_line)
                raise
            if not options.report:
                options = dataclasses.replace(options, report=default_report(command_line))
            named = (
                key.upper() if command_line and key in positional else mention(key)
                for key in inherited
            )
            source = f"Read from {options.config}: {listing(named, most=12)}."
            unseal = isinstance(options, Roles) and options.unseal
            keeper = Keeper(name, options.folder, unseal)
            with _paths(kind, vars(options)).guarding(name):
                if options.report and not options.no_report:
                    report_format(options.report)
                try:
                    result = keeper.run(lambda: run(options))
                except InputError as error:
                    if inherited and kind.reads_config != "always":  # it may have been forgotten
                        error.args = (f"{error}\n{source} --no-config ignores that file.",)
                    raise
                if inherited:
                    result.notes.insert(0, source)
                _write(result, options)
            return result, options

        def public(*arguments: Any, **keywords: Any) -> Made:
            if len(arguments) > len(positional):
                raise InputError(
                    f"{run.__name__}() got {len(arguments)} unnamed arguments and takes "
                    f"{len(positional)}. Name the roles, as in target=y, score=p."
                )
            given = dict(zip(positional, arguments, strict=False)) | keywords
            try:
                return execute(given, False)[0]
            except InputError as error:  # the message says it all, without fitproof's own frames
                if spelt := as_keywords(kind, str(error)):
                    error.add_note(f"In Python, write {spelt}")
                raise error.with_traceback(None) from error.__cause__

        described = "".join(f"\n    {field.name}: {field.metadata['help']}" for field in fields)
        public.__name__ = public.__qualname__ = run.__name__
        public.__module__ = run.__module__
        public.__doc__ = f"{inspect.getdoc(run)}\n\nOptions:{described}"
        declared = inspect.signature(kind).parameters
        parameters = [declared[f.name].replace(annotation=accepted_type(f)) for f in fields]
        signature = inspect.Signature(parameters, return_annotation=Report)
        vars(public).update(
            __signature__=signature, options=kind, execute=execute, withdraw=withdraw
        )
        return public

    return publish


def settle(
    name: str, kind: type[Options], given: dict[str, Any], command_line: bool = False
) -> tuple[Options, list[str]]:
    """A command's options, and the names of those that came from the settings file."""
    options = build(kind, given)
    if options.no_config and options.config:
        raise InputError("--config names a file and --no-config ignores it. Give one of them.")
    if not _reads_config(kind, given, command_line):
        return options, []

    from fitproof.project.config import Config, surviving

    config = Config.read(options.config or CONFIG, COMMANDS)
    given = {key: value for key, value in given.items() if value is not None}
    inherited = surviving(config.options(name, kind, _every_kind()), given)
    try:
        return build(kind, inherited | given | {"config": config.path}), list(inherited)
    except InputError as error:
        raise InputError(f"In {config.path}: {error}") from None


def _reads_config(kind: type[Output], given: dict[str, Any], command_line: bool) -> bool:
    nearby = command_line and kind.reads_config != "never" and Path(CONFIG).is_file()
    wanted = given.get("config") or nearby or kind.reads_config == "always"
    return bool(wanted) and not given.get("no_config")


def _written(
    name: str, kind: type[Output], given: dict[str, Any], command_line: bool
) -> dict[str, Any]:
    """What a faulty settings file says to a command, as far as it can be read."""
    from fitproof.project.config import Config, relocated

    if _reads_config(kind, given, command_line):
        with suppress(InputError):
            config = Config.read(str(given.get("config") or CONFIG), COMMANDS)
            return relocated(config.values(name), kind, config.path.parent)
    return {}


def _every_kind() -> Iterator[type]:
    """The options of each command, loading one command at a time."""
    for name in dict.fromkeys(["evaluate", "check", *COMMANDS]):
        yield getattr(import_module(f"fitproof.{COMMANDS[name].package}.{name}"), name).options


def _paths(kind: type[Output], values: dict[str, Any]) -> Paths:
    return Paths.named_by(kind, values | {"report": None} if values.get("no_report") else values)


def _write(result: Report, output: Output) -> None:
    for write in output.when_final:
        write()
    while result.when_final:
        result.when_final.pop(0)()
    if output.report and not output.no_report:
        result.save(output.report)
    if output.json == "-":
        show(result.to_json())
    elif output.json:
        write_text(output.json, result.to_json(), private=result.holds_rows)
