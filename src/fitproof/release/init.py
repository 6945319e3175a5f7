"""`init`: write the first fitproof.toml of a project."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import msgspec
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.features.values import kind_of
from fitproof.data.joins import labelled_table
from fitproof.data.rules import Rule
from fitproof.errors import InputError
from fitproof.evaluation.predictions import PredictionOptions
from fitproof.evaluation.proposal import propose_rules
from fitproof.io.files import write_text
from fitproof.models.running import input_columns, load_and_run
from fitproof.options import FilePath, Option, mention_command, option
from fitproof.project.command import CONFIG, command
from fitproof.project.config import relocated
from fitproof.release.criteria import Criterion, Goal, metric_of, segmented, with_conditions
from fitproof.release.recording import placeholder, settings_of
from fitproof.report.report import Report
from fitproof.results.findings import DetailTable
from fitproof.results.phrases import counted
from fitproof.results.result import Verdict
from fitproof.tasks.gating import Gating

FILE = DetailTable("file", {"line": pl.String})

_THIS_RUN = ("out", "unseal")
_TEXT = """\
# Any option of any fitproof command can go here; a [command] table holds that command's own.
# Paths are relative to this file. Options on the command line override it.

# What is predicted, and from what? Is every feature known at the moment of predicting?
# How will the outcome be collected once the model is live, and how late will it come?
# Does acting on a prediction change the outcome? If so, keep a random holdout that nobody acts on.
{roles}

# How is success measured? The first metric decides; each one named here is gated.
{metric}
# What does each kind of error cost, in money or in time?
{cost}
# What happens today without the model? The current model or a rule of thumb is what to beat.
{baseline}
# Who must not be worse off when the total improves?
{by}

[check]
# What is the model for, and which business number should it move?
{goal}
# What is good enough? Agree on it before you see results. Each is judged on its 95% interval.
{criteria}
# Findings that stop a release, as every error does, and those let through with a reason.
# fail_on = ["miscalibrated"]
# waive = {{ drift = "We opened a new region in May." }}
# Test the code that answers requests, too.
# serve = "serve.py:predict"

# Proposed from {rows:,} rows, with room to spare. Tighten them with what you know.
[check.rule]
{rules}
"""
_ASKED = ("metric", "cost", "baseline", "by", "goal", "criteria")


@dataclass(frozen=True, kw_only=True)
class InitOptions(Goal, PredictionOptions):
    """The new file"""

    reads_config: ClassVar[Literal["always", "on the command line", "never"]] = "never"
    reports_by_default: ClassVar[bool] = False

    out: Option[FilePath, str] = option("where to write it", CONFIG, metavar="PATH")


@command(InitOptions)
def init(options: InitOptions) -> Report:
    """Write down the goal in fitproof.toml, with data rules proposed from the data."""
    if Path(options.out).exists():
        raise InputError(f'"{options.out}" already exists. Edit it, or name another with --out.')
    if options.data is None:
        raise InputError("There is no data. Give a file of the rows that the model is judged on.")
    criteria = [Criterion.parse(text) for text in options.criteria]
    table = labelled_table(options.data, options)
    segmented(options, criteria, table)  # what `check` would refuse is refused now
    dataset = load_and_run(table, options, predictions="optional")
    with_conditions(dataset, criteria, table)
    for criterion in criteria:
        metric_of(criterion, dataset, options)
    read = input_columns(dataset.models)
    rules = list(propose_rules(dataset, table, read or dataset.features.columns))
    text = _toml_text(_settings(options, dataset), dataset, rules)
    write_text(options.out, text)
    check = mention_command("check")
    steps = f"Answer the questions in its comments, then run {check}."
    if not dataset.models:
        steps = (
            "Answer the questions in its comments. Once you have a model, name its file or its "
            "predictions there, point `data` at rows that it was not trained on (as from "
            f"{mention_command('split')}), and run {check}."
        )
    headline = f"Wrote {options.out}, with {counted(len(rules), 'rule')} proposed from the data."
    return Report(
        command="init",
        rows=dataset.row_counts,
        verdict=Verdict("good", headline, [steps]),
        notes=list(dataset.notes),
        about={"data": dataset.name, "path": options.out},
        details=FILE.of({"line": line} for line in text.splitlines()).details,
    )


def _settings(options: InitOptions, dataset: Dataset) -> dict[str, Any]:
    """What was given or inferred, where a file can hold it."""
    given = {
        name: value
        for name, value in settings_of(options, Path()).items()
        if name not in _THIS_RUN and value != placeholder(getattr(options, name))
    }
    roles = {role: name for role, name in dataset.columns.items() if role != "series"}
    settings: dict[str, Any] = {
        key: given[key] for key in ("data", "labels") if key in given
    } | roles
    for outputs in () if input_columns(dataset.models) else dataset.layout.models[:1]:
        held = {"score": outputs.score, "class_scores": list(outputs.class_scores)}
        predicted = {dataset.task.prediction_role: outputs.prediction}
        settings |= {k: v for k, v in (held | predicted).items() if v}
    settings |= Gating.or_default(dataset.task).pinned_settings()
    settings |= {key: value for key, value in given.items() if key not in settings}
    folder = Path(os.path.relpath(".", Path(options.out).parent))
    return relocated(settings, InitOptions, Path(), folder)


def _toml_text(settings: Mapping[str, Any], dataset: Dataset, rules: Iterable[Rule]) -> str:
    """The file's text, with a commented example for each setting that is still missing."""
    examples = _examples(dataset)

    def line(key: str) -> str:
        return _line(key, settings[key]) if key in settings else f"# {_line(key, examples[key])}"

    roles = [key for key in {**settings, **examples} if key not in _ASKED]
    stated = (msgspec.to_builtins(rule) for rule in rules)
    return _TEXT.format(
        roles="\n".join(map(line, roles)),
        **{key: line(key) for key in _ASKED},
        rows=dataset.row_counts["read"],
        rules="\n".join(_line(rule.pop("column"), rule) for rule in stated),
    )


def _examples(dataset: Dataset) -> dict[str, Any]:
    gating = Gating.or_default(dataset.task)
    role = dataset.task.score_role or dataset.task.prediction_role
    few = (c.name for c in dataset.features if kind_of(c) == "category" and 1 < c.n_unique() <= 12)
    return {
        "data": "holdout.parquet",
        **({} if dataset.models else {"model": "model.joblib", role: role}),
        "id": "id",
        "train": "train.parquet",
        "metric": [],
        "cost": {},
        "baseline": "current_model",
        "by": list(few)[:3] or ["region"],
        "goal": "Keep more customers by calling those who are about to leave.",
        "criteria": [],
    } | gating.example_settings()


def _line(key: str, value: Any) -> str:
    return f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _value(key)} = {_value(value)}"


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(_line(key, item) for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float):
        return f"{value:.15g}"
    return msgspec.json.encode(value).decode().replace("\x7f", r"\u007f")
