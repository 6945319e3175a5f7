"""What turns `def run(options)` into a public function whose keywords are the options."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, ParamSpec, TypeVar, cast

from fitproof.errors import InputError
from fitproof.files import write_text
from fitproof.options import build, option
from fitproof.render.report import Report


@dataclass(kw_only=True)
class Output:
    """Output"""

    reports_by_default: ClassVar[bool] = True  # on the command line; Python writes when asked

    report: str | None = option("where to write the report: .html or .md", metavar="PATH")
    no_report: bool = option("write no report", False)
    json: str | None = option("write the result as JSON; - is standard output", metavar="PATH")


Keywords = ParamSpec("Keywords")
Options = TypeVar("Options", bound=Output)


def command(
    declared: Callable[Keywords, Options],
) -> Callable[[Callable[[Options], Report]], Callable[Keywords, Report]]:
    """Give a command the signature of its options. The function keeps them as `.options`."""
    kind = cast(type[Options], declared)
    fields = sorted(dataclasses.fields(kind), key=lambda field: bool(field.kw_only))
    positional = [field.name for field in fields if not field.kw_only]

    def publish(run: Callable[[Options], Report]) -> Callable[Keywords, Report]:
        def public(*arguments: Any, **keywords: Any) -> Report:
            if len(arguments) > len(positional):
                raise InputError(
                    f"{run.__name__}() got {len(arguments)} unnamed arguments and takes "
                    f"{len(positional)}. Name the roles, as in target=y, score=p."
                )
            options = build(kind, dict(zip(positional, arguments, strict=False)) | keywords)
            result = run(options)
            _write(result, options)
            return result

        described = "".join(f"\n    {field.name}: {field.metadata['help']}" for field in fields)
        public.__name__ = public.__qualname__ = run.__name__
        public.__module__ = run.__module__
        public.__doc__ = f"{inspect.getdoc(run)}\n\nOptions:{described}"
        signature = inspect.signature(kind).replace(return_annotation=Report)
        vars(public).update(__signature__=signature, options=kind)
        return public

    return publish


def _write(result: Report, output: Output) -> None:
    if output.json == "-":
        print(result.to_json(), end="")
    elif output.json:
        write_text(output.json, result.to_json())
    if output.report and not output.no_report:
        result.save(output.report)
