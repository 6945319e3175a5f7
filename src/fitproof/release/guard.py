"""The guard that a project's fitproof.toml describes."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from fitproof.data.rules import Rule, parse_rules
from fitproof.errors import InputError
from fitproof.io.table import fold
from fitproof.project.config import Config
from fitproof.release.serving.guard import Guard

_NOT_INPUTS = ("target", "score", "prediction", "class_scores", "id", "weight", "count", "ignore")


def guard(config: str | os.PathLike[str] = "fitproof.toml") -> Guard:
    """A guard with the `rule` and `refuse` that `fitproof check` uses. Make it once."""
    values = Config.read(os.fspath(config), ["check"]).values("check")
    made = Guard(input_rules(parse_rules(values.get("rule")), values), values.get("refuse", ()))
    if not (made.rules or made.segments):
        raise InputError(f"{config} has no rules for the model's inputs. Add [check.rule].")
    return made


def input_rules(rules: Iterable[Rule], options: Mapping[str, Any]) -> list[Rule]:
    """The rules on what a request holds, which is not its outcome, prediction or bookkeeping."""
    outside = {name for role in _NOT_INPUTS for name in _names(options.get(role))}
    outside -= _names(options.get("features"))
    return [rule for rule in rules if fold(rule.column) not in outside]


def _names(given: Any) -> set[str]:
    texts = given[:1000] if isinstance(given, list | tuple) else [given]
    named = [text for text in texts if isinstance(text, str)]
    return {fold(name) for text in named for name in (text, *text.split(","))}
