"""Builds the argument parser from a command's declared options."""

import argparse
import dataclasses
import textwrap
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, NoReturn

import fitproof
from fitproof.commands import COMMANDS
from fitproof.errors import InputError, suggestion

_MOST_USED = {"target", "prediction", "score", "class_scores", "baseline", "positive", "model"}
_MOST_USED |= {"unit", "time", "every", "by", "metric", "cost", "train", "report", "json"}
_PLACES = {"Column roles": -1, "Reading files": 1, "Output": 2, "Settings file": 3}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


class _Once(argparse.Action):
    """Stores a value, and refuses a second that would silently replace it."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if (first := vars(namespace).setdefault(self.dest, value)) != value:
            parser.error(f'{flag} is given twice, as "{first}" and "{value}". Give one of them')


class _Files(argparse.Action):
    """Stores one path, or the several that a shell has made of a glob."""

    def __call__(self, parser: Any, namespace: Any, paths: Any, flag: str | None = None) -> None:
        setattr(namespace, self.dest, paths[0] if len(paths) == 1 else paths)


def parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command's name, and the options that were given, still as text."""
    name, *rest = arguments or ["--help"]
    if name.startswith("-"):
        _overview().parse_args([name])
    if name not in COMMANDS:
        raise InputError(f'There is no command "{name}". {suggestion(name, COMMANDS)}')
    if {"-h", "--help"} & set(rest):
        _command_parser(name, _secondary())[0].parse_args(["--help"])
    parser, flags = _command_parser(name)
    options, unknown = parser.parse_known_intermixed_args(rest)
    if unknown:
        word = unknown[0].partition("=")[0]
        hint = suggestion(word, flags) if word.startswith("-") else "Quote a glob; name an option."
        raise InputError(f'`fitproof {name}` does not take "{word}". {hint}')
    return name, vars(options)


def outputs_in(arguments: Sequence[str]) -> dict[str, Any]:
    """The options that say where a command writes, from a line that may not parse."""
    parser = _Parser(allow_abbrev=False, add_help=False, argument_default=argparse.SUPPRESS)
    for flag in ("--report", "--json", "--junit", "--summary", "--config"):
        parser.add_argument(flag, nargs="?")
    for flag in ("--no-report", "--no-config"):
        parser.add_argument(flag, action="store_true")
    return vars(parser.parse_known_args(arguments)[0])


def _overview() -> argparse.ArgumentParser:
    commands = "".join(f"\n  {name:<12}{command.question}" for name, command in COMMANDS.items())
    parser = _Parser(
        "fitproof",
        "fitproof COMMAND [options]",
        f"{(fitproof.__doc__ or '').partition(chr(10))[0]}\n\ncommands:{commands}",
        "Start with `fitproof demo`. `fitproof COMMAND --help` lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"fitproof {fitproof.__version__}")
    return parser


def _command_parser(
    name: str, secondary: Collection[dataclasses.Field[Any]] = ()
) -> tuple[argparse.ArgumentParser, list[str]]:
    """The parser and its flags. Its help only names the `secondary` options."""
    from fitproof.options import Source, accepted_type, flag, groups

    kind = getattr(fitproof, name).options
    positional = [field.name.upper() for field in dataclasses.fields(kind) if not field.kw_only]
    parser = _Parser(
        f"fitproof {name}",
        " ".join(["fitproof", name, *positional, "[options]"]),
        COMMANDS[name].question,
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, max_help_position=26),
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
        add_help=False,
    )
    parser.add_argument("-h", "--help", "--help-all", action="help", help=argparse.SUPPRESS)
    flags, named = [], []
    titled, together = groups(kind), parser.add_argument_group("Main options")
    for title in sorted(
        titled, key=lambda title: (titled[title][0].kw_only, _PLACES.get(title, 0))
    ):
        group = together if secondary else parser.add_argument_group(title)
        for field in titled[title]:
            if not field.kw_only:
                files = len(positional) == 1 and accepted_type(field) == Source
                shape: Any = {"nargs": "*", "action": _Files} if files else {"nargs": "?"}
                group.add_argument(
                    field.name, metavar=field.name.upper(), help=_help(field), **shape
                )
            elif field in secondary:
                named.append(flag(field.name))
            else:
                flags.append(flag(field.name))
                group.add_argument(flags[-1], help=_help(field), **_shape(field))
    if named:
        rest = f"--help-all also describes {' '.join(named)}"
        parser.epilog = textwrap.fill(rest, 78, break_on_hyphens=False, subsequent_indent="  ")
    return parser, flags


def _secondary() -> list[dataclasses.Field[Any]]:
    """The options that many commands share and few runs need."""
    shared = dataclasses.fields(vars(fitproof.evaluate)["options"])
    return [field for field in shared if field.name not in _MOST_USED]


def described(field: dataclasses.Field[Any]) -> str:
    plain = field.default is None or field.default is False or field.default == ()
    return field.metadata["help"] + ("" if plain else f" (default: {field.default})")


def placeholder(field: dataclasses.Field[Any]) -> str | None:
    """What stands for an option's value in its help. A switch takes no value."""
    from fitproof.options import choices

    given = field.metadata["metavar"] or "|".join(choices(field)) or "X"
    return None if field.type is bool else given


def _help(field: dataclasses.Field[Any]) -> str:
    return described(field).replace("%", "%%")


def _shape(field: dataclasses.Field[Any]) -> dict[str, Any]:
    if field.type is bool:
        return {"action": "store_true"}
    action = "append" if field.metadata["repeat"] else _Once
    return {"action": action, "metavar": placeholder(field)}
