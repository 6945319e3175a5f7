import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.roles.outcomes import labelled_table
from fitproof.errors import InputError
from fitproof.evaluation.predictions import PredictionOptions
from fitproof.io.files import write_text
from fitproof.models.running import load_and_run
from fitproof.options import option
from fitproof.project.command import CONFIG, command
from fitproof.project.config import relocated
from fitproof.release.gates.criteria import Criterion, metric_of, segmented
from fitproof.release.gates.goal import Goal
from fitproof.release.proposal.rules import propose_rules
from fitproof.release.proposal.template import toml_text
from fitproof.release.runs.recording import settings_of
from fitproof.report.report import Report
from fitproof.results.phrases import counted
from fitproof.results.result import Verdict

_THIS_RUN = ("out", "unseal")


@dataclass(kw_only=True)
class InitOptions(Goal, PredictionOptions):
    """The new file"""

    reads_config: ClassVar[Literal["always", "on the command line", "never"]] = "never"
    reports_by_default: ClassVar[bool] = False

    out: str = option("where to write it", CONFIG, metavar="PATH")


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
    for criterion in criteria:
        metric_of(criterion, dataset, options)
    read = [column for model in options.predictors for column in model.columns]
    rules = list(propose_rules(dataset, table, read or dataset.features.columns))
    text = toml_text(_settings(options, dataset), dataset, rules)
    write_text(options.out, text)
    steps = "Answer the questions in its comments, then run `fitproof check`."
    if not dataset.models:
        steps = (
            "Answer the questions in its comments. Once you have a model, name its file or its "
            "predictions there, point `data` at rows that it was not trained on (as from "
            "`fitproof split`), and run `fitproof check`."
        )
    return Report(
        command="init",
        rows=dataset.row_counts,
        verdict=Verdict(
            "good", f"Wrote {options.out}, with {counted(len(rules), 'rule')}.", [steps]
        ),
        notes=list(dataset.notes),
        about={"data": dataset.name, "path": options.out},
        details={"file": pl.DataFrame({"line": text.splitlines()})},
    )


def _settings(options: InitOptions, dataset: Dataset) -> dict[str, Any]:
    """What was given or inferred, where a file can hold it."""
    given = settings_of(options, Path())
    given = {k: v for k, v in given.items() if k not in _THIS_RUN and not str(v).startswith("<")}
    roles = {role: name for role, name in dataset.columns.items() if role != "series"}
    settings: dict[str, Any] = {
        key: given[key] for key in ("data", "labels") if key in given
    } | roles
    for outputs in dataset.layout.models[:1]:
        held = {"score": outputs.score, "class_scores": list(outputs.class_scores)}
        settings |= {k: v for k, v in (held | {"prediction": outputs.prediction}).items() if v}
    if dataset.task.kind == "binary":
        settings["positive"] = dataset.task.classes[1]
    settings |= {key: value for key, value in given.items() if key not in settings}
    folder = Path(os.path.relpath(".", Path(options.out).parent))
    return relocated(settings, InitOptions, Path(), folder)
