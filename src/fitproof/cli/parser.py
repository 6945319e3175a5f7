"""Builds the argument parser from a command's declared options."""

import argparse
import dataclasses
import textwrap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn, TypeAlias

import fitproof
from fitproof.commands import COMMANDS
from fitproof.errors import InputError, suggestion
from fitproof.options import Source, accepted_type, choices, flag, groups

Field: TypeAlias = dataclasses.Field[Any]
Groups: TypeAlias = Mapping[str, Sequence[Field]]  # options under the title of their subject

_MOST_USED = {
    *("target", "prediction", "score", "class_scores", "baseline", "model", "metric", "cost"),
    *("cutoff", "query", "grade", "unit", "time", "by", "train", "report", "json"),
    *("row", "contributions", "folds", "window", "gap", "labels", "history", "fail_on_alert"),
    *("arm", "control", "outcome", "guardrail", "covariate", "action", "policy", "probability"),
    *("goal", "criteria", "waive", "junit", "summary", "out", "shares"),
}
_FEW = 16  # options, which a command's help shows whole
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
    asking = _Parser(allow_abbrev=False, add_help=False)
    asking.add_argument("-h", "--help", nargs="*", dest="subject")
    if (subject := asking.parse_known_args(rest)[0].subject) is not None:
        _help_parser(name, " ".join(subject).lower()).print_help()
        raise SystemExit(0)
    titled = _groups(name)
    options, unknown = _command_parser(name, titled).parse_known_intermixed_args(rest)
    if unknown:
        word = unknown[0].partition("=")[0]
        flags = [flag(field.name) for group in titled.values() for field in group if field.kw_only]
        hint = suggestion(word, flags) if word.startswith("-") else "Quote a glob; name an option."
        raise InputError(f'`fitproof {name}` does not take "{word}". {hint}')
    return name, vars(options)


def outputs_in(arguments: Sequence[str]) -> dict[str, Any]:
    """The options that say where a command writes, from a line that may not parse."""
    parser = _Parser(allow_abbrev=False, add_help=False, argument_default=argparse.SUPPRESS)
    for path in ("--report", "--json", "--junit", "--summary", "--config"):
        parser.add_argument(path, nargs="?")
    for switch in ("--no-report", "--no-config"):
        parser.add_argument(switch, action="store_true")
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


def _groups(name: str) -> Groups:
    """A command's options by subject, with the positional ones first."""
    titled = groups(getattr(fitproof, name).options)
    order = sorted(titled, key=lambda title: (titled[title][0].kw_only, _PLACES.get(title, 0)))
    return {title: titled[title] for title in order}


def _command_parser(name: str, titled: Groups) -> argparse.ArgumentParser:
    fields = dataclasses.fields(getattr(fitproof, name).options)
    positional = [field.name.upper() for field in fields if not field.kw_only]
    parser = _Parser(
        f"fitproof {name}",
        " ".join(["fitproof", name, *positional, "[options]"]),
        COMMANDS[name].question,
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, max_help_position=26),
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
        add_help=False,
    )
    for title, members in titled.items():
        group = parser.add_argument_group(title)
        for field in members:
            text = described(field).replace("%", "%%")
            if field.kw_only:
                group.add_argument(flag(field.name), help=text, **_shape(field))
            else:
                files = len(positional) == 1 and accepted_type(field) == Source
                shape: Any = {"nargs": "*", "action": _Files} if files else {"nargs": "?"}
                group.add_argument(field.name, metavar=field.name.upper(), help=text, **shape)
    return parser


def _help_parser(name: str, subject: str) -> argparse.ArgumentParser:
    """A parser of the options that speak of `subject`, or of the main ones if none does."""
    titled = _groups(name)
    matching = {
        title: [field for field in members if _speaks_of(subject, title, field)]
        for title, members in titled.items()
    }
    if any(matching.values()):
        return _command_parser(name, matching)
    fields = [field for members in titled.values() for field in members]
    if len(fields) <= _FEW:
        return _command_parser(name, titled)
    main = [field for field in fields if field.name in _MOST_USED or not field.kw_only]
    parser = _command_parser(name, {"Main options": main})
    others = [title.lower() for title, members in titled.items() if set(members) - set(main)]
    more = "`--help all` gives every option, and `--help WORD` those on a subject: "
    parser.epilog = textwrap.fill(f"{more}{'; '.join(others)}.", 78)
    return parser


def _speaks_of(subject: str, title: str, field: Field) -> bool:
    words = f"{title} {flag(field.name)} {field.metadata['help']}".lower()
    return subject == "all" or (subject != "" and subject in words)


def described(field: Field) -> str:
    plain = field.default is None or field.default is False or field.default == ()
    return field.metadata["help"] + ("" if plain else f" (default: {field.default})")


def placeholder(field: Field) -> str | None:
    """What stands for an option's value in its help. A switch takes no value."""
    given = field.metadata["metavar"] or "|".join(choices(field)) or "X"
    return None if field.type is bool else given


def _shape(field: Field) -> dict[str, Any]:
    if field.type is bool:
        return {"action": "store_true"}
    action = "append" if field.metadata["repeat"] else _Once
    return {"action": action, "metavar": placeholder(field)}
