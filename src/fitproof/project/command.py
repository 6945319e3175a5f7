"""What turns `def run(options)` into a public function whose keywords are the options."""

import dataclasses
import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, ParamSpec, TypeVar, cast

from fitproof.data.roles import Roles
from fitproof.errors import InputError
from fitproof.io.files import show, write_text
from fitproof.io.mlflow import using_mlflow
from fitproof.options import PathOption, accepted_type, as_keywords, build, flag, mention, option
from fitproof.project.config import Config, surviving
from fitproof.project.origin import origin_of
from fitproof.project.outputs import Paths
from fitproof.project.seal import run_under_seals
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

    Its `.call(given)` makes a `Call`, which also gives the options as they were settled.
    """
    kind = cast(type[Options], declared)
    fields = sorted(dataclasses.fields(kind), key=lambda field: bool(field.kw_only))
    positional = [field.name for field in fields if not field.kw_only]

    def publish(run: Callable[[Options], Made]) -> Callable[Keywords, Made]:
        call = partial(Call, run, kind)

        def public(*arguments: Any, **keywords: Any) -> Made:
            if len(arguments) > len(positional):
                raise InputError(
                    f"{run.__name__}() got {len(arguments)} unnamed arguments and takes "
                    f"{len(positional)}. Name the roles, as in target=y, score=p."
                )
            given = dict(zip(positional, arguments, strict=False)) | keywords
            try:
                return call(given).execute()[0]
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
        vars(public).update(__signature__=signature, options=kind, call=call)
        return public

    return publish


@dataclass(frozen=True)
class Call(Generic[Options, Made]):
    """A command, and the options that it was given."""

    run: Callable[[Options], Made]
    kind: type[Options]
    given: dict[str, Any]
    command_line: bool = False

    def execute(self) -> tuple[Made, Options]:
        """Settle the options, run with the files and sealed rows guarded, and write the result."""
        name = self.run.__name__
        try:
            options, inherited = self.settle()
        except InputError:
            self.withdraw()
            raise
        unseal = isinstance(options, Roles) and options.unseal
        with Paths.named_by(self.kind, vars(options)).guarding(name):
            if options.report and not options.no_report:
                report_format(options.report)
            if options.mlflow:
                with using_mlflow("--mlflow"):  # its absence shows before the work is done
                    pass
            try:
                result = run_under_seals(partial(self.run, options), name, options.folder, unseal)
            except InputError as error:
                if inherited and options.reads_config != "always":  # it may have been forgotten
                    source = _read_from(options, inherited, flags=True)
                    error.args = (f"{error}\n{source} --no-config ignores that file.",)
                raise
            if inherited:
                result.notes.insert(0, _read_from(options, inherited, flags=self.command_line))
            if result.command == name:  # and not another command's result, shown again
                rows = math.inf if self.command_line else result.rows.get("read", 0)
                result.about["origin"] = origin_of(name, options, self.given, rows)
            _write(result, options)
        if options.mlflow:  # last, so that neither a failure nor an interruption costs a file
            from fitproof.project.tracking import log_result

            log_result(result)
        return result, options

    def settle(self) -> tuple[Options, list[str]]:
        """The options, and the names of those that came from the settings file."""
        name, inherited = self.run.__name__, {}
        options = build(self.kind, self.given)
        if options.no_config and options.config:
            raise InputError("--config names a file and --no-config ignores it. Give one of them.")
        if config := self._config():
            config.check_keys(name, self.kind)
            given = {key: value for key, value in self.given.items() if value is not None}
            inherited = surviving(config.options(name, self.kind), given)
            try:
                options = build(self.kind, inherited | given | {"config": config.path})
            except InputError as error:
                raise InputError(f"In {config.path}: {error}") from None
        report = options.report or self._default_report()
        return dataclasses.replace(options, report=report), list(inherited)

    def withdraw(self) -> None:
        """Take old verdicts out of the outputs, as far as faulty options name them."""
        values = {"report": self._default_report()}
        with suppress(InputError):
            if config := self._config():
                values |= config.options(self.run.__name__, self.kind)
        Paths.named_by(self.kind, values | self.given).withdraw(self.run.__name__)

    def _config(self) -> Config | None:
        named, reads = self.given.get("config"), self.kind.reads_config
        nearby = self.command_line and reads != "never" and Path(CONFIG).is_file()
        wanted = (named or nearby or reads == "always") and not self.given.get("no_config")
        return Config.read(str(named or CONFIG)) if wanted else None

    def _default_report(self) -> str | None:
        wanted = self.command_line and self.kind.reports_by_default
        return f"fitproof-{self.run.__name__}.html" if wanted else None


def _read_from(options: Output, inherited: list[str], flags: bool) -> str:
    positional = {field.name for field in dataclasses.fields(options) if not field.kw_only}
    spelt = [key.upper() if key in positional else flag(key) for key in inherited]
    named = spelt if flags else map(mention, inherited)
    return f"Read from {options.config}: {listing(named, most=12)}."


def _write(result: Report, output: Output) -> None:
    while result.when_final:
        result.when_final.pop(0)()
    if output.report and not output.no_report:
        result.save(output.report)
    if output.json == "-":
        show(result.to_json())
    elif output.json:
        write_text(output.json, result.to_json(), private=result.holds_rows)
