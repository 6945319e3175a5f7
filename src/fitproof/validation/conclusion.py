"""How `crossval` and `backtest` turn held-out predictions into a report."""

from dataclasses import replace

import polars as pl

from fitproof.engine.evaluation import Evaluation
from fitproof.evaluation.checks.linear import against_linear
from fitproof.evaluation.comparison import comparison_evidence, comparison_verdict, comparisons
from fitproof.evaluation.evaluate import examine
from fitproof.evaluation.predictions import report
from fitproof.evaluation.verdict import evaluation_verdict
from fitproof.io.export import write_table
from fitproof.io.table import Table
from fitproof.models.abilities import Modelling
from fitproof.models.linear import LINEAR, Linear
from fitproof.report.report import Report
from fitproof.results.findings import Evidence
from fitproof.validation.scores import HeldOut
from fitproof.validation.setup import Setup


def conclude(
    command: str, setup: Setup, held: HeldOut, evaluation: Evaluation, specific: Evidence
) -> Report:
    """The report of `evaluate` on held-out predictions, after the command's `specific` evidence."""
    if setup.simple:
        specific += against_linear(evaluation, Linear.fit(setup.dataset, setup.simple.columns))
        evaluation = _without_linear(evaluation)
    usual = examine(evaluation)
    screened = {check.code for check in setup.screening.checks}
    usual.checks = [c for c in usual.checks if c.code not in screened]
    evidence = setup.screening + _head_to_head(evaluation, held) + specific + usual
    evidence.estimates = usual.estimates + specific.estimates
    if not held.rankable:
        evidence.details.pop("curves", None)
    if path := setup.options.out_of_fold:
        write_table(_predictions(held, setup.table), path)
    return report(command, evaluation, evidence, evaluation_verdict(evaluation, evidence))


def _without_linear(evaluation: Evaluation) -> Evaluation:
    """Leave out the linear model, since the verdict does not hang on beating it."""
    dataset = evaluation.dataset
    others = pl.col("model").ne(LINEAR) & pl.col("against").ne_missing(LINEAR)
    dataset = replace(dataset, baselines=tuple(m for m in dataset.baselines if m.name != LINEAR))
    return replace(evaluation, dataset=dataset, estimates=evaluation.estimates.filter(others))


def _head_to_head(evaluation: Evaluation, held: HeldOut) -> Evidence:
    pairs = [pair for pair in held.pairs if LINEAR not in pair]
    overall = [each for each in comparisons(evaluation, pairs) if not each.place]
    if not overall or not evaluation.primary.directed:
        return Evidence()
    evidence = comparison_evidence(evaluation, overall)
    verdict = comparison_verdict(evaluation, overall)
    evidence.checks = [check for check in evidence.checks if check.code != "worse-segment"]
    if len(evaluation.dataset.models) > 1 or verdict.tone == "neutral":  # else the headline has it
        evidence.sentences.append(verdict.headline)
    return evidence


def _predictions(held: HeldOut, table: Table) -> pl.DataFrame:
    """One line for each row and each fold that tested it, with all that `evaluate` needs."""
    rows, modelling = held.stacked, Modelling.require(held.stacked.task)
    assert rows.position is not None
    columns = {"row": pl.Series(rows.position + 1)}
    if rows.ids is not None:
        columns[rows.columns["id"]] = rows.ids
    context = [*rows.columns.values(), *rows.layout.by]
    for column in filter(table.columns.__contains__, context):
        columns.setdefault(column, table.raw(column).alias("").gather(rows.position))
    columns["fold"] = pl.Series(held.fold.labels).gather(held.fold.codes)
    outcome = modelling.task.column(rows.columns["target"], rows.target)
    encoded = [outcome, *(c for model in rows.models for c in modelling.prediction_columns(model))]
    for values in encoded:
        columns[values.name] = values.cast(pl.String) if values.dtype == pl.Enum else values
    return pl.DataFrame(columns)
