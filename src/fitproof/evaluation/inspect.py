"""The `inspect` command: what can be said of data before there is a model."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fitproof.data.cells import Cells
from fitproof.data.dataset import Dataset
from fitproof.data.joins import Labelling, labelled_table
from fitproof.data.load import load
from fitproof.data.roles.binding import bind
from fitproof.data.roles.inference import infer_target
from fitproof.data.rules import Expectations, check_rules
from fitproof.data.synthetic import set_aside
from fitproof.data.task import Task, claimant
from fitproof.data.units import adopt_unit, free_for_unit, outcomes_as_numbers, unit_of_outcomes
from fitproof.engine.design import deal
from fitproof.engine.evaluation import Evaluation
from fitproof.engine.scoring import Scoring
from fitproof.errors import InputError
from fitproof.evaluation.checks import columns, duplicates, leakage, rules
from fitproof.evaluation.detail_tables import PROPOSED_RULES
from fitproof.evaluation.first_baselines import first_baselines
from fitproof.evaluation.profile import profile
from fitproof.evaluation.proposal import propose_rules
from fitproof.evaluation.time_trends import time_trends
from fitproof.evaluation.verdict import headline_of, worst_finding, worst_first
from fitproof.io.table import Table
from fitproof.options import OMITTED, Given, Source, mention, positional
from fitproof.progress import announce, track
from fitproof.project.command import Output, command
from fitproof.report.report import Report
from fitproof.results.estimates import estimate_table
from fitproof.results.findings import Evidence
from fitproof.results.phrases import counted, quoted
from fitproof.results.result import Verdict
from fitproof.tasks.options import TaskOptions

_CHECKS = (
    columns.constants,
    columns.ids,
    columns.placeholders,
    columns.spellings,
    duplicates.duplicates,
    leakage.leakage,
    rules.stated_rules,
    time_trends,
)


@dataclass(frozen=True, kw_only=True)
class InspectOptions(Labelling, Scoring, Expectations, TaskOptions, Output):
    """Data"""

    data: Given[Source] = field(
        default=OMITTED,
        kw_only=False,
        metadata=positional("a file, folder or glob of features and outcomes"),
    )


@command(InspectOptions)
def inspect(options: InspectOptions) -> Report:
    """Is this data fit to train on? No model is needed."""
    if options.data is None:
        raise InputError("There is no data. Give a file or a frame of features and outcomes.")
    announce("Reading the data")
    table = labelled_table(options.data, options)
    dataset = _read(table, options)
    evaluation = Evaluation(dataset, deal(dataset, options.seed), (), estimate_table(), options)
    evidence = sum((check(evaluation) for check in track(_CHECKS, "Checking")), dataset.caveats)
    evidence += profile(evaluation) + _proposed_rules(dataset, table)
    scored, baselines = first_baselines(evaluation)
    evidence = replace(evidence, findings=worst_first(evidence.findings)) + baselines
    return Report.of(
        evidence,
        command="inspect",
        rows=dataset.row_counts,
        verdict=_verdict(dataset, evidence),
        notes=scored.notes if scored else list(dataset.notes),
        about=scored.about if scored else {"data": dataset.name},
    )


def _read(table: Table, options: InspectOptions) -> Dataset:
    """The data set with the unit that its outcomes show. Without outcomes it has no task."""
    if not _has_outcomes(table, options):
        dataset = load(table, options, predictions="none", unlabelled=True)
        roles = {role: column for role, column in dataset.columns.items() if role != "target"}
        return replace(dataset, task=Task(), target=np.empty((len(dataset), 0)), columns=roles)
    dataset = set_aside(load(table, options, predictions="none"), table)
    if options.unit is not None or dataset.outcome is None:
        return dataset
    keys = [table.feature(column) for column in free_for_unit(dataset, table)]
    keys = [key if dataset.position is None else key[dataset.position] for key in keys]
    unit = unit_of_outcomes(keys, outcomes_as_numbers(dataset))
    why = "rows that share it have like outcomes"
    return dataset if unit is None else adopt_unit(dataset, table, unit, why)


def _has_outcomes(table: Table, options: InspectOptions) -> bool:
    if options.labels is not None or claimant(table, options):
        return True
    table, layout, _ = bind(table, options)
    if "target" not in layout.roles:
        infer_target(Cells(table, options.drop_missing), layout)
    return "target" in layout.roles


def _proposed_rules(dataset: Dataset, table: Table) -> Evidence:
    stated = check_rules(propose_rules(dataset, table, dataset.features.columns), table)
    rows = [(each.column, each.expected, each.tolerate) for each in stated]
    by_column = pl.DataFrame(rows, PROPOSED_RULES.schema, orient="row").group_by(
        "column", maintain_order=True
    )
    return PROPOSED_RULES.of(by_column.agg(pl.col("expected").str.join("; "), pl.max("tolerate")))


def _verdict(dataset: Dataset, evidence: Evidence) -> Verdict:
    size = f"{counted(len(dataset), 'row')} of {counted(dataset.features.width, 'feature')}"
    sentences = list(evidence.sentences)
    if unit := dataset.columns.get("unit"):
        sentences.append(f"Keep the rows of each {quoted(unit)} together when you split the data.")
    if "target" not in dataset.columns:
        sentences.append(f"Name the outcome with {mention('target')} to see leaks and baselines.")
    if worst := worst_finding(evidence.findings):
        if worst.severity == "error":
            return Verdict(
                "bad", headline_of(worst), ["Do not train on this data yet.", *sentences]
            )
        return Verdict("unsure", headline_of(worst), sentences)
    skipped = (check for check in evidence.checks if check.status == "skipped")
    if leaks := next((check for check in skipped if check.code == leakage.CODE), None):
        reason = leaks.reason if "target" in dataset.columns else "there is no outcome"
        return Verdict("unsure", f"Leaks could not be looked for: {reason}.", sentences)
    return Verdict("good", f"No check raised a warning about these {size}.", sentences)
