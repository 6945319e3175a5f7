"""What turns `def run(options)` into a public function whose keywords are the options."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Literal, ParamSpec, TypeVar, cast

from fitproof.commands import COMMANDS
from fitproof.data.roles import Roles
from fitproof.errors import InputError
from fitproof.io.files import show, write_text
from fitproof.io.mlflow import using_mlflow
from fitproof.options import PathOption, accepted_type, as_keywords, build, flag, mention, option
from fitproof.project.origin import origin_of
from fitproof.project.outputs import Paths
from fitproof.project.seal import Keeper
from fitproof.report.report import Report, report_format
from fitproof.results.phrases import listing

CONFIG = "fitproof.toml"


@dataclass(frozen=True, kw_only=True)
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


@dataclass(frozen=True, kw_only=True)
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
    mlflow: bool = option("log the result to the active MLflow run, or to a new one", False)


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

        execute, withdraw = partial(_execute, name, kind, run), partial(_withdraw, name, kind)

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
        by_name = inspect.signature(kind).parameters
        parameters = [by_name[f.name].replace(annotation=accepted_type(f)) for f in fields]
        signature = inspect.Signature(parameters, return_annotation=Report)
        vars(public).update(
            __signature__=signature, options=kind, execute=execute, withdraw=withdraw
        )
        return public

    return publish


def _execute(
    name: str,
    kind: type[Options],
    run: Callable[[Options], Made],
    given: dict[str, Any],
    command_line: bool,
) -> tuple[Made, Options]:
    """Settle the options, run the command with its files and sealed rows guarded, and write."""
    try:
        options, inherited = settle(name, kind, given, command_line)
    except InputError:
        _withdraw(name, kind, given, command_line)
        raise
    if not options.report:
        options = dataclasses.replace(options, report=_default_report(name, kind, command_line))
    keeper = Keeper(name, options.folder, unseal=isinstance(options, Roles) and options.unseal)
    with _paths(kind, vars(options)).guarding(name):
        if options.report and not options.no_report:
            report_format(options.report)
        if options.mlflow:
            with using_mlflow("--mlflow"):  # its absence shows before the work is done
                pass
        try:
            result = keeper.run(lambda: run(options))
        except InputError as error:
            if inherited and kind.reads_config != "always":  # it may have been forgotten
                source = _read_from(options, inherited, flags=True)
                error.args = (f"{error}\n{source} --no-config ignores that file.",)
            raise
        if inherited:
            result.notes.insert(0, _read_from(options, inherited, flags=command_line))
        if result.command == name:  # and not another command's result, shown again
            rows = math.inf if command_line else result.rows.get("read", 0)
            result.about["origin"] = origin_of(name, options, given, rows)
        _write(result, options)
    if options.mlflow:  # last, so that neither a failure nor an interruption costs a file
        from fitproof.project.tracking import log_result

        log_result(result)
    return result, options


def _withdraw(name: str, kind: type[Output], given: dict[str, Any], command_line: bool) -> None:
    """Take old verdicts out of the outputs, as far as faulty options name them."""
    from fitproof.project.config import Config, relocated

    values: dict[str, Any] = {"report": _default_report(name, kind, command_line)}
    if _reads_config(kind, given, command_line):
        with suppress(InputError):
            config = Config.read(str(given.get("config") or CONFIG))
            values |= relocated(config.values(name), kind, config.path.parent)
    _paths(kind, values | given).withdraw(name)


def _default_report(name: str, kind: type[Output], command_line: bool) -> str | None:
    return f"fitproof-{name}.html" if command_line and kind.reports_by_default else None


def _read_from(options: Output, inherited: list[str], flags: bool) -> str:
    positional = {field.name for field in dataclasses.fields(options) if not field.kw_only}
    spelt = [key.upper() if key in positional else flag(key) for key in inherited]
    named = spelt if flags else map(mention, inherited)
    return f"Read from {options.config}: {listing(named, most=12)}."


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

    config = Config.read(options.config or CONFIG)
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


def _every_kind() -> Iterator[type]:
    """The options of each command, loading one command at a time."""
    for name in dict.fromkeys(["evaluate", "check", *COMMANDS]):
        yield getattr(import_module(f"fitproof.{COMMANDS[name].package}.{name}"), name).options


def _paths(kind: type[Output], values: dict[str, Any]) -> Paths:
    return Paths.named_by(kind, values | {"report": None} if values.get("no_report") else values)


def _write(result: Report, output: Output) -> None:
    while result.when_final:
        result.when_final.pop(0)()
    if output.report and not output.no_report:
        result.save(output.report)
    if output.json == "-":
        show(result.to_json())
    elif output.json:
        write_text(output.json, result.to_json(), private=result.holds_rows)
